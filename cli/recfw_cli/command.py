"""How every command reports warnings and failures."""

import io
import re
import sys
import warnings
from collections.abc import Iterable
from os.path import realpath
from pathlib import Path
from traceback import walk_tb
from typing import Any

import click

from recfw import PluginError, RecfwError, RecfwWarning, cluster, registry
from recfw_cli import terminal

OUTPUTS = ("out", "out_tests", "rejects", "save_config")
INPUTS = ("data", "source", "name", "items", "users", "test", "history", "pairs", "allow", "deny")


class Command(click.Command):
    """A fault that the user can fix is one sentence. Any other keeps its traceback."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params.append(
            click.Option(["--debug"], is_flag=True, help="Show the traceback of an error.")
        )

    def invoke(self, ctx: click.Context) -> Any:
        debug = ctx.params.pop("debug") or ctx.find_root().params.get("debug")
        if isinstance(sys.stdout, io.TextIOWrapper):  # a title must not fail on a plain terminal
            sys.stdout.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.simplefilter("default", RecfwWarning)
            warnings.showwarning = lambda message, *_, **__: terminal.note(str(message), "yellow")
            try:
                _spare_inputs(ctx.params)
                with cluster(ctx.params.pop("scheduler", None)):
                    return super().invoke(ctx)
            except (RecfwError, OSError, MemoryError) as error:
                if (
                    debug
                    or isinstance(error, BrokenPipeError | PluginError)
                    or _from_a_plugin(error)
                ):
                    raise
                raise click.ClickException(
                    terminal.printable(str(error) or "Out of memory.")
                ) from error


def _from_a_plugin(error: BaseException) -> bool:
    """Whether a third party's code ran into it, rather than raised it for the user to read."""
    theirs = {re.split("[.:]", p.target)[0] for p in registry().all() if p.package != "recfw"}
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return not isinstance(error, RecfwError) and any(
        name.partition(".")[0] in theirs for name in modules
    )


def _spare_inputs(flags: dict[str, Any]) -> None:
    def files(names: Iterable[str]) -> set[str]:
        return {
            realpath(path)
            for name in names
            if (path := flags.get(name)) and isinstance(path, str | Path) and Path(path).is_file()
        }

    for path in files(OUTPUTS) & files(INPUTS):
        raise RecfwError(f"{path} is an input of this command; write to another file.")


class Group(click.Group):
    command_class = Command
