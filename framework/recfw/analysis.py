"""Runs an analysis plugin."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from recfw.data.wording import sample_words
from recfw.errors import warn
from recfw.ingest.loading import in_memory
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
        data: A data set, `Blocks`, or anything that `load_or_open` reads.
        options: Its options, without the plugin's name in front.
        seed: The seed for every random number.
        device: "auto", "cpu" or "cuda".
        progress: Called with a short text at each step.
    """
    analysis, data = create(name, options, role="analysis"), in_memory(data)
    data.require(Capabilities(analysis).needs, name)
    context = Context(data, seed, progress=progress, device=device)
    findings = run_on(device, lambda: analysis.run(data, context))
    if not data.is_sample or Capabilities(analysis).learns_in_blocks:
        return findings
    note = f"The data is beyond the memory limit, so this covers only {sample_words(data)}."
    warn(note)
    sections = [replace(one, notes=[note, *one.notes]) for one in findings.sections]
    return replace(findings, notes=[note, *findings.notes], sections=sections)
