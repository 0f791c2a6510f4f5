"""The weights of a history's items, which these models share."""

from dataclasses import dataclass
from typing import ClassVar

from recfw import Context, Dataset, Queries, Sparse, option
from recfw.toolkit import confidence, half_life_option, resolve_half_life

FOCUS_FOR_NEXT = 3.0  # orders, or else events; the next item follows mostly from the last few


@dataclass
class HistoryWeighting:
    half_life: float | None = half_life_option()
    focus: float | None = option(
        None,
        "Later events after which one counts half; 0 for never, none to suit the goal",
        least=0,
        tune=(0.5, 100),
        when="next",
    )

    learns_in_blocks: ClassVar = True

    def resolve_weighting(self, context: Context) -> None:
        self.half_life_ = resolve_half_life(
            self.half_life, context.whole, 1 if context.goal == "next" else 1 / 6
        )
        by_goal = FOCUS_FOR_NEXT * _order_size(context.whole) if context.goal == "next" else 0.0
        self.focus_ = by_goal if self.focus is None else self.focus

    def histories(self, queries: Queries) -> Sparse:
        return confidence(queries, self.half_life_, self.focus_)


def _order_size(data: Dataset) -> float:
    return len(data) / data.events.n_unique(["user", "order"]) if "order" in data.events else 1.0
