"""Splits a data set with a splitter plugin, or pairs it with a given test set."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from recfw.data.arrays import Array
from recfw.data.blocks import Blocks
from recfw.data.dataset import Dataset
from recfw.errors import RecfwError, first_few, warn
from recfw.evaluation.block_splits import fold_of, split_blocks
from recfw.ingest.filters import Time, as_names, narrow, parse_time, require_targets
from recfw.ingest.loading import load_like
from recfw.ingest.sources import Options
from recfw.keywords import check_keywords
from recfw.plugins.options import create
from recfw.plugins.registry import name_of
from recfw.roles.capabilities import Capabilities
from recfw.roles.context import Goal
from recfw.roles.loader import READING_OPTIONS
from recfw.roles.splitter import Split, SplitSettings, Splitter

GOAL_SPLITS = {"next": "last", "rating": "random"}
# With fewer users, a mean NDCG@10 has a standard error over 0.015, which hides real differences.
ENOUGH_USERS = 200
NEARLY_ALL = 0.95  # of a test set's events, for it to count as later than the training set
SHARED_TIMES = 100_000  # from which every block takes its cutoffs
IDENTITY_COLUMNS = ("user", "item", "timestamp", "event", "order")


@check_keywords()
def split(
    data: Dataset | Blocks,
    method: str | Splitter | None = None,
    *,
    goal: Goal = "top",
    share: float = 0.2,
    folds: int = 5,
    cutoff: Time | None = None,
    seed: int = 0,
    repetitions: int = 1,
    target_events: str | Sequence[str] = (),
    min_user_events: int = 0,
    min_item_events: int = 0,
) -> list[Split]:
    """Hold events out. Returns one split, or one for each fold, window or repetition.

    A training part knows no id that only held-out rows name, so its indices are its own.

    Args:
        data: The data set, in memory or in blocks.
        method: "time", "rolling", "user-time", "random", "last", "kfold", "users", or another
            splitter's name or instance. By default "last" for the goal "next", "random" for
            "rating" or without times, and otherwise "time", unless that tests too few users.
        goal: What the models optimize.
        share: The share to hold out.
        folds: The number of folds or windows, for "kfold" and "rolling".
        cutoff: For "time" and "rolling", hold out the events from this date, time or Unix time on.
        seed: The seed for random splits.
        repetitions: How many times to draw a random split.
        target_events: The event types that count as hits, if not all do.
        min_user_events: With `min_item_events`, reduce each training part to its k-core.
        min_item_events: The least events of an item in a training part.
    """
    if not 0 < share < 1 or folds < 2 or repetitions < 1:
        raise RecfwError("A split needs a test share between 0 and 1, and at least 2 folds.")
    whole, times = data, None
    if isinstance(data, Blocks):
        data = data.sample
        times = data.events.get_column("timestamp", default=None)
        times = None if times is None else times.gather_every(len(times) // SHARED_TIMES + 1)
    require_targets(data, targets := as_names(target_events))
    moment = None if cutoff is None else parse_time(cutoff, zone=data.settings.get("timezone"))
    settings = SplitSettings(goal, share, folds, moment, seed, targets, times)
    splits = (
        _default_splits(data, settings)
        if method is None and cutoff is None
        else run_splitter(data, method or "time", settings)
    )
    method = method or splits[0].train.test_split
    cuts = [partial(fold_of, method, settings, fold) for fold in range(len(splits))]
    for repetition in range(1, repetitions):
        more = run_splitter(data, method, again := replace(settings, seed=seed + repetition))
        cuts += [partial(fold_of, method, again, fold) for fold in range(len(more))]
        if more[0].test.events.equals(splits[0].test.events):
            raise RecfwError(
                "This split is the same every time; repeat a random one, or use rolling."
            )
        splits += more
    repeated = f", drawn {repetitions} times" if repetitions > 1 else ""
    splits = [
        replace(s, description=s.description + repeated, target_events=targets) for s in splits
    ]
    least = {"min_user_events": min_user_events, "min_item_events": min_item_events}
    if isinstance(whole, Blocks):
        return [
            split_blocks(whole, part, cut, least) for part, cut in zip(splits, cuts, strict=True)
        ]
    # Narrowing also drops the ids that have no events left.
    return [replace(part, train=narrow(part.train, **least)) for part in splits]  # type: ignore[arg-type]


@check_keywords(READING_OPTIONS)
def given_split(
    train: Dataset | Blocks,
    test: Any,
    *,
    history: Any = None,
    options: Options = None,
    **reading: Any,
) -> Split:
    """A split from your own test set. Test events that are in the training set too are left out.

    Args:
        train: The training set.
        test: The test events, as anything that `load` reads.
        history: For test users who are not in the training set, the events that they show.
        options: Options of loaders, for `test` and `history`.
        **reading: The reading options of `load`. By default, those of the training set.
    """
    known = train.sample if isinstance(train, Blocks) else train
    held_out = load_like(test, known, options, **reading)
    shown = None if history is None else load_like(history, known, options, **reading)
    if isinstance(train, Blocks):  # the test users' events are all that is needed in memory
        known = train.of_users(held_out.users.ids).compact()
    held_out, notes = without_overlap(known, held_out, "test")
    part = with_test_split(Split(known, held_out, history=shown, notes=notes))
    if isinstance(train, Dataset):
        return part
    if shown is not None:
        raise RecfwError("Beyond the memory limit, histories come from the training data alone.")
    return replace(part, train=train.with_test_split(part.train.test_split).sample, history=known)


def run_splitter(data: Dataset, method: str | Splitter, settings: SplitSettings) -> list[Split]:
    """The splitter's splits, all with the indices of `data`."""
    splitter = create(method, role="splitter") if isinstance(method, str) else method
    name = f"The {name_of(splitter)} split"
    data.require(Capabilities(splitter).needs, name)
    found = splitter.split(data, settings)
    splits = [found] if isinstance(found, Split) else list(found)
    if not splits or not all(len(part.train) and len(part.test) for part in splits):
        raise RecfwError(
            f"{name} of these {len(data):,} events leaves one side empty; "
            "choose another --split, or use `recfw fit`, which holds nothing out."
        )
    mirror = Capabilities(splitter).validated_by or method
    return [replace(part, train=replace(part.train, test_split=mirror)) for part in splits]


