"""The commands that run an analysis plugin."""

from typing import Any

import click

import recfw
from recfw import RecfwError, registry
from recfw.errors import suggest
from recfw_cli import flags, output, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job

RECIPE = "reproduce-"


@click.command(cls=Command)
@click.argument("name")
@flags.together(flags.data, flags.out_file, flags.run)
def analyze(name: str, **given: Any) -> None:
    """Run the analysis plugin NAME, and show its tables. --out gets the first one."""
    run_analysis(registry().get(name, "analysis").name, Job(given))


@click.command(cls=Command)
@click.argument("paper")
@flags.together(flags.data, flags.out_file, flags.run)
def reproduce(paper: str, **given: Any) -> None:
    """Rerun PAPER's experiments: its figures beside ours, under its protocol and a sound one."""
    names = [plugin.name for plugin in registry().all("analysis")]
    papers = [name.removeprefix(RECIPE) for name in names if name.startswith(RECIPE)]
    if paper not in papers:
        raise RecfwError(f"There is no recipe for {paper!r}; {suggest(paper, papers)}")
    run_analysis(RECIPE + paper, Job(given))


@click.command(cls=Command)
@click.option(
    "--plugins",
    metavar="LIST",
    help="A segmenter, after a reducer or alone. [default: by the data]",
)
@click.option(
    "--period",
    type=click.Choice(["month", "quarter"]),
    help="For migration. [default: by the data]",
)
@flags.together(flags.horizon, flags.data, flags.out_file, flags.run)
def segments(**given: Any) -> None:
    """Segment the customers, profile each segment, and follow their migration and the trends.

    --out gets each customer's segment.
    """
    run_analysis("segments", Job(given), **flags.chosen(given, ("plugins", "period", "horizon")))


@click.command(cls=Command)
@flags.together(flags.horizon, flags.data, flags.out_file, flags.run)
def engagement(**given: Any) -> None:
    """Forecast each customer's churn, purchases, spend and next order, and test the forecasts.

    --out gets a row for each customer, with their segment, the value at stake and the reasons.
    """
    run_analysis("engagement", Job(given), **flags.chosen(given, ("horizon",)))


@click.command(cls=Command)
@click.option(
    "--horizon",
    type=click.IntRange(1),
    metavar="DAYS",
    help="Days within which a purchase counts. [default: 14]",
)
@click.option("-k", type=click.IntRange(1), help="Most items for each customer. [default: 10]")
@flags.together(flags.data, flags.out_file, flags.run)
def due(**given: Any) -> None:
    """List the items that each customer is likely to buy again soon, and when.

    --out gets the lists.
    """
    run_analysis("due", Job(given), **flags.chosen(given, ("horizon", "k")))


def run_analysis(name: str, job: Job, **extra: Any) -> None:
    """Shows the findings, writes their first table to --out, and tracks them."""
    options, out = job.options_for(name) | extra, job.flags["out"]
    resolved = recfw.options_of(recfw.create(name, options))
    settings = resolved.pop("options", {}) | {f"{name}.{k}": value for k, value in resolved.items()}
    if out:
        output.check_output(out)
    data = job.data()
    with terminal.progress() as progress, job.timing("analysis"):
        run = {key: job.flags[key] for key in ("seed", "device")}
        findings = recfw.analyze(name, data, options, progress=progress, **run)
    tables = findings.summary_tables
    views.show_findings(findings, data, job.flags["as_json"])
    if out:
        output.write(next(iter(findings.frames.values())), out)
    elif findings.per_user:
        terminal.note("Add --out FILE for the table with a row for each customer.")
    job.track(
        name,
        data,
        settings,
        findings.metrics,
        main=list(findings.metrics)[:3],
        artifacts=output.artifacts(tables),
    )
