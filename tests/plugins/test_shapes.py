"""Lists, matrices, nested records, joined tables and whole orders, and the limits on each."""

import json
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

import recfw
from recfw import Pipeline, RecfwError
from samples import case, cli, cli_json, counts, offered, read_text, revenue, synthetic, write

pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("user-then-items.txt", (11, 3, 7)),
        ("baskets.csv", (10, 4, 6)),
        ("wide.csv", (6, 3, 3)),
        ("sessions-nested.jsonl", (9, 3, 5)),
        ("header-and-lines", (4, 2, 3)),
        ("no-item.csv", (4, 3, 0)),
    ],
)
def test_a_shape_is_recognized(name, expected):
    assert counts(recfw.load(case(name))) == expected


def jsonl(records):
    return write("log.jsonl", "\n".join(map(json.dumps, records)))


def xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("log.xlsx")
    return "log.xlsx"


def xls(rows):
    sheet = (book := xlwt.Workbook()).add_sheet("Orders")
    for at, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell)
    book.save("log.xls")
    return "log.xls"


def text(rows, separator=",", end="\n"):
    return write("log.txt", end.join(separator.join(map(str, row)) for row in rows) + end)


def matrix(lists, one=1, zero=0):
    names = range(110, 116)
    header = ["user_id", *names]
    return [
        header,
        *([user, *(one if n in items else zero for n in names)] for user, *items in lists),
    ]


def pairs(lists):
    return [["user", "item"], *([user, item] for user, *items in lists for item in items)]


WAYS = {
    "spaces": lambda lists: text(pairs(lists), "  ", " \r\n "),
    "xls": lambda lists: xls(pairs(lists)),
    "lists": lambda lists: text(lists, " "),
    "lists with commas and a title": lambda lists: text([["Export"], [], *lists]),
    "lists with a header": lambda lists: text([["user", "items"], *([u, " ".join(map(str, items))] for u, *items in lists)]),
    "lists padded by a spreadsheet": lambda lists: text([row + [""] * (7 - len(row)) for row in lists], ";"),
    "lists in a workbook": xlsx,
    "lists in brackets": lambda lists: text([["user", "product"], *([u, items] for u, *items in lists)], "\t"),
    "lists in a frame": lambda lists: pl.DataFrame([{"user": u, "item_ids": items} for u, *items in lists]),
    "lists in numbered columns": lambda lists: text([["user", *(f"Item {n}" for n in range(1, 7))], *lists]),
    "matrix": lambda lists: text(matrix(lists)),
    "matrix with gaps": lambda lists: xlsx(matrix(lists, zero=None)),
    "matrix with totals": lambda lists: text([*([*row[1:], row[0], "Total" if row[0] == "user_id" else 9] for row in matrix(lists)), [7] * 6 + ["Total", 9]]),
    "matrix of flags": lambda lists: text(matrix(lists, True, False)),
    "nested": lambda lists: jsonl({"customer": {"id": u}, "orders": [{"line_items": [{"sku": i} for i in items]}]} for u, *items in lists),
    "wrapped": lambda lists: write("log.json", json.dumps({"next": None, "data": [{"user": u, "item": i} for u, i in pairs(lists)[1:]]}, indent=1)),
}  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
@given(st.lists(st.sets(st.integers(110, 115), min_size=1), max_size=4))
@settings(max_examples=5)
def test_every_shape_of_a_log_gives_the_same_events(way, histories):
    histories = [{110}, {111, 112}, {110, 113, 114}, {110, 111, 112, 115}, *histories]
    lists = [[user, *sorted(items)] for user, items in enumerate(histories, 1)]
    expected = [tuple(map(str, pair)) for pair in pairs(lists)[1:]]
    assert recfw.load(WAYS[way](lists)).frame().rows() == expected


def test_numbering_the_columns_of_lists_never_keeps_one_item_a_line():
    data = recfw.load(case("user-then-items.txt"), columns={"user": "1", "item": "2"})
    assert len(data) == 11


def test_lines_that_could_be_lists_of_either_kind_are_asked_about():
    found = offered(write("log.txt", "ann,bo,cy\nbo,ann\ncy,ann,bo,dee"))
    assert [counts(data) for data in found.values()] == [(6, 3, 4), (9, 3, 4)]


