"""Seeded simulations: equal models differ significantly in about 5% of comparisons."""

import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Pipeline
from recfw.evaluation.significance import estimate
from samples import synthetic

# The folds, the seeds, and how far a model's mean varies with the fold and with the seed.
DESIGNS = [
    (1, 1, 0, 0),
    (1, 2, 0, 0.01),
    (1, 5, 0, 0),
    (1, 5, 0, 0.02),
    (5, 1, 0.02, 0),
    (5, 5, 0.01, 0.01),
]


def share_significant(design, gain, comparisons=1000, users=400):
    folds, seeds, fold_noise, seed_noise = design
    random, found = np.random.default_rng(0), 0

    def values(difficulty):
        return (
            difficulty
            + random.normal(0, 0.05, users)  # how well this model suits each user
            + random.normal(0, 0.1, (folds, seeds, users))
            + random.normal(0, fold_noise, (folds, 1, 1))
            + random.normal(0, seed_noise, (1, seeds, 1))
        )

    for _ in range(comparisons):
        difficulty = random.normal(0.3, 0.2, (folds, 1, users))
        found += estimate(values(difficulty) + gain, values(difficulty)).p < 0.05
    return found / comparisons


@pytest.mark.parametrize("design", DESIGNS)
def test_equal_models_raise_about_five_percent_of_false_alarms(design):
    assert 0.025 < share_significant(design, 0) < 0.075


@pytest.mark.parametrize("design", DESIGNS)
def test_a_planted_gain_is_found(design):
    assert share_significant(design, 0.08, 100) > (
        0.7 if design[1] == 2 else 0.85
    )  # two seeds tell little


class Lucky:
    """Its quality hangs on its seed, for all users at once."""

    def __init__(self, copy=0):
        self.copy = copy

    def fit(self, data, context):
        random = np.random.default_rng([context.seed, self.copy])
        self.scores_ = np.log1p(data.popularity) + random.normal(0, 1.5, data.n_items)

    def score(self, queries):
        return np.tile(self.scores_, (len(queries), 1))


def test_copies_that_differ_only_in_luck_are_not_told_apart():
    copies = [Pipeline([Lucky(copy)]) for copy in range(4)]

    def alarms(seeds):
        result = recfw.compare(
            copies, synthetic(users=2500, events=15), seeds=seeds, metrics=["ndcg"], split="random"
        )
        return int(
            (result.tests.filter(pl.col("second").str.contains("#"))["p, corrected"] < 0.05).sum()
        )

    assert alarms(1) >= 2 and alarms(3) == 0


@pytest.mark.parametrize(("lucky", "runs"), [(False, 1), (True, 5)])
def test_only_what_depends_on_the_seed_gets_five(lucky, runs):
    fits = []

    class Steady(Lucky):
        def fit(self, data, context):
            fits.append(context.seed)
            self.scores_ = -np.arange(data.n_items, dtype=float)

    def compare(**more):
        pipelines = [Pipeline([Steady()]), *[Pipeline([Lucky()])] * lucky]
        data = synthetic(users=100, events=15)
        return recfw.compare(pipelines, data, metrics=["ndcg"], **more)

    result = compare()
    assert fits == [0, 1] and len(result.runs) == runs
    assert list(result.seeds.values()) == [2, *[5] * lucky, 2, 2]
    assert result.tests.equals(compare(seeds=runs).tests)
