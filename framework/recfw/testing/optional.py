"""A rule for each optional member in `Capabilities`. It runs for the plugins that have the
member."""

import inspect
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np
from scipy.sparse import issparse

from recfw.data.events import COLUMNS
from recfw.data.queries import Pairs, Queries
from recfw.inference.batches import BatchScores
from recfw.ingest.loading import load
from recfw.pipeline import Pipeline
from recfw.plugins.options import options_of
from recfw.plugins.registry import registry
from recfw.roles.capabilities import Capabilities, predicts
from recfw.roles.context import ItemFilter
from recfw.roles.stages import STAGE_METHODS
from recfw.scoring.scores import dense, dense_scores
from recfw.scoring.selection import top_k
from recfw.testing.blocks import learns_alike_in_blocks
from recfw.testing.other_roles import results_for
from recfw.testing.stages import refits_like_new
from recfw.testing.subject import BrokenContract, Subject, close, require
from recfw.updating import update

N_PAIRS, N_BEST = 200, 5


def needs_known_columns(subject: Subject) -> None:
    _require_names("needs", subject.offered.needs, [*COLUMNS, "items"])


def uses_known_roles(subject: Subject) -> None:
    _require_names("uses", subject.offered.uses, ["segmenter", "reducer", "similarity"])


def wraps_its_parts(subject: Subject) -> None:
    if subject.offered.wraps:
        other = replace(subject.context(subject.data), parts=(Pipeline("random").plan,))
        plugin = subject.plugin()
        plugin.fit(subject.data, other)
        scores = [
            subject.output(fitted, subject.data.queries()) for fitted in (subject.fitted, plugin)
        ]
        require(not close(*scores), "It ignores context.parts. Fit them, or remove wraps.")


def fits_alike_in_threads(subject: Subject) -> None:
    if subject.offered.thread_safe:
        queries = subject.data.queries()
        with ThreadPoolExecutor() as pool:
            copies = list(pool.map(lambda _: replace(subject).fitted, range(3)))
        alone = subject.output(subject.fitted, queries)
        require(
            all(close(alone, subject.output(copy, queries)) for copy in copies),
            "Fits in threads differ from one alone. Share no state, or remove thread_safe.",
        )


def top_n_agrees_with_score(subject: Subject) -> None:
    queries = subject.data.queries()
    allowed = ItemFilter(subject.data.popular_first[::2], queries.occurrences)
    found = subject.fitted.top_n(queries, N_BEST, allowed)
    require(
        issparse(found) and found.shape == queries.shape,
        "Return a sparse matrix of queries by items.",
    )
    found, scores = dense_scores(found), subject.output(subject.fitted, queries)
    given = ~np.isnan(found)
    require(close(found[given], scores[given]), "Return the scores that score gives.")
    # An approximate search may miss some of the best, but not most of them.
    best = top_k(scores, N_BEST, allowed.items, allowed.excluded)
    listed = BatchScores(subject.fitted, queries, len(queries)).top(N_BEST, allowed)
    good = listed.scored & (listed.score >= best.score[:, -1:] - 1e-3 * np.abs(best.score[:, -1:]))
    require(2 * good.sum() >= best.scored.sum(), "Return the n items that score ranks highest.")


def score_pairs_agrees_with_score(subject: Subject) -> None:
    queries, pairs = _random_pairs(subject)
    expected = subject.output(subject.fitted, queries)[pairs.query, pairs.item]
    found = np.asarray(subject.fitted.score_pairs(queries, pairs))
    require(close(expected, found), "Return what score gives for each pair, and NaN if unscored.")


def estimates_each_pair_alone(subject: Subject) -> None:
    if not (predicts(subject.fitted) and subject.data.has_ratings):
        return
    queries, pairs = _random_pairs(subject)
    together = subject.fitted.predict(queries, pairs)
    require(np.shape(together) == (len(pairs),), "predict must return one rating per pair.")
    positions, own = pairs.within(rows := pairs.query[:1])
    alone = subject.fitted.predict(queries.take(rows), own)
    require(close(together[positions], alone), "A pair's estimate changes with its batch.")


