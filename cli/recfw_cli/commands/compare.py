from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click
import polars as pl

import recfw
from recfw import Blocks, Comparison, Dataset, Pipeline, RecfwError, Run
from recfw.errors import without_passwords
from recfw_cli import flags, output, protocol_flags, results_table, terminal, trec, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import evaluators_of, main_metrics, pipelines_of, splits_of

OF_ONE_DATA_SET = ("test", "history", "items", "users", "rejects")


@click.command(cls=Command)
@click.option(
    "--data", metavar="SRC", multiple=True, required=True, help=f"{flags.SOURCE} Give one for each."
)
@click.option(
    "--plugins",
    metavar="[NAME=]LIST",
    multiple=True,
    required=True,
    help="A pipeline, as few=item-knn(neighbors=5); give one for each.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    help="Train each with this many seeds. [default: 5, or 2 if those give the same results]",
)
@click.option(
    "--tune",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Tune each with this many trials, inside each fold.",
)
@protocol_flags.ranges
@click.option("--against", metavar="NAME", help="Test all against this one. [default: every two]")
@click.option(
    "--segments",
    metavar="LIST",
    help="A segmenter to break the results down by. [default: as for `recfw segments`]",
)
@click.option(
    "--out",
    type=flags.FILE,
    help="Write a table to print (.tex, .md), or all the results (.csv and others).",
)
@click.option("--out-tests", type=flags.FILE, help="Write the paired tests.")
@click.option("--out-users", type=flags.FILE, help="Write each user's values.")
@click.option(
    "--out-runs",
    type=flags.FOLDER,
    help="Write the lists as TREC runs, with their qrels, into this folder.",
)
@flags.together(protocol_flags.protocol, flags.objective)
def compare(**given: Any) -> None:
    """Compare pipelines on the same splits, with intervals, paired tests, time and memory."""
    sources = _by_name(given["data"])
    if len(sources) > 1:
        for name in filter(given.get, OF_ONE_DATA_SET):
            raise RecfwError(f"--{name} belongs to one data set; compare them one at a time.")
    job = Job(given)
    pipelines = pipelines_of(job)
    for path in filter(None, (given["out"], given["out_tests"], given["out_users"])):
        output.check_output(path)
    if given["out_runs"]:
        trec.check_folder(given["out_runs"])
    jobs = {name: Job(given | {"data": source}) for name, source in sources.items()}
    data_sets = {name: own.data() for name, own in jobs.items()}  # a bad one fails before any work
    results, children = dict[str, Comparison](), list[Run]()
    for name, data in data_sets.items():
        results[name] = result = _compare(jobs[name], pipelines, data)
        if not given["as_json"]:
            if len(sources) > 1:
                terminal.heading(name)
            views.show_data(data)
            views.show_comparison(result)
        suffix = f" on {name}" if len(sources) > 1 else ""
        children += _children(jobs[name], pipelines, data, result, suffix)
        for run in result.runs:
            run.models.clear()  # or memory would grow with every data set
    if given["as_json"]:
        found = {name: _as_json(data_sets[name], result) for name, result in results.items()}
        terminal.print_json({"data_sets": found} if len(found) > 1 else found[name])
    _write(results, given)
    # Spelled out, the options would count as given, and a second run would tune nothing.
    options = {} if given["tune"] else {k: v for one in pipelines for k, v in one.options.items()}
    tables = {
        title: _stacked({name: result.tables.get(title) for name, result in results.items()})
        for title in result.tables
    }
    more: dict[str, Any] = {"artifacts": output.artifacts(tables), "children": children}
    if len(sources) > 1:
        job.track("compare", None, options, {}, **more)
    else:
        jobs[name].track("compare", data, options, {}, result.runs[0].protocol, **more)


def _by_name(sources: tuple[str, ...]) -> dict[str, str]:
    """Under their file names without suffixes, or in full where those are not distinct."""
    full = {without_passwords(source): source for source in sources}
    short = {Path(name).name.partition(".")[0] or name: source for name, source in full.items()}
    return short if len(short) == len(full) else full


