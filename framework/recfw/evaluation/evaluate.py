"""Fits pipelines beside the baselines, and measures them all on the same users and pairs."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any, Self

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.evaluation import splits
from recfw.evaluation.block_outputs import outputs_in_blocks
from recfw.evaluation.holdout import check_validation
from recfw.evaluation.metrics import Metric, default_metrics, metrics_of, objective_of
from recfw.evaluation.outputs import RankerOutputs
from recfw.evaluation.results import Evaluation, FoldResult, PipelineResult, combine, measure_groups
from recfw.evaluation.testset import TestSet
from recfw.inference.ranking import check_list_length
from recfw.ingest.filters import as_names
from recfw.ingest.loading import load_or_open
from recfw.keywords import check_keywords
from recfw.model.model import Model
from recfw.pipeline import Pipeline
from recfw.roles.context import Validation
from recfw.roles.splitter import Split
from recfw.runtime.cluster import Progress, map_jobs, no_progress
from recfw.runtime.devices import run_on
from recfw.runtime.memory import peak_memory

BASELINES = ("popular", "bias")


@check_keywords()
def evaluate(
    pipelines: Pipeline | Sequence[Pipeline],
    data: Any,
    *,
    split: str | Sequence[Split] | None = None,
    test: Any = None,
    k: int | Sequence[int] = 10,
    relevant: float | None = None,
    target_events: str | Sequence[str] = (),
    metrics: Sequence[Any] | None = None,
    keep_lists: bool = False,
    progress: Progress = no_progress,
) -> Evaluation:
    """Fit pipelines and the baselines, and measure them on the same users and pairs.

    Whatever validates inside a pipeline mirrors this test, unless the pipeline says otherwise.

    Args:
        pipelines: One or several. The first one's goal, seed, repeat setting and objective shape
            the protocol.
        data: A data set, `Blocks`, or anything that `load_or_open` reads.
        split: A splitter's name, or the result of `split`. By default, the goal decides.
        test: Your own test set, in the place of a split. `data` is then all training.
        k: The length of a list, or several, which are all measured from one fit.
        relevant: The lowest rating that is a hit; by default, three quarters up the scale.
        target_events: The event types that count as hits, if not all do. Models learn from all.
        metrics: Evaluators, as instances or as names such as "ndcg" and "recall@20". By default,
            `default_metrics()`.
        keep_lists: Keep the lists and the relevant items in the result.
        progress: Called with a short text at each step.
    """
    experiment = Experiment.of(
        pipelines, data, split, test, k, relevant, target_events, metrics, keep_lists
    )
    return experiment.run([experiment.pipelines] * len(experiment.folds), progress)


@dataclass(frozen=True)
class Experiment:
    """The pipelines by name, the folds and the metrics of an evaluation, checked and ready to
    run."""

    pipelines: dict[str, Pipeline]
    baselines: dict[str, Pipeline]
    folds: Sequence[Split]
    settings: Validation
    metrics: list[Metric]
    protocol: dict[str, Any]
    keep_lists: bool

    @classmethod
    def of(
        cls,
        pipelines: Pipeline | Sequence[Pipeline],
        data: Any,
        split: str | Sequence[Split] | None,
        test: Any,
        k: int | Sequence[int],
        relevant: float | None,
        target_events: str | Sequence[str],
        metrics: Sequence[Any] | None,
        keep_lists: bool,
    ) -> Self:
        """From the arguments of `evaluate`."""
        given = [pipelines] if isinstance(pipelines, Pipeline) else list(pipelines)
        first, data, cutoffs = given[0], load_or_open(data), cutoffs_of(k)
        if any(pipeline.repeats != first.repeats for pipeline in given):
            raise RecfwError(
                "Pipelines that differ in `repeats` have different truths; match them."
            )
        if split and not isinstance(split, str):
            target_events = target_events or split[0].target_events
        asked = Validation(None, None, main_cutoff(cutoffs), relevant, as_names(target_events))
        settings = _filled_in(asked, first.validation)
        given = [_mirroring(pipeline, settings) for pipeline in given]
        for pipeline in given:
            pipeline.check(data)
        objective, named = objective_of(settings, first.goal), _by_name(given)
        entries: list[Any] = default_metrics() if metrics is None else list(as_names(metrics))
        entries += [(objective.evaluator, objective.k)] if settings.objective else []

        folds = _folds(data, split, test, first, settings)
        for pipeline in given:
            check_validation(pipeline.validation, folds)
            if pipeline.name in BASELINES and not pipeline.spec.startswith(pipeline.name):
                raise RecfwError(
                    f"{pipeline.name} names a baseline; give {pipeline.spec} another name."
                )
        return cls(
            named,
            baselines_for(folds[0].train, named, first.repeats),
            folds,
            settings,
            metrics_of(entries, cutoffs),
            protocol_of(settings, cutoffs, objective.label, first.repeats),
            keep_lists,
        )

    @property
    def is_in_memory(self) -> bool:
        """If not, a cluster takes the blocks, and the loops around them stay here."""
        return not self.folds[0].train.is_sample

    def run(self, by_fold: Sequence[Mapping[str, Pipeline]], progress: Progress) -> Evaluation:
        """Evaluate these pipelines, which may differ from fold to fold."""
        return self.combined(self.run_folds(by_fold, progress))

    def run_folds(
        self, by_fold: Sequence[Mapping[str, Pipeline]], progress: Progress
    ) -> list[FoldResult]:
        """Like `run`, with each fold's result apart."""
        jobs = [
            (part, pipelines, part is self.folds[-1])
            for part, pipelines in zip(self.folds, by_fold, strict=True)
        ]
        # A cluster is sent each fold with its job, and so need not be sent them all.
        work = replace(self, folds=[])._run_fold
        return list(map_jobs(work, jobs, progress, remote=self.is_in_memory))

    def combined(self, results: Sequence[FoldResult]) -> Evaluation:
        return combine(results, self.folds, self.protocol, list(self.baselines))

    def _run_fold(
        self, job: tuple[Split, Mapping[str, Pipeline], bool], progress: Progress
    ) -> FoldResult:
        part, pipelines, keep_models = job
        if part.blocks is not None:
            return self._run_blocks(part, {**pipelines, **self.baselines}, keep_models, progress)
        test_set = checked_test_set(part, self.settings, self.protocol["repeats"])
        work = partial(fit_and_measure, test_set, self.metrics, self.keep_lists)
        # Apart, so that a lone pipeline stays here and leaves the cluster to its own loops.
        results = chain(
            map_jobs(work, list(pipelines.values()), progress, remote=not part.train.is_sample),
            (work(baseline, progress) for baseline in self.baselines.values()),
        )
        kept = [result if keep_models else replace(result, model=None) for result in results]
        return FoldResult.of(
            part,
            test_set,
            dict(zip([*pipelines, *self.baselines], kept, strict=True)),
            self.keep_lists,
        )

    def _run_blocks(
        self, part: Split, pipelines: Mapping[str, Pipeline], keep_models: bool, progress: Progress
    ) -> FoldResult:
        fits = {name: _timed_fit(one, part.train, progress) for name, one in pipelines.items()}
        progress("evaluating, block by block")
        models = {name: model for name, (model, _, _) in fits.items()}
        test_set, outputs, seconds, size = outputs_in_blocks(
            part, self.settings, models, self.metrics
        )
        _require_truth(test_set)
        results = {
            name: replace(
                measure_groups(outputs.pop(name), test_set, self.metrics, self.keep_lists),
                model=model if keep_models else None,
                seconds={"fit": fit_seconds, "evaluate": seconds[name]},
                memory=memory,
            )
            for name, (model, fit_seconds, memory) in fits.items()
        }
        fold = FoldResult.of(part, test_set, results, self.keep_lists)
        return replace(fold, events=fold.events | {"test_events": size})


