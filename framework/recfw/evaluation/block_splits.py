"""Splits data that is too large for memory: each block on its own, in the same way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.ingest.filters import narrow
from recfw.plugins.options import create
from recfw.roles.splitter import Split, SplitSettings, Splitter


def fold_of(method: str | Splitter, settings: SplitSettings, fold: int, block: Dataset) -> Split:
    """Either side may be empty."""
    if not len(block):
        return Split(block, block)
    splitter = create(method, role="splitter") if isinstance(method, str) else method
    found = splitter.split(block, settings)
    return found if isinstance(found, Split) else found[fold]


def split_blocks(
    whole: Blocks, sampled: Split, cut: Callable[[Dataset], Split], least: dict[str, Any]
) -> Split:
    """`sampled` is the sample's split, and `least` has the training part's minimums."""
    train = narrow(whole.then(lambda block: cut(block).train), **least)
    train, catalog = train.with_test_split(sampled.train.test_split), whole.meta.items
    later_steps = (*train.steps[len(whole.steps) + 1 :], train.align)

    def split_block(block: Dataset) -> Split:
        part = cut(block.with_catalog(catalog))
        for step in later_steps:
            part = replace(part, train=step(part.train))
        return part

    return replace(sampled, train=train.sample, blocks=whole.partitions(split_block))
