"""Turns a left-to-right list of stages into the tree that is fitted."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

from recfw.composition.blend import Blend
from recfw.composition.per_segment import PerSegment
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.plugins.options import options_of
from recfw.roles.stages import Change, Context, Ranker
from recfw.runtime.devices import on_device

REMEMBERED = 40


@dataclass(frozen=True, eq=False)
class Stage:
    """An unfitted plugin in its role."""

    name: str
    role: str
    plugin: Any
    weight: float = 1.0

    @property
    def uses(self) -> set[str]:
        return set(getattr(self.plugin, "uses", ()))

    def fit(self, data: Dataset, context: Context) -> Any:
        """A fitted copy: the stage itself can be fitted again, on another segment or fold."""
        plugin: Any = self.plugin
        plugin = replace(plugin) if is_dataclass(type(plugin)) else deepcopy(plugin)
        if self.role != "similarity" or hasattr(plugin, "fit"):
            with on_device(context.device):
                plugin.fit(data, context)
        return plugin

    def fit_once(self, data: Dataset, context: Context) -> Any:
        """The remembered fit, if the options, the data and the stages that it uses are the same."""
        memo = context.memo
        if memo is None:
            return self.fit(data, context)
        inputs = [getattr(context, role) for role in sorted(self.uses)]
        key = self.name, repr(options_of(self.plugin)), data.hash, *map(id, inputs)
        # The inputs are kept too, so that no other object takes over their ids.
        memo[key] = memo.pop(key, None) or (self.fit(data, context), inputs)
        if len(memo) > REMEMBERED:
            del memo[next(iter(memo))]
        return memo[key][0]


@dataclass(frozen=True)
class Plan:
    """A ranker, the stages that are fitted before it, and the plans that it holds."""

    before: tuple[Stage, ...]
    ranker: Stage
    parts: tuple["Plan", ...] = ()

    @property
    def weight(self) -> float:
        return self.ranker.weight

    def fit(self, data: Dataset, context: Context) -> Ranker:
        context = replace(context, parts=())
        for stage in self.before:
            context.progress(f"fitting {stage.name}")
            context = replace(context, **{stage.role: stage.fit_once(data, context)})
        if not self.parts:
            context.progress(f"fitting {self.ranker.name}")
        return self.ranker.fit(data, replace(context, parts=self.parts))

    def update(self, fitted: Any, data: Dataset, change: Change, context: Context) -> Ranker:
        """An updated copy where the ranker can do that, or else a new fit."""
        if self.before or not hasattr(fitted, "update"):
            return self.fit(data, context)
        context.progress(f"updating {self.ranker.name}")
        fitted = copy(fitted) if self.parts else deepcopy(fitted)
        fitted.update(data, change, replace(context, parts=self.parts))
        return fitted

    def stages(self) -> Iterator[Stage]:
        yield from (*self.before, self.ranker)
        for part in self.parts:
            yield from part.stages()

    def __str__(self) -> str:
        weighted = len({part.weight for part in self.parts}) > 1
        held = ", ".join(
            f"{part}:{part.weight:g}" if weighted else str(part) for part in self.parts
        )
        chain = " > ".join(stage.name for stage in (*self.before, self.ranker))
        return f"{chain}({held})" if held else chain


def compose(stages: Sequence[Stage], per_segment: PerSegment) -> Plan:
    """The plan for stages that end in a ranker. A stage that nothing consumes is refused."""
    plan = _compose(stages, per_segment)
    consumed = set(plan.stages())
    for stage in stages:
        if stage not in consumed:
            raise RecfwError(
                f"Nothing after {stage.name} uses a {stage.role}; "
                "remove it, or follow it with a plugin that does."
            )
    return plan


def _compose(stages: Sequence[Stage], per_segment: PerSegment) -> Plan:
    earlier: list[Stage] = []
    plans: list[Plan] = []
    for position, stage in enumerate(stages):
        if stage.role == "segmenter":
            inner = _compose(stages[position + 1 :], per_segment)
            holder = Stage("per-segment", "ranker", per_segment, inner.weight)
            inputs = inputs_of(stage.uses | _inherited(inner), earlier)
            plans.append(Plan((*inputs, stage), holder, (inner,)))
            break
        if stage.role != "ranker":
            earlier.append(stage)
        elif not getattr(stage.plugin, "wraps", False):
            plans.append(Plan(inputs_of(stage.uses, earlier), stage))
        elif plans:
            plans = [Plan(inputs_of(stage.uses, earlier), stage, tuple(plans))]
        else:
            raise RecfwError(f"{stage.name} works on other rankers; put at least one before it.")
    if len(plans) == 1:
        return plans[0]
    return Plan((), Stage("blend", "ranker", Blend(), sum(p.weight for p in plans)), tuple(plans))


def inputs_of(roles: set[str], earlier: list[Stage]) -> tuple[Stage, ...]:
    """The latest stage in each wanted role, and the stages that those use in turn."""
    chosen: list[Stage] = []
    for stage in reversed(earlier):
        if stage.role in roles:
            chosen.insert(0, stage)
            roles = (roles - {stage.role}) | stage.uses
    return tuple(chosen)


def _inherited(plan: Plan) -> set[str]:
    """The roles that a plan uses and does not fill itself."""
    roles = plan.ranker.uses.union(*map(_inherited, plan.parts))
    for stage in reversed(plan.before):
        roles = (roles - {stage.role}) | stage.uses
    return roles
