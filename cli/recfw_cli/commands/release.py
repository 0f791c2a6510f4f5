"""The commands that put a model live, take it back, and tell how it did."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job


@click.command(cls=Command)
@click.argument("candidate", type=flags.MODEL)
@click.argument("live", type=flags.MODEL)
@click.option(
    "--test",
    metavar="SRC",
    required=True,
    help="Events to judge on; those that a model has seen are left out.",
)
@flags.together(flags.list_length, flags.reading, flags.store, flags.as_json)
def promote(candidate: Path, live: Path, test: str, as_json: bool, **given: Any) -> None:
    """Save CANDIDATE over LIVE. If it is clearly worse, change nothing and exit with 1."""
    settings = flags.chosen(given, ("k", *flags.READING))
    result = recfw.promote(
        candidate, live, test, options={"store.path": given["store"]}, **settings
    )
    if as_json:
        terminal.print_json(asdict(result))
    else:
        terminal.say(result.verdict)
    if not result.promoted:
        raise recfw.RecfwError(f"{live} is unchanged.")
    terminal.note(f"Saved to {live}; `recfw rollback` takes that back.")


@click.command(cls=Command)
@click.argument("live", type=flags.MODEL)
@flags.as_json
def rollback(live: Path, as_json: bool) -> None:
    """Go back to the model that the folder LIVE held before it was last saved."""
    metadata = recfw.rollback(live)
    version = metadata.get("version", metadata.get("data_hash"))
    if as_json:
        terminal.print_json({"plugins": metadata["plugins"], "model_version": version})
    terminal.note(f"{live} is back at version {version}, of {metadata['plugins']}.")


@click.command(cls=Command)
@click.argument("shown", metavar="LOG", type=flags.EXISTING_FILE)
@flags.data
@click.option(
    "--control", metavar="NAME", help="The model to compare with. [default: serve's first]"
)
@flags.source
def experiment(shown: Path, control: str | None, **given: Any) -> None:
    """Join the LOG of `serve` with later events: clicks, purchases and revenue for each model."""
    data = Job(given).data()
    findings = recfw.analyze_experiment(shown, data, control=control)
    views.show_findings(findings, data, given["as_json"])
