import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path

import duckdb
import httpx
import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import recfw
from recfw_storage.store import Store
from samples import cli, cli_json, events, served, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


@pytest.fixture
def model():
    synthetic("purchases").frame().write_csv("orders.csv")
    cli("data", "import", "orders.csv", "--name", "shop")
    cli("fit", "--data", "shop", "--plugins", "ease", "--out", "live", "--no-track")
    return recfw.load_model("live")


def listed(client, **request):
    response = client.post("/recommend", json=request)
    assert response.status_code == 200, response.text
    return [entry["item"] for entry in response.json()["items"]]


def post(client, *rows):
    response = client.post("/events", json={"events": rows})
    assert response.status_code == 200, response.text
    return response.json()["accepted"]


def test_an_event_counts_at_once_and_once_reaches_the_next_fit_and_can_be_forgotten(model):
    def with_recent(user, items):
        return model.recommend(user, recent=items)["item"].to_list()

    with served("live") as client:
        with duckdb.connect("recfw.duckdb"):  # which holds the store's lock
            first = listed(client, user="u001")[0]
            event = {"id": 1, "user": "u001", "item": first}
            assert [post(client, event), post(client, event)] == [1, 0]
        assert listed(client, user="u001") == with_recent("u001", [first])

        post(client, {"visitor": "cookie", "item": "i001", "event": "view"})
        assert listed(client, visitor="cookie") == with_recent("cookie", ["i001"])
        assert (
            listed(client, user="ann@example.com", visitor="cookie")
            == listed(client, user="ann@example.com")
            == with_recent("ann", ["i001"])
        )

        stored = recfw.load("shop")
        assert len(stored) == len(model.data) + 2 and stored.bought.sum() == len(model.data) + 1
        assert stored.spend.sum() == pytest.approx(model.data.spend.sum())
        cli("fit", "--data", "shop", "--plugins", "ease", "--out", "next", "--no-track")
        refitted = recfw.load_model("next")
        histories = Store().live_histories("shop", refitted), refitted.histories
        assert (
            len({len(one.get(pl.Series(["u001", "ann@example.com"])).events) for one in histories})
            == 1
        )

        cli("update", "live", "--data", "shop", "--out", "updated")
        assert len(recfw.update(recfw.load_model("updated"), "orders.csv").data) == len(stored)

        cli("forget", "--user", "ann@example.com")
        assert post(client, {"user": "ann@example.com", "item": "i002"}) == 0
        assert listed(client, user="ann@example.com") == listed(client)
        assert not any(b"ann@example" in path.read_bytes() for path in Path().glob("recfw.duckdb*"))


def test_forgetting_reaches_the_log_of_a_running_server(model):
    with served("live", "--log", "shown.jsonl") as client:
        listed(client, visitor="cookie")
        listed(client, user="u002")
        listed(client, user="u001", visitor="cookie")
        cut_short = b'{"time":1.5,"route":"similar","user":"u001","visi'
        Path("old.jsonl").write_bytes(Path("shown.jsonl").read_bytes() + cut_short)
        erased = cli_json("forget", "--user", "u001", "--log", "old.jsonl")
        listed(client, user="u003")
        assert listed(client, user="u001", visitor="cookie") == listed(client)
    assert list(erased["logs"].values()) == [1, 1]
    assert not any(name in Path("shown.jsonl").read_text() for name in ("u001", "cookie"))
    expected = {"shown": ["u002", None, "u003", None, None], "old": ["u002", None, None]}
    for name, users in expected.items():
        lines = Path(f"{name}.jsonl").read_text().splitlines()
        assert [json.loads(line).get("user") for line in lines] == [None, *users]


def test_a_numbered_visitor_is_not_the_customer_of_that_number():
    recfw.Pipeline("popular").fit(events("1,tea 1,jam 2,tea 3,oat")).save("live")
    with served("live") as client:
        assert post(client, {"user": "", "visitor": 1, "item": "oat"}) == 1
        assert listed(client, user=1) == ["oat"]
        assert listed(client, visitor=1) == ["tea", "jam"]
        assert listed(client, user=2, visitor=1) == ["jam"]


def test_a_live_purchase_that_an_export_brings_counts_once(model):
    end = model.info.end.item()
    Store().live_histories("shop", model).add(
        [
            {"user": "u001", "item": item, "event": "purchase", "timestamp": end}
            for item in ("i001", "i002")
        ]
    )
    last = (
        model.data.frame()
        .tail(1)
        .with_columns(user=pl.lit("u001"), item=pl.lit("i001"), order=pl.lit("new"))
    )
    Store().append("shop", last.with_columns(pl.col("timestamp").dt.offset_by("5m")))
    assert len(recfw.load("shop")) == len(model.data) + 2


