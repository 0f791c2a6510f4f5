"""Reads the public data files. README.md in this folder says where each comes from.

They lie in the folder that RECFW_DATA names, or else in `build/data`.
"""

import gzip
import os
import sys
from pathlib import Path
from zipfile import ZipFile

import polars as pl

ROOT = Path(__file__).resolve().parents[1]
STARS = ["did not like it", "it was ok", "liked it", "really liked it", "it was amazing"]
RATINGS = {"user": pl.String, "item": pl.String, "rating": pl.Int64, "timestamp": pl.Int64}


def path_of(file: str) -> Path:
    path = Path(os.environ.get("RECFW_DATA", ROOT / "build" / "data"), file)
    if not path.exists():
        sys.exit(f"There is no {path}. Set RECFW_DATA; benchmarks/README.md has the file's source.")
    return path


def table(file: str, member: str | None = None) -> pl.DataFrame:
    """A CSV file, or one in a zip archive, with every column as text."""
    source = ZipFile(path_of(file)).read(member) if member else path_of(file)
    return pl.read_csv(source, infer_schema=False)


def movielens(name: str, member: str, separator: str) -> list[list[str]]:
    """The fields of each line. These files are in Latin-1, and have neither header nor quotes."""
    text = ZipFile(path_of(f"{name}.zip")).read(f"{name}/{member}").decode("latin-1")
    return [line.split(separator) for line in text.split("\n") if line]


def movielens_ratings(name: str, member: str, separator: str) -> pl.DataFrame:
    return pl.DataFrame(movielens(name, member, separator), list(RATINGS), orient="row").cast(
        RATINGS
    )


def ml_1m() -> pl.DataFrame:
    return movielens_ratings("ml-1m", "ratings.dat", "::")


def ml_100k_tables() -> dict[str, pl.DataFrame]:
    genres = [fields[0] for fields in movielens("ml-100k", "u.genre", "|")]
    items = [
        {
            "item": item,
            "title": title,
            "year": int(released[-4:]) if released else None,
            "genres": "|".join(g for g, flag in zip(genres, flags, strict=True) if flag == "1"),
        }
        for item, title, released, _, _, *flags in movielens("ml-100k", "u.item", "|")
    ]
    users = [
        {"user": user, "age": int(age), "gender": gender, "occupation": occupation}
        for user, age, gender, occupation, _ in movielens("ml-100k", "u.user", "|")
    ]
    return {"items": pl.DataFrame(items), "users": pl.DataFrame(users)}


def goodreads() -> pl.DataFrame:
    """Each reader's last rating of a title, whatever its case, for titles with five or more."""
    members = ZipFile(path_of("goodreads.zip")).namelist()
    rows = pl.concat([table("goodreads.zip", member) for member in members])
    return (
        rows.filter(pl.col("Rating").is_in(STARS))
        .select(
            pl.col("ID").alias("user"),
            pl.col("Name").str.strip_chars().str.to_lowercase().alias("item"),
            pl.col("Rating").cast(pl.Enum(STARS)).to_physical().cast(pl.Int64).alias("rating") + 1,
        )
        .drop_nulls()
        .filter(pl.struct("user", "item").is_last_distinct())
        .filter(pl.col("user").count().over("item") > 4)
    )


def online_retail() -> pl.DataFrame:
    """The lines with a customer, a description, and a quantity and price above zero."""
    names = {
        "CustomerID": "user",
        "StockCode": "item",
        "Description": "title",
        "InvoiceDate": "timestamp",
        "InvoiceNo": "order",
        "Quantity": "quantity",
        "UnitPrice": "price",
    }
    lines = table("online-retail.csv.gz").select(list(names)).rename(names).drop_nulls()
    lines = lines.cast({"quantity": pl.Int64, "price": pl.Float64}).with_columns(
        pl.col("user").cast(pl.Float64).cast(pl.Int64).cast(pl.String),
        pl.col("timestamp").str.to_datetime(),
    )
    return lines.filter(pl.min_horizontal("quantity", "price") > 0)


def cdnow() -> pl.DataFrame:
    """One line for each order, at the order's whole price."""
    with gzip.open(path_of("cdnow.txt.gz"), "rt") as file:
        _, *lines = map(str.split, file)
    users, days, _, dollars = zip(*lines, strict=True)
    columns = {"user": users, "timestamp": pl.Series(days).str.to_datetime("%Y%m%d")}
    return pl.DataFrame(columns | {"quantity": 1, "price": list(map(float, dollars))})
