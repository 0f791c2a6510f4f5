"""Stops where a source can be read in several ways, and offers those that work on a sample."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import recfw
from recfw import AmbiguousReading, Dataset, Log, Reading, RecfwError
from recfw.errors import collecting_warnings

MAX_OFFERS, MAX_TRIALS, MAX_DEPTH = 8, 12, 3
Choice = Mapping[str, Any]  # reading options to add


class Ambiguity(RecfwError):
    """A source can be read in several ways. `choices` would each settle it, the likeliest first."""

    def __init__(self, message: str, choices: Sequence[Choice] = ()) -> None:
        super().__init__(message)
        self.choices = choices


def column_choice(**columns: str) -> Choice:
    """The choice that gives these roles to these columns."""
    return {"columns": {role: " ".join(name.split()) for role, name in columns.items()}}


def with_tried_choices(
    ambiguity: Ambiguity, reading: Reading, read_sample: Callable[[Reading], Log], is_whole: bool
) -> RecfwError:
    """The error to show: its message, and a line for each choice that the sample can be read by.

    Args:
        ambiguity: What stopped the reading.
        reading: The options that were given.
        read_sample: Reads the sample with other options.
        is_whole: Whether the sample is all of the source.
    """
    with collecting_warnings(silent=True):
        tried = list(islice(_tried(ambiguity, {}, reading, read_sample, MAX_DEPTH), MAX_TRIALS))
    offers = [(choice, data) for choice, data in tried if isinstance(data, Dataset)][:MAX_OFFERS]
    cause = " ".join(str(ambiguity).splitlines())
    if not offers:
        return RecfwError(f"{cause} With {_flags(tried[0][0])}: {tried[0][1]}" if tried else cause)
    scope = "" if is_whole else "in a sample: "
    lines = [f"{_flags(choice)}  # {scope}{_outcome(data)}" for choice, data in offers]
    advice = "Add one of these:" if len(lines) > 1 else "If this is right, add it:"
    return AmbiguousReading("\n".join([f"{cause} {advice}", *lines]), [c for c, _ in offers])


def _tried(
    ambiguity: Ambiguity,
    earlier: Choice,
    reading: Reading,
    read_sample: Callable[[Reading], Log],
    depth: int,
) -> Iterator[tuple[Choice, Dataset | RecfwError]]:
    """Each choice, with any further ones that it turns out to need, and what it gives."""
    for choice in ambiguity.choices:
        both = _merged(earlier, choice)
        changed = replace(reading, **_merged({"columns": reading.columns}, both))
        try:
            data = recfw.load(read_sample(changed), unrated=reading.unrated, keep=reading.keep)
        except Ambiguity as further:
            if depth > 1 and both != earlier:
                yield from _tried(further, both, reading, read_sample, depth - 1)
        except RecfwError as error:
            yield both, error
        else:
            yield both, data


def _merged(first: Choice, second: Choice) -> dict[str, Any]:
    columns = {**first.get("columns", {}), **second.get("columns", {})}
    return {**first, **second} | ({"columns": columns} if columns else {})


def _flags(choice: Choice) -> str:
    flags = []
    for name, value in choice.items():
        if name == "columns":
            flags += [f"--column {role}={shlex.quote(column)}" for role, column in value.items()]
        else:
            flags.append(f"--{name.replace('_', '-')} {shlex.quote(str(value))}")
    return " ".join(flags)


def _outcome(data: Dataset) -> str:
    summary = data.summary()
    parts = [f"{len(data):,} events", f"{summary['users']:,} users", f"{summary['items']:,} items"]
    if data.has_ratings:
        parts.append("ratings from {:g} to {:g}".format(*data.scale))
    if "price" in data.events:
        parts.append(f"revenue {data.spend.sum():,.2f}")
    if "timestamp" in data.events:
        parts.append("{:%Y-%m-%d} to {:%Y-%m-%d}".format(*data.events["timestamp"].gather([0, -1])))
    if dropped := sum(summary["dropped"].values()):
        parts.append(f"{dropped:,} rows dropped")
    return ", ".join(parts)
