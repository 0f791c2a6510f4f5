"""Writes a comparison's lists as TREC run files, and the relevant items as qrels."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import polars as pl

from recfw import Comparison, RecfwError, write_atomically
from recfw_cli import terminal


def check_folder(folder: Path) -> None:
    """Called before the work. Earlier runs would be judged against the new qrels."""
    if any(folder.glob("*/fold-*/qrels.txt")):
        raise RecfwError(f"{folder} holds runs already; remove it, or choose another folder.")


def write_runs(results: Mapping[str, Comparison], first_seed: int, folder: Path) -> None:
    """As DATA/fold-N/qrels.txt, and beside that a NAME.seed-N.run for each pipeline and seed."""
    count = 0
    for data, result in results.items():
        if (truth := result.runs[0].truth) is None:
            continue
        for (fold,), relevant in truth.group_by("fold"):
            place = folder / _file_name(data) / f"fold-{fold + 1}"
            _write(relevant.select("user", pl.lit(0), "item", gain=1), place / "qrels.txt")
            for seed, run in enumerate(result.runs, first_seed):
                if run.lists is None:
                    continue
                for (name,), lists in run.lists.filter(fold=fold).group_by("pipeline"):
                    # Other tools order by score and break ties their own way, so none may tie.
                    score = pl.col("rank").max() + 1 - pl.col("rank")
                    lines = lists.select(
                        "user", pl.lit("Q0"), "item", "rank", score=score, name=pl.lit(name)
                    )
                    _write(lines, place / f"{_file_name(name)}.seed-{seed}.run")
                    count += 1
    terminal.note(f"Wrote {count:,} runs to {folder}.")


def _file_name(name: str) -> str:
    return quote(name, safe=",+=()").replace(".", "%2E")


def _write(lines: pl.DataFrame, path: Path) -> None:
    """Spaces separate the fields, so ids are percent-encoded."""
    for column in lines.select(pl.col(pl.String)):
        texts = column.unique()
        lines = lines.with_columns(column.replace(texts, [quote(text, safe="") for text in texts]))
    with write_atomically(path) as file:
        lines.write_csv(file, separator=" ", include_header=False, quote_style="never")
