"""Appends that the store settles on the affected rows, its log, and undo."""

import random
from datetime import datetime, timedelta

import duckdb
import polars as pl
import pytest

import recfw
from recfw import RecfwError
from recfw_storage import appending, stored_set
from recfw_storage.ledgers import Overview
from recfw_storage.store import Store
from samples import cli, cli_json, events, frame, synthetic, write

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")
START = datetime(2024, 1, 1, 9, 30, 15)


@pytest.fixture(autouse=True)
def few_meta_rows(monkeypatch):
    """So that these small sets have rows which an append does not read."""
    monkeypatch.setattr(stored_set, "META_ROWS", 2)


def state(data):
    """All of a data set, but for the order of the rows that are no events."""
    others = data.returns, data.guest_orders, data.hidden, data.ledger.rejects
    return (
        [table.to_dicts() for table in (data.frame(), data.users.table, data.items.table)],
        [sorted(map(str, filled(table))) for table in others],
        (data.summary(), data.settings, data.items.listed.tolist()),
    )


def filled(table):
    return [sorted((k, v) for k, v in row.items() if v is not None) for row in table.to_dicts()]


def shop_exports(chance):
    """Overlapping exports of orders that are edited, cut and cancelled, and then the last state."""
    orders = []

    def export(start):
        return pl.DataFrame([line for order in orders[start:] for line in order])

    for _ in range(3):
        start = chance.randint(0, len(orders))
        for order in orders[start:]:
            if chance.random() < 0.3 and order[0]["quantity"] > 0:
                order[0]["quantity"] = chance.randint(1, 9)
            if len(order) > 2 and order[0]["status"] == "paid" and chance.random() < 0.3:
                del order[chance.randrange(1, len(order))]
            elif chance.random() < 0.1 and order is not orders[0] and order[0]["quantity"] > 0:
                order[:] = [line | {"status": "cancelled"} for line in order]
        for _ in range(chance.randint(3, 8)):
            number, usual = len(orders), not orders or chance.random() < 0.8
            user = f"u{chance.randint(1, 9)}" if usual or chance.random() < 0.5 else None
            order = {"user": user, "order": f"o{number}", "status": "paid", "price": 2.5}
            order |= {"timestamp": START + timedelta(hours=30 * number)}
            order |= {"quantity": 1 if usual or not user else -1}
            items = chance.choices("abcdefgh", k=chance.randint(1, 4))
            orders.append([order | {"item": item, "title": item * 3} for item in items])
        yield export(start)
    yield export(0)


def rating_exports(chance):
    """Pairs are rated again, long after the first time."""
    rows = [
        (f"u{chance.randint(1, 6)}", chance.choice("abcdefg"), n % 5 + 1, START + timedelta(n))
        for n in range(45)
    ]
    log = pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")
    return [*(log[max(end - chance.randint(15, 25), 0) : end] for end in (15, 30, 45)), log]


def click_exports(chance):
    kinds = ["view", "view", "purchase", "dislike"]
    rows = [
        (f"u{chance.randint(1, 6)}", chance.choice("abcdefg"), kinds[n % 4], START + timedelta(n))
        for n in range(45)
    ]
    log = pl.DataFrame(rows, ["user", "item", "event", "timestamp"], orient="row")
    return [*(log[max(end - chance.randint(15, 25), 0) : end] for end in (15, 30, 45)), log]


def count_exports(chance):
    plays = {}
    for _ in range(3):
        pairs = sorted({(f"u{chance.randint(1, 6)}", chance.choice("abcd")) for _ in range(9)})
        plays |= {pair: plays.get(pair, 0) + chance.randint(1, 50) for pair in pairs}
        yield pl.DataFrame([(*p, plays[p]) for p in pairs], ["user", "item", "plays"], orient="row")
    yield pl.DataFrame([(*p, n) for p, n in plays.items()], ["user", "item", "plays"], orient="row")


@pytest.mark.parametrize("exports", [shop_exports, rating_exports, click_exports, count_exports])
def test_appends_give_the_final_state_and_each_undo_the_one_before(exports):
    chance, store = random.Random(exports.__name__), Store()
    first, *later, final = exports(chance)
    data = recfw.load(first)
    store.add("shop", data, "first", replace=True)
    states = [state(data)]
    for export in (*later, chance.choice([first, *later])):
        data = recfw.append(data, export)
        _, overview = store.append("shop", export)
        states.append(state(store.load("shop")))
        assert states[-1] == state(data) and overview.summary == data.summary()
    assert data.frame().sort(pl.all()).equals(recfw.load(final).frame().sort(pl.all()))
    for before in reversed(states[:-1]):
        _, overview = store.undo("shop")
        data = store.load("shop")
        assert state(data) == before and overview == Overview.of(data)


def test_an_append_reads_only_the_rows_that_it_bears_on(monkeypatch):
    rows, sizes, select = synthetic("purchases").frame(), [], appending.Part.select
    monkeypatch.setattr(
        appending.Part, "select", lambda *a: sizes.append(part := select(*a)) or part
    )
    Store().add("shop", recfw.load(rows.head(-50)), "first")
    Store().append("shop", rows.tail(100))
    assert len(sizes[-1]) < 100 and recfw.load("shop").frame().equals(rows)


