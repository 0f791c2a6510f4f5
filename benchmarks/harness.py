"""What the benchmarks share: tasks, peers in their own environments, data and timing.

Set RECFW_SHARED to the folder that holds `yardstick.py` and its `data/` (default: ../shared), and
RECFW_PEER_PYTHON to the interpreter for the peers, some of which need an old one (python3.11).
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

import recfw

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("RECFW_SHARED", ROOT.parent / "shared"))
BUILD = ROOT / "build"
PEER_PYTHON = os.environ.get("RECFW_PEER_PYTHON", "python3.11")
PEERS = {
    "lenskit": ["lenskit"],
    "classic": [
        "implicit",
        "irspack",
        "scikit-surprise",
        "myfm",
        "setuptools<80",
        "fastapi",
        "uvicorn[standard]",
        "pyarrow",
    ],
    "rectools": ["rectools[torch]", "ranx", "pyarrow<18"],
    "lifetimes": ["lifetimes", "numpy<2", "pandas<3", "pyarrow<18"],
    "recpack": ["recpack", "scipy<1.13", "pyarrow<18"],
    "recbole": ["recbole", "numpy<2", "pandas<3", "scipy<1.13", "pyarrow<18", "setuptools<80"],
}


def yardstick(*arguments: object) -> str:
    script = SHARED / "yardstick.py"
    if not script.exists():
        sys.exit(f"Skipped: there is no {script}; set RECFW_SHARED.")
    return subprocess.check_output([sys.executable, script, *map(str, arguments)], text=True)


def task(name: str) -> Path:
    """The folder with a yardstick task's inputs."""
    folder = BUILD / name
    if not (folder / "train.parquet").exists():
        yardstick("prepare", name, folder)
    return folder


def score(name: str, result: pl.DataFrame | Path) -> dict[str, float]:
    if isinstance(result, pl.DataFrame):
        result.write_parquet(path := task(name) / "result.parquet")
        result = path
    return json.loads(yardstick("score", name, result))


def best_of(runs: int, job: Callable[[], object]) -> tuple[float, object]:
    """The shortest time after one warm-up, and the job's result."""
    result, times = job(), []
    for _ in range(runs):
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return min(times), result


def peer_python(environment: str) -> Path:
    """The interpreter of a peer's environment, which is set up on first use."""
    home = BUILD / "peers" / environment
    python = home / "bin" / "python"
    if not (home / "ready").exists():
        subprocess.check_call([PEER_PYTHON, "-m", "venv", home])
        pins = ["--constraint", ROOT / "benchmarks" / "others" / "constraints.txt"]
        subprocess.check_call([python, "-m", "pip", "install", "-q", *pins, *PEERS[environment]])
        (home / "ready").touch()
    return python


def run_peer(environment: str, job: str, name: str, /, **settings: object) -> tuple[float, Path]:
    """Run a job of `others/<environment>_jobs.py` on a task: its best seconds and its result."""
    python = peer_python(environment)
    script = ROOT / "benchmarks" / "others" / f"{environment}_jobs.py"
    result = task(name) / "peer.parquet"
    arguments = [python, script, job, task(name), result, json.dumps(settings)]
    output = subprocess.check_output(arguments, text=True)
    return float(output.split()[-1]), result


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


def beside(job: str, own: tuple, theirs: tuple, aim: float | None) -> dict[str, object]:
    """A row of the peers' table, from our seconds and quality, and theirs with their name."""
    ratio = theirs[0] / own[0]
    return {
        "Job": job,
        "Seconds": float(f"{own[0]:.3g}"),
        "Quality": own[1],
        "Peer": theirs[2],
        "Its seconds": float(f"{theirs[0]:.3g}"),
        "Its quality": theirs[1],
        "Ratio": float(f"{ratio:.3g}"),
        "Aim": "" if aim is None else f"{aim:g}{'' if ratio >= aim else ', missed'}",
    }
