"""Each tutorial's commands, run by a shell as its reader would run them."""

import os
import re
import signal
import site
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import polars as pl

import forking
import servers
from samples import ROOT, free_port, write

# Importing MLflow would double each command's time, and tracking has tests of its own.
UNTRACKED = "from recfw_storage import tracking; tracking.track = id"


def follow(name):
    """In an environment that sees ours, so that what pip installs stays in the test's folder."""
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", "env"])
    [packages] = Path("env/lib").glob("python*/site-packages")
    write(packages / "ours.pth", f"import site; site.addsitedir({site.getsitepackages()[0]!r})")
    programs = {
        "recfw": f"{forking.__file__} '{UNTRACKED}; import recfw_cli; recfw_cli.main()' \"$@\"",
        "pip": '-m pip "$@" --quiet --no-index --no-build-isolation',
    }
    for program, arguments in programs.items():
        Path(write(f"env/bin/{program}", f"#!/bin/sh\nexec python {arguments}\n")).chmod(0o755)
    page = (ROOT / "docs" / "tutorials" / f"{name}.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    environment = os.environ | {"PATH": f"{Path('env/bin').resolve()}:{os.environ['PATH']}"}
    command = ["sh", "-ec", script.replace("8000", str(free_port()))]
    with Path("output").open("w") as output:
        shell = subprocess.Popen(
            command,
            stdout=output,
            stderr=output,
            env=environment | {"NO_PROXY": "*"},
            process_group=0,
        )
        status = shell.wait()
    with suppress(ProcessLookupError):  # a failed script leaves its server running
        os.killpg(shell.pid, signal.SIGKILL)
    assert status == 0, Path("output").read_text()[-3000:]
    return Path("output").read_text()


def test_the_shop(monkeypatch):
    with servers.postgres() if servers.find("initdb") else nullcontext("") as address:
        monkeypatch.setenv("SHOP_DB", address.replace(f":{servers.PASSWORD}", ""))
        monkeypatch.setenv("PGPASSWORD", servers.PASSWORD)
        output = follow("shop")
    assert ("Wrote 1,800 rows to postgresql://" in output) == bool(address)
    rows = len(pl.read_csv("october.csv"))
    assert f"{rows:,} rows read = {rows:,} kept" in output and "auto chose" in output
    assert set(pl.read_csv("lists.csv")["item"]) == {"i000", "i002", "i003", "i004", "i005"}
    assert len(pl.read_excel("churn.xlsx")) == len(pl.read_csv("segments.csv")) == 600
    assert "because you bought" in output and '{"items":[{"item":"i00' in output


def test_the_researcher():
    output, table = follow("researcher"), Path("table.tex").read_text()
    for data in ("ratings", "purchases"):
        assert rf"\textit{{{data}}} & NDCG@5 & NDCG@10 & NDCG@20" in table
        assert len(list(Path("runs", data).rglob("*.seed-4.run"))) >= 5
    # EASE has no randomness, so the outside library's figures for one seed are the table's.
    ndcg, recall = (re.search(rf"{name}: (\S+)", output)[1] for name in ("nDCG@10", "R@20"))
    rows = re.findall(r"^\{EASE\}.*", table, re.MULTILINE)
    assert ndcg in rows[0].split("&")[2] and recall in rows[1].split("&")[3]
    assert pl.read_csv("first.csv")["pipeline"].to_list() == ["ease", "ials", "popular", "bias"]
    assert "The four variants" in output


def test_the_plugin_author():
    output = follow("plugin-author")
    assert output.count("keeps the contract") == 2 and "end in an underscore" in output
    assert "hits@10" in output and '"source":"model"' in output
