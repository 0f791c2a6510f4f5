"""Small inputs, and ways to run the command line, for all tests."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import forking
import recfw
from recfw_cli import main

ROOT = Path(__file__).parents[1]
INSTALLED = str(Path(sys.executable).with_name("recfw"))
FORKED = [sys.executable, forking.__file__]
RECFW = [*FORKED, "import recfw_cli; recfw_cli.main(prog_name='recfw')"]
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


def forked(code):
    """The same, where it does not matter which libraries are loaded."""
    return subprocess.check_output([*FORKED, code], text=True)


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
    command = [*RECFW, "serve", model, "--port", str(port), *flags]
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
            client.server = server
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


START = datetime(2022, 1, 1)


def shoppers(days, lasting=True, count=500, seed=0):
    """Each buys at a rate of their own and may leave, or else all buy at one rate forever."""
    random = np.random.default_rng(seed)
    rates = random.lognormal(-3.8, 1, count) if lasting else np.full(count, 1 / 70)
    user, day = np.nonzero(random.random((count, days)) < rates[:, None])
    stays = day < (random.exponential(2 * days, count) if lasting else np.full(count, days))[user]
    times = [START + timedelta(int(d)) for d in day[stays]]
    return pl.DataFrame(
        {
            "user": user[stays].astype(str),
            "item": random.integers(20, size=len(times)).astype(str),
            "timestamp": times,
            "price": 10.0,
        }
    )


def shop_log(seed=0):
    """Ten months and nine days of orders, with guests, postage, returns, and none in April or on
    a Saturday. `big` cancels their one order, and `stray` returns what the log never sold."""
    rows, random = shoppers(313, count=300, seed=seed), np.random.default_rng(seed)
    time = pl.col("timestamp")
    rows = rows.filter(time.dt.month() != 4, time.dt.weekday() != 6).with_row_index("order")
    rows = pl.concat([rows, rows.with_columns(item="1" + pl.col("item") + "0")]).sort("order")
    count = len(rows)
    rows = rows.with_columns(
        quantity=random.integers(1, 6, count), price=random.integers(100, 3000, count) / 100
    )
    rows = rows.cast({"order": pl.String})
    postage = (
        rows.unique("order", maintain_order=True)
        .gather_every(7)
        .with_columns(item=pl.lit("POSTAGE"), quantity=1, price=4.5)
    )
    returns = rows.gather_every(11).with_columns(
        -pl.col("quantity"), time + timedelta(hours=5), order="C" + pl.col("order")
    )
    guests = rows.gather_every(9).with_columns(user=None, order="G" + pl.col("order"))
    day = START + timedelta(150)
    odd = [
        ("B", "big", "7", day, 10.0, 1000),
        ("CB", "big", "7", day, 10.0, -1000),
        ("CS", "stray", "7", day, 8.0, -1),
    ]
    odd = pl.DataFrame(odd, rows.columns, orient="row")
    return pl.concat([rows, postage, returns, guests, odd], how="vertical_relaxed").sort(
        time, maintain_order=True
    )


def in_browser(address):
    """Chromium's page once its scripts have run, with no host in reach but loopback."""
    quiet = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync --no-proxy-server --user-data-dir=profile"
    command = [
        "chromium",
        *quiet.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    command += ["--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    return subprocess.run([*command, address], capture_output=True, text=True, timeout=120)
