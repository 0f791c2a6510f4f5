"""Runs one job inside a peer's environment, and prints its best time after a warm-up."""

import json
import sys
import time
from pathlib import Path


def main(jobs):
    """A job reads its task, untimed, and returns the function to time, which returns a frame."""
    name, folder, result, settings = sys.argv[1:]
    settings = json.loads(settings)
    runs, warm_up = settings.pop("runs", 2), settings.pop("warm_up", True)
    work = jobs[name](Path(folder), **settings)
    if warm_up:
        work()
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        frame = work()
        times.append(time.perf_counter() - started)
    (frame() if callable(frame) else frame).to_parquet(result)
    print("\n", min(times))
