"""The simple rankers that every other one must beat."""

from recfw import Spec, hookimpl


@hookimpl
def recfw_rankers() -> list[Spec]:
    return [
        Spec("random", "recfw_baselines.random:Random", "Items in a seeded random order"),
        Spec("popular", "recfw_baselines.popular:Popular", "The items with the most users"),
        Spec("bias", "recfw_baselines.bias:Bias", "The mean rating plus user and item biases"),
    ]