@pytest.mark.parametrize("shape", ["ratings", "orders", "typed", "pairs"])
def test_any_live_event_leaves_the_lists_and_the_set_readable(shape):
    rows = synthetic("ratings" if shape == "ratings" else "purchases").frame()
    rows = rows.with_columns(event=pl.lit("purchase")) if shape == "typed" else rows
    Store().add("shop", data := recfw.load(rows["user", "item"] if shape == "pairs" else rows), "")
    model, random = recfw.Pipeline("item-knn").fit(data), np.random.default_rng(0)
    served = replace(model, histories=Store().live_histories("shop", model))
    last = rows.row(-1, named=True)
    values = {
        "user": [last["user"], "stranger"],
        "item": [last["item"], data.items.ids[0], "unheard of"],
        "event": [None, "view", "purchase", "dislike", "return", "impression", "odd"],
        "timestamp": [None, last["timestamp"], datetime(1950, 1, 1)],
        "rating": [None, 4.0, 99.0],
        "quantity": [None, 2.0, 0.0, -1.0],
        "price": [None, 3.0, -3.0],
        "order": [None, last.get("order"), "other"],
    }
    for size in (1, 1, 1, 5, 60):
        served.histories.add(
            [
                {name: own[random.integers(len(own))] for name, own in values.items()}
                for _ in range(size)
            ]
        )
        assert len(served.recommend(values["user"], 5)) == 10
        keys = ["user", "item"]
        assert data.frame().join(recfw.load("shop").frame(), keys, "anti").is_empty()


def test_a_kill_loses_no_event_that_was_acknowledged(model):
    acknowledged, numbers = [], count()
    with served("live") as client, ThreadPoolExecutor(4) as pool:

        def send():
            with suppress(httpx.TransportError):
                while True:
                    post(client, {"user": (user := f"v{next(numbers)}"), "item": "i001"})
                    acknowledged.append(user)

        senders = [pool.submit(send) for _ in range(4)]
        while len(acknowledged) < 200 and not senders[0].done():
            time.sleep(0.01)
        client.server.kill()
    assert len(acknowledged) >= 200 and set(acknowledged) <= set(recfw.load("shop").users.ids)


def test_rules_follow_their_file_and_a_stalled_client_does_not_hold_the_server(model):
    rules, plain = Path("rules.toml"), model.recommend("u001", 6)["item"].to_list()
    rules.write_text(f"deny = ['{plain[0]}']")
    with served("live", "--rules", rules) as client:
        assert listed(client, user="u001", k=2) == plain[1:3]
        rules.write_text("deny = [")
        assert (
            listed(client, user="u001", k=2) == plain[1:3]
            and client.get("/health").json()["problems"]
        )
        rules.write_text("[rotation]\nfactor = 0.01\nlists = 1")
        pages = [listed(client, user="u001", k=2, offset=offset) for offset in (0, 2, 0, 0)]
        assert pages == [plain[:2], plain[2:4], plain[2:4], plain[:2]]
        assert not client.get("/health").json()["problems"]
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled:
            stalled.sendall(
                b"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
            )
            client.get("/health")
            client.server.send_signal(signal.SIGTERM)
            client.server.wait(30)


def test_a_bad_edit_to_the_rules_does_not_hold_back_the_stock(model):
    rules, stock = Path("rules.toml"), Path("stock.csv")
    rules.write_text("items = 'stock.csv'\nwhere = 'stock>0'")
    stock.write_text("item,stock\ni001,1\ni002,0\n")
    with served("live", "--rules", rules) as client:
        assert listed(client) == ["i001"]
        rules.write_text("where = [")
        stock.write_text("item,stock\ni001,0\ni002,5\ni003,0\n")
        assert listed(client) == ["i002"]
        stock.unlink()
        assert listed(client) == ["i002"]
        stock.write_text("item,stock\ni003,1\ni004,0\n")
        assert listed(client) == ["i003"]


def test_users_keep_their_model_and_the_log_and_the_metrics_tell(model):
    cli("fit", "--data", "shop", "--plugins", "popular", "--out", "plain", "--no-track")
    users = model.info.users.ids.to_list()
    with served(
        "old=plain", "live", "--split", "3,1", "--log", "shown.jsonl", "--token", "t"
    ) as client:
        assert {
            client.post("/events", json={"events": []}).status_code,
            client.get("/metrics").status_code,
        } == {401}
        client.headers["authorization"] = "Bearer t"
        answers = [
            client.post("/recommend", json={"user": user}).json() for user in users + users[:20]
        ]
        post(
            client,
            *(
                {"user": u, "item": a["items"][0]["item"], "event": "click"}
                for u, a in zip(users, answers, strict=False)
                if a["model"] == "live"
            ),
        )
        samples = {
            s.name: s.value
            for family in text_string_to_metric_families(client.get("/metrics").text)
            for s in family.samples
            if s.labels.get("route") in (None, "/recommend")
        }
        assert 0 <= client.get("/health").json()["age_seconds"] < 600
    names = [answer["model"] for answer in answers]
    assert names[:20] == names[-20:] and 70 < (sent := names[:-20].count("live")) < 130
    assert (samples["recfw_request_seconds_count"], samples["recfw_events_total"]) == (
        len(answers),
        sent,
    )
    lines = list(map(json.loads, Path("shown.jsonl").read_text().splitlines()))
    assert [(line["request_id"], line["items"][0]) for line in lines] == [
        (a["request_id"], a["items"][0]["item"]) for a in answers
    ]
    assert {a["model_version"] for a in answers if a["model"] == "live"} == {
        model.metadata["version"]
    }
    result = cli_json("experiment", "shown.jsonl", "--data", "shop")
    assert "Against old" in result["tables"]
    found = result["metrics"]
    assert (found["live.clicks"], found["old.clicks"]) == pytest.approx((1, 0)) and found[
        "split_p"
    ] > 0.001