def test_a_basket_is_no_header_though_its_items_could_name_columns():
    baskets = "beer,wine,book\nwine\nbeer,milk\nmilk,wine,beer,jam\nwine,jam"
    for header in ("", "Item 1,Item 2,Item 3,Item 4\n"):
        assert counts(read_text(header + baskets)) == (12, 5, 5)


def test_a_title_with_a_comma_is_no_list():
    assert counts(read_text('user,movies\na,"Lantern, The"\nb,"Harbor, A"')) == (2, 2, 2)
    data = read_text('user,products\na,"2 x tea, 1 x jam"\nb,3 x jam')
    assert data.frame().rows() == [("a", "tea", 2), ("a", "jam", 1), ("b", "jam", 3)]


def test_a_test_file_inherits_the_shape_and_a_plain_history_does_not():
    train = read_text("7 1 2\n3 4\n9 1 4 2", "train.txt", shape="user-then-items")
    test = recfw.given_split(train, write("test.txt", "7 4\n3 1")).test
    assert test.frame().rows() == [("7", "4"), ("3", "1")]
    lists = Pipeline("popular").fit(train).recommend(history=write("h.csv", "user,item\nn,1"))
    assert lists["item"].to_list() == ["2", "4"]


def test_more_baskets_are_added_and_the_same_ones_are_not():
    first = Path(case("baskets.csv")).read_text()
    longer = recfw.append(read_text(first), write("b.csv", first + "tea,jam\n"))
    assert counts(longer) == (12, 5, 6)
    assert counts(recfw.append(longer, write("c.csv", "jam,tea\nmilk\n")))[:2] == (15, 7)


def test_a_matrix_of_ratings_may_be_either_way_round_and_of_any_width():
    assert recfw.load(case("wide.csv")).scale == (-7.5, 8)
    by_item = read_text("movieId,1,2,3\n7,5,0,3\n8,0,4,0")
    assert by_item.frame().rows() == [("1", "7", 5), ("3", "7", 3), ("2", "8", 4)]
    wide = [["userId", *range(3000)], [1, 4, *[""] * 2999], [2, *[""] * 2999, 5]]
    assert recfw.load(text(wide)).frame().rows() == [("1", "0", 4), ("2", "2999", 5)]


def test_a_matrix_may_start_each_row_with_its_count_and_have_no_header():
    rows = "2,1.5,99,-3,99,99\n2,99,4,99,99,0.5\n3,2,99,7,99,-9.5"
    [data] = (data for line, data in offered(write("jokes.csv", rows)).items() if "--shape" in line)
    assert (counts(data), data.scale) == ((7, 3, 4), (-9.5, 7))


def test_a_table_of_customers_is_no_matrix():
    with pytest.raises(RecfwError, match="no item column"):
        read_text("user_id,age,income,visits\n1,34,51000,3\n2,51,72000,12")


def test_tables_are_joined_by_their_ids_and_nothing_is_lost():
    write(
        "shop/orders.csv",
        "id,customer_id,created_at,status\n1,a1,2024-01-15,paid\n2,a2,2024-02-15,paid\n3,b1,2024-03-15,cancelled\n4,b1,2024-03-16,paid",
    )
    write(
        "shop/order_items.csv",
        "id,order_id,product_id,quantity\n1,1,7,2\n2,2,8,1\n3,3,7,1\n4,9,7,1",
    )
    write("shop/products.csv", "id,name,price\n7,Tea,3\n8,Jam,4")
    write(
        "shop/customers.csv", "customer_id,customer_unique_id,city\na1,A,Oslo\na2,A,Oslo\nb1,B,Rome"
    )
    data = recfw.load("shop")
    assert data.frame().select("user", "item", "price").rows() == [("A", "7", 3), ("A", "8", 4)]
    assert data.items.table["title"].to_list() == ["Tea", "Jam"] and "city" in data.users.table
    assert sorted(data.ledger.rejects.select("reason", "file", "line").rows()) == [
        ("anonymous", "order_items.csv", 5),
        ("cancelled", "order_items.csv", 4),
        ("no item", "orders.csv", 5),
    ]
    assert any("lacks (9)" in warning for warning in data.ledger.warnings)


