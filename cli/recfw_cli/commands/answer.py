"""The commands that ask a saved model."""

from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, output
from recfw_cli.command import Command

history = click.option(
    "--history", metavar="FILE", help="An event log that replaces its users' stored events."
)


@click.command(cls=Command)
@click.argument("model")
@click.option(
    "--user", "users", metavar="ID", multiple=True, help="[default: those in --history, or all]"
)
@history
@flags.list_length
@click.option("--allow", metavar="FILE", help="List only these items.")
@click.option("--deny", metavar="FILE", help="Never list these items.")
@flags.together(flags.out_file, flags.as_json, flags.reading)
def recommend(
    model: str, users: tuple[str, ...], out: Path | None, as_json: bool, **given: Any
) -> None:
    """List the best items for users of the saved MODEL."""
    if out:
        output.check_output(out)
    settings = flags.chosen(given, ("k", "history", "allow", "deny", *flags.READING))
    lists = recfw.load_model(model).recommend(users or None, **settings)
    output.deliver(lists, out, as_json, "lists")


@click.command(cls=Command)
@click.argument("model")
@click.option("--pairs", metavar="FILE", required=True, help="A table of users and items.")
@history
@flags.together(flags.out_file, flags.as_json, flags.reading)
def predict(model: str, pairs: str, out: Path | None, as_json: bool, **given: Any) -> None:
    """Estimate a rating for every pair, with the saved MODEL."""
    if out:
        output.check_output(out)
    predictions = recfw.load_model(model).predict(
        pairs, **flags.chosen(given, ("history", *flags.READING))
    )
    output.deliver(predictions, out, as_json, "predictions")
