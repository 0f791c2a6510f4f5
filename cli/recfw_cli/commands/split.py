from operator import attrgetter
from typing import Any

import click

from recfw import Partitions, RecfwError
from recfw_cli import flags, output, protocol_flags, terminal, views
from recfw_cli.command import Command
from recfw_cli.job import Job
from recfw_cli.overwrites import check_not_inputs
from recfw_cli.protocol import splits_of

PARTS = ("train", "test", "history")


@click.command(cls=Command)
@flags.data
@click.option(
    "--out",
    type=flags.FOLDER,
    required=True,
    help="The folder for the train and test files, with one inside for each fold.",
)
@click.option(
    "--format",
    "suffix",
    type=click.Choice(["csv", "tsv", "parquet", "jsonl"]),
    default="csv",
    show_default=True,
    help="The files' format.",
)
@flags.together(
    protocol_flags.splitter, flags.goal, flags.target_events, flags.seed, flags.config, flags.source
)
def split(**given: Any) -> None:
    """Write the split that `recfw pipeline` makes with the same flags."""
    job, folder = Job(given), given["out"]
    splits = splits_of(job, data := job.data())
    places = [folder / f"fold-{n + 1}" for n in range(len(splits))] if splits[1:] else [folder]
    files = {
        place / f"{name}.{given['suffix']}": (part, name)
        for place, part in zip(places, splits, strict=True)
        for name in PARTS
        if getattr(part, name) is not None
    }
    check_not_inputs(files, given)
    patterns = [f"{place}{name}.*" for name in PARTS for place in ("", "fold-*/")]
    for path in sorted({path for one in patterns for path in folder.glob(one)} - files.keys()):
        raise RecfwError(
            f"{path} is from another split, and would pass for part of this one; choose an empty "
            "folder."
        )
    if not given["as_json"]:
        views.show_data(data)
        terminal.say(f"Split: {splits[0].description}.")
    notes = list(dict.fromkeys(note for part in splits for note in part.notes))
    for note in notes:
        terminal.note(note, "yellow")
    sizes = {}
    for path, (part, name) in files.items():
        blocks = part.blocks or Partitions([part], in_memory=True)
        sizes[str(path)] = output.write_events(
            blocks.results(attrgetter(name)), path, blocks.in_memory
        )
    if given["as_json"]:
        terminal.print_json({"split": splits[0].description, "files": sizes, "notes": notes})
