import gc
import os

import pytest
from hypothesis import HealthCheck, settings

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
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """recfw keeps its state in the current folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("RECFW_STORE", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)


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
