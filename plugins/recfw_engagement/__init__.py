"""The deep hybrid and the engagement classes, after Murthy et al. (2026)."""

from recfw import Spec, hookimpl

HOME = "recfw_engagement"
AUTOENCODER = Spec(
    "autoencoder",
    f"{HOME}.autoencoder:Autoencoder",
    "A deep autoencoder (neural extra)",
    goals=(),
    library="torch",
)
TEXT = Spec(
    "text", f"{HOME}.text:Text", "Items whose descriptions are like the history's", goals=()
)
ENGAGEMENT = Spec(
    "engagement", f"{HOME}.engagement:Engagement", "Churn, purchases and spend of each customer"
)


@hookimpl
def recfw_rankers() -> list[Spec]:
    return [
        AUTOENCODER,
        TEXT,
        Spec(
            "lstm",
            f"{HOME}.sequences:Lstm",
            "An LSTM over the latest events (neural extra)",
            goals=("next",),
            library="torch",
        ),
        Spec(
            "transformer",
            f"{HOME}.sequences:Transformer",
            "One attention block (neural extra)",
            goals=(),
            library="torch",
        ),
        Spec(
            "deep-hybrid",
            f"{HOME}.hybrid:DeepHybrid",
            "Those four, with learned weights (neural extra)",
            goals=(),
            library="torch",
        ),
    ]


@hookimpl
def recfw_reducers() -> list[Spec]:
    return [AUTOENCODER, TEXT]


@hookimpl
def recfw_segmenters() -> list[Spec]:
    return [ENGAGEMENT]


@hookimpl
def recfw_analyses() -> list[Spec]:
    summary = "Murthy et al. (2026): the deep hybrid and the engagement classifiers"
    return [ENGAGEMENT, Spec("reproduce-engagement", f"{HOME}.recipe:Recipe", summary)]
