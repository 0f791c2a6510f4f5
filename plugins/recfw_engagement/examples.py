"""Training examples: features from before a cutoff, and a class from the horizon after it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from recfw import Array, Dataset, RecfwError
from recfw_engagement.features import duration, features_of
from recfw_retail.customers import buyers_of

CUTOFFS_PER_HORIZON, MAX_CUTOFFS = 6, 14
MAX_PER_CUTOFF = 8_000
HELD_OUT_CUSTOMERS = 0.3


@dataclass(frozen=True)
class Examples:
    """A customer at a cutoff, which lies `ago` days before the end of the data."""

    features: pl.DataFrame
    label: Array
    user: Array
    ago: Array

    def take(self, keep: Array) -> Examples:
        return Examples(
            self.features.filter(keep), self.label[keep], self.user[keep], self.ago[keep]
        )


def examples_of(
    data: Dataset, spec: dict[str, Any], horizon: float, engaged: int, seed: int
) -> Examples:
    """Buying on no day of the horizon is churn, and on `engaged` days high engagement."""
    if data.days + 1 < 2 * horizon:
        raise RecfwError(
            f"The data covers {data.days:.0f} days, and a horizon of {horizon:g} needs "
            f"{2 * horizon:g} to describe customers and then see who returns; lower --horizon."
        )
    step = max(horizon / CUTOFFS_PER_HORIZON, (data.days - 1.5 * horizon) / (3 * MAX_CUTOFFS))
    parts, random = [], np.random.default_rng(seed)
    for ago in np.arange(horizon, data.days - horizon / 2, step)[:MAX_CUTOFFS]:
        cutoff = data.end - duration(ago)
        buyers = buyers_of(data.before(cutoff), spec["has_purchases"])
        users = np.sort(random.permutation(buyers)[:MAX_PER_CUTOFF])
        theirs = data.of_users(users)
        queries = replace(theirs.before(cutoff).queries(users), as_of=np.full(len(users), cutoff))
        days = _purchase_days(theirs, spec["has_purchases"], cutoff, horizon)[users]
        label = (days > 0).astype(int) + (days >= engaged)
        parts.append((features_of(queries, spec, horizon), label, users, np.full(len(users), ago)))
    features, labels, owners, agos = zip(*parts, strict=True)
    return Examples(
        pl.concat(features), np.concatenate(labels), np.concatenate(owners), np.concatenate(agos)
    )


def _purchase_days(
    data: Dataset, has_purchases: bool, cutoff: np.datetime64, horizon: float
) -> Array:
    """On how many days each user buys, from the cutoff through the end of the horizon."""
    end = cutoff + duration(horizon)
    ahead = (
        (data.timestamp >= cutoff) & (data.timestamp <= end) & (data.bought | (not has_purchases))
    )
    days = data.events.filter(ahead).select("user", pl.col("timestamp").dt.date()).unique()
    return np.bincount(days["user"], minlength=data.n_users)


def train_and_test(examples: Examples, horizon: float, seed: int) -> tuple[Examples, Examples, str]:
    """Tests on the latest cutoff. Training labels end before it if the data is long enough."""
    latest, earlier = examples.ago == examples.ago.min(), examples.ago >= 2 * horizon - 1e-6
    if earlier.sum() >= latest.sum() / 2:
        cutoffs = len(np.unique(examples.ago[earlier]))
        how = f"Tested on the last {horizon:g} days, after training on {cutoffs} earlier cutoffs."
        return examples.take(earlier), examples.take(latest), how
    held_out = (
        np.random.default_rng(seed).random(examples.user.max() + 1)[examples.user]
        < HELD_OUT_CUSTOMERS
    )
    how = "The data is too short to test on a later period, so the test is on held-out customers."
    return examples.take(~held_out), examples.take(held_out & latest), how
