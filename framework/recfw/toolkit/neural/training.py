"""Epochs, early stopping, progress and loss curves. Weights come out as plain arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from recfw.data.arrays import Array
from recfw.errors import DivergenceError
from recfw.roles.context import Context
from recfw.runtime.devices import gpu_for
from recfw.toolkit.neural.optimizer import LazyAdamW

Weights = dict[str, Array]
RATE_CUT = 0.25  # of the learning rate, after the first plateau


class TrainingOptions(Protocol):
    """The options that every neural plugin has."""

    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    weight_decay: float


def device_for(operations: float = np.inf) -> torch.device:
    """A GPU if there is one, the user allows it, and the work is worth the trip."""
    return gpu_for(operations) or torch.device("cpu")


def low_precision(device: torch.device) -> torch.autocast:
    """Trains in bfloat16 where the hardware has it, which is several times faster. Weights, and
    all scoring, stay float32."""
    if device.type == "cuda":
        return torch.autocast(
            "cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False)
        )
    return torch.autocast(
        "cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    )


def train[Network: nn.Module](
    name: str,
    build: Callable[[], Network],
    losses: Callable[[Network, np.random.Generator, bool], Iterable[Tensor]],
    validate: Callable[[Network], float] | None,
    options: TrainingOptions,
    context: Context,
    plain_steps: bool = False,
) -> Weights:
    """Train until `validate` (higher is better) stops rising, and keep the best weights.

    `losses(network, random, final)` yields one epoch's loss, batch by batch. The first plateau
    cuts the learning rate and the second ends training. A `final` epoch then takes in the
    validation events, which are often the newest, at that lower rate. Steps are AdamW's, or with
    `plain_steps` those of gradient descent.
    """
    device, random = device_for(), np.random.default_rng(context.seed)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(context.seed)
        network = build().to(device)
        kind = torch.optim.SGD if plain_steps else partial(LazyAdamW, betas=(0.9, 0.98))
        optimizer = kind(
            network.parameters(),
            options.learning_rate,
            weight_decay=options.weight_decay,
            fused=True,
        )

        def set_rate(share: float) -> None:
            optimizer.param_groups[0]["lr"] = options.learning_rate * share

        curves: dict[str, list[float]] = {"loss": [], "validation": []}
        best, best_score, stale_epochs, lowered_rate = weights_of(network), -np.inf, 0, False
        for epoch in range(1, options.epochs + 1):
            curves["loss"].append(
                _epoch(name, network, optimizer, losses(network, random, validate is None))
            )
            status = (
                f"{name}: epoch {epoch} of at most {options.epochs}, loss {curves['loss'][-1]:.4f}"
            )
            if validate is None:
                context.progress(status)
                continue
            with torch.no_grad():
                curves["validation"].append(score := validate(network.eval()))
            context.progress(f"{status}, validation {score:.4f}")
            stale_epochs += 1
            if score > best_score:
                best, best_score, stale_epochs = weights_of(network), score, 0
            if stale_epochs >= options.patience and lowered_rate:
                break
            if not lowered_rate and (
                stale_epochs >= options.patience or epoch >= 0.8 * options.epochs
            ):
                set_rate(RATE_CUT)
                stale_epochs, lowered_rate = 0, True
        if validate is not None:
            load_weights(network, best)
            set_rate(RATE_CUT)
            _epoch(name, network, optimizer, losses(network, random, True))
    context.curves.update({f"{name}.{kind}": values for kind, values in curves.items() if values})
    return weights_of(network)


def load_weights[Network: nn.Module](network: Network, weights: Weights) -> Network:
    """The network with these weights, in evaluation mode."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval()


class NetworkCache[Network: nn.Module]:
    """A fitted model's network, built once for each device that it scores on."""

    def __init__(self, build: Callable[[], Network], weights: Weights) -> None:
        self._build, self._weights, self._built = build, weights, dict[torch.device, Network]()

    def on(self, device: torch.device) -> Network:
        if device not in self._built:
            self._built[device] = load_weights(self._build(), self._weights).to(device)
        return self._built[device]

    def __getstate__(self) -> dict[str, Any]:
        """A worker on a cluster may have other devices."""
        return vars(self) | {"_built": {}}


def shuffled_batches(rows: Array, size: int, random: np.random.Generator) -> Iterator[Array]:
    """The rows in random order, `size` at a time."""
    shuffled = random.permutation(rows)
    return (shuffled[start : start + size] for start in range(0, len(rows), size))


def _epoch(name: str, network: nn.Module, optimizer: Any, losses: Iterable[Tensor]) -> float:
    network.train()
    total: Tensor | float = 0.0
    steps = 0
    for loss in losses:
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        total, steps = total + loss.detach(), steps + 1  # `item` would wait for a GPU
    if not np.isfinite(mean := float(total) / max(steps, 1)):
        raise DivergenceError(f"The training of {name} diverged; lower {name}.learning_rate.")
    return mean


def weights_of(network: nn.Module) -> Weights:
    """A copy of the network's weights, by name."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def rename_weights(weights: Weights, layers: Mapping[str, str]) -> Weights:
    """The weights with these layers renamed wherever they occur in a key, for a migration."""
    renamed = {}
    for key, array in weights.items():
        path = f".{key}."
        for old, new in layers.items():
            path = path.replace(f".{old}.", f".{new}.")
        renamed[path[1:-1]] = array
    return renamed
