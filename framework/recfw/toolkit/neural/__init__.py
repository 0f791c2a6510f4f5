"""What all neural models share. Take torch from here too: if it is missing, the error then
names the `neural` extra.
"""

from recfw.errors import needs_extra

with needs_extra("neural"):
    import torch
    from torch import Tensor, nn

    from recfw.toolkit.behavior import BEHAVIORS
    from recfw.toolkit.neural.early_stopping import EarlyStopping, Scorer
    from recfw.toolkit.neural.item_sample import ItemSample
    from recfw.toolkit.neural.layers import Dropout, ItemVectors, SelfAttention, SequenceNetwork
    from recfw.toolkit.neural.sequence_ranker import SequenceRanker
    from recfw.toolkit.neural.sparse import SparseMatrix
    from recfw.toolkit.neural.training import (
        NetworkCache,
        TrainingOptions,
        device_for,
        load_weights,
        low_precision,
        rename_weights,
        shuffled_batches,
        train,
        weights_of,
    )
    from recfw.toolkit.neural.windows import Batch

__all__ = [
    "BEHAVIORS",
    "Batch",
    "Dropout",
    "EarlyStopping",
    "ItemSample",
    "ItemVectors",
    "NetworkCache",
    "Scorer",
    "SelfAttention",
    "SequenceNetwork",
    "SequenceRanker",
    "SparseMatrix",
    "Tensor",
    "TrainingOptions",
    "device_for",
    "load_weights",
    "low_precision",
    "nn",
    "rename_weights",
    "shuffled_batches",
    "torch",
    "train",
    "weights_of",
]
