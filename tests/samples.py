"""Small inputs, and ways to run the command line, for all tests."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import polars as pl
import pytest
from click.testing import CliRunner

import recfw
from recfw_cli import main

ROOT = Path(__file__).parents[1]
RECFW = str(Path(sys.executable).with_name("recfw"))
RELEASED = "77f5dbe"


def frame(rows, columns="user,item"):
    """`frame("a,x b,y")`: rows are separated by spaces, and cells by commas."""
    cells = [[cell or None for cell in row.split(",")] for row in rows.split()]
    return pl.DataFrame(cells, dict.fromkeys(columns.split(","), pl.String), orient="row")


def events(rows, columns="user,item", **settings):
    return recfw.load(frame(rows, columns), **settings)


@cache
def synthetic(kind="ratings", **sizes):
    sizes = {"users": 400, "items": 200, "events": 25, "tastes": 3, "kind": kind} | sizes
    return recfw.load("synthetic", options={f"synthetic.{k}": v for k, v in sizes.items()})


def write(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def real(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside the checkout")
    return str(path)


def cli(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def python(code):
    """The output of a fresh process."""
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def ndcg(plugins, data, options=None, **settings):
    """A pipeline's NDCG@10 over popularity's."""
    pipeline = recfw.Pipeline(plugins, options, **settings)
    figures = recfw.evaluate(pipeline, data, metrics=["ndcg"]).metrics
    return figures[pipeline.name]["ndcg@10"] / figures["popular"]["ndcg@10"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def served(model, *flags, **settings):
    """A client of `recfw serve`, on a free loopback port."""
    port = free_port()
    command = [RECFW, "serve", model, "--port", str(port), *flags]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL, **settings) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.05)
            yield client
        finally:
            server.terminate()


def released(page):
    """A page as it was in the last release, or None if it is new. Skips without git's history."""
    if subprocess.run(
        ["git", "cat-file", "-e", RELEASED], cwd=ROOT, capture_output=True
    ).returncode:
        pytest.skip("the last release is not in this checkout's history")
    shown = subprocess.run(
        ["git", "show", f"{RELEASED}:{page.relative_to(ROOT)}"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    return None if shown.returncode else shown.stdout


def case(name):
    """A small file with invented rows, which shows one way in which a reader can go wrong."""
    return str(ROOT / "tests" / "cases" / name)


def read_text(text, name="log.csv", **settings):
    return recfw.load(write(name, text), **settings)


def counts(data):
    """The numbers of events, users and items."""
    summary = data.summary()
    return summary["kept"], summary["users"], summary["items"]


def revenue(data):
    """Net of returns, and with the guests' orders."""
    others = data.refunds()["spend"].sum() + data.guest_lines()["spend"].sum()
    return round(data.spend.sum() + others, 2)


def offered(source, **settings):
    """The lines that recfw offers for an ambiguous source, each with the data set that it gives."""
    with pytest.raises(recfw.AmbiguousReading) as caught:
        recfw.load(source, **settings)
    lines = str(caught.value).splitlines()[1:]
    return {
        line: recfw.load(source, **settings | reading)
        for line, reading in zip(lines, caught.value.readings, strict=True)
    }
