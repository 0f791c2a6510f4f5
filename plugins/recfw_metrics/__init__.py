"""The evaluators."""

from recfw import Spec, hookimpl


@hookimpl
def recfw_evaluators() -> list[Spec]:
    return [
        Spec(
            "ndcg", "recfw_metrics.ranking:Ndcg", "Hits, discounted by rank, over the best possible"
        ),
        Spec("precision", "recfw_metrics.ranking:Precision", "Hits over k"),
        Spec("recall", "recfw_metrics.ranking:Recall", "Hits over the relevant items"),
        Spec("hit-rate", "recfw_metrics.ranking:HitRate", "Whether a list has a hit"),
        Spec("map", "recfw_metrics.ranking:AveragePrecision", "Mean precision at each hit"),
        Spec("mrr", "recfw_metrics.ranking:ReciprocalRank", "One over the rank of the first hit"),
        Spec("auc", "recfw_metrics.ranking:Auc", "How often a relevant item outscores another"),
        Spec(
            "coverage", "recfw_metrics.variety:Coverage", "The share of the catalog that is listed"
        ),
        Spec("diversity", "recfw_metrics.variety:Diversity", "How unlike a list's items are"),
        Spec("novelty", "recfw_metrics.variety:Novelty", "How little known a list's items are"),
        Spec("gini", "recfw_metrics.variety:Gini", "How unevenly the catalog's items are listed"),
        Spec(
            "popularity-bias",
            "recfw_metrics.variety:PopularityBias",
            "The mean popularity of a list's items",
        ),
        Spec("tail-recall", "recfw_metrics.item_groups:TailRecall", "Recall on long-tail items"),
        Spec(
            "cold-recall", "recfw_metrics.item_groups:ColdRecall", "Recall on items without events"
        ),
        Spec("rmse", "recfw_metrics.errors:Rmse", "Root mean squared rating error"),
        Spec("mae", "recfw_metrics.errors:Mae", "Mean absolute rating error"),
    ]
