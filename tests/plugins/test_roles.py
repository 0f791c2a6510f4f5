"""Which column is which: from names, contents and relations, and by a question where those fail."""

import shlex
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwError, RecfwWarning
from recfw_loaders.assignment import SAMPLE_ROWS, Assignment
from recfw_loaders.names import USABLE, name_scores
from samples import case, cli, cli_json, counts, offered, read_text, real, revenue, synthetic, write

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("user", "CustomerKey cust_id personId household_key Kundennummer id_cliente LYLTY_CARD_NBR"),
        ("item", "PROD_NBR contentId StockCode line_items.sku PRODUCTCODE Artikelnummer 商品ID"),
        ("timestamp", "tran_date t_dat unixReviewTime Rechnungsdatum createdAt events.ts 注文日"),
        ("quantity", "PROD_QTY QUANTITYORDERED Menge units_sold"),
        ("amount", "TOT_SALES dollar_value SalesAmount total_amt LineTotal"),
        (None, "userAgent customer_city Average_Rating OrderLineItem units_in_stock carton birth_date"),
    ],
)  # fmt: skip
def test_a_name_is_read_by_its_words(role, names):
    for name in names.split():
        scores = {role: score for role, score in name_scores(name).items() if score >= USABLE}
        assert max(scores, key=scores.get, default=None) == role, name


@given(
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["", " ", "_", "-", "."]),
    st.permutations(range(5)),
)
def test_case_spacing_and_order_of_names_do_not_matter(spell, gap, order):
    names = [
        gap.join(map(spell, name.split()))
        for name in ("customer id", "product code", "order date", "order quantity", "line total")
    ]
    rows = [names, ["a", "x", "2024-01-15", "2", "6"], ["b", "y", "2024-01-16", "1", "5"]]
    data = read_text("\n".join(",".join(row[at] for at in order) for row in rows))
    assert data.frame().rows()[0] == ("a", "x", datetime(2024, 1, 15), 2, 3)


@pytest.mark.parametrize(
    ("name", "expected", "columns"),
    [
        ("na-user.csv", (9, 6, 5), "timestamp session"),
        ("person-and-session.csv", (5, 2, 3), "timestamp event session weight"),
        ("keys.csv", (3, 2, 2), "timestamp order quantity"),
        ("t-dat.csv", (3, 2, 2), "timestamp price"),
        ("feedback-type.jsonl", (4, 2, 4), "timestamp event weight"),
        ("clicked-flag.csv", (3, 3, 2), "timestamp"),
        ("recbole-label.inter", (2, 2, 2), "timestamp"),
        ("personalize-rating.csv", (3, 2, 3), "rating timestamp event weight"),
        ("nan-item.csv", (6, 3, 3), ""),
        ("amazon2023", (4, 3, 2), "rating timestamp"),
        ("letterboxd-diary.csv", (3, 1, 3), "rating timestamp"),
        ("letterboxd-watched.csv", (2, 1, 2), "timestamp"),
        ("goodreads-to-read.csv", (2, 1, 2), "rating timestamp"),
        *((name, (8, 2, 2), "timestamp event order quantity price weight") for name in ("ga4-events.json", "ga4-days", "ga4-shards")),
    ],
)  # fmt: skip
def test_a_file_is_read_without_options(name, expected, columns):
    data = recfw.load(case(name))
    assert (counts(data), data.events.columns[2:]) == (expected, columns.split())


@pytest.mark.parametrize(
    ("name", "expected", "money"),
    [
        ("wild/deskdrop.csv.zip", (72_312, 1_895, 2_987), None),
        ("wild/diginetica-sample.csv", (12_391, 1_270 + 1_724, 7_139), None),
        ("wild/superstore.csv.gz", (9_994, 793, 1_862), 2_297_200.86),
        ("wild/online-sales.xlsx", (52_924, 1_468, 1_145), 4_670_794.62),
        ("wild/adventureworks.csv.gz", (2_630, 2_630, 44), None),
        ("wild/northwind", (2_155, 89, 77), 1_265_793.04),
        ("wild/groceries.csv.gz", (43_367, 9_835, 169), None),
        ("wild/lastfm-sequences.txt.gz", (52_551, 1_090, 3_646), None),
        ("wild/otto.jsonl", (862, 20, 510), None),
        ("cdnow.txt.gz", (69_659, 23_570, 0), 2_500_315.63),
    ],
)
def test_published_files_are_read_without_options(name, expected, money):
    data = recfw.load(real(name))
    assert counts(data) == expected and (money is None or revenue(data) == money)


