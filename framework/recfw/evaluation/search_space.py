"""The options of a pipeline that are tuned, and the values that each may take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from recfw.composition.plan import Stage
from recfw.errors import RecfwError, suggest
from recfw.pipeline import Pipeline
from recfw.plugins.options import convert_options, declared_options
from recfw.roles.context import Context

LOG_SCALE_FROM = 8  # a range whose ends are this far apart, as a ratio, is searched on a log scale


@dataclass(frozen=True)
class Dimension:
    """One option: its Optuna distribution and, if it is categorical, the `choices` by number."""

    distribution: Any
    choices: list[Any] | None = None

    def value(self, parameter: Any) -> Any:
        """The option's value for Optuna's parameter."""
        return parameter if self.choices is None else self.choices[parameter]

    def rounded(self, parameter: Any) -> Any:
        """To three digits, which reads well in a config."""
        if isinstance(parameter, int):
            return parameter
        return min(max(float(f"{parameter:.3g}"), self.distribution.low), self.distribution.high)


def search_space(
    pipeline: Pipeline, context: Context, ranges: Mapping[str, Any]
) -> dict[str, Dimension]:
    """The declared ranges that apply to this goal and data, and those given in their place."""
    # "rating" names the goal here, not the column.
    conditions = {None, context.goal, *set(context.whole.events.columns) - {"rating"}}
    conditions |= {"lists"} if context.goal != "rating" else set()
    conditions |= {"repeats"} if context.lists_history else set()
    space = {}
    for stage in pipeline.plan.stages():
        for name, field in declared_options(stage.plugin).items():
            key = f"{stage.name}.{name}"
            declared = (
                field.metadata.get("tune") if field.metadata.get("when") in conditions else None
            )
            if (
                (values := ranges.get(key, declared))
                and key not in pipeline.given
                and name not in stage.inline
            ):
                space[key] = _dimension(stage, name, values)
    return space


def check_ranges(pipelines: Iterable[Pipeline], ranges: Mapping[str, Any]) -> None:
    """Refuse a range for an option that no pipeline leaves free."""
    free = {
        key for pipeline in pipelines for key in pipeline.options.keys() - pipeline.given.keys()
    }
    for key in ranges.keys() - free:
        advice = suggest(key, free) if free else "all of the options are set."
        raise RecfwError(f"{key} has a range, but is set already or is no option; {advice}")


def _dimension(stage: Stage, name: str, values: Any) -> Dimension:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if not isinstance(values, list | tuple):
        raise RecfwError(f"Give the range of {stage.name}.{name} as (low, high), or as a list.")
    kind = type(stage.plugin)
    converted = [convert_options(stage.name, kind, {name: value})[name] for value in values]
    if isinstance(values, list):
        return Dimension(CategoricalDistribution(range(len(converted))), converted)
    if (
        len(converted) != 2
        or not all(type(end) in (int, float) for end in converted)
        or converted[0] > converted[1]
    ):
        raise RecfwError(
            f"The range of {stage.name}.{name} needs two numbers, the lower first; or list choices."
        )
    low, high = converted
    distribution = IntDistribution if isinstance(low, int) else FloatDistribution
    return Dimension(distribution(low, high, log=low > 0 and high / low >= LOG_SCALE_FROM))