def test_of_two_logs_in_a_source_the_user_chooses():
    with zipfile.ZipFile("shop.zip", "w") as archive:
        for name in ("orders.csv", "order_details.csv"):
            archive.write(case(f"header-and-lines/{name}"), name)
        archive.writestr("reviews.csv", "customerID,productID,rating\nAAA,11,5\nBBB,11,3")
    found = {line.partition("  #")[0]: counts(data) for line, data in offered("shop.zip").items()}
    assert found == {"--sheet order_details.csv": (4, 2, 3), "--sheet reviews.csv": (2, 2, 1)}


def test_an_order_may_be_written_on_its_first_line_or_under_a_heading():
    header, expected = "order,customer,date,sku,qty\n", [("a", "x"), ("a", "y"), ("b", "x")]
    for second in ("1,,,y,1", ",,,y,1"):
        data = read_text(f"{header}1,a,2024-01-15,x,1\n{second}\n2,b,2024-01-16,x,1")
        assert data.frame().select("user", "item").rows() == expected
    report = "Customer,Date,SKU,Qty\na,,,\n,2024-01-15,x,1\n,2024-01-15,y,1\nb,,,\n,2024-01-16,x,1"
    assert read_text(report).frame().select("user", "item").rows() == expected


def test_orders_without_items_give_segments_and_churn_but_no_lists():
    lines = synthetic("purchases").frame()
    orders = lines.group_by("user", "timestamp").agg(
        total=(pl.col("price") * pl.col("quantity")).sum()
    )
    orders.sort("timestamp", "user").write_csv("orders.csv")
    assert revenue(recfw.load("orders.csv")) == revenue(synthetic("purchases"))
    for command, column in (("segments", "segment"), ("engagement", "p_churn")):
        cli(command, "--data", "orders.csv", "--out", "out.csv", "--no-track")
        assert pl.read_csv("out.csv")[column].count() == lines["user"].n_unique()
    assert "name no items" in cli("pipeline", "--data", "orders.csv", fails=True).stderr
    cli("data", "export", "orders.csv", "--out", "again.csv")
    assert cli_json("data", "show", "again.csv")["data"]["items"] == 0


def test_a_products_varying_details_are_no_columns():
    items = recfw.load(case("amazon2023")).items.table
    assert items["title"].to_list() == ["Cream 1", "Cream 2"] and not any(
        "details" in c for c in items.columns
    )


def test_a_field_that_first_comes_late_in_a_long_file_is_read():
    records = [{"visitor_id": f"v{n}", "item": n % 9} for n in range(9_000)]
    records[8_001] |= {"user_id": "ann"}
    assert "ann" in recfw.load(jsonl(records)).users.ids


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jsonl({"customer_id": c, "data": {f"{c}_{b}": {str(b * c): 1} for b in range(50)}} for c in range(100)), "keys of data are ids"),
        (lambda: jsonl({str(n): {"a": 1}} for n in range(5_000)), "its keys are ids"),
        (lambda: write("a.csv", "user,item" + ",c" * 1_900 + "\na,b" * 9_000), "nearly all empty"),
        (lambda: jsonl([{"user": 1, **dict.fromkeys(map("f{}x".format, range(150))), "items": [1] * 200_000}]), "nearly all empty"),
        (lambda: write("a.rds", "X\n\0\0\0\3"), "binary R file"),
        (lambda: write("a.dat", "X\n\0\0\0\3\0\4\3\1\0"), "binary file"),
        (lambda: write("a.csv", '"user,item,rating"\na,x,4'), "header in one quoted cell"),
        (lambda: write("a.csv", "user,item\na," + "x" * (8 * 2**20 - 1) + "\nb,y"), "line of over 8 MB"),
        (lambda: write("a.csv", "Title\n" * 101 + "user,item\na,x"), "101 rows above its header"),
    ],
)  # fmt: skip
def test_a_refusal_names_the_cause(make, message):
    with pytest.raises(RecfwError, match=message):
        recfw.load(make())


def test_the_limits_hold_as_stated():
    assert len(read_text("Title\n" * 100 + "user,item\na,x")) == 1
    assert len(read_text("user,item\nb,y\na," + "x" * (8 * 2**20 - 2) + "\n")) == 2
