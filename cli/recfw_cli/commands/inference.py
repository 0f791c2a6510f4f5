"""The commands that get lists and predictions from a saved model."""

from functools import partial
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
    "--user",
    "users",
    metavar="ID",
    multiple=True,
    help="A user; give one for each. [default: those in --history, or all]",
)
@history
@click.option("--recent", metavar="FILE", help="An event log that adds to its users' events.")
@click.option("--repeats/--no-repeats", default=None, help=f"{flags.REPEATS} [default: as fitted]")
@click.option("--shown", metavar="FILE", help="Earlier lists, for the rules' rotation.")
@click.option("--reasons", is_flag=True, help="Add the history item behind each one.")
@flags.together(flags.choice, flags.hardware, flags.memory)
def recommend(
    model: str, users: tuple[str, ...], out: str | None, as_json: bool, **given: Any
) -> None:
    """List the best items for users of the saved MODEL.

    An --out that ends in a slash is a folder of Parquet files, which a cluster's workers write.
    """
    settings = flags.chosen(given, ("history", "recent", "shown", "reasons", *flags.CHOICE))
    in_parts = output.is_folder(out)
    served = _with_rules(_load(model, None if in_parts else out, given["device"]), given)
    lists = partial(
        served.recommend_in_batches, users or None, repeats=given["repeats"], **settings
    )
    if out and in_parts:
        output.deliver_in_parts(lists, out, as_json, "lists")
    else:
        output.deliver(lists(), out, as_json, "lists")


@click.command(cls=Command)
@click.argument("model")
@click.option(
    "--item", metavar="ID", required=True, multiple=True, help="An item; repeat for a cart."
)
@click.option("--together", is_flag=True, help="List what shares orders with it instead.")
@flags.choice
def similar(
    model: str, item: tuple[str, ...], out: str | None, as_json: bool, **given: Any
) -> None:
    """List the items of the saved MODEL that are most like one item, or a cart."""
    settings = flags.chosen(given, ("together", *flags.CHOICE))
    items = _with_rules(_load(model, out), given).similar(item, **settings)
    output.deliver(items, out, as_json, "items")


@click.command(cls=Command)
@click.argument("model")
@click.option("--item", metavar="ID", required=True, help="The item to find users for.")
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Users to list.")
@flags.together(flags.out_file, flags.as_json)
def audience(model: str, item: str, k: int, out: str | None, as_json: bool) -> None:
    """List the users for whom an item stands out most in the saved MODEL."""
    output.deliver(_load(model, out).audience(item, k), out, as_json, "users")


@click.command(cls=Command)
@click.argument("model")
@click.option("--pairs", metavar="FILE", required=True, help="A table of users and items.")
@history
@flags.together(flags.out_file, flags.as_json, flags.reading)
def predict(model: str, pairs: str, out: str | None, as_json: bool, **given: Any) -> None:
    """Estimate a rating for every pair, with the saved MODEL."""
    settings = flags.chosen(given, ("history", *flags.READING))
    output.deliver(_load(model, out).predict(pairs, **settings), out, as_json, "predictions")


def _load(model: str, out: str | None, device: Any = "auto") -> recfw.Model:
    if out:
        output.check_output(out)
    return recfw.load_model(model, device)


def _with_rules(model: recfw.Model, given: dict[str, Any]) -> recfw.Model:
    if not (given["rules"] or given["items"]):
        return model
    return model.with_rules(given["rules"], given["items"], **flags.chosen(given, flags.READING))
