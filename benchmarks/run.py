"""Runs the benchmarks, and rewrites their tables in docs/performance.md and in results.md.

python benchmarks/run.py                   whatever has not been measured on this code and processor
python benchmarks/run.py rivals scale      these tables, again
python benchmarks/run.py plugins:ease      the rows of one table whose names match a pattern
"""

import hashlib
import json
import re
import sys
from datetime import date
from pathlib import Path

import cpuinfo

import beyond_memory
import commands
import customers
import defaults
import gpu
import grid
import importing
import lists
import published
import quality
import rivals
import same_work
import scale
import serving
import signature
from sources import ROOT

PAGES = ROOT / "docs" / "performance.md", ROOT / "benchmarks" / "results.md"
FINISHED = ROOT / "benchmarks" / "finished.json"  # by table and job: its code, processor and day
EARLIER = "earlier", "", ""
PACKAGES = "framework", "storage", "cli", "plugins"
TABLES = {
    "tasks": quality.task_jobs,
    "rivals": rivals.jobs,
    "same-work": same_work.jobs,
    "segments": signature.segment_jobs,
    "published": published.jobs,
    "forecasts": customers.forecast_jobs,
    "due": customers.due_jobs,
    "appends": importing.append_jobs,
    "start": commands.start_jobs,
    "sharing": commands.sharing_jobs,
    "catalog": lists.catalog_jobs,
    "reasons": lists.reason_jobs,
    "history": lists.history_jobs,
    "serving": serving.jobs,
    "plugins": grid.plugin_jobs,
    "commands": grid.command_jobs,
    "gpu": gpu.jobs,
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
    [path] = (path for path in PAGES if f"<!-- {table} -->" in path.read_text())
    found = re.search(rf"(?s)<!-- {table} -->\n(.*?)<!-- /{table} -->", page := path.read_text())
    lines = {old.split(" | ")[0]: old for old in found[1].splitlines()[2:]}
    print(new := line(row.values()), flush=True)
    lines[new.split(" | ")[0]] = new
    text = "\n".join([line(row), "|---" * len(row) + "|", *lines.values(), ""])
    path.write_text(page[: found.start(1)] + text + page[found.end(1) :])


def conditions():
    """A digest of the product's source, and the processor's name."""
    files = sorted(file for name in PACKAGES for file in (ROOT / name).rglob("*.py"))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    return [digest[:8], cpuinfo.get_cpu_info()["brand_raw"]]


def main(arguments):
    finished, now = json.loads(FINISHED.read_text()), conditions()
    for table, _, wanted in (argument.partition(":") for argument in arguments or TABLES):
        jobs, done = TABLES[table](), finished.setdefault(table, {})
        for name, job in jobs.items():
            if re.search(wanted, name) and (arguments or done.get(name, [])[:2] != now):
                for row in job():
                    record(table, row)
                done[name] = [*now, str(date.today())]
                FINISHED.write_text(json.dumps(finished, indent=1) + "\n")
                record("run", provenance(table, [done.get(name, EARLIER) for name in jobs]))


def provenance(table, stamps):
    columns = zip(("Code", "Processor", "Day"), zip(*stamps, strict=True), strict=True)
    return {"Table": f"`{table}`"} | {name: ", ".join(sorted(set(v) - {""})) for name, v in columns}


if __name__ == "__main__":
    main(sys.argv[1:])
