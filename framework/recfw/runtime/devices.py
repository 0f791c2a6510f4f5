"""Decides whether a piece of work goes to a CUDA device."""

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

from recfw.errors import RecfwError, warn

Device: TypeAlias = Literal["auto", "cpu", "cuda"]
MIN_GPU_OPERATIONS = 1e10  # a CPU is done with fewer before a GPU has the data
MIN_IMPORT_OPERATIONS = 1e12  # and with fewer than these before torch is imported

_current: ContextVar[Device] = ContextVar("device", default="auto")


def run_on[T](device: Device, work: Callable[[], T]) -> T:
    """Call `work` with this device setting. Under "auto", a CUDA failure repeats it on the CPU."""
    try:
        with on_device(device):
            return work()
    except RuntimeError as error:
        if device == "cpu" or not re.search(r"(?i)cuda|cudnn|cublas|cusolver", str(error)):
            raise
        if device == "cuda":
            raise RecfwError(f"{_failure(error)}; choose --device cpu or auto.") from error
        warn(f"{_failure(error)}, so the work goes on on the CPU.")
    with on_device("cpu"):
        return work()


@contextmanager
def on_device(device: Device) -> Iterator[None]:
    """Set the device for the code inside. `score` has no context argument that could carry it."""
    if device == "cuda" and not _gpu():
        raise RecfwError("There is no CUDA device that torch can use; choose --device cpu or auto.")
    token = _current.set(device)
    try:
        yield
    finally:
        _current.reset(token)


def current_device() -> Device:
    return _current.get()


def gpu_for(operations: float) -> Any:
    """The torch device for this many floating-point operations, or None for the CPU."""
    least = MIN_GPU_OPERATIONS if "torch" in sys.modules else MIN_IMPORT_OPERATIONS
    return _gpu() if _current.get() != "cpu" and operations >= least else None


@cache
def _gpu() -> Any:
    try:  # the driver is far quicker to look for than torch is to import
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    if not find_spec("torch"):
        return None
    import torch

    if not torch.cuda.is_available():
        return None
    try:  # a device is "available" even if it is full, or too old or new for this build
        (torch.ones(1, device="cuda") + 1).item()
    except RuntimeError as error:
        warn(f"{_failure(error)}, so it is not used.")
        return None
    return torch.device("cuda")


def _failure(error: RuntimeError) -> str:
    first_sentence = re.split(r"\n|\. ", str(error))[0]
    return f"The CUDA device failed ({first_sentence})"
