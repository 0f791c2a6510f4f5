"""Files and stored sets beyond the memory limit, which is tiny here."""

import gzip
import zipfile
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import recfw
from recfw import Pipeline, RecfwError
from recfw.data import blocks as sizes
from recfw_loaders import chunks
from recfw_storage.store import Store
from samples import cli, cli_json, served, synthetic, write

LIMIT = ("--memory", "600kB")  # under 2,000 events


@pytest.fixture(autouse=True)
def few_blocks(monkeypatch):
    monkeypatch.setattr(sizes, "MIN_BLOCKS", 3)
    monkeypatch.setattr(sizes, "BLOCK_SHARE", 0.6)
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 3_000)


@cache
def orders():
    """With guests, returns, fees, a bad row, a title that changes, and cells of several lines."""
    data, random = synthetic("purchases", users=150), np.random.default_rng(0)
    rows = data.frame().join(data.items.table["item", "title"], "item", maintain_order="left")
    line, draw = pl.int_range(pl.len()), pl.Series(random.random(len(rows)))
    return rows.with_columns(
        user=pl.when(pl.col("order").str.ends_with("7")).then(pl.lit("guest")).otherwise("user"),
        quantity=pl.when(draw < 0.03).then(-1.0).otherwise("quantity"),
        title=pl.when(item="i001")
        .then(pl.lit("Postage"))
        .when(line > 3_000)
        .then(pl.col("title") + ' "né",\nnew')
        .otherwise("title"),
        timestamp=pl.when(line != 2_500).then("timestamp"),
    )


def as_text(rows, **settings):
    return rows.write_csv(**{"datetime_format": "%Y-%m-%d %H:%M:%S"} | settings)


def in_a_zip():
    with zipfile.ZipFile("log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", as_text(orders()))
    return "log.zip"


def packed():
    Path("log.csv.gz").write_bytes(
        gzip.compress(as_text(orders(), line_terminator="\r\n").encode())
    )
    return "log.csv.gz"


def overlapping_exports():
    write("shop/1.csv", as_text(orders()[:2_000]))
    write("shop/2.csv", as_text(orders()[1_500:]))
    write("shop/customers.csv", "customer_id,city\nu001,Oslo\nvisitor,Bergen\n")
    return "shop"


def first_lines_name_the_customer():
    """As Shopify has it. An order that was cut would lose its customer."""
    rows = orders().drop_nulls().filter(pl.col("quantity") > 0)
    first = pl.col("order").is_first_distinct()
    columns = {
        "Name": "#" + pl.col("order"),
        "Email": pl.when(first).then(pl.col("user") + "@example.com"),
        "Financial Status": pl.when(first).then(pl.lit("paid")),
        "Created at": "timestamp",
        "Lineitem quantity": "quantity",
        "Lineitem name": "title",
        "Lineitem price": "price",
        "Lineitem sku": "item",
    }
    return write("log.csv", as_text(rows.select(**columns)))


def by_event_type():
    rows = orders().select("user", "item", "timestamp")
    write("log/views.csv", as_text(rows[::2]))
    write("log/purchases.csv", as_text(rows[1::3]))
    return "log"


GERMAN = {"separator": ";", "decimal_comma": True, "datetime_format": "%d/%m/%Y %H:%M"}
SOURCES = {
    "title rows": lambda: write("log.csv", "Orders of 2024\n\n" + as_text(orders())),
    "day first": lambda: write("log.csv", as_text(orders(), **GERMAN), "cp1252"),
    "utf-16": lambda: write("log.txt", as_text(orders(), separator="\t"), "utf-16"),
    "gzip": packed,
    "zip": in_a_zip,
    "parquet": lambda: orders().write_parquet("log.parquet", row_group_size=700) or "log.parquet",
    "json lines": lambda: write("log.jsonl", orders().write_ndjson()),
    "overlap": overlapping_exports,
    "shopify": first_lines_name_the_customer,
    "types": by_event_type,
    "ratings": lambda: write("log.csv", synthetic(users=150).frame().drop("timestamp").write_csv()),
}


@pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")
@pytest.mark.parametrize("name", SOURCES)
def test_a_streamed_import_stores_what_a_whole_one_does(name):
    whole = recfw.load(source := SOURCES[name]())
    shown = cli_json("data", "import", source, "--name", "shop", *LIMIT)
    stored = Store().read("shop")
    assert not stored.users.ids.equals(first_stored_users())  # so it did go by blocks
    assert shown["data"] == whole.summary()
    assert_frame_equal(stored.events, whole.events)
    assert (stored.settings, set(stored.ledger.notes)) == (whole.settings, set(whole.ledger.notes))
    for table in ("users", "items"):
        assert_frame_equal(getattr(stored, table).table, getattr(whole, table).table)
    for table in ("returns", "guest_orders", "hidden"):
        assert_frame_equal(getattr(stored, table), getattr(whole, table), check_row_order=False)
    lines = (data.ledger.rejects["reason", "file", "line"] for data in (stored, whole))
    assert_frame_equal(*lines, check_row_order=False)
    assert not list(Path().glob("*.import"))


