"""How every command reports warnings and failures."""

import io
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from os.path import isfile, realpath
from pathlib import Path
from traceback import walk_tb
from typing import Any

import click

from recfw import (
    AmbiguousReading,
    PluginError,
    RecfwError,
    RecfwWarning,
    cluster,
    memory_limit,
    registry,
)
from recfw.errors import without_passwords
from recfw_cli import terminal
from recfw_storage.store import Store
from recfw_storage.user_tables import driver_of

OUTPUTS = ("out", "out_tests", "out_users", "out_runs", "rejects", "save_config", "log")
INPUTS = (
    "data",
    "source",
    "sources",
    "name",
    "validation",
    "items",
    "users",
    "test",
    "history",
    "pairs",
    "allow",
    "deny",
    "rules",
    "recent",
    "shown",
)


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
                check_not_inputs(_paths(ctx.params, OUTPUTS), ctx.params)
                limit = memory_limit(ctx.params.get("memory"))
                with limit, cluster(ctx.params.pop("scheduler", None)):
                    return super().invoke(ctx)
            except (RecfwError, OSError, MemoryError) as error:
                if (
                    debug
                    or isinstance(error, BrokenPipeError | PluginError)
                    or _from_a_plugin(error)
                ):
                    raise
                text = str(error) or "Out of memory."
                lines = text.split("\n") if isinstance(error, AmbiguousReading) else [text]
                raise click.ClickException("\n".join(map(terminal.printable, lines))) from error


def _from_a_plugin(error: BaseException) -> bool:
    """Whether a third party's code ran into it, rather than raised it for the user to read."""
    theirs = {re.split("[.:]", p.target)[0] for p in registry().all() if p.package != "recfw"}
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return not isinstance(error, RecfwError) and any(
        name.partition(".")[0] in theirs for name in modules
    )


class Group(click.Group):
    command_class = Command


def check_not_inputs(outputs: Iterable[str | Path], flags: Mapping[str, Any]) -> None:
    """Refuse to write over the store, or over a file or a table that the command reads."""
    store, table = Store(flags.get("store")).file, click.get_current_context().meta.get("table")
    for out in outputs:
        if any(_is_same(out, own) for own in (store, f"{store}.wal")):
            raise RecfwError(f"{out} is the store; write to another file.")
        for source in _paths(flags, INPUTS):
            if table and driver_of(str(out)):
                address, _, named = str(source).partition("#")
                read = re.findall(r"\w+", named or flags.get("query") or table)
                if _is_same(out, address) and table.rpartition(".")[2].lower() in map(
                    str.lower, read
                ):
                    raise RecfwError(
                        f"The table {table} is an input of this command; write to another."
                    )
            elif _is_same(out, source, or_inside=True):
                raise RecfwError(f"{out} is an input of this command; write to another file.")


def _is_same(out: str | Path, other: str | Path, or_inside: bool = False) -> bool:
    """Through any links. A stored set's name may be a model folder's too, so folders never are."""
    if "://" in str(out):
        out, other = (
            without_passwords(str(one)).partition("?")[0].rstrip("/") for one in (out, other)
        )
        return out == other or (or_inside and out.startswith(f"{other}/"))
    if not isfile(out):  # noqa: PTH113 (never raises)
        return not or_inside and realpath(out) == realpath(other)
    is_inside = or_inside and Path(realpath(out)).is_relative_to(realpath(other))
    return is_inside or (isfile(other) and Path(out).samefile(other))  # noqa: PTH113


def _paths(flags: Mapping[str, Any], names: Iterable[str]) -> list[str | Path]:
    values = (value if isinstance(value := flags.get(name), tuple) else [value] for name in names)
    return [path for paths in values for path in paths if path and isinstance(path, str | Path)]
