from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from recfw import Partitions, RecfwError
from recfw_cli import flags, output, protocol_flags, terminal, views
from recfw_cli.command import Command, check_not_inputs
from recfw_cli.job import Job
from recfw_cli.protocol import splits_of

PARTS = ("train", "test", "history")


@click.command(cls=Command)
@flags.data
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the train and test files, with one inside for each fold.",
)
@click.option(
    "--format",
    "suffix",
    type=click.Choice(["csv", "tsv", "parquet", "jsonl"]),
    default="csv",
    show_default=True,
)
@flags.together(
    protocol_flags.splitter, flags.goal, flags.target_events, flags.seed, flags.config, flags.source
)
def split(**given: Any) -> None:
    """Write the split that `recfw pipeline` makes with the same flags."""
    job, folder = Job(given), given["out"]
    splits = splits_of(job, data := job.data())
    files = {
        folder / (f"fold-{number}" if len(splits) > 1 else "") / f"{name}.{given['suffix']}": (
            part,
            name,
        )
        for number, part in enumerate(splits, 1)
        for name in PARTS
        if getattr(part, name) is not None
    }
    check_not_inputs(files, given)
    present = (
        path
        for name in PARTS
        for place in ("", "fold-*/")
        for path in folder.glob(f"{place}{name}.*")
    )
    for path in sorted(set(present) - files.keys()):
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
        path.parent.mkdir(parents=True, exist_ok=True)
        blocks = part.blocks or Partitions([part], in_memory=True)
        sizes[str(path)] = output.write_events(
            blocks.results(attrgetter(name)), path, blocks.in_memory
        )
    if given["as_json"]:
        terminal.print_json({"split": splits[0].description, "files": sizes, "notes": notes})
