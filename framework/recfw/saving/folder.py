"""The model folder: `manifest.json`, and the one file of arrays that it names.

A save writes new arrays under a new name and then swaps the manifest, so a crash at any point
leaves either the old model or the new one.
"""

import json
import os
import platform
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from filelock import FileLock

from recfw.errors import RecfwError
from recfw.plugins.registry import Plugin
from recfw.saving.state import Decoder, Encoder

FORMAT = 1
MANIFEST = "manifest.json"
LIBRARIES = ("recfw", "numpy", "scipy", "polars", "numba")


def versions(plugins: Iterable[Plugin] = ()) -> dict[str, str]:
    """The versions that a result depends on."""
    found = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    return found | dict(sorted((plugin.package, plugin.version) for plugin in plugins))


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """A file to write that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{uuid.uuid4().hex}.recfw-draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise RecfwError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def check_model_folder(folder: Path) -> None:
    """Refuse to save over anything but an earlier model."""
    if folder.is_file():
        raise RecfwError(f"{folder} is a file, and a model is a folder; choose another name.")
    if folder.is_dir() and not any(folder.glob("arrays-*.npz")) and any(folder.glob("[!.]*")):
        raise RecfwError(f"{folder} holds other files; choose a new or empty folder for the model.")


def write_model(
    folder: Path,
    metadata: dict[str, Any],
    state: dict[str, Any],
    files: Mapping[str, str],
    classes: Mapping[str, type],
) -> None:
    check_model_folder(folder)
    encoder = Encoder(classes)
    arrays = folder / f"arrays-{uuid.uuid4().hex[:12]}.npz"
    tree = {name: encoder.encode(value, f"The {name}") for name, value in state.items()}
    manifest = {
        "format": FORMAT,
        "about": metadata,
        "versions": versions(encoder.plugins),
        "arrays": arrays.name,
        "state": tree,
        "objects": encoder.objects,
    }
    texts = {MANIFEST: json.dumps(manifest, indent=1, default=str), **files}
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        with write_atomically(arrays) as file:
            np.savez(file, allow_pickle=False, **encoder.arrays)
        for name, text in texts.items():
            with write_atomically(folder / name) as file:
                file.write(text.encode())
        for leftover in {*folder.glob("arrays-*.npz"), *folder.glob(".*.recfw-draft")} - {arrays}:
            leftover.unlink()


def read_model(folder: Path, classes: Mapping[str, type]) -> tuple[dict[str, Any], dict[str, Any]]:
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
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
    ) as error:
        raise RecfwError(
            f"The model at {folder} is damaged or incomplete; copy it again, or fit it anew."
        ) from error


def _read(
    folder: Path, manifest: dict[str, Any], classes: Mapping[str, type]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if manifest["format"] > FORMAT:
        raise RecfwError(
            f"The model at {folder} has the newer format {manifest['format']}; upgrade recfw."
        )
    with (folder / Path(manifest["arrays"]).name).open("rb") as file:
        decoder = Decoder(manifest["objects"], np.load(file, allow_pickle=False), classes)
        return manifest["about"], {k: decoder.decode(v) for k, v in manifest["state"].items()}
