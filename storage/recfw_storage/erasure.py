"""Erases people from every version of a stored set, so that no undo brings them back."""

import json
from dataclasses import replace

import numpy as np
import polars as pl

from recfw import Dataset, Ledger, SuppressionList, Vocabulary
from recfw_storage import catalog
from recfw_storage.batches import Batch, read_batches, write_batch
from recfw_storage.database import select
from recfw_storage.stored_set import ID_TABLES, Ids, StoredSet
from recfw_storage.tables import BOOKKEEPING

ERASED = "(erased)"


def erase(stored: StoredSet, people: SuppressionList) -> int:
    """Returns how many users the set has lost. One that has no others is dropped."""
    users = stored.ids["user"]
    found = people.among(users.vocabulary.ids)
    codes = users.codes_of(found).to_frame()
    if stored.table("events").read('"user" NOT IN (FROM codes) LIMIT 1', codes=codes).is_empty():
        catalog.drop(stored.database, stored.name)
        return len(found)
    batches = read_batches(stored.database, stored.schema)
    tables = {name: stored.table(name) for name in stored.batch.metadata.columns}
    events = tables.pop("events")
    rows = {name: table.read_versions() for name, table in tables.items()}
    rows["events"], in_use = _events_in_question(stored, people, codes)
    kept = people.erase(_all_versions(rows, batches, in_use))
    remaining, gone = _remaining(rows, kept)
    for name, table in tables.items():
        table.write_versions(remaining[name])
    events.delete_versions(gone)
    last, *earlier = (_without_mentions(batch, kept) for batch in batches)
    for batch in earlier:
        write_batch(stored.database, stored.schema, batch)
    stored.after(last)
    return len(found)


def _events_in_question(
    stored: StoredSet, people: SuppressionList, users: pl.DataFrame
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Every version of their events and one of another, and the codes that the rest have."""
    items, events = stored.ids["item"], stored.table("events").versions
    # Where users follow users, a person is an item too.
    followed = items.vocabulary.ids
    followed = followed if "exclude_self" in stored.batch.metadata.settings else followed.clear()
    given = {"users": users, "items": items.codes_of(people.among(followed)).to_frame()}
    theirs = f'SELECT _position FROM {events} WHERE "user" IN (FROM users) OR item IN (FROM items)'
    others = f"{events} WHERE _position NOT IN ({theirs})"
    query = f"FROM {events} WHERE _position IN ({theirs}) UNION ALL (FROM {others} LIMIT 1)"
    rows = select(stored.database, query, **given).sort("_position", "_added")
    in_use = {
        key: select(stored.database, f'SELECT DISTINCT "{key}" FROM {others}', **given)[key]
        for key in ID_TABLES
    }
    return _with_earlier_versions(rows, users.to_series()), in_use


def _with_earlier_versions(events: pl.DataFrame, users: pl.Series) -> pl.DataFrame:
    """An event of theirs was theirs too while it had an address that they used before."""
    is_theirs = pl.col("user").is_in(users.implode())
    later = events.filter(is_theirs).group_by("_position").agg(pl.last("user"), pl.max("_added"))
    both = events.join(later, "_position", "left", suffix="_later", maintain_order="left")
    user = pl.when(pl.col("_added") < pl.col("_added_later")).then("user_later").otherwise("user")
    return both.with_columns(user=user).select(events.columns)


def _all_versions(
    rows: dict[str, pl.DataFrame], batches: list[Batch], in_use: dict[str, pl.Series]
) -> Dataset:
    """One data set, in which the bookkeeping rides along and all texts of the log are notes."""
    events, sides = rows["events"], []
    for key, name in ID_TABLES.items():
        ids = rows[name].group_by(key, "_position").agg(pl.col("_listed").any()).sort(key)
        stays = ids["_listed"] | ids["_position"].is_in(in_use[key].cast(pl.Int64).implode())
        sides.append(Vocabulary(ids.drop("_listed"), stays.to_numpy()))
        events = events.with_columns(
            Ids(sides[-1], ids["_position"].to_numpy()).indices(events[key])
        )
    texts = {
        text
        for batch in batches
        for text in (
            *batch.metadata.notes,
            *batch.metadata.warnings,
            *batch.metadata.warned,
            *_origin_texts(batch),
        )
    }
    return Dataset(
        events,
        sides[0],
        sides[1],
        rows["returns"],
        Ledger(0, rows["rejects"].drop(BOOKKEEPING), tuple(texts)),
        batches[0].metadata.settings,
        guest_orders=rows["guest_orders"],
        hidden=rows["hidden"],
    )


def _remaining(
    rows: dict[str, pl.DataFrame], kept: Dataset
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """The other tables again, and the events to delete. An erased event is a reject for as long as
    it was an event."""
    remaining, events = kept.side_tables, kept.events
    for name in ID_TABLES.values():
        codes = getattr(kept, name).table["_position"]
        remaining[name] = rows[name].filter(pl.col("_position").is_in(codes.implode()))
    gone = rows["events"].select(BOOKKEEPING).join(events, ["_position", "_added"], "anti")
    start = np.max(rows["rejects"]["_position"].to_numpy(), initial=-1) + 1
    added = gone.with_columns(_position=pl.int_range(start, start + len(gone)))
    bookkeeping = pl.concat([rows["rejects"].select(BOOKKEEPING), added])
    return remaining | {"rejects": kept.ledger.rejects.hstack(bookkeeping)}, gone


def _origin_texts(batch: Batch) -> tuple[str, str]:
    return batch.origin.source, json.dumps(batch.origin.options, ensure_ascii=False)


def _without_mentions(batch: Batch, kept: Dataset) -> Batch:
    texts, (source, options) = set(kept.ledger.notes), _origin_texts(batch)
    origin = replace(
        batch.origin,
        source=source if source in texts else ERASED,
        options=batch.origin.options if options in texts else {},
    )
    metadata = replace(
        batch.metadata,
        notes=[text for text in batch.metadata.notes if text in texts],
        warnings=[text for text in batch.metadata.warnings if text in texts],
        warned=[text for text in batch.metadata.warned if text in texts],
        settings=SuppressionList.of(kept).carried_by(batch.metadata.settings),
    )
    return Batch(batch.number, origin, metadata)
