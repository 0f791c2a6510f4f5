"""Spreads nested columns out, so that each event has a row and each field a column."""

import re
from collections.abc import Mapping

import polars as pl

from recfw import Reading
from recfw_loaders.lexicon import normalize_name
from recfw_loaders.limits import check_cells, check_width
from recfw_loaders.names import CLEAR, USABLE, name_scores, phrase_of
from recfw_loaders.sheet import Sheet, numbered_lines

# The names, in standard words, of lists that hold events rather than describe one.
EVENT_LISTS = r"(line )?item( id)?|event|line|order( line)?|basket|history|review|rating"


def named_sheet(name: str, frame: pl.DataFrame, reading: Reading) -> Sheet:
    """A frame as a sheet. In a log, a list of events or items gives one row for each."""
    check_width(name, frame.width)
    lines, size = numbered_lines(len(frame)), frame.estimated_size()
    while True:
        while structs := [column for column, kind in frame.schema.items() if kind == pl.Struct]:
            frame = frame.unnest(structs, separator=".")
        check_width(name, frame.width)
        if reading.table_kind in ("items", "users") or not (
            nested := event_list(frame.schema, reading)
        ):
            return Sheet(name, frame, lines, named=True)
        others = [c for c, kind in frame.schema.items() if kind == pl.List and c != nested]
        lengths = frame[nested].list.len().fill_null(1).clip(1)
        # Lists as long as this one, such as ratings beside items, belong to its entries.
        beside = [
            c
            for c in others
            if name_scores(c) and frame[c].list.len().equals(frame[nested].list.len())
        ]
        frame = frame.drop(set(others) - set(beside))
        check_cells(name, int(lengths.sum()) * frame.width, size)
        lines = lines.repeat_by(lengths).explode()
        frame = frame.explode(nested, *beside, empty_as_null=True)


def event_list(schema: Mapping[str, pl.DataType], reading: Reading) -> str | None:
    """The list column that holds the events or the items, if there is one."""
    given = normalize_name(reading.columns.get("item", ""))

    def score(name: str, kind: pl.DataType) -> int:
        if isinstance(kind, pl.List):
            is_named = re.fullmatch(EVENT_LISTS, phrase_of(name.rpartition(".")[2]))
            own = score(name, kind.inner)  # type: ignore[arg-type]
            return max(own, USABLE) + 1 if is_named and kind.inner == pl.Struct else own
        if isinstance(kind, pl.Struct):
            return max((score(f"{name}.{f.name}", f.dtype) for f in kind.fields), default=0)  # type: ignore[arg-type]
        return 100 if normalize_name(name) == given else name_scores(name).get("item", 0)

    scores = {name: score(name, kind) for name, kind in schema.items()}
    lists = [name for name, kind in schema.items() if kind == pl.List and scores[name] >= USABLE]
    best = max(lists, key=scores.__getitem__, default=None)
    flat = max((s for name, s in scores.items() if schema[name] != pl.List), default=0)
    return best if best and (flat < CLEAR or scores[best] > flat) else None
