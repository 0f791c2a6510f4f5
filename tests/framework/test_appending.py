"""Later exports that repeat, edit, respell and take back what is stored."""

import random

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfw
from recfw import RecfwError, RecfwWarning
from recfw.toolkit import append_to_part
from samples import events, frame, synthetic

LINES = "user,item,order,quantity,price,timestamp"
FIRST = "ann,tea,1,1,3,2024-01-01 ann,jam,1,2,4,2024-01-01 bob,tea,2,1,3,2024-01-02"
NEXT = "cy,oil,3,1,5,2024-01-03"


def lines(data):
    return sorted(data.frame().select("order", "user", "item", "quantity", "price").rows())


@pytest.mark.parametrize("column", ["price", "quantity", "order"])
def test_an_overlap_without_a_stored_column_is_refused_and_never_erases_it(column):
    stored, later = events(FIRST, LINES), frame(f"{FIRST} {NEXT}", LINES).drop(column)
    with pytest.raises(RecfwError, match=f"--column {column}=NAME"):
        recfw.append(stored, later)
    joined = recfw.append(stored, later, columns={column: "none"})
    assert len(joined) == 4 and joined.frame().head(3).equals(stored.frame())
    with pytest.raises(RecfwError, match=f"--column {column}=NAME"):
        recfw.append(joined, later)
    with pytest.warns(RecfwWarning, match=f"--column {column}=NAME"):
        recfw.append(stored, later.tail(1))


def test_ratings_under_an_unknown_name_are_refused():
    stored = events("a,x,5,2024-01-01 b,y,2,2024-01-02", "user,item,rating,date")
    with pytest.raises(RecfwError, match="--column rating=NAME"):
        recfw.append(stored, stored.frame().drop("rating"))


@pytest.mark.parametrize(
    "respell",
    [
        pl.col("order").str.replace(r"^(\d+)$", "${1}.0"),
        pl.col("item").str.strip_chars_start("0"),
        pl.col("user").str.to_uppercase(),
        pl.col("order").str.to_lowercase(),
        pl.col("timestamp").str.head(16),
    ],
)
@pytest.mark.parametrize("without", [[], ["order"]])
def test_respelled_ids_and_times_are_matched(respell, without):
    whole = frame(
        "a@x.org,007,102500,1,3,2024-01-01T10:00:07 b@x.org,012,C7,1,4,2024-01-02T10:00:31 "
        "a@x.org,099,102501,1,4,2024-01-03T10:00:00",
        LINES,
    )
    stored, later = whole.head(2).drop(without), whole.with_columns(respell).drop(without)
    joined = recfw.append(recfw.load(stored), later)
    assert joined.frame().equals(recfw.load(whole.drop(without)).frame())


def test_ids_that_differ_only_in_form_stay_apart_where_that_tells_them_apart():
    stored = events("a,07 a,7 a,aB a,cD a,eF")
    joined = recfw.append(stored, frame("b,007 b,ab b,cD b,eF"))
    assert {*joined.items.ids} - {*stored.items.ids} == {"007", "ab"}


def test_a_newer_count_takes_the_place_of_the_stored_one():
    columns = "user,artist,plays"
    first, second = frame("ann,abba,1 bob,abba,7", columns), frame("ann,abba,400", columns)
    joined = recfw.append(recfw.load(first), second)
    assert joined.frame()["weight"].to_list() == [400, 7]
    with pytest.warns(RecfwWarning, match="older"):
        assert recfw.append(joined, first).frame().equals(joined.frame())


def test_another_shop_with_the_same_order_numbers_replaces_no_one():
    stored, other = events(FIRST, LINES), FIRST.replace("ann", "dee").replace("bob", "eve")
    with pytest.raises(RecfwError, match="another shop"):
        recfw.append(stored, frame(other, LINES))
    for apart in (other.replace("2024", "2025"), other.replace("tea", "oil").replace("jam", "fig")):
        assert len(recfw.append(stored, frame(apart, LINES))) == 6


@pytest.mark.parametrize("more", ["", f" {NEXT}"])
@pytest.mark.parametrize(
    "change", [("ann,jam,1,2", "ann,jam,1,5"), ("ann,jam,1,2,4,2024-01-01 ", ""), ("jam", "fig")]
)
def test_the_newer_version_of_an_order_counts_whichever_comes_last(change, more):
    first, newer = frame(FIRST, LINES), frame(FIRST.replace(*change) + more, LINES)
    joined = recfw.append(recfw.load(first), newer)
    assert lines(joined) == lines(recfw.load(newer)) and joined.ledger.kept == len(joined)
    with pytest.warns(RecfwWarning, match="older"):
        assert lines(recfw.append(joined, first)) == lines(joined)


@pytest.mark.filterwarnings("ignore:This export is older")
def test_a_cancelled_order_stays_cancelled_and_an_export_counts_once():
    first = frame(f"{FIRST} ,tea,9,1,3,2024-01-02", LINES).with_columns(status=pl.lit("paid"))
    status = pl.when(pl.col("order") == "2").then(pl.lit("cancelled")).otherwise("status")
    newer = first.with_columns(status=status)
    joined = recfw.append(recfw.load(first), newer)
    assert len(joined) == 2 and joined.ledger.dropped["anonymous"] == 1
    for export in (newer, first):
        again = recfw.append(joined, export)
        assert again.summary() == joined.summary() and len(again.guest_orders) == 1


