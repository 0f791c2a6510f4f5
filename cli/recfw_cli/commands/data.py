"""The commands that manage stored data sets."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import recfw
from recfw import Blocks, Dataset, RecfwError
from recfw.errors import warn, without_passwords
from recfw.toolkit import sample_words
from recfw_cli import flags, output, terminal, views
from recfw_cli.command import Group
from recfw_cli.job import Job
from recfw_loaders.block_folder import write_blocks
from recfw_storage.importing import without_forgotten
from recfw_storage.ledgers import Overview
from recfw_storage.store import Store, default_name


@click.group(cls=Group)
def data() -> None:
    """Import, inspect, export, undo and remove stored data sets."""


@data.command("import")
@click.argument("source")
@click.option("--name", help="The name to store it under. [default: the file's]")
@click.option("--append", is_flag=True, help="Add to the stored set; shared events count once.")
@click.option("--replace", is_flag=True, help="Overwrite the stored set.")
@flags.together(flags.config, flags.source)
def import_(source: str, name: str | None, append: bool, replace: bool, **given: Any) -> None:
    """Read SOURCE into the store."""
    if append and replace:
        raise RecfwError("--append keeps the stored events and --replace drops them; give one.")
    job = Job(given)
    name = default_name(Path(without_passwords(source))) if name is None else name
    overview = _appended(job, source, name) if append else _imported(job, source, name, replace)
    _show(name, overview, given["as_json"])
    if not given["as_json"]:
        terminal.note(f"Stored as {name!r} in {job.store.file}.")


def _show(name: str, overview: Overview, as_json: bool) -> None:
    if as_json:
        terminal.print_json({"name": name, "data": overview.summary})
    else:
        views.show_overview(overview)


def _imported(job: Job, source: str, name: str, replace: bool) -> Overview:
    recipe = job.recipe(source, **job.filters)
    if not job.flags["rejects"] and job.store.find(recipe, name=name, is_copy=False):
        terminal.note("The source is unchanged, so it was not read again.")
        overview = job.store.overview(name)
        for message in overview.warnings:
            warn(message)
        return overview
    options = job.tables | job.reading | job.filters | job.settings("loader")
    if stream := job.stream(source):
        if job.filters:
            raise RecfwError(
                "Beyond the memory limit, an import takes no filters; give them to the commands "
                "that read the data."
            )
        with terminal.progress() as progress:
            job.store.add(name, stream, source, recipe, replace, options, progress)
        return job.store.overview(name)
    dataset = job.narrowed(job.read(source))
    job.store.add(name, dataset, source, recipe, replace, options)
    return Overview.of(dataset)


def _appended(job: Job, source: str, name: str) -> Overview:
    if job.filters:
        raise RecfwError(
            "With --append, a filter would drop stored events too; leave it out here, and give "
            "it to the commands that read the data."
        )
    given = {**job.tables, "options": job.settings("loader"), **job.reading}
    batch, overview = job.store.append(name, source, **given)
    if batch["batch"] == 1:
        terminal.note(f"Nothing is stored as {name!r} yet, so this starts it.")
    else:
        counts = (
            "Rows read: {read:,}. Events: {kept:+,}".format(**batch)
            if batch["read"]
            else "No row is new"
        )
        terminal.note(f"{counts}. The totals are those of all imports together.")
    if job.flags["rejects"]:
        job.write_rejects(job.store.read(name))
    return overview


@data.command()
@click.argument("name")
@flags.together(flags.store, flags.as_json)
def log(name: str, store: str | None, as_json: bool) -> None:
    """List a stored data set's imports, and what became of their rows."""
    batches = Store(store).log(name)
    if as_json:
        terminal.print_json({"name": name, "batches": batches})
    else:
        views.show_batches(batches)


@data.command()
@click.argument("name")
@flags.together(flags.store, flags.as_json)
def undo(name: str, store: str | None, as_json: bool) -> None:
    """Take back the last append to a stored data set."""
    batch, overview = Store(store).undo(name)
    _show(name, overview, as_json)
    terminal.note("Took back batch {batch}, which came from {source}.".format(**batch))


@data.command("list")
@flags.together(flags.store, flags.as_json)
def list_(store: str | None, as_json: bool) -> None:
    """List the stored data sets."""
    entries = Store(store).entries()
    if as_json:
        terminal.print_json({"datasets": entries.to_dicts()})
    elif entries.is_empty():
        terminal.note("Nothing is stored yet; add a data set with `recfw data import`.")
    else:
        terminal.table(
            entries.select("name", "events", "users", "items", "imported", "schema", "source")
        )


@data.command()
@click.argument("name")
@flags.source
def show(name: str, **given: Any) -> None:
    """Profile a stored data set, or a file without storing it."""
    job = Job(given)
    data = _unstored(job, name)
    dataset = data.sample if isinstance(data, Blocks) else data
    if dataset.is_sample:
        warn(f"The data is beyond the memory limit, so the tables are of {sample_words(dataset)}.")
    tables = recfw.profile(dataset)
    if given["as_json"]:
        rows = {title: frame.to_dicts() for title, frame in tables.items()}
        terminal.print_json(
            {
                "data": data.summary(),
                "notes": dataset.ledger.notes,
                "warnings": dataset.ledger.warnings,
                "tables": rows,
            }
        )
        return
    views.show_data(data)
    for title, frame in tables.items():
        terminal.heading(title)
        terminal.table(frame)


@data.command()
@click.argument("name")
@flags.destination(required=True)
@flags.source
def export(name: str, out: str, **given: Any) -> None:
    """Write a data set's events, returns and guests' orders in the canonical columns.

    An --out that ends in a slash gets a stored set as blocks of users, for a cluster to read.
    """
    job = Job(given)
    if output.is_folder(out):
        stored = without_forgotten(job.store, recfw.load_blocks(name, options=job.loader_options))
        stored = recfw.narrow(stored, **job.filters)
        count = write_blocks(stored, output.folder_at(out))
        terminal.note(f"Wrote {len(stored):,} events in {count} blocks to {out}.")
        if given["as_json"]:
            terminal.print_json({"out": out, "rows": len(stored)})
        return
    output.check_output(out)
    blocks = _unstored(job, name).blocks
    tables = blocks.results(partial(output.events_table, is_whole=blocks.in_memory))
    output.deliver(tables, out, given["as_json"], "events")


def _unstored(job: Job, source: str) -> Dataset | Blocks:
    if (blocks := job.blocks(source)) is not None:
        return blocks
    if job.stream(source):
        raise RecfwError(f"{source} is beyond the memory limit; `recfw data import` it first.")
    return job.narrowed(job.read(source))


@data.command()
@click.argument("name")
@flags.store
def remove(name: str, store: str | None) -> None:
    """Delete a stored data set. Its source files are left alone."""
    Store(store).remove(name)
    terminal.note(f"Removed {name!r}.")
