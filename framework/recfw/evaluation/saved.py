"""Measures saved models, and lists or estimates that another tool made, on a test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, first_few
from recfw.evaluation.evaluate import (
    baselines_for,
    checked_test_set,
    cutoffs_of,
    fit_and_measure,
    main_cutoff,
    protocol_of,
)
from recfw.evaluation.metrics import default_metrics, metrics_of
from recfw.evaluation.outputs import Outputs, RankerOutputs
from recfw.evaluation.result_tables import (
    ResultTables,
    TableOutputs,
    model_results,
    read_results,
    with_items,
)
from recfw.evaluation.results import Evaluation, FoldResult, combine, measure_groups
from recfw.evaluation.splits import count_leaked, given_split
from recfw.evaluation.testset import TestSet
from recfw.ingest.filters import as_names, require_targets
from recfw.ingest.loading import load, load_or_open
from recfw.ingest.sources import Options
from recfw.keywords import check_keywords
from recfw.model.block_histories import BlockHistories
from recfw.model.model import Model
from recfw.plugins.registry import name_of
from recfw.roles.context import Validation
from recfw.roles.loader import READING_OPTIONS
from recfw.roles.splitter import Split
from recfw.runtime.cluster import no_progress
from recfw.runtime.devices import run_on

# Without a training set, only the metrics that compare with the truth alone mean anything.
ACCURACY = ("ndcg", "precision", "recall", "hit-rate", "map", "mrr", "rmse", "mae")


@check_keywords(READING_OPTIONS)
def evaluate_saved(
    sources: Mapping[str, Any],
    test: Any,
    *,
    train: Any = None,
    history: Any = None,
    k: int | Sequence[int] = 10,
    relevant: float | None = None,
    target_events: str | Sequence[str] = (),
    repeats: bool | None = None,
    metrics: Sequence[Any] | None = None,
    options: Options = None,
    **reading: Any,
) -> Evaluation:
    """Measure fitted models and ready-made results on the same test users. Nothing is tuned.

    Args:
        sources: By name, a `Model`, or a file or frame of lists (user, item, and rank or score;
            or a TREC run) or of estimates (user, item, prediction).
        test: The test events, as anything that `load` reads.
        train: The training events, which tell warm users from cold ones and what was seen, and on
            which the baselines are fitted. By default the first model's. Without any, all test
            users count, and only accuracy is measured.
        history: For test users who are not in the training set, the events that they show.
        repeats: Whether items that a user has seen can be hits. By default, as for the first model.
        k, relevant, target_events, metrics: As for `evaluate`. What counts as a hit is by default
            what the first model was fitted for.
        options: Options of loaders.
        **reading: The reading options of `load`, for `test` and `history`.
    """
    if not isinstance(sources, Mapping) or not sources:
        raise RecfwError('Give the sources by name, as in {"ours": model, "theirs": "lists.csv"}.')
    models = [source for source in sources.values() if isinstance(source, Model)]
    repeats = bool(models and models[0].metadata["repeats"]) if repeats is None else repeats
    if models and (fitted_for := models[0].metadata.get("validation")):
        relevant = fitted_for["relevant"] if relevant is None else relevant
        target_events = target_events or fitted_for["target_events"]
    if train is None and not models:
        held_out = load(test, options=options, **reading)
        part = Split(held_out.take(np.zeros(len(held_out), bool)), held_out, "the given test set")
    else:
        given = (
            _training_events(models[0]) if train is None else load_or_open(train, options=options)
        )
        part = given_split(given, test, history=history, options=options, **reading)
    cutoffs, known = cutoffs_of(k), part.train
    require_targets(part.test, as_names(target_events))
    settings = Validation(None, None, main_cutoff(cutoffs), relevant, as_names(target_events))
    chosen = metrics_of(
        (default_metrics() if len(known) else ACCURACY) if metrics is None else as_names(metrics),
        cutoffs,
    )

    for metric in chosen:
        if not len(known) and name_of(metric.evaluator) not in ACCURACY:
            raise RecfwError(f"{metric.label} needs the training events; give them as --data.")

    # A model of other data has other indices, and one with rules other lists than its ranker's.
    # So these too are measured by their results' ids.
    native = {
        name
        for name, s in sources.items()
        if isinstance(s, Model)
        and not (isinstance(s.histories, BlockHistories) or s.merchandising)
        and s.data.hash == known.hash
    }
    for name, source in sources.items():
        is_foreign = isinstance(source, Model) and name not in native
        if is_foreign and (leaked := count_leaked(source.data, part.test)):
            raise RecfwError(
                f"{name} was trained on {leaked:,} of the {len(part.test):,} test events; "
                "test it on events that it has not seen."
            )
    tables = {
        name: model_results(source, part, max(metric.k for metric in chosen))
        if isinstance(source, Model)
        else read_results(source, known)
        for name, source in sources.items()
        if name not in native
    }
    test_set = checked_test_set(part, settings, repeats)
    results, notes = {}, list(part.notes)
    outputs: Outputs
    for name, source in sources.items():
        if name in native:
            outputs = RankerOutputs(source.ranker, known, repeats)
            results[name] = run_on(
                source.device, partial(measure_groups, outputs, test_set, chosen, False)
            )
        else:
            # Another tool may list items that the training set lacks, and be right about them.
            wider = replace(part, train=with_items(known, tables[name]))
            outputs = TableOutputs(tables[name], wider.train)
            results[name] = measure_groups(
                outputs, TestSet(wider, settings, repeats), chosen, False
            )
            notes += _coverage_notes(name, tables[name], test_set, max(m.k for m in chosen))
    baselines = baselines_for(known, sources, repeats) if len(known) else {}
    for name, baseline in baselines.items():
        results[name] = fit_and_measure(test_set, chosen, False, baseline, no_progress)
    protocol = protocol_of(settings, cutoffs, f"ndcg@{settings.k}", repeats)
    fold = FoldResult.of(part, test_set, results, False)
    return combine([fold], [replace(part, notes=notes)], protocol, list(baselines))


def _training_events(model: Model) -> Dataset | Blocks:
    own = model.histories
    return own.training_blocks if isinstance(own, BlockHistories) else model.data


def _coverage_notes(name: str, tables: ResultTables, test_set: TestSet, k: int) -> Iterator[str]:
    if tables.lists is None:
        return
    users = test_set.groups["warm"].with_truth.ids
    missing = int((~users.is_in(tables.lists["user"].implode())).sum())
    if missing and missing == len(users):
        raise RecfwError(
            f"{name} has a list for none of the test users ({first_few(users)}); check the ids."
        )
    if missing:
        yield f"{name} has no list for {missing:,} of the {len(users):,} users, which are misses."
    if (longest := max(tables.lists["user"].unique_counts(), default=k)) < k:
        yield f"{name} lists at most {longest} items a user, so its figures at {k} are too low."
