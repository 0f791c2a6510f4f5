"""Finds the loader for a source, and has it read that."""

import hashlib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from recfw.data.blocks import Blocks, BlockSource
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, suggest, without_passwords
from recfw.keywords import check_keywords
from recfw.plugins.options import convert_options, options_by_plugin
from recfw.plugins.registry import registry
from recfw.roles.capabilities import Capabilities
from recfw.roles.loader import Log, Reading

Options = Mapping[str, Any] | None


class SourceNotFound(RecfwError):
    """No loader knows a source by this name."""


def loader_for(source: Any, options: Options = None) -> Any:
    """The first loader that accepts a source. The `general` ones are asked last.

    Args:
        source: Anything that `load` reads.
        options: Options of loaders, as for `load`.
    """
    grouped = options_by_plugin(options)
    kinds = registry().usable("loader")
    for name in grouped.keys() - kinds.keys():
        raise RecfwError(
            f"An option is set for {name!r}, which is no loader; {suggest(name, kinds)}"
        )
    for name, kind in sorted(kinds.items(), key=lambda entry: Capabilities(entry[1]).general):
        loader = kind(**convert_options(name, kind, grouped[name]))
        if loader.accepts(source):
            return loader
    if isinstance(source, str | PathLike):
        raise SourceNotFound(
            f"There is no file, folder or stored data set named {without_passwords(str(source))}; "
            "check the name (a public set is written as public:ml-100k)."
        )
    if isinstance(source, Blocks):
        raise RecfwError("This needs all events in memory; give it a sample, as `blocks.sample`.")
    raise RecfwError(f"A {type(source).__name__} cannot be read; give a path, a name or a frame.")


def read_source(source: Any, reading: Reading, options: Options) -> Log | Dataset:
    """A loader may return a frame or a path, which the next loader reads."""
    while not isinstance(source, Log | Dataset):
        source = loader_for(source, options).load(source, reading)
    return source


def read_rows(source: Any, reading: Reading) -> pl.DataFrame:
    """A source's rows in the canonical columns, not yet cleaned."""
    found = read_source(source, reading, None)
    return found.rows if isinstance(found, Log) else found.frame()


def block_source(source: Any, options: Options) -> BlockSource | None:
    """What reads a source by blocks of users, if its loader offers that."""
    offer = Capabilities(loader_for(source, options)).blocks
    return offer(source) if offer else None


def required_block_source(source: Any, options: Options) -> BlockSource:
    if isinstance(source, BlockSource):
        return source
    if (found := block_source(source, options)) is None:
        raise RecfwError(
            f"{without_passwords(str(source))[:200]} cannot be read in blocks; import it into the "
            "store first."
        )
    return found


@check_keywords()
def source_digest(sources: Iterable[Any], options: Options = None) -> str | None:
    """A hash of every file behind these sources, or None if one does not consist of files.

    Args:
        sources: Anything that `load` reads.
        options: Options of loaders, as for `load`.
    """
    digest = hashlib.sha256()
    for source in sources:
        loader = loader_for(source, options)
        list_paths = Capabilities(loader).paths
        paths = list_paths(source) if list_paths else [Path(source)]
        if not paths or not all(path.is_file() for path in paths):
            return None
        for path in paths:
            with path.open("rb") as file:
                digest.update(bytes(path.resolve()) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
