"""The exceptions and the warning that users read, and the wording of their messages."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice


class RecfwError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


class PluginError(RecfwError):
    """A plugin's own code failed. Its exception is the cause, and is shown with its traceback."""


class RecfwWarning(UserWarning):
    """The result stands, but the user should know something about it."""


def warn(message: str) -> None:
    """Issue a `RecfwWarning`."""
    warnings.warn(message, RecfwWarning, stacklevel=3)


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likely one, or all of them."""
    names = sorted(known)
    if close := get_close_matches(name.lower(), names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}." if names else "there are none."


def first_few(values: Iterable[object], limit: int = 3) -> str:
    """The first few values, for a message."""
    shown = [str(value)[:80] for value in islice(values, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional library: names the install command if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RecfwError(
            f"This needs {error.name}, which comes with the {extra!r} extra; "
            f"run pip install '.[{extra}]' in the recfw folder."
        ) from error