def first_stored_users():
    import duckdb

    with duckdb.connect("recfw.duckdb", read_only=True) as database:
        return database.sql("SELECT user FROM shop.user_codes ORDER BY code").pl().to_series()


def test_a_failure_halfway_leaves_the_earlier_set():
    Store().add("shop", data := synthetic(users=20), "first")
    Path("log.csv.gz").write_bytes(gzip.compress(as_text(orders()).encode())[:-2_000])
    flags = ("log.csv.gz", "--name", "shop", "--replace", *LIMIT)
    assert "cannot be opened" in cli("data", "import", *flags, fails=True).stderr
    assert Store().read("shop").hash == data.hash


@pytest.fixture
def shop():
    write("shop.csv", as_text(orders()))
    return ("--data", "shop.csv", "--no-track", *LIMIT)


def test_a_large_file_needs_no_other_flag(shop):
    found = cli("pipeline", *shop, "--plugins", "item-knn", "--out", "model").stdout
    assert "blocks of users" in found
    cli("recommend", "model", "--out", "lists.parquet", *LIMIT)
    whole = Pipeline("item-knn").fit(recfw.load("shop.csv"))
    lists = pl.read_parquet("lists.parquet").sort("user", "rank")
    assert_frame_equal(
        lists.drop("item", "title"), whole.recommend().drop("item", "title"), abs_tol=1e-3
    )
    assert_frame_equal(recfw.load_model("model").recommend("u003"), lists.filter(user="u003"))
    assert len(recfw.load_model("model").similar("i003")) == 10
    for other in range(6):  # which would push out any other copy
        cli(
            "fit",
            "--data",
            write(f"{other}.csv", "user,item\na,x"),
            "--plugins",
            "popular",
            "--out",
            "m",
            "--no-track",
        )
    write("shop.csv", "user,item\na,x")
    cli("fit", *shop, "--plugins", "popular", "--out", "m")
    assert "--replace" in cli("data", "import", "0.csv", "--name", "shop", fails=True).stderr
    assert len(recfw.load("shop")) == len(whole.data)


def test_blocks_have_every_row_once_as_of_one_batch():
    Store().add("shop", whole := recfw.load(orders().drop_nulls("timestamp")), "first")
    blocks = recfw.load_blocks("shop")
    assert len(blocks) == len(whole)
    late = whole.frame().tail(3).with_columns(timestamp=datetime(2025, 1, 2), order=pl.lit("new"))
    Store().append("shop", late)
    parts = list(blocks.blocks.results(lambda block: block))
    assert_frame_equal(pl.concat(p.frame() for p in parts), whole.frame(), check_row_order=False)
    for name in ("returns", "guest_orders"):
        found = pl.concat(getattr(part, name) for part in parts)
        assert_frame_equal(found, getattr(whole, name), check_row_order=False)
    assert len(recfw.load_blocks("shop")) == len(whole) + 3
    Store().add("shop", synthetic(users=20), "another", replace=True)
    with pytest.raises(RecfwError, match="replaced while"):
        blocks.blocks.sum(len)


def test_live_events_are_in_their_users_blocks():
    Store().add("shop", data := synthetic("purchases", users=50), "first")
    live = Store().live_histories("shop", Pipeline("popular").fit(data))
    when = {"timestamp": datetime(2024, 12, 30)}
    live.add([{"user": "u07", "item": "novel"} | when, {"user": "new", "item": "i001"} | when])
    whole = Store().read("shop")
    live.add([{"user": "u08", "item": "i001", "event": "view"} | when])
    blocks = recfw.load_blocks("shop")
    assert len(blocks) == blocks.summary()["read"] == len(whole) == len(data) + 2
    assert blocks.sample.events.columns == data.events.columns
    assert blocks.users.ids.equals(whole.users.ids)
    assert np.array_equal(blocks.popularity, whole.popularity)


def test_a_model_can_leave_its_histories_in_the_store():
    Store().add("shop", data := synthetic("purchases", users=100), "first")
    flags = ("--data", "shop", "--plugins", "ials", "--no-track")
    cli("fit", *flags, "--out", "whole")
    cli("fit", *flags, "--out", "lean", "--leave-histories")
    whole, lean = recfw.load_model("whole"), recfw.load_model("lean")
    assert "memory-histories" not in Path("lean/manifest.json").read_text()
    assert_frame_equal(lean.recommend().sort("user", "rank"), whole.recommend())
    best = lean.recommend("u01")["item"][0]
    bought = (
        data.frame()
        .tail(1)
        .with_columns(user=pl.lit("u01"), item=pl.lit(best), order=pl.lit("new"))
    )
    with served("lean") as client:
        assert best in client.post("/recommend", json={"user": "u01"}).text
        Store().append("shop", bought)
        assert best not in client.post("/recommend", json={"user": "u01"}).text
    assert lean.histories.get(pl.Series(["u01", "u02", "nobody"])).user.tolist() == [-1, 2, -1]


