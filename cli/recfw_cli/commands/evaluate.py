from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, output, protocol_flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.protocol import evaluators_of


@click.command(cls=Command)
@click.argument(
    "sources", metavar="MODEL|LISTS...", nargs=-1, required=True, type=click.Path(exists=True)
)
@click.option("--test", metavar="SRC", required=True, help="The test events.")
@click.option(
    "--data",
    metavar="SRC",
    help="The training events, for the baselines and what was seen. [default: the first model's]",
)
@click.option(
    "--repeats/--no-repeats",
    default=None,
    help=f"{flags.REPEATS} [default: as the first model does]",
)
@flags.together(protocol_flags.history, protocol_flags.cutoffs, protocol_flags.metrics, flags.hits)
@flags.together(flags.rules, flags.out_file, flags.hardware, flags.source)
def evaluate(**given: Any) -> None:
    """Measure saved models, or another tool's lists, on a test set.

    Lists are a TREC run, or a table of user, item, and rank or score. A table with a column named
    prediction holds estimated ratings. With --rules, each model is measured with and without.
    """
    # Without training events, the item table can only be today's, for the rules.
    today = given["items"] if given["rules"] and not given["data"] else None
    job = Job(given | {"items": None} if today else given)
    if given["out"]:
        output.check_output(given["out"])
    if not given["data"]:
        for name in (*job.filters, *job.tables, *flags.chosen(given, ("rejects",))):
            raise recfw.RecfwError(
                f"The option {name} applies to the training events; give --data too."
            )
    sources = {
        name: recfw.load_model(name, given["device"]) if Path(name).is_dir() else name
        for name in given["sources"]
    }
    for name, source in list(sources.items()) if given["rules"] else ():
        if isinstance(source, recfw.Model):
            sources[f"{name} with rules"] = source.with_rules(given["rules"], today)
    result = recfw.evaluate_saved(
        sources,
        given["test"],
        train=job.data() if given["data"] else None,
        metrics=evaluators_of(job) if given["metrics"] or job.settings("evaluator") else None,
        **{name: given[name] for name in ("history", "k", "relevant", "target_events", "repeats")},
        options=job.loader_options,
        **job.reading,
    )
    if given["as_json"]:
        terminal.print_json(result.to_dict())
    else:
        views.show_evaluation(result)
    if given["out"]:
        output.write(result.table(), given["out"])