def explains_by_the_history(subject: Subject) -> None:
    queries, pairs = _random_pairs(subject, N_PAIRS // 10)
    found = subject.fitted.explain(queries, pairs)
    require(
        issparse(found) and found.shape == (len(pairs), queries.n_items),
        "explain must return a sparse matrix of pairs by items.",
    )
    found = found.toarray()
    require(np.isfinite(found).all(), "explain must return finite contributions.")
    outside = queries.seen[pairs.query].toarray() == 0
    require(not found[outside].any(), "explain credits an item that is not in the history.")
    positions, own = pairs.within(rows := pairs.query[:1])
    alone = np.zeros_like(found)
    alone[positions] = subject.fitted.explain(queries.take(rows), own).toarray() - found[positions]
    require(close(found, found + alone), "A pair's explanation changes with its batch.")


def updates_to_new_ids(subject: Subject) -> None:
    """The ids that sort first are new, so that every old index moves."""
    data = subject.data
    is_new = (data.user == data.active_users[0]) | (data.item == data.active_items[0])
    old = load(data.take(~is_new).frame(), items=data.items.table[data.active_items[1:]])
    model = subject.pipeline().fit(old)
    before = model.recommend()
    updated = update(model, data.take(is_new).frame(), items=data.items.table)
    require(model.recommend().equals(before), "update changed state that the earlier model shares.")
    try:
        after = updated.recommend(old.users.ids)
    except (IndexError, ValueError) as error:
        raise BrokenContract(
            f"{error}. update must grow the state to the new users and items."
        ) from error
    refit = subject.pipeline().fit(updated.data).recommend(old.users.ids)
    kept, expected = (len(lists.join(before, ["user", "item"])) for lists in (after, refit))
    require(
        2 * kept >= expected,
        "The lists change far more than after a new fit. Move the state to change.users and "
        "change.items.",
    )


def routes_every_query_once(subject: Subject) -> None:
    queries = subject.data.queries()
    routes = list(subject.fitted.routes(queries))
    rows = np.concatenate([rows for _, rows in routes])
    ordered = all((np.diff(rows) > 0).all() for _, rows in routes)
    require(
        ordered and np.array_equal(np.sort(rows), np.arange(len(queries))),
        "routes must yield each query's position once, in increasing order within a route.",
    )
    scores = subject.output(subject.fitted, queries)
    agree = all(
        close(scores[rows], subject.output(ranker, queries.take(rows))) for ranker, rows in routes
    )
    require(agree, "score must give what the rankers in routes give.")


def segments_every_user(subject: Subject) -> None:
    found = subject.fitted.user_segments()
    require(
        found is None or np.shape(found) == (2, subject.data.n_users),
        "user_segments must return two arrays with an element for each user, or None.",
    )


def _estimates_seconds(name: str) -> Callable[[Subject], None]:
    def rule(subject: Subject) -> None:
        _require_static(subject, name)
        seconds = getattr(subject.offered.plugin, name)(subject.data)
        is_time = isinstance(seconds, Real) and 0 <= float(seconds) < np.inf
        require(is_time, f"{name} must return seconds.")

    return rule


def says_what_it_suits(subject: Subject) -> None:
    _require_static(subject, "suits")
    answer = subject.offered.plugin.suits(subject.data)
    require(isinstance(answer, bool | np.bool_), "suits must return True or False.")


def names_a_whole_option(subject: Subject) -> None:
    default = options_of(subject.fitted).get(subject.offered.work_option or "")
    require(type(default) is int, "work_option must name an option that is a whole number.")


def directions_agree_with_against(subject: Subject) -> None:
    vectors = np.random.default_rng(0).standard_normal((20, 6), np.float32)
    directions = subject.fitted.directions(vectors)
    expected = dense(subject.fitted.against(vectors)(vectors))
    require(
        close(expected, directions @ directions.T),
        "The dot products of directions must be the similarities.",
    )


def centers_match_its_vectors(subject: Subject) -> None:
    centers = subject.fitted.initial_centers()
    vectors = subject.output(subject.fitted, subject.data.queries())
    require(
        np.shape(centers)[1:] == vectors.shape[1:],
        "initial_centers must be as wide as what reduce returns.",
    )


def measures_every_segment(subject: Subject) -> None:
    queries = subject.data.queries()
    distances, segments = subject.fitted.segment_distances(queries), subject.fitted.assign(queries)
    require(
        distances.ndim == 2
        and len(distances) == len(queries)
        and distances.shape[1] > segments.max()
        and np.isfinite(distances).all(),
        "segment_distances needs a finite value for each query and segment.",
    )


def names_every_segment(subject: Subject) -> None:
    names = Capabilities(subject.fitted).segment_names
    segments = subject.output(subject.fitted, subject.data.queries())
    require(
        not isinstance(names, str) and len(set(names)) == len(names) > segments.max(),
        "segment_names needs a distinct name for each segment.",
    )


def versions_its_state(subject: Subject) -> None:
    version = subject.offered.state_version
    require(type(version) is int and version >= 1, "state_version must be a whole number from 1.")
    if subject.offered.migrate:
        _require_static(subject, "migrate")
        require(version > 1, "migrate is never called at state_version 1. Raise state_version.")


def restores_its_state(subject: Subject) -> None:
    require(subject.offered.state and subject.offered.restore, "Define both state and restore.")
    (restored := subject.plugin()).restore(subject.fitted.state())
    results = (
        subject.output(plugin, subject.data.queries()) for plugin in (subject.fitted, restored)
    )
    require(close(*results), "restore must set all that state returns.")


def names_a_splitter(subject: Subject) -> None:
    registry().get(str(subject.offered.validated_by), "splitter")


def takes_a_known_input(subject: Subject) -> None:
    require(
        subject.offered.input_kind in ("lists", "predictions", "scores"),
        "Set input_kind to lists, predictions or scores.",
    )


def sums_up_the_run(subject: Subject) -> None:
    if found := results_for(subject):
        value = subject.plugin().overall(found[1])
        require(
            np.ndim(value) == 0 and np.isfinite(value), "overall must return one finite number."
        )


def lists_the_files_of_a_source(subject: Subject) -> None:
    loader = subject.plugin()
    with tempfile.TemporaryDirectory() as folder:
        subject.data.frame().write_csv(source := Path(folder, "events.csv"))
        paths = loader.paths(str(source)) if loader.accepts(str(source)) else []
        require(
            isinstance(paths, list)
            and all(isinstance(path, Path) and path.is_file() for path in paths),
            "paths must return a list of the Paths of files.",
        )
    require(
        len(inspect.signature(loader.paths).parameters) == 1, "paths must take just the source."
    )


def _takes(method: str, parameters: str) -> Callable[[Subject], None]:
    def takes_its_parameters(subject: Subject) -> None:
        found = inspect.signature(getattr(subject.plugin(), method)).parameters
        require(len(found) == len(parameters.split(",")), f"{method} must take {parameters}.")

    return takes_its_parameters


def _is_a_flag(member: str) -> Callable[[Subject], None]:
    def declares_true_or_false(subject: Subject) -> None:
        plugin = subject.fitted if subject.role in STAGE_METHODS else subject.plugin()
        require(
            isinstance(getattr(plugin, member), bool | np.bool_), f"{member} must be True or False."
        )

    return declares_true_or_false


def _random_pairs(subject: Subject, count: int = N_PAIRS) -> tuple[Queries, Pairs]:
    queries, random = subject.data.queries(), np.random.default_rng(0)
    query, item = (random.integers(size, size=count) for size in queries.shape)
    return queries, Pairs(np.sort(query), item, np.full(count, subject.data.end))


def _require_names(member: str, names: Sequence[str], known: Sequence[str]) -> None:
    require(
        not isinstance(names, str) and set(names) <= set(known),
        f"{member} must be a tuple of some of {', '.join(known)}.",
    )


def _require_static(subject: Subject, method: str) -> None:
    found = inspect.getattr_static(subject.offered.plugin, method)
    require(isinstance(found, staticmethod | classmethod), f"Make {method} a static method.")


RULES: dict[str, Callable[[Subject], None]] = {
    "needs": needs_known_columns,
    "uses": uses_known_roles,
    "wraps": wraps_its_parts,
    "thread_safe": fits_alike_in_threads,
    "learns_in_blocks": learns_alike_in_blocks,
    "takes_outsiders": _is_a_flag("takes_outsiders"),
    "top_n": top_n_agrees_with_score,
    "score_pairs": score_pairs_agrees_with_score,
    "predict": estimates_each_pair_alone,
    "can_predict": _is_a_flag("can_predict"),
    "explain": explains_by_the_history,
    "update": updates_to_new_ids,
    "routes": routes_every_query_once,
    "user_segments": segments_every_user,
    "suits": says_what_it_suits,
    "work": _estimates_seconds("work"),
    "serving_work": _estimates_seconds("serving_work"),
    "work_option": names_a_whole_option,
    "fit": refits_like_new,
    "directions": directions_agree_with_against,
    "compares_ratings": _is_a_flag("compares_ratings"),
    "initial_centers": centers_match_its_vectors,
    "segment_distances": measures_every_segment,
    "segment_names": names_every_segment,
    "state_version": versions_its_state,
    "migrate": versions_its_state,
    "state": restores_its_state,
    "restore": restores_its_state,
    "input_kind": takes_a_known_input,
    "higher_is_better": _is_a_flag("higher_is_better"),
    "validated_by": names_a_splitter,
    "overall": sums_up_the_run,
    "general": _is_a_flag("general"),
    "paths": lists_the_files_of_a_source,
    "stream": _takes("stream", "source, reading"),
    "blocks": _takes("blocks", "source"),
    "in_report": _is_a_flag("in_report"),
}
