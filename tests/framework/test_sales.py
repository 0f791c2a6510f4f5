from collections import defaultdict
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recfw
from recfw.toolkit import Sales
from samples import START, events, shop_log

MOVE = st.tuples(st.sampled_from("uv"), st.sampled_from("ab"), st.sampled_from([-3, -1, 1, 2, 4]))


@given(st.lists(MOVE, max_size=14))
def test_a_return_undoes_the_latest_purchases(moves):
    moves = [("u", "a", 1), *moves]
    rows = [(*move, 2.0, START + timedelta(day)) for day, move in enumerate(moves)]
    sales = Sales.of(
        recfw.load(
            pl.DataFrame(rows, ["user", "item", "quantity", "price", "timestamp"], orient="row")
        )
    )
    held, kept, orphans = defaultdict(list), {}, 0
    for day, (user, item, quantity) in enumerate(moves):
        units = held[user, item]
        if quantity > 0:
            units += [day] * quantity
            kept[day] = quantity
        else:
            orphans += not units
            for _ in range(min(-quantity, len(units))):
                kept[units.pop()] -= 1
    assert sales.lines["quantity"].to_list() == list(kept.values())
    totals, revenue = sales.totals(), 2 * sum(quantity for *_, quantity in moves)
    assert (totals["orders"], totals["orphan_returns"]) == (sum(map(bool, kept.values())), orphans)
    assert (
        totals["revenue"]
        == sales.customers["spend"].sum()
        == sales.hours["revenue"].sum()
        == revenue
    )


def test_a_full_return_is_no_order_and_a_fee_is_money():
    rows = "c,A,3,2,2024-01-01 c,A,-3,2,2024-01-02 d,B,-1,5,2024-01-02 e,POST,1,9,2024-01-03 f,B,1,5,2024-01-04"
    data = events(rows, "customer,item,quantity,price,date")
    assert Sales.of(data).customers["user", "orders", "spend"].rows() == [
        ("c", 0, 0),
        ("d", 0, -5),
        ("e", 1, 9),
        ("f", 1, 5),
    ]
    shown = {
        "orders": "2",
        "revenue": "9.00",
        "of which fees": "9.00",
        "returns without a purchase": "1",
    }
    assert dict(recfw.profile(data)["Totals"].rows()).items() >= shown.items()


def test_without_quantities_a_refund_undoes_only_its_amount():
    rows = "a,100,2024-01-01 a,-5,2024-01-03 b,20,2024-01-02 b,30,2024-01-04 b,-30,2024-01-05"
    sales = Sales.of(events(rows, "customer,amount,date"))
    assert sales.customers["orders", "spend"].rows() == [(1, 95), (1, 20)]
    assert sales.orders["value"].to_list() == pytest.approx([95, 20, 0])


def test_periods_without_events_are_zero_and_partial_ones_are_marked():
    months = recfw.profile(recfw.load(shop_log()))["Over time"]
    assert len(months) == 11 and months["events"][3] == 0
    assert months.filter("partial")["days"].to_list() == [30, 9]  # the first day is a Saturday
    assert months["events"].sum() == pytest.approx(len(recfw.load(shop_log())))
