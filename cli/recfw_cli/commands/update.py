from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import recfw
from recfw_cli import flags, terminal, views
from recfw_cli.command import Command
from recfw_storage.store import Store


@click.command(cls=Command)
@click.argument("model", type=flags.MODEL)
@flags.data
@click.option("--out", type=flags.MODEL, metavar="MODEL", help="Save here. [default: in place]")
@flags.together(flags.tables, flags.reading, flags.store, flags.memory, flags.as_json)
def update(
    model: Path, data: str, out: Path | None, store: str | None, as_json: bool, **given: Any
) -> None:
    """Take new events, users and items into the saved MODEL. Events that it has count once."""
    recfw.check_model_folder(out or model)
    settings = flags.chosen(given, ("items", "users", *flags.READING))
    in_place = (out or model).resolve() == model.resolve() and recfw.is_model_folder(model)
    with recfw.lock_model(model) if in_place else nullcontext():
        old = recfw.load_model(model)
        with terminal.progress() as progress:
            if people := Store(store).suppression_list():
                old = recfw.forget(old, people, progress)
            new = recfw.update(old, data, progress, options={"store.path": store}, **settings)
        if new.metadata["choices"] != old.metadata["choices"]:  # auto has left its fallback
            new = replace(
                new, files={k: text for k, text in new.files.items() if k != "chosen.toml"}
            )
        new.save(out or model)
    if old.has_stored_histories:
        if as_json:
            terminal.print_json({"added": {"users": len(new.info.users) - len(old.info.users)}})
        terminal.note(f"Fitted again on all of {data!r}, and saved to {out or model}.")
        return
    added = {
        "events": len(new.data) - len(old.data),
        "users": new.data.n_users - old.data.n_users,
        "items": new.data.n_items - old.data.n_items,
    }
    if as_json:
        terminal.print_json({"data": new.data.summary(), "added": added})
        return
    left_out = {"merged": new.data.ledger.merged, **new.data.ledger.dropped}
    terminal.say(", ".join(f"{count:+,} {name}" for name, count in added.items()))
    terminal.say(f"Rows of all its exports that are no events: {views.by_reason(left_out)}")
    terminal.note(f"Saved to {out or model}.")
