"""One ranker for each segment of users."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, TypeAlias, cast

import numpy as np

from recfw.composition.plan import Plan
from recfw.data.arrays import Array, Sparse
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.inference.batches import checked_scores
from recfw.inference.explaining import explain
from recfw.plugins.options import option
from recfw.roles.capabilities import Capabilities, predicts
from recfw.roles.context import Change, Context
from recfw.roles.stages import Predictor, Ranker
from recfw.runtime.cluster import Progress, map_jobs, no_progress
from recfw.scoring.scores import dense_scores

POOL = -1  # the group of the unassigned users and of the small segments
# In an update, a group carries on from an earlier group's ranker if this share of its earlier
# users come from there. Below that, the factors describe other people, and a new fit is safer.
MIN_OVERLAP = 0.75
# A group's members and, for an update, the ranker to carry on from and what changed for it.
Job: TypeAlias = tuple[Array, Ranker | None, Change | None]


@dataclass
class PerSegment:
    """Fits what follows a segmenter once per segment, and routes each query to its segment's
    ranker.

    Small segments share one pool with the unassigned users. A pool that is itself too small
    learns from everyone, so that a newcomer who fits no segment is still served.

    A user at a segment's edge has neighbors beyond it. So where the segmenter can tell distances,
    neighbor models also learn from the outsiders nearest to their segment.
    """

    min_users: int = option(100, "Segments with fewer users are pooled", least=1)
    outsiders: int = option(1_500, "Nearest other users that a neighbor model takes in", least=0)

    wraps: ClassVar = True

    def fit(self, data: Dataset, context: Context) -> None:
        members = self._assign_groups(data, context)
        self._train(data, [(users, None, None) for users in members], context)

    def update(self, data: Dataset, change: Change, context: Context) -> None:
        """The segmenter is fitted again, so the groups are matched to the earlier ones by
        members."""
        earlier, rankers = np.full(data.n_users, -1), self.rankers_
        earlier[change.users] = np.searchsorted(self.group_ids_, self._groups(self.segments_))
        jobs: list[Job] = []
        for users in self._assign_groups(data, context):
            counts = np.bincount(earlier[users][earlier[users] >= 0], minlength=len(rankers))
            if len(users) < self.min_users or counts.max() < max(
                MIN_OVERLAP * counts.sum(), self.min_users
            ):
                jobs.append((users, None, None))
                continue
            is_changed = np.isin(users, change.changed_users) | (earlier[users] != counts.argmax())
            jobs.append(
                (users, rankers[counts.argmax()], replace(change, changed_users=users[is_changed]))
            )
        self._train(data, jobs, context)

    def routes(self, queries: Queries) -> Iterator[tuple[Ranker, Array]]:
        segments = self.segments_[queries.user]
        if len(new := np.flatnonzero(queries.user < 0)):
            segments[new] = self.segmenter_.assign(queries.take(new))
        groups = self._groups(segments)
        for group, ranker in zip(self.group_ids_, self.rankers_, strict=True):
            if len(rows := np.flatnonzero(groups == group)):
                yield ranker, rows

    def score(self, queries: Queries) -> Array:
        scores = np.empty(queries.shape, np.float32)
        for ranker, rows in self.routes(queries):
            scores[rows] = dense_scores(checked_scores(ranker, queries.take(rows)))
        return scores

    def explain(self, queries: Queries, pairs: Pairs) -> Sparse:
        return explain(self, queries, pairs)  # which follows the routes

    @property
    def can_predict(self) -> bool:
        return predicts(self.rankers_[0])

    def predict(self, queries: Queries, pairs: Pairs) -> Array:
        ratings = np.full(len(pairs), np.nan)
        for ranker, rows in self.routes(queries):
            positions, batch_pairs = pairs.within(rows)
            ratings[positions] = cast(Predictor, ranker).predict(queries.take(rows), batch_pairs)
        return ratings

    def user_segments(self) -> tuple[Array, Array]:
        return self.segments_, self._groups(self.segments_) != POOL

    def _assign_groups(self, data: Dataset, context: Context) -> list[Array]:
        """Segment the users, and return the members of each group that gets a ranker."""
        assert context.segmenter is not None
        self.segmenter_ = context.segmenter
        self.segments_ = np.full(data.n_users, POOL, np.int32)
        self.segments_[data.active_users] = data.map_users(self.segmenter_.assign)
        segments, sizes = np.unique(self.segments_[data.active_users], return_counts=True)
        # The groups that have a ranker, in the order of `rankers_`.
        self.group_ids_ = [POOL, *segments[(sizes >= self.min_users) & (segments != POOL)].tolist()]
        groups = self._groups(self.segments_[data.active_users])
        measure = Capabilities(self.segmenter_).segment_distances
        if self.outsiders and measure and any(one.takes_outsiders for one in _stages(context)):
            distances = data.map_users(measure)
            masks = [self._widened(groups, group, distances) for group in self.group_ids_]
            if POOL not in groups:  # then only empty histories go there, and any ranker will do
                masks[0] = masks[1]
        else:
            masks = [groups == group for group in self.group_ids_]
        return [data.active_users[mask] for mask in masks]

    def _widened(self, groups: Array, group: int, distances: Array) -> Array:
        """Which users are in the group, or among the outsiders nearest to one of its segments."""
        own = self._groups(np.arange(distances.shape[1])) == group
        is_taken, distance = groups == group, distances[:, own].min(axis=1, initial=np.inf)
        others = np.random.default_rng(0).permutation(np.flatnonzero(~is_taken))  # for ties
        is_taken[others[np.argsort(distance[others], kind="stable")[: self.outsiders]]] = True
        return is_taken

    def _groups(self, segments: Array) -> Array:
        return np.where(np.isin(segments, self.group_ids_), segments, POOL)

    def _train(self, data: Dataset, jobs: list[Job], context: Context) -> None:
        data = replace(data) if data.is_sample else data  # so that every group has the sample alone
        work = partial(_train_group, data, self.min_users, replace(context, progress=no_progress))
        # On small data, several groups take in everyone, and share one ranker.
        distinct = {job[0].tobytes(): job for job in jobs}
        labeled = [
            (f"group {n} of {len(distinct)}", job) for n, job in enumerate(distinct.values(), 1)
        ]
        # The cache of a tuning run is shared between the fits.
        threads = context.cache is None and all(one.thread_safe for one in _stages(context))
        fits = map_jobs(work, labeled, context.progress, threads=threads)
        results = dict(zip(distinct, fits, strict=True))
        self.rankers_ = [results[users.tobytes()][0] for users, _, _ in jobs]
        for _, notes, curves in results.values():
            context.notes.extend(notes)
            context.curves.update(curves)


def _stages(context: Context) -> list[Capabilities]:
    return [Capabilities(stage.plugin) for stage in cast(Plan, context.parts[0]).stages()]


def _train_group(
    data: Dataset, min_users: int, context: Context, labeled: tuple[str, Job], progress: Progress
) -> tuple[Ranker, list[str], dict[str, list[float]]]:
    """Returns the notes and curves too, since a cluster's worker cannot add to the caller's."""
    label, (users, ranker, change) = labeled
    data, [part] = data if len(users) < min_users else data.of_users(users), context.parts
    context = replace(
        context, progress=lambda text: progress(f"{text}, {label}"), notes=[], curves={}, choices={}
    )
    if ranker is None or change is None:
        return part.fit(data, context), context.notes, context.curves
    return part.update(ranker, data, change, context), context.notes, context.curves
