"""Decides whether a piece of work goes to a CUDA device."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

from recfw.errors import RecfwError

Device: TypeAlias = Literal["auto", "cpu", "cuda"]
LEAST_OPERATIONS = 1e10  # a CPU is done with fewer before a GPU has the data

_chosen: ContextVar[Device] = ContextVar("device", default="auto")


@contextmanager
def on_device(choice: Device) -> Iterator[None]:
    """The choice for the fitting and scoring inside. `score` has no context that could carry it."""
    if choice == "cuda" and not _gpu():
        raise RecfwError("There is no CUDA device that torch can use; choose --device cpu or auto.")
    token = _chosen.set(choice)
    try:
        yield
    finally:
        _chosen.reset(token)


def current_device() -> Device:
    return _chosen.get()


def gpu_for(operations: float) -> Any:
    """The torch device for this many floating-point operations, or None for the CPU."""
    return _gpu() if _chosen.get() != "cpu" and operations >= LEAST_OPERATIONS else None


@cache
def _gpu() -> Any:
    try:  # the driver is far quicker to look for than torch is to import
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    if not find_spec("torch"):
        return None
    import torch

    return torch.device("cuda") if torch.cuda.is_available() else None
