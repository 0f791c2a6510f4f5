from pathlib import Path

import click

import recfw
from recfw.errors import warn
from recfw_cli import flags, terminal
from recfw_cli.command import Command
from recfw_cli.request_log import erase_from_log, known_logs
from recfw_storage.store import Store

OUT_OF_REACH = (
    "Not reached: source files, outputs, backups, copies of a server's log, other stores, models "
    "that were not named with --model, and reports or models that were logged to MLflow."
)


@click.command(cls=Command)
@click.option("--user", "users", metavar="ID", multiple=True, help="A person to erase.")
@click.option("--users", "file", type=flags.FILE, help="A list or a table of people to erase.")
@click.option(
    "--model",
    "models",
    type=flags.MODEL,
    metavar="MODEL",
    multiple=True,
    help="A saved model to fit again without them.",
)
@click.option(
    "--log",
    "logs",
    type=flags.EXISTING_FILE,
    multiple=True,
    help="A log of `serve` that was moved or copied; the others are found.",
)
@flags.together(flags.store, flags.as_json)
def forget(
    users: tuple[str, ...],
    file: Path | None,
    models: tuple[Path, ...],
    logs: tuple[Path, ...],
    store: str | None,
    as_json: bool,
) -> None:
    """Erase people from the store and from servers' logs, and keep them out of later imports."""
    if not users and not file:
        raise recfw.RecfwError("Name the people to erase with --user ID or --users FILE.")
    for folder in models:
        if not recfw.is_model_folder(folder):
            raise recfw.RecfwError(f"There is no saved model at {folder}; nothing was erased.")
    earlier = Store(store).suppression_list()
    people = earlier.with_users(users).with_users(file or ())
    erased = {"data": Store(store).forget(people), "models": {}}
    if paths := sorted({*known_logs(Store(store)), *(log.resolve() for log in logs)}):
        erased["logs"] = {str(log): erase_from_log(log, people) for log in paths}
    for folder in models:
        with recfw.lock_model(folder), terminal.progress() as progress:
            old = recfw.load_model(folder)
            new = recfw.forget(old, people, progress)
            new.save(folder)
        erased["models"][str(folder)] = len(people.among(old.info.users.ids))
    if as_json:
        terminal.print_json(erased)
    counts = [entry for places in erased.values() for entry in places.items()]
    for name, count in counts:
        terminal.note(f"{name}: erased {count:,} of its users.")
    found = max((count for _, count in counts), default=0)
    if found < (asked := len(people) - len(earlier)):
        warn(f"No set or model had more than {found:,} of these {asked:,} ids; check the others.")
    terminal.note(f"Later imports leave them out. {OUT_OF_REACH}")
