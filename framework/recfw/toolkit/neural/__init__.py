"""The training loop that all neural models share. Importing this needs the `neural` extra."""

from recfw.errors import needs_extra

with needs_extra("neural"):
    from recfw.toolkit.neural.training import (
        Schedule,
        device_of,
        load_weights,
        shuffled_batches,
        train,
    )

__all__ = ["Schedule", "device_of", "load_weights", "shuffled_batches", "train"]
