"""Scores a result against a task's answers, with trec_eval and scikit-learn, not recfw."""

import ir_measures
import polars as pl
from sklearn import metrics

MEASURES = {
    "ndcg": ir_measures.nDCG,
    "precision": ir_measures.P,
    "recall": ir_measures.R,
    "hit_rate": ir_measures.Success,
}


def score_lists(answers: pl.DataFrame, lists: pl.DataFrame, k: int) -> dict[str, float]:
    """The means over the users with an answer. One without a list counts as zero."""
    lists = lists.filter(pl.col("rank") <= k).join(answers, "user", "semi")
    if lists.select("user", "item").is_duplicated().any():
        raise ValueError("A list has an item twice.")
    relevant = _by_user(answers.select("user", "item", value=1))
    ranked = _by_user(lists.select("user", "item", value=1 / pl.col("rank")))
    # The lists end at k already, and trec_eval's reciprocal rank takes no cutoff.
    wanted = {name: measure @ k for name, measure in MEASURES.items()} | {"mrr": ir_measures.RR}
    means = ir_measures.pytrec_eval.calc_aggregate(wanted.values(), relevant, ranked)
    return {f"{name}@{k}": means[measure] for name, measure in wanted.items()}


def score_estimates(answers: pl.DataFrame, estimates: pl.DataFrame) -> dict[str, float]:
    """For ratings, churn or value, by the answers' columns. A missing estimate is an error."""
    keys = [name for name in ("user", "item") if name in answers]
    both = answers.join(estimates, keys, "left", validate="1:1")
    if "rating" in answers:
        columns = both["rating"], both["prediction"]
        return {
            "rmse": metrics.root_mean_squared_error(*columns),
            "mae": metrics.mean_absolute_error(*columns),
        }
    if "churned" in answers:
        columns = both["churned"], both["p_churn"]
        return {
            "roc_auc": metrics.roc_auc_score(*columns),
            "brier": metrics.brier_score_loss(*columns),
        }
    figures = {}
    for name in ("purchases", "spend"):
        true, expected = both[name], both[f"expected_{name}"]
        figures[f"rmse_{name}"] = metrics.root_mean_squared_error(true, expected)
        figures[f"total_{name}"] = expected.sum() / true.sum()
    return figures


def _by_user(rows: pl.DataFrame) -> dict[str, dict[str, float]]:
    grouped = rows.group_by("user").agg("item", "value").iter_rows()
    return {user: dict(zip(items, values, strict=True)) for user, items, values in grouped}
