"""Records a streamed store, a folder of blocks, and models that read their histories from those.

python tests/formats/record_blocks.py blocks-2
"""

import json
import sys
import tempfile
import zipfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import recfw
from recfw_loaders.block_folder import write_blocks
from recfw_loaders.folders import Folder
from recfw_storage.store import Store

HERE = Path(__file__).with_name("blocks")
MODELS = ("from-the-store", "from-the-folder", "left-in-the-store")


def results():
    """What the files in the current folder give."""
    found = {name: recfw.load(name).frame().write_csv() for name in ("orders", "blocks")}
    for name in MODELS:
        lists = recfw.load_model(name).recommend(["u001", "u002"], 5)
        found[name] = {f"{u} {i}": round(s, 5) for u, i, s in lists["user", "item", "score"].rows()}
    return found


def record():
    sizes = {"users": 120, "items": 30, "events": 8, "tastes": 2, "kind": "purchases"}
    data = recfw.load("synthetic", options={f"synthetic.{k}": v for k, v in sizes.items()})
    data.frame().write_csv("orders.csv")
    with recfw.memory_limit("200kB"):
        Store().append("orders", "orders.csv")
        Store().mark_served("orders")
        write_blocks(recfw.load_blocks("orders"), Folder("blocks"))
        pipeline = recfw.Pipeline("ials(rank=4),item-knn")
        models = [pipeline.fit(source) for source in ("orders", "blocks")]
    models.append(pipeline.fit("orders").with_histories_in("orders"))
    for name, model, source in zip(MODELS, models, ("orders", "blocks", "orders"), strict=True):
        histories = replace(model.histories, address={"source": source, "options": {}})
        replace(model, histories=histories).save(name)
    Path("results.json").write_text(json.dumps(results(), indent=1))


if __name__ == "__main__":
    with (
        zipfile.ZipFile(HERE / f"{sys.argv[1]}.zip", "x", zipfile.ZIP_LZMA) as archive,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
    ):
        record()
        for path in sorted(Path().rglob("*.*")):
            if path.suffix in (".json", ".npz", ".duckdb", ".parquet"):
                archive.write(path)
