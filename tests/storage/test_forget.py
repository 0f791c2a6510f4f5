"""Erasing people from the store and from models."""

import zipfile
from pathlib import Path

import polars as pl
import pytest

import recfw
from recfw_storage.store import Store
from samples import cli, cli_json, events, frame, synthetic, write

ZED = "zed@example.com"


def holders(text=ZED):
    """The files of the store and the model that hold a text, also inside their arrays."""
    found = []
    for file in (*Path().glob("recfw.*"), *filter(Path.is_file, Path("model").rglob("*"))):
        parts = [file.read_bytes()]
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as arrays:
                parts += map(arrays.read, arrays.namelist())
        if any(text.encode(code) in part for part in parts for code in ("utf-8", "utf-32-le")):
            found.append(file.suffix)
    return sorted(found)


@pytest.fixture
def orders():
    rows = synthetic("purchases", users=60, items=40).frame()
    rows = rows.with_columns(pl.col("user").replace("u07", "zed") + "@example.com")
    own = rows.filter(user=ZED)
    returned = own.head(1).with_columns(quantity=-1.0, order=pl.lit("C1"))
    pl.concat([rows, returned]).write_csv("orders.csv")
    write("people.csv", f"email,town\n{ZED},Zedtown\nu01@example.com,Leeds\n")
    cli("data", "import", "orders.csv", "--users", "people.csv", "--name", "shop")
    return rows


@pytest.mark.parametrize("plugins", ["ials", "item-knn,popular"])
def test_no_byte_stays_and_nothing_brings_them_back(orders, plugins):
    fit = "fit", "--plugins", plugins, "--no-track", "--out", "model", "--data"
    cli("data", "import", write("own.csv", f"user,item\n{ZED},tea\n"))
    cli("data", "import", write("other.csv", "user,item\nann,tea\n"))
    cli(*fit, "shop")
    assert holders() == holders("Zedtown") == [".duckdb", ".npz"]
    erased = cli_json("forget", "--user", ZED.upper(), "--model", "model")
    assert erased == {"data": {"other": 0, "own": 1, "shop": 1}, "models": {"model": 1}}
    assert not holders() and not holders("Zedtown") and Store().names() == ["other", "shop"]
    shop, others = recfw.load("shop"), orders.filter(pl.col("user") != ZED)
    assert shop.frame().equals(others) and shop.ledger.kept == len(others)
    assert shop.ledger.dropped == {"forgotten": len(orders) - len(others) + 1}
    never_knew = recfw.Pipeline(plugins).fit(recfw.load(others))
    assert recfw.load_model("model").recommend(k=3).equals(never_knew.recommend(k=3))
    for command in (
        ["data", "import", "orders.csv", "--users", "people.csv", "--name", "shop", "--append"],
        ["data", "import", "orders.csv", "--name", "again"],
        ["update", "model", "--data", "orders.csv", "--users", "people.csv"],
        [*fit, "orders.csv"],
    ):
        cli(*command)
        assert not holders() and len(recfw.load_model("model").data) == len(others)
    assert recfw.load("shop").ledger.dropped == shop.ledger.dropped


@pytest.mark.parametrize("text", ["{}\nnobody\n", "name,email\nZed,{}\n", "Email\r\n {} \r\n"])
def test_a_file_names_the_people(orders, text):
    cli("forget", "--users", write("asked.csv", text.format(ZED)))
    assert not holders() and recfw.load("shop").n_users == 59


def test_a_mistake_erases_nothing(orders):
    for flags in ([], ["--user", ZED, "--model", "none"], ["--user", ZED, "--users", "none.csv"]):
        cli("forget", *flags, fails=True)
    assert recfw.load("shop").n_users == 60


def test_someone_whom_a_model_does_not_know_yet_is_kept_out_without_a_fit():
    model = recfw.Pipeline("ease").fit(events("a,x a,y b,x"))
    forgotten = recfw.forget(model, 42)
    forgotten.save("model")
    updated = recfw.update(recfw.load_model("model"), write("a.csv", "user,item\n42.0,x\nc,x\n"))
    assert forgotten.ranker is model.ranker and list(updated.data.users.ids) == ["a", "b", "c"]


def test_where_users_follow_users_a_person_goes_as_an_item_too():
    data = events("a,b b,a a,c c,b c,a", exclude_self=True)
    kept = recfw.SuppressionList().with_users("b").erase(data)
    assert sorted(kept.frame().rows()) == [("a", "c"), ("c", "a")] and kept.n_items == 2


def test_an_update_erases_those_whom_its_model_still_knows(orders):
    cli("fit", "--plugins", "ease", "--no-track", "--out", "model", "--data", "shop")
    cli("forget", "--user", ZED)
    assert holders() == [".npz"]
    cli("update", "model", "--data", "orders.csv")
    assert not holders()


def test_an_id_is_found_without_its_zeros_and_one_that_is_not_found_is_pointed_out():
    cli("data", "import", write("shop.csv", "user,item\n00123,tea\n00456,jam\n"))
    assert "check" not in cli("forget", "--user", 456).output
    assert "check" in cli("forget", "--user", 124).output
    assert list(recfw.load("shop").users.ids) == ["00123"]


def test_no_batch_keeps_them_and_no_undo_brings_them_back(orders):
    edited = orders.filter(user=ZED).tail(1).with_columns(quantity=77.0)
    later = orders.tail(1).with_columns(user=pl.lit("new@example.com"), order=pl.lit("last"))
    pl.concat([edited, later]).write_csv(f"{ZED}.csv")
    cli("data", "import", f"{ZED}.csv", "--name", "shop", "--append")
    cli("forget", "--user", ZED)
    others = orders.filter(pl.col("user") != ZED)
    assert not holders() and len(recfw.load("shop")) == len(others) + 1
    cli("data", "undo", "shop")
    shop = recfw.load("shop")
    assert shop.frame().equals(others) and shop.ledger.kept == len(others)
    cli("data", "import", "orders.csv", "--name", "shop", "--append")
    assert not holders()


def test_a_removal_that_was_cut_short_is_finished_by_the_next_change(orders, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("recfw_storage.formats.rewrite", lambda *_: None)
        Store().remove("shop")
    assert holders()
    Store().add("other", events("a,x"), "test")
    assert not holders()


def test_an_earlier_address_goes_too_and_a_date_names_nobody():
    columns, other = "user,item,order,date", "12,jam,2,2024-01-02 bo,jam,3,2024-01-02"
    Store().add("shop", data := events(f"{ZED},tea,1,2024-01-01 {other}", columns), "2024-12.csv")
    model = recfw.Pipeline("popular").fit(data)
    Store().append("shop", frame(f"new@example.com,tea,1,2024-01-01 {other}", columns))
    Store().forget(["new@example.com", "12"])
    assert "12" not in recfw.update(model, "shop").data.users.ids
    Store().undo("shop")
    assert not holders() and list(recfw.load("shop").users.ids) == ["bo"]
    assert Store().log("shop")[0]["source"] == "2024-12.csv"
