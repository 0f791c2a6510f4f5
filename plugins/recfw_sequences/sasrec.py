from dataclasses import dataclass

from recfw import RecfwError, option
from recfw.toolkit.neural import (
    Batch,
    Dropout,
    ItemVectors,
    SelfAttention,
    SequenceNetwork,
    SequenceRanker,
    Tensor,
    nn,
)


@dataclass
class SasRec(SequenceRanker):
    """Causal self-attention over the latest events (Kang and McAuley 2018).

    It trains with a softmax rather than the paper's binary loss, which is far more accurate. Each
    step also sees its action, rating and the pause before it, where the data has them.
    """

    length: int = option(200, "Latest events that the network reads", least=1)
    layers: int = option(2, "Attention blocks", least=1, tune=(1, 4))
    heads: int = option(2, "Attention heads; they must divide the rank", least=1)

    def network(self, items: ItemVectors) -> SequenceNetwork:
        if self.rank % self.heads:
            raise RecfwError(f"{self.heads} heads do not divide the rank {self.rank}; change one.")
        return Transformer(items, self.length, self.layers, self.heads, self.dropout)


class Transformer(SequenceNetwork):
    def __init__(
        self, items: ItemVectors, length: int, layers: int, heads: int, dropout: float
    ) -> None:
        super().__init__(items)
        self.positions = nn.Embedding(length, self.width)
        nn.init.normal_(self.positions.weight, std=0.01)
        blocks = (SelfAttention(self.width, heads, dropout) for _ in range(layers))
        self.stack = nn.Sequential(
            nn.LayerNorm(self.width), Dropout(dropout), *blocks, nn.LayerNorm(self.width)
        )

    def forward(self, batch: Batch) -> Tensor:
        positions = self.positions.weight[: batch.item.shape[1]]
        return self.stack(self.items(batch.item) + self.behavior(batch) + positions)
