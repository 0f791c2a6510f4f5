import gc
import os
import subprocess
import sys
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

import forking
import recfw
from recfw.plugins.hooks import ROLE_HOOKS

# Two test processes share the cores, and idle threads that spin would slow both many times over.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Full collections walk over every object of torch, MLflow and the rest.
gc.set_threshold(50_000)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """One fork server for all the test processes, which inherit its address."""
    if forking.ADDRESS not in os.environ:
        config.add_cleanup((folder := TemporaryDirectory()).cleanup)
        os.environ[forking.ADDRESS] = f"{folder.name}/socket"
        config.add_cleanup(subprocess.Popen([sys.executable, forking.__file__]).kill)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """recfw keeps its state in the current folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("RECFW_STORE", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def brief_churn_network(monkeypatch):
    """Its full training takes seconds, however little data there is."""
    monkeypatch.setattr("recfw_engagement.classifier.NETWORK_EXAMPLES", 10_000)


@pytest.fixture
def install():
    """Registers a class as a plugin for one test."""

    def register(role, name, kind, target=None, version=""):
        spec = recfw.Spec(name, target or f"{kind.__module__}:{kind.__qualname__}", "For a test")
        recfw.registry().add(
            type("Hooks", (), {ROLE_HOOKS[role]: recfw.hookimpl(lambda self: [spec])})(),
            version=version,
        )

    yield register
    recfw.registry.cache_clear()


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one process would finish them while the other is idle."""
    items.sort(key=lambda item: item.path.name != "test_tutorials.py")
