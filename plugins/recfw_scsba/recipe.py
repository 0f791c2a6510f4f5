"""The paper's figures beside ours, and what each part of the network is worth."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy.stats import binom

import recfw
from recfw import Array, Context, Dataset, Findings, Lists, Pipeline, option

METRICS = ("HR@10", "HR@20", "MRR@10", "MRR@20")
PAPER = {
    "SCSBA": (0.568, 0.612, 0.359, 0.456),
    "GPAN": (0.230, 0.280, 0.135, 0.138),
    "HTCP": (0.457, 0.534, 0.197, 0.298),
}
SAMPLED = 100
VARIANTS: dict[str, dict[str, Any]] = {
    "our defaults": {},
    "the paper's loss": {"loss": "pairwise"},
    "the paper's loss, no pool": {"loss": "pairwise", "pool": 0},
    "no visit encoder": {"visit_encoder": False},
    "no history encoder": {"history_encoder": False},
    "no decoder": {"decoder": 0},
    "no item LSTM": {"item_lstm": False},
    "no behavior LSTM": {"behavior_lstm": False},
    "no joint LSTM": {"joint_lstm": False},
    "no attention": {"attention": False},
}


class Rank:
    """The share of the other items that score at least as high as the one held out."""

    input_kind: ClassVar = "scores"

    def measure(self, results: Lists) -> Array:
        ranks, wanted = np.ones(len(results)), results.truth.indices[results.truth.indptr[:-1]]
        for users, scores in results.scores():
            known = wanted[users] < scores.shape[1]
            own = scores[known, wanted[users][known]]
            ranks[users[known]] = ((scores[known] >= own[:, None]).sum(axis=1) - 1) / max(
                scores.shape[1] - 1, 1
            )
        return ranks


@dataclass
class Recipe:
    """The paper gives neither its split nor its candidates. For "its protocol" we take its loss
    and the field's usual shortcut, the last event among 100 random items. Ours ranks them all."""

    epochs: int = option(8, "Most epochs for each variant", least=1)

    def run(self, data: Dataset, context: Context) -> Findings:
        [split] = recfw.split(data, "last")
        settings: dict[str, Any] = {
            "seed": context.seed,
            "goal": "next",
            "repeats": True,
            "device": context.device,
        }
        pipelines = [
            Pipeline(
                "scsba",
                {f"scsba.{k}": v for k, v in (options | {"epochs": self.epochs}).items()},
                **settings,
            )
            for options in VARIANTS.values()
        ]
        result = recfw.evaluate(
            pipelines, data, split=[split], metrics=[Rank()], progress=context.progress
        )
        others = len(split.train.items) - 1
        ranks = {
            label: result.per_user.filter(pipeline=name, group="warm")["value"].to_numpy()
            for label, name in zip([*VARIANTS, "popular"], result.metrics, strict=False)
        }
        full = {
            label: _hit_metrics(np.arange(20)[:, None] == (share * others).round())
            for label, share in ranks.items()
        }
        sampled = _hit_metrics(
            binom.pmf(np.arange(20)[:, None], SAMPLED, ranks["the paper's loss"])
        )
        table = {
            "SCSBA": METRICS,
            "paper": PAPER["SCSBA"],
            "its protocol": sampled,
            "sound": full["our defaults"],
        }
        frames = {
            "SCSBA": pl.DataFrame(
                table | {f"{name}, quoted": PAPER[name] for name in ("GPAN", "HTCP")}
            ),
            "Ablations, ranking every item": pl.DataFrame(
                [(label, *found) for label, found in full.items()],
                ["variant", *METRICS],
                orient="row",
            ),
        }
        notes = [
            "Each user's last event is held out, and may repeat an earlier item.",
            f"Its protocol ranks that event among {SAMPLED} random items, which flatters.",
        ]
        return Findings(frames, dict(zip(METRICS, full["our defaults"], strict=True)), notes)


def _hit_metrics(probabilities: Array) -> list[float]:
    """From each user's chance of each of the first 20 ranks."""
    at_rank = probabilities.mean(axis=1)
    return [
        float(values[:k].sum())
        for values in (at_rank, at_rank / np.arange(1, 21))
        for k in (10, 20)
    ]
