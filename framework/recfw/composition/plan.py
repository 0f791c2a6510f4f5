"""The unfitted form of a pipeline: a tree of stages."""

from collections.abc import Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any

from recfw.data.dataset import Dataset
from recfw.data.wording import sample_words
from recfw.plugins.options import clone, options_of
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Change, Context
from recfw.roles.stages import Ranker
from recfw.runtime.cluster import with_retries
from recfw.runtime.devices import run_on

MAX_CACHED = 40  # fitted stages kept while tuning: a few trials' worth, with a dozen segments each


@dataclass(frozen=True, eq=False)
class Stage:
    """An unfitted plugin in its role, with its weight in a blend.

    `inline` names the options that were set in the plugin list, as in `item-knn(neighbors=5)`.
    """

    name: str
    role: str
    plugin: Any
    weight: float = 1.0
    inline: tuple[str, ...] = ()

    def __str__(self) -> str:
        """As it is written in a plugin list."""
        values = {name: getattr(self.plugin, name) for name in self.inline}
        shown = ",".join(
            f"{name}={list(v) if isinstance(v, tuple) else v}" for name, v in values.items()
        )
        return (
            self.name
            + (f"({shown})" if shown else "")
            + (f":{self.weight:g}" if self.weight != 1 else "")
        )

    @property
    def uses(self) -> set[str]:
        return set(Capabilities(self.plugin).uses)

    def fit(self, data: Dataset, context: Context) -> Any:
        """A fitted copy. The stage itself can be fitted again, on another segment or fold."""

        def fitted_copy() -> Any:
            plugin = clone(self.plugin)
            if self.role != "similarity" or Capabilities(plugin).fit:
                plugin.fit(data, context)
            return plugin

        if not data.is_sample:
            return run_on(context.device, fitted_copy)
        fitted = with_retries(lambda: run_on(context.device, fitted_copy))
        if self.role != "similarity" and not Capabilities(fitted).learns_in_blocks:
            context.notes.append(f"{self.name} learned from {sample_words(data)}, and serves all.")
        return fitted

    def fit_cached(self, data: Dataset, context: Context) -> Any:
        """An earlier fit from `context.cache`, if the options, data and input stages are the
        same."""
        cache = context.cache
        if cache is None:
            return self.fit(data, context)
        inputs = [getattr(context, role) for role in sorted(self.uses)]
        key = self.name, repr(options_of(self.plugin)), data.hash, *map(id, inputs)
        # The inputs are kept too, so that no other object takes over their ids.
        cache[key] = cache.pop(key, None) or (self.fit(data, context), inputs)
        if len(cache) > MAX_CACHED:
            del cache[next(iter(cache))]
        return cache[key][0]


@dataclass(frozen=True)
class Plan:
    """A ranker, the stages that are fitted before it, and the plans of the rankers that it
    wraps."""

    before: tuple[Stage, ...]
    ranker: Stage
    parts: tuple[Plan, ...] = ()

    @property
    def weight(self) -> float:
        return self.ranker.weight

    @property
    def options(self) -> dict[str, Any]:
        """Every option of every stage, defaults included, but for those set in the plugin list."""
        return {
            f"{stage.name}.{name}": value
            for stage in self.stages()
            for name, value in options_of(stage.plugin).items()
            if name not in stage.inline
        }

    def fit(self, data: Dataset, context: Context) -> Ranker:
        context = self._fit_before(data, context)
        if not self.parts:
            context.progress(f"fitting {self.ranker.name}")
        return self.ranker.fit(data, context)

    def update(self, fitted: Any, data: Dataset, change: Change, context: Context) -> Ranker:
        """An updated copy if the ranker has `update`, or else a new fit.

        A ranker that `uses` earlier stages is fitted again, since those are.
        """
        if self.ranker.uses or not Capabilities(fitted).update:
            return self.fit(data, context)
        context = self._fit_before(data, context)
        context.progress(f"updating {self.ranker.name}")

        def updated_copy() -> Ranker:
            # A wrapper replaces the rankers that it holds, and so need not copy them.
            ranker = copy(fitted) if self.parts else deepcopy(fitted)
            ranker.update(data, change, context)
            return ranker

        return run_on(context.device, updated_copy)

    def stages(self) -> Iterator[Stage]:
        yield from (*self.before, self.ranker)
        for part in self.parts:
            yield from part.stages()

    def with_plugins(self, plugins: Mapping[Stage, Any]) -> Plan:
        """A copy in which these stages have other instances."""
        *before, ranker = (
            replace(s, plugin=plugins.get(s, s.plugin)) for s in (*self.before, self.ranker)
        )
        return Plan(tuple(before), ranker, tuple(part.with_plugins(plugins) for part in self.parts))

    def __str__(self) -> str:
        weighted = len({part.weight for part in self.parts}) > 1
        parts = ", ".join(
            f"{part}:{part.weight:g}" if weighted else str(part) for part in self.parts
        )
        chain = " > ".join(stage.name for stage in (*self.before, self.ranker))
        return f"{chain}({parts})" if parts else chain

    def _fit_before(self, data: Dataset, context: Context) -> Context:
        """The context for the ranker: with the earlier stages fitted, and with its parts."""
        context = replace(context, parts=())
        for stage in self.before:
            context.progress(f"fitting {stage.name}")
            context = replace(context, **{stage.role: stage.fit_cached(data, context)})
        return replace(context, parts=self.parts)
