"""The report's section on the models: a verdict in words, and the figures behind it."""

import polars as pl

from recfw import Chart, Comparison, Section
from recfw.toolkit import Wording, counted

QUESTION = "Do the recommendations work?"
LEVEL, SURE = 0.05, 0.001
# For each kind of figure, its column's name.
COLUMNS = {
    "hit_rate": "share with a hit",
    "precision": "hits per list",
    "ndcg": "ranking score",
    "coverage": "share of the catalog",
    "rmse": "rating error",
}
POPULAR, BIAS = "popular", "bias"


def models_section(comparison: Comparison, words: Wording) -> Section:
    run, results = comparison.runs[0], comparison.results
    protocol, k = run.protocol, run.protocol["k"]
    names = {POPULAR: words.popular.removeprefix("the "), BIAS: "average ratings"}
    found = {kind: name for kind in COLUMNS for name in (f"{kind}@{k}", kind) if name in results}
    table = results.select(
        pl.col("pipeline").replace(names).alias("model"),
        *(
            (pl.col(name) * (k if kind == "precision" else 1)).round(3).alias(COLUMNS[kind])
            for kind, name in found.items()
        ),
    )
    tested = [name for name in comparison.metrics if name not in run.baselines] or [POPULAR]
    main, verdicts, charts = found.get("precision", protocol["objective"]), [], []
    if "@" in main and main in comparison.metrics.get(POPULAR, {}):
        best = max(tested, key=lambda name: comparison.metrics[name].get(main, 0))
        verdicts.append(_lists_verdict(comparison, words, best, main, len(tested) > 1))
    errors = {name: own["rmse"] for name, own in comparison.metrics.items() if "rmse" in own}
    if BIAS in errors and (rated := [name for name in tested if name in errors]):
        verdicts.append(_ratings_verdict(comparison, min(rated, key=errors.__getitem__)))
    if "precision" in found:
        listed = table.filter(pl.col("model") != names[BIAS]).drop_nulls(COLUMNS["precision"])
        title = f"Hits in a list of {k}, on average (more is better)"
        charts.append(Chart("rows", title, listed, "model", COLUMNS["precision"]))
    notes = [
        f"The test: {protocol['split']}. The models learned from {protocol['train_events']:,} "
        f"{words.act}s, and were judged on the lists of "
        f"{counted(protocol['ranked_users'], words.person)}.",
        *run.notes,
    ]
    finding = " ".join(verdicts) or "These metrics have no baseline to judge by; see the table."
    tables = {"The figures": table if found else results}
    terms = _terms(words, protocol["relevant"], found, protocol["already_seen"])
    return Section("Models", notes, charts, tables, 0, finding, QUESTION, terms)


def _lists_verdict(
    comparison: Comparison, words: Wording, name: str, metric: str, is_one_of_many: bool
) -> str:
    if name == POPULAR:
        return f"Only {words.popular} were tested; name a model with --plugins."
    ours, theirs = (comparison.metrics[one][metric] for one in (name, POPULAR))
    p, (kind, _, k) = _p(comparison, name, POPULAR, metric), metric.partition("@")
    answer = "Not clearly" if not p < LEVEL else "Yes" if ours > theirs else "No"
    model = f"the best model, {name}," if is_one_of_many else "the model"
    did = {"purchase": "buy", "rating": "like"}.get(words.act, "choose")
    figures = (
        f"a list of {k} from {model} held {int(k) * ours:.2f} items that the "
        f"{words.person} went on to {did}, against {int(k) * theirs:.2f} for {words.popular}"
        if kind == "precision"
        else f"{model} scored {ours:.3f} in {metric}, against {theirs:.3f} for {words.popular}"
    )
    ratio = ours / theirs if theirs else None
    gain = (
        "" if ratio is None
        else f": {ratio:.1f} times as many" if ratio >= 2
        else f": {abs(ratio - 1):.0%} {'more' if ratio >= 1 else 'fewer'}"
    )  # fmt: skip
    return f"{answer}. In a test on held-back {words.act}s, {figures}{gain}. {_chance(p)}"


def _ratings_verdict(comparison: Comparison, name: str) -> str:
    ours, theirs = (comparison.metrics[one]["rmse"] for one in (name, BIAS))
    p = _p(comparison, name, BIAS, "rmse")
    direction = "better than" if ours < theirs else "worse than"
    verdict = direction if p < LEVEL else "not clearly different from"
    return f"Its estimates of ratings are off by {ours:.2f}, {verdict} averages ({theirs:.2f})."


def _p(comparison: Comparison, first: str, second: str, metric: str) -> float:
    pair = pl.col("first", "second").is_in([first, second])
    found = comparison.all_tests.filter(pl.all_horizontal(pair), metric=metric)["p, corrected"]
    return found[0] if len(found) else 1.0


def _chance(p: float) -> str:
    if p < SURE:
        return "Chance would give such a gap less than once in 1,000 tests."
    if p < LEVEL:
        return f"Chance would give such a gap about once in {1 / p:.0f} tests."
    return "A gap of that size could well be chance."


def _terms(
    words: Wording, relevant: float | None, found: dict[str, str], new_only: bool
) -> dict[str, str]:
    did = words.did if words.is_shop else "chose"
    hit = did if relevant is None else f"rated {relevant:g} or more"
    terms = {
        "precision": (
            "Hit",
            f"A listed item that the {words.person} {hit} in the held-back data."
            + " Items that they already had do not count." * bool(new_only),
        ),
        "ndcg": (
            "Ranking score",
            "NDCG, from 0 to 1. It counts a hit more the higher it is in the list.",
        ),
        "coverage": ("Share of the catalog", "The items that appear in anyone's list."),
        "rmse": (
            "Rating error",
            "The root mean square error of estimated ratings. Less is better.",
        ),
    }
    return dict(term for kind, term in terms.items() if kind in found)
