"""Records runs in MLflow."""

import atexit
import logging
import os
import re
import time
from contextlib import nullcontext
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock

from recfw import Run

EXPERIMENT = "recfw"
MAX_PARAMETER_LENGTH = 6_000

# MLflow's ids for the runs that were logged before their command ended, by `Run.id`.
_started: dict[str, str] = {}


def track(run: Run) -> None:
    _log(*_connect(), run, {})
    for done in (run, *run.children):
        _started.pop(done.id, None)


def track_child(run: Run, child: Run) -> None:
    client, experiment = _connect()
    if run.id not in _started:
        _started[run.id] = _create(client, experiment, run, {})
        atexit.register(_mark_if_interrupted, client, run.id)
    _started[child.id] = _log(client, experiment, child, {"mlflow.parentRunId": _started[run.id]})


def _mark_if_interrupted(client: Any, key: str) -> None:
    if key in _started:
        client.set_terminated(_started[key], "KILLED")


def _connect() -> tuple[Any, str]:
    """The client, and the experiment's id."""
    # MLflow reports usage to its makers unless told otherwise before the import.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", logging.getLevelName(logging.ERROR))
    # By default it would retry a server that is down for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
    from mlflow import MlflowClient

    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path.cwd() / 'mlflow.db'}"
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    # Two processes that create the database or the experiment at once would crash.
    local = uri.startswith("sqlite:///")
    with FileLock(uri.removeprefix("sqlite:///") + ".lock") if local else nullcontext():
        client = MlflowClient(uri)
        # A deleted experiment keeps its name, and restoring it would bring its runs back.
        for free in chain([name], (f"{name}-{number}" for number in count(2))):
            if (
                not (known := client.get_experiment_by_name(free))
                or known.lifecycle_stage == "active"
            ):
                break
        return client, known.experiment_id if known else client.create_experiment(free)


def _create(client: Any, experiment: str, run: Run, parent: dict[str, str]) -> str:
    started = int((time.time() - run.seconds.get("total", 0)) * 1000)
    tags = parent | {"command": run.command}
    return str(client.create_run(experiment, started, tags, run.name).info.run_id)


def _log(client: Any, experiment: str, run: Run, parent: dict[str, str]) -> str:
    from mlflow.entities import Metric, Param, RunTag

    run_id = _started.get(run.id) or _create(client, experiment, run, parent)
    now, main = int(time.time() * 1000), {name: run.metrics[name] for name in run.main}
    # MLflow sorts metrics by name, so a numbered copy is what puts the main ones first.
    metrics = {f"{place}_{name}": value for place, (name, value) in enumerate(main.items(), 1)}
    metrics |= run.metrics | {f"seconds.{step}": value for step, value in run.seconds.items()}
    tags = {f"version.{package}": version for package, version in run.versions.items()}
    if main:
        tags["mlflow.note.content"] = ", ".join(f"{k} {value:.4f}" for k, value in main.items())
    client.log_batch(
        run_id,
        [Metric(_allowed(key), value, now, 0) for key, value in metrics.items()],
        [
            Param(_allowed(key), str(value)[:MAX_PARAMETER_LENGTH])
            for key, value in run.parameters.items()
        ],
        [RunTag(key, value) for key, value in tags.items()],
    )
    for key, values in run.curves.items():
        client.log_batch(
            run_id,
            [Metric(_allowed(key), value, now, step) for step, value in enumerate(values, 1)],
        )
    for file, text in run.artifacts.items():
        client.log_text(run_id, text, file)
    if run.model:
        _log_model(client, run_id, run.model)
    for child in run.children:
        if child.id not in _started:
            _log(client, experiment, child, {"mlflow.parentRunId": run_id})
    client.set_terminated(run_id, end_time=now)
    return run_id


def _log_model(client: Any, run_id: str, folder: str) -> None:
    import mlflow
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    ids = AnyType()  # numbers as well as text
    inputs = Schema([ColSpec(ids, "user"), ColSpec(ids, "item", required=False)])
    signature = mlflow.models.ModelSignature(
        inputs, params=ParamSchema([ParamSpec("k", "long", 10)])
    )
    mlflow.set_tracking_uri(client.tracking_uri)
    with mlflow.start_run(run_id):
        mlflow.pyfunc.log_model(
            name="model",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": folder},
            signature=signature,
            pip_requirements=[],  # recfw's name must not be installed from PyPI
        )


def _allowed(key: str) -> str:
    """One character that MLflow refuses, such as @, would lose the whole batch."""
    return re.sub(r"[^\w.\- ]", "_", key.replace("@", "_at_"))[:250]
