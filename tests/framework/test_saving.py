import json
from pathlib import Path

import numpy as np
import pytest

import fakes
import recfw
from recfw import Pipeline, RecfwError
from samples import python, synthetic, write


@pytest.fixture
def model():
    fitted = Pipeline("hdbscan,rsvd,pearson").fit(synthetic())
    fitted.save("model")
    return fitted


def edit_manifest(old, new):
    manifest = Path("model/manifest.json")
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new))


def test_a_new_process_gives_the_same_lists(model):
    lists = python("import recfw; print(recfw.load_model('model').recommend().write_csv())")
    assert lists.strip().splitlines() == model.recommend().write_csv().strip().splitlines()


@pytest.mark.parametrize("pattern", ["manifest.json", "arrays-*.npz"])
def test_a_truncated_file_is_a_plain_error(model, pattern):
    [file] = Path("model").glob(pattern)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(RecfwError, match="damaged or incomplete"):
        recfw.load_model("model")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 99', "newer format 99; upgrade"),
        ('"plugin": "rsvd"', '"plugin": "gone"', "No plugin named 'gone'"),
        ('"plugin": "rsvd"', '"plugin": "os:system"', "No plugin named 'os:system'"),
    ],
)
def test_an_unusable_manifest_is_a_plain_error(model, old, new, message):
    edit_manifest(old, new)
    with pytest.raises(RecfwError, match=message):
        recfw.load_model("model")


def test_pickled_arrays_are_refused(model):
    [file] = Path("model").glob("*.npz")
    np.savez(file, **dict.fromkeys(np.load(file).files, np.array([{}], object)))
    with pytest.raises(RecfwError, match="damaged"):
        recfw.load_model("model")


def test_saving_again_replaces_the_model_and_spares_other_files(model):
    write("model/notes.txt", "mine")
    Pipeline("popular").fit(synthetic()).save("model")
    assert recfw.load_model("model").metadata["plugins"] == "popular"
    assert len(list(Path("model").glob("*.npz"))) == 1 and Path("model/notes.txt").exists()
    assert (
        json.loads(Path("model/manifest.json").read_text())["about"]["data_hash"]
        == synthetic().hash
    )


def test_a_folder_of_other_files_is_refused(model):
    write("app/manifest.json", "{}")
    with pytest.raises(RecfwError, match="holds other files"):
        model.save("app")
    assert Path("app/manifest.json").read_text() == "{}"


def test_nested_state_keeps_its_types(install):
    install("ranker", "hoarder", fakes.Hoarder)
    Pipeline("hoarder", {"hoarder.last": 5}).fit(synthetic()).save("model")
    ranker = recfw.load_model("model").ranker
    matrix, nothing, infinity = ranker.things_["m"]
    assert (ranker.last, ranker.things_[1], nothing, infinity) == (5, (b"ab", 2), None, np.inf)
    assert matrix.format == "csc" and (matrix != synthetic().matrix).nnz == 0


def test_state_and_restore_save_anything_else(install):
    install("ranker", "translated", fakes.Translated)
    Pipeline("translated").fit(synthetic()).save("model")
    assert recfw.load_model("model").ranker.seen_ == {1, 2}