def test_a_published_file_without_a_header_is_read_by_the_first_offer():
    line, data = next(iter(offered(real("wild/filmtrust.txt.gz")).items()))
    assert counts(data) == (10_435, 459, 1_107) and data.has_ratings and "10,435 events" in line


def test_a_visit_stands_in_for_a_missing_user_and_is_nobody_with_that_number():
    data = read_text("session,user,item\n1,NA,a\n2,1,b\n3,2,b")
    assert data.users.ids.to_list() == ["1", "2", "visit-1"]


def test_a_guests_address_stands_in_for_their_missing_id():
    rows = "customer_id,email,sku\n7,a@example.com,x\n,a@example.com,y\n,b@example.com,x"
    assert read_text(rows).frame()["user"].to_list() == ["7", "7", "b@example.com"]
    assert read_text(rows, columns={"visitor": "none"}).ledger.dropped == {"anonymous": 2}


def shop():
    return synthetic("purchases", users=40).frame()


def test_contents_overrule_a_likely_name():
    rows = shop()
    decoys = rows.rename({"user": "Email", "item": "sku"}).with_columns(
        AccountCode=pl.lit("200"),
        item_id=pl.int_range(pl.len()),
        signup_date=pl.lit("2019-01-01"),
        product_rating=pl.col("sku").rank("dense") % 5,
    )
    assert recfw.load(decoys).frame().equals(rows)


def test_an_order_and_its_time_are_found_under_unknown_names():
    rows = shop()
    later = pl.col("timestamp").dt.offset_by("3d")
    renamed = rows.select(Kuitti="order", Toimitettu=later, Tilattu="timestamp").hstack(
        rows.drop("order", "timestamp")
    )
    assert recfw.load(renamed).frame().equals(rows)


@pytest.mark.parametrize(
    ("name", "no", "yes"),
    [("liked", "false", "true"), ("is_recommended", "0", "1"), ("disliked", "1", "0"), ("vote", "-1", "1"), ("reaction", "Dislike", "Like"), ("rating", "down", "up")],
)  # fmt: skip
def test_a_dislike_is_found_in_any_column(name, no, yes):
    data = read_text(f"user,item,{name}\na,x,{yes}\na,y,{no}\nb,y,{yes}\nb,z,{yes}")
    assert len(data) == 3 and Pipeline("popular").fit(data).recommend("a")["item"].to_list() == [
        "z"
    ]


def test_a_row_that_was_not_bought_may_still_be_a_view():
    found = offered(write("a.csv", "user,item,purchased\na,x,0\na,y,1\nb,x,0"))
    assert [data.weight.tolist() for data in found.values()] == [[1, 5, 1], [1]]


def test_files_named_after_event_types_give_their_rows_that_type():
    write("log/views.csv", "user,item\na,x")
    write("log/purchases.csv", "user,item\na,y")
    assert recfw.load("log").frame().select("item", "event").rows() == [
        ("y", "purchase"),
        ("x", "view"),
    ]


@pytest.mark.parametrize("guest", ["Walk-in Customer", "-1", "unknown", "NA"])
def test_a_placeholder_is_no_customer(guest):
    assert read_text(f"user,item\n1,x\n2,x\n{guest},y").ledger.dropped == {"anonymous": 1}


def test_a_date_is_made_of_its_parts():
    data = read_text("user,item,year,month,day,time\nu,a,2024,3,9,14:05")
    assert data.end == np.datetime64("2024-03-09T14:05")


def test_day_numbers_are_days_and_a_span_is_no_time():
    assert recfw.load(case("day-number.csv")).days == 704
    assert "timestamp" not in read_text("user,item,watch_time\nu,a,310\nu,b,25").events


def test_times_without_a_year_or_in_two_units_stop_the_import():
    with pytest.raises(RecfwError, match="no year; give it with --year"):
        recfw.load(case("mmdd.csv"))
    assert recfw.load(case("mmdd.csv"), year=2014).timestamp[0] == np.datetime64("2014-06-20")
    with pytest.raises(RecfwError, match="mix seconds .* and milliseconds"):
        recfw.load(case("mixed-units.csv"))


def test_a_period_is_in_the_zone_of_the_data():
    data = recfw.load(case("local-until.csv"), timezone="America/New_York")
    assert len(recfw.narrow(data, until="2024-01-31")) == 2
    assert len(recfw.narrow(data, since="2024-02-01")) == 1


