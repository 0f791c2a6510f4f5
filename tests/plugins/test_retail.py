from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

import recfw
from recfw import Context, Pipeline
from recfw_factors.pairwise import descend
from recfw_retail.categories import categories_of
from recfw_retail.customers import describe, purchases
from samples import cli, events, frame, real, shop_log, synthetic

ORDERS = "user,item,order,price,quantity,date"


def test_one_bpr_step_follows_the_gradient():
    users, items = np.float32([[0.5, 1]]), np.float32([[0.2, 0.1], [0.6, 0]])
    pair = np.int32([0]), np.int32([0]), np.float32([2])
    descend(
        pair, (np.int64([0, 1]), np.int32([0])), np.int32([1]), users, items, 0, 1, 1, 0.1, 0.1, 0.0
    )
    step = 0.1 * 2 / (1 + np.exp(0.2 - 0.3))
    assert users[0] == pytest.approx([0.5 - 0.4 * step, 1])
    assert items == pytest.approx(
        np.array([[0.2 + 0.5 * step, 0.1 + step], [0.6 - 0.5 * step, -step]])
    )


def test_ramf_weighs_value_frequency_and_recency():
    rows = "u,plain,1,1,1,2024-02-01 u,dear,1,99,1,2024-02-01 u,twice,1,0.5,1,2024-02-01 u,twice,2,0.5,1,2024-02-01 u,old,0,1,1,2024-01-02"
    data = events(rows, ORDERS)
    weights = Pipeline("ramf", {"ramf.half_life": 30}).fit(data).ranker.pair_weights(data).data
    dear, old, plain, twice = weights / weights[2]
    assert (old, plain, twice) == pytest.approx((np.log2(1.5), 1, np.log2(3)))
    assert dear == pytest.approx(2 / (1 + np.log(2) / np.log(100)))


@pytest.mark.parametrize("name", ["bpr", "ramf"])
def test_a_copy_of_a_history_folds_in_close_to_its_user(name):
    model = Pipeline(name).fit(synthetic("purchases"))
    history = model.data.frame().with_columns("new " + pl.col("user")).rename({"literal": "new"})
    copies = model.recommend(history=history.drop("user").rename({"new": "user"}))
    shared = copies.with_columns(pl.col("user").str.slice(4)).join(
        model.recommend(), ["user", "item"]
    )
    assert len(shared) / len(copies) > 0.6


def test_an_update_takes_in_new_users_and_items_and_keeps_the_rest():
    old = Pipeline("ramf,item-knn").fit(synthetic("purchases"))
    before = old.recommend()
    garden = old.data.frame().filter(item="i000").unique("user", maintain_order=True).head(30)
    news = pl.concat(
        [
            garden.with_columns(item=pl.lit("a new")),
            garden.head(1).with_columns(user=pl.lit("a newcomer")),
        ]
    )
    new = recfw.update(old, news)
    assert old.recommend().equals(before)
    assert len(new.recommend().join(before, ["user", "item"])) > 0.8 * len(before)
    assert (
        new.recommend("a newcomer", k=3)["title"]
        .fill_null("Garden")
        .str.starts_with("Garden")
        .all()
    )
    kept = new.data.items.index(old.data.items.ids)
    assert (
        np.corrcoef(
            new.ranker.rankers_[0].items_[kept].ravel(), old.ranker.rankers_[0].items_.ravel()
        )[0, 1]
        > 0.99
    )


def test_ramf_gives_vectors_to_items_and_users_without_events():
    data = synthetic("purchases")
    tastes = (data.seen @ np.eye(3)[np.arange(data.n_items) % 3]).argmax(axis=1)
    users = pl.DataFrame(
        {"user": [*data.users.ids, "visitor"], "club": [f"club {t}" for t in (*tastes, 1)]}
    )
    items = pl.concat([data.items.table, frame("new,Kitchen,kitchen", "item,title,category")])
    model = Pipeline("ramf").fit(recfw.load(data.frame(), items=items, users=users))
    scores = model.ranker.score(model.data.queries()).toarray()[:, -1]
    assert scores[tastes == 1].min() > np.median(scores[tastes != 1])
    lists = model.recommend("visitor", k=5)
    assert lists["title"].str.starts_with("Kitchen").all() and set(lists["source"]) == {"model"}


def test_the_learned_metric_discounts_columns_that_say_nothing():
    random = np.random.default_rng(0)
    telling = (np.arange(300)[:, None] % 10 == np.arange(200) % 10) & (
        random.random((300, 200)) < 0.6
    )
    rows = csr_array(np.hstack([telling, random.random((300, 20)) < 0.6]).astype(np.float32))
    metric = recfw.create("learned-metric")
    metric.fit(synthetic(), Context(synthetic()))
    weights = metric.column_weights(rows)
    assert weights[:200].mean() > 3 * weights[200:].mean()


def test_rfm_counts_orders_days_and_net_spend_up_to_the_end_of_the_data():
    rows = "c,a,1,10,1,2024-01-01T09:00 c,a,2,5,1,2024-01-01T15:00 c,b,2,15,1,2024-01-01T15:00 c,a,3,30,1,2024-01-31T09:00 d,a,4,5,2,2024-02-10T09:00 d,a,5,5,-1,2024-02-10T09:00"
    data = events(rows, ORDERS)
    table = describe(data.queries(), purchases(data.queries(), True), data.refunds())
    assert table.select("orders", "days", "spend", "recency", "peak_hour").rows() == [
        (3, 2, 60, 10, 9),
        (1, 1, 5, 0, 9),
    ]


