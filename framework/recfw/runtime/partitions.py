"""One value for each block of users: here, in temporary files, or with a cluster's workers."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from recfw.runtime.cluster import current_client, fetch_all, keep_all, scatter
from recfw.runtime.threads import prefetched


@dataclass(frozen=True)
class Reader:
    """Reads a value when it is needed: on a worker if it `is_shared`, or else on this machine."""

    read: Callable[[], Any]
    is_shared: bool = False


@dataclass(frozen=True)
class Partitions[T]:
    """A value for each block of users, of which a process holds only one or two at a time.

    A function that is given here may run on another machine, so it must not change its arguments,
    and should refer to no more than it needs. Data in memory is one partition, at no extra cost.

    Attributes:
        handles: What stands for each value, wherever that is.
        in_memory: Whether the handles are the values themselves.
        prepare: What is done with each value that was read, before any function gets it.
    """

    handles: Sequence[Any]
    in_memory: bool = False
    prepare: Callable[[Any], T] | None = None

    def __len__(self) -> int:
        return len(self.handles)

    def numbers(self) -> Partitions[int]:
        """Each partition's number, as one of the `others` of a call."""
        numbers = range(len(self))
        return Partitions(numbers if self.in_memory else [(n,) for n in numbers], self.in_memory)

    def results[R](self, function: Callable[..., R], *others: Partitions[Any]) -> Iterator[R]:
        """Yield the function's result for each partition, in order.

        Args:
            function: Takes the partition's value, and then those of the others.
            *others: Partitions of the same blocks.
        """
        return self._results(function, self._zipped(others))

    def sum[R](self, function: Callable[..., R], *others: Partitions[Any]) -> R:
        """The sum of those results. Tuples are added element by element.

        Args:
            function, *others: As for `results`.
        """
        results = self.results(function, *others)
        total = next(results)
        for number, result in enumerate(results):
            # The first result may not be ours to change.
            total = _added(total, result, in_place=number > 0)
        return total

    def map[R](self, function: Callable[..., R], *others: Partitions[Any]) -> Partitions[R]:
        """Keep each result with its block, for further passes.

        Args:
            function: As for `results`. It returns an array, a CSR matrix or a tuple of those.
            *others: As for `results`.
        """
        return self._kept(function, self._zipped(others))

    def regroup[R](
        self, cuts: Sequence[Callable[[T], Any]], join: Callable[..., R]
    ) -> Partitions[R]:
        """Partition the same data another way, as by items. These must come from `map`.

        Args:
            cuts: For each new partition, a function that takes its piece from an old one.
            join: Takes all the pieces of a new partition, and returns its value.
        """
        return self._kept(join, (self.map(cut).handles for cut in cuts))

    def crossed[R](self, function: Callable[[T, Any], R], other: Partitions[Any]) -> Iterator[R]:
        """Yield the function's result for each of these partitions with each of the other's.

        Args:
            function: Takes the two values.
            other: Partitions from `map` or `regroup`. They change fastest.
        """
        return self._results(function, ([a, b] for a in self.handles for b in other.handles))

    def _zipped(self, others: Sequence[Self]) -> Iterable[Sequence[Any]]:
        return zip(self.handles, *(other.handles for other in others), strict=True)

    def _values(self, jobs: Iterable[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
        values = (_call(lambda *read: read, self.prepare, *job) for job in jobs)
        return prefetched(values) if self.prepare else values

    def _results(self, function: Callable[..., Any], jobs: Iterable[Sequence[Any]]) -> Any:
        if self.in_memory:
            return (function(*job) for job in jobs)
        if current_client() is None:
            return starmap(function, self._values(jobs))
        work = partial(_call, function, self.prepare)
        return fetch_all(work, (list(map(_sendable, job)) for job in jobs))

    def _kept(self, function: Callable[..., Any], jobs: Iterable[Sequence[Any]]) -> Partitions[Any]:
        if self.in_memory:
            return Partitions([function(*job) for job in jobs], True)
        if current_client() is None:
            spill = partial(_Spilled.of, folder=TemporaryDirectory(prefix="recfw-"))
            return Partitions(list(map(spill, map(_packed, self._results(function, jobs)))))
        work = partial(_packed_call, function, self.prepare)
        # The scheduler would keep a job's bytes as long as its result, so a block goes around it.
        sent = (
            [scatter(p, number) if isinstance(p, tuple) else p for p in map(_sendable, job)]
            for number, job in enumerate(jobs)
        )
        return Partitions(keep_all(work, sent))


@dataclass(frozen=True)
class _Spilled:
    """Packed arrays in files. Their folder is removed with the last of its values."""

    files: list[list[Path]]
    folder: TemporaryDirectory[str]

    @classmethod
    def of(cls, packed: list[list[Any]], folder: TemporaryDirectory[str]) -> Self:
        files = [[Path(folder.name, f"{uuid.uuid4().hex}.npy") for _ in part] for part in packed]
        for paths, arrays in zip(files, packed, strict=True):
            for path, array in zip(paths, arrays, strict=True):
                np.save(path, array, allow_pickle=False)
        return cls(files, folder)

    def read(self) -> list[list[Any]]:
        return [[np.asarray(np.load(path, mmap_mode="c")) for path in part] for part in self.files]


def _sendable(handle: Any) -> Any:
    return (handle.read(),) if isinstance(handle, Reader) and not handle.is_shared else handle


def _call(function: Callable[..., Any], prepare: Any, first: Any, *others: Any) -> Any:
    return function(prepare(_value(first)) if prepare else _value(first), *map(_value, others))


def _value(handle: Any) -> Any:
    match handle:
        case Reader():
            return handle.read()
        case tuple([sent]):
            return sent
        case _Spilled():
            return _value(handle.read())
    parts = [csr_array(tuple(p[:3]), tuple(p[3])) if len(p) > 1 else p[0] for p in handle]
    return tuple(parts) if len(parts) > 1 else parts[0]


def _packed_call(function: Callable[..., Any], *arguments: Any) -> list[list[Any]]:
    return _packed(_call(function, *arguments))


def _packed(value: Any) -> list[list[Any]]:
    """As plain arrays, which NumPy can save and whose size Dask can tell."""
    return [
        [p] if isinstance(p, np.ndarray) else [p.data, p.indices, p.indptr, np.array(p.shape)]
        for p in (value if isinstance(value, tuple) else [value])
    ]


def _added(total: Any, part: Any, in_place: bool) -> Any:
    if isinstance(total, tuple):
        return tuple(_added(*pair, in_place) for pair in zip(total, part, strict=True))
    if in_place and isinstance(total, np.ndarray) and total.dtype == part.dtype:
        return np.add(total, part, out=total)
    return total + part
