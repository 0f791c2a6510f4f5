"""A data set as Parquet files, one set for each block of users, that workers read themselves."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import polars as pl

from recfw import Blocks, Dataset, Ledger, RecfwError, Vocabulary
from recfw.toolkit import SIDE_TABLES, joined_blocks, require_memory
from recfw_loaders.folders import Folder
from recfw_loaders.formats import reading_errors

FORMAT, MANIFEST = 1, "recfw-blocks.json"
LOADED_BYTES = 150  # for each event, while the blocks are joined


@dataclass(frozen=True, eq=False)
class BlockFolder:
    """The manifest is written last, so a folder that has one is complete."""

    folder: Folder
    manifest: dict[str, Any]

    is_shared = True

    @classmethod
    def at(cls, address: str) -> Self | None:
        if (text := Folder(address).read(MANIFEST)) is None:
            return None
        try:
            manifest = json.loads(text)
            is_newer = manifest["format"] > FORMAT
        except (ValueError, LookupError, TypeError) as error:
            raise RecfwError(f"{MANIFEST} in {address} is damaged; export it again.") from error
        if is_newer:
            raise RecfwError(f"The blocks in {address} have a newer format; upgrade recfw.")
        return cls(Folder(address), manifest)

    @property
    def n_events(self) -> int:
        return self.counts["kept"]

    @property
    def counts(self) -> dict[str, Any]:
        return self.manifest["counts"]

    @property
    def address(self) -> dict[str, Any]:
        return {"source": self.folder.address, "options": {}}

    @cached_property
    def meta(self) -> Dataset:
        first = replace(self)._block(0)
        return replace(first.take(first.user < 0), events=self._table("outline.parquet"))

    def readers(self, count: int) -> Sequence[Callable[[], Dataset]]:
        return [partial(replace(self)._block, number) for number in range(self.manifest["blocks"])]

    def of_users(self, users: pl.Series) -> Dataset:
        wanted, found = pl.col("user").is_in(users.implode()), []
        for number in range(self.manifest["blocks"]):
            tables = (self._table(_name(name, number)) for name in ("users", "hidden"))
            if any(len(table.filter(wanted)) for table in tables):
                found.append(self._block(number).select_users(users))
        return joined_blocks(found) if found else self.meta.take(self.meta.user < 0)

    def load(self) -> Dataset:
        job = f"Reading all of {self.folder.address}"
        require_memory(LOADED_BYTES * self.n_events, job, "use recfw.load_blocks")
        data = joined_blocks([read() for read in self.readers(0)])
        return replace(data, ledger=replace(data.ledger, notes=tuple(self.manifest["notes"])))

    def _block(self, number: int) -> Dataset:
        tables: dict[str, Any] = {
            n: self._table(_name(n, number)) for n in ("events", *SIDE_TABLES)
        }
        users, items = self._ids(_name("users", number)), self._ids("items.parquet")
        for key, ids in (("user", users), ("item", items)):  # kernels trust the indices
            codes = tables["events"][key]
            if codes.dtype != pl.Int32 or codes.is_between(0, len(ids) - 1).sum() < len(codes):
                raise RecfwError(f"The blocks in {self.folder.address} were edited; export again.")
        ledger = Ledger(len(tables["events"]), notes=tuple(self.manifest["notes"]))
        return Dataset(
            users=users, items=items, ledger=ledger, settings=self.manifest["settings"], **tables
        )

    def _ids(self, name: str) -> Vocabulary:
        table = self._table(name)
        return Vocabulary.from_frame(table, table.columns[0] in self.manifest["caseless"])

    def _table(self, name: str) -> pl.DataFrame:
        if (content := self.folder.read(name)) is None:
            raise RecfwError(
                f"{name} is missing from {self.folder.address}; every machine that takes part "
                "must see the whole folder at that address."
            )
        with reading_errors(name):
            return pl.read_parquet(io.BytesIO(content)).rechunk()


def write_blocks(data: Blocks, folder: Folder) -> int:
    """Into a new or empty folder. Returns the number of blocks."""
    if folder.names():
        raise RecfwError(f"{folder.address} holds files; choose a new or empty folder.")
    blocks, meta = data.blocks, data.meta
    blocks.sum(partial(_write_block, folder), blocks.numbers())
    write_parquet(folder, "items.parquet", data.items.to_frame())
    write_parquet(folder, "outline.parquet", meta.events.with_columns(user=0, item=0))
    manifest = {
        "format": FORMAT,
        "blocks": len(blocks),
        "counts": {key: data.summary()[key] for key in ("read", "kept", "merged", "dropped")},
        "settings": meta.settings,
        "notes": meta.ledger.notes,
        "caseless": meta.caseless,
    }
    folder.write(MANIFEST, json.dumps(manifest, indent=1).encode())
    return len(blocks)


def write_parquet(folder: Folder, name: str, table: pl.DataFrame) -> None:
    table.write_parquet(buffer := io.BytesIO())
    folder.write(name, buffer.getvalue())


def _write_block(folder: Folder, block: Dataset, number: int) -> int:
    for name, table in (block.tables | {"users": block.users.to_frame()}).items():
        write_parquet(folder, _name(name, number), table if table.width else block.frame().clear())
    return len(block)


def _name(table: str, number: int) -> str:
    return f"{table}/{number:05}.parquet"