def _timed_fit(
    pipeline: Pipeline, train: Dataset, progress: Progress
) -> tuple[Model, float, float]:
    """The model, the seconds that it took, and the bytes."""
    started = perf_counter()
    with peak_memory() as added:
        model = pipeline.fit(train, progress)
    return model, perf_counter() - started, added[0]


def fit_and_measure(
    test_set: TestSet,
    metrics: Sequence[Metric],
    keep_lists: bool,
    pipeline: Pipeline,
    progress: Progress,
) -> PipelineResult:
    model, fit_seconds, memory = _timed_fit(pipeline, test_set.train, progress)
    fitted = perf_counter()
    progress(f"evaluating {pipeline.name}")
    outputs = RankerOutputs(model.ranker, test_set.train, pipeline.repeats)
    result = run_on(
        pipeline.device, partial(measure_groups, outputs, test_set, metrics, keep_lists)
    )
    seconds = {"fit": fit_seconds, "evaluate": perf_counter() - fitted}
    return replace(result, model=model, seconds=seconds, memory=memory)


def checked_test_set(part: Split, settings: Validation, repeats: bool) -> TestSet:
    _require_truth(test_set := TestSet(part, settings, repeats))
    return test_set


def _require_truth(test_set: TestSet) -> None:
    if not (warm := test_set.groups["warm"]).truth.nnz and not len(warm.pairs):
        raise RecfwError(
            "No user has both a history and a new relevant item among the held-out events; "
            "try another --split, --repeats, or `recfw fit`, which holds nothing out."
        )


