"""The commands that ask a saved model."""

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
@click.option("--reasons", is_flag=True, help="Add the history item behind each one.")
@flags.together(flags.choice, flags.hardware)
def recommend(
    model: str, users: tuple[str, ...], out: str | None, as_json: bool, **given: Any
) -> None:
    """List the best items for users of the saved MODEL."""
    settings = flags.chosen(given, ("history", "reasons", *flags.CHOICE))
    lists = _opened(model, out, given["device"]).recommend_in_batches(users or None, **settings)
    output.deliver(lists, out, as_json, "lists")


@click.command(cls=Command)
@click.argument("model")
@click.option("--item", metavar="ID", required=True)
@click.option("--together", is_flag=True, help="What shares orders with it, whatever the model.")
@flags.choice
def similar(model: str, item: str, out: str | None, as_json: bool, **given: Any) -> None:
    """List the items that the saved MODEL finds most like one item."""
    settings = flags.chosen(given, ("together", *flags.CHOICE))
    output.deliver(_opened(model, out).similar(item, **settings), out, as_json, "items")


@click.command(cls=Command)
@click.argument("model")
@click.option("--item", metavar="ID", required=True)
@flags.together(flags.list_length, flags.out_file, flags.as_json)
def audience(model: str, item: str, k: int, out: str | None, as_json: bool) -> None:
    """List the users for whom an item stands out most in the saved MODEL."""
    output.deliver(_opened(model, out).audience(item, k), out, as_json, "users")


@click.command(cls=Command)
@click.argument("model")
@click.option("--pairs", metavar="FILE", required=True, help="A table of users and items.")
@history
@flags.together(flags.out_file, flags.as_json, flags.reading)
def predict(model: str, pairs: str, out: str | None, as_json: bool, **given: Any) -> None:
    """Estimate a rating for every pair, with the saved MODEL."""
    settings = flags.chosen(given, ("history", *flags.READING))
    output.deliver(_opened(model, out).predict(pairs, **settings), out, as_json, "predictions")


def _opened(model: str, out: str | None, device: Any = "auto") -> recfw.Model:
    if out:
        output.check_output(out)
    return recfw.load_model(model, device)
