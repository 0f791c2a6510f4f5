"""The unfitted pipeline: plugin names or instances, their options, and the run's settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from recfw.composition.parsing import configure, parse
from recfw.composition.per_segment import PerSegment
from recfw.composition.plan import compose
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, suggest
from recfw.ingest.loading import load
from recfw.model.model import Model
from recfw.plugins.options import checked, options_by_plugin, options_of
from recfw.roles.stages import Context, Goal, Ranker
from recfw.runtime.cluster import Progress, no_progress
from recfw.runtime.devices import Device

IMPLIED_RANKER = "user-knn"


class Pipeline:
    """`Pipeline("hdbscan,rsvd,pearson", {"rsvd.rank": 64})`, or a list of names and instances.

    `goal` says what to optimize and how to split, and `repeats` lets lists hold items that the
    user has already seen.
    """

    def __init__(
        self,
        plugins: Any = "auto",
        options: Mapping[str, Any] | None = None,
        *,
        seed: int = 0,
        goal: Goal = "top",
        repeats: bool = False,
        device: Device = "auto",
    ) -> None:
        if goal not in get_args(Goal):
            raise RecfwError(f"There is no goal {goal!r}; {suggest(goal, get_args(Goal))}")
        self.seed, self.goal, self.repeats, self.device = seed, goal, repeats, device
        self._plugins, self.given = plugins, dict(options or {})
        stages = parse(plugins)
        self.name = ",".join(s.name + (f":{s.weight:g}" if s.weight != 1 else "") for s in stages)
        if stages[-1].role == "similarity":
            stages.append(replace(parse(IMPLIED_RANKER)[0], weight=stages[-1].weight))
        if stages[-1].role != "ranker":
            raise RecfwError(
                f"{self.name} ends in a {stages[-1].role}, which recommends nothing; "
                f"add a similarity or a ranker, as in {self.name},pearson."
            )
        segmented = any(stage.role == "segmenter" for stage in stages)
        stages = configure(stages, options, ["per-segment"] if segmented else [])
        pooling = checked("per-segment", PerSegment, options_by_plugin(options)["per-segment"])
        self.plan = compose(stages, PerSegment(**pooling))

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

    def with_options(self, options: Mapping[str, Any], **settings: Any) -> "Pipeline":
        """A copy with these options, and any of seed, goal, repeats and device, changed."""
        own = {name: getattr(self, name) for name in ("seed", "goal", "repeats", "device")}
        return Pipeline(self._plugins, {**self.given, **options}, **own | settings)

    def check(self, data: Dataset) -> None:
        """Refuse data that lacks a column which the goal or a stage needs."""
        if self.goal == "rating":
            data.require(["rating"], "The goal 'rating'")
        for stage in self.plan.stages():
            data.require(getattr(stage.plugin, "needs", ()), stage.name)

    def fit(
        self, data: Any, progress: Progress = no_progress, choices: Mapping[str, Any] | None = None
    ) -> Model:
        """Train on a data set, or on anything that `recfw.load` reads. Given the `choices` in
        an earlier model's `metadata`, `auto` fits those and does not search again."""
        data = load(data)
        self.check(data)
        context = self.context(data, progress)
        context.choices.update(choices or {})
        return self.model_of(self.plan.fit(data, context), context)

    def context(self, data: Dataset, progress: Progress = no_progress) -> Context:
        return Context(data, self.seed, self.goal, self.repeats, progress, self.device)

    def model_of(self, ranker: Ranker, context: Context) -> Model:
        metadata = {
            "plugins": self.name,
            "options": self.options,
            "seed": self.seed,
            "goal": self.goal,
            "repeats": self.repeats,
            "notes": list(dict.fromkeys(context.notes)),
            "choices": context.choices,
            "curves": context.curves,
        }
        return Model(ranker, context.whole, metadata, self.device)