def test_equal_customers_share_a_segment_whatever_the_order():
    profiles = ["x,1,5,1,2024-01-01", "y,1,90,9,2024-06-01", "z,1,20,1,2024-03-01"]
    rows = frame(" ".join(f"u{n},{profiles[n % 3]}" for n in range(8)), ORDERS)
    found = []
    for seed in range(3):
        data = recfw.load(rows.sample(fraction=1, shuffle=True, seed=seed))
        found.append(
            recfw.fit_segmenter("rfm,kmeans", {}, data, Context(data))
            .assign(data.queries())
            .tolist()
        )
    assert found[0] == found[1] == found[2] == (found[0][:3] * 3)[:8] and len(set(found[0])) == 3


def test_migration_recovers_a_planted_matrix():
    planted = np.array([[0.8, 0.15, 0.05], [0.2, 0.6, 0.2], [0.1, 0.3, 0.6]])
    random, states, rows = np.random.default_rng(0), np.arange(900) % 3, []
    for month in range(1, 7):
        for user, state in enumerate(states):
            for visit in range((1, 4, 12)[state]):
                day = datetime(2024, month + 1, 1) - timedelta(
                    hours=1 + 48 * visit + (240, 72, 0)[state]
                )
                rows.append((user, "tea", day, (5.0, 20.0, 80.0)[state]))
        states = np.array([random.choice(3, p=planted[state]) for state in states])
    data = pl.DataFrame(rows, ["user", "item", "timestamp", "price"], orient="row")
    options = {"period": "month", "memory": 27, "options": {"kmeans.segments": 3}}
    frames = recfw.analyze("segments", data, options).frames
    by_spend = (
        frames["Customers"]
        .with_columns(last=pl.col("recency"))
        .group_by("segment")
        .agg(pl.col("last").mean())
    )
    order = by_spend.sort("last", descending=True)["segment"].to_list()
    found = frames["Migration by month"].sort(pl.col("from").cast(pl.Enum(order))).select(order)
    assert found.to_numpy() == pytest.approx(planted, abs=0.035)


def test_titles_give_categories_where_the_catalog_has_none():
    titles = [
        f"{color} {thing}"
        for color in ("Red", "Blue", "Pink")
        for thing in ("mug", "Mugs, large", "tote bag")
    ]
    rows = pl.DataFrame({"user": "u", "item": list("abcdefghij"), "title": [*titles, "Red"]})
    assert categories_of(recfw.load(rows)).to_list() == ["mug", "mug", "bag"] * 3 + ["other"]


@pytest.mark.parametrize("plugins", ["rfm,kmeans", "svd,hdbscan", "kmeans"])
def test_the_command_writes_each_customers_segment(plugins):
    data = synthetic("purchases")
    data.frame().write_csv("orders.csv")
    output = cli(
        "segments", "--data", "orders.csv", "--plugins", plugins, "--out", "out.csv", "--no-track"
    ).stdout
    assert all(title in output for title in ("revenue share", "Migration by quarter", "By weekday"))
    written = pl.read_csv("out.csv")
    assert written.columns[:2] == ["user", "segment"] and len(written) == data.n_users
    assert written["spend"].sum() == pytest.approx(data.spend.sum())


def test_data_without_times_is_segmented_by_items():
    frames = recfw.analyze(
        "segments", synthetic().frame().drop("timestamp"), {"plugins": "svd,kmeans"}
    ).frames
    assert frames["Segments"]["customers"].sum() == 400


@pytest.mark.parametrize("plugins", [None, "rfm,kmeans"])
def test_names_stay_when_a_week_is_added_to_online_retail(plugins):
    data = recfw.load(real("online-retail.csv.gz"))
    earlier, later = (
        recfw.analyze("segments", d, {"plugins": plugins}).frames["Customers"]
        for d in (data.before(data.end - np.timedelta64(7, "D")), data)
    )
    both = earlier.join(later, "user")
    assert set(earlier["segment"]) == set(later["segment"]) >= {"loyal", "regular", "inactive"}
    assert (both["segment"] == both["segment_right"]).mean() > 0.85
    assert (later.filter(segment="churn risk")["days"] == 1).sum() <= 0.05 * (
        later["segment"] == "churn risk"
    ).sum()


def test_an_item_counts_in_each_of_its_genres_and_a_weekday_without_sales_is_zero():
    log = shop_log()
    items = log.select(pl.col("item").unique()).with_columns(
        genres=pl.when(pl.col("item").str.len_chars() > 2)
        .then(pl.lit("Drama|Sci-Fi"))
        .otherwise(pl.lit("Drama"))
    )
    data = recfw.load(log.filter(pl.col("quantity") > 0), items=items)
    frames, products = (
        recfw.analyze("segments", data).frames,
        data.frame().filter(pl.col("item") != "POSTAGE"),
    )
    counts = dict(frames["By category"]["category", "purchases"].rows())
    assert counts == {
        "Drama": len(products),
        "Sci-Fi": (products["item"].str.len_chars() > 2).sum(),
    }
    assert frames["By weekday"].filter(weekday="Saturday")["orders", "revenue"].row(0) == (0, 0)
