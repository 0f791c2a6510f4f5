"""Real processes that are killed, run out of disk, or share a folder."""

import json
import random
import resource
import shutil
import subprocess
import time
import zipfile
from contextlib import chdir
from pathlib import Path

import duckdb
import pytest

import recfw
from formats.record import HERE, contents
from recfw_storage.store import Store
from samples import INSTALLED, RECFW, cli, synthetic

FIT = ["fit", "--plugins", "popular", "--out", "model", "--no-track", "--data"]
WRITES = {
    "import": (["data", "import", "big.parquet", "--name", "shop", "--replace"], "recfw.duckdb*"),
    "append": (["data", "import", "big.parquet", "--name", "shop", "--append"], "recfw.duckdb*"),
    "save": ([*FIT, "big"], "model/*"),
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A small stored set and its model, with a larger export waiting."""
    big = synthetic("purchases", users=4000)
    small = recfw.load(big.frame().head(500))
    with chdir(folder := tmp_path_factory.mktemp("prepared")):
        big.frame().write_parquet("big.parquet")
        for name, data in (("big", big), ("shop", small)):
            Store().add(name, data, "test")
        recfw.Pipeline("popular").fit(small).save("model")
    return folder, big


@pytest.fixture
def shop(prepared):
    reset(prepared[0])
    return prepared[1]


def reset(folder):
    shutil.rmtree("model", ignore_errors=True)
    Path("recfw.duckdb.wal").unlink(missing_ok=True)
    shutil.copytree(folder, ".", dirs_exist_ok=True)


def sizes():
    return {len(recfw.load("shop").frame()), len(recfw.load_model("model").data.frame())}


def start(arguments, program=RECFW, **settings):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*program, *arguments], **pipes, **settings)


def state(pattern):
    try:
        return {(path, path.stat().st_mtime_ns) for path in Path().glob(pattern)}
    except FileNotFoundError:
        return None


def killed_while_writing(arguments, pattern, delay):
    """Whether the command was still running `delay` seconds after it began to write."""
    before = state(pattern)
    with start(arguments) as process:
        while process.poll() is None and state(pattern) == before:
            time.sleep(0.002)
        time.sleep(delay)
        process.kill()
    return process.returncode < 0


@pytest.mark.parametrize("write", WRITES)
def test_a_kill_leaves_the_old_data_or_the_new(prepared, shop, write):
    (arguments, pattern), delays, killed = WRITES[write], random.Random(0), 0
    for longest in (0, 0.06):
        reset(prepared[0])
        killed += killed_while_writing(arguments, pattern, delays.uniform(0, longest))
        assert sizes() <= {500, len(shop)} and recfw.load("big").hash == shop.hash
    assert killed
    cli(*arguments)
    assert len(shop) in sizes()


@pytest.mark.parametrize("write", WRITES)
def test_a_full_disk_is_a_plain_error_and_loses_nothing(shop, write):
    arguments, _ = WRITES[write]
    with start(
        arguments,
        [INSTALLED],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2),
    ) as process:
        message = process.stderr.read()
    assert process.returncode == 1 and "File too large" in message and "Traceback" not in message
    assert sizes() == {500} and not list(Path("model").glob("*draft"))
    cli(*arguments)
    assert len(shop) in sizes()


def test_four_commands_at_once_in_a_new_folder():
    rows = synthetic("purchases").frame()
    for number in range(3):
        rows.filter(rows["user"].str.slice(1).cast(int) % 3 == number).write_csv(f"{number}.csv")
    appends = [
        ["data", "import", f"{number}.csv", "--name", "shop", "--append"] for number in range(3)
    ]
    processes = [start(arguments) for arguments in (*appends, [*FIT, "0.csv"])]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, messages
    assert len(recfw.load("shop")) == len(rows)
    assert recfw.load_model("model").data.hash == recfw.load("0.csv").hash


def test_an_erasure_that_is_killed_loses_no_one_else_and_can_be_run_again(shop):
    for delay, user in zip((0, 0.1, 0.3), shop.users.ids, strict=False):
        known = recfw.load("big").frame()
        killed_while_writing(["forget", "--user", user], "recfw.duckdb*", delay)
        others = known.filter(known["user"] != user)
        assert len(recfw.load("big")) in (len(known), len(others))
        cli("forget", "--user", user)
        assert recfw.load("big").frame().equals(others) and not list(Path().glob("*draft*"))


def test_an_undo_that_is_killed_happens_whole_or_not_at_all(shop):
    killed = 0
    for delay in (0, 0.005, 0.03):
        if len(Store().log("shop")) == 1:
            Store().append("shop", "big.parquet")
        killed += killed_while_writing(["data", "undo", "shop"], "recfw.duckdb*", delay)
        assert (len(recfw.load("shop")), len(Store().log("shop"))) in ((500, 1), (len(shop), 2))
    assert killed


def test_a_migration_that_is_killed_loses_nothing():
    with zipfile.ZipFile(HERE / "format-1.zip") as archive:
        released, recorded = map(archive.read, ("store.duckdb", "results.json"))
    killed = 0
    for number, delay in enumerate((0, 0.005, 0.03)):
        Path(path := f"{number}.duckdb").write_bytes(released)
        killed += killed_while_writing(["data", "list", "--store", path], f"{path}*", delay)
        found = {name: contents(Store(path).load(name)) for name in Store(path).names()}
        assert found == json.loads(recorded)["data"]
    assert killed


def test_a_store_of_format_1_that_another_program_holds_is_read_from_a_copy():
    with zipfile.ZipFile(HERE / "format-1.zip") as archive:
        released = Path(archive.extract("store.duckdb")).read_bytes()
    with duckdb.connect("store.duckdb", read_only=True):
        assert len(Store("store.duckdb").log("orders")) == 1
    assert Path("store.duckdb").read_bytes() == released
