"""The words that suit a data set: customers and purchases, users and ratings, or activity."""

from dataclasses import dataclass

from recfw.data.dataset import Dataset


@dataclass(frozen=True)
class Wording:
    """Words for sentences about a data set. Each noun takes an s in the plural.

    Attributes:
        person: "customer" or "user".
        act: "purchase", "rating" or "event".
        did: "bought", "rated" or "took part".
        popular: What its most popular items are called.
        has_money: Whether it has purchases with prices.
    """

    person: str
    act: str
    did: str
    popular: str = "the most popular items"
    has_money: bool = False

    @property
    def is_shop(self) -> bool:
        """Whether the events are purchases."""
        return self.act == "purchase"


def wording_of(data: Dataset) -> Wording:
    """A shop's words where the data has signs of purchases, and else those of ratings or events."""
    signs = {"price", "quantity", "order", *(() if data.has_ratings else ["event"])}
    if data.has_purchases and not signs.isdisjoint(data.events.columns):
        has_money = "price" in data.events and bool(data.spend.any())
        return Wording("customer", "purchase", "bought", "best sellers", has_money)
    if data.has_ratings:
        return Wording("user", "rating", "rated")
    return Wording("user", "event", "took part")


def counted(count: float, noun: str) -> str:
    """Such as "1 day" or "1,200 days"."""
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def sample_words(data: Dataset) -> str:
    """Such as "a sample of 1,000 of the 40,000 users"."""
    return f"a sample of {data.n_active_users:,} of the {data.population.n_active_users:,} users"
