"""Arranges a left-to-right list of stages as a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from recfw.composition.blend import Blend
from recfw.composition.parsing import configure, parse
from recfw.composition.per_segment import PerSegment
from recfw.composition.plan import Plan, Stage
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError
from recfw.keywords import check_keywords
from recfw.plugins.options import convert_options, options_by_plugin
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Context
from recfw.roles.stages import Segmenter

IMPLIED_RANKER = "user-knn"  # follows a similarity that ends the list


def build_plan(plugins: Any, options: Mapping[str, Any] | None) -> tuple[str, Plan]:
    """The name and the plan of a list of plugin names or instances, with these options."""
    stages = parse(plugins)
    name = ",".join(map(str, stages))
    if stages[-1].role == "similarity":
        stages.append(replace(parse(IMPLIED_RANKER)[0], weight=stages[-1].weight))
    if stages[-1].role != "ranker":
        raise RecfwError(
            f"{name} ends in a {stages[-1].role}, which recommends nothing; "
            f"add a similarity or a ranker, as in {name},pearson."
        )
    segmented = any(stage.role == "segmenter" for stage in stages)
    stages = configure(stages, options, ["per-segment"] if segmented else [])
    pooling = convert_options("per-segment", PerSegment, options_by_plugin(options)["per-segment"])
    plan = _compose(stages, PerSegment(**pooling))
    for stage in stages:
        if stage not in plan.stages():
            raise RecfwError(
                f"Nothing after {stage.name} uses a {stage.role}; "
                "remove it, or follow it with a plugin that does."
            )
    return name, plan


@check_keywords()
def fit_segmenter(
    plugins: Any, options: Mapping[str, Any] | None, data: Dataset, context: Context
) -> Segmenter:
    """Fit a segmenter that has no ranker after it.

    Args:
        plugins: A segmenter, alone or after a reducer, as names or instances.
        options: Their options, under keys of the form `plugin.option`.
        data: The events to fit on.
        context: The run's settings.
    """
    stages = configure(parse(plugins, ends_in="segmenter"), options)
    *earlier, last = stages
    if last.role != "segmenter" or list(_inputs_of(last.uses, earlier)) != earlier:
        raise RecfwError("Segments need a segmenter, alone or after a reducer that it uses.")
    for stage in stages:
        data.require(Capabilities(stage.plugin).needs, stage.name)
    for stage in earlier:
        context = replace(context, **{stage.role: stage.fit(data, context)})
    return last.fit(data, context)


def _compose(stages: Sequence[Stage], per_segment: PerSegment) -> Plan:
    earlier: list[Stage] = []
    plans: list[Plan] = []
    for position, stage in enumerate(stages):
        if stage.role == "segmenter":
            inner = _compose(stages[position + 1 :], per_segment)
            router = Stage("per-segment", "ranker", per_segment, inner.weight)
            inputs = _inputs_of(stage.uses | _inherited(inner), earlier)
            plans.append(Plan((*inputs, stage), router, (inner,)))
            break
        if stage.role != "ranker":
            earlier.append(stage)
        elif not Capabilities(stage.plugin).wraps:
            plans.append(Plan(_inputs_of(stage.uses, earlier), stage))
        elif plans:
            plans = [Plan(_inputs_of(stage.uses, earlier), stage, tuple(plans))]
        else:
            raise RecfwError(f"{stage.name} works on other rankers; put at least one before it.")
    if len(plans) == 1:
        return plans[0]
    return Plan((), Stage("blend", "ranker", Blend(), sum(p.weight for p in plans)), tuple(plans))


def _inputs_of(roles: set[str], earlier: list[Stage]) -> tuple[Stage, ...]:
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
