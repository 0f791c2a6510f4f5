"""What a command may replace, what it leaves behind, and what reaches MLflow."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import recfw
from recfw_storage import database
from recfw_storage.store import MAX_COPIES, Store
from samples import INSTALLED, RECFW, cli, free_port, synthetic, write

LOG = "user,item\nann,tea\nann,jam\nbob,tea\ncy,oil\n"
FIT = "fit", "--plugins", "popular", "--no-track", "--out", "model", "--data"


def test_two_updates_at_once_both_count():
    cli(*FIT, write("log.csv", LOG))
    files = [write(f"{user}.csv", f"user,item\n{user},tea\n") for user in ("dee", "eve")]
    updates = [subprocess.Popen([*RECFW, "update", "model", "--data", file]) for file in files]
    assert [update.wait() for update in updates] == [0, 0]
    assert {"dee", "eve"} < set(recfw.load_model("model").data.users.ids)


@pytest.mark.parametrize(
    "command",
    [
        "fit --data shop --plugins popular --out model --save-config recfw.duckdb",
        "tune --data shop --plugins ease --out recfw.duckdb",
        "data export shop --out recfw.duckdb --table lists",
        "data export shop --out link.csv",
        "data export parts --out parts/a.csv",
    ],
)
def test_no_output_replaces_the_store_or_an_input(command):
    cli("data", "import", write("parts/a.csv", LOG), "--name", "shop")
    Path("link.csv").symlink_to("recfw.duckdb")
    assert "write to another file" in cli(*command.split(), fails=True).output
    assert len(recfw.load("shop")) == 4 and Path("parts/a.csv").read_text() == LOG


@pytest.mark.parametrize("command", ["remove shop", "import log.csv --name shop --replace"])
def test_no_byte_of_removed_data_stays_in_the_store(command):
    def is_there():
        return any(b"zed@example.com" in file.read_bytes() for file in Path().glob("recfw.*"))

    cli("data", "import", write("old.csv", f"{LOG}zed@example.com,tea\n"), "--name", "shop")
    cli("data", "import", write("log.csv", LOG), "--name", "other")
    Path("recfw.duckdb").chmod(0o600)
    assert is_there()
    cli("data", *command.split())
    assert not is_there() and len(recfw.load("other")) == 4
    assert stat.S_IMODE(Path("recfw.duckdb").stat().st_mode) == 0o600


def test_an_export_reads_back_with_its_returns_and_guests():
    rows = "ann,tea,1,2,3.0\nann,jam,1,1,4.0\nann,tea,C2,-1,3.0\n,oil,3,1,5.0\n"
    first = recfw.load(write("orders.csv", f"user,item,order,quantity,price\n{rows}"))
    cli("data", "export", "orders.csv", "--out", "again.csv")
    again = recfw.load("again.csv")
    assert len(first.returns) == len(first.guest_orders) == 1
    for table in ("returns", "guest_orders"):
        assert_frame_equal(getattr(again, table), getattr(first, table))
    assert_frame_equal(again.frame(), first.frame())


def test_what_is_replaced_keeps_its_permissions_and_links():
    cli(*FIT, write("log.csv", LOG))
    for file in (*Path("model").iterdir(), Path(write("private/lists.csv", "old"))):
        file.chmod(0o600)
    Path("lists.csv").symlink_to("private/lists.csv")
    os.link("private/lists.csv", "twin.csv")
    cli(*FIT, write("log.csv", f"{LOG}dee,oil\n"))
    cli("recommend", "model", "--out", "lists.csv")
    assert Path("lists.csv").is_symlink() and "dee" in Path("twin.csv").read_text()
    files = [
        file
        for file in (*Path("model").rglob("*"), Path("lists.csv"))
        if file.is_file() and file.stat().st_size
    ]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_copies_and_abandoned_drafts_are_cleaned_up():
    cli("data", "import", write("log.csv", LOG), "--name", "shop")
    for week in range(MAX_COPIES + 2):
        cli(*FIT, write(f"week{week}.csv", f"{LOG}u{week},tea\n"))
    assert len(Store().names()) == MAX_COPIES + 1 and "shop" in Store().names()
    killed = """import os, pathlib, recfw
