"""One ranker for each segment of users."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np
from scipy.sparse import vstack

from recfw.data.arrays import Array, Scores, dense
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.pipeline.roles import Context, Predictor, Ranker, predicts
from recfw.plugins.options import option

POOL = -1


@dataclass
class PerSegment:
    """Fits what follows a segmenter once per segment, and routes each query to its own.

    Small segments share one pool with the unassigned users. A pool that is itself too small
    learns from everyone, so that a newcomer who fits no segment is still served.
    """

    min_users: int = option(100, "Segments with fewer users are pooled", least=1)

    wraps: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        assert context.segmenter is not None
        self.segmenter_ = context.segmenter
        self.segments_ = np.full(data.n_users, POOL, np.int32)
        self.segments_[data.active_users] = self.segmenter_.assign(data.queries())
        segments, sizes = np.unique(self.segments_[data.active_users], return_counts=True)
        self.fitted_ = [POOL, *segments[(sizes >= self.min_users) & (segments != POOL)].tolist()]
        groups = self._groups(self.segments_[data.active_users])
        self.rankers_ = []
        for number, group in enumerate(self.fitted_, 1):
            members = data.active_users[groups == group]
            share = data if len(members) < self.min_users else data.of_users(members)
            report = partial(_report, context, f"group {number} of {len(self.fitted_)}")
            self.rankers_.append(context.parts[0].fit(share, replace(context, progress=report)))

    @property
    def can_predict(self) -> bool:
        return predicts(self.rankers_[0])

    def score(self, queries: Queries) -> Scores:
        routes = list(self._routes(queries))
        parts = [ranker.score(queries.take(rows)) for ranker, rows in routes]
        if len(parts) == 1:
            return parts[0]
        restored = np.argsort(np.concatenate([rows for _, rows in routes]))
        if any(isinstance(part, np.ndarray) for part in parts):
            return np.vstack([dense(part) for part in parts])[restored]
        return vstack(parts, format="csr")[restored]

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        ratings = np.full(len(pairs), np.nan)
        for ranker, rows in self._routes(queries):
            positions, own = pairs.within(rows)
            ratings[positions] = cast(Predictor, ranker).predict(queries.take(rows), own)
        return ratings

    def _groups(self, segments: Array) -> Array:
        return np.where(np.isin(segments, self.fitted_), segments, POOL)

    def _routes(self, queries: Queries) -> Iterator[tuple[Ranker, Array]]:
        segments = self.segments_[queries.user]
        if len(new := np.flatnonzero(queries.user < 0)):
            segments[new] = self.segmenter_.assign(queries.take(new))
        groups = self._groups(segments)
        for group, ranker in zip(self.fitted_, self.rankers_, strict=True):
            if len(rows := np.flatnonzero(groups == group)):
                yield ranker, rows


def _report(context: Context, where: str, message: str) -> None:
    context.progress(f"{message}, {where}")
