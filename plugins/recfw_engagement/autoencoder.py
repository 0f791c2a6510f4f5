from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from recfw import Array, Context, Dataset, Product, Queries, Sparse, option
from recfw.toolkit import (
    half_life_option,
    log_counts,
    require_memory,
    resolve_half_life,
    unit_rows,
    with_values,
)
from recfw.toolkit.neural import (
    Dropout,
    EarlyStopping,
    ItemSample,
    NetworkCache,
    Scorer,
    SparseMatrix,
    Tensor,
    device_for,
    low_precision,
    nn,
    rename_weights,
    shuffled_batches,
    torch,
    train,
    weights_of,
)


@dataclass
class Autoencoder:
    """Encodes a user's row through ever narrower layers to a code, and decodes it. The code is a
    reducer.

    It learns to tell the hidden part of a row from the rest, under a softmax over items. Merely
    reproducing the row, as the paper does, teaches it little about what the row lacks. A shortcut
    around the code carries the detail that it cannot hold. On a wide catalog, each step's softmax
    is over the batch's items and a sample of the others.
    """

    layers: tuple[int, ...] = option((512, 256, 128), "Widths on the way to the code", least=1)
    rank: int = option(64, "Width of the code", least=1, tune=(16, 256))
    dropout: float = option(
        0.4, "Share of a row that is hidden", least=0.01, most=0.9, tune=(0.2, 0.7)
    )
    epochs: int = option(100, "Most passes over the users", least=1)
    patience: int = option(5, "Epochs without progress that end a phase; 0 never stops", least=0)
    batch_size: int = option(128, "Users per step", least=1)
    learning_rate: float = option(0.001, "AdamW's step", least=0, tune=(0.0003, 0.005))
    weight_decay: float = option(0.1, "Shrinks the weights", least=0, tune=(0.01, 1))
    half_life: float | None = half_life_option()
    shortcut: bool = option(True, "Let detail pass around the code")
    reconstruct: bool = option(
        False, "Reproduce the whole row under a squared error, with no dropout, as the paper does"
    )

    state_version: ClassVar = 2

    @staticmethod
    def migrate(version: int, options: dict[str, Any], state: dict[str, Any]) -> None:
        layers = {"first": "input_weights", "last": "output", "around": "shortcut"}
        state["weights_"] = rename_weights(state["weights_"], layers)

    def fit(self, data: Dataset, context: Context) -> None:
        widest = max(*self.layers, self.rank)
        require_memory(
            48 * data.n_items * (widest + self.batch_size), "The autoencoder", "lower its layers"
        )
        self.popularity_ = data.popularity
        self.half_life_ = resolve_half_life(self.half_life, context.whole)
        rows = self._rows(data.queries())
        stopping = EarlyStopping.of(data, context, self.patience)
        train_part = self._rows(stopping.train.queries(data.active_users))

        def losses(network: Network, random: np.random.Generator, final: bool) -> Iterator[Tensor]:
            size = min(self.batch_size, max(rows.shape[0] // 16, 8))
            for batch in shuffled_batches(np.arange(rows.shape[0]), size, random):
                whole = (rows if final else train_part)[batch]
                sample = ItemSample.around(whole.indices, data.n_items, random)
                whole = whole[:, sample.items]
                hidden = random.random(whole.nnz) < self.dropout
                given, targets = (
                    with_values(whole, whole.data * part) for part in (~hidden, hidden)
                )
                with low_precision(network.prior.device):
                    loss = (
                        network.squared_error(whole, sample)
                        if self.reconstruct
                        else network.cross_entropy(given, targets, sample)
                    )
                yield loss

        validate = stopping.validator(
            lambda network: Scorer(
                partial(self._score_with, network, _outputs(weights_of(network)))
            )
        )
        self.weights_ = train("autoencoder", self._build, losses, validate, self, context)
        for cached in ("_networks", "_item_vectors"):
            vars(self).pop(cached, None)

    def reduce(self, queries: Queries) -> Array:
        network = self._network_for(queries)
        with torch.no_grad():
            embedded = network.embed(self._rows(queries), ItemSample.whole(queries.n_items))
            return network.encoder(embedded).cpu().numpy()

    def score(self, queries: Queries) -> Product:
        return self._score_with(self._network_for(queries), self._item_vectors, queries)

    def _score_with(self, network: Network, item_vectors: Array, queries: Queries) -> Product:
        with torch.no_grad():
            states = network.restore(self._rows(queries), ItemSample.whole(queries.n_items))
        padded = np.pad(states.cpu().numpy(), ((0, 0), (0, 1)), constant_values=1)
        return Product(padded, item_vectors.T, np.flatnonzero(self.popularity_ == 0))

    def _rows(self, queries: Queries) -> Sparse:
        return (
            queries.seen
            if queries.has_ratings
            else with_values(queries.seen, np.sqrt(log_counts(queries, self.half_life_).data))
        )

    def _build(self) -> Network:
        return Network(self.popularity_, (*self.layers, self.rank), self.shortcut, self.reconstruct)

    def _network_for(self, queries: Queries) -> Network:
        return self._networks.on(device_for(4.0 * len(queries) * max(self.layers, default=1) ** 2))

    @cached_property
    def _networks(self) -> NetworkCache[Network]:
        return NetworkCache(self._build, self.weights_)

    @cached_property
    def _item_vectors(self) -> Array:
        return _outputs(self.weights_)


class Network(nn.Module):
    def __init__(
        self, popularity: Array, widths: tuple[int, ...], shortcut: bool, reconstructs: bool
    ) -> None:
        super().__init__()
        self.input_weights = nn.Parameter(0.05 * torch.randn(len(popularity), widths[0]))
        self.encoder, self.decoder = _layers(widths), _layers(widths[::-1])
        self.output = nn.Linear(widths[0], len(popularity))
        self.shortcut = nn.Sequential(nn.LayerNorm(widths[0]), nn.Tanh()) if shortcut else None
        self.dropout = Dropout(0 if reconstructs else 0.4)
        self.prior: Tensor
        prior = np.log(popularity + 0.1) * (not reconstructs)
        self.register_buffer("prior", torch.tensor(prior, dtype=torch.float32))

    def embed(self, rows: Sparse, sample: ItemSample) -> Tensor:
        """Here and below, the columns of `rows` are the sample's items."""
        return SparseMatrix(unit_rows(rows), self.prior.device) @ sample.rows_of(self.input_weights)

    def restore(self, rows: Sparse, sample: ItemSample) -> Tensor:
        embedded = self.embed(rows, sample)
        restored = self.decoder(self.encoder(embedded))
        restored = restored + self.shortcut(embedded) if self.shortcut else restored.relu()
        return self.dropout(restored)

    def forward(self, rows: Sparse, sample: ItemSample) -> Tensor:
        scores = self.restore(rows, sample) @ sample.rows_of(self.output.weight).T
        return scores.float() + (self.output.bias + self.prior)[sample.items]

    def squared_error(self, rows: Sparse, sample: ItemSample) -> Tensor:
        errors = self(rows, sample) - self._tensor(rows.toarray())
        return (errors.square() * self._tensor(sample.counts)).sum(1).mean()

    def cross_entropy(self, given: Sparse, targets: Sparse, sample: ItemSample) -> Tensor:
        """The cross entropy of the target items, among those not given."""
        logits = self(given, sample) + self._tensor(np.log(sample.counts))
        logits = logits.masked_fill(self._tensor(given.toarray()) > 0, -1e4)
        weights = self._tensor(targets.toarray())
        weights = weights / weights.sum(1, keepdim=True).clamp(1e-6).sqrt()
        return -(logits.log_softmax(1) * weights).sum() / weights.sum().clamp(1e-6)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.prior.device)


def _outputs(weights: dict[str, Array]) -> Array:
    """Each item's output weights, and then its bias."""
    return np.column_stack([weights["output.weight"], weights["output.bias"] + weights["prior"]])


def _layers(widths: tuple[int, ...]) -> nn.Sequential:
    steps = [(nn.LayerNorm(a), nn.Tanh(), nn.Linear(a, b)) for a, b in pairwise(widths)]
    return nn.Sequential(*(layer for step in steps for layer in step))
