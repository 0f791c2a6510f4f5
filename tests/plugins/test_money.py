"""Prices, totals, discounts, statuses, fees and guests, as shops export them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwWarning
from samples import case, cli, cli_json, counts, events, offered, read_text, revenue, write

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


@pytest.mark.parametrize(
    ("name", "expected", "money"),
    [
        ("line-total.csv", (4, 3, 4), 1_525),
        ("rated-orders.csv", (4, 2, 2), 38),
        ("order-status.csv", (2, 2, 1), 30),
        ("etsy.csv", (4, 3, 3), 62),
        ("square.csv", (2, 2, 2), 9),
        ("shopify-phone-only.csv", (4, 3, 2), 55),
    ],
)
def test_an_export_gives_its_revenue(name, expected, money):
    data = recfw.load(case(name))
    assert (counts(data), revenue(data)) == (expected, money)


def test_a_price_is_stored_for_one_unit_and_in_utc():
    data = recfw.load(case("square.csv"))
    assert data.events["price"].to_list() == [4.5, 3] and data.timestamp[0] == np.datetime64(
        "2024-01-16T03"
    )
    cli("data", "export", case("line-total.csv"), "--out", "out.csv")
    assert pl.read_csv("out.csv")["price"].to_list() == [900, 2, 1, 300]
    with pytest.warns(RecfwWarning, match="--column amount=NAME"):
        recfw.load(case("line-total.csv"), columns={"price": "Sales"})


def lines(seed):
    """Orders of three lines, half of them with a tenth or a quarter off."""
    random, row = np.random.default_rng(seed), np.arange(90)
    item = (row + random.integers(7, size=30).repeat(3)) % 7
    off = random.choice([0, 0, 0.1, 0.25], 30).repeat(3)
    return pl.DataFrame(
        {
            "order": row // 3,
            "user": row // 3 % 8,
            "item": item,
            "qty": random.integers(1, 5, 90),
            "list": 4.2 + 6.4 * item,
            "off": off,
        }
    )


qty, listed, off = pl.col("qty"), pl.col("list"), pl.col("off")
net, saved = qty * listed * (1 - off), qty * listed * off
WAYS = {
    "net price": {"price": listed * (1 - off)},
    "total": {"Sales": net},
    "total called a price": {"price": net},
    "price called an amount": {"amount": listed * (1 - off)},
    "total under an unknown name": {"Hinta": listed * (1 - off), "Summa": net},
    "rate": {"price": listed, "discount": off},
    "percent": {"price": listed, "Discount %": off * 100},
    "line's discount": {"price": listed, "Discount": -saved},
    "unit's discount": {"price": listed, "unit_discount": listed * off},
    "cents": {"price_cents": listed * (1 - off) * 100},
    "rate and amount": {"price": listed, "Discount": saved, "Discount Rate": off},
    "order's discount": {"price": listed, "Discount Amount": saved.sum().over("order")},
    "on the first line": {"price": listed, "Discount": pl.when(pl.col("order").is_first_distinct()).then(saved.sum().over("order"))},
    "net total beside the list price": {"price": listed, "discount": off, "Total": net},
    "net price beside its discount": {"price": listed * (1 - off), "discount": off},
    "gross total": {"Gross Sales": qty * listed, "Discounts": saved},
    "total with tax": {"price": listed * (1 - off), "Total": net * 1.2},
    "order's total": {"Order Total": net.sum().over("order")},
    "after a platform's fee": {"Gross": net, "Fee": net * 0.1, "Net": net * 0.9},
}  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_every_way_of_writing_money_gives_the_same_revenue(way, seed):
    rows = lines(seed)
    data = recfw.load(rows.with_columns(**WAYS[way]).drop("list", "off"))
    assert data.spend.sum() == pytest.approx(rows.select(net.sum()).item())


def test_a_later_export_is_read_as_the_contents_of_the_first_showed():
    data = recfw.load(lines(0).with_columns(price=net).drop("list", "off"))
    later = write("later.csv", "order,user,item,qty,price\n99,1,1,4,40")
    assert revenue(recfw.append(data, later)) == pytest.approx(revenue(data) + 40)


def test_a_discount_that_could_be_in_percent_or_in_money_is_asked_about():
    found = offered(write("a.csv", "user,item,quantity,price,discount\na,x,2,100,10"))
    assert [revenue(data) for data in found.values()] == [180, 190]


def test_a_status_drops_its_line_alone_and_a_refund_counts_once():
    data = read_text(
        "order,user,item,quantity,price,status\n1,a,x,1,10,Shipped\n1,a,y,1,20,Cancelled\n"
        "2,b,x,2,10,Partially Refunded\n2,b,x,-1,10,Refunded\n3,c,y,1,20,refunded\n3,c,y,-1,20,refunded"
    )
    assert (counts(data), revenue(data)) == ((2, 2, 1), 20)
    assert len(recfw.load("log.csv", keep="cancelled")) == 3


@pytest.mark.parametrize(
    "decoy",
    [
        {"return_date": pl.lit("2024-02-01")},
        {"status": pl.lit("Returned")},
        {"delivery_status": pl.when(qty == 1).then(pl.lit("Failed")).otherwise(pl.lit("Delivered"))},
        {"product_status": pl.when(qty == 1).then(pl.lit("deleted")).otherwise(pl.lit("active"))},
    ],
)  # fmt: skip
def test_a_loan_a_delivery_or_a_product_does_not_undo_a_sale(decoy):
    assert len(recfw.load(lines(0).with_columns(price=listed, **decoy))) == 90


def test_a_customers_lifetime_spend_is_not_added_up():
    rows = lines(0).select("order", "item", user=pl.col("order") % 25)
    rows = pl.concat([rows, rows.with_columns(pl.col("order") + 30)])
    assert "price" not in recfw.load(rows.with_columns(total_spent=pl.col("user") * 10.5)).events


def test_an_order_that_was_paid_back_in_full_is_no_sale():
    data = read_text(
        "order_id,user,date,total,Refunded Amount\n1,a,2024-01-15,10,10\n2,b,2024-01-16,20,"
    )
    assert (revenue(data), data.ledger.dropped) == (20, {"refunded": 1})


@pytest.mark.parametrize(
    ("first", "second", "more"),
    [("8", "", ""), ("8", "8", ""), ("5", "3", ""), ("8", "", "1,a,x,2024-01-15,-1,8,\n")],
)
def test_a_partial_refund_lowers_the_revenue_once(first, second, more):
    data = read_text(
        "order_id,user,item,date,quantity,price,Refunded Amount\n"
        f"1,a,x,2024-01-15,2,8,{first}\n1,a,y,2024-01-15,1,24,{second}\n{more}"
        "2,b,x,2024-01-16,1,8,\n"
    )
    assert (len(data), revenue(data)) == (3, 40)


def test_a_later_exports_partial_refund_reaches_the_stored_order():
    text = "order_id,user,item,date,price,Refunded Amount\n1,a,x,2024-01-15,10,{}\n2,b,x,2024-01-16,10,0"
    data = recfw.append(read_text(text.format(0)), write("later.csv", text.format(4)))
    assert (len(data), revenue(data)) == (2, 16)


def test_lines_without_an_order_number_do_not_share_one_total():
    text = "order,user,item,date,sum\n1,a,x,2024-01-15,10\n,b,x,2024-01-16,20\n,c,y,2024-01-17,30"
    assert revenue(read_text(text, columns={"order_amount": "sum"})) == 60


def test_several_currencies_are_not_added_up_unasked():
    text = "user,item,price,currency\na,x,10,usd\nb,x,1500,{}"
    assert revenue(read_text(text.format("USD."))) == 1510
    with pytest.raises(recfw.AmbiguousReading, match="JPY, USD") as stop:
        read_text(text.format("JPY"))
    without, as_one = (recfw.load("log.csv", **reading) for reading in stop.value.readings)
    assert "price" not in without.events and revenue(as_one) == 1510


def test_rated_orders_are_all_purchases_with_the_latest_rating():
    data = recfw.load(case("rated-orders.csv"))
    assert data.frame().filter(user="c1")[
        "order"
    ].n_unique() == 3 and data.ratings.data.tolist() == [5, 3]
    assert recfw.append(data, case("rated-orders.csv")).frame().equals(data.frame())


@pytest.mark.parametrize(
    ("titles", "are_fees"),
    [
        ("POSTAGE|Next Day Carriage|Shipping & Handling|AMAZON FEE|Bank Charges|Manual|Sales Tax|Tip", True),
        ("French Carriage Lantern|Coffee|Iced Toffee|The Commission|Tax Law|Manual Grinder|Shipping Box", False),
    ],
)  # fmt: skip
def test_a_fee_is_told_by_its_whole_name(titles, are_fees):
    for title in titles.split("|"):
        data = recfw.load(
            pl.DataFrame({"user": "a", "item": ["1", "2"], "title": [title, "Mug"], "price": 2})
        )
        assert data.fees.tolist() == [0] * are_fees, title


def test_a_fee_is_money_and_never_a_product():
    rows = (
        " ".join(f"u{n},POST,5 u{n},p{n % 3},1 u{n},p{n % 4},1" for n in range(24)) + " new,POST,5"
    )
    data = events(rows, "user,item,price")
    assert revenue(data) == 25 * 5 + 48 and any(
        "never listed: POST" in note for note in data.ledger.notes
    )
    for plugins in ("item-knn", "popular"):
        Pipeline(plugins, repeats=True).fit(data).save(plugins)
        lists = recfw.load_model(plugins).recommend(["u0", "new", "unknown"], reasons=True)
        assert len(lists) == 12 and "POST" not in {*lists["item"], *lists["because"]}
    corrected = Pipeline("popular").fit(recfw.load(data, fees=["p0"]))
    assert corrected.recommend("unknown")["item"].to_list() == ["POST", "p1", "p2", "p3"]
    shown = cli_json("data", "show", case("full-return-postage.csv"), "--fee", "none")
    assert "POST" in str(shown["tables"]["Most popular items"])


def test_guests_count_toward_revenue_and_bought_together_and_once_each():
    header = "order,user,item,quantity,price,date\n"
    guests = "2,,x,1,1,2024-01-16\n2,,y,2,2,2024-01-16\n3,,y,-1,2,2024-01-17\n"
    write("a.csv", f"{header}1,a,x,1,1,2024-01-15\n{guests}4,b,y,1,2,2024-01-18")
    write("b.csv", f"{header}{guests}5,,x,1,1,2024-01-19")
    cli("data", "import", "a.csv")
    cli("data", "import", "b.csv", "--name", "a", "--append")
    totals = {
        row["figure"]: row["value"] for row in cli_json("data", "show", "a")["tables"]["Totals"]
    }
    assert (
        totals.items()
        >= {"revenue": "3.00", "guests' orders add": "4.00", "revenue with guests": "7.00"}.items()
    )
    data = recfw.load("a")
    assert (
        data.ledger.kept == len(data) == 2 and revenue(recfw.narrow(data, until="2024-01-16")) == 6
    )
    Pipeline("popular").fit(data).save("model")
    assert recfw.load_model("model").similar("x", together=True)["item"].to_list() == ["y"]
