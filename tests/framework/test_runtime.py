"""Kernel caches, container limits, failing devices and macOS."""

import tomllib

import pytest
from packaging.requirements import Requirement

import fakes
from recfw import Pipeline, RecfwError, RecfwWarning
from recfw.runtime import devices, threads
from recfw.toolkit import in_parallel
from recfw.toolkit.neural import torch
from samples import ROOT, python, synthetic, write


def test_a_cached_kernel_follows_changes_in_other_files(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    header = "from recfw.toolkit import kernel\n"
    write(
        "caller.py",
        f"{header}import callee\nfrom callee import BASE\n@kernel\ndef outer(x): return callee.inner(x) + BASE",
    )
    results = []
    for base, factor in ((100, 2), (100, 2), (100, 3), (200, 3)):
        write("callee.py", f"{header}BASE = {base}\n@kernel\ndef inner(x): return {factor} * x")
        results.append(
            python(
                "from caller import outer; print(outer(1), len(outer.compiled.stats.cache_hits))"
            ).split()
        )
    assert results == [["102", "0"], ["102", "1"], ["103", "0"], ["203", "0"]]


def test_compiling_is_announced_once_and_a_cached_run_is_silent():
    write("own.py", "from recfw.toolkit import kernel\n@kernel\ndef twice(x): return 2 * x")
    code = "import sys, own; sys.stderr = sys.stdout; own.twice(1); own.twice(1.5)"
    assert [python(code).count("Compiling") for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_parallel_ranges_cover_each_row_once_and_an_error_reaches_the_caller(monkeypatch, threads):
    monkeypatch.setattr("recfw.runtime.threads.thread_count", lambda: threads)
    rows = []
    in_parallel(lambda start, stop: rows.extend(range(start, stop)), 1_003)
    assert sorted(rows) == list(range(1_003))
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda start, stop: 1 / (stop - 1_003), 1_003)


def test_a_limit_below_the_machines_memory_counts(monkeypatch):
    """DuckDB finds a Slurm job's limit where it finds a cgroup's, and a test can set the former."""
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "900")
    code = "from recfw.runtime.memory import *\ntry: require_memory(1e9, 'It', 'ask for less')\nexcept Exception as error: print(error)"
    assert "ask for less" in python(code)


def test_a_cpu_quota_counts(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    assert threads.thread_count.__wrapped__() == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a CUDA device that fails")
def test_a_device_that_torch_cannot_run_on_is_not_used(monkeypatch):
    def fail(*arguments, **keywords):
        raise RuntimeError("CUDA error: no kernel image is available. More.")

    monkeypatch.setattr("ctypes.CDLL", lambda name: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.warns(RecfwWarning, match=r"no kernel image is available\), so it is not used"):
        assert devices._gpu.__wrapped__() is None


def test_a_full_device_hands_fitting_and_listing_to_the_cpu(monkeypatch):
    def use_the_device():
        if devices.gpu_for(float("inf")):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.")

    class Hungry(fakes.Fresh):
        def fit(self, data, context):
            use_the_device()
            super().fit(data, context)

        def score(self, queries):
            use_the_device()
            return super().score(queries)

    monkeypatch.setattr(devices, "_gpu", lambda: "cuda")
    with pytest.warns(RecfwWarning, match="out of memory.*on the CPU"):
        model = Pipeline(Hungry()).fit(synthetic())
    with pytest.warns(RecfwWarning, match="out of memory.*on the CPU"):
        assert len(model.recommend("u001")) == 10
    with pytest.raises(RecfwError, match="out of memory.*--device cpu"):
        Pipeline(Hungry(), device="cuda").fit(synthetic())


@pytest.mark.parametrize(("first", "expected"), [("", "[]"), ("import torch", "['torch']")])
def test_auto_keeps_to_one_openmp_runtime_on_macos(first, expected):
    code = f"""
import sys, types, recfw, recfw.runtime.openmp as openmp
{first}
openmp.sys = types.SimpleNamespace(platform="darwin", modules=sys.modules)
data = recfw.load("synthetic", options={{"synthetic.users": 400, "synthetic.items": 100, "synthetic.events": 10}})
model = recfw.Pipeline("auto", {{"auto.effort": "quick"}}, goal="next").fit(data)
print([name for name in openmp.LIBRARIES if name in sys.modules], model.metadata["notes"])"""
    assert (printed := python(code)).startswith(expected) and ("on macOS" in printed) == (not first)


def test_without_faiss_the_search_is_exact(monkeypatch):
    monkeypatch.setattr("recfw_neighbors.index.find_spec", lambda name: None)
    model = Pipeline("rsvd,cosine", {"user-knn.exact": 1}).fit(synthetic())
    assert model.recommend().equals(Pipeline("rsvd,cosine").fit(synthetic()).recommend())
    assert "'index' extra" in model.metadata["notes"][0]


def test_the_base_install_on_macos_needs_no_faiss():
    base = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    needed = [r.name for r in base if not r.marker or r.marker.evaluate({"sys_platform": "darwin"})]
    assert "xgboost" in needed and "faiss-cpu" not in needed
