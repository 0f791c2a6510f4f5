"""Packages are installed with pip, into a folder of the test's own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fakes
from recfw_cli.scaffold import ROLES
from samples import RECFW, ROOT, cli, served, synthetic


def installed(*folders):
    """The environment in which these packages are installed."""
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    subprocess.check_call([*pip, "--target", "site", *folders])
    return os.environ | {"PYTHONPATH": str(Path("site").resolve())}


def test_a_new_package_of_each_role_passes_its_own_tests():
    for role in ROLES:
        cli("plugins", "new", f"my-{role}", "--role", role)
    folders = [f"./recfw-my-{role}" for role in ROLES]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *folders],
        env=installed(*folders),
        capture_output=True,
        text=True,
    )
    assert f"{2 * len(ROLES)} passed" in result.stdout, result.stdout
    for name in ("my-ranker", "ease", "../x"):
        cli("plugins", "new", name, fails=True)


def test_the_example_package_works_in_every_command_and_blends_with_ours():
    environment = installed(ROOT / "examples" / "recfw-fresh")
    synthetic("purchases").frame().write_csv("log.csv")

    def run(command):
        return json.loads(
            subprocess.check_output([*RECFW, *command.split(), "--json"], env=environment)
        )

    training = "--data log.csv --no-track --set fresh.last=500 --plugins fresh"
    alone = run(f"pipeline {training}")["metrics"]["fresh"]["ndcg@10"]
    compared = run(f"compare {training} --plugins fresh,ease")["metrics"]
    assert compared["fresh,ease"]["ndcg@10"] > compared["fresh"]["ndcg@10"] == alone
    run(f"fit {training},ease --out model")
    lists = run("recommend model --user u001")["lists"]
    with served("model", env=environment) as client:
        assert [
            {"user": "u001", **entry}
            for entry in client.post("/recommend", json={"user": "u001"}).json()["items"]
        ] == lists


def test_check_says_what_to_fix(install):
    install("ranker", "shaky", fakes.BatchDependent)
    assert "changes with its batch" in cli("plugins", "check", "shaky", fails=True).stdout
    assert "keeps the contract" in cli("plugins", "check", "svd", "--set", "svd.rank=2").stdout


def test_a_plugins_own_traceback_is_never_swallowed(install):
    install("ranker", "reader", fakes.Reader)
    install("ranker", "absent", None, "no_such_module:Absent")
    with pytest.raises(FileNotFoundError):
        cli("pipeline", "--plugins", "reader", "--no-track")
    with pytest.raises(Exception, match="cannot be imported") as caught:
        cli("plugins", "check", "absent")
    assert isinstance(caught.value.__cause__, ModuleNotFoundError)
