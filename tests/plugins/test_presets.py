"""Every layout, on invented rows, with no options."""

import json
from datetime import datetime

import pytest

import recfw
from recfw import Pipeline
from samples import real, write

SHOPIFY_HEADER = "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Cancelled at\n"
SHOPIFY = SHOPIFY_HEADER + (
    "#1,Ana@Example.com,paid,2024-05-01 09:58:12 +0200,2,Tea,3.50,T-1,\n"
    "#1,,,,1,Gift wrap,1.00,,\n"
    "#2,ana@example.com,paid,2024-05-02 10:00:00 +0200,1,Jam,4.00,J-1,2024-05-03 08:00:00 +0200\n"
    "#2,,,,1,Tea,3.50,T-1,\n"
    "#3,,paid,2024-05-04 10:00:00 +0200,1,Tea,3.50,T-1,\n"
    "#4,bo@example.com,paid,2024-05-05 10:00:00 +0200,1,Jam,4.00,J-1,\n"
)
INSTANT = datetime(2023, 11, 14, 22, 13, 20)


def lines(*records):
    return "\n".join(map(json.dumps, records))


def test_shopify():
    data = recfw.load(write("orders_export.csv", SHOPIFY))
    ordered = datetime(2024, 5, 1, 7, 58, 12)
    assert data.frame().rows()[:2] == [
        ("ana@example.com", "T-1", ordered, "#1", 2, 3.5),
        ("ana@example.com", "Gift wrap", ordered, "#1", 1, 1),
    ]
    assert data.ledger.dropped == {"anonymous": 1, "cancelled": 2}
    assert Pipeline("popular").fit(data).recommend("ANA@example.com")["title"].to_list() == ["Jam"]


def test_an_order_that_a_later_export_cancels_is_withdrawn():
    later = (
        SHOPIFY_HEADER + "#4,bo@example.com,refunded,2024-05-05 10:00:00 +0200,1,Jam,4.00,J-1,\n"
    )
    data = recfw.append(recfw.load(write("a.csv", SHOPIFY)), write("b.csv", later))
    assert data.users.ids.to_list() == ["ana@example.com"] and data.ledger.kept == len(data) == 2


def test_ga4():
    event = {"event_timestamp": "1700000000000000", "user_id": None, "user_pseudo_id": "12.30"}
    item = {"item_id": "A", "item_name": "Tea", "price": 2.5, "quantity": 2}
    log = lines(
        event | {"event_name": "page_view", "items": []},
        event | {"event_name": "purchase", "items": [item, item | {"item_id": "(not set)"}]},
        event | {"event_name": "view_item", "user_id": "u", "items": [item]},
    )
    data = recfw.load(write("events.json", log))
    assert data.frame().select("user", "item", "timestamp", "weight").rows() == [
        ("u", "A", INSTANT, 5),
        ("u", "A", INSTANT, 1),
    ]
    assert sorted(data.ledger.rejects["line"]) == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("r.csv", "InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID\n5,A,1,12/13/2010 8:26,2,17.0\nC6,A,-1,12/1/2010 8:26,2,17.0\n7,B,1,12/1/2010 8:26,0,17.0", {"user": "17", "order": "5"}),
        ("r.csv", "Invoice,StockCode,Quantity,InvoiceDate,Price,Customer ID\n5,A,1,01.12.2009 07:45,2,17", {"timestamp": datetime(2009, 12, 1, 7, 45), "price": 2}),
        ("u1.base", "1\t2\t3\t1700000000", {"user": "1", "item": "2", "timestamp": INSTANT}),
        ("g.csv", "ID,Name,Rating\n1,Dune,liked it\n1,DUNE,it was amazing\n2,Rating,This user doesn't have any rating", {"item": "dune", "rating": 5}),
        ("a.jsonl", lines({"reviewerID": "A1", "asin": "007", "overall": 5.0, "unixReviewTime": 1700000000, "helpful": [0, 1]}), {"item": "007", "timestamp": INSTANT}),
        ("a.jsonl", lines({"user_id": "A1", "asin": "B1", "parent_asin": "B0", "title": "Great", "rating": 4, "timestamp": 1700000000000}), {"item": "B0", "timestamp": INSTANT}),
        ("a.csv", "A1B2C3D4E5F6G,034545104X,5.0,1700000000", {"item": "034545104X"}),
        ("a.csv", "B000000001,A1B2C3D4E5F6G,5.0,1700000000", {"item": "B000000001"}),
        ("events.csv", "timestamp,visitorid,event,itemid,transactionid\n1700000000000,7,addtocart,9,", {"user": "7", "weight": 3, "timestamp": INSTANT}),
        ("t.csv", "user_id,item_id,cat_id,seller_id,brand_id,time_stamp,action_type\n1,2,3,4,5,829,2", {"event": "buy", "timestamp": datetime(2014, 8, 29)}),
        ("t.csv", "use_ID,sel_ID,ite_ID,cat_ID,act_ID,time\n1,2,3,4,1,20151103", {"item": "3", "event": "buy", "timestamp": datetime(2015, 11, 3)}),
        ("t.csv", "1,2,3,pv,1700000000", {"item": "2", "event": "pv", "timestamp": INSTANT}),
    ],
)  # fmt: skip
def test_a_layout_is_recognized(name, content, expected):
    [event] = recfw.load(write(name, content)).frame().to_dicts()
    assert event.items() >= expected.items()


