"""The commands that run an analysis plugin."""

from typing import Any

import click

import recfw
from recfw import RecfwError, registry
from recfw_cli import flags, output, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job

RECIPE = "reproduce-"
SHOWN_ROWS = 30


@click.command(cls=Command)
@click.argument("paper")
@flags.together(flags.data, flags.out_file, flags.run)
def reproduce(paper: str, **given: Any) -> None:
    """Rerun PAPER's experiments: its figures beside ours, under its protocol and a sound one."""
    names = [plugin.name for plugin in registry().all("analysis")]
    papers = [name.removeprefix(RECIPE) for name in names if name.startswith(RECIPE)]
    if paper not in papers:
        raise RecfwError(f"There is no recipe for {paper!r}; {recfw.suggest(paper, papers)}")
    run_analysis(RECIPE + paper, Job(given))


def run_analysis(name: str, job: Job, **extra: Any) -> None:
    """Shows the findings, writes their first table to --out, and tracks them."""
    options, out = job.options_for(name) | extra, job.flags["out"]
    resolved = recfw.options_of(recfw.create(name, options))
    if out:
        output.check_output(out)
    data = job.data()
    with terminal.progress() as progress, job.timing("analysis"):
        findings = recfw.analyze(name, data, options, seed=job.flags["seed"], progress=progress)
    if job.flags["as_json"]:
        tables = {title: frame.to_dicts() for title, frame in findings.frames.items()}
        terminal.print_json(
            {
                "data": data.summary(),
                "metrics": findings.metrics,
                "tables": tables,
                "notes": findings.notes,
            }
        )
    else:
        views.show_data(data)
        for title, frame in findings.frames.items():
            terminal.heading(title)
            terminal.table(frame.head(SHOWN_ROWS))
        terminal.say("")
        for note in findings.notes:
            terminal.say(note)
    if out:
        output.write(next(iter(findings.frames.values())), out)
    artifacts = {
        f"table-{number}.csv": output.csv_text(frame)
        for number, frame in enumerate(findings.frames.values(), 1)
    }
    job.track(
        name,
        data,
        {f"{name}.{key}": value for key, value in resolved.items()},
        findings.metrics,
        artifacts=artifacts,
    )
