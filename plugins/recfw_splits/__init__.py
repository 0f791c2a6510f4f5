"""The usual ways to hold events out."""

from recfw import Spec, hookimpl

HOME = "recfw_splits.splitters"


@hookimpl
def recfw_splitters() -> list[Spec]:
    return [
        Spec("time", f"{HOME}:TimeSplit", "The latest events, from one global cutoff on"),
        Spec("random", f"{HOME}:RandomSplit", "A random share of the user-item pairs"),
        Spec("last", f"{HOME}:LeaveLastOut", "Each user's last event"),
        Spec("kfold", f"{HOME}:KFold", "Each random fold of the pairs in turn"),
        Spec("users", f"{HOME}:UserSplit", "A share of the users, whom the model never sees"),
    ]
