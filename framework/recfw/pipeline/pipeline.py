"""The unfitted pipeline: plugin names or instances, their options, and the run's settings."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, get_args

from recfw.data.dataset import Dataset
from recfw.data.loading import load
from recfw.errors import RecfwError, suggest
from recfw.pipeline.model import Model
from recfw.pipeline.per_segment import PerSegment
from recfw.pipeline.plan import Stage, compose
from recfw.pipeline.roles import Context, Goal, Progress, silent
from recfw.plugins.options import by_plugin, checked, create, options_of
from recfw.plugins.registry import registry

ROLE_METHODS = {
    "segmenter": "assign",
    "reducer": "reduce",
    "similarity": "against",
    "ranker": "score",
}
IMPLIED_RANKER = "user-knn"


class Pipeline:
    """`Pipeline("hdbscan,rsvd,pearson", {"rsvd.rank": 64})`, or a list of names and instances.

    `goal` says what to optimize and how to split, and `repeats` lets lists hold items that the
    user has already seen.
    """

    def __init__(
        self,
        plugins: Any,
        options: Mapping[str, Any] | None = None,
        *,
        seed: int = 0,
        goal: Goal = "top",
        repeats: bool = False,
    ) -> None:
        if goal not in get_args(Goal):
            raise RecfwError(f"There is no goal {goal!r}; {suggest(goal, get_args(Goal))}")
        self.seed, self.goal, self.repeats = seed, goal, repeats
        if isinstance(plugins, str):
            plugins = plugins.split(",")
        stages = _stages(plugins if isinstance(plugins, Sequence) else [plugins])
        self.name = ",".join(s.name + (f":{s.weight:g}" if s.weight != 1 else "") for s in stages)
        if stages[-1].role == "similarity":
            stages.append(replace(_stage(IMPLIED_RANKER), weight=stages[-1].weight))
        if stages[-1].role != "ranker":
            raise RecfwError(
                f"{self.name} ends in a {stages[-1].role}, which recommends nothing; "
                f"add a similarity or a ranker, as in {self.name},pearson."
            )
        grouped = by_plugin(options)
        stages = [_configured(stage, grouped.get(stage.name, {})) for stage in stages]
        pooling = checked("per-segment", PerSegment, grouped.get("per-segment", {}))
        self.plan = compose(stages, PerSegment(**pooling))
        names = {stage.name for stage in self.plan.stages()}
        for stranger in grouped.keys() - names:
            raise RecfwError(
                f"An option is set for {stranger!r}, which is not in {self.name}; "
                + suggest(stranger, names)
            )

    def __repr__(self) -> str:
        return f"Pipeline({self.plan})"

    @property
    def options(self) -> dict[str, Any]:
        """Every option of every stage, defaults included."""
        return {
            f"{stage.name}.{name}": value
            for stage in self.plan.stages()
            for name, value in options_of(stage.plugin).items()
        }

    def check(self, data: Dataset) -> None:
        """Refuse data that lacks a column which the goal or a stage needs."""
        if self.goal == "rating":
            data.require(["rating"], "The goal 'rating'")
        for stage in self.plan.stages():
            data.require(getattr(stage.plugin, "needs", ()), stage.name)

    def fit(self, data: Any, progress: Progress = silent) -> Model:
        """Train on a data set, or on anything that `recfw.load` reads."""
        data = load(data)
        self.check(data)
        context = Context(data, self.seed, self.goal, self.repeats, progress)
        ranker = self.plan.fit(data, context)
        about = {
            "plugins": self.name,
            "options": self.options,
            "seed": self.seed,
            "goal": self.goal,
            "repeats": self.repeats,
            "notes": list(dict.fromkeys(context.notes)),
        }
        return Model(ranker, data, about)


def _stages(entries: Sequence[Any]) -> list[Stage]:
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
