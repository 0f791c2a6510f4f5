import dataclasses
import inspect

import click
import polars as pl

import recfw
from recfw import registry
from recfw.toolkit import describe_range
from recfw_cli import flags, terminal
from recfw_cli.command import Command, Group
from recfw_cli.scaffold import ROLES, scaffold

ORDER = [
    "segmenter",
    "reducer",
    "similarity",
    "ranker",
    "splitter",
    "evaluator",
    "loader",
    "preset",
    "analysis",
]


class PluginsGroup(Command, Group):
    """Lists the plugins itself, so it reports errors as a command does."""


@click.group(cls=PluginsGroup, invoke_without_command=True)
@flags.as_json
def plugins(as_json: bool) -> None:
    """List the installed plugins."""
    if click.get_current_context().invoked_subcommand:
        return
    installed = sorted(registry().all(), key=lambda plugin: ORDER.index(plugin.roles[0]))
    rows = [
        {"name": p.name, "role": ", ".join(p.roles), "package": p.package, "summary": p.summary}
        for p in installed
    ]
    if as_json:
        terminal.print_json({"plugins": rows, "problems": registry().problems})
        return
    terminal.table(pl.DataFrame(rows))
    for problem in registry().problems:
        terminal.say(problem, "yellow")


@plugins.command()
@click.argument("name")
def show(name: str) -> None:
    """Describe the plugin NAME and its options."""
    plugin = registry().get(name)
    kind = plugin.load()
    terminal.say(f"{name} ({', '.join(plugin.roles)}; {plugin.package} {plugin.version})", "bold")
    terminal.say(plugin.summary)
    if not isinstance(kind, type):
        return
    for line in ["", *(inspect.getdoc(kind) or "").splitlines(), ""]:
        terminal.say(line)
    rows = [
        {
            "option": f"{name}.{option}",
            "default": "" if field.default is dataclasses.MISSING else str(field.default),
            "tuning range": describe_range(field.metadata.get("tune")),
            "meaning": field.metadata.get("help", ""),
        }
        for option, field in recfw.declared_options(kind).items()
    ]
    if rows:
        terminal.table(pl.DataFrame(rows))


@plugins.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), default="ranker", show_default=True)
def new(name: str, role: str) -> None:
    """Write a working, tested package for a plugin called NAME."""
    folder = scaffold(name, role)
    terminal.say(f"Wrote {folder}. Next: pip install -e {folder} && recfw plugins check {name}")


@plugins.command()
@click.argument("name")
@flags.settings
def check(name: str, settings: dict[str, str]) -> None:
    """Run the contract suite on the plugin NAME."""
    from recfw.testing import contract_failures

    failures = list(contract_failures(name, recfw.options_by_plugin(settings)[name]))
    for failure in failures:
        terminal.say(failure, "red")
    if failures:
        raise recfw.RecfwError(f"{name} breaks {len(failures)} of the rules.")
    terminal.say(f"{name} keeps the contract.")
