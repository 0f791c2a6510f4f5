"""Filters and appends, and the ledger's account of them."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfw
from recfw import RecfwError
from samples import events, frame, synthetic, write

LINES = "user,item,order,quantity,timestamp"


def test_the_k_core_is_repeated_until_it_holds():
    data = recfw.narrow(events("a,x a,y b,x b,y c,y c,z d,z"), min_user_events=2, min_item_events=2)
    assert data.frame().rows() == [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")]
    assert (data.shape, data.ledger.kept) == ((2, 2), 4)
    assert sorted(data.ledger.rejects["line"]) == [5, 6, 7]


def test_dates_are_inclusive_and_event_types_match_by_kind():
    data = events(
        "a,x,2024-01-01,buy a,y,2024-01-02T23:00,buy a,z,2024-01-03,buy b,x,2024-01-02,pv",
        "user,item,date,event",
    )
    kept = recfw.narrow(data, since="2024-01-02", until="2024-01-02", events=["purchase"])
    assert kept.frame()["item"].to_list() == ["y"]
    assert kept.ledger.dropped == {"other event type": 1, "outside the dates": 2}
    with pytest.raises(RecfwError, match="leave no events"):
        recfw.narrow(data, since="2025-01-01")


def test_an_overlap_counts_once_and_identical_lines_of_an_order_stay():
    first = events("a,x,o1,1,100 a,x,o1,1,100 b,y,o2,1,200 b,y,c2,-1,250", LINES)
    second = frame(
        "a,x,o1,1,100 a,x,o1,1,100 b,y,o2,1,200 b,y,c2,-1,250 c,z,o3,1,300 c,z,o3,1,300", LINES
    )
    joined = recfw.append(first, second)
    assert joined.frame()["user"].to_list() == ["a", "a", "b", "c", "c"]
    assert (joined.ledger.read, joined.ledger.merged, len(joined.returns)) == (10, 4, 1)
    assert joined.ledger.kept == len(joined)


@pytest.mark.parametrize("kind", ["ratings", "purchases"])
@settings(max_examples=12)
@given(st.integers(2, 300), st.integers(0, 300))
def test_appending_overlapping_parts_gives_the_whole(kind, cut, overlap):
    whole = synthetic(kind, users=20).frame()
    starts = whole["timestamp"].unique().sort()
    end, start = starts[cut % len(starts)], starts[max(cut % len(starts) - overlap, 0)]
    parts = (
        whole.filter(pl.col("timestamp") <= max(end, starts[9])),
        whole.filter(pl.col("timestamp") >= start),
    )
    joined = recfw.append(recfw.load(parts[0]), parts[1])
    assert joined.frame().equals(whole) and joined.ledger.kept == len(whole)
    assert recfw.append(joined, parts[1]).frame().equals(whole)


def test_an_append_keeps_tables_and_takes_new_titles():
    old = events("a,x,Tea b,y,Jam", "user,item,title", users=frame("a,30 idle,40", "user,age"))
    new = recfw.append(
        old, frame("c,x,Chai", "user,item,title"), items=frame("z,Oil", "item,title")
    )
    assert new.items.table.rows() == [("x", "Chai"), ("y", "Jam"), ("z", "Oil")]
    assert new.users.table.rows() == [("a", 30), ("b", None), ("c", None), ("idle", 40)]


def test_a_folder_tells_overlapping_exports_from_parts_of_one():
    rows = synthetic("purchases", users=40).frame()
    write("weekly/1.csv", rows[:600].write_csv())
    write("weekly/2.csv", rows[400:].write_csv())
    write("parts/1.csv", rows[::2].write_csv())
    write("parts/2.csv", rows[1::2].write_csv())
    assert len(recfw.load("weekly")) == len(recfw.load("parts")) == len(rows)


def test_logs_with_and_without_times_are_not_joined():
    with pytest.raises(RecfwError, match="Only one of the two logs has a column for the timestamp"):
        recfw.append(events("a,x,100", "user,item,ts"), frame("b,y"))


def test_an_edited_order_line_takes_the_place_of_the_stored_one():
    later = frame("a,x,o1,2,60 a,y,o1,1,60", LINES)
    joined = recfw.append(events("a,x,o1,1,112 a,y,o1,1,112", LINES), later)
    assert sorted(joined.frame().select("item", "quantity").rows()) == [("x", 2), ("y", 1)]
    assert joined.ledger.kept == 2


def test_an_order_whose_customer_changes_address_counts_once():
    columns = "user,item,order,timestamp"
    old = events("a@x,tea,1,2024-01-01 b@x,tea,2,2024-01-01", columns)
    joined = recfw.append(old, frame("a@y,tea,1,2024-01-01 c@x,tea,3,2024-01-01", columns))
    assert sorted(joined.frame()["user"]) == ["a@y", "b@x", "c@x"]


def test_orders_that_are_numbered_by_customer_stay_apart():
    columns = "user,item,order,timestamp"
    old = events("a,tea,1,2024-01-01 b,jam,1,2024-01-01", columns)
    assert len(recfw.append(old, frame("c,tea,1,2024-01-01", columns))) == 3


@pytest.mark.filterwarnings("ignore:Customer 0")
@pytest.mark.parametrize(("orders", "guests"), [(3, 1), (30, 31)])
def test_customer_0_stands_for_guests_only_where_it_towers(orders, guests):
    users = [*map(str, range(1, 40)), *["0"] * orders, "Guest"]
    data = recfw.load(pl.DataFrame({"user": users, "item": "tea", "price": 2}))
    assert data.ledger.dropped == {"anonymous": guests}