def test_a_diary_is_matched_by_title_and_year():
    diary = case("letterboxd-diary.csv")
    assert recfw.load(diary).timestamp[0] == np.datetime64("2019-01-27")
    model = Pipeline("popular").fit(case("film-catalog"))
    assert model.recommend(history=diary)["item"].to_list() == ["3"]


@pytest.mark.parametrize(
    ("make", "first"),
    [
        (lambda: case("space-triples.txt"), "--column user=1 --column item=2 --column rating=3  # 4 events, 2 users, 3 items"),
        (lambda: case("padded.txt"), "--column user=1 --column item=2 --column quantity=3 --column amount=4  # 3 events"),
        (lambda: write("a.csv", "user,item,date\nu,a,03/04/2024"), "--date-format day-first  # 1 events"),
        (lambda: write("a.csv", "Who's $it,item\nann,a\nbo,b"), "--column user='Who'\"'\"'s $it'  # 2 events, 2 users"),
        (lambda: write("a.csv", 'user id,customer id,item,price\n1,a,x,"1,234"\n2,a,x,2'), "--column user='user id' --decimal .  # 2 events"),
        (lambda: write("a.csv", "Title,Date\nDune,2024-01-15"), "--column user=none  # 1 events, 1 users"),
        (lambda: write("a.txt", "7 1 2\n3 4\n9 1 4 2"), "--shape user-then-items  # 6 events, 3 users"),
    ],
)  # fmt: skip
def test_each_offered_line_can_be_pasted_and_gives_what_it_says(make, first):
    source = make()
    lines = cli("data", "show", source, fails=True).stderr.splitlines()[1:]
    assert lines[0].startswith(first)
    for line in lines:
        data = cli_json("data", "show", source, *shlex.split(line, comments=True))["data"]
        assert f"# {data['kept']} events, {data['users']} users, {data['items']} items" in line


def test_dates_in_another_encoding_stop_with_advice_that_works():
    with pytest.raises(recfw.RecfwError, match="--encoding, such as gb18030"):
        recfw.load(case("tmall2014-gbk.csv"))
    assert counts(recfw.load(case("tmall2014-gbk.csv"), encoding="gb18030")) == (4, 3, 2)


def test_a_reading_that_fails_on_the_sample_is_not_offered():
    source = write("a.csv", "user,item,order_date,invoice_date\nu,a,2024-01-15,2024-13-45")
    assert [line.partition("  #")[0] for line in offered(source)] == [
        "--column timestamp=order_date"
    ]


def test_one_column_is_never_both_user_and_item():
    with pytest.raises(RecfwError, match="both the user and the item"):
        recfw.load(case("space-triples.txt"), columns={"user": "1", "item": "1"})


def test_roles_come_from_a_sample_and_offers_say_so(monkeypatch):
    sizes, start = [], Assignment.start

    def recording(*arguments):
        found = start(*arguments)
        sizes.append(len(found.columns["item"].cells))
        return found

    monkeypatch.setattr(Assignment, "start", recording)
    row = pl.int_range(150_000)
    lines = offered(pl.select(user_id=row % 7, customer_id=row % 11, item=row % 13))
    assert set(sizes) == {SAMPLE_ROWS} and all("# in a sample: " in line for line in lines)


def test_unused_columns_are_named_and_the_warning_stays_with_the_data():
    header = "customer_id,sku,order_date,Ship Date,Freight,Approval Status,referrer_email,Customer Name\n"
    write(
        "a.csv",
        header
        + "1,x,2024-01-15,2024-01-19,4.5,B,r@example.com,Ann\n2,y,2024-01-16,2024-01-22,3,C,r@example.com,Bo",
    )
    warning = (
        "a time (Ship Date); money (Freight); a status (Approval Status); a user (referrer_email)."
    )
    commands = [("data", "import", "a.csv"), ("data", "import", "a.csv"), ("data", "show", "a")]
    commands += [
        ("fit", "--data", source, "--plugins", "popular", "--out", "m", "--no-track")
        for source in ("a", "a.csv")
    ]
    for command in commands:
        assert cli(*command).stderr.count(warning) == 1
    with pytest.warns(RecfwWarning, match="Ship Date"):
        stored = recfw.load("a")
    assert (
        recfw.append(stored, write("b.csv", "user,item,date\n3,x,2024-02-01")).ledger.warnings
        == stored.ledger.warnings
    )
