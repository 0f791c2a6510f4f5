"""A seeded generator of event logs of any size, with known structure to find."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
import polars as pl

from recfw import Array, Log, Reading, option

THEMES = [
    "garden",
    "kitchen",
    "travel",
    "music",
    "winter",
    "craft",
    "ocean",
    "sport",
    "baby",
    "retro",
    "office",
    "party",
]
MATERIALS = ["oak", "linen", "copper", "glass", "wool", "paper", "steel", "clay"]
THINGS = ["lamp", "mug", "bag", "clock", "box", "print", "tray", "notebook", "bowl", "candle"]
START = datetime(2024, 1, 1)
BASKET_SIZE = 3
REPEAT_SHARE = 0.25
DAY = 86_400


@dataclass
class Synthetic:
    """Each user has a taste, and each item belongs to one and names it in its title.

    Users mostly choose, and rate higher, the items of their taste. Activity and popularity have
    long tails. Shoppers buy in orders, buy some items again, and some stop coming.
    """

    users: int = option(2_000, "Number of users", least=1)
    items: int = option(1_000, "Number of items", least=1)
    events: int = option(40, "Mean number of events per user", least=1)
    tastes: int = option(6, "Number of tastes", least=1)
    loyalty: float = option(0.85, "Share of events that follow the user's taste", least=0, most=1)
    days: int = option(365, "Length of the period", least=1)
    kind: Literal["ratings", "purchases"] = option("ratings", "ratings or purchases")
    seed: int = option(0, "Seed of the generator", least=0)

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source == "synthetic"

    def load(self, source: Any, reading: Reading) -> Log:
        random = np.random.default_rng(self.seed)
        tastes = min(self.tastes, self.items)
        user_taste = random.integers(tastes, size=self.users)
        item_taste = np.arange(self.items) % tastes
        activity = random.lognormal(-0.18, 0.6, self.users) * self.events
        user = np.repeat(np.arange(self.users), np.maximum(activity.round(), 1).astype(int))
        loyal = random.random(len(user)) < self.loyalty
        taste = np.where(loyal, user_taste[user], random.integers(tastes, size=len(user)))
        # Item t + n * tastes is the nth most popular of taste t, with odds of about 1 / (n + 3).
        shelf = (self.items - taste + tastes - 1) // tastes
        item = taste + tastes * (3 * (1 + shelf / 3) ** random.random(len(user)) - 3).astype(int)

        if self.kind == "ratings":
            liking = (
                random.normal(0, 0.4, self.users)[user] + random.normal(0, 0.4, self.items)[item]
            )
            liking += (taste == user_taste[user]) * self.loyalty + random.normal(3, 0.6, len(user))
            columns = {
                "item": item,
                "rating": liking.round().clip(1, 5),
                "second": random.integers(self.days * DAY, size=len(user)),
            }
        else:
            columns = self._purchases(user, item, random)
        item_ids, user_ids = _ids("i", self.items), _ids("u", self.users)
        rows = pl.DataFrame(columns).with_columns(
            user=user_ids.gather(user),
            item=item_ids.gather(columns["item"]),
            timestamp=START + pl.duration(seconds="second"),
        )
        note = f"Synthetic {self.kind} with {tastes} planted tastes."
        return Log(rows.drop("second"), _catalog(item_ids, item_taste, random), notes=[note])

    def _purchases(self, user: Array, item: Array, random: np.random.Generator) -> dict[str, Array]:
        line = np.arange(len(user))
        first = np.searchsorted(user, user)
        order = np.cumsum((line == first) | (random.random(len(user)) < 1 / BASKET_SIZE)) - 1
        earlier = first + ((line - first) * random.random(len(user))).astype(int)
        item = np.where(random.random(len(user)) < REPEAT_SHARE, item[earlier], item)
        joined = random.random(self.users) ** 3 * 0.8
        left = np.minimum(joined + 0.1 + random.exponential(1.2, self.users), 1)
        moment = joined[user] + (left - joined)[user] * random.random(order[-1] + 1)[order]
        return {
            "item": item,
            "order": order,
            "quantity": random.geometric(0.6, len(user)),
            "price": (random.lognormal(2, 0.7, self.items) + 0.5).round(2)[item],
            "second": (moment * self.days * DAY).astype(int),
        }


def _ids(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(count, eager=True).cast(pl.String).str.zfill(len(str(count - 1)))


def _catalog(ids: pl.Series, taste: Array, random: np.random.Generator) -> pl.DataFrame:
    lap = [""] + [str(n) for n in range(2, taste.max() // len(THEMES) + 2)]
    theme = pl.Series(
        [THEMES[t % len(THEMES)] + lap[t // len(THEMES)] for t in range(taste.max() + 1)]
    ).gather(taste)
    material, thing = (
        pl.Series(words).gather(random.integers(len(words), size=len(ids)))
        for words in (MATERIALS, THINGS)
    )
    title = (theme + " " + material + " " + thing).str.to_titlecase() + " " + ids.str.slice(1)
    return pl.DataFrame({"item": ids, "title": title, "category": theme})
