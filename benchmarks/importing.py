"""Importing 10 million CSV rows, beside a bare `polars.read_csv` of the same file."""

import sys
import tempfile
from pathlib import Path

import polars as pl

import recfw
from harness import BUILD, beside, best_of, measured, recfw_command
from recfw_storage.store import Store

ROWS = 10_000_000


def export(kind):
    """Ratings with numeric ids in no order, or orders with text ids and dates, oldest first."""
    path = BUILD / f"{kind}-10m.csv"
    if not path.exists():
        sizes = {"users": 250_000, "items": 100_000, "events": 48, "kind": kind}
        rows = (
            recfw.load("synthetic", options={f"synthetic.{k}": v for k, v in sizes.items()})
            .frame()
            .head(ROWS)
        )
        if kind == "ratings":
            ids = pl.col("user", "item").str.slice(1).cast(pl.Int64)
            rows = rows.with_columns(ids, pl.col("timestamp").dt.epoch("s")).sample(
                fraction=1, shuffle=True, seed=0
            )
        rows.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def importing():
    for kind in ("ratings", "purchases"):
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(kind, Path(folder))


def rows(kind, folder):
    path, store = export(kind), Store(str(folder / "python.duckdb"))
    bare = [sys.executable, "-c", f"import polars; polars.read_csv({str(path)!r})"]
    commands = [recfw_command("data", "import", path, "--store", f"{n}.duckdb") for n in range(3)]
    floor, own = (min(measured(c, folder).seconds for c in runs) for runs in ([bare] * 3, commands))
    yield beside(f"Import of 10M {kind}, command", (own, ""), (floor, "", "`read_csv`"), 0.2)
    floor, _ = best_of(2, lambda: len(pl.read_csv(path)))
    own, _ = best_of(1, lambda: store.add(kind, recfw.load(path), "", replace=True))
    yield beside(f"Import of 10M {kind}, Python", (own, ""), (floor, "", "`read_csv`"), 0.2)
