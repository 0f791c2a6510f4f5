"""Runs a library's jobs in its own environment: one request in each line of JSON, and one reply.

A job takes a task's folder and settings, prepares its inputs, and returns the function to time.
That returns the result's frame, or a function that makes it after the clock has stopped.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

MAX_SECONDS = 15  # after which a job is not repeated


class Timed(NamedTuple):
    """A result with its own seconds, such as a checkpoint of a longer run."""

    result: Any
    seconds: float


def main(jobs):
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # for what the libraries print
    for line in sys.stdin:
        name, folder, path, runs, settings = json.loads(line)
        work, times = jobs[name](Path(folder), **settings), []
        while len(times) < runs and sum(times) < MAX_SECONDS:
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
        if isinstance(result, Timed):
            result, times = result.result, [result.seconds]
        (result() if callable(result) else result).to_parquet(path)
        print(min(times), file=replies, flush=True)
