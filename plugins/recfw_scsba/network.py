"""The SCSBA network, with a switch for each of its parts."""

from dataclasses import dataclass

from recfw import option
from recfw.toolkit.neural import (
    BEHAVIORS,
    Batch,
    Dropout,
    ItemVectors,
    SelfAttention,
    SequenceNetwork,
    Tensor,
    nn,
    torch,
)


@dataclass
class Parts:
    visit_encoder: bool = option(True, "Sum the features of the current visit")
    history_encoder: bool = option(True, "Sum the features of the earlier visits")
    decoder: float = option(
        0.1, "Weight of reconstructing both sets of features; 0 for none", least=0
    )
    item_lstm: bool = option(True, "Read the items with an LSTM")
    behavior_lstm: bool = option(True, "Read the behavior with an LSTM")
    joint_lstm: bool = option(True, "Read the two joined with a third LSTM")
    attention: bool = option(True, "Attend over the joint states")


class ScsbaNetwork(SequenceNetwork):
    """Every part adds to the states, so that each can be left out alone."""

    def __init__(self, items: ItemVectors, parts: Parts, dropout: float) -> None:
        super().__init__(items)
        width, features = self.width, BEHAVIORS + items.features.shape[1]
        self.parts, self.dropout = parts, Dropout(dropout)
        self.encoders = nn.ModuleList(nn.Linear(features + width, width) for _ in range(2))
        self.decoder = nn.Linear(width, 2 * features)
        self.lstms = nn.ModuleList(
            nn.LSTM(size, width, batch_first=True) for size in (width, width, 2 * width)
        )
        self.attention = SelfAttention(width, 1, dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, batch: Batch) -> Tensor:
        states = self.dropout(self.norms[0](self.items(batch.item)))
        encoded, self._penalty = self._encode(batch, states)
        behavior = self.norms[1](self.behavior(batch) + self.items.from_features(batch.item))
        if self.parts.item_lstm:
            states = states + self.lstms[0](states)[0]
        behavior = (
            self.lstms[1](behavior)[0] if self.parts.behavior_lstm else torch.zeros_like(states)
        )
        if self.parts.joint_lstm:
            behavior = self.lstms[2](torch.cat([states, behavior], 2))[0]
        states = states + self.dropout(behavior + encoded)
        return self.norms[2](self.attention(states) if self.parts.attention else states)

    def penalty(self, batch: Batch) -> Tensor | float:
        return self._penalty

    def _encode(self, batch: Batch, vectors: Tensor) -> tuple[Tensor, Tensor | float]:
        """The sum of the two encodings, and the decoder's error on both sets of features."""
        hot = vectors.new_zeros(*batch.item.shape, BEHAVIORS).scatter_(2, batch.behavior, 1.0)
        features = torch.cat([hot, self.items.features[batch.item], vectors], 2)
        ago = batch.visit[:, :, None] - batch.visit[:, None]
        members = (ago == 0).tril(), ago > 0
        means = [(steps / steps.sum(2, keepdim=True).clamp(1)) @ features for steps in members]
        switches = self.parts.visit_encoder, self.parts.history_encoder
        encoded = torch.zeros_like(vectors)
        for encoder, mean, on in zip(self.encoders, means, switches, strict=True):
            encoded = encoded + encoder(mean) if on else encoded
        if not (self.training and self.parts.decoder):
            return encoded, 0.0
        originals = torch.cat([mean[..., : -self.width] for mean in means], 2).detach()
        errors = (self.decoder(encoded) - originals)[batch.mask].float()
        return encoded, self.parts.decoder * 2 * errors.square().mean()
