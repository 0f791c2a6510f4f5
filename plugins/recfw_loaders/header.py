"""Finds the header of a grid of cells, below any title, and names the columns after it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.lexicon import RARE, normalize_name
from recfw_loaders.limits import MAX_TITLE_ROWS
from recfw_loaders.names import is_known_name, name_scores
from recfw_loaders.preset import presets
from recfw_loaders.sheet import HEAD_ROWS, Head, Sheet

MAX_NAMES = 80  # the cells of a row that are looked up
VALUE = r"(?i)\W*\d[\W\d]*|\d{4}-\d\d-\d\dt.*|true|false|"  # a number, a date, a flag or nothing


def with_header(
    sheet: Sheet, reading: Reading, known_header: Sequence[str] = ()
) -> tuple[Sheet, str | None]:
    """The sheet without title and empty rows, and the name of the preset that fits it, if any.

    `known_header` is the header of a file that is known to come without one.
    """
    candidates = presets(reading)
    if not sheet.named:
        head = sheet.head
        if known_header:
            return _named(sheet, known_header, 0, len(known_header)), None
        if (at := header_row(sheet.name, head, reading)) is None:
            if name := preset_by_cells(head, reading):
                names = list(candidates[name].cells)
                return _named(sheet, names, 0, len(names)), name
            sheet = _named(sheet, [], 0, max(sheet.widths, default=None))
            return replace(_with_headings_as_column(sheet), named=False), None
        sheet = _named(sheet, head[at], at + 1, sheet.widths[at] if sheet.widths else None)
    matching = [
        name
        for name, p in candidates.items()
        if reading.preset or p.matches_header(sheet.cells.columns)
    ]
    return sheet, next(iter(matching), None)


def preset_by_cells(head: Head, reading: Reading) -> str | None:
    """The preset that knows these rows without a header."""
    rows = [trimmed(row) for row in head if any(row)]
    return next(
        (name for name, p in presets(reading).items() if rows and p.matches_cells(rows)), None
    )


def header_row(name: str, head: Head, reading: Reading) -> int | None:
    """The first row whose names suggest the most roles. Ids can be such names too, so one name
    counts only in the first row that is not much narrower than the rest. So do words above numbers.
    """
    named = {cell for preset in presets(reading).values() for cell in preset.signature}
    named |= {cell for cell in reading.columns.values() if not cell.isdigit()}
    keys = set(map(normalize_name, named)) - {"", "none"}
    filled = [sum(map(bool, row)) for row in head]
    if not any(filled):
        return None
    # A value such as "Movie" comes again in other rows, and a name only in a repeated header.
    rows_with = Counter(cell for row in set(map(tuple, head)) for cell in set(row[:MAX_NAMES]))
    counts = []
    for row, width in zip(head, filled, strict=True):
        words = (c for c in row[:MAX_NAMES] if rows_with[c] <= 2 and not re.fullmatch(VALUE, c))
        counts.append(len({_role_of(word, keys) for word in words} - {None}))
        if counts[-1] > 1 and width == max(filled):
            break
    best = counts.index(max(counts))
    if counts[best] > 1:
        if best > MAX_TITLE_ROWS:
            raise RecfwError(
                f"{name} has {best} rows above its header, and the limit is {MAX_TITLE_ROWS}; "
                "remove some."
            )
        return best
    first = next(at for at, count in enumerate(filled) if count > max(filled) / 2)
    names = [cell for cell in head[first][:MAX_NAMES] if not re.fullmatch(VALUE, cell)]
    is_named = any(_role_of(word, keys) and word.lower() not in RARE for word in names)
    is_named &= all(rows_with[word] == 1 for word in names)
    below = [row for row in head[first + 1 :] if any(row)]
    return first if is_named or _differs(head[first], below) else None


def _role_of(cell: str, keys: set[str]) -> str | None:
    """The role that a cell names, if it is surely a name. One of `keys` counts as a role of its
    own."""
    if (key := normalize_name(cell)) in keys or key in ("id", "name"):
        return key
    return max(scores := name_scores(cell), key=scores.__getitem__) if is_known_name(cell) else None


def numbered_share(names: list[str]) -> float:
    """The share of the names that are one word with a number after it."""
    stems = Counter(m[1] for name in names if (m := re.fullmatch(r"(\D*)\d+", name)))
    return max(stems.values(), default=0) / len(names) if len(names) > 1 else 0


def _differs(row: list[str], below: Head) -> bool:
    """Whether a row has distinct words above some column of numbers, or is the top of a matrix."""
    cells = trimmed(row)
    if not below or len(set(cells)) < len(cells) or len(cells) < 2:
        return False
    if not cells[0] and len(cells) > 2 and all(other[0] for other in below):
        return True
    if cells == list(map(str, range(len(cells)))):  # as pandas numbers its columns
        return not any(re.fullmatch(VALUE, cell) for other in below for cell in other if cell)
    if any(re.fullmatch(VALUE, cell) for cell in cells if cell):
        return False
    numbers = [re.sub(r"\D", "", cell) for cell in cells[1:]]
    is_counted = any(
        numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1, 2)
    )
    if (
        is_counted
        and numbered_share(cells[1:]) == 1
        and not any(set(cells) & set(other) for other in below)
    ):
        return True  # as in "Item 1, Item 2"
    for column in zip_longest(*below, fillvalue=""):
        values = [cell for cell in column if cell]
        if values and sum(bool(re.fullmatch(VALUE, cell)) for cell in values) > 0.9 * len(values):
            return max(len(trimmed(other)) for other in below) <= len(cells)
    return False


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
    cells = _with_headings(cells) if any(header) and cells.width > 2 else cells
    return replace(sheet, cells=cells, lines=lines, named=True, overlong=overlong)


def _with_headings_as_column(sheet: Sheet) -> Sheet:
    """Lines such as "17:" head the rows of one item or user, and become their last column."""
    cells = sheet.cells
    if cells.width < 2 or not str(cells[0, 0]).endswith(":") or any(cells.row(0)[1:]):
        return sheet
    first, second = (pl.col(name) for name in cells.columns[:2])
    is_heading = cells.select(
        first.str.ends_with(":").fill_null(False) & second.is_null()
    ).to_series()
    heading = pl.when(is_heading).then(first.str.strip_suffix(":")).forward_fill()
    cells = cells.with_columns(heading.alias(str(int(cells.columns[-1]) + 1))).filter(~is_heading)
    overlong = None if sheet.overlong is None else sheet.overlong.filter(~is_heading)
    return replace(sheet, cells=cells, lines=sheet.lines.filter(~is_heading), overlong=overlong)


def _with_headings(cells: pl.DataFrame) -> pl.DataFrame:
    """A report may give each customer as a heading over their rows, in a column of its own."""
    first, head = cells.columns[0], cells.head(HEAD_ROWS)
    is_heading = head[first].is_not_null()
    others = head.drop(first).select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    if not 2 <= is_heading.sum() < len(head) or others[0] or (others.filter(is_heading) > 2).any():
        return cells
    return cells.with_columns(pl.col(first).forward_fill())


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


def trimmed(row: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    return row[: max((at for at, cell in enumerate(row) if cell), default=-1) + 1]