@settings(max_examples=10)
@given(st.integers(2, 300), st.integers(0, 9))
def test_exports_that_are_cut_inside_an_order_lose_no_line(cut, overlap):
    whole = synthetic("purchases", users=20).frame()
    if not overlap:  # then the same item on both sides of the cut would be taken for one line
        whole = whole.unique(["order", "item"], maintain_order=True)
    parts = whole.head(cut + overlap), whole.slice(cut)
    for first, second in (parts, parts[::-1]):
        assert lines(recfw.append(recfw.load(first), second)) == lines(recfw.load(whole))


def test_exports_of_different_products_add_up():
    whole = synthetic("purchases", users=20).frame()
    parts = whole.filter(pl.col("item") < "i100"), whole.filter(pl.col("item") >= "i100")
    for first, second in (parts, parts[::-1]):
        assert len(recfw.append(recfw.load(first), second)) == len(whole)


@pytest.mark.filterwarnings("ignore:This export is older")
@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_appending_a_changing_shops_exports_gives_its_final_state(seed):
    chance, orders, exports, data = random.Random(seed), [], [], None

    def export(start):
        rows = [
            f"u{day % 7},{item},{day},{quantity},2,2024-01-{day + 1:02}T09:30:15"
            for day in range(start, len(orders))
            for item, quantity in orders[day]
        ]
        return frame(" ".join(rows), LINES)

    for _ in range(4):
        start = chance.randint(0, len(orders))
        for order in orders[start:]:
            if chance.random() < 0.3:
                order[0] = order[0][0], chance.randint(1, 9)
            if len(order) > 2 and chance.random() < 0.3:
                del order[chance.randrange(1, len(order))]
        for _ in range(chance.randint(1, 6)):
            orders.append([(item, 1) for item in chance.choices("abcdef", k=chance.randint(1, 4))])
        exports.append(export(start))
        data = recfw.load(exports[0]) if data is None else recfw.append(data, exports[-1])
        data = recfw.append(data, chance.choice(exports))
    assert lines(data) == lines(recfw.load(export(0))) and data.ledger.kept == len(data)


@pytest.mark.parametrize(
    ("later", "added"),
    [
        ("dee,tea,#1,2,3,2024-01-01T17:30 eve,oil,#2,1,3,2024-01-02T12:00", 2),  # another till
        ("dee,tea,#1,1,3,2024-01-02T09:00 bob,jam,#2,1,3,2024-01-03T21:00", 2),  # daily numbers
        ("bob,jam,#2,1,3,2024-01-03 cy,oil,#3,1,3,2024-01-04", 1),  # another time zone
        ("bob,jam,2,1,3,2024-01-02T21:00 cy,oil,3,1,3,2024-01-04T08:00", 1),
    ],
)
def test_an_order_is_known_by_its_number_with_its_customer_or_its_time(later, added):
    stored = events("ann,tea,#1,1,3,2024-01-01T09:00 bob,jam,#2,1,3,2024-01-02T21:00", LINES)
    joined = recfw.append(stored, frame(later, LINES))
    assert len(joined) == 2 + added and set(lines(stored)) < set(lines(joined))


def test_a_line_that_was_set_to_zero_stays_out():
    newer = frame(f"{FIRST} {NEXT}".replace("bob,tea,2,1", "bob,tea,2,0"), LINES)
    joined = recfw.append(events(FIRST, LINES), newer)
    with pytest.warns(RecfwWarning, match="older"):
        assert len(recfw.append(joined, frame(FIRST, LINES))) == len(joined) == 3


def test_a_respelled_event_type_is_matched():
    stored = events("a,x,view,2024-01-01 b,y,add_to_cart,2024-01-02", "user,item,event,date")
    later = stored.frame().drop("weight").with_columns(pl.col("event").str.replace_all("_", " "))
    assert recfw.append(stored, later).frame().equals(stored.frame())


def test_each_delivery_of_a_subscription_counts():
    stored = events("ann,milk,s1,1,1,2024-01-01 ann,milk,s1,1,1,2024-01-02", LINES)
    assert len(recfw.append(stored, frame("ann,milk,s1,1,1,2024-01-03", LINES))) == 3


@pytest.mark.parametrize("items", ["tea oil tea", "tea tea jam oil"])
def test_an_exports_first_order_may_have_lost_a_line_or_list_them_otherwise(items):
    def order(names):
        return " ".join(f"bob,{item},2,1,3,2024-01-02" for item in names.split())

    stored = events(f"ann,tea,1,1,3,2024-01-01 {order('tea jam oil tea')} {NEXT}", LINES)
    joined = recfw.append(stored, frame(f"{order(items)} {NEXT}", LINES))
    assert sorted(joined.frame().filter(user="bob")["item"]) == sorted(items.split())


def test_rows_that_the_sets_filters_leave_out_are_not_counted_again():
    stored = recfw.narrow(events(FIRST, LINES), since="2024-01-02")
    assert recfw.append(stored, frame(FIRST, LINES)).summary() == stored.summary()


def test_views_can_join_a_whole_order_log_but_not_a_part_of_one():
    rows = {"user": ["a", "b"], "item": ["x", "y"], "timestamp": ["2024-01-01", "2024-01-02"]}
    orders = recfw.load(pl.DataFrame(rows | {"order": ["1", "2"], "price": [2.5, 4.0]}))
    views = pl.DataFrame(rows | {"timestamp": ["2024-01-03"] * 2, "event": ["view"] * 2})
    waived = {"order": "none", "price": "none"}
    joined = recfw.append(orders, views, columns=waived)
    assert joined.events["event"].to_list() == ["purchase", "purchase", "view", "view"]
    with pytest.raises(recfw.RecfwError, match="has a column for the event"):
        append_to_part(orders, lambda _: orders, views, columns=waived)
