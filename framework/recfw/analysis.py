"""Runs an analysis plugin."""

from collections.abc import Mapping
from typing import Any

from recfw.ingest.loading import load
from recfw.keywords import check_keywords
from recfw.plugins.options import create
from recfw.roles.analysis import Findings
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Context
from recfw.runtime.cluster import Progress, no_progress
from recfw.runtime.devices import Device, run_on


@check_keywords()
def analyze(
    name: str,
    data: Any,
    options: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    device: Device = "auto",
    progress: Progress = no_progress,
) -> Findings:
    """Run a registered analysis.

    Args:
        name: The analysis, such as "segments".
        data: A data set, or anything that `load` reads.
        options: Its options, without the plugin's name in front.
        seed: The seed for every random number.
        device: "auto", "cpu" or "cuda".
        progress: Called with a short text at each step.
    """
    analysis, data = create(name, options, role="analysis"), load(data)
    data.require(Capabilities(analysis).needs, name)
    return run_on(
        device, lambda: analysis.run(data, Context(data, seed, progress=progress, device=device))
    )