def goal_split(data: Dataset, goal: Goal) -> str:
    """The method that suits a goal."""
    return GOAL_SPLITS.get(goal, "time" if "timestamp" in data.events else "random")


def with_test_split(part: Split) -> Split:
    """The split with its method recorded on the training set, inferred from the events if need
    be."""
    if part.train.test_split is not None:
        return part
    return replace(part, train=replace(part.train, test_split=_inferred_method(part)))


def _inferred_method(part: Split) -> str:
    """Whether the test events are later in time, later for each user, or mixed in."""
    train, test = part.train, part.test
    if part.history is not None:
        return "users"
    unit = pl.col("order").n_unique() if "order" in test.events else pl.len()
    one_each = (
        len(test)
        and (test.events.group_by("user").agg(n=unit)["n"].to_numpy() == 1).mean() >= NEARLY_ALL
    )
    if "timestamp" not in train.events or "timestamp" not in test.events or not len(test):
        return "last" if one_each else "random"
    if np.mean(test.timestamp >= train.timestamp[int(0.999 * len(train))]) >= NEARLY_ALL:
        return "time"
    last = np.full(train.n_users + 1, np.iinfo(np.int64).min)  # the last one is for unknown users
    np.maximum.at(last, train.user, train.timestamp.view(np.int64))
    user = train.users.index(test.users.ids)[test.user]
    if np.mean(test.timestamp.view(np.int64) >= last[user]) < NEARLY_ALL:
        return "random"
    return "last" if one_each else "user-time"


def _default_splits(data: Dataset, settings: SplitSettings) -> list[Split]:
    """Where most users come once and leave, a late period holds hardly any with a history."""
    splits = run_splitter(data, method := goal_split(data, settings.goal), settings)
    if method == "time" and (users := _warm_users(splits[0])) < ENOUGH_USERS:
        with suppress(RecfwError):
            [part] = run_splitter(data, "user-time", settings)
            if _warm_users(part) >= max(2 * users, ENOUGH_USERS / 4):
                note = (
                    f"One time cutoff would test only {users:,} users, so each user's latest "
                    "events are held out; --split time forces the cutoff."
                )
                return [replace(part, notes=[note, *part.notes])]
    return splits


def _warm_users(part: Split) -> int:
    return len(np.intersect1d(part.train.active_users, part.test.active_users, assume_unique=True))


def _overlap(known: Dataset, test: Dataset) -> tuple[Array, bool]:
    """The test's rows that are in `known` too, and whether times or orders make that certain.

    Without them, an event of a known pair may be a real repeat.
    """
    keys = [name for name in IDENTITY_COLUMNS if name in known.events and name in test.events]
    user, item = known.users.index(test.users.ids), known.items.index(test.items.ids)
    rows = test.events.with_columns(user=user[test.user], item=item[test.item]).with_row_index()
    copies = rows.join(known.events.select(keys), keys, "semi", nulls_equal=True)["index"]
    return copies.sort().to_numpy(), "timestamp" in keys or "order" in keys


def count_leaked(known: Dataset, test: Dataset) -> int:
    """The events that are on both sides. Where that is not certain, a minority are repeats."""
    copies, is_certain = _overlap(known, test)
    return len(copies) if is_certain or len(copies) > len(test) / 2 else 0


def without_overlap(train: Dataset, held_out: Dataset, kind: str) -> tuple[Dataset, list[str]]:
    """Less the events that are surely in the training set, and a note. `kind` names the set."""
    copies, is_certain = _overlap(train, held_out)
    if not len(copies):
        return held_out, []
    named = first_few(
        f"{u} with {i}" for u, i in held_out.frame()[copies[:4], ["user", "item"]].rows()
    )
    if is_certain and len(copies) == len(held_out):
        raise RecfwError(
            f"All {len(held_out):,} {kind} events are in the training data too ({named}); train on "
            "the rest alone."
        )
    fate = "and are left out" if is_certain else "and count only with --repeats, as repeats"
    note = (
        f"{len(copies):,} of the {len(held_out):,} {kind} events are in the training data too "
        f"({named}), {fate}."
    )
    warn(note)
    is_kept = ~np.isin(np.arange(len(held_out)), copies)
    return held_out.take(is_kept) if is_certain else held_out, [note]
