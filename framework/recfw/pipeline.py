"""The unfitted pipeline: plugins, their options, and the run's settings."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from recfw.composition.composing import build_plan
from recfw.composition.parsing import split_label
from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, suggest
from recfw.ingest.filters import as_names, require_items, require_targets
from recfw.ingest.loading import in_memory
from recfw.keywords import check_keywords
from recfw.model.building import build_model
from recfw.model.model import Model
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Context, Goal, Validation
from recfw.runtime.cluster import Progress, no_progress
from recfw.runtime.devices import Device


class Pipeline:
    """A list of plugins to fit, as in `Pipeline("hdbscan,rsvd,pearson", {"rsvd.rank": 64})`.

    Args:
        plugins: Names separated by commas, or a list of names and instances, read left to right.
            Options may follow a name in brackets, and a label may come first, as in
            "few=item-knn(neighbors=5)".
        options: Values under keys of the form `plugin.option`.
        seed: The seed for every random number.
        goal: What to optimize: "top" for the coming period's items, "next" for the very next
            item, or "rating". It also decides how data is split by default.
        repeats: Whether lists may hold items that the user has already seen.
        device: "auto", "cpu" or "cuda".
        validation: How `tune`, `auto`, `rerank` and early stopping hold events out: a splitter,
            its name, or a source of validation events. By default they mirror the test's split.
        objective: The metric that those optimize, such as "recall@20". By default NDCG, or RMSE
            for the goal "rating".
        relevant: The lowest rating that they count as a hit. By default, the test's.
        target_events: The event types that they count as hits. By default, the test's, or all.

    Attributes:
        name: Its label, or else `spec`.
        spec: The plugin list as text.
        plan: The stages, arranged as they are fitted.
        given: The options that were given.
    """

    @check_keywords()
    def __init__(
        self,
        plugins: Any = "auto",
        options: Mapping[str, Any] | None = None,
        *,
        seed: int = 0,
        goal: Goal = "top",
        repeats: bool = False,
        device: Device = "auto",
        validation: Any = None,
        objective: Any = None,
        relevant: float | None = None,
        target_events: str | Sequence[str] = (),
    ) -> None:
        if goal not in get_args(Goal):
            raise RecfwError(f"There is no goal {goal!r}; {suggest(goal, get_args(Goal))}")
        self.seed, self.goal, self.repeats, self.device = seed, goal, repeats, device
        self.validation = Validation(validation, objective, 10, relevant, as_names(target_events))
        (label, self._plugins), self.given = split_label(plugins), dict(options or {})
        self.spec, self.plan = build_plan(self._plugins, options)
        self.name = label or self.spec

    def __repr__(self) -> str:
        return f"Pipeline({self.plan})"

    @property
    def options(self) -> dict[str, Any]:
        """Every option of every stage, defaults included."""
        return self.plan.options

    @check_keywords()
    def with_options(
        self,
        options: Mapping[str, Any],
        *,
        seed: int | None = None,
        goal: Goal | None = None,
        repeats: bool | None = None,
        device: Device | None = None,
    ) -> Pipeline:
        """A copy with some options or settings changed.

        Args:
            options: Options to add or replace.
            seed, goal, repeats, device: New settings. None keeps the present one.
        """
        changed = Pipeline(
            self._plugins,
            {**self.given, **options},
            seed=self.seed if seed is None else seed,
            goal=goal or self.goal,
            repeats=self.repeats if repeats is None else repeats,
            device=device or self.device,
        )
        changed.name, changed.validation = self.name, self.validation
        return changed

    @check_keywords()
    def check(self, data: Dataset | Blocks) -> None:
        """Raise a `RecfwError` if the data lacks a column that the goal or a stage needs.

        Args:
            data: The data to be fitted on.
        """
        data = data.population
        data = data.meta if isinstance(data, Blocks) else data
        require_items(data)
        if self.goal == "rating":
            data.require(["rating"], "The goal 'rating'")
        require_targets(data, self.validation.target_events)
        for stage in self.plan.stages():
            data.require(Capabilities(stage.plugin).needs, stage.name)

    @check_keywords()
    def fit(
        self, data: Any, progress: Progress = no_progress, choices: Mapping[str, Any] | None = None
    ) -> Model:
        """Train a model. The pipeline itself is unchanged.

        Args:
            data: A data set, `Blocks`, or anything that `load_or_open` reads.
            progress: Called with a short text at each step.
            choices: An earlier model's `metadata["choices"]`, which `auto` then fits without a
                new search.
        """
        data = in_memory(data)
        self.check(data)
        context = self.context(data, progress)
        context.choices.update(choices or {})
        return build_model(self.spec, self.plan, self.plan.fit(data, context), context)

    @check_keywords()
    def context(self, data: Dataset, progress: Progress = no_progress) -> Context:
        """The context in which this pipeline's stages are fitted.

        Args:
            data: The training set.
            progress: Called with a short text at each step.
        """
        return Context(
            data,
            self.seed,
            self.goal,
            self.repeats,
            progress,
            self.device,
            validation=self.validation,
        )
