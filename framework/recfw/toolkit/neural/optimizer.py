"""An optimizer whose step costs no more on a wide catalog than the rows that a batch used."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class LazyAdamW(torch.optim.AdamW):
    """AdamW, but where a gradient is sparse, the other rows and their moments stay as they are.

    torch's SparseAdam has no weight decay, and no fused step.
    """

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None and table.grad.is_sparse:
                    self._step_rows(table, table.grad.coalesce(), group)
                    table.grad = None
        return super().step(closure)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def _step_rows(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        if not (state := self.state[table]):
            state["moments"] = torch.zeros_like(table), torch.zeros_like(table)
            state["step"] = table.new_zeros(())
        rows, wholes = gradient.indices()[0], (table, *state["moments"])
        weights, first, second = parts = [whole.index_select(0, rows) for whole in wholes]
        adamw(
            [weights],
            [gradient.values()],
            [first],
            [second],
            [],
            [state["step"]],
            fused=True,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")},
        )
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part)
