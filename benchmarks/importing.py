"""Importing 10 million CSV rows, beside a bare `polars.read_csv`, and appending to them."""

import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import polars as pl

import recfw
from harness import BUILD, Run, beside, best_of, measured, recfw_command
from recfw_storage.store import Store

ROWS, NEW_ROWS, OVERLAP = 10_000_000, 50_000, 10_000


def export(kind):
    """Ratings with numeric ids in no order, or orders with text ids and dates, oldest first."""
    path = BUILD / f"{kind}-10m.csv"
    if not path.exists():
        BUILD.mkdir(exist_ok=True)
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
    path, stores = export(kind), (Store(str(folder / f"python-{n}.duckdb")) for n in count())
    bare = [sys.executable, "-c", f"import polars; polars.read_csv({str(path)!r})"]
    commands = [recfw_command("data", "import", path, "--store", f"{n}.duckdb") for n in range(3)]
    floor, own = (min(measured(c, folder).seconds for c in runs) for runs in ([bare] * 3, commands))
    yield beside(f"Import of 10M {kind}, command", [(Run(own), Run(floor, "", "`read_csv`"))], 0.2)
    floor, _ = best_of(3, lambda: len(pl.read_csv(path)))
    own, _ = best_of(3, lambda: next(stores).add(kind, recfw.load(path), ""))
    yield beside(f"Import of 10M {kind}, Python", [(Run(own), Run(floor, "", "`read_csv`"))], 0.2)


def appending(kind, copies):
    """The next export onto a stored set, which has `copies` times the rows and the users."""
    with tempfile.TemporaryDirectory() as name:
        folder, log = Path(name), pl.read_csv(export(kind))
        ids = [name for name in ("user", "order") if name in log]
        log = pl.concat(
            log.with_columns(pl.col(ids).cast(pl.String) + str(n)) for n in range(copies)
        )
        log = log.sort("timestamp", maintain_order=True)
        log.head(OVERLAP - NEW_ROWS).write_csv(folder / "shop.csv")
        log.tail(NEW_ROWS).write_csv(folder / "next.csv")
        del log
        first = measured(recfw_command("data", "import", "shop.csv"), folder)
        runs = []
        for _ in range(3):
            append = recfw_command("data", "import", "next.csv", "--name", "shop", "--append")
            runs.append(measured(append, folder))
            undo = measured(recfw_command("data", "undo", "shop"), folder)
    yield {
        "Stored": f"{copies * ROWS // 10**6}M {kind}",
        "Import, seconds": round(first.seconds, 1),
        "Append, seconds": round(min(runs).seconds, 2),
        "Share": f"{min(runs).seconds / first.seconds:.0%}",
        "Append, GB": round(min(runs).memory, 2),
        "Undo, seconds": round(undo.seconds, 2),
    }


def append_jobs():
    cases = [(kind, copies) for kind in ("ratings", "purchases") for copies in (1, 5)]
    return {f"{kind} {copies}": partial(appending, kind, copies) for kind, copies in cases}
