"""Matrix factorizations."""

from recfw import Spec, hookimpl

BPR = Spec("bpr", "recfw_factors.bpr:Bpr", "Factors trained to rank seen items above unseen ones")


@hookimpl
def recfw_rankers() -> list[Spec]:
    return [BPR]


@hookimpl
def recfw_reducers() -> list[Spec]:
    return [BPR]
