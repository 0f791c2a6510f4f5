import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from recfw import Pipeline
from samples import cli, frame, in_browser, served, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


@pytest.fixture(scope="module")
def model():
    return Pipeline("ease").fit(synthetic("purchases"))


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    model.save(folder := tmp_path_factory.mktemp("model"))
    with served(folder, cwd=folder.parent) as client:
        yield client


def items(client, path="/recommend", **request):
    response = client.post(path, json=request)
    assert response.status_code == 200, response.text
    return response.json()["items"]


def rows(lists):
    return lists.drop("user", strict=False).to_dicts()


def test_concurrent_requests_get_the_models_lists(client, model):
    asked = [
        (user, 3 + number % 2)
        for number, user in enumerate([*model.data.users.ids[:60], "nobody", "u001", " u001"])
    ]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda own: items(client, user=own[0], k=own[1]), asked))
    assert found == [rows(model.recommend(user, k)) for user, k in asked]
    assert {entry["source"] for entry in items(client)} == {"fallback"}


def test_histories_filters_reasons_and_items(client, model):
    keywords = {
        "k": 4,
        "deny": ["i006"],
        "where": ["category!=travel"],
        "cap": {"category": 3},
        "reasons": True,
    }
    assert items(client, history=["i000", {"item": "i003"}], **keywords) == rows(
        model.recommend(history=frame("x,i000 x,i003"), **keywords)
    )
    dated = [{"item": "i001", "timestamp": "2024-12-01T10:00:00+01:00"}]
    assert items(client, history=dated) == rows(
        model.recommend(history=frame("x,i001,2024-12-01T09:00", "user,item,date"))
    )
    assert items(client, "/similar", item="i000", together=True) == rows(
        model.similar("i000", together=True)
    )
    assert (
        client.post("/audience", json={"item": "i000"}).json()["users"]
        == model.audience("i000").to_dicts()
    )
    assert client.post("/similar", json={"item": "gone"}).json() == {
        "detail": "The model has no item 'gone'; check the id."
    }


def test_the_docs_examples_work_as_they_are_and_an_error_names_its_field(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if "post" in methods:
            example = methods["post"]["requestBody"]["content"]["application/json"]["example"]
            assert client.post(path, json=example).status_code == 200
    refusal = client.post("/recommend", json={"history": [{"item": "i000", "rating": "good"}]})
    assert "rating: Input should be a valid number" in refusal.json()["detail"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_docs_page_draws_without_the_network_and_takes_a_token(model):
    model.save("model")
    with served("model", "--token", "secret") as guarded:
        page = in_browser(str(guarded.base_url.join("/docs"))).stdout
    assert "Authorize" in page and 'data-path="/events"' in page


def test_an_oversized_request_is_refused_before_its_body_is_sent(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), 10) as connection:
        connection.sendall(
            b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n"
        )
        assert b" 413 " in connection.recv(100)
    assert client.post("/recommend", json={"k": 10**6}).status_code == 422


def test_schemathesis_finds_no_server_error(client):
    options = [
        "--checks",
        "not_a_server_error",
        "--max-examples",
        "10",
        "--seed",
        "0",
        "--generation-database",
        "none",
    ]
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        str(client.base_url.join("/openapi.json")),
        *options,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:]


def test_other_hosts_need_a_token(client, model):
    assert client.post("/recommend", json={}, headers={"host": "shop.example"}).status_code == 403
    model.save("model")
    assert "RECFW_TOKEN" in cli("serve", "model", "--host", "0.0.0.0", fails=True).stderr
    with served("model", "--token", "secret") as guarded:
        found = [
            guarded.post(
                "/recommend", json={}, headers={"authorization": f"Bearer {token}"}
            ).status_code
            for token in ("wrong", "secret")
        ]
    assert found == [401, 200]


def test_a_swap_under_load_fails_no_request_and_a_broken_model_is_ignored(model):
    popular = Pipeline("popular").fit(model.data)
    answers = [rows(own.recommend("u001")) for own in (model, popular)]
    model.save("model")
    with served("model") as client, ThreadPoolExecutor(4) as pool:

        def ask_until_swapped():
            deadline = time.monotonic() + 30
            while (found := items(client, user="u001")) == answers[
                0
            ] and time.monotonic() < deadline:
                pass
            return found

        askers = [pool.submit(ask_until_swapped) for _ in range(4)]
        popular.save("model")
        assert [asker.result() for asker in askers] == [answers[1]] * 4
        Path("model/manifest.json").write_text("{")
        time.sleep(1)
        assert items(client, user="u001") == answers[1]
