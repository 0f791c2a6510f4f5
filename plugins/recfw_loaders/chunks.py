"""Cuts a large file into chunks of whole rows, and makes a table of some of them."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from recfw import Reading
from recfw.toolkit import block_events
from recfw_loaders.delimited import TextTable
from recfw_loaders.formats import OTHER_FORMATS, parquet_sheet, reading_errors, text_table
from recfw_loaders.limits import MAX_LINE_BYTES, check_expansion, check_line
from recfw_loaders.members import NOT_LINE_BASED, PARQUET, Member
from recfw_loaders.sheet import Sheet, Table
from recfw_loaders.text import encoding_of

CHUNK_CHARACTERS, CHUNK_ROWS = 2**16, 2**16
# A row that is wider than this counts as several, since it takes the memory of several.
ROW_BYTES, ROW_CELLS = 100, 10


class Chunk(NamedTuple):
    """`start` is the number of lines before it, and `weight` its size in usual rows."""

    content: Any
    start: int
    lines: int
    weight: float


@dataclass(frozen=True)
class TextFile:
    member: Member
    reading: Reading

    def weight(self) -> float:
        """Estimated from its start."""
        with self.member.unpacked() as (stream, stored):
            start = stream.read(2**22)
            weight = max(start.count(b"\n"), start.count(b"\r"), len(start) / ROW_BYTES)
            return weight * self.member.size / max(stored.tell(), 1)

    def chunks(self) -> Iterator[Chunk]:
        start, codec = 0, self._codec()
        with (
            self.member.unpacked() as (stream, stored),
            reading_errors(self.member.name, UnicodeError),
        ):
            text = io.TextIOWrapper(stream, codec)
            while content := text.read(CHUNK_CHARACTERS) + text.readline(MAX_LINE_BYTES + 1):
                check_line(self.member.name, len(content) - CHUNK_CHARACTERS)
                check_expansion(self.member.name, stored.tell(), stream.tell())
                # A quoted cell may run over several lines. An inch mark never closes.
                more, quotes, room = [], content.count('"'), CHUNK_CHARACTERS
                while quotes % 2 and room > 0 and (line := text.readline(MAX_LINE_BYTES)):
                    more.append(line)
                    quotes, room = quotes + line.count('"'), room - len(line)
                content += "".join(more)
                lines = content.count("\n") + (not content.endswith("\n"))
                yield Chunk(content, start, lines, max(lines, len(content) / ROW_BYTES))
                start += lines

    def sample(self, spacing: float) -> list[Chunk]:
        """The first chunk, and another after every `spacing` of weight."""
        found, passed = list[Chunk](), spacing
        for chunk in self.chunks():
            if passed >= spacing:
                found.append(chunk)
                passed = 0
            passed += chunk.weight
        return found

    def table(self, chunks: Sequence[Chunk]) -> Table:
        content = "".join(chunk.content for chunk in chunks).encode(self._codec())
        with reading_errors(self.member.name):
            return _renumbered(text_table(self.member, content, self.reading), chunks)

    def _codec(self) -> str:
        """Only to find the line ends by. Latin-1 passes any bytes on, for `as_utf8` to read."""
        with self.member.unpacked() as (stream, _):
            start = stream.read(CHUNK_CHARACTERS)
        encoding = self.reading.encoding or encoding_of(self.member.name, start)
        return encoding if re.match(r"(?i)utf.?(16|32)", encoding) else "latin-1"


@dataclass(frozen=True)
class ParquetFile:
    member: Member
    reading: Reading

    def weight(self) -> float:
        with self._opened() as file:
            return file.metadata.num_rows * max(file.metadata.num_columns / ROW_CELLS, 1)

    def chunks(self) -> Iterator[Chunk]:
        with self._opened() as file:
            yield from _batches(file, None, 0)

    def sample(self, spacing: float) -> list[Chunk]:
        """The start of some row groups, which needs no pass over the file."""
        with self._opened() as file:
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            starts = np.cumsum([0, *sizes])
            groups = np.unique(starts[:-1] // spacing, return_index=True)[1].tolist()
            firsts = (next(_batches(file, [n], int(starts[n])), None) for n in groups)
            return [chunk for chunk in firsts if chunk]

    def table(self, chunks: Sequence[Chunk]) -> Table:
        import pyarrow

        with reading_errors(self.member.name):
            rows = pyarrow.Table.from_batches([chunk.content for chunk in chunks])
            frame = pl.DataFrame(rows).rechunk()
            return _renumbered(parquet_sheet(self.member.name, frame, self.reading), chunks)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import ArrowException, parquet

        with (
            self.member.unpacked() as (stream, _),
            reading_errors(self.member.name, ArrowException),
        ):
            yield parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)


ChunkedFile = TextFile | ParquetFile


def chunked(member: Member, reading: Reading) -> ChunkedFile | None:
    """None for a format that can only be read whole."""
    if member.suffix in PARQUET:
        return ParquetFile(member, reading)
    is_whole = member.suffix in NOT_LINE_BASED or member.suffix in OTHER_FORMATS
    return None if is_whole else TextFile(member, reading)


def _batches(file: Any, row_groups: list[int] | None, start: int) -> Iterator[Chunk]:
    width = max(file.metadata.num_columns / ROW_CELLS, 1)
    for batch in file.iter_batches(min(CHUNK_ROWS, block_events()), row_groups):
        yield Chunk(batch, start, len(batch), len(batch) * width)
        start += len(batch)


def _renumbered(table: Table, chunks: Sequence[Chunk]) -> Table:
    """With the numbers that its lines have in the file."""
    runs = [np.arange(c.start + 1, c.start + c.lines + 1, dtype=np.uint32) for c in chunks]
    numbers = pl.Series(np.concatenate([*runs, runs[-1][-1:] + 1]))
    if isinstance(table, TextTable):
        return replace(table, line_numbers=numbers)
    assert isinstance(table, Sheet)
    return replace(table, lines=numbers.gather(table.lines - 1))
