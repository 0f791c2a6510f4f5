"""HDBSCAN segments and randomized SVD, after Ichsanudin et al. (2025)."""

from recfw import Spec, hookimpl


@hookimpl
def recfw_segmenters() -> list[Spec]:
    return [
        Spec(
            "hdbscan", "recfw_hdbscan_rsvd.hdbscan:Hdbscan", "Dense groups of users, chosen by DBCV"
        )
    ]


@hookimpl
def recfw_reducers() -> list[Spec]:
    return [Spec("rsvd", "recfw_hdbscan_rsvd.rsvd:Rsvd", "User vectors from a randomized SVD")]


@hookimpl
def recfw_analyses() -> list[Spec]:
    summary = "Ichsanudin et al. (2025): four variants, with component and threshold sweeps"
    return [Spec("reproduce-hdbscan-rsvd", "recfw_hdbscan_rsvd.recipe:Recipe", summary)]
