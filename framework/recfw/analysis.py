"""Analyses: plugins that turn a data set into tables, such as a paper's reproduction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl

from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.ingest.loading import load
from recfw.plugins.options import create
from recfw.plugins.registry import registry
from recfw.roles.stages import Context
from recfw.runtime.cluster import Progress, no_progress
from recfw.runtime.devices import Device


@dataclass(frozen=True)
class Findings:
    """Tables by name, the main one first, with figures to track and sentences to show.

    `per_user` names the table with a row for each user, which is written but not tracked.
    """

    frames: dict[str, pl.DataFrame]
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    per_user: str | None = None


class Analysis(Protocol):
    """May declare `needs`, the event columns that it cannot work without.

    A field named `options` receives the settings for the plugins that it runs.
    """

    def run(self, data: Dataset, context: Context) -> Findings: ...


def analyze(
    name: str,
    data: Any,
    options: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    device: Device = "auto",
    progress: Progress = no_progress,
) -> Findings:
    """Run a registered analysis. `options` are its fields, without a prefix."""
    if "analysis" not in registry().get(name).roles:
        raise RecfwError(f"{name} is not an analysis; `recfw plugins` lists them.")
    analysis, data = create(name, options), load(data)
    data.require(getattr(analysis, "needs", ()), name)
    return analysis.run(data, Context(data, seed, progress=progress, device=device))
