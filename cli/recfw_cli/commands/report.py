from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

import recfw
from recfw import Capabilities, Findings, Pipeline, RecfwError, Section, registry
from recfw.errors import without_passwords
from recfw.toolkit import Sales, wording_of
from recfw_cli import flags, output, protocol_flags, terminal
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.overwrites import check_not_inputs
from recfw_cli.protocol import evaluators_of, main_metrics, pipelines_of, splits_of

CUSTOMERS = "engagement"
# The title, position and question of a section that may turn out impossible.
SECTIONS = {
    "models": ("Models", 0, "Do the recommendations work?"),
    "segments": ("Segments", 10, ""),
    CUSTOMERS: ("Churn", 30, "Who is likely to leave?"),
}


@click.command(cls=Command)
@flags.data
@click.option(
    "--out", type=flags.FILE, default="report.html", show_default=True, help="The page to write."
)
@click.option(
    "--plugins",
    metavar="LIST",
    multiple=True,
    default=["auto"],
    help="A pipeline to show; give one for each. [default: auto, with quick effort]",
)
@flags.horizon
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
    """Write one HTML page with verdicts on the models, the segments, churn and the trends.

    The customer file that it links to is written beside it, as NAME-customers.csv.
    """
    from recfw_cli.report import sections
    from recfw_cli.report.models import models_section
    from recfw_cli.report.page import render

    if "auto" in given["plugins"]:
        given["settings"].setdefault("auto.effort", "quick")
    analyses, source = _analyses(given), Path(without_passwords(given["data"])).name
    beside = given["out"].with_name(f"{given['out'].stem}-customers.csv")
    check_not_inputs([beside], given)
    own = {
        key: value
        for key, value in given["settings"].items()
        if key.rpartition(".")[0] not in analyses
    }
    job, models_job = Job(given), Job(given | {"settings": own})
    pipelines, evaluators, data = pipelines_of(models_job), evaluators_of(job), job.data()
    if "segments" in analyses and "plugins" not in analyses["segments"]:
        analyses["segments"] |= _segmenter_of(pipelines)
    sample = data.sample if isinstance(data, recfw.Blocks) else data
    shown, findings = list[Section](), dict[str, Findings]()
    metrics, main = dict[str, float](), list[str]()
    with terminal.progress() as progress:
        with _optional("models", shown):
            settings = {"metrics": evaluators, "k": given["k"], "seeds": 1, "progress": progress}
            pipelines[0].check(data)
            comparison = recfw.compare(pipelines, data, split=splits_of(job, data), **settings)
            run, name = comparison.runs[0], pipelines[0].name
            shown.append(models_section(comparison, wording_of(sample)))
            shown.append(sections.lists_section(run.models[name], given["seed"]))
            metrics, main = dict(run.metrics[name]), main_metrics(run, name)
        sales = Sales.of(sample)  # while these are held, the sections below share them
        shown.insert(0, sections.data_section(sample))
        for name, options in analyses.items():
            with nullcontext() if name in given["analyses"] else _optional(name, shown):
                settings = {"seed": given["seed"], "device": given["device"], "progress": progress}
                findings[name] = found = recfw.analyze(name, data, options, **settings)
                shown += sections.analysis_sections(name, found)
                metrics |= {f"{name}.{key}": value for key, value in found.metrics.items()}
    del sales
    shown.sort(key=lambda section: section.position)
    links = _customer_file(findings, beside, wording_of(sample).person)
    page = render(source, sections.scope_of(sample), shown, links)
    output.write_text(page, given["out"])
    if given["as_json"]:
        summary = {section.question: section.finding for section in shown if section.question}
        titles = [section.title for section in shown]
        terminal.print_json({"out": str(given["out"]), "sections": titles, "summary": summary})
    artifacts = {"report.html": page} if given["log_report"] else {}
    job.track(f"report on {source}", data, {}, metrics, main=main, artifacts=artifacts)


def _segmenter_of(pipelines: list[Pipeline]) -> dict[str, Any]:
    """The options of `segments` that give the segments of the first pipeline that has any."""
    for pipeline in pipelines:
        if (stages := pipeline.plan.before) and stages[-1].role == "segmenter":
            names = {stage.name for stage in stages}
            own = {k: v for k, v in pipeline.given.items() if k.rpartition(".")[0] in names}
            return {"plugins": ",".join(map(str, stages)), "options": own}
    return {}


def _customer_file(findings: dict[str, Findings], path: Path, person: str) -> dict[str, str]:
    """Writes the fullest table of customers, and returns its name by its description."""
    found = findings.get(CUSTOMERS) or findings.get("segments")
    if not (found and found.per_user):
        return {}
    output.write(found.frames[found.per_user], path)
    return {f"The full list, with a row for each {person}": path.name}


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
def _optional(name: str, shown: list[Section]) -> Iterator[None]:
    """In the place of a section that the data cannot support, one says why."""
    try:
        yield
    except RecfwError as error:
        terminal.note(f"The report leaves out {name}: {error}")
        title, position, question = SECTIONS.get(name, (name, 100, ""))
        finding = f"This cannot be told from the data. {error}".replace("`", "")
        shown.append(Section(title, position=position, finding=finding, question=question))
