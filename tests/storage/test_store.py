import os
import subprocess
import sys
from pathlib import Path

import duckdb
import openpyxl
import polars as pl
import pytest

import recfw
from recfw import RecfwError
from recfw_loaders.files import Files
from recfw_storage import database
from recfw_storage.store import Store
from samples import cli, cli_json, events, synthetic, write

HOSTILE = ["'; DROP TABLE datasets; --", '"<script>[bold]x\x1b[31m', "=1+1", "{=1+1}"]


def fit(source, *flags):
    return cli(
        "fit", "--data", source, "--plugins", "popular", "--out", "model", "--no-track", *flags
    )


@pytest.mark.parametrize("kind", ["ratings", "purchases"])
def test_a_stored_set_comes_back_whole(kind):
    data = synthetic(kind, users=9000)  # more than one of DuckDB's row groups
    Store().add("shop", data, "test")
    stored = recfw.load("shop")
    assert stored.hash == data.hash and stored.events.equals(data.events)
    assert stored.summary() == data.summary() and stored.items.listed.all()


def test_plain_sql_reads_events_and_the_matrix():
    Store().add("My Shop", events("ana,tea ana,tea bo,jam"), "test")
    with duckdb.connect("recfw.duckdb", read_only=True) as connection:
        assert connection.sql("SELECT name, schema FROM datasets").fetchall() == [
            ("My Shop", "my_shop")
        ]
        assert connection.sql("SELECT count(*) FROM my_shop.events").fetchall() == [(3,)]
        assert sorted(connection.sql("FROM my_shop.matrix").fetchall()) == [
            ("ana", "tea", 2),
            ("bo", "jam", 1),
        ]


def test_a_file_is_parsed_once_and_again_when_it_changes(monkeypatch):
    parsed, load = [], Files.load
    monkeypatch.setattr(Files, "load", lambda *given: parsed.append(1) or load(*given))
    log = write("log.csv", "user,item\na,x\n")
    fit(log), fit(log)
    assert len(parsed) == 1
    times = os.stat(log)  # noqa: PTH116
    write(log, "user,item\na,y\n")
    os.utime(log, ns=(times.st_atime_ns, times.st_mtime_ns))
    fit(log)
    assert recfw.load_model("model").data.items.ids.to_list() == ["y"] and Store().names() == [
        "log"
    ]
    fit(log, "--column", "user=item", "--column", "item=user")
    assert recfw.load_model("model").data.items.ids.to_list() == ["a"]
    (
        cli("data", "import", log, "--name", "named"),
        cli("data", "import", log, "--name", "named"),
        fit(log),
    )
    assert len(parsed) == 4


def test_a_named_set_is_never_overwritten_unasked():
    cli("data", "import", write("log.csv", "user,item\na,x\n"))
    fit(write("log.csv", "user,item\nb,y\n"))
    assert "--append" in cli("data", "import", "log.csv", fails=True).stderr
    assert recfw.load("log").frame().rows() == [("a", "x")]
    assert cli_json("data", "import", "log.csv", "--append")["data"]["kept"] == 2
    cli(
        "data",
        "import",
        write("bad.csv", "user,thing\nc,z"),
        "--name",
        "log",
        "--replace",
        fails=True,
    )
    assert len(recfw.load("log")) == 2
    assert cli_json("data", "import", "log.csv", "--replace")["data"]["kept"] == 1


def test_show_export_and_remove(monkeypatch):
    monkeypatch.setenv("RECFW_STORE", "elsewhere/store.duckdb")
    synthetic("purchases").frame().write_csv("orders.csv")
    flags = ["--min-user-events", 20, "--rejects", "rejects.csv"]
    kept = cli_json("data", "import", "orders.csv", *flags)["data"]["kept"]
    assert kept + pl.read_csv("rejects.csv")["line"].n_unique() == len(synthetic("purchases"))
    assert "Most popular items" in cli("data", "show", "orders").stdout
    for suffix in ("csv", "tsv", "xlsx", "parquet", "jsonl"):
        cli("data", "export", "orders", "--out", f"out.{suffix}")
        assert recfw.load(f"out.{suffix}").frame().equals(recfw.load("orders").frame())
    cli("data", "remove", "orders")
    assert cli_json("data", "list") == {"datasets": []} and not Path("recfw.duckdb").exists()


@pytest.mark.parametrize("text", HOSTILE)
def test_users_text_stays_text(text):
    rows = {"user": ["u", "v"], "item": ["plain", text], "title": ["Plain", text], text: [1, 2]}
    pl.DataFrame(rows).write_csv("log.csv")
    shown = cli("data", "import", "log.csv", "--name", text, "--items", "log.csv").output
    shown += cli("data", "show", text).output + cli("data", "list").output
    assert "\x1b" not in shown and text.replace("\x1b", "\\x1b") in shown
    fit(text)
    cli("recommend", "model", "--user", "u", "--out", "lists.xlsx")
    cells = openpyxl.load_workbook("lists.xlsx").active[2]
    assert [cells[at].data_type for at in (1, 5)] == ["s", "s"]
    cli("recommend", "model", "--user", "u", "--out", "lists.csv")
    [(item, title)] = pl.read_csv("lists.csv").select("item", "title").rows()
    assert (item, title) == (text, "'" + text if text[0] == "=" else text)
    cli("data", "remove", text)
    assert Store().names() == []


def test_a_newer_or_foreign_store_is_left_alone():
    Store().add("a", events("a,x"), "test")
    with duckdb.connect("recfw.duckdb") as connection:
        connection.execute("UPDATE store_format SET version = 3")
    duckdb.connect("other.duckdb").close()
    for path, message in (
        ("recfw.duckdb", "newer format 3"),
        ("other.duckdb", "not a recfw store"),
    ):
        with pytest.raises(RecfwError, match=message):
            Store(path).add("b", events("a,x"), "test")


def test_training_goes_on_while_another_program_holds_the_store(monkeypatch):
    Store().add("a", events("a,x"), "test")
    monkeypatch.setattr(database, "BRIEF_SECONDS", 0.05)
    holder = "import duckdb; held = duckdb.connect('recfw.duckdb'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert "without a stored copy" in fit(write("log.csv", "user,item\na,x")).stderr
        other.communicate(b"\n")


def test_no_command_drops_stored_events_or_overwrites_its_input():
    log = write("log.csv", "user,item,date\na,x,2024-01-01")
    assert "starts it" in cli("data", "import", log, "--append").stderr
    cli("data", "import", log, "--append", "--since", "2024-03-01", fails=True)
    cli("data", "import", log, "--rejects", log, fails=True)
    cli("data", "export", log, "--out", f"./{log}", fails=True)
    assert len(recfw.load("log")) == 1 and Path(log).read_text().startswith("user,item,date")
