from datetime import UTC
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import recfw
from recfw import Pipeline, RecfwError
from recfw_storage.store import Store
from samples import START, cli, cli_json, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


def files(folder):
    return {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def test_a_worse_model_changes_nothing_a_better_one_goes_live_and_can_be_taken_back():
    [split] = recfw.split(data := synthetic("purchases"), "time")
    data.frame().write_csv("all.csv")  # what the models have seen is left out
    for name in ("popular", "random", "ease"):
        Pipeline(name).fit(split.train).save(name)
    cli("promote", "popular", "live", "--test", "all.csv")
    before = files("live")
    assert (
        "clearly worse" in cli("promote", "random", "live", "--test", "all.csv", fails=True).stdout
    )
    assert files("live") == before
    assert cli_json("promote", "ease", "live", "--test", "all.csv")["promoted"]
    assert (
        recfw.load_model("live").metadata["version"] == recfw.load_model("ease").metadata["version"]
    )
    assert recfw.promote("ease", "live", "all.csv").verdict.startswith(
        "The candidate is not clearly"
    )
    cli("rollback", "live"), cli("rollback", "live")
    assert (
        files("live") == before
        and "no earlier version" in cli("rollback", "live", fails=True).stderr
    )
    Pipeline("ease").fit(data).save("leaky")
    with pytest.raises(RecfwError, match="candidate has seen every"):
        recfw.promote("leaky", "live", "all.csv")
    with pytest.raises(RecfwError, match="live model has seen every"):
        recfw.promote("ease", "leaky", "all.csv")


def test_promote_reads_the_named_store_and_does_not_warn_of_what_it_leaves_out():
    [split] = recfw.split(data := synthetic("purchases", users=60), "time")
    Store("other.duckdb").add("shop", data, source="shop.csv")
    for name in ("candidate", "live"):
        Pipeline("popular").fit(split.train).save(name)
    result = cli("promote", "candidate", "live", "--test", "shop", "--store", "other.duckdb")
    assert f"{len(split.test):,} new events" in result.stdout and "training" not in result.stderr


def test_validation_events_come_from_the_named_store():
    [split] = recfw.split(synthetic("purchases", users=60), "time")
    for name, part in (("train", split.train), ("later", split.test)):
        Store("other.duckdb").add(name, part, source=f"{name}.csv")
    flags = "--data train --validation later --store other.duckdb --plugins popular --no-track"
    assert cli("pipeline", *flags.split()).stdout


def test_three_versions_are_kept_and_none_that_knows_someone_forgotten():
    model = Pipeline("popular").fit(synthetic())
    for number in range(6):
        model.save("live", {"note.txt": str(number)})
    model.save("stale")
    for number in (4, 3, 2):
        recfw.rollback("live")
        assert recfw.load_model("live").files == {"note.txt": str(number)}
    model.save("live")
    cli("forget", "--user", "u0001", "--model", "live")
    with pytest.raises(RecfwError, match="no earlier version"):
        recfw.rollback("live")
    with pytest.raises(RecfwError, match="forgotten"):
        recfw.promote("stale", "live", synthetic())


def simulated_shop(lift, users, seed, lost=0.0):
    """Everyone is shown tea, may click it, and orders at a rate that model b lifts. Everyone also
    ordered before, which must not count."""
    random, ids = np.random.default_rng(seed), pl.Series("user", [f"u{n}" for n in range(users)])
    is_b, start = random.random(users) < 0.5, START.replace(tzinfo=UTC).timestamp()
    log = pl.DataFrame(
        {"time": start, "user": ids, "model": np.where(is_b, "b", "a"), "share": 0.5}
    )
    log.with_columns(items=["tea"]).filter(~is_b | (random.random(users) >= lost)).write_ndjson(
        "log.jsonl"
    )
    parts = [
        pl.DataFrame(
            {
                "user": ids[np.repeat(np.arange(users), random.poisson(rate, users))],
                "item": item,
                "event": event,
            }
        ).with_columns(
            timestamp=pl.lit(START) + pl.duration(days=day, seconds=pl.int_range(pl.len()))
        )
        for rate, item, event, day in [
            (1 + lift * is_b, "cup", "purchase", 1),
            (0.5, "tea", "click", 1),
            (1, "cup", "click", 1),
            (1, "cup", "purchase", -2),
        ]
    ]
    rows = pl.concat(parts)
    return rows.with_columns(price=random.gamma(4, 5, len(rows)))


def test_an_experiment_finds_a_planted_lift():
    simulated_shop(0.1, 20_000, 0).write_parquet("events.parquet")
    found = cli_json("experiment", "log.jsonl", "--data", "events.parquet")
    tests = {row["metric"]: row for row in found["tables"]["Against a"]}
    assert (
        tests["purchases"]["low"] < 0.1 < tests["purchases"]["high"]
        and tests["revenue"]["low"] < 2 < tests["revenue"]["high"]
    )
    assert [found["metrics"][f"a.{name}"] for name in tests] == pytest.approx(
        [0.5, 1, 20], rel=0.04
    )
    assert [note.split()[3] for note in found["notes"][1:]] == ["higher", "higher"]


def test_a_line_that_was_cut_short_is_left_out_and_the_wrong_data_is_named():
    rows = simulated_shop(0, 50, 0)
    Path("log.jsonl").write_bytes(Path("log.jsonl").read_bytes()[:-20])
    assert (
        recfw.analyze_experiment("log.jsonl", rows)
        .frames["Per user"]
        .filter(metric="clicks")["users"]
        .sum()
        == 49
    )
    with pytest.raises(RecfwError, match="follows these lists"):
        recfw.analyze_experiment("log.jsonl", rows.filter(pl.col("timestamp") < START))


def test_an_experiment_says_when_the_data_lacks_clicks_or_the_newest_orders():
    orders = simulated_shop(0, 50, 0).filter(event="purchase")
    log = pl.read_ndjson("log.jsonl")
    log.with_columns(pl.col("time") + 7 * 86400 * (pl.row_index() < 5)).write_ndjson("log.jsonl")
    found = recfw.analyze_experiment("log.jsonl", orders)
    assert found.frames["Against a"]["metric"].to_list() == ["purchases", "revenue"]
    assert "No click" in found.notes[1] and found.notes[2].startswith("5 of the 50 users came")


def test_it_stays_quiet_between_equal_models_and_notices_a_broken_split():
    notes = [
        recfw.analyze_experiment("log.jsonl", simulated_shop(0, 1_000, seed)).notes
        for seed in range(40)
    ]
    assert sum(own[-1].startswith("No model differs") for own in notes) >= 36
    assert (
        "not split as planned"
        in recfw.analyze_experiment("log.jsonl", simulated_shop(0, 5_000, 0, lost=0.2)).notes[0]
    )
