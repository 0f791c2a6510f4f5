"""From the evaluation flags to splits, evaluators and pipelines."""

import json
from dataclasses import replace
from typing import Any

import recfw
from recfw import Blocks, Dataset, Evaluation, Pipeline, RecfwError, Split
from recfw.errors import warn
from recfw.toolkit import parse_metric
from recfw_cli.job import Job
from recfw_cli.protocol_flags import FOLDS

SPLIT_FLAGS = ("split", "test_share", "cutoff", "folds", "seed", "goal", "target_events")
SPLIT_ONLY = ("split", "cutoff", "repetitions", "train_min_user_events", "train_min_item_events")
WITH_FOLDS = ("kfold", "rolling")


def splits_of(job: Job, data: Dataset | Blocks) -> list[Split]:
    given = job.flags
    if given.get("test"):
        for name in filter(given.get, SPLIT_ONLY):
            raise RecfwError(f"--test takes the place of a split; drop --{name.replace('_', '-')}.")
        reading = job.reading | {"options": job.loader_options}
        splits = [recfw.given_split(data, given["test"], history=given["history"], **reading)]
    elif given.get("history"):
        raise RecfwError("--history goes with --test; for a split by users, give --split users.")
    else:
        splits = _split(job, data)
    # Every saved config has the default, so only another number was surely meant.
    has_folds = given["split"] in WITH_FOLDS or len(splits) > (given["repetitions"] or 1)
    if given["folds"] != FOLDS and not has_folds:
        warn(f"--folds is for --split {' or '.join(WITH_FOLDS)}, and is ignored.")
    notes = [
        note
        for train_hash, record in given.get("tuned_on", {}).items()
        if any(part.train.hash != train_hash for part in splits)
        and (note := _overlap_with_tuning(job, data, splits, record))
    ]
    return [replace(part, notes=[*part.notes, *notes]) for part in splits]


def tuning_record(job: Job, data: Dataset | Blocks, train: Dataset) -> dict[str, str]:
    """For a tuned config: how to find again the events that the tuning saw."""
    flags = None if job.flags["test"] else {name: job.flags[name] for name in SPLIT_FLAGS}
    return {train.hash: json.dumps({"data": data.hash, "flags": flags})}


def evaluators_of(job: Job) -> list[Any]:
    """Those that were named or are the default, and any other that `--set` mentions."""
    names = job.flags["metrics"].split(",") if job.flags["metrics"] else recfw.default_metrics()
    named = {parse_metric(name)[0] for name in names}
    others = [
        name for name in recfw.options_by_plugin(job.settings("evaluator")) if name not in named
    ]
    return [job.metric(name) for name in (*names, *others)]


def pipelines_of(job: Job) -> list[Pipeline]:
    """Each gets the `--set` values for its own plugins."""
    settings, pipelines = job.settings(None), []
    for plugins in job.flags["plugins"]:
        plain = job.pipeline(plugins, {})
        names = {stage.name for stage in plain.plan.stages()}
        pipelines.append(
            plain.with_options({k: v for k, v in settings.items() if k.rpartition(".")[0] in names})
        )
    for key in settings.keys() - {key for pipeline in pipelines for key in pipeline.given}:
        raise RecfwError(f"{key} belongs to none of the pipelines; remove it.")
    return pipelines


def main_metrics(result: Evaluation, name: str) -> list[str]:
    """The objective, and the few other figures that are looked for first."""
    k = result.protocol["k"]
    wanted = dict.fromkeys([result.protocol["objective"], f"ndcg@{k}", f"recall@{k}", "rmse"])
    return [metric for metric in wanted if metric in result.metrics[name]]


def _split(job: Job, data: Dataset | Blocks) -> list[Split]:
    given = job.flags
    options = {key.rpartition(".")[2]: value for key, value in job.settings("splitter").items()}
    return recfw.split(
        data,
        given["split"] and recfw.create(given["split"], options, role="splitter"),
        share=given["test_share"],
        repetitions=given["repetitions"] or 1,
        min_user_events=given["train_min_user_events"] or 0,
        min_item_events=given["train_min_item_events"] or 0,
        **{name: given[name] for name in ("goal", "folds", "cutoff", "seed", "target_events")},
    )


def _overlap_with_tuning(
    job: Job, data: Dataset | Blocks, splits: list[Split], record: str
) -> str | None:
    """A sentence if options were tuned on events that are now the test."""
    try:
        tuned = json.loads(record)
        if tuned["data"] != data.hash:
            return (
                "The config was tuned on other data or with other filters, so any overlap with "
                "these test events cannot be counted."
            )
        flags = job.flags | dict.fromkeys(SPLIT_ONLY) | (tuned["flags"] or {})
    except (ValueError, KeyError, TypeError) as error:
        raise RecfwError("The config's tuned-on table is damaged; remove it.") from error
    used = _split(Job(flags), data)[0].train if tuned["flags"] else data
    seen = (used.sample if isinstance(used, Blocks) else used).frame()
    tests = [part.test.frame() for part in splits]
    keys = [name for name in ("user", "item", "timestamp") if name in seen and name in tests[0]]
    overlap = sum(len(test.join(seen, keys, "semi")) for test in tests)
    if not overlap:
        return None
    return (
        f"The config was tuned on {overlap:,} of these {sum(map(len, tests)):,} test events, so "
        "its figures may be too high; `recfw compare --tune N` tunes inside each fold."
    )
