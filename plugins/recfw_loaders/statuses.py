"""Reads an order's status, and drops the lines that were no sale."""

import re

import polars as pl

from recfw_loaders.names import phrase_of
from recfw_loaders.numbers import is_true

_CANCEL = r"cancel|storn|annul|anul[ao]|batal|iptal|отмен|キャンセル|取消|취소"
CANCELLED = rf"(?i)^(\w+[ _-])?\w{{0,2}}({_CANCEL})\w{{0,6}}$"  # as a whole cell
# The ledger's reason for the statuses that each pattern finds.
DROP_REASONS = {
    "cancelled": rf"{_CANCEL}|void|trash|deleted",
    "refunded": r"refund|return|charge.?back|reversed|erstattet|rembours",
    "not paid": r"fail|declin|reject|denied|expired|abandon|draft|unavailable|fraud|error|fehlg"
    r"|requires.pay|incomplete",
    "not seen yet": r"plan.?to|to.?read|want.?to",
}
STILL_A_SALE = r"partial|\b(not?|non|un)[ _-]?(return|refund|cancel)|request|teilweise"
STILL_A_SALE += r"|(refund|return|cancel\w*).(reject|denied|declin|fail)|attempt"
GOING_AHEAD = (
    r"complet|paid|deliver|ship|fulfil|process|pending|succe|approv|clos|confirm|hold|open|settled"
    r"|authori|invoiced|receiv|creat|resolv|disput|active|done|sold|await|placed|captur|dispatch"
    r"|^(new|ok)$|watching|abgeschlossen|bezahlt|versand|livr|entreg"
)


def is_known_status(status: str) -> bool:
    return bool(re.search("|".join([*DROP_REASONS.values(), GOING_AHEAD]), status.lower()))


def is_flag_name(name: str) -> bool:
    """Whether the name is the status, as in "Cancelled at", and the cells say if or when."""
    return bool(re.fullmatch(r"(?!.*(status|type|reason)).*\b(cancel|refund)\b.*", phrase_of(name)))


def drop_reasons(column: pl.Series) -> pl.Series:
    """Each row's reason to be dropped, or null."""
    distinct = column.drop_nulls().unique()
    text = distinct.cast(pl.String).str.strip_chars().str.to_lowercase()
    if is_flag_name(column.name):
        happened = is_true(text) | text.str.contains(r"[1-9]\d*\D+\d")
        reason: pl.Expr = pl.when(happened).then(
            pl.lit("cancelled" if "cancel" in phrase_of(column.name) else "refunded")
        )
    else:
        stands = text.str.contains(STILL_A_SALE)
        reason = pl.coalesce(
            pl.when(text.str.contains(pattern) & ~stands).then(pl.lit(name))
            for name, pattern in DROP_REASONS.items()
            if name != "not paid"
            or not re.search("later|extra|fulfillment|refund", phrase_of(column.name))
        )
    reasons = pl.select(reason).to_series()
    return column.replace_strict(distinct, reasons, default=None, return_dtype=pl.String)
