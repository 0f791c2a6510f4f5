from pathlib import Path

import click

import recfw
from recfw.errors import warn
from recfw_cli import flags, terminal
from recfw_cli.command import Command
from recfw_storage.store import Store

OUT_OF_REACH = (
    "Not reached: source files, outputs, a server's --log, backups, other stores, models that "
    "were not named with --model, and reports or models that were logged to MLflow."
)


@click.command(cls=Command)
@click.option("--user", "users", metavar="ID", multiple=True, help="A person to erase.")
@click.option(
    "--users",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A list or a table of people to erase.",
)
@click.option(
    "--model",
    "models",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    multiple=True,
    help="A saved model to fit again without them.",
)
@flags.together(flags.store, flags.as_json)
def forget(
    users: tuple[str, ...],
    file: Path | None,
    models: tuple[Path, ...],
    store: str | None,
    as_json: bool,
) -> None:
    """Erase people from every stored data set, and keep later imports from bringing them back."""
    if not users and not file:
        raise recfw.RecfwError("Name the people to erase with --user ID or --users FILE.")
    for folder in models:
        if not recfw.is_model_folder(folder):
            raise recfw.RecfwError(f"There is no saved model at {folder}; nothing was erased.")
    earlier = Store(store).suppression_list()
    people = earlier.with_users(users).with_users(file or ())
    erased = {"data": Store(store).forget(people), "models": {}}
    for folder in models:
        with recfw.lock_model(folder), terminal.progress() as progress:
            old = recfw.load_model(folder)
            new = recfw.forget(old, people, progress)
            new.save(folder)
        erased["models"][str(folder)] = len(people.among(old.info.users.ids))
    if as_json:
        terminal.print_json(erased)
    for name, count in (*erased["data"].items(), *erased["models"].items()):
        terminal.note(f"{name}: erased {count:,} of its users.")
    found = max([0, *erased["data"].values(), *erased["models"].values()])
    if found < (asked := len(people) - len(earlier)):
        warn(f"No set or model had more than {found:,} of these {asked:,} ids; check the others.")
    terminal.note(f"Later imports leave them out. {OUT_OF_REACH}")