def _compare(job: Job, pipelines: list[Pipeline], data: Dataset | Blocks) -> Comparison:
    given = job.flags
    with terminal.progress() as progress:
        return recfw.compare(
            pipelines,
            data,
            split=splits_of(job, data),
            metrics=evaluators_of(job),
            ranges=protocol_flags.ranges_of(given["ranges"]),
            keep_lists=bool(given["out_runs"]),
            progress=progress,
            **{name: given[name] for name in ("seeds", "tune", "against", "segments", "k")},
        )


def _as_json(data: Dataset | Blocks, result: Comparison) -> dict[str, Any]:
    return {
        "data": data.summary(),
        **result.runs[0].to_dict(),
        "metrics": result.metrics,
        "notes": result.notes,
        "seeds": result.seeds,
        "tuned": result.tuned,
        "summary": result.summary.to_dicts(),
        "tables": {title: table.to_dicts() for title, table in result.tables.items()},
    }


def _write(results: dict[str, Comparison], given: dict[str, Any]) -> None:
    if (path := given["out"]) and (render := results_table.FORMATS.get(path.suffix.lower())):
        summaries = {name: result.summary for name, result in results.items()}
        output.write_text(render(summaries, given["against"]), path)
    elif path:
        output.write(_stacked({name: result.results for name, result in results.items()}), path)
    if given["out_tests"]:
        tests = {name: result.tests for name, result in results.items()}
        output.write(_stacked(tests), given["out_tests"])
    if given["out_users"]:
        per_user = {name: _per_user(result, given["seed"]) for name, result in results.items()}
        output.write(_stacked(per_user), given["out_users"])
    if given["out_runs"]:
        trec.write_runs(results, given["seed"], given["out_runs"])


def _per_user(result: Comparison, first_seed: int) -> pl.DataFrame:
    frame = pl.concat(
        run.per_user.select(pl.lit(seed, pl.Int64).alias("seed"), pl.all())
        for seed, run in enumerate(result.runs, first_seed)
    )
    return frame.cast({pl.Categorical: pl.String}).filter(pl.col("value").is_not_nan())


def _stacked(frames: Mapping[str, pl.DataFrame | None]) -> pl.DataFrame:
    """With a column that names the data set, if there are several."""
    named = (
        frame.select(pl.lit(name).alias("data"), pl.all()) if len(frames) > 1 else frame
        for name, frame in frames.items()
        if frame is not None
    )
    return pl.concat(named, how="diagonal_relaxed")


def _children(
    job: Job, pipelines: list[Pipeline], data: Dataset | Blocks, result: Comparison, suffix: str
) -> Iterator[Run]:
    """A run for each pipeline and baseline, with the config that repeats it alone."""
    first = result.runs[0]
    kept = job.settings("loader") | job.settings("splitter") | job.settings("evaluator")
    given = dict(
        zip(result.metrics, zip(job.flags["plugins"], pipelines, strict=True), strict=False)
    )
    for name, metrics in result.metrics.items():
        options = first.models[name].metadata["options"]
        if name in given:
            plugins, pipeline = given[name]
            alone: dict[str, Any] = {
                "plugins": [plugins],
                "settings": kept | (pipeline.given if job.flags["tune"] else options),
            }
            alone["ranges"] = {
                k: v for k, v in job.flags["ranges"].items() if k in pipeline.options
            }
        else:
            alone = {"plugins": [name], "settings": kept | options, "ranges": {}, "tune": 0}
        seconds = {
            step: sum(run.seconds[name][step] for run in result.runs) / len(result.runs)
            for step in first.seconds[name]
        }
        seconds["total"] = sum(seconds.values()) * result.seeds[name] * first.protocol["folds"]
        yield job.run(
            name + suffix,
            data,
            options,
            metrics,
            {"plugins": name, **first.protocol},
            seconds=seconds,
            main=main_metrics(first, name),
            artifacts=job.config({}, against=None, **alone),
        )
