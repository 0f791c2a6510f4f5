"""A model's fields to a folder and back, from every format that was ever released."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from recfw.composition.blend import Blend
from recfw.composition.composing import build_plan
from recfw.composition.per_segment import PerSegment
from recfw.composition.plan import Plan, Stage
from recfw.data.dataset import Dataset
from recfw.data.info import DatasetInfo
from recfw.data.ledger import FORGOTTEN, Ledger
from recfw.errors import RecfwError
from recfw.model.block_histories import BlockHistories
from recfw.model.histories import Histories, MemoryHistories
from recfw.plugins.options import create, options_by_plugin, options_of
from recfw.roles.capabilities import predicts
from recfw.roles.stages import Ranker
from recfw.saving.folder import SavedModel, read_model, write_model
from recfw.saving.state import Encoder

CLASSES: dict[str, type] = {
    "blend": Blend,
    "block-histories": BlockHistories,
    "memory-histories": MemoryHistories,
    "per-segment": PerSegment,
    "plan": Plan,
    "stage": Stage,
}


def save_fields(
    folder: Path,
    ranker: Ranker,
    plan: Plan,
    info: DatasetInfo,
    histories: Histories,
    metadata: dict[str, Any],
    files: Mapping[str, str],
) -> None:
    kept: Histories = histories
    if isinstance(histories, BlockHistories):
        about: dict[str, Any] = {"data_hash": histories.data_hash}
    else:
        data = histories.training_set
        if data.n_users != len(info.users):
            raise RecfwError("These histories hold only a sample; save the model with its own.")
        # The ledger's rejects are not needed to serve, and may name people who are in no event.
        bare = replace(data, ledger=Ledger(len(data)), test_split=None)
        kept, about = MemoryHistories(info, bare, histories.added), {"data_hash": data.hash}
    encoder = Encoder(CLASSES)
    fitted = {"ranker": ranker, "info": info, "histories": kept}
    state = {name: encoder.encode(value, f"The {name}") for name, value in fitted.items()}
    state["plan"] = encoder.encode_unfitted(plan, "A stage")
    if FORGOTTEN in info.settings:
        about[FORGOTTEN] = zlib.crc32(json.dumps(info.settings[FORGOTTEN], sort_keys=True).encode())
    write_model(folder, metadata | about, state, encoder, files)


def load_fields(folder: Path) -> dict[str, Any]:
    """The arguments of `Model`, apart from the device."""
    saved = read_model(folder, CLASSES)
    needed = (
        {"ranker", "data", "popularity"}
        if saved.format == 1
        else {"ranker", "plan", "info", "histories"}
    )
    if saved.state.keys() != needed:
        raise RecfwError(
            f"The manifest of {folder} was edited; copy the model again, or fit it anew."
        )
    fields = _from_format_1(saved) if saved.format == 1 else saved.state
    # Counting it from the events again would take longer than one list does.
    if isinstance(fields["histories"], MemoryHistories):
        vars(fields["histories"].training_set)["popularity"] = fields["info"].popularity
    return fields | {
        "metadata": saved.metadata,
        "files": saved.files,
        "saved_with": saved.saved_with,
    }


def info_for(ranker: Ranker, data: Dataset) -> DatasetInfo:
    """The information that a model with this ranker needs."""
    info = DatasetInfo.of(data)
    return replace(info, biases=data.biases) if data.has_ratings and predicts(ranker) else info


def _from_format_1(saved: SavedModel) -> dict[str, Any]:
    """Format 1 holds a ranker and a data set, and only the names and options of the stages."""
    ranker, data = saved.state["ranker"], saved.state["data"]
    vars(data)["popularity"] = saved.state["popularity"]
    for router in (held for held in saved.objects if isinstance(held, PerSegment)):
        router.group_ids_ = vars(router).pop("fitted_")
    info, (_, plan) = info_for(ranker, data), build_plan(saved.metadata["plugins"], None)
    info = replace(info, recent_popularity=None)
    stages, plugins = list(dict.fromkeys(plan.stages())), {}
    for stage in stages:
        namesakes = [other for other in stages if other.name == stage.name]
        fitted = [held for held in saved.objects if type(held) is type(stage.plugin)]
        recorded = options_by_plugin(saved.metadata["options"])[stage.name]
        # The fitted instances have been migrated, and each has its own options.
        if len(fitted) == len(namesakes):
            plugins[stage] = fitted[namesakes.index(stage)]
        elif fitted:
            plugins[stage] = max(fitted, key=partial(_agreement, recorded))
        else:
            plugins[stage] = create(stage.name, recorded)
    histories = MemoryHistories(info, data)
    return {
        "ranker": ranker,
        "plan": plan.with_plugins(plugins),
        "info": info,
        "histories": histories,
    }


def _agreement(options: Mapping[str, Any], plugin: Any) -> int:
    return sum(options.get(name) == value for name, value in options_of(plugin).items())
