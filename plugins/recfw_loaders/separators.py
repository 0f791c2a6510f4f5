"""Finds what separates the cells of a text."""

import re
import tempfile
from itertools import product
from pathlib import Path

import duckdb

from recfw import RecfwError
from recfw_loaders.limits import MAX_COLUMNS, MAX_TITLE_ROWS
from recfw_loaders.names import is_known_name
from recfw_loaders.sheet import HEAD_ROWS

SEPARATORS = (",", ";", "\t", "|", "::")


def find_separator(name: str, sample: str, may_be_spaces: bool) -> str:
    """From the start of a text. " " stands for runs of spaces and tabs."""
    lines = [line for line in sample.split("\n")[:HEAD_ROWS] if line.strip()]
    if re.fullmatch(r'"[^"]*"', lines[0].strip()) and any(
        _is_header(lines[0].strip(' "'), s) for s in SEPARATORS
    ):
        raise RecfwError(
            f"{name} has its whole header in one quoted cell, as when a spreadsheet opens a file "
            "with the wrong separator and saves it; export it again, or remove those quotes."
        )
    # A header settles it, even where the cells hold more commas than there are semicolons.
    for line, separator in product(lines[: MAX_TITLE_ROWS + 1], SEPARATORS):
        if _is_header(line, separator):
            return separator
    if all("::" in line for line in lines):
        return "::"
    if may_be_spaces and _is_spaced(lines):
        return " "
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        (path := Path(folder, "sample.csv")).write_bytes(sample.encode())
        try:
            return database.execute(
                "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, header = false,"
                " comment = '', null_padding = true, ignore_errors = true)",
                [str(path)],
            ).fetchall()[0][0]
        except duckdb.Error as error:
            raise RecfwError(f"{name} does not look like a table; name its --separator.") from error


def _is_header(line: str, separator: str) -> bool:
    cells = {cell.strip(' "') for cell in line.split(separator, MAX_COLUMNS)}
    return len(cells) > 1 and sum(is_known_name(cell) or cell.lower() == "id" for cell in cells) > 1


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces separate the cells, rather than the words in them."""

    def share(pattern: str) -> float:
        return sum(bool(re.search(pattern, line.strip())) for line in lines) / len(lines)

    if share(r"\S +\S") < 0.5:
        return False
    if share(r"[,;|\t]") < 0.1:
        return True
    # Codes and numbers alone: perhaps with decimal commas, or a tab after the user.
    return (
        share(r"^(?:[\w.-]*\d(?:,\d+)?(?:[ \t]+|$))+$") > 0.9
        and share(r"\d-\d+-\d+ ") == 0
        and share(r"^\S*,") == 0
    )
