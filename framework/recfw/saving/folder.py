"""The model folder: `manifest.json`, and the one file of arrays that it names.

A save writes new arrays under a new name and then swaps the manifest, so a crash at any point
leaves either the old model or the new one. The last few are kept as model folders in `.versions`.
"""

import json
import platform
import shutil
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from recfw.data.ledger import FORGOTTEN
from recfw.errors import RecfwError, warn
from recfw.keywords import check_keywords
from recfw.plugins.registry import Plugin
from recfw.saving.atomic import write_atomically
from recfw.saving.objects import SavedWith
from recfw.saving.state import Decoder, Encoder

FORMAT = 2
MANIFEST = "manifest.json"
FORMAT_1_FILES = ("config.toml", "chosen.toml")  # format 1 does not list its files
REQUIRED_METADATA = ("plugins", "options", "seed", "goal", "repeats", "choices")
VERSIONS, KEPT_VERSIONS = ".versions", 3
LIBRARIES = ("recfw", "numpy", "scipy", "polars", "numba")


class SavedModel(NamedTuple):
    """The contents of a model folder. `objects` are all those inside `state`."""

    format: int
    metadata: dict[str, Any]
    state: dict[str, Any]
    files: dict[str, str]
    objects: list[Any]
    saved_with: dict[str, SavedWith]


@check_keywords()
def versions(plugins: Iterable[Plugin] = ()) -> dict[str, str]:
    """The versions of Python, recfw and the libraries that a result depends on.

    Args:
        plugins: Plugins whose packages to include.
    """
    found = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    return found | dict(sorted((plugin.package, plugin.version) for plugin in plugins))


@check_keywords()
def check_model_folder(folder: Path) -> None:
    """Raise a `RecfwError` if saving a model here would overwrite anything but an earlier model.

    Args:
        folder: Where the model is to be saved.
    """
    if folder.is_file():
        raise RecfwError(f"{folder} is a file, and a model is a folder; choose another name.")
    if folder.is_dir() and not is_model_folder(folder) and any(folder.glob("[!.]*")):
        raise RecfwError(f"{folder} holds other files; choose a new or empty folder for the model.")


@check_keywords()
def is_model_folder(folder: Path) -> bool:
    """Whether a folder holds a saved model, or what is left of one.

    Args:
        folder: Any path.
    """
    with suppress(OSError, ValueError, TypeError):
        if any(folder.glob("arrays-*.npz")):
            return True
        return {"format", "arrays", "objects"} <= set(json.loads((folder / MANIFEST).read_bytes()))
    return False


@check_keywords()
@contextmanager
def lock_model(folder: Path) -> Iterator[None]:
    """A context in which no other process saves to a model folder, as an update in place needs.

    Args:
        folder: An existing model folder.
    """
    lock = FileLock(folder.resolve() / ".lock", is_singleton=True)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        warn(f"Waiting for another command that is changing {folder}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_model(
    folder: Path,
    metadata: dict[str, Any],
    state: dict[str, Any],
    encoder: Encoder,
    files: Mapping[str, str],
) -> None:
    """Write what `encoder` made of a model, and remove what belonged only to an earlier one."""
    check_model_folder(folder)
    arrays = folder / f"arrays-{uuid.uuid4().hex[:12]}.npz"
    manifest = {
        "format": FORMAT,
        "about": metadata,
        "versions": versions(encoder.plugins),
        "arrays": arrays.name,
        "files": list(files),
        "state": state,
        "objects": encoder.objects,
    }
    texts = {**files, MANIFEST: json.dumps(manifest, indent=1, default=str)}
    folder.mkdir(parents=True, exist_ok=True)
    with lock_model(folder):
        earlier = _manifest_of(folder)
        # An earlier version may know people who have been forgotten since.
        is_safe = earlier.get("about", {}).get(FORGOTTEN) == metadata.get(FORGOTTEN)
        if is_safe and earlier:
            _keep_version(folder, earlier)
        like = next(folder.glob("arrays-*.npz"), folder / MANIFEST)
        with write_atomically(arrays, like=like) as file:
            np.savez(file, allow_pickle=False, **encoder.arrays)
        _swap(
            folder, arrays, {n: text.encode(errors="surrogateescape") for n, text in texts.items()}
        )
        for old in _kept_versions(folder)[KEPT_VERSIONS:] if is_safe else folder.glob(VERSIONS):
            shutil.rmtree(old)


