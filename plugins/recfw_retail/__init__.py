"""The retail hybrid, customer segments and their migration, after Sundar et al. (2026)."""

from typing import Any

from recfw import Spec, hookimpl

BY_HABITS = "rfm,kmeans"
RAMF = Spec(
    "ramf", "recfw_retail.ramf:Ramf", "BPR weighted by value, frequency and recency", goals=("top",)
)


@hookimpl
def recfw_rankers() -> list[Spec]:
    return [RAMF]


@hookimpl
def recfw_reducers() -> list[Spec]:
    return [RAMF, Spec("rfm", "recfw_retail.rfm:Rfm", "Recency, frequency, spend and habits")]


@hookimpl
def recfw_similarities() -> list[Spec]:
    return [
        Spec("learned-metric", "recfw_retail.metric:LearnedMetric", "Cosine with learned weights")
    ]


@hookimpl
def recfw_segmenters() -> list[Spec]:
    return [Spec("kmeans", "recfw_retail.kmeans:KMeans", "A fixed number of segments")]


@hookimpl
def recfw_default_segmenter(data: Any) -> str:
    return BY_HABITS if "timestamp" in data.events else "svd,kmeans"


@hookimpl
def recfw_analyses() -> list[Spec]:
    return [
        Spec("segments", "recfw_retail.segments:Segments", "Named segments, migration and trends"),
        Spec("reproduce-retail", "recfw_retail.recipe:Recipe", "Sundar et al. (2026): the hybrid"),
    ]
