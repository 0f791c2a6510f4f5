"""Each tutorial's commands, run by a shell as its reader would run them."""

import os
import re
import signal
import site
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl

from samples import ROOT, free_port, write


def follow(name):
    """In an environment that sees ours, so that what pip installs stays in the test's folder."""
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", "env"])
    [packages] = Path("env/lib").glob("python*/site-packages")
    write(packages / "ours.pth", f"import site; site.addsitedir({site.getsitepackages()[0]!r})")
    programs = {
        "recfw": "-c 'import recfw_cli; recfw_cli.main()' \"$@\"",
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


def test_the_shop():
    output = follow("shop")
    rows = len(pl.read_csv("october.csv"))
    assert f"{rows:,} rows read = {rows:,} kept" in output and "auto chose" in output
    assert set(pl.read_csv("lists.csv")["item"]) == {"i000", "i002", "i003", "i004", "i005"}
    assert len(pl.read_excel("churn.xlsx")) == len(pl.read_csv("segments.csv")) == 600
    assert "because you bought" in output and '{"items":[{"item":"i00' in output


def test_the_researcher():
    output = follow("researcher")
    results = pl.read_csv("first.csv")
    assert results["pipeline"].to_list() == ["ease", "ials", "popular", "bias"]
    assert f"{results['ndcg@10'][0]:.4f}" in Path("table.tex").read_text()
    assert results["sd over seeds"][1] > 0 and "The four variants" in output


def test_the_plugin_author():
    output = follow("plugin-author")
    assert output.count("keeps the contract") == 2 and "end in an underscore" in output
    assert "hits@10" in output and '"source":"model"' in output