with recfw.write_atomically(pathlib.Path("lists.csv")): os.kill(os.getpid(), 9)"""
    assert subprocess.call([sys.executable, "-c", killed]) == -signal.SIGKILL
    assert list(Path().glob(".*draft"))
    cli("recommend", "model", "--out", "lists.csv")
    assert not list(Path().glob(".*draft"))


@pytest.mark.parametrize(("user", "is_said"), [("=HYPERLINK(1)", True), ("+44 20 7946", False)])
def test_an_id_like_a_formula_stays_exact_and_is_pointed_out(user, is_said):
    result = cli("data", "export", write("log.csv", f"{LOG}{user},tea\n"), "--out", "out.csv")
    assert (".xlsx" in result.output) == is_said and user in pl.read_csv("out.csv")["user"]


@pytest.mark.skipif(not Path("/proc").exists(), reason="it needs a limit on file sizes")
@pytest.mark.parametrize(
    "command",
    ["data export log.parquet --out a.xlsx", "tune --data log.parquet --plugins ease --no-track"],
)
def test_a_full_disk_is_a_plain_message(command):
    synthetic("purchases").frame().write_parquet("log.parquet")
    limited = ["sh", "-c", f"ulimit -f 40; exec {INSTALLED} {command}"]
    result = subprocess.run(limited, capture_output=True, text=True, check=False)
    assert result.returncode and "Cannot write" in result.stderr, result.stderr
    assert "Traceback" not in result.stderr and not Path("a.xlsx").exists()


def test_ctrl_c_inside_a_query_is_an_interruption_and_changes_nothing():
    cli("data", "import", write("log.csv", LOG), "--name", "shop")
    with pytest.raises(KeyboardInterrupt), database.transaction(Store().file, write=True) as store:
        store.execute("DELETE FROM shop.versioned_events")
        raise duckdb.InterruptException("INTERRUPT Error: Interrupted!")
    assert len(recfw.load("shop")) == 4


@pytest.mark.parametrize("read_only", [True, False])
def test_the_store_is_read_while_a_notebook_holds_it(read_only):
    cli("data", "import", write("log.csv", LOG), "--name", "shop")
    with duckdb.connect("recfw.duckdb", read_only=read_only):
        assert len(recfw.load("shop")) == 4
        assert subprocess.call([*RECFW, *FIT, "shop"], timeout=40) == 0


def test_waiting_for_the_store_is_announced(monkeypatch):
    cli("data", "import", write("log.csv", LOG), "--name", "shop")
    monkeypatch.setattr(database, "BRIEF_SECONDS", 0.05)
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.5)
    hold = "import duckdb; held = duckdb.connect('recfw.duckdb'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as notebook:
        notebook.stdout.readline()
        assert "Waiting up to" in cli("data", "remove", "shop", fails=True).output
        notebook.communicate(b"\n")


def test_a_model_folder_may_have_a_stored_name_and_be_saved_over_when_damaged():
    cli("data", "import", write("log.csv", LOG), "--name", "model")
    cli(*FIT, "model")
    for file in Path("model").glob("*.safetensors"):
        file.unlink()
    cli(*FIT, "model")
    assert len(recfw.load_model("model").data) == 4


@pytest.mark.parametrize("text", ["[]", "{}", '{"format": "2"}', '{"format": 2}', "{"])
def test_an_edited_manifest_is_a_plain_message(text):
    cli(*FIT, write("log.csv", LOG))
    assert Path("model/manifest.json").exists()
    write("model/manifest.json", text)
    assert "model" in cli("recommend", "model", fails=True).output


def test_tracking_outlives_a_deleted_experiment_and_holds_no_customer():
    from mlflow import MlflowClient, pyfunc

    synthetic("purchases").frame().with_columns(pl.col("user").str.replace("u", "77700")).write_csv(
        "log.csv"
    )
    cli("segments", "--data", "log.csv", "--out", "segments.csv")
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    client.delete_experiment(client.get_experiment_by_name("recfw").experiment_id)
    cli("report", "--data", "log.csv", "--plugins", "popular")
    tracked = [file for file in (*Path("mlruns").rglob("*"), Path("mlflow.db")) if file.is_file()]
    assert not any(b"77700001" in file.read_bytes() for file in tracked)
    assert len(client.search_runs([client.get_experiment_by_name("recfw-2").experiment_id])) == 1
    cli("fit", "--data", "log.csv", "--plugins", "popular", "--out", "model", "--log-model")
    [logged] = Path("mlruns").rglob("MLmodel")
    users = pl.DataFrame({"user": [77700001]}).to_pandas()
    lists = pyfunc.load_model(str(logged.parent)).predict(users, params={"k": 2})
    assert list(lists["user"]) == ["77700001"] * 2


def test_a_tracking_server_that_is_down_does_not_hold_up_the_result(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "*")
    result = cli("fit", "--plugins", "popular", "--out", "model", "--data", write("log.csv", LOG))
    assert "127.0.0.1" in result.stderr and recfw.is_model_folder(Path("model"))