def test_book_crossing_zeros_are_unrated():
    write("BX-Books.csv", '"ISBN";"Book-Title"\n"01";"Caf\xe9 \\"Noir\\" 2"\n', "latin-1")
    with pytest.warns(recfw.RecfwWarning, match="seen only"):
        data = recfw.load(
            write(
                "BX-Book-Ratings.csv",
                '"User-ID";"ISBN";"Book-Rating"\n"1";"01";"0"\n"1";"02";"7"\n"2";"02";"9"',
            )
        )
    assert data.frame()["rating"].to_list() == [None, 7, 9]
    assert data.items.table["title"][0] == 'Café "Noir" 2'


def test_movielens_and_recbole_bring_their_tables():
    write("ml/movies.dat", "2::Am\xe9lie (2001)::Comedy|Romance", "latin-1")
    write("ml/ratings.dat", "1::2::3::1700000000")
    for source in ("ml", "ml/ratings.dat"):
        assert recfw.load(source).items.table.rows() == [
            ("2", "Amélie (2001)", "Comedy|Romance", 2001)
        ]
    write("shop.user", "user_id:token\tage:float\n1\t30")
    write("other.user", "user_id:token\tage:float\n1\t99")
    data = recfw.load(write("shop.inter", "user_id:token\titem_id:token\n1\t2"))
    assert data.users.table.rows() == [("1", 30)]


@pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")
@pytest.mark.parametrize(
    "export",
    [
        "Book Id,Title,My Rating,Average Rating\n9,Dune (1984),5,1.2\n8,Emma (1996),0,4.9",
        "Date,Name,Year,Rating\n2024-01-02,Dune,1984,5\n2024-01-03,Emma,1996,",
    ],
)
def test_a_personal_export_is_a_history_matched_by_title(export):
    log = "user,item,rating,title\na,1,5,Dune (1984)\na,2,1,Emma (1996)\na,3,3,Heat (1995)"
    model = Pipeline("bias").fit(write("log.csv", log))
    assert model.recommend(history=write("mine.csv", export)).select("user", "item").rows() == [
        ("me", "3")
    ]
    assert recfw.given_split(model.data, "mine.csv").test.frame()["rating"].to_list() == [5, None]


def test_a_third_party_adds_a_preset(install):
    install("preset", "ours", None, "fakes:LAYOUT")
    assert recfw.load(write("log.csv", "Kunde;Ware\n1;2")).frame().rows() == [("1", "2")]


@pytest.mark.parametrize(
    ("name", "read", "users", "titled"),
    [
        ("online-retail.csv.gz", 541_909, 4_338, True),
        ("goodreads.zip", 234_918, 2_489, True),
        ("ml-100k.zip", 100_000, 943, True),
        ("ml-1m.zip", 1_000_209, 6_040, True),
        ("ml-latest-small-2016.zip", 100_004, 671, True),
        ("tmall-sessions-train.csv.gz", 416_554, 65_286, False),
        ("tmall-sessions-test.csv.gz", 396_357, 25_898, False),
        ("tmall-2014.csv.gz", 182_880, 884, False),
        ("user_log_format1.csv.gz", 9_999, 62, False),
        ("amazon-beauty.csv.gz", 198_502, 22_363, False),
    ],
)
def test_real_data_loads_without_options(name, read, users, titled):
    data = recfw.load(real(name))
    assert (data.ledger.read, len(data.active_users), "title" in data.items.table) == (
        read,
        users,
        titled,
    )
    assert "timestamp" not in data.events or data.events["timestamp"][0].year > 1990
