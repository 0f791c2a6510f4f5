"""Loaders for files, frames and synthetic data, and the presets for well-known exports."""

from recfw import Spec, hookimpl

PRESETS = {
    "goodreads": "The Goodreads ratings on Kaggle: ID, Name, and a rating in words",
}


@hookimpl
def recfw_loaders() -> list[Spec]:
    return [
        Spec("files", "recfw_loaders.files:Files", "CSV, xlsx, Parquet, JSON; archives, folders"),
        Spec("frame", "recfw_loaders.frames:Frame", "Polars and pandas frames"),
        Spec("synthetic", "recfw_loaders.synthetic:Synthetic", "Seeded data with planted structure"),
    ]


@hookimpl
def recfw_presets() -> list[Spec]:
    return [
        Spec(name, f"recfw_loaders.exports:{name.upper().replace('-', '_')}", summary)
        for name, summary in PRESETS.items()
    ]
