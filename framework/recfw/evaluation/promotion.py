"""Releases a model only if it is not clearly worse than the live one."""

import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, RecfwWarning
from recfw.evaluation.samples import Sample
from recfw.evaluation.saved import evaluate_saved
from recfw.evaluation.significance import LEVEL
from recfw.evaluation.splits import without_overlap
from recfw.ingest.loading import load_like
from recfw.ingest.sources import Options
from recfw.ingest.suppression import SuppressionList
from recfw.keywords import check_keywords
from recfw.model.model import Model, load_model
from recfw.roles.loader import READING_OPTIONS
from recfw.saving.folder import check_model_folder, is_model_folder, lock_model

MIN_USERS = 10
SEEN_BY_CANDIDATE = "The candidate has seen every test event; fit it with an earlier --until."
SEEN_BY_LIVE = (
    "The live model has seen every test event that the candidate has not; give newer ones."
)


@dataclass(frozen=True)
class Promotion:
    """The result of `promote`.

    Attributes:
        promoted: Whether the candidate is now live.
        verdict: A sentence that says why.
        metrics: The two models' values of the metric that decided, and the `p` of its being worse.
    """

    promoted: bool
    verdict: str
    metrics: dict[str, float]


@check_keywords(READING_OPTIONS)
def promote(
    candidate: str | PathLike[str],
    live: str | PathLike[str],
    test: Any,
    *,
    k: int = 10,
    options: Options = None,
    **reading: Any,
) -> Promotion:
    """Save one model over another, unless it is clearly worse on events that neither has seen.

    The metric is NDCG, or RMSE if both were fitted for ratings, in a paired test over users.

    Args:
        candidate: The new model's folder.
        live: The folder that is served. If it holds no model yet, the candidate goes there.
        test: The events to judge on, as anything that `load` reads.
        k: The length of a list.
        options: Options of loaders, such as `{"store.path": "shop.duckdb"}`.
        **reading: The reading options of `load`, for `test`.
    """
    new, folder = load_model(candidate), Path(live)
    check_model_folder(folder)
    if not is_model_folder(folder):
        new.save(folder)
        return Promotion(True, "There was no live model to compare with.", {})
    with lock_model(folder):
        old = load_model(folder)
        if not set(_forgotten(old)) <= set(_forgotten(new)):
            raise RecfwError(
                f"{candidate} was fitted before some people were forgotten; fit it again."
            )
        result = _compare(new, old, load_like(test, new.data, options, **reading), k)
        if result.promoted:
            new.save(folder)
    return result


def _forgotten(model: Model) -> list[str]:
    return [one for found in SuppressionList.of(model.info).digests.values() for one in found]


def _unseen(events: Dataset, model: Model, problem: str) -> Dataset:
    try:
        return without_overlap(model.data, events, "test")[0]
    except RecfwError as error:
        raise RecfwError(f"{problem} Nothing was changed.") from error


def _compare(new: Model, old: Model, events: Dataset, k: int) -> Promotion:
    is_rating = all(model.metadata["goal"] == "rating" for model in (new, old))
    metric = "rmse" if is_rating else f"ndcg@{k}"
    models = {"candidate": new, "live": old}
    with warnings.catch_warnings(action="ignore", category=RecfwWarning):
        events = _unseen(_unseen(events, new, SEEN_BY_CANDIDATE), old, SEEN_BY_LIVE)
        result = evaluate_saved(
            models, events, k=k, repeats=old.metadata["repeats"], metrics=[metric]
        )
    sample = Sample.of([result], metric)
    if len(sample.users) < MIN_USERS:
        raise RecfwError(
            f"The test has new events of only {len(sample.users)} known users, too few to judge; "
            "nothing was changed."
        )
    ours, theirs = (result.metrics[name][metric] for name in models)
    is_worse = ours > theirs if is_rating else ours < theirs
    half = sample.p_value("candidate", "live") / 2
    p = half if is_worse else 1 - half
    word = "not clearly different"
    if p < LEVEL or p > 1 - LEVEL:  # each a one-sided test
        word = "clearly worse" if p < LEVEL else "clearly better"
    verdict = (
        f"The candidate is {word}: {metric} {ours:.4f} against {theirs:.4f}, "
        f"on {len(sample.users):,} users. The test had {len(events):,} new events."
    )
    return Promotion(not p < LEVEL, verdict, {"candidate": ours, "live": theirs, "p": p})
