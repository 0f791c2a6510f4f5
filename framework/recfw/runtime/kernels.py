"""Compiles hot loops with numba, on first use, and caches the result on disk."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np

# No kernel is passed around as a C function, and that wrapper takes time to compile.
FLAGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
COMPILING = "Compiling for this machine, which takes some seconds. Later runs reuse the result."

_dispatchers = set[Any]()


class Kernel:
    """Imports numba on the first call, so that a command that runs no kernel never pays for it."""

    def __init__(self, function: Callable[..., Any], **flags: Any) -> None:
        self.function, self._flags = cast(FunctionType, function), flags
        self.__module__, self.__doc__ = function.__module__, function.__doc__

    def __reduce__(self) -> str:
        """A worker on a cluster finds its own compiled copy by name."""
        return self.function.__qualname__

    @cached_property
    def compiled(self) -> Any:
        import numba

        _announce_compiling()
        # numba builds callees and constants into a kernel, but notices only changes to the
        # kernel's own file. It names cache files after the function, so the digest goes there.
        code, names, closure = (
            self.function.__code__,
            self.function.__globals__,
            self.function.__closure__,
        )
        function = FunctionType(code, names, None, self.function.__defaults__, closure)
        function.__qualname__ = f"{self.function.__qualname__}_{self._digest()}"
        compiled = numba.njit(**FLAGS, **self._flags)(function)
        with suppress(RuntimeError):  # where no folder is writable
            compiled.enable_caching()
        _dispatchers.add(compiled)
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    def _digest(self, callers: tuple[Kernel, ...] = ()) -> str:
        """A hash of this kernel's code and flags, and of the kernels and constants that it uses."""
        codes = list(_nested_code(self.function.__code__))
        parts: list[object] = [sorted(self._flags.get("fastmath", ()))]
        for code in codes:
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            parts += [code.co_code, code.co_names, constants]
        for value in _globals_used(self.function, [n for code in codes for n in code.co_names]):
            if isinstance(value, Kernel) and value not in (self, *callers):
                parts.append(value._digest((self, *callers)))
            elif isinstance(value, np.ndarray):
                parts.append(value.tobytes())
            elif isinstance(value, int | float | str | tuple | np.generic):
                parts.append(value)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function with numba. It releases the GIL, so `in_parallel` can run it."""
    return cast(Function, Kernel(function))


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets dot products use vector instructions."""
    return cast(Function, Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"}))


@cache
def _announce_compiling() -> None:
    """Say so once when a kernel is not in the cache, since the run then stands still."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        is_said = False

        def on_start(self, started: Any) -> None:
            if not self.is_said and started.data["dispatcher"] in _dispatchers:
                self.is_said = True
                logging.getLogger("recfw").warning(COMPILING)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _globals_used(function: FunctionType, names: list[str]) -> Iterator[object]:
    """The globals with these names, and the attributes with these names of any module among
    them."""
    for value in map(function.__globals__.get, names):
        yield from map(vars(value).get, names) if isinstance(value, ModuleType) else [value]
