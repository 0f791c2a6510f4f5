"""Finds the header of a grid of cells, below any title, and names the columns after it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.names import KNOWN_NAMES
from recfw_loaders.preset import Preset, presets
from recfw_loaders.sheet import HEAD_ROWS, Sheet, normalize_name


def with_header(
    sheet: Sheet, reading: Reading, known_header: Sequence[str] = ()
) -> tuple[Sheet, str | None]:
    """The sheet without title and empty rows, and the name of the preset that fits it, if any.

    `known_header` is the header of a file that is known to come without one.
    """
    candidates = presets(reading)
    if not sheet.named:
        head = [
            [(cell or "").strip() for cell in row] for row in sheet.cells.head(HEAD_ROWS).rows()
        ]
        at = _header_row(head, reading, candidates)
        if at is not None and not known_header:
            sheet = _named(sheet, head[at], at + 1, sheet.widths[at] if sheet.widths else None)
        else:
            rows = [_trimmed(row) for row in head if any(row)]
            matching = [name for name, p in candidates.items() if rows and p.matches_cells(rows)]
            if known_header or matching:
                names = known_header or list(candidates[matching[0]].cells)
                return _named(sheet, names, 0, len(names)), None if known_header else matching[0]
            return replace(_named(sheet, [], 0, None), named=False), None
    keys = set(sheet.keys)
    matching = [name for name, p in candidates.items() if reading.preset or p.matches_header(keys)]
    return sheet, next(iter(matching), None)


def _header_row(head: list[list[str]], reading: Reading, presets: dict[str, Preset]) -> int | None:
    """The first row with the most known column names. Ids can be such names too, so one name
    counts only in a row that is the first of its width and not much narrower than the rest."""
    known = (
        KNOWN_NAMES
        | {"id", "name"}
        | {normalize_name(name) for p in presets.values() for name in p.signature}
    )
    known |= {normalize_name(name) for name in reading.columns.values() if not name.isdigit()}
    known.discard("")
    filled = [sum(map(bool, row)) for row in head]
    counts = [len(known & set(map(normalize_name, row))) for row in head]
    if not any(counts):
        return None
    best = counts.index(max(counts))
    if counts[best] > 1:
        return best
    first_full = next(at for at, count in enumerate(filled) if count > max(filled) / 2)
    return first_full if counts[first_full] else None


def _named(sheet: Sheet, header: Sequence[str], start: int, width: int | None) -> Sheet:
    cells, lines = sheet.cells.slice(start), sheet.lines.slice(start)
    if cells.width:
        filled = _nonblank_rows(cells)
        if not filled.all():
            cells, lines = cells.filter(filled), lines.filter(filled)
    overlong = None
    if width is not None and width < cells.width:
        overlong = _nonblank_rows(cells[:, width:])
        if overlong.sum() > len(cells) / 2:
            raise RecfwError(
                f"{sheet.name}, line {lines.filter(overlong)[0]}: the rows have more cells than "
                "the header; name every column, and quote cells that hold the separator."
            )
    header = [*header, *[""] * cells.width][: cells.width]
    columns = list(zip(cells, header, _distinct(header), strict=True))[:width]
    cells = pl.DataFrame({name: column for column, cell, name in columns if cell or column.count()})
    return replace(sheet, cells=cells, lines=lines, named=True, overlong=overlong)


def _nonblank_rows(cells: pl.DataFrame) -> pl.Series:
    """The rows with some text. Only those whose first cell looks blank need a full check."""
    first = cells.to_series(0)
    maybe_blank = (first.is_null() | (first < "!")).arg_true()
    has_text = pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)
    filled = pl.repeat(True, len(cells), eager=True)
    if len(maybe_blank) == len(cells):
        return cells.select(has_text).to_series()
    return filled.scatter(maybe_blank, cells[maybe_blank].select(has_text).to_series())


def _distinct(header: Sequence[str]) -> list[str]:
    """Unique column names. A blank one becomes its number, and a duplicate gets trailing dots,
    which `normalize_name` ignores.
    """
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, 1):
        name = cell or str(number)
        names.append(name + "." * seen[name])
        seen[name] += 1
    return names


def _trimmed(row: list[str]) -> list[str]:
    return row[: max(at for at, cell in enumerate(row) if cell) + 1]
