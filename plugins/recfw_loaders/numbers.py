"""Numbers as people write them: 4,5 and 1.234,50 and £12 and (3)."""

from collections.abc import Iterable

import polars as pl

from recfw_loaders.ambiguity import Ambiguity

BLANKS = [
    "",
    "-",
    "na",
    "n/a",
    "nan",
    "null",
    "none",
    "#n/a",
    "\\n",
    "<na>",
    "not given",
    "not rated",
    "unrated",
    '="-"',
    '=""',
]
TRUE = ["1", "1.0", "true", "t", "yes", "y"]
FALSE = ["0", "0.0", "-1", "false", "f", "no", "n", "?"]
_OUT_OF = r"^([\d.,]+) ?(?:/ ?(?:5|10|100)|out of \d+(?: stars)?|stars?)$"
_DECORATION = r"[\p{Sc}%\s'’]|^(?:[A-Z]{3}|[A-Z]{1,2}\$|kr\.?)|(?:[A-Z]{3}|kr\.?|zł)$"  # noqa: RUF001
_GROUPED = r"^[+-]?[1-9]\d{0,2}(?:%s\d{2,3})*%s\d{3}(?:%s\d*)?$"


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.strip_chars().str.to_lowercase().is_in(BLANKS).fill_null(True)
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()


def is_true[Cells: (pl.Series, pl.Expr)](column: Cells) -> Cells:
    """Whether each cell says yes, in a word or as a positive number."""
    text = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    return (text.is_in(TRUE) | (text.cast(pl.Float64, strict=False) > 0)).fill_null(False)


def decimal_mark(
    columns: Iterable[pl.Series], separator: str, source_name: str, elsewhere: str | None = None
) -> str:
    """The mark that some columns prove, or else that the rest of their table does (`elsewhere`),
    since 1,234 or 1.234 alone could be either."""
    texts = [column for column in columns if column.dtype == pl.String]
    if separator != ";" and elsewhere != "," and all(_plain(c) is not None for c in texts):
        return "."
    values = pl.concat([pl.Series(dtype=pl.String), *(c.drop_nulls().unique() for c in texts)])
    if mark := proven_mark(values) or elsewhere:
        return mark
    unclear = (bare := _bare(values)).filter(_read(bare, ".") != _read(bare, ","))
    # A bare 1.234 in a plain file is how programs write fractions; money is written by people.
    by_hand = separator == ";" or values.str.contains(r"\p{Sc}").any()
    if len(unclear) and (by_hand or unclear.str.contains(",").any()):
        raise Ambiguity(
            f"In {source_name}, {unclear.min()!r} could be a fraction or thousands, so name the "
            "--decimal mark.",
            [{"decimal": mark} for mark in ".,"],
        )
    return "."


def proven_mark(values: pl.Series) -> str | None:
    """The decimal mark under which more of these texts are numbers, if there is one."""
    as_dot, as_comma = (_read(_bare(values), mark).is_not_null() for mark in ".,")
    votes = {".": (as_dot & ~as_comma).sum(), ",": (as_comma & ~as_dot).sum()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def parse_numbers(column: pl.Series, mark: str) -> pl.Series:
    """Finite floats, and null for everything else."""
    if column.dtype != pl.String:
        numbers = column.cast(pl.Float64, strict=False)
    elif mark != "." or (numbers := _plain(column)) is None:  # type: ignore[assignment]
        distinct = column.drop_nulls().unique()
        bare = _bare(distinct)
        # A value that only the other mark can read, as 4.5 among 3,5, is still plain enough.
        values = _read(bare, mark).fill_null(_read(bare, "," if mark == "." else "."))
        numbers = column.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)
    finite = numbers.is_finite()
    return numbers if finite.all() else numbers.set(~finite.fill_null(True), None)


def _plain(column: pl.Series) -> pl.Series | None:
    numbers = column.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == column.null_count() else None


def _bare(values: pl.Series) -> pl.Series:
    bare = (
        values.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace(_OUT_OF, "${1}")
        .str.replace_all(_DECORATION, "")
        .str.replace("\u2212", "-")
    )
    bare = bare.str.replace(r"[.,]-+$", "")  # a round price, as in 12,-
    return bare.str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")


def _read(values: pl.Series, mark: str) -> pl.Series:
    group = "," if mark == "." else "."
    grouped = values.str.contains(_GROUPED % (f"[{group}]", f"[{group}]", f"[{mark}]"))
    readable = grouped | ~values.str.contains(group, literal=True)
    digits = values.str.replace_all(group, "", literal=True).str.replace(mark, ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~readable, None)


def share_true(mask: pl.Series) -> float:
    """The share of the filled entries that are true, or 0 if there are none."""
    return int(mask.sum()) / max(mask.count(), 1)


def quantile(numbers: pl.Series, share: float = 0.5) -> float:
    """By default the median, and 0 if there are no numbers."""
    return float(numbers.quantile(share, "lower") or 0)
