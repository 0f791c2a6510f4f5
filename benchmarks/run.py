"""Runs the benchmarks, and rewrites their tables in docs/performance.md.

python benchmarks/run.py                   everything: about four hours on two cores
python benchmarks/run.py peers scale       these tables
python benchmarks/run.py plugins:ease      the rows of one table whose names match a pattern
"""

import re
import sys

import baselines
import beyond_memory
import customers
import defaults
import grid
import importing
import lists
import peers
import quality
import scale
import serving
import signature
from harness import ROOT

PAGE = ROOT / "docs" / "performance.md"
TABLES = {
    "peers": peers.jobs,
    "segments": signature.segment_jobs,
    "published": baselines.published_jobs,
    "baselines": baselines.peer_jobs,
    "forecasts": customers.forecast_jobs,
    "due": customers.due_jobs,
    "appends": importing.append_jobs,
    "start": scale.start_jobs,
    "catalog": lists.catalog_jobs,
    "reasons": lists.reason_jobs,
    "history": lists.history_jobs,
    "serving": serving.jobs,
    "plugins": grid.plugin_jobs,
    "commands": grid.command_jobs,
    "scale": scale.jobs,
    "blocks": beyond_memory.jobs,
    "cluster": beyond_memory.cluster_jobs,
    "index": scale.index_jobs,
    "defaults": defaults.jobs,
    "records": quality.record_jobs,
    "quality": quality.jobs,
}


def line(cells):
    return f"| {' | '.join(f'{c:.4g}' if isinstance(c, float) else str(c) for c in cells)} |"


def record(table, row):
    """Puts the row in the place of the one with the same first cell, or else last."""
    page = PAGE.read_text()
    found = re.search(rf"(?s)<!-- {table} -->\n(.*?)<!-- /{table} -->", page)
    lines = {old.split(" | ")[0]: old for old in found[1].splitlines()[2:]}
    print(new := line(row.values()), flush=True)
    lines[new.split(" | ")[0]] = new
    text = "\n".join([line(row), "|---" * len(row) + "|", *lines.values(), ""])
    PAGE.write_text(page[: found.start(1)] + text + page[found.end(1) :])


if __name__ == "__main__":
    for table, _, wanted in (argument.partition(":") for argument in sys.argv[1:] or TABLES):
        for name, job in TABLES[table]().items():
            for row in job() if re.search(wanted, name) else ():
                record(table, row)
