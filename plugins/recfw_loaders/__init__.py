"""Loaders for files, frames, databases, public and synthetic data, and the export presets."""

from recfw import Spec, hookimpl

LOADERS = {
    "files": ("files:Files", "CSV, TSV, xlsx, xls, Parquet and JSON; gzip, zip and folders"),
    "frame": ("frames:Frame", "Polars and pandas frames"),
    "duckdb": ("databases:DuckDbFile", "A query on a DuckDB file"),
    "sqlite": ("databases:SqliteFile", "A query on a SQLite file"),
    "postgresql": ("databases:Postgres", "A query on a PostgreSQL server, as postgresql://..."),
    "s3": ("s3:S3", "Files in an S3 bucket, as s3://..."),
    "public": ("public:Public", "MovieLens and Online Retail, downloaded as public:NAME"),
    "synthetic": ("synthetic:Synthetic", "Seeded data of any size, with planted structure"),
}
PRESETS = {
    "shopify": ("exports:SHOPIFY", "Shopify's order export"),
    "goodreads-export": ("exports:GOODREADS_EXPORT", "One person's Goodreads library"),
    "letterboxd": ("exports:LETTERBOXD", "One person's Letterboxd ratings or diary"),
    "letterboxd-watched": ("exports:LETTERBOXD_WATCHED", "One person's watched films"),
    "amazon-2023": ("exports:AMAZON_2023", "Amazon reviews of 2023"),
    "goodreads": ("datasets:GOODREADS", "The Goodreads ratings on Kaggle"),
    "online-retail": ("datasets:ONLINE_RETAIL", "UCI Online Retail I and II"),
    "movielens": ("datasets:MOVIELENS", "MovieLens of any size, with its movies and users"),
    "book-crossing": ("datasets:BOOK_CROSSING", "Book-Crossing"),
    "tmall-15": ("datasets:TMALL_15", "The Tmall log of IJCAI-15"),
    "tmall-16": ("datasets:TMALL_16", "The Tmall log of IJCAI-16"),
    "tmall-2014": ("datasets:TMALL_2014", "The Tmall brand log of 2014"),
    "taobao": ("datasets:TAOBAO", "Taobao user behavior"),
    "recbole": ("datasets:RECBOLE", "RecBole's .inter, .item and .user files"),
}


@hookimpl
def recfw_loaders() -> list[Spec]:
    return _specs(LOADERS)


@hookimpl
def recfw_presets() -> list[Spec]:
    return _specs(PRESETS)


def _specs(table: dict[str, tuple[str, str]]) -> list[Spec]:
    return [Spec(name, f"{__name__}.{home}", summary) for name, (home, summary) in table.items()]
