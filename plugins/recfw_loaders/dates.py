"""Dates that are written out, and the order of their day, month and year."""

import re
from math import inf
from typing import NamedTuple

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.ambiguity import Ambiguity
from recfw_loaders.zones import ABBREVIATIONS

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# How they start in Dutch, French, German, Italian, Portuguese and Spanish, where that differs.
OTHER_MONTHS = ["ene|gen|jän", "fév|fev", "mär|mrz|mrt|maa", "avr|abr", "mai|mag|mei", "juin|giu"]
OTHER_MONTHS += ["juil|lug", "aoû|aou|ago", "set", "okt|ott|out", "nov", "déc|dez|dic"]
# Which of the three fields are the year, the month and the day.
ORDERS = {"day-first": "cba", "month-first": "cab", "year-first": "abc"}
# The spellings that nearly all large exports use, which Polars reads many times faster.
STANDARD = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d": "%Y-%m-%dT%H:%M:%S",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+": "%Y-%m-%d %H:%M:%S%.f",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+": "%Y-%m-%dT%H:%M:%S%.f",
}
OFFSETS = {name: f"{hours:+03d}00" for name, hours in ABBREVIATIONS.items()}
_FIELD = r"[0-9]{1,4}|[a-z]{3,9}"
_ANY = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?<a>{_FIELD})(?:st|nd|rd|th)?(?<mark>[-/. ])[ ]*(?<b>{_FIELD})(?:st|nd|rd|th)?"
    r"(?:[-/., ]+(?<c>[0-9]{1,4}))?"
    r"(?:(?:t|,? +(?:at )?)(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?\s*(?:(?<half>[ap])\.?m\.?)?)?"
    r" *(?<zone>z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?$"
)
_PACKED = r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:\.0|t?([0-9]{2})([0-9]{2})?([0-9]{2})?)?(z?)$"
_MONTH = rf"(?:de )?(?:{'|'.join(MONTHS + OTHER_MONTHS)})[^\W\d]*(?: de)?"
LOOKS_LIKE_DATE = (
    r"(?:[a-z]{3,9},? +)?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d?[-/]\d\d?[-/]\d\d|{_MONTH} +\d\d? \d\d:.* \d{{4}}"
    rf"|\d\d?\.\d\d\.\d\d|\d\d?(?:st|nd|rd|th)?[-/. ]+{_MONTH}[-/., ]+\d{{2,4}}"
    rf"|{_MONTH}\.? +\d\d?(?:st|nd|rd|th)?,? +\d{{4}}|(?:\d+年)?\d+月\d+日"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\.0)?)(?:[t ,].*)?"
)
_YEAR_LAST = r"^(.*[a-z]{3} \d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$"  # as in C and on Twitter
_EAST_ASIAN = r"^(?:(\d{4})[年년] ?)?(\d\d?)[月월] ?(\d\d?)[日일] ?"
_WEEKDAY = r" ?(?:星期.|周.|\(\w{1,3}\)) ?"


class Parsed(NamedTuple):
    """Clock times, their offsets from UTC where stated, a description, and any field order."""

    local: pl.Series
    offset: pl.Series | None
    how: str
    order: str | None = None


def parse_dates(column: pl.Series, reading: Reading, source_name: str) -> Parsed:
    given = reading.date_format or ""
    first = column.drop_nulls().first()
    for pattern, standard in STANDARD.items():
        if re.fullmatch(pattern, str(first)):
            local = column.str.to_datetime(standard, time_unit="us", strict=False)
            if local.null_count() == column.null_count():
                return Parsed(local, None, "year-first dates")
    distinct = column.drop_nulls().unique()
    fields = _fields(distinct, reading.year, source_name)
    order = _order(fields, given, reading.inherits, source_name)
    clock = _clock(fields, order)
    local, offset = (column.replace_strict(distinct, part, default=None) for part in clock)
    if fields.select(~_SETTLED & pl.col("a").is_not_null()).to_series().any():
        return Parsed(local, offset, f"{order} dates", order)
    return Parsed(local, offset, "dates in one possible order")


def parse_by_format(column: pl.Series, pattern: str, year: int | None) -> Parsed:
    column = column.cast(pl.String).str.strip_chars()
    how = f"dates as {pattern}"
    if re.fullmatch("(%[dmyY])+", pattern):  # a spreadsheet drops the leading zero
        column = column.str.zfill(len(pattern) + 2 * ("%Y" in pattern))
    if re.fullmatch("%Y.?%m", pattern):  # whole months
        column, pattern = column + " 1", f"{pattern} %d"
    if year and not re.search(r"%[YyFsDc+]", pattern):
        column, pattern, how = f"{year} " + column, f"%Y {pattern}", f"{how} in {year}"
    try:
        times = column.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise RecfwError(
            f"{pattern!r} is not a whole date format; write it as %d/%m/%Y."
        ) from error
    zoned = getattr(times.dtype, "time_zone", None)
    local = times.dt.replace_time_zone(None)
    return Parsed(local, local - local if zoned else None, how)


# A four-digit year in front, or a month in words, leaves only one order.
_YEAR_LEADS = pl.col("a") > 31
_SETTLED = _YEAR_LEADS | pl.col("a_word") | pl.col("b_word")


