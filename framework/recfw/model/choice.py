"""Which items may be listed, and how lists are diversified."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Choice:
    """The filters of `Model.recommend` and `Model.similar`, which take them as keywords.

    Attributes:
        allow: List only these items: ids, or a file or frame of them.
        deny: Never list these items.
        where: Conditions on item attributes, such as "stock>0" or "category=tea|coffee".
        items: A table of today's item attributes, which take the place of the model's.
        cap: The most items with one value of an attribute, as in `{"category": 2}`.
        diversity: From 0 to 1, the penalty on an item for being like one above it.
        reading: The reading options of `load`, for any files.
    """

    allow: Any = None
    deny: Any = None
    where: str | Sequence[str] = ()
    items: Any = None
    cap: Mapping[str, int] = field(default_factory=dict)
    diversity: float = 0.0
    reading: Mapping[str, Any] = field(default_factory=dict)
