"""Time zones as tills and payment services write them."""

import re
from functools import cache
from zoneinfo import available_timezones

# The names of Ruby on Rails, which Square and others export, where they are no city's of IANA.
NAMED = {
    "pacific time": "America/Los_Angeles",
    "mountain time": "America/Denver",
    "central time": "America/Chicago",
    "eastern time": "America/New_York",
    "atlantic time": "America/Halifax",
    "edinburgh": "Europe/London",
    "osaka": "Asia/Tokyo",
    "sapporo": "Asia/Tokyo",
}
# Hours from UTC. "CST" is the American one, and "IST" has too many meanings to be here.
ABBREVIATIONS = {"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cst": -6, "cdt": -5, "est": -5}
ABBREVIATIONS |= {"edt": -4, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "jst": 9}
ABBREVIATIONS |= {"aest": 10, "aedt": 11}


def zone_named(written: str) -> str | None:
    """The IANA name of a zone, or None if it is unknown."""
    name = re.sub(r"\(.*?\)", "", written).strip().lower()
    offset = re.fullmatch(r"(?:utc|gmt)?([+-]\d\d?)(?::?00)?", name)
    if (hours := int(offset[1]) if offset else ABBREVIATIONS.get(name)) is not None:
        return _zones().get(f"etc/gmt{-hours:+d}")  # IANA's signs run the other way
    return NAMED.get(name) or _zones().get(name.replace(" ", "_"))


@cache
def _zones() -> dict[str, str]:
    """Each zone under its name and under its city's, in lower case."""
    zones = sorted(available_timezones())
    return {key.lower(): zone for zone in zones for key in (zone.rpartition("/")[2], zone)}
