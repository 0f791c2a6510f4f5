"""The evaluation flags, for the commands that split data."""

from typing import Any

import recfw
from recfw import Dataset, Pipeline, RecfwError
from recfw_cli.job import Job


def splits_of(job: Job, data: Dataset) -> list[recfw.Split]:
    given = job.flags
    if not given["test"]:
        settings = {name: given[name] for name in ("goal", "folds", "cutoff", "seed")}
        options = {key.rpartition(".")[2]: value for key, value in job.settings("splitter").items()}
        splitter = given["split"] and recfw.create(given["split"], options, role="splitter")
        return recfw.split(data, splitter, share=given["test_share"], **settings)
    if given["split"] or given["cutoff"]:
        raise RecfwError("--test takes the place of a split; drop --split and --cutoff.")
    return [recfw.given_split(data, given["test"], **job.reading)]


def evaluators_of(job: Job) -> list[Any]:
    names = recfw.default_metrics()
    if job.flags["metrics"]:
        names = [name.strip().lower().replace("_", "-") for name in job.flags["metrics"].split(",")]
    options = recfw.options_by_plugin(job.settings("evaluator"))
    return [
        recfw.create(name, options[name], role="evaluator")
        for name in dict.fromkeys([*names, *options])
    ]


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
