"""Runs each library in a process and an environment of its own, which is set up on first use.

RECFW_PEER_PYTHON names the interpreter for the rivals that need an old one (python3.11).
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD
from tasks import task

JOBS = Path(__file__).parent / "others"
OLD_PYTHON = os.environ.get("RECFW_PEER_PYTHON", "python3.11")
PACKAGES = {
    "classic": "implicit irspack similaripy rusket sansa scikit-surprise myfm cmfrec setuptools<80"
    " fastapi uvicorn[standard] pandas pyarrow",
    "lenskit": "lenskit",
    "rectools": "rectools[torch] ranx pyarrow<18",
    "lifetimes": "lifetimes numpy<2 pandas<3 pyarrow<18",
    "recpack": "recpack scipy<1.13 pyarrow<18",
    "recbole": "recbole numpy<2 pandas<3 scipy<1.13 pyarrow<18 setuptools<80",
}
# Takes a job, a task, how often to run it, and settings. Gives the best seconds and the result.
Worker = Callable[[str, str, int, dict], tuple[float, Path]]


def python_of(environment: str) -> Path:
    if environment == "recfw":
        return Path(sys.executable)
    home = BUILD / "peers" / environment
    python = home / "bin" / "python"
    if not (home / "ready").exists():
        base = sys.executable if environment == "lenskit" else OLD_PYTHON
        subprocess.check_call([base, "-m", "venv", home])
        install = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
        pins = ["--constraint", JOBS / "constraints.txt"]
        subprocess.check_call([*install, *pins, *PACKAGES[environment].split()])
        (home / "ready").touch()
    return python


@contextmanager
def worker(environment: str) -> Iterator[Worker]:
    """A process that runs the jobs of `others/<environment>_jobs.py`."""
    command = [python_of(environment), JOBS / f"{environment}_jobs.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    log = BUILD / f"{environment}.log"

    def run(job: str, name: str, runs: int, settings: dict) -> tuple[float, Path]:
        result = task(name) / f"result-{environment}.parquet"
        request = [job, str(task(name)), str(result), runs, settings]
        print(json.dumps(request), file=process.stdin, flush=True)
        if not (reply := process.stdout.readline()):
            sys.exit(f"{job} failed with {settings}; see {log}.")
        return float(reply), result

    with log.open("w") as errors, subprocess.Popen(command, stderr=errors, **pipes) as process:
        yield run


def run_peer(environment: str, job: str, name: str, /, **settings: object) -> tuple[float, Path]:
    """The best seconds of three runs after a warm-up, as `harness.best_of` takes ours."""
    with worker(environment) as run:
        run(job, name, 1, settings)
        return run(job, name, 3, settings)
