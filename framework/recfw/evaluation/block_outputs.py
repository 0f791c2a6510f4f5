"""The outputs for every test user of data in blocks. The histories stay with their blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import vstack

from recfw.data.arrays import Array, offsets_of
from recfw.data.dataset import Dataset
from recfw.data.queries import Pairs, Queries
from recfw.errors import RecfwError
from recfw.evaluation.metrics import Metric
from recfw.evaluation.outputs import predictions_for
from recfw.evaluation.testset import TestSet, TestUsers
from recfw.inference.ranking import rank
from recfw.inference.rating import estimate_ratings
from recfw.model.model import Model
from recfw.roles.context import Validation
from recfw.roles.evaluator import Lists, Predictions
from recfw.roles.splitter import Split
from recfw.runtime.devices import run_on

GROUPS = ("warm", "cold")


@dataclass(frozen=True)
class GroupOutputs:
    """One model's outputs for a group of test users. Each comes with whether the model gave it."""

    train: Dataset
    listed: Sequence[Array]
    estimated: Sequence[Array]

    def lists(self, users: TestUsers, k: int) -> tuple[Lists, Array]:
        return Lists(k, self.listed[0], users.truth, self.train, _no_scores), self.listed[1]

    def predictions(self, users: TestUsers) -> tuple[Predictions, Array] | None:
        if not self.estimated:
            return None
        return predictions_for(users, self.estimated[0]), self.estimated[1]


class JoinedTestSet(TestSet):
    """The test sets of all blocks, without their histories."""

    def __init__(self, train: Dataset, parts: Sequence[TestSet]) -> None:
        self.train, self.item_ids, self.relevant = train, parts[0].item_ids, parts[0].relevant
        self.already_seen = sum(part.already_seen for part in parts)
        self.groups = {name: _joined([part.groups[name] for part in parts]) for name in GROUPS}


def outputs_in_blocks(
    part: Split, settings: Validation, models: Mapping[str, Model], metrics: Sequence[Metric]
) -> tuple[TestSet, dict[str, dict[str, GroupOutputs]], dict[str, float], int]:
    """In one pass: the test set, the outputs by model and group, each model's seconds, and the
    number of test events."""
    assert part.blocks is not None
    k = max((metric.k for metric in metrics if not metric.on_ratings), default=0)
    on_ratings = any(metric.on_ratings for metric in metrics)
    repeats = next(iter(models.values())).metadata["repeats"]
    jobs = {
        name: (
            model.device,
            partial(rank, model.ranker, k=k, items=model.info.listable, repeats=repeats),
            partial(
                estimate_ratings, model.ranker, biases=model.info.biases, scale=model.info.scale
            )
            if on_ratings and model.info.biases and model.info.scale
            else None,
        )
        for name, model in models.items()
    }

    def on_block(block: Split) -> tuple[TestSet, dict[tuple[str, str], Any], Array, int]:
        test_set, found, seconds = TestSet(block, settings, repeats), {}, np.zeros(len(jobs))
        for group, users in test_set.groups.items():
            # The indices are the block's own, and mean nothing to a ranker.
            users = replace(users, queries=users.queries.as_newcomers())
            for place, (name, (device, ranked, estimate)) in enumerate(jobs.items()):
                started = perf_counter()
                found[name, group] = run_on(device, partial(_outputs, ranked, k, estimate, users))
                seconds[place] += perf_counter() - started
            test_set.groups[group] = replace(users, queries=_emptied(users.queries))
        del test_set.train
        return test_set, found, seconds, len(block.test)

    test_sets, found, seconds, sizes = zip(*part.blocks.results(on_block), strict=True)

    def gathered(name: str, group: str) -> GroupOutputs:
        listed, estimated = zip(*(block.pop((name, group)) for block in found), strict=True)
        return GroupOutputs(part.train, _stacked(listed), _stacked(estimated))

    outputs = {name: {group: gathered(name, group) for group in GROUPS} for name in models}
    times = dict(zip(models, np.sum(seconds, axis=0).tolist(), strict=True))
    return JoinedTestSet(part.train, test_sets), outputs, times, sum(sizes)


def _outputs(ranked: Any, k: int, estimate: Any, users: TestUsers) -> tuple[Any, Any]:
    top = ranked(users.with_truth.queries) if k and len(users.with_truth) else None
    estimated = estimate(users.queries, users.pairs) if estimate and len(users.pairs) else None
    return top and (top.column, top.scored), estimated


def _stacked(parts: Sequence[Sequence[Array] | None]) -> list[Array]:
    return [np.concatenate(arrays) for arrays in zip(*filter(None, parts), strict=True)]


def _emptied(queries: Queries) -> Queries:
    return replace(
        queries,
        events=queries.events.clear(),
        offsets=np.zeros(len(queries) + 1, np.int8),
        attributes=queries.attributes[:, :1],
        hidden=None,
    )


def _joined(parts: Sequence[TestUsers]) -> TestUsers:
    starts = offsets_of(np.array(list(map(len, parts))))
    pairs = [
        (p.pairs.query + start, p.pairs.item, p.pairs.timestamp)
        for p, start in zip(parts, starts, strict=False)
    ]
    return TestUsers(
        pl.concat((part.ids for part in parts), rechunk=True),
        reduce(Queries.concat, (part.queries for part in parts)),
        vstack([part.truth for part in parts], "csr"),
        Pairs(*_stacked(pairs)),
        np.concatenate([part.ratings for part in parts]),
    )


def _no_scores() -> Iterator[tuple[Array, Array]]:
    raise RecfwError("This metric scores every item for everyone, which data in blocks rules out.")
