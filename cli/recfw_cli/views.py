"""How data sets, models and evaluations look on a terminal."""

import warnings
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl
import tomli_w

from recfw import Array, Blocks, Comparison, Dataset, Evaluation, Findings, Model
from recfw.toolkit import titles_of, typical_items
from recfw_cli.terminal import heading, print_json, say, table
from recfw_storage.ledgers import Overview

SHOWN_SEGMENTS = 12
SHOWN_USERS, SHOWN_ITEMS = 3, 5
COSTS = ("fit s", "evaluate s", "memory MB")  # columns of a comparison's results


def by_reason(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def data_lines(data: Overview) -> list[str]:
    summary = data.summary
    dropped = by_reason(summary["dropped"])
    kind = "ratings from {:g} to {:g}".format(*data.scale) if data.scale else "implicit events"
    items = f"{summary['items']:,} items" if summary["items"] else "no items"
    period = ", {:%Y-%m-%d} to {:%Y-%m-%d}".format(*data.period) if data.period else ""
    return [
        f"{summary['read']:,} rows read = {summary['kept']:,} kept + {summary['merged']:,} merged "
        f"+ {sum(summary['dropped'].values()):,} dropped" + (f" ({dropped})" if dropped else ""),
        f"{summary['users']:,} users, {items}, {kind}{period}",
    ]


def sample_users(data: Dataset, seed: int) -> Array:
    """A few with at least the usual number of events."""
    counts = np.bincount(data.user)[data.active_users]
    active = data.active_users[counts >= np.median(counts)]
    return np.random.default_rng(seed).permutation(active)[:SHOWN_USERS]


def show_data(data: Dataset | Blocks) -> None:
    show_overview(Overview.of(data))
    if isinstance(data, Blocks):
        say(
            f"It is beyond the memory limit, and read in {len(data.blocks)} blocks of users.", "dim"
        )


def show_overview(data: Overview) -> None:
    say("Data", "bold")
    for line in data_lines(data):
        say(line)
    for note in data.notes:
        say(note, "dim")


def show_findings(findings: Findings, data: Dataset | Blocks, as_json: bool) -> None:
    tables = findings.summary_tables
    if as_json:
        rows = {title: frame.to_dicts() for title, frame in tables.items()}
        print_json(
            {
                "data": data.summary(),
                "metrics": findings.metrics,
                "tables": rows,
                "notes": findings.notes,
            }
        )
        return
    show_data(data)
    for title, frame in tables.items():
        heading(title)
        table(frame)
    say("")
    for note in findings.notes:
        say(note)


def show_batches(log: list[dict[str, Any]]) -> None:
    counts = [
        {name: batch[name] for name in ("batch", "imported", "source", "read", "kept", "merged")}
        | {"dropped": sum(batch["dropped"].values())}
        for batch in log
    ]
    table(pl.DataFrame(counts))
    for batch in log:
        dropped = by_reason(batch["dropped"])
        options = ", ".join(f"{name}={value}" for name, value in batch["options"].items())
        details = [dropped and f"Dropped {dropped}.", options and f"Options: {options}."]
        if text := " ".join(filter(None, [*details, *batch["warnings"]])):
            say(f"Batch {batch['batch']}: {text}", "dim")


def show_model(model: Model) -> None:
    """Its segments, if it has any, and what its stages had to say."""
    segments = model.segments()
    if len(segments) or model.metadata["notes"]:
        heading("Segments" if len(segments) else "Model")
    for note in model.metadata["notes"]:
        say(note)
    if choices := model.metadata["choices"]:
        say("As a config:")
        for line in tomli_w.dumps(choices).splitlines():
            say(f"    {line}", "dim")
    if segments.is_empty():
        return
    groups = segments.group_by("segment").agg("user", pl.col("own").first(), users=pl.len())
    groups = groups.sort(pl.col("segment") < 0, -pl.col("users").cast(pl.Int64), "segment")
    shown = groups.filter((pl.int_range(pl.len()) < SHOWN_SEGMENTS) | (pl.col("segment") < 0))
    rows = [
        {
            "segment": "none" if segment < 0 else str(segment),
            "users": count,
            "share": f"{count / len(segments):.0%}",
            "fitted": "apart" if own else "pooled",
            "typical items": "; ".join(
                titles_of(model.data, typical_items(model.data, model.data.users.index(users)))
            ),
        }
        for segment, users, own, count in shown.iter_rows()
    ]
    table(pl.DataFrame(rows))
    if len(groups) > len(shown):
        say(f"and {len(groups) - len(shown):,} smaller segments")


def _show_protocol(protocol: dict[str, Any]) -> None:
    heading("Results")
    say(
        f"Split: {protocol['split']} "
        f"({protocol['train_events']:,} to learn from, {protocol['test_events']:,} to find"
        + (", summed over the folds)." if protocol["folds"] > 1 else ").")
    )
    rules = [
        f"{protocol['ranked_users']:,} of the {protocol['warm_users']:,} warm users have "
        "something to find, in the full catalog."
    ]
    if protocol["relevant"] is not None:
        rules.append(f"A rating of {protocol['relevant']:g} or more is a hit.")
    if protocol["target_events"]:
        rules.append(f"Only {' or '.join(protocol['target_events'])} events are hits.")
    if protocol["already_seen"]:
        rules.append(f"{protocol['already_seen']:,} held-out repeats do not count; see --repeats.")
    say(" ".join(rules))


def show_comparison(comparison: Comparison) -> None:
    first = comparison.runs[0]
    _show_protocol(first.protocol)
    results, *others = comparison.tables.items()
    if cold := first.protocol["cold_users"]:
        say(f"{cold:,} cold users, who have no history, are left out; `recfw pipeline` shows them.")
    measured = {row.pop("pipeline"): row for row in results[1].drop(COSTS).to_dicts()}
    _show_metrics("warm users", {n: row for n, row in measured.items() if comparison.metrics[n]})
    say(f"low and high are the 95% interval of {results[1].columns[1]}, the metric from here on.")
    heading("Time and memory")
    table(results[1].select("pipeline", *COSTS))
    if comparison.tuned:
        heading("Tuned inside each fold")
        for name, folds in comparison.tuned.items():
            for fold, options in enumerate(folds, 1):
                chosen = ", ".join(f"{key}={value}" for key, value in options.items())
                say(f"{name}, fold {fold}: {chosen or 'the defaults'}")
    for title, frame in others:
        heading(title)
        table(frame)
    for sentence in comparison.notes:
        say(sentence, "yellow")


def show_evaluation(evaluation: Evaluation) -> None:
    _show_protocol(protocol := evaluation.protocol)
    _show_metrics("warm users", evaluation.metrics)
    if evaluation.cold:
        label, [first, *_] = f"{protocol['cold_users']:,} cold users", evaluation.cold.values()
        if all(own.items() <= first.items() for own in evaluation.cold.values()):
            headline = {m: v for m, v in first.items() if m.partition("@")[0] in ("ndcg", "rmse")}
            _show_metrics(label, {"the fallback, for every model": headline or first})
        else:
            _show_metrics(label, evaluation.cold)
    for sentence in (*evaluation.notes, *evaluation.baseline_wins()):
        say(sentence, "yellow")


def show_lists(model: Model, seed: int) -> None:
    data, users = model.data, sample_users(model.data, seed)
    with warnings.catch_warnings(action="ignore"):
        lists = model.recommend(data.users.ids[users], SHOWN_ITEMS)
    heading("Sample lists")
    rows: list[tuple[str, ...]] = []
    for user in users:
        listed = lists.filter(user=data.users.ids[int(user)])
        latest = titles_of(data, data.queries(np.array([user])).item[::-1][:SHOWN_ITEMS])
        listed_titles = titles_of(data, data.items.index(listed["item"]))
        listed_titles = [
            title + " (fallback)" * (source != "model")
            for title, source in zip(listed_titles, listed["source"], strict=True)
        ]
        rows += zip_longest([data.users.ids[int(user)]], latest, listed_titles, fillvalue="")
    table(pl.DataFrame(rows, ["user", "latest in history", "recommended"], orient="row"))


def _show_metrics(label: str, metrics: dict[str, dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for own in metrics.values() for name in own))
    columns = {name: [own.get(metric) for metric in names] for name, own in metrics.items()}
    say("")
    table(pl.DataFrame({label: names, **columns}, strict=False))
