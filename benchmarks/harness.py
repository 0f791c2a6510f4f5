"""What the benchmarks share: tasks, peers in their own environments, timing and the report.

Set RECFW_SHARED to the folder that holds `yardstick.py` and its `data/` (default: ../shared).
"""

import json
import os
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from pathlib import Path

import polars as pl

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("RECFW_SHARED", ROOT.parent / "shared"))
BUILD = ROOT / "build"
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
    "rectools": ["rectools[torch]", "pyarrow<18"],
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
        venv.create(home, with_pip=True)
        pins = ["--constraint", ROOT / "benchmarks" / "peers" / "constraints.txt"]
        subprocess.check_call([python, "-m", "pip", "install", "-q", *pins, *PEERS[environment]])
        (home / "ready").touch()
    return python


def run_peer(environment: str, job: str, name: str, /, **settings: object) -> tuple[float, Path]:
    """Run a job of `peers/<environment>_jobs.py` on a task: its best seconds and its result."""
    python = peer_python(environment)
    script = ROOT / "benchmarks" / "peers" / f"{environment}_jobs.py"
    result = task(name) / "peer.parquet"
    arguments = [python, script, job, task(name), result, json.dumps(settings)]
    output = subprocess.check_output(arguments, text=True)
    return float(output.split()[-1]), result


def measured(command: list[object], folder: Path) -> tuple[float, float]:
    """A command's seconds and peak gigabytes."""
    # A child inherits its parent's peak memory, so a small process stands between.
    probe = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.check_call(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)[2])"
    )
    output = subprocess.check_output([sys.executable, "-c", probe, *map(str, command)], cwd=folder)
    seconds, peak = map(float, output.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def recfw_command(*arguments: object) -> list[object]:
    return [Path(sys.executable).with_name("recfw"), *arguments]


def report(rows: list[dict[str, object]]) -> str:
    """Print rows as a Markdown table, and return it."""
    cells = [
        [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row.values()]
        for row in rows
    ]
    header, *lines = (f"| {' | '.join(row)} |" for row in [list(rows[0]), *cells])
    print(table := "\n".join([header, "|---" * len(rows[0]) + "|", *lines]))
    return table
