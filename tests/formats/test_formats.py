"""Stores and models that earlier versions wrote open whole, and give the recorded results."""

import json
import zipfile
from pathlib import Path

import duckdb
import polars as pl
import pytest

import recfw
from formats import record_blocks
from formats.record import HERE, answers, contents
from recfw_storage.store import Store
from samples import cli_json

RECORDED = {
    path: json.loads(zipfile.Path(path, "results.json").read_text())
    for path in sorted(HERE.glob("*.zip"))
}
MODELS = [(path, name) for path, results in RECORDED.items() for name in results["models"]]


def unpack(path, prefix):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(members=[name for name in archive.namelist() if name.startswith(prefix)])


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_a_store_opens_whole_and_takes_more(path):
    unpack(path, "store")
    store = Store("store.duckdb")
    assert {name: contents(store.load(name)) for name in store.names()} == RECORDED[path]["data"]
    for name, before in RECORDED[path].get("undone", {}).items():
        store.undo(name)
        assert contents(store.load(name)) == before
    before = store.load("orders")
    before.frame().head(1).with_columns(item=before.frame()["item"][:1] + "x").write_csv(
        "later.csv"
    )
    added = cli_json(
        "data", "import", "later.csv", "--name", "orders", "--append", "--store", store.file
    )
    assert added["data"]["kept"] == len(before) + 1


@pytest.mark.parametrize(("path", "name"), MODELS, ids=lambda value: getattr(value, "stem", value))
def test_a_model_gives_the_recorded_answers(path, name):
    unpack(path, f"{name}/")
    assert answers(recfw.load_model(name)) == pytest.approx(
        RECORDED[path]["models"][name], abs=1e-3
    )


def test_every_plugin_that_can_be_saved_has_a_fixture():
    manifests = (
        json.loads(zipfile.Path(path, f"{name}/manifest.json").read_text()) for path, name in MODELS
    )
    saved = {part.get("plugin") for manifest in manifests for part in manifest["objects"]}
    stages = {"ranker", "reducer", "similarity", "segmenter"}
    assert {p.name for p in recfw.registry().all() if stages & set(p.roles)} <= saved


UPDATED = [
    "auto",
    "item-knn,trending,rerank",
    "ease,slist,rerank",
    "hdbscan,popular",
    "ials",
    "pearson",
]


@pytest.mark.parametrize(
    ("path", "name"),
    [model for model in MODELS if model[1] in UPDATED],
    ids=lambda value: getattr(value, "stem", value),
)
def test_a_model_can_be_saved_again_and_updated(path, name):
    unpack(path, f"{name}/")
    recfw.load_model(name).save(name)
    model = recfw.load_model(name)
    assert answers(model) == pytest.approx(RECORDED[path]["models"][name], abs=1e-3)
    updated = recfw.update(
        model,
        model.data.frame().tail(1).drop("order", strict=False).with_columns(user=pl.lit("new")),
    )
    assert (
        json.loads(json.dumps(updated.metadata["options"])).items()
        >= model.metadata["options"].items()
    )
    assert len(updated.recommend("new", 3)) == 3 and len(updated.data) == len(model.data) + 1


def test_a_migration_keeps_the_users_own_tables():
    unpack(HERE / "format-1.zip", "store")
    with duckdb.connect("store.duckdb") as store:
        store.execute(
            "CREATE TABLE orders.notes AS SELECT 1; CREATE VIEW mine AS FROM orders.events"
        )
    events = len(Store("store.duckdb").load("orders"))
    with duckdb.connect("store.duckdb") as store:
        assert len(store.sql("FROM orders.notes, mine")) == events


@pytest.mark.parametrize("path", sorted(record_blocks.HERE.glob("*.zip")), ids=lambda p: p.stem)
def test_blocks_and_the_models_that_read_them_give_the_recorded_results(path):
    unpack(path, "")
    found, recorded = record_blocks.results(), json.loads(Path("results.json").read_text())
    assert found.keys() == recorded.keys()
    for name, result in recorded.items():
        assert found[name] == pytest.approx(result, abs=1e-3)