@check_keywords()
def rollback(folder: str | PathLike[str]) -> dict[str, Any]:
    """Go back to the model that a folder held before, and return that one's metadata.

    The model that it replaces is not kept, so each call goes one step further back.

    Args:
        folder: A model folder that has been saved over.
    """
    if not is_model_folder(folder := Path(folder)):
        raise RecfwError(f"There is no saved model at {folder}.")
    with lock_model(folder):
        if not (kept := [old for old in _kept_versions(folder) if _manifest_of(old)]):
            raise RecfwError(f"{folder} keeps no earlier version; nothing was changed.")
        manifest = _manifest_of(kept[0])
        arrays = _linked(kept[0] / Path(manifest["arrays"]).name, folder)
        files = [*_files_of(kept[0], manifest), kept[0] / MANIFEST]
        _swap(folder, arrays, {path.name: path.read_bytes() for path in files})
        shutil.rmtree(kept[0])
    return manifest["about"]


def _swap(folder: Path, arrays: Path, texts: Mapping[str, bytes]) -> None:
    """Write the texts, of which the manifest is the last, and remove the earlier model's files."""
    stale = {*folder.glob("arrays-*.npz"), *folder.glob(".*.recfw-draft")}
    stale.update(_files_of(folder, earlier) if (earlier := _manifest_of(folder)) else ())
    for name, text in texts.items():
        with write_atomically(folder / name) as file:
            file.write(text)
    for path in stale - {arrays, *(folder / name for name in texts)}:
        path.unlink(missing_ok=True)


def _manifest_of(folder: Path) -> dict[str, Any]:
    """Empty where there is no model, or a damaged one."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(manifest["about"], dict) and isinstance(manifest["arrays"], str):
            return manifest
    return {}


def _kept_versions(folder: Path) -> list[Path]:
    """The latest first."""
    return sorted((folder / VERSIONS).glob("[0-9]" * 6), reverse=True)


def _keep_version(folder: Path, manifest: dict[str, Any]) -> None:
    if not (arrays := folder / Path(manifest["arrays"]).name).is_file():
        return
    number = max((int(old.name) for old in _kept_versions(folder)), default=0) + 1
    (kept := folder / VERSIONS / f"{number:06}").mkdir(parents=True)
    _linked(arrays, kept)
    for path in (*_files_of(folder, manifest), folder / MANIFEST):
        shutil.copy2(path, kept)


def _linked(file: Path, folder: Path) -> Path:
    """Arrays are never written twice, so a link serves as a copy where the disk allows one."""
    if not (target := folder / file.name).exists():
        try:
            target.hardlink_to(file)
        except OSError:
            shutil.copy2(file, target)
    return target


def read_model(folder: Path, classes: Mapping[str, type]) -> SavedModel:
    """Read a folder. `classes` are the framework's classes that it may hold, by name."""
    if not (folder / MANIFEST).is_file():
        raise RecfwError(f"There is no saved model at {folder}; make one with `recfw fit --out`.")
    try:
        while True:
            text = (folder / MANIFEST).read_bytes()
            try:
                return _read(folder, json.loads(text), classes)
            except FileNotFoundError:
                # A save may have swapped the manifest since it was read.
                if text == (folder / MANIFEST).read_bytes():
                    raise
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
    ) as error:
        raise RecfwError(
            f"The model at {folder} is damaged or incomplete; copy it again, or fit it anew."
        ) from error


def _read(folder: Path, manifest: dict[str, Any], classes: Mapping[str, type]) -> SavedModel:
    if manifest["format"] > FORMAT:
        raise RecfwError(
            f"The model at {folder} has the newer format {manifest['format']}; upgrade recfw."
        )
    if missing := set(REQUIRED_METADATA) - manifest["about"].keys():
        raise KeyError(missing)
    with (folder / Path(manifest["arrays"]).name).open("rb") as file:
        arrays = np.load(file, allow_pickle=False)
        decoder = Decoder(manifest["objects"], arrays, classes, manifest["versions"])
        state = {name: decoder.decode(node) for name, node in manifest["state"].items()}
    # The user may have edited these files, so any bytes must survive the next save.
    files = {
        path.name: path.read_bytes().decode(errors="surrogateescape")
        for path in _files_of(folder, manifest)
    }
    return SavedModel(
        manifest["format"], manifest["about"], state, files, decoder.objects, decoder.saved_with
    )


def _files_of(folder: Path, manifest: dict[str, Any]) -> list[Path]:
    """The text files that were saved with a model. A manifest cannot point outside its folder."""
    paths = (folder / Path(name).name for name in manifest.get("files", FORMAT_1_FILES))
    return [path for path in paths if path.is_file() and not path.is_symlink()]
