"""An optimizer whose step costs no more on a wide catalog than the rows that a batch used."""

from typing import Any

import torch
from torch import Tensor


class LazyAdamW(torch.optim.AdamW):
    """AdamW, but where a gradient is sparse, only its rows are touched.

    Such a row first catches up on the decay that it has missed, and then moves at once as far as
    momentum would carry it over the next steps. torch's SparseAdam does neither, and so rare items
    learn far more slowly with it.
    """

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None and table.grad.is_sparse:
                    self._step_rows(table, table.grad.coalesce(), group)
                    table.grad = None
        return super().step(closure)

    @torch.no_grad()
    def _step_rows(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        if not (state := self.state[table]):
            state |= {"squares": torch.zeros_like(table), "last": table.new_zeros(len(table))}
        state["step"] = step = state.get("step", 0) + 1
        rows, values, beta = gradient.indices()[0], gradient.values(), group["betas"][1]
        elapsed = (step - state["last"][rows])[:, None]
        squares = state["squares"].index_select(0, rows).mul_(beta**elapsed)
        state["squares"].index_copy_(0, rows, squares.addcmul_(values, values, value=1 - beta))
        state["last"][rows] = step
        shrinkage = (1 - group["lr"] * group["weight_decay"]) ** elapsed
        weights, rate = table.index_select(0, rows).mul_(shrinkage), group["lr"]
        scale = squares.sqrt_().add_(group["eps"])
        table.index_copy_(
            0, rows, weights.addcdiv_(values, scale, value=-rate * (1 - beta**step) ** 0.5)
        )
