"""The analysis behind `recfw due`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from recfw import Array, Context, Dataset, Findings, RecfwError, option
from recfw.toolkit import Sales, batches, counted, wording_of
from recfw_customers.repeats import PAIR, Purchases
from recfw_customers.today import until_last_order

OURS, FREQUENT = "due", "their most frequent"
CUTOFFS, MAX_EXAMPLES, MAX_ROWS = 6, 240_000, 1_000_000
MIN_REPEATS = 20
TREES = 120
SETTINGS = {
    "objective": "binary:logistic",
    "max_depth": 5,
    "eta": 0.07,
    "min_child_weight": 5,
    "colsample_bynode": 0.5,
    "max_bin": 64,
}

Scorer = Callable[[pl.DataFrame], Array]


@dataclass
class Due:
    """For each customer, the items that they are most likely to buy again soon, and when.

    Boosted trees learn it from what followed some earlier days: by how often and how lately the
    customer bought the item, by their usual gap, and by how the item sells and is bought again.
    """

    horizon: int = option(14, "Days within which a purchase counts", least=1)
    k: int = option(10, "Most items for each customer", least=1)
    least: float = option(0.1, "The lowest chance that is listed", least=0, most=1)

    needs: ClassVar = ("timestamp",)
    learns_in_blocks: ClassVar = True

    def run(self, data: Dataset, context: Context) -> Findings:
        if not data.has_items:
            raise RecfwError("These orders name no items; `recfw engagement` tells the next order.")
        data = until_last_order(data)
        purchases, words = Purchases.of(sales := Sales.of(data)), wording_of(data)
        users = purchases.rows["user"].unique().sort()
        share = MAX_ROWS / max(len(purchases.rows), 1)
        sample = purchases.of_users(
            users.filter(np.random.default_rng(context.seed).random(len(users)) < share)
        )
        context.progress("learning from earlier days")
        score, items = self._train(sample, context.seed), sample.items(self.horizon)
        context.progress("listing what is due")
        work = partial(self._listed, score, items, None if data.is_sample else purchases)
        frames = {"Due": pl.concat(sales.by_block(work))}
        notes = [
            f"p_buy is the chance that the {words.person} takes the item within "
            f"{counted(self.horizon, 'day')}. It is {self.least:.0%} or more (due.least) for some "
            f"item of {counted(frames['Due']['user'].n_unique(), words.person)}."
        ]
        context.progress("testing on the last days")
        try:
            frames["Tested"] = tested = self._test(sample, context.seed)
        except RecfwError:
            return Findings(frames, {}, [*notes, "The data is too short to test that."], "Due")
        notes.append(
            f"Tested on the last {counted(self.horizon, 'day')}, for those who took any item again "
            "then, with a model that saw only what came before."
        )
        return Findings(frames, tested.drop("model").row(0, named=True), notes, "Due")

    def _listed(
        self, score: Scorer, items: pl.DataFrame, known: Purchases | None, sales: Sales
    ) -> pl.DataFrame:
        purchases = known or Purchases.of(sales)
        users = purchases.rows["user"].unique().sort()
        parts = (
            purchases.of_users(users[rows]).pairs(self.horizon, items)
            for rows in batches(len(users))
        )
        best = pl.concat(self._best(pairs, score(pairs)) for pairs in parts)
        return self._table(sales.data, best.filter(pl.col("score") >= self.least), purchases.today)

    def _train(self, purchases: Purchases, seed: int) -> Scorer:
        import xgboost

        span = purchases.today - int(purchases.rows["day"].to_numpy().min(initial=purchases.today))
        step = int(np.clip((span - self.horizon) / (2 * CUTOFFS), 1, 2 * self.horizon))
        random, inputs, labels = np.random.default_rng(seed), [], [np.zeros(0, bool)]
        for ago in range(self.horizon, span + 1, step)[:CUTOFFS]:
            past = purchases.until(purchases.today - ago)
            pairs = past.pairs(self.horizon, past.items(self.horizon))
            pairs = pairs.filter(random.random(len(pairs)) < MAX_EXAMPLES / CUTOFFS / len(pairs))
            inputs.append(_inputs(pairs))
            labels.append(purchases.bought_after(pairs, past.today, self.horizon))
        if (repeats := (label := np.concatenate(labels)).sum()) < MIN_REPEATS:
            raise RecfwError(
                f"The data shows only {counted(repeats, 'item')} taken again within "
                f"{counted(self.horizon, 'day')}, too few to learn from; change --horizon, "
                "or use more data."
            )
        trees = xgboost.train(
            SETTINGS | {"seed": seed}, xgboost.DMatrix(np.vstack(inputs), label), TREES
        )
        return lambda pairs: trees.inplace_predict(_inputs(pairs))

    def _best(self, pairs: pl.DataFrame, scores: Array) -> pl.DataFrame:
        """Among equals, the one that was bought last."""
        ordered = pairs.with_columns(score=scores).sort("user", -pl.col("score"), "age", "item")
        ranked = ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
        return ranked.filter(pl.col("rank") <= self.k)

    def _test(self, purchases: Purchases, seed: int) -> pl.DataFrame:
        past = purchases.until(purchases.today - self.horizon)
        score, pairs = self._train(past, seed), past.pairs(self.horizon, past.items(self.horizon))
        hit = pl.Series("hit", purchases.bought_after(pairs, past.today, self.horizon))
        if not hit.any():
            raise RecfwError("Nothing was bought again.")
        scores = {
            OURS: score(pairs),
            FREQUENT: pairs["times"].cast(float).to_numpy(),
            "their latest": -pairs["age"].to_numpy(),
        }
        pairs = pairs.with_columns(hit).with_columns(wanted=pl.sum("hit").over("user"))
        rows = []
        for model, own in scores.items():
            listed = (
                self._best(pairs, own)
                .filter(pl.col("wanted") > 0)
                .group_by("user", maintain_order=True)
            )
            users = listed.agg(precision=pl.mean("hit"), recall=pl.sum("hit") / pl.first("wanted"))
            means = users.drop("user").mean().row(0, named=True)
            rows.append(
                {"model": model} | {f"{name}@{self.k}": value for name, value in means.items()}
            )
        return pl.DataFrame(rows)

    def _table(self, data: Dataset, best: pl.DataFrame, today: int) -> pl.DataFrame:
        """An item is due its usual gap after its last purchase, within the horizon. One that is
        overdue is due when the customer can be expected."""
        last, gap = today - pl.col("age"), pl.coalesce("gap", "item_gap", "user_gap", self.horizon)
        soonest = (
            today + (pl.col("user_gap").fill_nan(self.horizon).clip(1, self.horizon) / 2).ceil()
        )
        usual = last + gap.fill_nan(self.horizon)
        named = data.items.table[best["item"]].select("item", "^title$")
        return best.select(
            data.users.ids[best["user"]],
            "rank",
            *named,
            p_buy=pl.col("score").cast(pl.Float64).round(4),
            due=pl.when(usual > today)
            .then(usual)
            .otherwise(soonest)
            .clip(upper_bound=today + self.horizon)
            .cast(pl.Int32)
            .cast(pl.Date),
            last_bought=last.cast(pl.Date),
            times_bought="times",
            days_between="gap",
        )


def _inputs(pairs: pl.DataFrame) -> Array:
    return pairs.drop(PAIR).cast(pl.Float32).to_numpy().clip(max=1e9)
