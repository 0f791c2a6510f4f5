"""Times in any usual spelling, to UTC. One unit or field order holds for a whole column."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from recfw import Reading, RecfwError
from recfw_loaders.ambiguity import Ambiguity
from recfw_loaders.dates import Parsed, parse_by_format, parse_dates
from recfw_loaders.numbers import is_blank, parse_numbers
from recfw_loaders.zones import zone_named

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3, "days": 864e8, "weeks": 7 * 864e8}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
SPREADSHEET_ZERO_DAY = r"^1899-12-3. "  # how a cell that holds only a clock time is read
CLOCK = r"(?:1899-12-3. )?\d\d?:\d\d"
RECENT_SECONDS = 6e8, 4e9  # from 1989 to 2096
MIXED_SHARE = 0.01  # fewer values in another unit are dropped as unreadable
UNIT_BELOW = {"s": 1e11, "ms": 1e14, "us": 1e17, "ns": float("inf")}
SPREADSHEET_DAYS = 25_569, 73_050  # 1970 and 2100, counted from the end of 1899
LATEST = datetime(2262, 1, 1)
EARLIEST = datetime(1900, 1, 1)
Zone = str | pl.Series | None  # one for all times, or one for each


@dataclass(frozen=True)
class Times:
    """Naive UTC times, null where unreadable; how they were read; any field order they proved."""

    values: pl.Series
    how: str
    order: str | None = None


def parse_times(
    column: pl.Series, reading: Reading, source_name: str, zones: pl.Series | None = None
) -> Times:
    """`zones` has the zone of each time that states none, in place of the reading's."""
    zone = reading.timezone if zones is None else _zone_names(zones, reading.timezone, source_name)
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        own_zone = getattr(column.dtype, "time_zone", None)
        stamps = (
            column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if own_zone else column
        )
        times = Times(_in_utc(stamps.cast(pl.Datetime("us")), None if own_zone else zone), "dates")
    elif (formatted := _by_format(column, reading)) is not None:
        times = _zoned(formatted, zone)
    elif (yearless := _month_and_day(column, reading)) is not None:
        times = _zoned(parse_dates(yearless, reading, source_name), zone)
    elif (numbers := _counts(column, reading)) is not None:
        times = _from_counts(numbers, reading, source_name)
    else:
        times = _zoned(parse_dates(column.cast(pl.String), reading, source_name), zone)
    plausible = times.values.is_between(EARLIEST, LATEST)
    if plausible.all():
        return times
    return Times(times.values.set(~plausible.fill_null(True), None), times.how, times.order)


def _by_format(column: pl.Series, reading: Reading) -> Parsed | None:
    """An inherited format applies only if it reads the whole column."""
    if "%" not in (pattern := reading.date_format or ""):
        return None
    parsed = parse_by_format(column, pattern, reading.year)
    return None if reading.inherits and parsed.local.count() < column.count() else parsed


def _zoned(parsed: Parsed, zone: Zone) -> Times:
    local, offset, how, order = parsed
    stamps = _in_utc(local, zone)
    return Times(stamps if offset is None else (local - offset).fill_null(stamps), how, order)


