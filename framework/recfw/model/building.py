"""Makes a `Model` of a fitted ranker."""

import secrets
from datetime import UTC, datetime
from typing import Any

from recfw.composition.plan import Plan
from recfw.data.blocks import Blocks
from recfw.model import persistence
from recfw.model.block_histories import BlockHistories
from recfw.model.histories import MemoryHistories
from recfw.model.model import Model
from recfw.plugins.registry import registry
from recfw.roles.context import Context, Validation
from recfw.roles.stages import Ranker


def build_model(name: str, plan: Plan, ranker: Ranker, context: Context) -> Model:
    """The model of a ranker that was just fitted or updated in this context."""
    metadata = {
        "plugins": name,
        "options": plan.options,
        "seed": context.seed,
        "goal": context.goal,
        "repeats": context.repeats,
        "validation": _portable(context.validation),
        "notes": list(dict.fromkeys(context.notes)),
        "choices": context.choices,
        "curves": context.curves,
        "fitted": (now := datetime.now(UTC)).isoformat(timespec="seconds"),
        "version": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
    }
    info = persistence.info_for(ranker, context.whole)
    whole = context.whole.population
    histories = (
        BlockHistories.of(info, whole)
        if isinstance(whole, Blocks)
        else MemoryHistories(info, whole)
    )
    return Model(ranker, plan, info, histories, metadata, context.device)


def _portable(validation: Validation) -> dict[str, Any]:
    """The settings that an update can use again: names, and no instances or validation files."""
    is_splitter = isinstance(validation.split, str) and validation.split in registry().names(
        "splitter"
    )
    return {
        "split": validation.split if is_splitter else None,
        "objective": validation.objective if isinstance(validation.objective, str) else None,
        "k": validation.k,
        "relevant": validation.relevant,
        "target_events": list(validation.target_events),
    }
