"""Reads a list of plugin names or instances as stages, each with its role, weight and options."""

import math
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from recfw.composition.plan import Stage, inputs_of
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, suggest
from recfw.plugins.options import checked, create, options_by_plugin
from recfw.plugins.registry import registry
from recfw.roles.stages import Context, Segmenter

ROLE_METHODS = {
    "segmenter": "assign",
    "reducer": "reduce",
    "similarity": "against",
    "ranker": "score",
}


def fit_segmenter(
    plugins: Any, options: Mapping[str, Any] | None, data: Dataset, context: Context
) -> Segmenter:
    """A fitted segmenter with no ranker after it, from a list such as "rfm,kmeans"."""
    stages = configure(parse(plugins), options)
    *earlier, last = stages
    if last.role != "segmenter" or list(inputs_of(last.uses, earlier)) != earlier:
        raise RecfwError("Segments need a segmenter, after a reducer or alone, as in rfm,kmeans.")
    for stage in stages:
        data.require(getattr(stage.plugin, "needs", ()), stage.name)
    for stage in earlier:
        context = replace(context, **{stage.role: stage.fit(data, context)})
    return last.fit(data, context)


def configure(
    stages: list[Stage], options: Mapping[str, Any] | None, also: Iterable[str] = ()
) -> list[Stage]:
    """The stages with their options set. An option for any other plugin is an error."""
    grouped, names = options_by_plugin(options), {*also, *(stage.name for stage in stages)}
    for stranger in grouped.keys() - names:
        raise RecfwError(
            f"An option is set for {stranger!r}, which is not among the plugins; "
            + suggest(stranger, names)
        )
    return [_configured(stage, grouped[stage.name]) for stage in stages]


def parse(plugins: Any) -> list[Stage]:
    entries = plugins.split(",") if isinstance(plugins, str) else plugins
    entries = entries if isinstance(entries, Sequence) else [entries]
    stages = [_stage(entry) for entry in entries if not isinstance(entry, str) or entry.strip()]
    if not stages:
        raise RecfwError("No plugins are given; name some, such as hdbscan,rsvd,pearson.")
    for position, (stage, after) in enumerate(zip(stages, [*stages[1:], None], strict=True)):
        feeds_the_next = after is not None and after.role in ("similarity", "segmenter")
        if hasattr(stage.plugin, "score") and not (stage.role == "reducer" and feeds_the_next):
            stages[position] = replace(stage, role="ranker")
        elif stage.weight != 1 and (after or stage.role != "similarity"):
            raise RecfwError(f"{stage.name} is a {stage.role}; only rankers take a weight.")
    return stages


def _stage(entry: Any) -> Stage:
    weight = 1.0
    if isinstance(entry, str):
        name, _, given = (part.strip() for part in entry.partition(":"))
        name, weight = name.lower(), _weight(given or "1")
        roles = registry().get(name).roles
        if not ROLE_METHODS.keys() & roles:
            raise RecfwError(f"{name} is not a stage of a pipeline; its role is {roles[0]}.")
        plugin = create(name)
    else:
        plugin = entry() if isinstance(entry, type) else entry
        known = registry().of(plugin)
        name = known.name if known else type(plugin).__name__.lower()
    for role, method in ROLE_METHODS.items():
        if hasattr(plugin, method):
            return Stage(name, role, plugin, weight)
    raise RecfwError(
        f"{name} cannot be a stage; give it one of {', '.join(ROLE_METHODS.values())}."
    )


def _weight(text: str) -> float:
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise RecfwError(f"{text!r} is no weight; write a positive number, as in popular:0.3.")
    return weight


def _configured(stage: Stage, options: Mapping[str, Any]) -> Stage:
    plugin = copy(stage.plugin)
    vars(plugin).update(checked(stage.name, type(plugin), options))
    return replace(stage, plugin=plugin)
