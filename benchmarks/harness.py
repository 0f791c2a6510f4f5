"""What the benchmarks share: timing, synthetic data, and the rows of a comparison."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import recfw
from sources import ROOT

BUILD = ROOT / "build"


def best_of(runs: int, job: Callable[[], object]) -> tuple[float, object]:
    """The shortest time after one warm-up, and the job's result."""
    result, times = job(), []
    for _ in range(runs):
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return min(times), result


class Measured(NamedTuple):
    seconds: float
    memory: float  # the peak, in gigabytes
    output: str


def measured(command: list[object], folder: Path | str) -> Measured:
    # A child inherits its parent's peak memory, so a small process stands between.
    probe = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.check_call(sys.argv[1:]);"
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)[2])"
    )
    arguments = [sys.executable, "-c", probe, *map(str, command)]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Measured(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, output)


def recfw_command(*arguments: object) -> list[object]:
    return [Path(sys.executable).with_name("recfw"), *arguments]


def synthetic_files(
    kind: str, users: int, items: int, events: int, suffix: str, tastes: int = 6
) -> tuple[Path, Path]:
    """A log and its item table, written on first use."""
    name = f"{kind}-{users}-{items}-{events}-{tastes}"
    log, table = BUILD / f"{name}{suffix}", BUILD / f"{name}-items.parquet"
    if not (log.exists() and table.exists()):
        BUILD.mkdir(exist_ok=True)
        sizes = {"users": users, "items": items, "events": events, "tastes": tastes, "kind": kind}
        data = recfw.load("synthetic", options={f"synthetic.{k}": v for k, v in sizes.items()})
        if suffix == ".csv":
            data.frame().write_csv(log, datetime_format="%Y-%m-%d %H:%M:%S")
        else:
            data.frame().write_parquet(log)
        data.items.table.write_parquet(table)
    return log, table


class Run(NamedTuple):
    seconds: float
    quality: float | str = ""
    library: str = "recfw"


def beside(job: str, pairs: Iterable[tuple[Run, Run]], aim: float) -> dict[str, object]:
    """A row from our run beside each rival's. The rival with the lowest ratio takes it."""
    (ratio, own, rival), *others = sorted((b.seconds / a.seconds, a, b) for a, b in pairs)
    return {
        "Job": job,
        "Seconds": float(f"{own.seconds:.3g}"),
        "Quality": own.quality,
        "Rival": rival.library,
        "Its seconds": float(f"{rival.seconds:.3g}"),
        "Its quality": rival.quality,
        "Ratio": float(f"{ratio:.3g}"),
        "Aim": f"{aim:g}{'' if ratio >= aim else ', missed'}",
        "Other rivals": ", ".join(f"{run.library} {ratio:.3g}" for ratio, _, run in others),
    }
