"""Finds the items that are money but not products: postage, fees and adjustments."""

import polars as pl

from recfw.data.dataset import Dataset
from recfw.errors import first_few, warn
from recfw.roles.loader import Reading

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


def find_fees(data: Dataset, reading: Reading) -> pl.DataFrame:
    """The `item` and `title` of the given fees, or else of the items that are named like one."""
    title = pl.col("title") if "title" in data.items.table else pl.lit(None)
    table = data.items.table.select("item", title=title.cast(pl.String))
    if reading.fees is not None:
        given = [one for one in reading.fees if str(one).lower() != "none"]
        found = data.items.index(given)
        if (found < 0).any() and not reading.inherits:
            unknown = (one for one, index in zip(given, found, strict=True) if index < 0)
            warn(f"No item has the id {first_few(unknown)}, which was given as a fee.")
        return table[found[found >= 0]]
    if "price" not in data.events or (data.has_ratings and "quantity" not in data.events):
        return table.clear()
    item, title = pl.col("item"), pl.col("title")
    # An id such as TIP-101 is a product's number.
    by_id = (_is_fee(item) & ~item.str.contains(r"\d")) | (title.is_null() & (item == "POST"))
    fees = table.filter(by_id | _is_fee(title))
    is_few = len(fees) <= max(MAX_FEE_SHARE * len(table), FEW_FEES) and len(fees) < len(table)
    return fees if is_few else fees.clear()


def _is_fee(name: pl.Expr) -> pl.Expr:
    words = name.str.to_lowercase().str.replace_all(r"[^\w&]+|_", " ").str.strip_chars()
    return words.str.contains(FEE_NAME) & ~words.str.contains(NOT_A_FEE)