def baselines_for(data: Dataset, taken: Iterable[str], repeats: bool) -> dict[str, Pipeline]:
    """`popular`, and on ratings `bias`, unless those names are taken."""
    names = BASELINES if data.has_ratings else BASELINES[:1]
    return {name: Pipeline(name, repeats=repeats) for name in names if name not in taken}


def protocol_of(
    settings: Validation, cutoffs: Sequence[int], objective: str, repeats: bool
) -> dict[str, Any]:
    """The settings that `Evaluation.protocol` shows."""
    return {
        "k": settings.k,
        "cutoffs": cutoffs,
        "objective": objective,
        "repeats": repeats,
        "target_events": list(settings.target_events),
    }


def cutoffs_of(k: int | Sequence[int]) -> list[int]:
    cutoffs = list(k) if isinstance(k, Sequence) and not isinstance(k, str) else [k]
    for cutoff in cutoffs or [0]:
        check_list_length(cutoff)
    return sorted(set(map(int, cutoffs)))


def main_cutoff(cutoffs: Sequence[int]) -> int:
    """The cutoff of the default objective: 10 if it is measured, and else the longest."""
    return 10 if 10 in cutoffs else max(cutoffs)


def _filled_in(own: Validation, other: Validation) -> Validation:
    """The settings, with those of the other where they have none."""
    return replace(
        own,
        objective=own.objective or other.objective,
        relevant=other.relevant if own.relevant is None else own.relevant,
        target_events=own.target_events or other.target_events,
    )


def _mirroring(pipeline: Pipeline, test: Validation) -> Pipeline:
    mirroring = copy(pipeline)
    mirroring.validation = replace(_filled_in(pipeline.validation, test), k=test.k)
    return mirroring


def _by_name(pipelines: list[Pipeline]) -> dict[str, Pipeline]:
    """Pipelines with the same name are told apart by their position."""
    named: dict[str, Pipeline] = {}
    for position, pipeline in enumerate(pipelines, 1):
        name = f"{pipeline.name} #{position}" if pipeline.name in named else pipeline.name
        named[name] = pipeline
    return named


def _folds(
    data: Dataset | Blocks,
    split: str | Sequence[Split] | None,
    test: Any,
    first: Pipeline,
    settings: Validation,
) -> Sequence[Split]:
    if test is not None and split is not None:
        raise RecfwError("A test set takes the place of a split; give only one of them.")
    if test is not None:
        split = [splits.given_split(data, test)]
    if split is None or isinstance(split, str):
        return splits.split(
            data, split, goal=first.goal, seed=first.seed, target_events=settings.target_events
        )
    if split[0].train.is_sample:
        return split
    # Ids that only held-out rows name must not shape a model, not even its size.
    return [splits.with_test_split(replace(part, train=part.train.compact())) for part in split]
