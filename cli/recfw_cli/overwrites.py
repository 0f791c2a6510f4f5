"""Keeps a command from writing over the store, or over what it reads."""

import re
from collections.abc import Iterable, Mapping
from os.path import isfile, realpath
from pathlib import Path
from typing import Any

import click

from recfw import RecfwError
from recfw.errors import without_passwords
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


def check_outputs(flags: Mapping[str, Any]) -> None:
    """For the flags that name an output."""
    for out in (outputs := _paths(flags, OUTPUTS)):
        # As a `Path`, s3://bucket would be a folder called "s3:".
        if isinstance(out, Path) and (scheme := re.match(r"(\w{2,}):/", out.as_posix())):
            raise RecfwError(f"This output cannot go to {scheme[1]}://; give a local path.")
    check_not_inputs(outputs, flags)


def check_not_inputs(outputs: Iterable[str | Path], flags: Mapping[str, Any]) -> None:
    """Refuse to write over the store, or over a file or a table that the command reads."""
    store, table = Store(flags.get("store")).file, click.get_current_context().meta.get("table")
    for out in outputs:
        if any(_is_same(out, own) for own in (store, f"{store}.wal")):
            raise RecfwError(f"{out} is the store; write to another file.")
        for source in _paths(flags, INPUTS):
            if table and driver_of(str(out)):
                address, _, named = str(source).partition("#")
                read = re.findall(r"\w+", (named or flags.get("query") or table).lower())
                if _is_same(out, address) and table.rpartition(".")[2].lower() in read:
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
