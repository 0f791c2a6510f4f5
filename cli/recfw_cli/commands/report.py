from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

import recfw
from recfw import Capabilities, RecfwError, registry
from recfw_cli import flags, protocol_flags, terminal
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
    help="Days without a purchase that count as churn. [default: 90]",
)
@click.option(
    "--analysis",
    "analyses",
    metavar="NAME",
    multiple=True,
    help="Add an analysis plugin's results.",
)
@click.option(
    "--log-report", is_flag=True, help="Attach the page, which names customers, to the MLflow run."
)
@flags.together(protocol_flags.protocol, flags.objective)
def report(**given: Any) -> None:
    """Write one HTML file on the data, the models, the segments, churn and the trends."""
    from recfw_cli.report import sections
    from recfw_cli.report.page import render

    if "auto" in given["plugins"]:
        given["settings"].setdefault("auto.effort", "quick")
    analyses = _analyses(given)
    own = {
        key: value
        for key, value in given["settings"].items()
        if key.rpartition(".")[0] not in analyses
    }
    job, models_job = Job(given), Job(given | {"settings": own})
    pipelines, evaluators, data = pipelines_of(models_job), evaluators_of(job), job.data()
    first, findings, last = [sections.data_section(data)], {}, []
    with terminal.progress() as progress:
        with _optional("models"):
            settings = {"metrics": evaluators, "k": given["k"]}
            comparison = recfw.compare(
                pipelines, data, split=splits_of(job, data), progress=progress, **settings
            )
            first.append(sections.models_section(comparison))
            last.append(
                sections.lists_section(comparison.runs[0].models[pipelines[0].name], given["seed"])
            )
        for name, options in analyses.items():
            with nullcontext() if name in given["analyses"] else _optional(name):
                findings[name] = recfw.analyze(
                    name,
                    data,
                    options,
                    seed=given["seed"],
                    device=given["device"],
                    progress=progress,
                )
    shown = [*first, *sections.analysis_sections(findings), *last]
    page = render(Path(given["data"]).name, shown)
    with recfw.write_atomically(given["out"]) as file:
        file.write(page.encode())
    if given["as_json"]:
        terminal.print_json(
            {"out": str(given["out"]), "sections": [section.title for section in shown]}
        )
    terminal.note(f"Wrote {given['out']}.")
    job.track(
        "report", data, {}, {}, artifacts={"report.html": page} if given["log_report"] else {}
    )


def _analyses(given: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The analyses to run, each with its options, which are checked before any work."""
    kinds = {
        name: kind
        for name, kind in registry().usable("analysis").items()
        if Capabilities(kind).in_report
    }
    kinds |= {name: registry().get(name, "analysis").load() for name in given["analyses"]}
    options = recfw.options_by_plugin(given["settings"])
    for name, kind in kinds.items():
        if given["horizon"] and "horizon" in recfw.declared_options(kind):
            options[name].setdefault("horizon", given["horizon"])
        recfw.create(name, options[name])
    return {name: options[name] for name in kinds}


@contextmanager
def _optional(section: str) -> Iterator[None]:
    """Leaves out a section that the data cannot support."""
    try:
        yield
    except RecfwError as error:
        terminal.note(f"The report leaves out {section}: {error}")
