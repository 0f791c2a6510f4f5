"""Data beyond the memory limit: on one machine, and on a cluster of small workers."""

import polars as pl

from harness import BUILD
from recfw import Reading
from recfw_loaders.synthetic import Synthetic

PART_USERS, EVENTS, ITEMS = 100_000, 50, 200_000
PARTS = {"20M": 4, "200M": 40}
MODELS = {"ials": "ials", "item-knn": "item-knn", "auto": "auto(effort=quick)"}


def log_of(parts, items=ITEMS, users=PART_USERS):
    """A folder of Parquet files of order lines, written on first use."""
    folder = BUILD / f"orders-{parts}-{users}-{items}"
    folder.mkdir(parents=True, exist_ok=True)
    for part in range(parts):
        if not (file := folder / f"part-{part:03}.parquet").exists():
            source = Synthetic(users, items, EVENTS, 24, kind="purchases", seed=part)
            log = source.load("synthetic", Reading())
            rows = log.rows.with_columns(
                user=pl.col("user") + f"{part:02}", order=pl.col("order") * 100 + part
            )
            rows.sort("timestamp").write_parquet(file)
            log.items.write_parquet(folder / "items.parquet")
    return folder
