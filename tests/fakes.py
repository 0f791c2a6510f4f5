"""Small plugins with known behavior, some of them faulty on purpose."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from recfw import option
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
        self.heat_ = np.bincount(data.item[-self.last :], minlength=data.n_items).astype("float32")

    def score(self, queries):
        return np.tile(self.heat_, (len(queries), 1))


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
        return {"heat": self.heat_, "seen": sorted(self.seen_)}

    def restore(self, state):
        self.heat_, self.seen_ = state["heat"], set(state["seen"])


class WrongShape(Fresh):
    def score(self, queries):
        return self.heat_


class BatchDependent(Fresh):
    def score(self, queries):
        return super().score(queries) * len(queries)


class Unseeded(Fresh):
    def fit(self, data, context):
        self.heat_ = np.random.default_rng().random(data.n_items)


class Forgetful(Fresh):
    def fit(self, data, context):
        self.heat = np.ones(data.n_items)

    def score(self, queries):
        return np.tile(self.heat, (len(queries), 1))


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
