from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from recfw import Array, Context, Dataset, Product, Queries, RecfwError, option
from recfw.errors import needs_extra
from recfw.toolkit import (
    embed,
    gpu_for,
    half_life_option,
    log_counts,
    resolve_half_life,
    times_dense,
    unit_rows,
)

MODEL_HELP = "A sentence model's name or folder, such as sentence-transformers/all-MiniLM-L6-v2"


@dataclass
class Text:
    """Scores an item by the cosine between its text and the mean of the history's texts.

    The text is all of an item's text columns. Its vector is TF-IDF reduced by an SVD, or else comes
    from a pretrained sentence model, which is downloaded and needs the `text` extra.
    """

    rank: int = option(128, "Components of the TF-IDF vectors", least=1, tune=(16, 512))
    model: str | None = option(None, MODEL_HELP)
    half_life: float | None = half_life_option()

    needs = ("items",)

    def fit(self, data: Dataset, context: Context) -> None:
        self.items_ = text_vectors(data, self.rank, self.model, context)
        self.half_life_ = resolve_half_life(self.half_life, context.whole)

    def reduce(self, queries: Queries) -> Array:
        return unit_rows(times_dense(log_counts(queries, self.half_life_), self.items_))

    def score(self, queries: Queries) -> Product:
        profiles = self.reduce(queries)
        profiles[~profiles.any(axis=1)] = np.nan
        return Product(profiles, self.items_.T, np.flatnonzero(~self.items_.any(axis=1)))


def text_vectors(data: Dataset, rank: int, model: str | None, context: Context) -> Array:
    """Of length one, or zeros for an item without text."""
    table = data.items.table
    columns = [name for name in data.items.attributes if table.schema[name] == pl.String]
    if not columns:
        return np.zeros((data.n_items, 0), np.float32)
    texts = table.select("item", title=pl.concat_str(columns, separator=". ", ignore_nulls=True))
    if model is None:
        return embed(texts, rank, context.seed)
    context.progress(f"reading {len(texts):,} descriptions with {model}")
    return _sentence_vectors(model, tuple(texts["title"]), str(gpu_for(np.inf) or "cpu")).copy()


@lru_cache(maxsize=1)  # the parts of a hybrid all ask for the same vectors
def _sentence_vectors(model: str, texts: tuple[str, ...], device: str) -> Array:
    with needs_extra("text"):
        from sentence_transformers import SentenceTransformer
    try:
        encoder = SentenceTransformer(
            model,
            device=device,
            model_kwargs={"use_safetensors": True},
        )
    except (OSError, ValueError) as error:
        raise RecfwError(
            f"The sentence model {model!r} cannot be loaded; check its name."
        ) from error
    vectors = np.asarray(encoder.encode(list(texts), normalize_embeddings=True), np.float32)
    described = np.array([bool(text) for text in texts])
    # All of a model's vectors share one direction, which would make every pair look alike.
    return unit_rows(vectors - vectors[described].mean(axis=0)) * described[:, None]
