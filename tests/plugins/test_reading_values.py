"""Ids, times, ratings, returns and repeats, as files really have them."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwError, RecfwWarning
from samples import write


def read(rows, header="user,item", **settings):
    return recfw.load(write("log.csv", f"{header}\n{rows}\n"), **settings)


def column(name, cells, **settings):
    """The parsed values of one column, in the order given."""
    rows = "\n".join(f'u,{number},"{cell}"' for number, cell in enumerate(cells))
    return read(rows, f"user,item,{name}", **settings).frame().sort("item")[name].to_list()


def test_ids_are_text_from_the_first_byte():
    data = read("9007199254740992,007\n9007199254740993,7\n9007199254740993,034545104X\nNA,7\n,7")
    assert data.items.ids.to_list() == ["007", "034545104X", "7"]
    assert data.users.ids.to_list() == ["9007199254740992", "9007199254740993"]
    assert data.ledger.rejects.rows() == [("anonymous", "log.csv", n, None, "7") for n in (5, 6)]


def test_spaces_around_a_cell_are_trimmed():
    assert read('ana , tea\nana,tea\n ana, "milk, whole"').frame()["item"].to_list() == [
        "tea",
        "tea",
        "milk, whole",
    ]


def test_null_is_anonymous_among_codes_and_a_name_among_names():
    assert read("17,a\nNULL,a\n\\N,a").ledger.dropped == {"anonymous": 2}
    assert read("ana,a\nnull,a\nNA,a").n_users == 3


def test_the_float_suffix_goes_everywhere():
    data = read(
        "1.0,10.0\n2.0,20.0\n2.0,10.0", items=write("items.csv", "id,name\n10.0,Tea\n20.0,Jam")
    )
    model = Pipeline("popular").fit(data)
    for lists in (
        model.recommend("1.0"),
        model.recommend(history=write("h.csv", "user,item\n1.0,10.0")),
    ):
        assert lists.select("user", "item", "title").rows() == [("1", "20", "Jam")]
    assert Pipeline("popular").fit(read("1.5,a\n2.0,b")).recommend("2.0")["source"][0] == "model"


def test_one_order_of_day_and_month_holds_for_a_column():
    assert column("timestamp", ["03/04/2024", "25/04/2024"])[0] == datetime(2024, 4, 3)
    assert column("timestamp", ["03/04/2024", "04/25/2024"])[0] == datetime(2024, 3, 4)
    with pytest.raises(RecfwError, match="--date-format day-first or month-first"):
        column("timestamp", ["03/04/2024", "05/06/2024"])
    assert column("timestamp", ["03/04/2024"], date_format="month-first") == [datetime(2024, 3, 4)]
    with pytest.raises(RecfwError, match="different orders"):
        column("timestamp", ["25/04/2024", "04/25/2024"])


def test_a_history_inherits_the_order_that_training_proved():
    model = Pipeline("popular").fit(read("a,x,25/04/2024\nb,y,01/05/2024", "user,item,date"))
    history = write("history.csv", "user,item,date\nnew,x,03/05/2024")
    assert model.recommend(history=history)["item"].to_list() == ["y"]


@pytest.mark.parametrize(
    "spelling",
    [
        "1700000000", "1700000000000", "1700000000000000", "1700000000000000000", "1700000000.0",
        "2023-11-14 22:13:20", "2023-11-14T22:13:20Z", "2023-11-14 23:13:20 +0100",
        "2023-11-14T17:13:20.000-05:00", "2023-11-14 22:13:20 UTC", "2023/11/14 22:13:20",
        "14.11.2023 22:13:20", "11/14/23 10:13:20 PM", "14-Nov-2023 22:13:20", "20231114221320",
        "Tue, 14 Nov 2023 22:13:20 GMT", "November 14, 2023 10:13:20 pm", "45244.925925926",
    ],
)  # fmt: skip
def test_one_instant_in_many_spellings(spelling):
    assert column("timestamp", [spelling]) == [datetime(2023, 11, 14, 22, 13, 20)]


def test_packed_dates_and_the_printed_unit():
    assert column("timestamp", ["20231114"]) == [datetime(2023, 11, 14)]
    assert (
        "Times: milliseconds since 1970." in read("u,a,1700000000000", "user,item,ts").ledger.notes
    )


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)), max_size=6),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y %H:%M", "%Y-%m-%dT%H:%M"]),
)
def test_written_times_come_back(moments, pattern):
    moments = [m.replace(second=0, microsecond=0) for m in (*moments, datetime(2020, 1, 31))]
    assert column("timestamp", [moment.strftime(pattern) for moment in moments]) == moments


def test_close_times_keep_their_order():
    assert read("u,B,1700000030\nu,A,1700000010", "user,item,time").frame()["item"][-1] == "B"


def test_offsets_and_zones_give_utc():
    cells = [
        "2024-03-30 12:00 +0100",
        "2024-04-01 12:00 +0200",
        "2024-04-02 12:00",
        "2024-03-31 02:30",
    ]
    assert [time.hour for time in column("timestamp", cells, timezone="Europe/Paris")] == [
        11,
        10,
        10,
        1,
    ]
    with pytest.raises(RecfwError, match="no time zone"):
        column("timestamp", cells, timezone="Paris")


def test_a_date_without_a_year_needs_one():
    with pytest.raises(RecfwError, match="--year"):
        column("timestamp", ["6-4", "6-25"])
    assert column("timestamp", ["6-4", "6-25"], year=2020)[0] == datetime(2020, 6, 4)


def test_date_and_clock_columns_are_joined():
    assert read("u,a,2024-01-02,09:30", "user,item,Date,Time").end == np.datetime64(
        "2024-01-02T09:30"
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0", "0.25", "1"], [0, 0.25, 1]),
        (["-10", "\u22122.5", "+10"], [-10, -2.5, 10]),
        (["0,5", "4,5", "5"], [0.5, 4.5, 5]),
        (["1.234,50 €", "1.000", "(3)"], [1234.5, 1000, -3]),
        (["$1,234.50", "1,000", "USD 7"], [1234.5, 1000, 7]),
    ],
)
def test_numbers_and_the_scale_come_from_the_data(cells, values):
    assert column("rating", cells) == values
    assert recfw.load("log.csv").scale == (min(values), max(values))


def test_an_ambiguous_number_stops_the_import():
    with pytest.raises(RecfwError, match="'1,234' could be.*--decimal"):
        column("price", ["1,234", "2"])
    with pytest.raises(RecfwError, match="--decimal"):
        column("price", ["1.299 €", "15 €"])
    assert column("price", ["1,234", "2"], decimal=",") == [1.234, 2]


def test_ratings_that_are_all_one_are_implicit():
    data = read("\n".join(f"u{n % 5},i{n % 7},1" for n in range(25)), "user,item,rating")
    assert "rmse" not in recfw.evaluate(Pipeline("user-knn"), data).metrics["user-knn"]


def test_bad_ratings_are_named_by_line_and_never_count_as_zero():
    with pytest.warns(RecfwWarning) as caught:
        data = read("a,x,0\na,y,0\nb,x,4\nb,y,NaN\n\nb,z,inf\nc,x,\nc,z,2", "user,item,rating")
    messages = " ".join(str(warning.message) for warning in caught)
    assert all(part in messages for part in ("line 5 (NaN)", "line 7 (inf)", "line 8 (blank)"))
    assert sorted(data.ratings.data) == [0, 0, 2, 4] and data.ledger.dropped == {"bad rating": 1}
    model = Pipeline("rsvd,pearson").fit(data)
    assert model.recommend(["a", "b", "c"])["score"].is_finite().all()
    assert model.predict([("a", "z"), ("b", "y")])["prediction"].is_finite().all()


def test_returns_lower_spend_and_are_never_events():
    rows = "c,A,3,2,2024-01-01\nc,B,1,5,2024-01-02\nc,A,-3,2,2024-01-03\nd,A,-1,2,2024-01-03\nc,B,1,5,2024-01-04"
    data = read(rows, "user,item,quantity,price,date")
    assert (len(data), data.n_users, data.ledger.dropped) == (3, 1, {"return": 2})
    for cutoff, spend in (("2024-01-03", 11), ("2024-01-04", 5)):
        train = recfw.split(data, cutoff=cutoff)[0].train
        assert train.spend.sum() + train.refunds().filter(user="c")["spend"].sum() == spend


def test_ratings_keep_the_latest_and_purchases_add_up():
    rated = read("u,A,2,2024-02-01\nu,A,5,2024-01-01", "user,item,rating,date")
    assert (rated.matrix.toarray().tolist(), rated.ledger.merged) == ([[2]], 1)
    bought = read("u,A,2024-02-01\nu,A,2024-01-01", "user,item,date")
    assert (bought.matrix.toarray().tolist(), len(bought)) == ([[2]], 2)


def test_event_weights():
    rows = "u,a,View\nu,b,Add to cart\nu,c,buy\nu,d,share\nu,e,refund\nu,f,dislike"
    header = "user,item,event"
    assert read(rows, header).matrix.data.tolist() == [1, 3, 5, 1]
    assert read(rows, header, weights={"purchase": 9, "share": 0}).matrix.data.tolist() == [1, 3, 9]
    with pytest.raises(RecfwError, match="did you mean 'share'"):
        read(rows, header, weights={"shar": 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("user,item\n", "no rows"),
        ("user,item\n,a\n", "1 anonymous"),
    ],
)
def test_a_file_without_events_is_a_plain_error(text, message):
    with pytest.raises(RecfwError, match=message):
        recfw.load(write("log.csv", text))


def test_frames_are_read_like_files():
    expected = read(
        "17850,71053,2024-01-02 09:00\n17851,85123A,2024-01-03 09:00", "user,item,date"
    ).frame()
    times = pd.to_datetime(["2024-01-02 10:00", "2024-01-03 10:00", None]).tz_localize(
        "Europe/Paris"
    )
    frame = pd.DataFrame(
        {"Customer ID": [17850.0, 17851.0, np.nan], "SKU": [71053, "85123A", "x"], "Date": times}
    )
    for source in (
        frame,
        frame.set_index("Customer ID"),
        frame.assign(Date=times.tz_convert(None).to_period("min")),
        expected.lazy(),
        expected.cast({"user": pl.Categorical}),
    ):
        assert recfw.load(source).frame().equals(expected)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["202401131000"], datetime(2024, 1, 13, 10)),
        (["2024011310"], datetime(2024, 1, 13, 10)),
        (["13/01/24", "25/02/24"], datetime(2024, 1, 13)),
    ],
)
def test_short_dates(cells, first):
    assert column("timestamp", cells)[0] == first


@pytest.mark.parametrize("cells", [["13012024", "25022024"], ["240113"], ["24/01/13", "24/02/25"]])
def test_short_dates_with_two_readings_stop_the_import(cells):
    with pytest.raises(RecfwError, match="--date-format"):
        column("timestamp", cells)


def test_a_shops_other_columns_are_not_mistaken_for_meaning():
    data = read("a,A,1,0,19.99\na,A,1,12,5", "customer_id,sku,quantity,weight,value")
    assert data.matrix.toarray().tolist() == [[2]] and not data.has_ratings
    with pytest.raises(RecfwError, match="--column item=NAME"):
        read("7,Mug,1", "Customer ID,Product Name,Item #")


def test_event_names_in_phrases():
    data = read(
        "a,A,Product Removed\na,B,Order Refunded\na,C,Order Completed\na,D,review",
        "user,item,event",
    )
    assert data.frame().select("item", "weight").rows() == [("C", 5), ("D", 1)]


def test_a_table_whose_ids_match_nothing_is_pointed_out():
    items = write("items.csv", "product_id,code\n1,M")
    with pytest.warns(RecfwWarning, match="--column items=NAME"):
        read("a,M", items=items)
    assert read("a,M", items=items, columns={"items": "code"}).items.table.rows() == [("M", 1)]


def test_a_history_without_usable_rows_gets_the_fallback():
    model = Pipeline("popular").fit(read("a,x,2024-01-01", "user,item,date"))
    with pytest.warns(RecfwWarning):
        lists = model.recommend(
            "new", history=write("h.csv", "user,item,date,qty\nnew,x,2024-01-02,-1")
        )
    assert lists["source"].to_list() == ["fallback"]
