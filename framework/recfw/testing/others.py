"""The rules for evaluators, loaders and analyses."""

from dataclasses import replace

import numpy as np
import polars as pl

from recfw.analysis import Findings
from recfw.evaluation.splits import split
from recfw.evaluation.testset import TestSet
from recfw.pipeline import Pipeline
from recfw.roles.stages import Context
from recfw.testing.subject import Subject, require


def measures_each_user_or_the_run(subject: Subject) -> None:
    evaluator = subject.plugin()
    input_kind = getattr(evaluator, "input_kind", "lists")
    require(
        input_kind in ("lists", "predictions", "scores"),
        "Set input_kind to lists, predictions or scores.",
    )
    if input_kind == "predictions" and not subject.data.has_ratings:
        return
    test_set = TestSet(split(subject.data, "random")[0], None, repeats=False)
    model = Pipeline("random").fit(test_set.train)
    group = test_set.groups["warm"]
    # Longer than the catalog, so that every list is short and ends in -1.
    answered = group.predictions(model) if input_kind == "predictions" else group.lists(model, 100)
    assert answered is not None
    ids, results, _ = answered
    values = np.asarray(evaluator.measure(results), float)
    require(
        values.shape in ((), (len(ids),)), f"Return one value or {len(ids)}, not {values.shape}."
    )
    require(
        np.isfinite(values).any() and not np.isinf(values).any(), "Return finite values, or NaN."
    )
    again = np.asarray(evaluator.measure(replace(results)), float)
    require(np.array_equal(values, again, equal_nan=True), "Measuring twice gives two results.")


def declines_other_sources(subject: Subject) -> None:
    loader = subject.plugin()
    require(hasattr(loader, "accepts") and hasattr(loader, "load"), "Define accepts and load.")
    strangers = [object(), "no such source", 7]
    if not getattr(loader, "general", False):
        strangers += [pl.DataFrame(), "."]
    for source in strangers:
        require(
            not loader.accepts(source), f"accepts must decline others' sources, like {source!r}."
        )


def finds_the_same_twice(subject: Subject) -> None:
    first, second = (subject.plugin().run(subject.data, Context(subject.data)) for _ in range(2))
    require(
        isinstance(first, Findings) and first.frames, "Return Findings with at least one frame."
    )
    same = all(frame.equals(second.frames[name]) for name, frame in first.frames.items())
    require(same, "Two runs differ. Seed randomness from context.seed, and sort the rows.")


RULES = {
    "evaluator": (measures_each_user_or_the_run,),
    "loader": (declines_other_sources,),
    "analysis": (finds_the_same_twice,),
    "preset": (),
}
