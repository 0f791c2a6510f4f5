"""The model folder: `manifest.json`, and the one file of arrays that it names.

A save writes new arrays under a new name and then swaps the manifest, so a crash at any point
leaves either the old model or the new one.
"""

import json
import platform
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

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
        stale = {*folder.glob("arrays-*.npz"), *folder.glob(".*.recfw-draft")}
        with suppress(OSError, ValueError, AttributeError):  # no earlier model, or a damaged one
            stale.update(_files_of(folder, json.loads((folder / MANIFEST).read_bytes())))
        with write_atomically(
            arrays, like=next(folder.glob("arrays-*.npz"), folder / MANIFEST)
        ) as file:
            np.savez(file, allow_pickle=False, **encoder.arrays)
        for name, text in texts.items():
            with write_atomically(folder / name) as file:
                file.write(text.encode(errors="surrogateescape"))
        for path in stale - {folder / name for name in texts}:
            path.unlink(missing_ok=True)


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
