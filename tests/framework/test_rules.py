from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwError
from samples import START, cli, cli_json, events, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


@pytest.fixture(scope="module")
def model():
    return Pipeline("ease").fit(synthetic("purchases"))


@pytest.fixture(scope="module")
def today(model):
    new = pl.DataFrame(
        {
            "item": ["n1", "n2"],
            "title": ["Garden new", "Kitchen new"],
            "category": ["garden", "kitchen"],
        }
    )
    table = pl.concat([model.info.items.table["item", "title", "category"], new])
    return table.with_columns(
        margin=pl.int_range(pl.len()), stock=(pl.int_range(pl.len()) % 7 != 3).cast(int)
    )


def listed(model, *arguments, **keywords):
    return model.recommend(*arguments, **keywords)["item"].to_list()


def test_recent_events_add_to_a_history_and_repeats_and_pages_are_per_request(model):
    own, first = model.data.frame().filter(user="u001"), listed(model, "u001", 1)[0]
    whole = pl.concat(
        [own, pl.DataFrame({"user": "u001", "item": first, "timestamp": [model.info.end.item()]})],
        how="diagonal",
    )
    assert (
        listed(model, "u001", recent=[first])
        == listed(model, history=whole)
        != listed(model, "u001")
    )
    assert (
        listed(model, "guest", history=["i000"])
        == listed(model, recent=["i000"])
        != listed(model, "guest")
    )
    assert set(own["item"]) & set(listed(model, "u001", 50, repeats=True))
    assert model.recommend("u001", 4, offset=3).equals(model.recommend("u001", 7)[3:])


def test_nobody_gets_no_list_with_or_without_rules(model):
    pinned = model.with_rules({"pin": [{"item": "i001"}]})
    assert listed(model, []) == listed(pinned, []) == []


def test_a_newcomer_gets_what_sells_now():
    rows = [(f"u{n}", "old", START) for n in range(30)] + [
        (f"u{n}", "new", START + timedelta(300)) for n in range(10)
    ]
    Pipeline("item-knn").fit(pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")).save(
        "model"
    )
    assert listed(recfw.load_model("model"), "nobody") == ["new", "old"]


@pytest.mark.parametrize("plugins", ["popular", "ials"])
def test_similar_items_are_alike_under_any_model_and_no_best_sellers(plugins):
    rows = " ".join(
        f"u{n},milk u{n},{'tea' if n % 4 else 'gin'} u{n},{'cup' if n % 4 else 'lime'}"
        for n in range(40)
    )
    model = Pipeline(plugins).fit(events(f"{rows} x,milk"))
    assert [model.similar(item, 1)["item"][0] for item in ("gin", "tea")] == ["lime", "cup"]
    assert set(model.similar(["gin", "tea", "unknown"], 2)["item"]) == {"lime", "cup"}


def test_a_new_item_is_found_by_its_attributes_and_gets_its_slot(model, today):
    assert model.similar("n1", items=today)["title"].str.starts_with("Garden").all()
    assert "n1" in model.similar("i000", 70, items=today)["item"]
    served = model.with_rules({"explore": {"rank": 2}}, today)
    for history, new in ((["i000", "i003"], "n1"), (["i001", "i004"], "n2")):
        found = served.recommend(history=history, k=3, reasons=True)
        assert found["item", "source", "reason"].row(1) == (new, "explore", "new in the catalog")
        assert found["item"].gather([0, 2]).to_list() == listed(model, history=history, k=2)


def test_an_old_item_under_an_id_in_another_case_is_not_explored(model, today):
    twin = today.filter(item="i000").with_columns(item=pl.lit("I000"))
    served = model.with_rules({"explore": {"rank": 1}}, pl.concat([today, twin]))
    assert listed(served, history=["i000"], k=1) == ["n1"]


@given(
    st.integers(1, 12), st.integers(0, 6), st.integers(1, 4), st.integers(0, 20), st.floats(0.2, 5)
)
def test_every_rule_holds_in_every_list_and_pages_join_up(
    model, today, k, offset, most, pinned, factor
):
    rules = {
        "deny": ["i030"],
        "where": "stock>0",
        "cap": {"category": most},
        "boost": [{"by": "margin", "factor": factor}],
        "pin": [{"item": (pin := f"i{pinned:03}"), "rank": 2}],
    }
    served, users = model.with_rules(rules, today), model.info.users.ids[:15]
    whole = served.recommend(users, k + offset)
    assert served.recommend(users, k, offset=offset).equals(whole.filter(pl.col("rank") > offset))
    found = whole.join(today, "item")
    assert (
        (found["stock"] > 0).all()
        and "i030" not in found["item"]
        and not whole["user", "item"].is_duplicated().any()
    )
    assert found.group_by("user", "category").len()["len"].max() <= most
    assert whole.join(model.data.frame(), ["user", "item"]).is_empty()
    owners = model.data.frame().filter(item=pin)["user"]
    expected = {user for user in users if user not in owners and pinned % 7 != 3 and k + offset > 1}
    assert set(whole.filter(item=pin, rank=2, source="pin")["user"]) == expected


def test_a_boost_divides_the_rank_and_rotation_moves_the_shown_down(model):
    plain = listed(model, "u001", 20)
    boosted = model.with_rules({"boost": [{"where": f"item={plain[8]}", "factor": 4}]})
    assert listed(boosted, "u001", 4) == [*plain[:2], plain[8], plain[2]]
    rotating = model.with_rules({"rotation": {"factor": 0.4}})
    assert listed(rotating, "u001", 3, shown=[("u001", plain[0]), ("u002", plain[1])]) == [
        plain[1],
        plain[0],
        plain[2],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("denny = []", "at denny"),
        ("where = 'stock>0'", "no attribute 'stock'"),
        ("where = '__import__(1)'", "is no condition"),
        ("[[pin]]\nitem = 'i001'\n[explore]\nrank = 1", "one rank to two"),
        ("[[boost]]\nby = 'title'\nfactor = 2", "no numbers"),
        ("cap = {", "TOML"),
        ("", "is empty"),
    ],
)
def test_bad_rules_name_the_cause(model, text, cause):
    Path("rules.toml").write_text(text)
    with pytest.raises(RecfwError, match=cause):
        model.with_rules("rules.toml")


def test_a_pin_on_an_item_that_has_gone_is_skipped(model):
    with pytest.warns(recfw.RecfwWarning, match="pin gone"):
        served = model.with_rules({"pin": [{"item": "gone"}]})
    assert listed(served, "u001") == listed(model, "u001")


def test_evaluate_shows_what_the_rules_cost(today):
    [split] = recfw.split(synthetic("purchases"), "time")
    Pipeline("ease").fit(split.train).save("model")
    split.test.frame().write_csv("test.csv")
    today.write_csv("stock.csv")
    Path("rules.toml").write_text("items = 'stock.csv'\nwhere = 'margin>100'")
    found = cli_json("evaluate", "model", "--test", "test.csv", "--rules", "rules.toml")["metrics"]
    assert 0 < found["model with rules"]["ndcg@10"] < 0.8 * found["model"]["ndcg@10"]
    lists = cli(
        "recommend", "model", "--user", "u001", "--rules", "rules.toml", "--offset", "2"
    ).stdout
    assert np.min([int(line.split(",")[1][1:]) for line in lists.splitlines()[1:]]) > 100
