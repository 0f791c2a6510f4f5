"""The loader for files, archives and folders."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from os.path import exists
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from recfw import Dataset, Log, Reading, RecfwError, is_model_folder
from recfw_loaders.assembly import assemble
from recfw_loaders.block_folder import BlockFolder
from recfw_loaders.formats import read_tables
from recfw_loaders.members import Member, files_under, members, on_disk
from recfw_loaders.parts import in_parts
from recfw_loaders.preset import File, presets


@dataclass
class Files:
    """Reads every data file of a folder or archive, or just those that a preset names."""

    general: ClassVar = True

    def accepts(self, source: Any) -> bool:
        is_path = isinstance(source, str | PathLike) and exists(source)  # noqa: PTH110 (never raises)
        return is_path and not is_model_folder(Path(source))  # a stored set may share its name

    def paths(self, source: Any) -> list[Path]:
        return list(_files(Path(source), side_tables=True).values())

    def load(self, source: Any, reading: Reading) -> Log | Dataset:
        return folder.load() if (folder := self.blocks(source)) else self.read(source, reading)

    def read(self, source: Any, reading: Reading) -> Log:
        found = _members(source, reading)
        # Where `--sheet` names a file, the others may still be its orders, items and users.
        is_file = any(reading.sheet in (m.name, PurePosixPath(m.name).name) for m in found)
        tables = [
            (table, file)
            for member, file in _preset_files(found, reading)
            for table in read_tables(member, reading, None if is_file else reading.sheet)
        ]
        return assemble(tables, reading)

    def stream(self, source: Any, reading: Reading) -> Iterator[Log] | None:
        if self.blocks(source):
            return None
        return in_parts(_preset_files(_members(source, reading), reading), reading)

    def blocks(self, source: Any) -> BlockFolder | None:
        return BlockFolder.at(str(Path(source).resolve())) if Path(source).is_dir() else None


def _members(source: Any, reading: Reading) -> list[Member]:
    is_first_log = reading.table_kind == "events" and not reading.inherits
    if found := list(members(_files(Path(source), is_first_log and reading.preset != "none"))):
        return found
    raise RecfwError(f"{source} holds no CSV, xlsx, Parquet or JSON file; check the path.")


def _files(path: Path, side_tables: bool) -> dict[str, Path]:
    """A folder's files, or one file with the tables that its publisher puts beside it."""
    if path.is_dir():
        return files_under(path)
    files, base = {path.name: path}, on_disk(path.name, path).base
    for preset in presets().values() if side_tables else ():
        if (file := preset.file(base)) and file.holds == "events":
            names = {
                name.replace("*", Path(base).stem)
                for name, other in preset.files.items()
                if other.holds in ("items", "users")
            }
            files |= {f.name: f for f in sorted(path.parent.iterdir()) if f.name.lower() in names}
    return files


def _preset_files(found: list[Member], reading: Reading) -> list[tuple[Member, File | None]]:
    """The files that a preset names, if its log and a table are both there; else all of them."""
    for preset in presets(reading).values():
        named = [(member, file) for member in found if (file := preset.file(member.base))]
        holds = {file.holds for _, file in named}
        if (
            holds == {reading.table_kind}
            if reading.table_kind in ("items", "users")
            else holds > {"events"}
        ):
            return [(member, file) for member, file in named if file.holds != "unused"]
    return [(member, None) for member in found]
