"""Models that are one table of weights from items to items."""

from recfw import Spec, hookimpl


@hookimpl
def recfw_rankers() -> list[Spec]:
    return [
        Spec("ease", "recfw_itemwise.ease:Ease", "Each item as a linear function of the others"),
        Spec("rp3beta", "recfw_itemwise.rp3beta:Rp3Beta", "A three-step random walk"),
        Spec("transitions", "recfw_itemwise.transitions:Transitions", "What tends to come next"),
    ]