def test_the_log_accounts_for_each_import_and_undo_takes_the_last_back():
    header = "user,item,order,quantity,date\n"
    first = write("may.csv", f"{header}ann,tea,1,1,2024-05-01\n,jam,2,1,2024-05-02\n")
    second = write("june.csv", f"{header}ann,tea,1,4,2024-05-01\nbo,oil,3,1,2024-06-01\n")
    cli("data", "import", first, "--name", "shop")
    cli("data", "import", second, "--name", "shop", "--append", "--timezone", "UTC")
    keys = "batch", "source", "options", "read", "kept", "merged", "dropped"
    assert [[b[key] for key in keys] for b in cli_json("data", "log", "shop")["batches"]] == [
        [1, "may.csv", {}, 2, 1, 0, {"anonymous": 1}],
        [2, "june.csv", {"timezone": "UTC"}, 2, 1, 1, {}],
    ]
    assert "timezone=UTC" in cli("data", "log", "shop").stdout
    assert "june.csv" in cli("data", "undo", "shop").stderr
    assert state(recfw.load("shop")) == state(recfw.load(first))
    assert "unchanged" in cli("data", "import", first, "--name", "shop").stderr
    assert "data remove" in cli("data", "undo", "shop", fails=True).stderr
    assert "did you mean" in cli("data", "log", "shpo", fails=True).stderr


def test_new_columns_and_types_come_and_go_with_their_batch():
    data = events("ann,tea bo,jam", items=pl.DataFrame({"item": ["tea", "fig"], "size": [1, 2]}))
    Store().add("shop", data, "first")
    states = [state(data)]
    for sizes in ({"size": [1.5]}, {"size": ["XL"], "color": ["red"]}):
        rows, items = frame("cy,oil,7", "user,item,price"), pl.DataFrame({"item": ["oil"], **sizes})
        data = recfw.append(data, rows, items=items)
        Store().append("shop", rows, items=items)
        states.append(state(data))
    while len(states) > 1:
        assert state(recfw.load("shop")) == states.pop()
        Store().undo("shop")
    assert state(recfw.load("shop")) == states[0]


def test_plain_sql_sees_only_the_current_rows():
    Store().add("shop", events("bo,tea,1", "user,item,plays"), "first")
    Store().append("shop", frame("bo,tea,5 ann,jam,2", "user,item,plays"))
    with duckdb.connect("recfw.duckdb", read_only=True) as store:
        assert sorted(store.sql("FROM shop.matrix").fetchall()) == [
            ("ann", "jam", 2),
            ("bo", "tea", 5),
        ]
        assert store.sql("FROM shop.events").columns == ["user", "item", "weight"]
        assert store.sql("SELECT events, users FROM datasets").fetchall() == [(2, 2)]


def test_a_refused_export_changes_nothing():
    columns = "user,item,order,price,date,status"
    stored = frame("ann,tea,1,3,2024-01-01,paid", columns)
    Store().add("shop", recfw.load(stored), "first")
    for export in (stored.drop("price"), stored.with_columns(status=pl.lit("cancelled"))):
        with pytest.raises(RecfwError):
            Store().append("shop", export)
    assert len(Store().log("shop")) == 1 and state(recfw.load("shop")) == state(recfw.load(stored))


def test_a_stored_id_is_not_taken_for_a_blank_or_a_guest_among_few_rows():
    users = ["0"] * 30 + ["-1", "-2", *map(str, range(1, 30))] * 10
    times = [START + timedelta(day) for day in range(len(users))]
    rows = pl.DataFrame({"user": users, "item": "tea", "price": 1.0, "timestamp": times})
    Store().add("shop", recfw.load(rows), "first")
    Store().append("shop", rows.head(55).filter(pl.col("user") != "-2"))
    assert recfw.load("shop").frame().equals(recfw.load(rows).frame())


@pytest.mark.parametrize("later", [{"weights": {"view": 0.5}}, {}])
def test_options_and_fees_hold_for_the_rows_that_an_export_does_not_have(later):
    rows = frame(
        " ".join(f"u{n},{'postage' if n == 5 else n},view,1,2024-01-{n + 1:02}" for n in range(12)),
        "user,item,event,price,date",
    )
    Store().add("shop", data := recfw.load(rows.head(11)), "first")
    Store().append("shop", rows.tail(1), **later)
    assert state(recfw.load("shop")) == state(recfw.append(data, rows.tail(1), **later))
    assert recfw.load("shop").settings["fee_items"] == ["postage"]


def test_an_older_export_renames_nothing():
    rows = frame(
        " ".join(f"u{n},i{n},new,2024-02-{n + 1:02}" for n in range(9)), "user,item,title,date"
    )
    Store().add("shop", recfw.load(rows), "first")
    Store().append("shop", frame("u1,i4,old,2024-01-01", "user,item,title,date"))
    assert set(recfw.load("shop").items.table["title"]) == {"new"}
