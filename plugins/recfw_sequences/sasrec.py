from dataclasses import dataclass

from recfw import option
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
    published: bool = option(
        False, "The paper's blocks and binary loss; it turns `features` and `repeat_head` off"
    )

    def __post_init__(self) -> None:
        if self.published:
            self.loss, self.horizon = self.loss or "binary", self.horizon or 1
            self.features = self.repeat_head = False

    def network(self, items: ItemVectors) -> SequenceNetwork:
        return Transformer(items, self)


class Transformer(SequenceNetwork):
    def __init__(self, items: ItemVectors, options: SasRec) -> None:
        super().__init__(items)
        width, self.published = self.width, options.published
        self.positions = nn.Embedding(options.length, width)
        nn.init.normal_(self.positions.weight, std=0.01)
        shape = (1, nn.functional.relu) if self.published else (2, nn.functional.gelu)
        blocks = (
            SelfAttention(width, options.heads, options.dropout, *shape)
            for _ in range(options.layers)
        )
        first = nn.Identity() if self.published else nn.LayerNorm(width)
        self.stack = nn.Sequential(first, Dropout(options.dropout), *blocks, nn.LayerNorm(width))

    def forward(self, batch: Batch) -> Tensor:
        steps = self.items(batch.item)
        steps = steps * self.width**0.5 if self.published else steps + self.behavior(batch)
        return self.stack(steps + self.positions.weight[: batch.item.shape[1]])
