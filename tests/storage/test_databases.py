"""Reading from and writing to the user's own databases and buckets."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from adbc_driver_postgresql import dbapi
from polars.testing import assert_frame_equal

import recfw
import servers
from recfw.data import blocks
from recfw_loaders.folders import Folder
from samples import cli, synthetic

ORDERS = synthetic("purchases", users=60, items=40).frame().drop("weight", strict=False)
FIT = "fit", "--plugins", "popular", "--out", "model", "--data"


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as address:
        yield address


def sql(address, *statements):
    with dbapi.connect(address, autocommit=True) as database, database.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall() if statement.startswith("SELECT") else None


def assert_has_orders(source, **reading):
    found = recfw.load(source, **reading).frame().select(ORDERS.columns)
    assert_frame_equal(found, ORDERS, check_row_order=False)


def files_with(text):
    return [p for p in Path().rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


@pytest.mark.parametrize("name", ["shop.sqlite", "shop.duckdb"])
def test_a_database_file_is_read_and_written(name):
    ORDERS.write_parquet("orders.parquet")
    assert "--table" in cli("data", "export", "orders.parquet", "--out", name, fails=True).output
    cli("data", "export", "orders.parquet", "--out", name, "--table", "orders")
    assert_has_orders(name)
    cli(*FIT, name, "--query", "main.orders", "--no-track")
    hostile = 'lists"; DROP TABLE orders; --'
    for k in (3, 2):
        cli("recommend", "model", "-k", k, "--out", name, "--table", hostile)
    connect = sqlite3.connect if name.endswith("sqlite") else duckdb.connect
    with closing(connect(name)) as database:
        quoted = hostile.replace('"', '""')
        assert database.execute(f'SELECT count(*) FROM "{quoted}"').fetchall() == [(120,)]
    for query in ("DELETE FROM orders", "ATTACH 'other.db' AS other"):
        with pytest.raises(recfw.RecfwError, match="query"):
            recfw.load(name, query=query)
    export = "data", "export", name, "--query", "orders", "--out", name, "--table", "orders"
    assert "is an input" in cli(*export, fails=True).output
    assert_has_orders(name, query="orders")


def test_from_a_postgres_table_to_a_postgres_table_without_leaving_the_password(postgres):
    ORDERS.write_parquet("orders.parquet")
    sql(postgres, "CREATE SCHEMA sales")
    said = [cli("data", "export", "orders.parquet", "--out", postgres, "--table", "sales.orders")]
    assert_has_orders(postgres, query="sales.orders")
    said += [
        cli("data", "import", f"{postgres}#sales.orders", "--name", "shop"),
        cli(*FIT, postgres, "--query", "SELECT * FROM sales.orders", "--save-config", "job.toml"),
        cli("recommend", "model", "-k", 3, "--out", postgres, "--table", "lists", "--json"),
        cli("data", "show", postgres, "--query", "SELECT nothing", fails=True),
        cli("data", "show", postgres.replace("/postgres", "/none"), fails=True),
        cli("data", "show", postgres, "--query", "DELETE FROM lists RETURNING *", fails=True),
    ]
    assert sql(postgres, "SELECT count(*) FROM lists") == [(180,)]
    assert not any(servers.PASSWORD in result.output for result in said)
    assert not files_with(servers.PASSWORD) and len(files_with("127.0.0.1")) >= 3


def test_a_postgres_table_is_replaced_whole_or_not_at_all_and_keeps_its_views(postgres):
    recfw.Pipeline("popular").fit(recfw.load(ORDERS)).save("model")
    write = "recommend", "model", "--out", postgres, "--table", "top", "-k"
    cli(*write, 2)
    sql(postgres, "CREATE VIEW shown AS SELECT * FROM top", "ALTER TABLE top ADD CHECK (rank < 4)")
    assert "is unchanged" in cli(*write, 5, fails=True).output
    assert sql(postgres, "SELECT count(*) FROM shown") == [(120,)]
    cli(*write, 3)
    assert sql(postgres, "SELECT count(*) FROM shown") == [(180,)]


def test_the_types_of_postgres_are_read_as_what_they_mean(postgres):
    key = "123e4567-e89b-12d3-a456-426614174000"
    query = f"""SELECT '{key}'::uuid AS customer_id, 7 AS product_id, 2::smallint AS quantity,
        9.50::numeric(6, 2) AS unit_price, '2024-03-01 12:00+02'::timestamptz AS created_at"""
    [row] = recfw.load(postgres, query=query).frame().to_dicts()
    assert (row["user"], row["item"], row["quantity"], row["price"]) == (key, "7", 2, 9.5)
    assert row["timestamp"].hour == 10


def test_from_a_bucket_to_a_bucket(monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCKS", 2)
    monkeypatch.setattr(blocks, "BLOCK_SHARE", 2)
    with servers.s3() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        for name, part in (("a.csv", ORDERS.head(500)), ("b.parquet", ORDERS.slice(500))):
            part.write_parquet("part.parquet")
            cli("data", "export", "part.parquet", "--out", f"s3://shop/orders/{name}")
        assert_has_orders("s3://shop/orders")
        assert len(recfw.load("s3://shop/orders/a.csv")) == 500
        cli("data", "import", "s3://shop/orders/", "--name", "parts", "--memory", "100kB")
        cli("data", "export", "parts", "--out", "s3://shop/blocks/")
        assert_has_orders("s3://shop/blocks/")
        cli(*FIT, "s3://shop/orders/", "--no-track")
        for _ in range(2):
            cli("recommend", "model", "--out", "s3://shop/lists/")
        assert len(Folder("s3://shop/lists/").names()) == 1
        cli("recommend", "model", "-k", 3, "--out", "s3://shop/lists.csv")
        lists = recfw.load("s3://shop/lists.csv", columns={"rating": "none"}).frame()
        assert lists.group_by("user").len()["len"].to_list() == [3] * 60
        inside = "data", "export", "s3://shop/orders", "--out", "s3://shop/orders/c.csv"
        assert "is an input" in cli(*inside, fails=True).output
        assert "no data file" in cli("data", "show", "s3://shop/none.csv", fails=True).output
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        assert "cannot be used" in cli("data", "show", "s3://shop/orders", fails=True).output
    assert not files_with(servers.PASSWORD)
