"""The options that say how data is split, and what is measured and tuned."""

from typing import Any

import click

from recfw_cli.flags import assignments, together

FOLDS = 5


def _cutoffs(context: click.Context, parameter: click.Parameter, given: str) -> list[int]:
    kind: Any = click.IntRange(1)
    return [kind.convert(part, parameter, context) for part in given.split(",")]


def ranges_of(given: dict[str, str]) -> dict[str, Any]:
    """The `--range` values as `recfw.tune` takes them."""
    return {
        key: tuple(text.split(".."))
        if ".." in text
        else [part.strip() for part in text.split(",") if part.strip()]
        for key, text in given.items()
    }


cutoffs = click.option(
    "-k",
    default="10",
    show_default=True,
    metavar="N[,N...]",
    callback=_cutoffs,
    help="Items in a list. Several are measured from one fit.",
)
metrics = click.option(
    "--metrics", metavar="LIST", help="Evaluators to run, as ndcg,recall@20. [default: all but auc]"
)
ranges = assignments(
    "--range",
    "ranges",
    "PLUGIN.OPTION=VALUES",
    "Tune over LOW..HIGH or A,B,C; nothing leaves the option alone.",
)
history = click.option(
    "--history", metavar="SRC", help="What test users who are not in the training data show."
)
splitter = together(
    click.option(
        "--split",
        type=str.lower,
        metavar="NAME",
        help="time, rolling, user-time, random, last, kfold, users, new-users, or a plugin's. "
        "[default: by goal and data]",
    ),
    click.option(
        "--test-share",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=0.2,
        show_default=True,
        help="The share to hold out.",
    ),
    click.option("--cutoff", metavar="DATE", help="Hold out the events from this time on."),
    click.option(
        "--folds",
        type=click.IntRange(2),
        default=FOLDS,
        show_default=True,
        help="For kfold and rolling.",
    ),
    click.option(
        "--repetitions", type=click.IntRange(1), help="Draw a random split this many times."
    ),
    click.option(
        "--train-min-user-events",
        type=click.IntRange(1),
        help="As --min-user-events, on the training part alone.",
    ),
    click.option(
        "--train-min-item-events",
        type=click.IntRange(1),
        help="As --min-item-events, on the training part alone.",
    ),
)
splitting = together(
    splitter,
    click.option("--test", metavar="SRC", help="Your own test set; --data is then all training."),
    history,
    assignments(
        "--tuned-on",
        "tuned_on",
        "HASH=SPLIT",
        "The split that `recfw tune` saw, which it writes into its config.",
        hidden=True,
    ),
    cutoffs,
)
protocol = together(splitting, metrics)
