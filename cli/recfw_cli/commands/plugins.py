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

# The stages that a plan gets without their being named, each with a list that implies it.
IMPLIED = {"per-segment": "kmeans,popular", "blend": "popular,trending"}


class PluginsGroup(Command, Group):
    """Lists the plugins itself, so it reports errors as a command does."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        Group.format_options(self, ctx, formatter)  # which lists the subcommands too


@click.group(cls=PluginsGroup, invoke_without_command=True)
@flags.as_json
def plugins(as_json: bool) -> None:
    """List the installed plugins."""
    if click.get_current_context().invoked_subcommand:
        return
    order = list(recfw.ROLE_HOOKS)
    installed = sorted(registry().all(), key=lambda plugin: order.index(plugin.roles[0]))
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
    if name in IMPLIED:
        terminal.say(f"{name} (implied, as by --plugins {IMPLIED[name]})", "bold")
        _describe(name, type(recfw.Pipeline(IMPLIED[name]).plan.ranker.plugin))
        return
    registry().get(name)  # which refuses an unknown name
    for plugin in (one for one in registry().all() if one.name == name):  # `random` is two
        roles = ", ".join(plugin.roles)
        terminal.say(f"{name} ({roles}; {plugin.package} {plugin.version})", "bold")
        terminal.say(plugin.summary)
        if isinstance(kind := plugin.load(), type):
            _describe(name, kind)


def _describe(name: str, kind: type) -> None:
    text = inspect.getdoc(kind) or ""
    if not text.startswith(f"{kind.__name__}("):  # a dataclass without a docstring has this
        for line in ["", *text.splitlines()]:
            terminal.say(line)
    terminal.say("")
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
@click.option(
    "--role", type=click.Choice(ROLES), default="ranker", show_default=True, help="Its job."
)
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
