"""Small plugins with known behavior, some of them faulty on purpose."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from recfw import Findings, Split, option
from recfw.toolkit import pair_matrix
from recfw_loaders.preset import Preset

LAYOUT = Preset(signature=("Kunde", "Ware"), columns={"user": "Kunde", "item": "Ware"})


@dataclass
class Fixed:
    scores: tuple = ()
    rating: float = np.nan

    def fit(self, data, context):
        pass

    def score(self, queries):
        return np.tile(np.float32(self.scores), (len(queries), 1))

    def predict(self, queries, pairs):
        return np.full(len(pairs), self.rating)


@dataclass
class Fresh:
    last: int = option(1000, "Events to count", least=1)

    def fit(self, data, context):
        self.counts_ = np.bincount(data.item[-self.last :], minlength=data.n_items).astype(
            "float32"
        )

    def score(self, queries):
        return np.tile(self.counts_, (len(queries), 1))


class Timed(Fresh):
    needs: ClassVar = ("timestamp",)


class ByFirstItem:
    """Segment 0 or 1, by whether a history holds item 0."""

    def fit(self, data, context):
        pass

    def assign(self, queries):
        return (queries.seen[:, [0]].toarray()[:, 0] == 0).astype(int)


class Last:
    """Wraps the rankers before it, and answers with the last."""

    wraps = True

    def fit(self, data, context):
        self.ranker_ = context.parts[-1].fit(data, context)

    def score(self, queries):
        return self.ranker_.score(queries)


class Hoarder(Fresh):
    def fit(self, data, context):
        super().fit(data, context)
        self.things_ = {1: (b"ab", np.float32(2)), "m": [data.matrix.tocsc(), None, float("inf")]}


class Opaque(Fresh):
    def fit(self, data, context):
        super().fit(data, context)
        self.seen_ = {1, 2}


class Translated(Opaque):
    def state(self):
        return {"counts": self.counts_, "seen": sorted(self.seen_)}

    def restore(self, state):
        self.counts_, self.seen_ = state["counts"], set(state["seen"])


class WrongShape(Fresh):
    def score(self, queries):
        return self.counts_


class BatchDependent(Fresh):
    def score(self, queries):
        return super().score(queries) * len(queries)


class Unseeded(Fresh):
    def fit(self, data, context):
        self.counts_ = np.random.default_rng().random(data.n_items)


class Forgetful(Fresh):
    def fit(self, data, context):
        self.counts = np.ones(data.n_items)

    def score(self, queries):
        return np.tile(self.counts, (len(queries), 1))


class ByIndex(Fresh):
    def fit(self, data, context):
        self.rows_ = data.matrix.toarray()

    def score(self, queries):
        return self.rows_[queries.user]


class Vandal(Fresh):
    def fit(self, data, context):
        super().fit(data, context)
        data.matrix.data[:] = 7


class Sibling:
    """Knows that items come in pairs: 0 with 1, 2 with 3, and so on."""

    def fit(self, data, context):
        pass

    def score(self, queries):
        return queries.seen[:, np.arange(queries.n_items) ^ 1]


class Reader(Fresh):
    def fit(self, data, context):
        Path("no such file").read_text()


@dataclass
class SparseRow:
    """The same few scores for everyone. Zeros are stored."""

    scores: dict

    def fit(self, data, context):
        pass

    def score(self, queries):
        items, values = (
            np.tile(list(part), len(queries)) for part in (self.scores, self.scores.values())
        )
        rows = np.repeat(np.arange(len(queries)), len(self.scores))
        return pair_matrix(rows, items.astype(int), values, queries.shape)


@dataclass
class FromPairs:
    """Has all three ways of scoring. Its `top_n` ignores the filters."""

    def fit(self, data, context):
        self.scores_ = np.float32(data.popularity + np.random.default_rng(0).random(data.n_items))

    def score(self, queries):
        return np.tile(self.scores_, (len(queries), 1))

    def top_n(self, queries, n, allowed):
        best = np.argsort(-self.scores_)[:n]
        return SparseRow(dict(zip(best, self.scores_[best], strict=True))).score(queries)

    def score_pairs(self, queries, pairs):
        return self.scores_[pairs.item]


@dataclass
class Counting(Fresh):
    """Counts its updates, and credits every score to the history's first item."""

    def fit(self, data, context):
        super().fit(data, context)
        self.updates_ = 0

    def update(self, data, change, context):
        super().fit(data, context)
        self.updates_ += 1

    def explain(self, queries, pairs):
        first = queries.item[queries.offsets[pairs.query]]
        return pair_matrix(
            np.arange(len(pairs)), first, np.full(len(pairs), 1e6), (len(pairs), queries.n_items)
        )


class Plain:
    """No dataclass."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, data, context):
        self.counts_ = data.popularity.astype("float32")

    def score(self, queries):
        return np.tile(self.sign * self.counts_, (len(queries), 1))


class Hiding(Plain):
    def __init__(self, reverse=False):
        self.sign = -1 if reverse else 1


class Negating(Plain):
    def __init__(self, sign=1):
        self.sign = -sign


@dataclass
class Renamed:
    """`Fresh`, with its option and its attribute renamed."""

    events: int = 1000

    def fit(self, data, context):
        self.recent_ = np.bincount(data.item[-self.events :], minlength=data.n_items).astype(
            "float32"
        )

    def score(self, queries):
        return np.tile(self.recent_, (len(queries), 1))


@dataclass
class RenamedState(Renamed):
    last: int = 1000


class Versioned(Renamed):
    state_version = 2


class Migrating(Versioned):
    @staticmethod
    def migrate(version, options, state):
        options["events"], state["recent_"] = options.pop("last"), state.pop("counts_")


class ScoringSegmenter(ByFirstItem):
    def score(self, queries):
        """As scikit-learn's clusterers have."""


@dataclass
class EveryNth:
    every: int = 5

    def split(self, data, settings):
        held_out = np.arange(1, len(data) + 1) % self.every == 0
        return [Split(data.take(~held_out), data.take(held_out), "every n-th event")]


@dataclass
class Lengths:
    rows: int = 5

    def run(self, data, context):
        lengths = pl.DataFrame({"length": np.sort(data.queries().lengths)[-self.rows :]})
        return Findings({"Longest <histories>": lengths})
