from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, output, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import evaluators_of, pipelines_of, splits_of


@click.command(cls=Command)
@flags.data
@click.option(
    "--plugins", metavar="LIST", multiple=True, required=True, help="A pipeline; give one for each."
)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Train each with this many seeds.",
)
@click.option(
    "--segments",
    metavar="LIST",
    help="A segmenter to break the results down by. [default: as for `recfw segments`]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the results as .md, .tex, .csv or another table.",
)
@click.option(
    "--out-tests", type=click.Path(dir_okay=False, path_type=Path), help="Write the paired tests."
)
@flags.together(flags.protocol, flags.objective)
def compare(**given: Any) -> None:
    """Compare pipelines on one split, with intervals, paired tests, time and memory."""
    job = Job(given)
    pipelines, evaluators = pipelines_of(job), evaluators_of(job)
    outputs = given["out"], given["out_tests"]
    for path in filter(None, outputs):
        output.check_output(path)
    data = job.data()
    with terminal.progress() as progress:
        settings = {name: given[name] for name in ("seeds", "segments", "k", "relevant")}
        result = recfw.compare(
            pipelines,
            data,
            split=splits_of(job, data),
            metrics=evaluators,
            progress=progress,
            **settings,
        )
    first = result.runs[0]
    if given["as_json"]:
        tables = {title: table.to_dicts() for title, table in result.tables.items()}
        terminal.print_json(
            {"data": data.summary(), **first.to_dict(), "metrics": result.metrics, "tables": tables}
        )
    else:
        views.show_data(data)
        views.show_comparison(result)
    for table, path in zip((result.results, result.tests), outputs, strict=True):
        if path:
            output.write(table, path)
    children = [
        job.run(
            name,
            data,
            first.models[name].metadata["options"],
            metrics,
            {"plugins": name, **first.protocol},
            seconds=first.seconds[name],
        )
        for name, metrics in result.metrics.items()
    ]
    options = {key: value for pipeline in pipelines for key, value in pipeline.options.items()}
    job.track(
        "compare",
        data,
        options,
        {},
        first.protocol,
        artifacts=output.artifacts(result.tables),
        children=children,
    )
