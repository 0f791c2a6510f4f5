from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, terminal
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import evaluators_of, pipelines_of, splits_of


@click.command(cls=Command)
@flags.data
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
)
@click.option(
    "--plugins",
    metavar="LIST",
    multiple=True,
    default=["auto"],
    help="A pipeline to show; give one for each. [default: auto, quick]",
)
@click.option(
    "--horizon",
    type=click.FloatRange(1),
    default=90,
    show_default=True,
    help="Days without a purchase that count as churn.",
)
@flags.together(flags.protocol, flags.aims)
def report(**given: Any) -> None:
    """Write one HTML file on the data, the models, the segments, churn and the trends."""
    from recfw_cli.report.page import render
    from recfw_cli.report.sections import Sections

    if "auto" in given["plugins"]:
        given["settings"].setdefault("auto.effort", "quick")
    job = Job(given)
    pipelines, evaluators, data = pipelines_of(job), evaluators_of(job), job.data()
    with terminal.progress() as progress:

        def compare() -> recfw.Comparison:
            settings = {"metrics": evaluators, "k": given["k"], "relevant": given["relevant"]}
            return recfw.compare(
                pipelines, data, split=splits_of(job, data), progress=progress, **settings
            )

        sections = Sections(data, compare, given["horizon"], given["seed"], progress).build()
    page = render(Path(given["data"]).name, sections)
    with recfw.write_atomically(given["out"]) as file:
        file.write(page.encode())
    if given["as_json"]:
        terminal.print_json(
            {"out": str(given["out"]), "sections": [section.title for section in sections]}
        )
    terminal.note(f"Wrote {given['out']}.")
    job.track("report", data, {}, {}, artifacts={"report.html": page})
