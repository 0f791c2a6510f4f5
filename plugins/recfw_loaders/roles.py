"""The roles that a column can have, which `--column` and presets name."""

from recfw import COLUMNS

ITEM_FACTS = ("title", "category", "brand", "seller")
FACTS = (*ITEM_FACTS, "country")
# These end up in `price`, the net price of one unit.
LINE_DISCOUNTS = ("discount_amount", "discount_rate", "discount_percent", "discount_per_unit")
MONEY = ("amount", "order_amount", *LINE_DISCOUNTS, "order_discount", "refund")
PAID = ("price", "amount", "order_amount")  # any of them says what a line cost
# These end up in `timestamp`.
TIME_PARTS = ("time_of_day", "timezone", "month", "year")
ROLES = (
    *COLUMNS,
    *FACTS,
    *MONEY,
    "discount",
    *TIME_PARTS,
    "visitor",
    "status",
    "label",
    "opinion",
    "dislike",
    "position",
)
