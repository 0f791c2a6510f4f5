"""What every command shares: the layout of its help, and how it reports warnings and failures."""

import io
import re
import sys
import warnings
from traceback import walk_tb
from typing import Any

import click

import recfw
from recfw import AmbiguousReading, PluginError, RecfwError, RecfwWarning, registry
from recfw_cli import flags, terminal
from recfw_cli.overwrites import check_outputs

METAVARS = {"integer range": "N", "float range": "NUMBER", "float": "NUMBER", "directory": "FOLDER"}


class Command(click.Command):
    """A fault that the user can fix is one sentence. Any other keeps its traceback."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params.append(
            click.Option(["--debug"], is_flag=True, help="Show the traceback of an error.")
        )
        for option in self.params:
            if isinstance(option, click.Option):
                option.metavar = option.metavar or METAVARS.get(option.type.name)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The command's own options first, and then those that many share."""
        titles = {name: title for title, names in flags.SECTIONS.items() for name in names}
        sections: dict[str, list[Any]] = {title: [] for title in ("Options", *flags.SECTIONS)}
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                sections[titles.get(str(option.name), "Options")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def invoke(self, ctx: click.Context) -> Any:
        debug = ctx.params.pop("debug") or ctx.find_root().params.get("debug")
        if isinstance(sys.stdout, io.TextIOWrapper):  # a title must not fail on a plain terminal
            sys.stdout.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.simplefilter("default", RecfwWarning)
            warnings.showwarning = lambda message, *_, **__: terminal.note(str(message), "yellow")
            try:
                check_outputs(ctx.params)
                limit = recfw.memory_limit(ctx.params.get("memory"))
                with limit, recfw.cluster(ctx.params.pop("scheduler", None)):
                    return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly
            except (RecfwError, OSError, MemoryError) as error:
                if debug or _needs_traceback(error):
                    raise
                text = str(error) or "Out of memory."
                lines = text.split("\n") if isinstance(error, AmbiguousReading) else [text]
                raise click.ClickException("\n".join(map(terminal.printable, lines))) from error


def _needs_traceback(error: Exception) -> bool:
    """Whether a third party's code ran into it, rather than raised it for the user to read."""
    if isinstance(error, RecfwError):
        return isinstance(error, PluginError)
    theirs = {re.split("[.:]", p.target)[0] for p in registry().all() if p.package != "recfw"}
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(name.partition(".")[0] in theirs for name in modules)


class Group(click.Group):
    command_class = Command
