from recfw import Spec, hookimpl


@hookimpl
def recfw_rankers():
    return [Spec("fresh", "recfw_fresh.model:Fresh", "Items with the latest events first")]
