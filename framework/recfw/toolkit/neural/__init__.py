"""What all neural models share. Take torch from here too: if it is missing, the error then
names the `neural` extra.
"""

from recfw.errors import needs_extra

with needs_extra("neural"):
    import torch
    from torch import Tensor, nn

    from recfw.toolkit.behavior import BEHAVIORS
    from recfw.toolkit.neural.layers import Dropout, ItemVectors, SelfAttention, SequenceNetwork
    from recfw.toolkit.neural.sequence_ranker import SequenceRanker
    from recfw.toolkit.neural.training import (
        Networks,
        Schedule,
        device_for,
        hold_out_entries,
        load_weights,
        low_precision,
        shuffled_batches,
        train,
    )
    from recfw.toolkit.neural.windows import Batch

__all__ = [
    "BEHAVIORS",
    "Batch",
    "Dropout",
    "ItemVectors",
    "Networks",
    "Schedule",
    "SelfAttention",
    "SequenceNetwork",
    "SequenceRanker",
    "Tensor",
    "device_for",
    "hold_out_entries",
    "load_weights",
    "low_precision",
    "nn",
    "shuffled_batches",
    "torch",
    "train",
]
