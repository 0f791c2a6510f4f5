from typing import Any

import click

import recfw
from recfw_cli import flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job


@click.command(cls=Command)
@flags.data
@click.option(
    "--out", type=flags.MODEL, required=True, metavar="MODEL", help="The folder to save it in."
)
@flags.together(flags.saving, flags.training)
def fit(**given: Any) -> None:
    """Train on all of the data, and save the model."""
    job = Job(given)
    chosen = job.pipeline()
    recfw.check_model_folder(given["out"])
    data = job.data()
    with terminal.progress() as progress, job.timing("fit"):
        model = chosen.fit(data, progress)
    job.save(model)
    if given["as_json"]:
        terminal.print_json(
            {
                "data": data.summary(),
                "plan": str(chosen.plan),
                "out": str(given["out"]),
                "choices": model.metadata["choices"],
            }
        )
    else:
        views.show_data(data)
        views.show_model(model)
        terminal.note(f"Saved {chosen.plan} to {given['out']}.")
    job.track(chosen.name, data, chosen.options, {}, curves=model.metadata["curves"])
