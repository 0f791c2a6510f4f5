"""Settles what lists leave out: fees, the items that a user has had, and the user themselves."""

import re
from dataclasses import replace

import polars as pl

from recfw.data.dataset import Dataset
from recfw.data.event_types import is_of_kinds, require_event
from recfw.errors import first_few, warn
from recfw.roles.loader import Reading

LISTING_OPTIONS = ("fees", "hide", "exclude_self")
LISTING_RULES = ("fee_items", "hiding_types", "exclude_self")  # in a data set's settings

# A product's name may hold any of these words, so the whole name must fit.
_FEE = (
    "postage|p ?& ?p|shipping|carriage|freight|delivery|handling|fee|charge|surcharge|commission"
    "|discount|coupon|adjustment|manual|tip|gratuity|tax|vat|rounding|versand|versandkosten|porto"
    "|rabatt|livraison|frais de (?:port|livraison)|(?:gastos de )?env[ií]o|verzendkosten|frete"
)
_QUALIFIER = (
    "and|&|next|same|day|express|standard|priority|economy|free|flat|rate|ground|local|domestic"
    "|international|overnight|extra|additional|sales|order|cost|service|bank|card|packing|price"
    "|packaging|protection|insurance|code|ups|dhl|fedex|usps|dpd|uk|eu|us|[0-9]+"
)
_WORD = rf"(?:(?:{_FEE}|{_QUALIFIER})(?:e?s)?)"
FEE_NAME = (
    rf"^(?:{_WORD} )*(?:{_FEE})(?:e?s)?(?: {_WORD})*$"
    r"|^(?:\w+ ){1,2}(?:postage|surcharge|commission|fees?)$|^\w+fees?$|^adjust(?:ment)? "
    rf"|^(?:ups|dhl|fedex|usps|dpd|royal mail)(?: (?:{_QUALIFIER}|\w+ class|mail|air|tracked))+$"
    r"|^(?:\w+ )?(?:package|order|shipping) protection$"
)
NOT_A_FEE = r"^(?:the|a|an) |(?:cof|tof|kaf)fees?$"
MAX_FEE_SHARE, FEW_FEES = 0.2, 5  # a school or a clinic sells little but fees


def with_listing_rules(data: Dataset, reading: Reading) -> Dataset:
    """The data set with these rules in its settings, and a note on each."""
    fees = _fees(data, reading)
    hiding = hiding_types(data.events, reading)
    exclude_self = _shares_ids(data) if reading.exclude_self is None else reading.exclude_self
    rules = dict(zip(LISTING_RULES, (fees["item"].to_list(), hiding, exclude_self), strict=True))
    settings = {name: value for name, value in data.settings.items() if name not in rules}
    settings |= {name: rule for name, rule in rules.items() if rule}
    settings |= {
        name: value if isinstance(value, bool) else list(value)
        for name in LISTING_OPTIONS
        if (value := getattr(reading, name)) not in (None, ())
    }
    notes = [note for note in data.ledger.notes if not re.match("Fees|Hidden", note)]
    if len(fees):
        named = first_few((" ".join(dict.fromkeys(filter(None, row))) for row in fees.rows()), 20)
        notes.append(
            f"Fees, which count as money and are never listed: {named}. --fee corrects this."
        )
    if hiding:
        notes.append(
            f"Hidden from a user's list: only items with the event {' or '.join(hiding)}; see "
            "--hide."
        )
    if exclude_self:
        notes.append("Hidden from a user's list: their own id; see --no-exclude-self.")
    return replace(data, settings=settings, ledger=replace(data.ledger, notes=tuple(notes)))


def hiding_types(events: pl.DataFrame, reading: Reading) -> list[str]:
    """The event types that hide an item, or none if all do: by default, purchases if there are
    any."""
    if "event" not in events or "all" in reading.hide:
        return []
    if reading.hide:
        for name in () if reading.inherits else reading.hide:
            require_event(events["event"], name)
        return list(reading.hide)
    bought = is_of_kinds(events["event"].drop_nulls().unique(), ["purchase"])
    return ["purchase"] if bought.any() and not bought.all() else []


def _fees(data: Dataset, reading: Reading) -> pl.DataFrame:
    """The ids and titles of the given fees, or else of the items that are named like one."""
    table = data.items.table.select(name for name in ("item", "title") if name in data.items.table)
    if reading.fees is not None:
        given = [one for one in reading.fees if str(one).lower() != "none"]
        found = data.items.index(given)
        if (found < 0).any() and not reading.inherits:
            unknown = (one for one, index in zip(given, found, strict=True) if index < 0)
            warn(f"No item has the id {first_few(unknown)}, which was given as a fee.")
        return table[found[found >= 0]]
    if "price" not in data.events or (data.has_ratings and "quantity" not in data.events):
        return table.clear()
    names = pl.all().str.to_lowercase().str.replace_all(r"[^\w&]+|_", " ").str.strip_chars()
    is_fee = pl.any_horizontal(names.str.contains(FEE_NAME) & ~names.str.contains(NOT_A_FEE))
    bare_post = (pl.col("item") == "POST") & ("title" not in table or pl.col("title").is_null())
    fees = table.filter(is_fee | bare_post)
    return (
        fees
        if len(fees) <= max(MAX_FEE_SHARE * len(table), FEW_FEES) and len(fees) < len(table)
        else fees.clear()
    )


def _shares_ids(data: Dataset) -> bool:
    """Whether the items are users, as with follows. Numbers and letters coincide by chance."""
    names = data.items.ids.head(1000)
    names = names.filter(names.str.contains(r"\p{L}") & (names.str.len_chars() > 1))
    shared = (data.users.index(names) >= 0).sum()
    if shared < 3 or shared < min(data.n_items, 1000) / 2:
        return False
    return not (data.items.index(data.users.ids)[data.user] == data.item).any()
