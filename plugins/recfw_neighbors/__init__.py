"""Similarities, and the rankers that follow a user's nearest neighbors."""

from recfw import Spec, hookimpl


@hookimpl
def recfw_similarities() -> list[Spec]:
    return [
        Spec(
            "cosine", "recfw_neighbors.similarities:Cosine", "The cosine of the angle between rows"
        ),
        Spec("pearson", "recfw_neighbors.similarities:Pearson", "Pearson correlation"),
    ]


@hookimpl
def recfw_rankers() -> list[Spec]:
    return [Spec("user-knn", "recfw_neighbors.user_knn:UserKnn", "What similar users liked")]
