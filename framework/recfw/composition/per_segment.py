"""One ranker for each segment of users."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np

from recfw.data.arrays import Array
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.plugins.options import option
from recfw.roles.stages import Context, Predictor, Ranker, predicts
from recfw.runtime.cluster import Progress, map_jobs, no_progress
from recfw.scoring.scores import marked_dense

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
        self.segments_[data.active_users] = data.map_users(self.segmenter_.assign)
        segments, sizes = np.unique(self.segments_[data.active_users], return_counts=True)
        self.fitted_ = [POOL, *segments[(sizes >= self.min_users) & (segments != POOL)].tolist()]
        groups = self._groups(self.segments_[data.active_users])
        members = [data.active_users[groups == group] for group in self.fitted_]
        work = partial(self._fit_group, data, members, replace(context, progress=no_progress))
        fits = list(map_jobs(work, range(len(members)), context.progress))
        self.rankers_ = [ranker for ranker, _, _ in fits]
        for _, notes, curves in fits:
            context.notes.extend(notes)
            context.curves.update(curves)

    def _fit_group(
        self, data: Dataset, members: list[Array], context: Context, group: int, progress: Progress
    ) -> tuple[Ranker, list[str], dict[str, list[float]]]:
        """With its notes and curves, since a worker cannot add to the caller's."""
        share = data if len(members[group]) < self.min_users else data.of_users(members[group])
        where = f"group {group + 1} of {len(members)}"
        own = replace(
            context,
            progress=lambda message: progress(f"{message}, {where}"),
            notes=[],
            curves={},
            choices={},
        )
        return context.parts[0].fit(share, own), own.notes, own.curves

    @property
    def can_predict(self) -> bool:
        return predicts(self.rankers_[0])

    def score(self, queries: Queries) -> Array:
        """For a ranker that holds this one. The framework itself follows the `routes`."""
        scores = np.empty(queries.shape, np.float32)
        for ranker, rows in self.routes(queries):
            scores[rows] = marked_dense(ranker.score(queries.take(rows)))
        return scores

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        ratings = np.full(len(pairs), np.nan)
        for ranker, rows in self.routes(queries):
            positions, own = pairs.within(rows)
            ratings[positions] = cast(Predictor, ranker).predict(queries.take(rows), own)
        return ratings

    def _groups(self, segments: Array) -> Array:
        return np.where(np.isin(segments, self.fitted_), segments, POOL)

    def routes(self, queries: Queries) -> Iterator[tuple[Ranker, Array]]:
        segments = self.segments_[queries.user]
        if len(new := np.flatnonzero(queries.user < 0)):
            segments[new] = self.segmenter_.assign(queries.take(new))
        groups = self._groups(segments)
        for group, ranker in zip(self.fitted_, self.rankers_, strict=True):
            if len(rows := np.flatnonzero(groups == group)):
                yield ranker, rows
