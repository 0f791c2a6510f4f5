from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import block_array
from scipy.special import expit

from recfw import Array, Context, Dataset, Product, Queries, Sparse, option
from recfw.toolkit import offsets_of, require_memory, rows_of, scaled_rows, scores_at, times_dense
from recfw.toolkit.neural import (
    EarlyStopping,
    SparseMatrix,
    Tensor,
    device_for,
    nn,
    torch,
    train,
)

STEPS = 20  # in an epoch, that is between two validations


@dataclass
class LightGcn:
    """Vectors are averaged over the graph of users and items, and trained by BPR (He et al. 2020).

    The result is the mean of E, A E, ..., A^layers E, where A is the graph divided by the roots of
    both degrees. Every step passes over the whole graph, so it learns from far more pairs than the
    paper's 2,048, at a higher rate. A new history is a node whose own vector is zero.
    """

    rank: int = option(64, "Width of the vectors", least=1, tune=(16, 256))
    layers: int = option(3, "Steps over the graph", least=1, tune=(1, 4))
    regularization: float = option(1e-4, "The L2 penalty", least=0, tune=(1e-5, 1e-2))
    epochs: int = option(60, f"Most epochs, each of {STEPS} steps", least=1)
    patience: int = option(6, "Epochs without progress that end a phase; 0 never stops", least=0)
    batch_size: int = option(1_000_000, "Most pairs in a step", least=1)
    learning_rate: float = option(0.04, "AdamW's step", least=0, tune=(0.01, 0.3))
    weight_decay: float = option(0.0, "Shrinks all vectors, besides the penalty", least=0)

    def fit(self, data: Dataset, context: Context) -> None:
        needed = 48 * self.rank * sum(data.shape) + 60 * len(data)
        require_memory(needed, "lightgcn", "lower its rank")
        stopping, device = EarlyStopping.of(data, context, self.patience), device_for()
        sets = {False: stopping.train, True: data}
        graphs = {final: SparseMatrix(_graph(part.seen), device) for final, part in sets.items()}

        def losses(nodes: Nodes, random: np.random.Generator, final: bool) -> Iterator[Tensor]:
            seen = sets[final].seen
            users = rows_of(seen.indptr)
            for _ in range(STEPS):
                batch = np.flatnonzero(random.random(seen.nnz, "f") < self.batch_size / seen.nnz)
                negatives = random.choice(data.active_items, len(batch))
                items = np.stack([seen.indices[batch], negatives], axis=1)
                yield self._loss(nodes.vectors, graphs[final], users[batch], items, data.n_users)

        validate = stopping.validator(
            lambda nodes: copy(self)._keep(nodes.vectors, graphs[False], sets[False])
        )
        build = partial(Nodes, sum(data.shape), self.rank)
        vectors = train("lightgcn", build, losses, validate, self, context)["vectors"]
        self._keep(torch.tensor(vectors, device=device), graphs[True], data)

    def score(self, queries: Queries) -> Product:
        vectors = self.users_[queries.user]
        if len(new := np.flatnonzero(queries.user < 0)):
            vectors[new] = times_dense(_by_root_degree(queries.take(new).seen), self.messages_)
        return Product(vectors, self.items_.T, self.unknown_)

    def _summed(self, vectors: Tensor, graph: SparseMatrix, layers: int) -> Tensor:
        total = vectors
        for _ in range(layers):
            total = vectors + graph @ total
        return total / (self.layers + 1)

    def _loss(
        self, vectors: Tensor, graph: SparseMatrix, users: Array, items: Array, n_users: int
    ) -> Tensor:
        """For sorted `users`, each with a row of `items`: one of theirs and a random one.

        The slopes of the loss form a sparse matrix of users by items. Its products give the
        gradient many times faster than gathering three vectors for each pair would.
        """
        left, right = self._summed(vectors, graph, self.layers).tensor_split([n_users])
        product = Product(left.numpy(force=True), right.numpy(force=True).T)
        scores = scores_at(product, users.repeat(2), items.ravel())
        margins, lengths = scores[1::2] - scores[::2], np.bincount(users, minlength=n_users)
        values = np.outer(expit(margins), np.array([-1, 1], np.float32)).ravel()
        slopes = Sparse((values, items.ravel(), offsets_of(2 * lengths)), shape=product.shape)
        linear = (left * (SparseMatrix(slopes, vectors.device) @ right)).sum()
        loss = linear - linear.detach() + nn.functional.softplus(torch.tensor(margins)).sum()
        counts = np.append(lengths, np.bincount(items.ravel(), minlength=len(right)))
        penalty = self.regularization / 2 * vectors.new_tensor(counts) @ vectors.square().sum(1)
        return (loss + penalty) / max(len(users), 1)

    def _keep(self, vectors: Tensor, graph: SparseMatrix, data: Dataset) -> LightGcn:
        """Takes what scoring needs: the final vectors, and what each item passes to a new user."""
        final, inner = (
            self._summed(vectors.detach(), graph, layers).cpu().numpy()
            for layers in (self.layers, self.layers - 1)
        )
        self.users_, self.items_ = np.split(final, [data.n_users])
        self.messages_ = (
            inner[data.n_users :] / np.sqrt(data.popularity.clip(1), dtype="f")[:, None]
        )
        self.unknown_ = np.flatnonzero(data.popularity == 0)
        return self


class Nodes(nn.Module):
    def __init__(self, count: int, rank: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(0.1 * torch.randn(count, rank))


def _graph(seen: Sparse) -> Sparse:
    """Users and then items, on both sides."""
    links = block_array([[None, seen], [seen.T, None]], format="csr")
    return _by_root_degree(_by_root_degree(links).T.tocsr())


def _by_root_degree(rows: Sparse) -> Sparse:
    return scaled_rows(rows, np.diff(rows.indptr).clip(1) ** -0.5)
