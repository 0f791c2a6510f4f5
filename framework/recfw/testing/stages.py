"""The rules for segmenters, reducers, similarities and rankers."""

import tempfile
from dataclasses import replace

import numpy as np

from recfw.ingest.loading import load
from recfw.model.model import load_model
from recfw.roles.capabilities import Capabilities
from recfw.scoring.scores import dense_scores
from recfw.testing.subject import Subject, close, require


def gives_one_row_per_query(subject: Subject) -> None:
    queries = subject.data.queries()
    output = subject.output(subject.fitted, queries)
    require(isinstance(output, np.ndarray), f"Return a NumPy array, not a {type(output).__name__}.")
    widths = {"ranker": (queries.n_items,), "similarity": (subject.data.n_users,), "segmenter": ()}
    shape = (len(queries), *widths.get(subject.role, output.shape[-1:]))
    require(output.shape == shape, f"Return the shape {shape}, not {output.shape}.")
    if subject.role == "segmenter":
        require(output.dtype.kind in "iu" and output.min() >= -1, "Return integers from -1 up.")
    elif subject.role == "ranker":
        require(not np.isposinf(output).any(), "Return finite scores, or NaN for an unscored item.")
    else:
        require(np.isfinite(output).all(), "Return finite numbers: 0 where undefined.")


def gives_the_same_in_any_batch(subject: Subject) -> None:
    queries = subject.data.queries()
    together = subject.output(subject.fitted, queries)
    shuffled = np.random.default_rng(0).permutation(len(queries))
    for rows in (shuffled, *shuffled[:4, None], np.argsort(queries.lengths)[:1]):
        require(
            close(together[rows], subject.output(subject.fitted, queries.take(rows))),
            "A query's result changes with its batch. Let no step see later steps or padding, "
            "take no statistics over "
            "the batch, and draw no random numbers outside fit.",
        )


def serves_newcomers(subject: Subject) -> None:
    """A history without a user index must not be read as the last user's, as index -1 would."""
    stored = subject.data.queries(np.array([0, 1, -1, subject.data.n_users - 1]))
    new = stored.as_newcomers()
    as_stored, as_new = (subject.output(subject.fitted, queries)[:2] for queries in (stored, new))
    require(
        close(*as_stored) or not close(*as_new) or np.isnan(as_new).all(),
        "Two newcomers with different histories get one result. Where queries.user is -1, work "
        "from the history, or return NaN.",
    )


def refits_like_new(subject: Subject) -> None:
    plugin, queries = subject.plugin(), subject.data.queries()
    if not Capabilities(plugin).fit:
        return
    for data in (subject.data.take(subject.data.user % 2 == 0), subject.data):
        plugin.fit(data, subject.context(data))
        again = subject.output(plugin, queries)
    require(
        close(subject.output(subject.fitted, queries), again),
        "A second fit differs from a fresh one. Seed randomness from context.seed, and let fit "
        "overwrite all state.",
    )


def leaves_the_data_alone(subject: Subject) -> None:
    data = replace(subject.data)
    subject.pipeline().fit(data).recommend(k=1, users=data.users.ids[0])
    untouched = replace(data)
    require(
        all(
            (getattr(data, view) != getattr(untouched, view)).nnz == 0
            for view in ("matrix", "seen")
        ),
        "fit changed a matrix that other plugins share. Copy it before writing to it.",
    )


def ignores_row_order(subject: Subject) -> None:
    """Events at equal times keep their order, since a sequence model may depend on that."""
    rows = subject.data.frame().sort("timestamp", descending=True, maintain_order=True)
    data = load(rows, items=subject.data.items.table, users=subject.data.users.table)
    scores = [
        dense_scores(m.ranker.score(data.queries()))
        for m in (subject.model, subject.pipeline().fit(data))
    ]
    require(close(*scores), "The model depends on the order of the file's rows.")


def saves_and_loads(subject: Subject) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subject.model.save(folder)
        try:
            same = load_model(folder).recommend().equals(subject.model.recommend())
        except AttributeError as error:
            same = False
            require(same, f"{error}. Only attributes that end in an underscore are saved.")
    require(same, "A loaded model lists other items. End all fitted state in an underscore.")


RULES = (
    gives_one_row_per_query,
    gives_the_same_in_any_batch,
    serves_newcomers,
    refits_like_new,
    leaves_the_data_alone,
    ignores_row_order,
    saves_and_loads,
)
