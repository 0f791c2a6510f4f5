"""Names a segment after the kind of customer that it is closest to, if its profile earns that."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from recfw import Array, RecfwError
from recfw.errors import suggest

MAIN = ("recency", "days", "spend")
MAX_DISTANCE = 1.0  # standard deviations between a segment and the kind that it is named after
MIN_TRUE = 0.95  # the share of its members of whom the name's claim must hold


@dataclass(frozen=True)
class Archetype:
    """`center` is on the main features, in standard deviations from the mean customer. `claim` is
    what the name says about a member."""

    name: str
    center: tuple[float, float, float]
    claim: pl.Expr
    advice: str


_recency, _days, _spend = map(pl.col, MAIN)
_lately, _repeats = _recency <= _recency.quantile(0.6), _days > 1
_seldom, _silent = _days <= _days.quantile(0.75), _recency > _recency.median()
ARCHETYPES = (
    Archetype("loyal", (-1.1, 2.4, 1.9), _lately & ~_seldom, "Reward them."),
    Archetype("regular", (-0.8, 0.9, 0.8), _repeats, "Show them something new."),
    Archetype("occasional", (-0.6, -0.4, -0.4), _seldom, "Stay in touch."),
    Archetype(
        "light", (0.1, -0.8, -0.8), _seldom & (_spend <= _spend.median()), "Invite them back."
    ),
    Archetype("churn risk", (0.6, 0.1, 0.3), _silent & _repeats, "Win them back."),
    Archetype("inactive", (1.7, -0.7, -0.7), _silent, "Try one low-cost message."),
    Archetype("drifting", (0.1, 1.0, 1.0), ~_lately & _repeats, "Remind them."),
)
SEASONAL = "seasonal", "They return in one season; write just before it."


def main_features(customers: pl.DataFrame) -> Array:
    """Counts and money have long tails, so they are logged; recency gets a square root."""
    scaled = pl.col("recency").sqrt(), pl.col("days", "spend").clip(0).log1p()
    return customers.with_columns(*scaled).select(MAIN).to_numpy()


def names_of(
    customers: pl.DataFrame, labels: Array, allowed: Collection[str] = ()
) -> dict[int, tuple[str, str]]:
    """A name and a line of advice for each label. No name is given twice.

    The column `seasonal` marks the customers who bought in several years, and only in one season.
    `allowed` limits the names, unless it is empty.
    """
    known = [SEASONAL[0], *(kind.name for kind in ARCHETYPES)]
    for name in set(allowed) - set(known):
        raise RecfwError(f"There is no kind of customer {name!r}; {suggest(name, known)}")
    kinds = [kind for kind in ARCHETYPES if kind.name in (allowed or known)]
    seasonal = customers["seasonal"].to_numpy() & (SEASONAL[0] in (allowed or known))
    features = main_features(customers)
    standard = (features - features.mean(axis=0)) / features.std(axis=0).clip(1e-9)
    segments = np.unique(labels[labels >= 0]).tolist()
    names = {label: (f"segment {label + 1}", "") for label in segments} | {-1: ("unassigned", "")}
    if customers["days"].max() == 1:  # nobody has come back, so no kind can be told from another
        return names
    by_season = [label for label in segments if seasonal[labels == label].mean() >= MIN_TRUE][:1]
    names |= dict.fromkeys(by_season, SEASONAL)
    rest = [label for label in segments if label not in by_season]
    centers = [standard[labels == label].mean(axis=0) for label in rest]
    shape = -1, len(MAIN)  # also where there are none
    distances = cdist(np.reshape(centers, shape), np.reshape([k.center for k in kinds], shape))
    for row, column in zip(*linear_sum_assignment(distances**2), strict=True):
        holds = customers.select(kinds[column].claim).to_series().filter(labels == rest[row])
        if distances[row, column] < MAX_DISTANCE and holds.sum() >= MIN_TRUE * len(holds):
            names[rest[row]] = kinds[column].name, kinds[column].advice
    return names


def in_order(names: dict[int, tuple[str, str]]) -> list[int]:
    """The labels, from the best kind of customer down, with the unassigned last."""
    places = {kind.name: place for place, kind in enumerate(ARCHETYPES)}
    return sorted(names, key=lambda label: (label < 0, places.get(names[label][0], len(places))))