def _month_and_day(column: pl.Series, reading: Reading) -> pl.Series | None:
    """Four digits such as 0620 as "06-20", if a leading zero or their number rules out a count."""
    sample = column.gather_every(max(len(column) // 500, 1)).drop_nulls().cast(pl.String)
    if reading.date_format in MICROSECONDS or not sample.str.contains(r"^\d{3,4}$").all():
        return None
    month, day = r"(0?[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
    is_date = any(sample.str.contains(f"^{a}{b}$").all() for a, b in ((month, day), (day, month)))
    if not is_date or not (sample.str.starts_with("0").any() or sample.n_unique() >= 30):
        return None
    return column.cast(pl.String).str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", "${1}-${2}")


def _counts(column: pl.Series, reading: Reading) -> pl.Series | None:
    """The column as numbers, if it counts time rather than spelling out dates."""
    sample = column.gather_every(max(len(column) // 200, 1))
    sample = sample.filter(~is_blank(sample))
    spelled = sample.cast(pl.String).str.contains(
        r"^\s*(19|20)\d\d[01]\d[0-3]\d(([01]\d|2[0-3])([0-5]\d){0,2}|\.0)?\s*$"
    )
    if reading.date_format not in MICROSECONDS and len(sample) and spelled.mean() > 0.9:  # type: ignore[operator]
        return None
    if parse_numbers(sample, ".").null_count() > len(sample) / 2:
        return None
    if not column.dtype.is_float():  # floats would round nanoseconds
        whole = column.cast(pl.Int64, strict=False)
        if whole.null_count() == column.null_count():
            return whole
    return parse_numbers(column, ".")


def _from_counts(numbers: pl.Series, reading: Reading, source_name: str) -> Times:
    typical = abs(float(numbers.gather_every(max(len(numbers) // 1000, 1)).median() or 0))  # type: ignore[arg-type]
    unit = reading.date_format or ""
    if unit not in MICROSECONDS and numbers.is_between(*SPREADSHEET_DAYS).all() and typical:
        seconds = ((numbers - SPREADSHEET_DAYS[0]) * 86_400).round().cast(pl.Int64)
        stamps = (seconds * 1_000_000).cast(pl.Datetime("us"))
        return Times(_in_utc(stamps, reading.timezone), "spreadsheet day numbers")
    if unit not in MICROSECONDS and numbers.is_between(10_101, 31_129_999).all() and typical:
        patterns = (
            ("%d%m%Y", "%m%d%Y") if typical > 999_999 else ("%Y%m", "%y%m%d", "%d%m%y", "%m%d%y")
        )
        text = numbers.drop_nulls().head(1000).cast(pl.Int64).cast(pl.String)
        fitting = [p for p in patterns if not parse_by_format(text, p, None).local.has_nulls()]
        raise Ambiguity(
            f"In {source_name}, {text[0]} could be a date or a count; give --date-format as a "
            "pattern such as %d%m%Y, or as s for seconds.",
            [{"date_format": pattern} for pattern in fitting or ["s"]],
        )
    if unit not in MICROSECONDS or (reading.inherits and typical > UNIT_BELOW["s"] / 1000):
        unit = next(name for name, bound in UNIT_BELOW.items() if typical < bound)
    factor = MICROSECONDS[unit]
    if unit in UNIT_NAMES:
        _refuse_mixed_units(numbers, source_name)
    if factor < MICROSECONDS["s"]:  # a stray value in a coarser unit would land in 1970
        numbers = numbers.set((numbers.abs() < typical / 300).fill_null(False), None)
    if numbers.dtype.is_float():
        micro = (numbers * factor).round().cast(pl.Int64, strict=False)
    else:
        bound = int(9e18 / max(factor, 1))  # beyond it the product would wrap around
        if not numbers.is_between(-bound, bound).all():
            numbers = numbers.clip(-bound, bound)
        micro = numbers * int(factor) if factor >= 1 else numbers // 1000
    return Times(micro.cast(pl.Datetime("us")), f"{UNIT_NAMES.get(unit, unit)} since 1970")


def _refuse_mixed_units(numbers: pl.Series, source_name: str) -> None:
    sample = numbers.gather_every(max(len(numbers) // 10_000, 1)).drop_nulls()
    found = {
        name: sample.filter((sample * (MICROSECONDS[name] / 1e6)).is_between(*RECENT_SECONDS))
        for name in UNIT_NAMES
    }
    units = [name for name, values in found.items() if len(values) > MIXED_SHARE * len(sample)]
    if len(units) > 1:
        named = " and ".join(f"{UNIT_NAMES[name]} ({found[name][0]})" for name in units)
        raise RecfwError(f"In {source_name}, the times mix {named}; convert them to one unit.")


def _zone_names(written: pl.Series, default: str | None, source_name: str) -> pl.Series:
    written = written.cast(pl.String)
    zones = {name: zone_named(name) or default for name in written.drop_nulls().unique()}
    for name in (name for name, zone in zones.items() if zone is None):
        raise RecfwError(
            f"In {source_name}, the time zone {name!r} is unknown; give it with --timezone, "
            "written as Europe/Paris."
        )
    return written.replace_strict(zones, default=default or "UTC", return_dtype=pl.String)


def _in_utc(local: pl.Series, zone: Zone) -> pl.Series:
    if zone is None:
        return local
    if isinstance(zone, pl.Series):
        for name in zone.unique():
            local = _in_utc(local, name).zip_with(zone == name, local)
        return local

    def placed(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    try:
        # A clock time that summer time skips is read as the hour after it.
        zoned = placed(local).fill_null(placed(local.dt.offset_by("1h")))
    except pl.exceptions.PolarsError as error:
        raise RecfwError(f"There is no time zone {zone!r}; write it as Europe/Paris.") from error
    return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