def _fields(values: pl.Series, year: int | None, source_name: str) -> pl.DataFrame:
    text = (
        values.str.normalize("NFKC")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
    )
    # Written with the signs for month and day, the month always comes first.
    text = text.str.replace(_EAST_ASIAN, "${1}-${2}-${3} ").str.strip_chars_end()
    text = text.str.replace(r"^-(\d+-\d+)", f"{year}-${{1}}" if year else "${1}")
    text = _in_english(text.str.replace(_WEEKDAY, " ").str.strip_chars_end())
    zone = text.str.extract(r" ([a-z]{3,4})$").replace_strict(OFFSETS, default=None)
    text = (text.str.replace(r"[a-z]{3,4}$", "") + zone).fill_null(text)
    text = text.str.replace(_YEAR_LAST, "${1} ${3} ${2}")
    text = text.str.replace(_PACKED, "${1}-${2}-${3} ${4}:${5}:${6}${7}")
    text = text.str.replace(" ::", "").str.replace("::", ":00:").str.replace(r":(z?)$", "$1")
    fields = text.str.extract_groups(_ANY).struct.unnest().with_columns(text=values)
    yearless = fields.filter(pl.col("a").is_not_null(), pl.col("c").is_null())
    if year is None and len(yearless) > len(fields) / 2:
        raise RecfwError(
            f"In {source_name}, {yearless['text'].min()!r} has no year; give it with --year."
        )
    months = {name: number for number, name in enumerate(MONTHS, 1)}
    words = {f: pl.col(f).str.head(3).replace_strict(months, default=None) for f in "ab"}
    return fields.with_columns(
        *(
            pl.coalesce(word, pl.col(f).cast(pl.Int32, strict=False)).alias(f)
            for f, word in words.items()
        ),
        *(word.is_not_null().alias(f"{f}_word") for f, word in words.items()),
        pl.col("c").cast(pl.Int32).fill_null(pl.lit(year, pl.Int32)),
        pl.col("hour", "minute", "second", "zone_hour", "zone_minute").cast(pl.Int32).fill_null(0),
    )


def _in_english(text: pl.Series) -> pl.Series:
    """ "5 de febrero de 2024 10:27 hs." as "5 feb 2024 10:27"."""
    if not text.str.contains(r"\p{L}{3}").any():
        return text
    text = text.str.replace_all(r" de | à | um ", " ").str.replace(r" ?(?:hs?\.?|uhr)$", "")
    for month, others in zip(MONTHS, OTHER_MONTHS, strict=True):
        text = text.str.replace(
            rf"(^|\d\.? ?[-/ ])(?:{month}|{others})\p{{L}}*\.?", f"${{1}}{month}"
        )
    return text


def _order(fields: pl.DataFrame, given: str, inherited: bool, source_name: str) -> str:
    """The one order under which every date is real. Where several are, the user must say."""
    if given in ORDERS and not inherited:
        return given
    open_ = fields.filter(~_SETTLED, pl.col("a").is_not_null()).sort("text")
    readings = {order: _clock(open_, order)[0] for order in ORDERS}
    if not _may_be_year_first(open_, readings):
        del readings["year-first"]
    readable = pl.DataFrame(readings).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    matching = [order for order, times in readings.items() if times.count() == readable.sum()]
    if not matching:
        proofs = [
            open_["text"].filter(readable & times.is_null()).first() for times in readings.values()
        ]
        raise RecfwError(
            f"In {source_name}, {proofs[0]!r} and {proofs[1]!r} put the day and month in different "
            "orders; repair the column, or choose with --date-format day-first or month-first."
        )
    if given in matching:
        return given
    differing = [readings[order] != readings[matching[0]] for order in matching[1:]]
    unclear = [open_["text"].filter(mask)[0] for mask in differing if mask.any()]
    if unclear and not (open_["mark"] == ".").all():  # dates with dots are day-first everywhere
        raise Ambiguity(
            f"In {source_name}, dates such as {unclear[0]!r} can be read in more than one order; "
            f"choose with --date-format {' or '.join(matching)}.",
            [{"date_format": order} for order in matching],
        )
    return matching[0]


def _may_be_year_first(fields: pl.DataFrame, readings: dict[str, pl.Series]) -> bool:
    """24/01/13 nearly always fits year-first too. That is a rival only if it gathers dates which
    the other orders would scatter over decades."""
    spans = {
        order: times.drop_nulls().to_physical().to_numpy().std()
        for order, times in readings.items()
        if times.count()
    }
    own = spans.pop("year-first", inf)
    return (fields["c"] <= 31).all() and 10 * own < min(spans.values(), default=inf)


def _clock(fields: pl.DataFrame, order: str) -> tuple[pl.Series, pl.Series]:
    year, month, day = (
        pl.when(_YEAR_LEADS)
        .then(pl.col(lead))
        .when("a_word")
        .then(pl.col(us))
        .when("b_word")
        .then(pl.col(uk))
        .otherwise(pl.col(own))
        for lead, us, uk, own in zip("abc", "cab", "cba", ORDERS[order], strict=True)
    )
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then("hour").otherwise(pl.col("hour") % 12 + 12 * (half == "p"))
    stamp = pl.format("{}-{}-{} {}:{}:{}", year, month, day, hour, "minute", "second")
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = sign * (pl.col("zone_hour") * 60 + pl.col("zone_minute"))
    parsed = fields.select(
        local=stamp.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
        + pl.duration(microseconds=fraction),
        offset=pl.when(pl.coalesce("zone", "sign").is_not_null()).then(
            pl.duration(minutes=minutes)
        ),
    )
    return parsed["local"], parsed["offset"]
