"""Formats, dialects, column names and limits."""

import csv
import gzip
import io
import json
import threading
import warnings
import zipfile
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import duckdb
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfw
from recfw import RecfwError, RecfwWarning
from recfw_loaders.public import CHECKSUMS
from samples import write

ROWS = [
    ["user", "item", "rating", "timestamp"],
    ["Zoë", "007", "4.5", "2024-01-15 10:00:00"],
    ["#2", 'tea, 12" pot', "3", "2024-01-16 10:00:00"],
    ["Zoë", "café", "1", "2024-01-17 10:00:00"],
]


def text(rows=ROWS, **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows(rows)
    return buffer.getvalue()


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def zipped(name, files):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return name


def gzipped(name, content):
    Path(name).write_bytes(gzip.compress(content, 1 if len(content) < 1e6 else 6))
    return name


def parquet():
    pl.DataFrame(ROWS[1:], ROWS[0], orient="row").write_parquet("log[1].parquet")
    return "log[1].parquet"


def folder():
    write("parts/2.csv", text([row[::-1] for row in (ROWS[0], ROWS[3])], delimiter=";"))
    write("parts/README.txt", "About these files")
    return Path(write("parts/1.csv", text(ROWS[:3]))).parent


def database():
    with duckdb.connect("shop.db") as connection:
        connection.execute(
            'CREATE TABLE "my log" ("user" TEXT, item TEXT, rating DECIMAL(2, 1), ts TIMESTAMP)'
        )
        connection.executemany('INSERT INTO "my log" VALUES (?, ?, ?, ?)', ROWS[1:])
    return "shop.db"


TITLED = [
    ["Ratings by customer, 2024"],
    [],
    [" User ID", "ITEM_ID ", "Stars", "Created At"],
    ROWS[1],
    [],
    ["", "", "", ""],
    *ROWS[2:],
]
WAYS = {
    "semicolons": lambda: write("a.csv", "sep=;\n" + text(delimiter=";").replace("4.5", "4,5")),
    "tabs": lambda: write("a.tsv", "\n".join(map("\t".join, ROWS))),
    "pipes": lambda: write("a.txt", text(delimiter="|", quoting=csv.QUOTE_ALL)),
    "colons": lambda: write("a.dat", "\n".join(map("::".join, ROWS))),
    "old mac": lambda: write("a.csv", text(lineterminator="\r")),
    "backslashes": lambda: write(
        "a.csv", text(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\")
    ),
    "windows-1252": lambda: write("a.csv", text(), "cp1252"),
    "byte-order mark": lambda: write("a.csv", text(), "utf-8-sig"),
    "utf-16": lambda: write("a.csv", text(delimiter="\t"), "utf-16"),
    "title and empty rows": lambda: write("a.csv", text(TITLED)),
    "pasted together": lambda: write("a.csv", text([*ROWS[:2], ROWS[0], *ROWS[2:]])),
    "index column": lambda: write("a.csv", text([[n or "", *row] for n, row in enumerate(ROWS)])),
    "xlsx": lambda: workbook("a.xlsx", notes=[["About"]], log=TITLED),
    "json lines": lambda: write(
        "a.jsonl", "\n".join(json.dumps(dict(zip(ROWS[0], r, strict=True))) for r in ROWS[1:])
    ),
    "gzip": lambda: gzipped("a.csv.gz", text().encode()),
    "zip": lambda: zipped("a.zip", {"x/a.csv": text(), "__MACOSX/x/._a.csv": "\0"}),
    "parquet": parquet,
    "folder": folder,
    "duckdb": database,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_ordinary_way_of_saving_gives_the_same_events(way):
    clean = recfw.load(write("clean.csv", text()))
    assert clean.frame()["item"].to_list() == [row[1] for row in ROWS[1:]]
    assert recfw.load(WAYS[way]()).frame().equals(clean.frame())


def test_a_query_reads_its_own_file_only():
    query = 'SELECT "user", item FROM "my log" WHERE rating > 2'
    assert len(recfw.load(database(), query=query)) == 2
    for query in (f"FROM read_csv('{write('other.csv', text())}')", 'DELETE FROM "my log"'):
        with pytest.raises(RecfwError, match="query on shop.db failed"):
            recfw.load("shop.db", query=query)


def test_two_possible_columns_stop_the_import_until_one_is_named():
    log = write("log.csv", "customer_id,user_id,Email,sku\n1,2,a@example.com,x")
    with pytest.raises(RecfwError, match="--column user=NAME"):
        recfw.load(log)
    data = recfw.load(log, columns={"user": "email"})
    assert data.users.ids.to_list() == ["a@example.com"]
    assert data.ledger.notes == (
        "Columns: user = Email, item = sku. Unused: customer_id, user_id.",
    )
    with pytest.raises(RecfwError, match="did you mean 'Email'"):
        recfw.load(log, columns={"user": "Emial"})


def test_a_file_without_a_header_is_read_by_column_number():
    log = write("log.csv", "x,ana\ny,bo")
    with pytest.raises(RecfwError, match="--column user=1 --column item=2"):
        recfw.load(log)
    assert recfw.load(log, columns={"user": "2", "item": "1"}).frame().rows() == [
        ("ana", "x"),
        ("bo", "y"),
    ]


def test_lines_are_counted_through_blank_lines_and_cells_of_several_lines():
    for stray in ("", '"'):
        log = write(
            "log.csv",
            f'Title\nuser,item,note\na,x,"two\nlines"\n\n,y,5{stray}\nb,z,1,2\nb,x,\nc,x,',
        )
        with pytest.warns(RecfwWarning, match="too many cells: log.csv line 7"):
            rejects = recfw.load(log).ledger.rejects
        assert sorted(rejects.select("line", "reason").rows()) == [
            (6, "anonymous"),
            (7, "too many cells"),
        ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('user,item\na,"x\nb,y\nc,"z" 1\n', "line 2: a quote is not closed"),
        ("user,item\n1,a,x\n2,b,y\n", "more cells than the header"),
        ("user,item,rating\na,x,good\nb,y,bad\n", "--column rating=none"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(content, message):
    with pytest.raises(RecfwError, match=message):
        recfw.load(write("log.csv", content))


def test_tables_bring_attributes_and_items_without_events():
    items = write(
        "items.csv",
        "Catalog\n\nSKU;Product Name;Unit Price;Zip\n007;Thé;1.234,5;01\nnew;Jam;2;12\n",
        "cp1252",
    )
    data = recfw.load(write("log.csv", text()), items=items)
    assert data.items.table.filter(data.items.listed).rows() == [
        ("007", "Thé", 1234.5, "01"),
        ("new", "Jam", 2, "12"),
    ]
    assert (data.n_items, len(data.active_items)) == (4, 3)


@pytest.mark.parametrize(
    "content", ["007\ncafé", "item\n007\ncafé\n", "Name,SKU\na,007\nb,café", "007,café"]
)
def test_an_allow_list_may_have_a_header_or_not(content):
    model = recfw.Pipeline("popular", repeats=True).fit(write("log.csv", text()))
    assert sorted(model.recommend("#2", allow=write("allow.csv", content))["item"]) == [
        "007",
        "café",
    ]


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "user", "x"
    book.save("far.xlsx")
    return "far.xlsx"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: write("a.csv", "user,item\na," + "x" * 10 * 2**20), "line of over 8 MB"),
        (lambda: write("a.csv", "user,item" + ",c" * 3000 + "\na,b"), "limit is 2,000"),
        (lambda: gzipped("a.csv.gz", b"a,b\n" * 30_000_000), "expands to over 200 times"),
        (lambda: zipped("a.zip", {"a.csv": b"a,b\n" * 30_000_000}), "expands to over 200 times"),
        (far_cell, "spans over"),
        (
            lambda: write("a.jsonl", '{"user": ' + "[" * 50_000 + "]" * 50_000 + "}"),
            "cannot be read",
        ),
        (lambda: write("a.csv.gz", "not gzip"), "cannot be opened"),
        (lambda: write("a.parquet", "not Parquet"), "cannot be read"),
    ],
)
def test_input_past_a_limit_or_damaged_is_refused(make, message):
    with pytest.raises(RecfwError, match=message):
        recfw.load(make())


PIECES = [
    *',,,;\t\n\n\n"\\ .-:/()0159aé\0',
    "user",
    "item",
    "2024-01-02",
    "13/1/24",
    "1e999",
    "NaN",
    "9" * 20,
]


@settings(max_examples=150)
@given(
    st.sampled_from(
        ["", "user,item\n", "user,item,rating\n", "user,item,date\n", "user;item;price;date\n"]
    ),
    st.lists(st.sampled_from(PIECES), max_size=30),
)
def test_any_text_gives_an_error_or_a_balanced_ledger(header, pieces):
    try:
        with warnings.catch_warnings(action="ignore"):
            data = recfw.load(write("log.csv", header + "".join(pieces)))
    except RecfwError as error:
        assert str(error)
    else:
        assert data.ledger.read == len(data) + data.ledger.merged + sum(
            data.ledger.dropped.values()
        )


@settings(max_examples=150)
@given(
    st.lists(
        st.text("ab1,;|'\"\n =é", min_size=1, max_size=6).map(lambda t: f"x{t}y"),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t"),
)
def test_any_ids_survive_a_standard_writer(ids, separator):
    log = write(
        "log.csv", text([["user", "item"], *zip(ids, ids[::-1], strict=True)], delimiter=separator)
    )
    assert recfw.load(log).frame().rows() == list(zip(ids, ids[::-1], strict=True))


@pytest.fixture
def mirror(tmp_path):
    Path("served").mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield {"public.mirror": f"http://127.0.0.1:{server.server_port}", "public.cache": "cache"}
    server.shutdown()
    server.server_close()


def test_a_public_set_is_downloaded_once_with_its_terms(mirror, monkeypatch):
    served = zipped(
        "served/ml-100k.zip", {"ml-100k/u.data": "1\t2\t3\t881250949\n1\t3\t4\t881250950"}
    )
    monkeypatch.setitem(CHECKSUMS, "ml-100k", sha256(Path(served).read_bytes()).hexdigest())
    with pytest.warns(RecfwWarning, match="Downloading.*cite Harper and Konstan"):
        assert len(recfw.load("public:ml-100k", options=mirror)) == 2
    Path(served).unlink()
    assert "GroupLens" in recfw.load("public:ml-100k", options=mirror).ledger.notes[-1]


@pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")
def test_a_failed_download_leaves_nothing_in_the_cache(mirror):
    write("served/ml-1m.zip", "<html>Please log in</html>")
    write("served/ml-latest-small.zip", "<html>Please log in</html>")
    causes = {
        "ml-1m": "checksum differs",
        "ml-latest-small": "not give a zip",
        "ml-25m": "cannot be downloaded",
    }
    for name, message in causes.items():
        with pytest.raises(RecfwError, match=message):
            recfw.load(f"public:{name}", options=mirror)
    assert list(Path("cache").iterdir()) == []
