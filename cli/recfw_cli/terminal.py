"""Results on stdout, notes and progress on stderr. Users' text is shown, never interpreted."""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from recfw import Progress
from recfw.errors import without_passwords

PIPED_WIDTH = 200
LOG_SECONDS = 1.0
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return CONTROLS.sub(
        lambda match: match[0].encode("unicode_escape").decode(), without_passwords(text)
    )


def console(stderr: bool = False) -> Console:
    made = Console(stderr=stderr, highlight=False)
    if not made.is_terminal:
        made.width = PIPED_WIDTH
    return made


def say(text: str, style: str = "") -> None:
    console().print(Text(printable(text), style), soft_wrap=True)


def note(text: str, style: str = "") -> None:
    console(stderr=True).print(Text(printable(text), style), soft_wrap=True)


def heading(text: str) -> None:
    say("")
    say(text, "bold")


def table(frame: pl.DataFrame) -> None:
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, kind in frame.schema.items():
        numeric = kind.is_numeric()
        shown.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in zip(*map(cells_of, frame), strict=True):
        shown.add_row(*(Text(printable(cell)) for cell in row))
    console().print(shown)


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(_finite(result), default=str))


@contextmanager
def progress() -> Iterator[Progress]:
    """A spinner on a terminal, and a plain line now and then in a log."""
    errors = console(stderr=True)
    if not errors.is_terminal:
        last_line = -math.inf

        def log(message: str) -> None:
            nonlocal last_line
            if time.monotonic() - last_line >= LOG_SECONDS:
                last_line = time.monotonic()
                note(message)

        yield log
        return
    with errors.status("starting") as status:
        yield lambda message: status.update(Text(printable(message)))


def cells_of(column: pl.Series) -> list[str]:
    """Numbers get one count of decimals per column: as many as matter, and at most four."""
    spec = "," if column.dtype.is_integer() else ""
    if column.name in ("p", "p, corrected"):
        spec = ".2g"
    elif column.dtype.is_float():
        column = column.fill_nan(None)
        typical = column.abs().drop_nulls().quantile(0.5) or 0
        most = 0 if typical >= 10_000 else 2 if typical >= 100 else 4
        exact = (places for places in range(most) if (column.round(places) == column).all())
        spec = f",.{next(exact, most)}f"
    return [
        "" if value is None else format(value, spec) if spec else str(value) for value in column
    ]


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_finite(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
