"""Reads files that are too large for memory as one log after another, all in the same way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from recfw import Log, Reading, RecfwError
from recfw.errors import collecting_warnings
from recfw.toolkit import block_events, max_events
from recfw_loaders.assembly import Tables, assemble
from recfw_loaders.chunks import Chunk, ChunkedFile, chunked
from recfw_loaders.formats import read_tables
from recfw_loaders.logs import InferredFormat
from recfw_loaders.members import Member
from recfw_loaders.preset import File

SAMPLED_CHUNKS = 64
MIN_ROW_BYTES = 0.5  # even packed; smaller files need not be looked into
Members = Sequence[tuple[Member, File | None]]


@dataclass
class Span:
    """Consecutive chunks of a file. Those around them are read too and then left out: the first
    for its header, and the nearest so that no order is cut."""

    file: ChunkedFile
    own: list[Chunk]
    around: list[Chunk]

    @property
    def lines(self) -> tuple[int, int]:
        return self.own[0].start + 1, self.own[-1].start + self.own[-1].lines

    @property
    def chunks(self) -> list[Chunk]:
        by_start = {chunk.start: chunk for chunk in (*self.around, *self.own)}
        return [by_start[start] for start in sorted(by_start)]


def in_parts(members: Members, reading: Reading) -> Iterator[Log] | None:
    """None if the files fit in memory."""
    if sum(member.size for member, _ in members) < MIN_ROW_BYTES * max_events():
        return None
    files = {m.name: file for m, _ in members if (file := chunked(m, reading))}
    weight = sum(file.weight() for file in files.values())
    return _logs(members, files, weight, reading) if weight > max_events() else None


def _logs(
    members: Members, files: dict[str, ChunkedFile], weight: float, reading: Reading
) -> Iterator[Log]:
    known, spacing = InferredFormat(), weight / SAMPLED_CHUNKS
    samples = {name: some for name, file in files.items() if (some := file.sample(spacing))}
    with collecting_warnings(silent=True):  # each part gives its own
        whole = assemble(_tables(members, files, samples, set(), reading), reading, known)
    if shape := whole.inferred.get("shape"):
        raise RecfwError(
            f"A table of the shape {shape} is read whole, and this is beyond the memory limit; "
            "raise --memory, or export one event per row."
        )
    names = set(whole.rows["file"].unique())
    logs = {name: file for name, file in files.items() if name in names or name not in samples}
    reading = replace(reading, shape="rows")
    reading = replace(reading, date_format=reading.date_format or whole.inferred.get("date_format"))
    whole = replace(whole, rows=whole.rows.clear())
    for number, spans in enumerate(_parts(list(logs.values()))):
        chunks = {span.file.member.name: span.chunks for span in spans}
        log = assemble(_tables(members, files, chunks, set(logs), reading), reading, known)
        # The rows of a log that is read whole, such as a workbook, go with the first part.
        is_own = [~pl.col("file").cast(pl.String).is_in(list(logs))] if number == 0 else []
        for span in spans:
            is_own += [
                (pl.col("file") == span.file.member.name) & pl.col("line").is_between(*span.lines)
            ]
        log = replace(log, rows=log.rows.filter(pl.any_horizontal(is_own)))
        del chunks, spans
        yield replace(log, notes=whole.notes, inferred=whole.inferred)


def _tables(
    members: Members,
    files: dict[str, ChunkedFile],
    chunks: dict[str, list[Chunk]],
    skipped: set[str],
    reading: Reading,
) -> Tables:
    """Those chunks, and the whole of every other file that is not `skipped`."""
    found = []
    for member, file in members:
        if member.name in chunks:
            found.append((files[member.name].table(chunks[member.name]), file))
        elif member.name not in skipped:
            found += [(table, file) for table in read_tables(member, reading, None)]
    return found


def _parts(files: Sequence[ChunkedFile]) -> Iterator[list[Span]]:
    """Spans that together are as large as a block."""
    spans, room = list[Span](), float(block_events())
    for file in files:
        first = None
        for chunk in file.chunks():
            is_new, first = first is None, first or chunk
            around = [] if is_new else [first, spans[-1].own[-1]]
            if room <= 0:
                spans[-1].around += [] if is_new else [chunk]
                yield spans
                spans, room, is_new = [], block_events(), True
            if is_new:
                spans.append(Span(file, [], around))
            spans[-1].own.append(chunk)
            room -= chunk.weight
    yield spans
