"""Keeps libraries that bundle their own OpenMP runtimes out of one process on macOS.

There, torch, XGBoost and faiss each load one, and two of them can crash the process
(dmlc/xgboost#11500, pytorch/pytorch#149201). Linux and Windows are not affected.
"""

import sys
from collections.abc import Iterable

LIBRARIES = ("torch", "xgboost", "faiss")


def openmp_conflict(library: str, planned: Iterable[str] = ()) -> str | None:
    """The library that `library` must not be used with, if one is imported or `planned`."""
    if sys.platform != "darwin":
        return None
    in_use = {*sys.modules, *planned}
    return next((other for other in LIBRARIES if other != library and other in in_use), None)
