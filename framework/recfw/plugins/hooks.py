"""The pluggy hooks. All but `recfw_run_finished` only register, and must import nothing heavy."""

from dataclasses import dataclass, field
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("recfw")
hookimpl = pluggy.HookimplMarker("recfw")


@dataclass(frozen=True)
class Spec:
    """A plugin's name, the `module:Class` to import once it is selected, and one line about it."""

    name: str
    target: str
    summary: str


@dataclass(frozen=True)
class Run:
    """What a finished command leaves for trackers. `artifacts` maps file names to their text, and
    `model` is the folder of a saved model that is to be logged."""

    command: str
    name: str
    parameters: dict[str, Any]
    metrics: dict[str, float]
    seconds: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    artifacts: dict[str, str] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    model: str | None = None
    children: "list[Run]" = field(default_factory=list)


ROLE_HOOKS = {
    "loader": "recfw_loaders",
    "segmenter": "recfw_segmenters",
    "reducer": "recfw_reducers",
    "similarity": "recfw_similarities",
    "ranker": "recfw_rankers",
    "evaluator": "recfw_evaluators",
    "analysis": "recfw_analyses",
    "preset": "recfw_presets",
}


@hookspec
def recfw_loaders() -> list[Spec]:
    """Register classes that turn a source into a table of events."""
    raise NotImplementedError


@hookspec
def recfw_segmenters() -> list[Spec]:
    """Register classes that assign users to segments."""
    raise NotImplementedError


@hookspec
def recfw_reducers() -> list[Spec]:
    """Register classes that turn histories into vectors."""
    raise NotImplementedError


@hookspec
def recfw_similarities() -> list[Spec]:
    """Register classes that compare two sets of rows."""
    raise NotImplementedError


@hookspec
def recfw_rankers() -> list[Spec]:
    """Register classes that score items for queries."""
    raise NotImplementedError


@hookspec
def recfw_evaluators() -> list[Spec]:
    """Register classes that measure results against held-out events."""
    raise NotImplementedError


@hookspec
def recfw_analyses() -> list[Spec]:
    """Register classes that turn a data set into named tables and metrics."""
    raise NotImplementedError


@hookspec
def recfw_presets() -> list[Spec]:
    """Register export layouts. Each target is a `recfw_loaders.Preset` value."""
    raise NotImplementedError


@hookspec
def recfw_run_finished(run: Run) -> None:
    """Record a finished run. A failure here becomes a warning and never costs the result."""