def test_a_model_in_the_store_knows_which_events_it_was_fitted_on():
    Store().add("shop", data := recfw.narrow(synthetic(users=100), binarize=3), "first")
    flags = ("--data", "shop", "--until", "2024-10-31", "--min-item-events", 5, "--no-track")
    cli("fit", *flags, "--plugins", "popular", "--out", "model", "--leave-histories")
    model, later = recfw.load_model("model"), recfw.narrow(data, since="2024-11-01").frame()
    result = recfw.evaluate_saved({"model": model}, later, metrics=["ndcg"])
    assert result.protocol["test_events"] == len(later)
    theirs = model.histories.get(pl.Series(["u01"]))
    lost = len(set(theirs.item[theirs.timestamp <= model.info.end]))
    assert recfw.forget(model, "u01").info.popularity.sum() == model.info.popularity.sum() - lost


def test_date_filters_keep_the_event_types_known():
    Store().add("shop", whole := recfw.load(by_event_type()), "first")
    filters = {"since": "2024-05-01", "until": "2024-08-01", "events": ["view", "purchase"]}
    blocks = recfw.narrow(recfw.load_blocks("shop"), **filters)
    Pipeline("popular", target_events="purchase").check(blocks)
    assert blocks.sample.settings == recfw.narrow(whole, **filters).settings


def test_a_forgotten_person_is_no_item_of_a_streamed_import():
    people = np.random.default_rng(0).integers(60, size=(4_000, 2))
    rows = [f"p{a},p{b}" for a, b in people if a != b]
    write("follows.csv", "\n".join(["user,item", *rows]))
    Store().forget("p7")
    cli("data", "import", "follows.csv", *LIMIT)
    stored = Store().read("follows")
    assert "p7" not in {*stored.users.ids, *stored.items.ids} and stored.n_users == 59


def test_a_model_finds_a_store_that_has_moved_or_says_where_it_was(monkeypatch):
    Store("old.duckdb").add("shop", data := synthetic(users=30), "first")
    model = Pipeline("popular").fit(data).with_histories_in("shop", {"store.path": "old.duckdb"})
    model.save("model")
    Path("old.duckdb").rename("new.duckdb")
    assert "old.duckdb" in cli("recommend", "model", fails=True).stderr
    monkeypatch.setenv("RECFW_STORE", "new.duckdb")
    assert len(recfw.load_model("model").recommend()) == 300


def test_a_large_model_is_updated_from_its_set_and_forgets(shop):
    cli("data", "import", "shop.csv", *LIMIT)
    cli("fit", *shop[2:], "--data", "shop", "--plugins", "popular", "--out", "model")
    write("week.csv", "user,item,timestamp,order\nnewcomer,novel,2024-12-30,new\n")
    assert "--append" in cli("update", "model", "--data", "week.csv", fails=True).stderr
    cli("data", "import", "week.csv", "--name", "shop", "--append", *LIMIT)
    cli("update", "model", "--data", "shop", *LIMIT)
    assert "novel" in recfw.load_model("model").info.items.ids
    cli("forget", "--user", "newcomer", "--model", "model")
    model = recfw.load_model("model")
    assert model.has_stored_histories and "newcomer" not in model.info.users.ids
    assert "newcomer" not in model.recommend()["user"]


def test_a_folder_of_blocks_reads_back_and_is_checked():
    Store().add("shop", whole := recfw.load(orders().drop_nulls("timestamp")), "first")
    cli("data", "export", "shop", "--out", "blocks/")
    assert "holds files" in cli("data", "export", "shop", "--out", "blocks/", fails=True).stderr
    again = recfw.load("blocks")
    assert_frame_equal(again.frame(), whole.frame(), check_row_order=False)
    assert (again.settings, len(again.returns)) == (whole.settings, len(whole.returns))
    model = Pipeline("popular").fit(recfw.load_blocks("blocks"))
    assert_frame_equal(model.recommend("u003"), Pipeline("popular").fit(whole).recommend("u003"))
    events = pl.read_parquet(file := "blocks/events/00001.parquet")
    events.with_columns(pl.col("item") + 10**6).write_parquet(file)
    with pytest.raises(RecfwError, match="edited"):
        recfw.load("blocks")


def test_lists_in_a_folder_replace_only_earlier_lists():
    (model := Pipeline("popular").fit(synthetic())).save("model")
    for _ in range(2):
        cli("recommend", "model", "--out", "lists/")
    assert_frame_equal(pl.read_parquet("lists/"), model.recommend())
    write("lists/notes.txt", "mine")
    assert "other files" in cli("recommend", "model", "--out", "lists/", fails=True).stderr


def test_exports_and_splits_have_all_events(shop):
    kept = cli_json("data", "import", "shop.csv", *LIMIT)["data"]["kept"]
    cli("data", "export", "shop", "--out", "all.parquet", *LIMIT)
    assert len(recfw.load("all.parquet")) == kept
    assert (
        sum(cli_json("split", "--data", "shop", "--out", "parts", *LIMIT)["files"].values()) == kept
    )
    assert "sample of" in cli("data", "show", "shop", *LIMIT).stderr
