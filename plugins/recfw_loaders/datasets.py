"""The layouts of public research data sets."""

import polars as pl

from recfw_loaders.preset import File, Preset

GOODREADS = Preset(
    signature=("ID", "Name", "Rating"),
    columns={"user": "ID", "item": "Name", "title": "Name"},
    values={
        "rating": {
            "did not like it": "1",
            "it was ok": "2",
            "liked it": "3",
            "really liked it": "4",
            "it was amazing": "5",
        }
    },
    drop={"placeholder": pl.col("rating").cast(pl.String).str.contains("(?i)have any rating")},
    caseless=("item",),
)

# A cancellation (an invoice that starts with C) has a negative quantity, and so is a return.
ONLINE_RETAIL = Preset(signature=("StockCode", "InvoiceDate"), paid_only=True)

_GENRE_NAMES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_GENRES = _GENRE_NAMES.split()
_FLAGS = [f"genre_{number}" for number in range(len(_GENRES))]
_FLAGGED = [pl.when(pl.col(f) == "1").then(pl.lit(g)) for f, g in zip(_FLAGS, _GENRES, strict=True)]
_YEAR = {"year": pl.col("title").str.extract(r"\((\d{4})\)[^()]*(\(V\))?$")}
_RATINGS = ("user", "item", "rating", "timestamp")

MOVIELENS = Preset(
    signature=("userId", "movieId", "rating"),
    cells=dict(zip(_RATINGS, (r"\d+", r"\d+", r"[0-5]([.,]\d)?", r"\d{9,10}"), strict=True)),
    files={
        "u.data": File("events"),
        "u.item": File(
            "items",
            ("item", "title", "released", "video", "url", *_FLAGS),
            derive={**_YEAR, "genres": pl.concat_str(_FLAGGED, separator="|", ignore_nulls=True)},
            omit=("released", "video", "url", *_FLAGS),
        ),
        "u.user": File("users", ("user", "age", "gender", "occupation", "zip")),
        "ratings.dat": File("events"),
        "movies.dat": File("items", ("item", "title", "genres"), derive=_YEAR),
        "users.dat": File("users", ("user", "gender", "age", "occupation", "zip")),
        "ratings.csv": File("events"),
        "movies.csv": File("items", derive=_YEAR),
    },
)

BOOK_CROSSING = Preset(
    signature=("User-ID", "ISBN", "Book-Rating"),
    columns={"rating": "Book-Rating"},
    values={"rating": {"0": None}},
    files={
        "bx-book-ratings.csv": File("events"),
        "bx-books.csv": File("items", omit=("image_url_s", "image_url_m", "image_url_l")),
        "bx-users.csv": File("users"),
    },
)

TMALL_15 = Preset(
    signature=("user_id", "item_id", "time_stamp", "action_type"),
    columns={"timestamp": pl.col("timestamp").cast(pl.String).str.strip_chars().str.zfill(4)},
    values={"event": {"0": "click", "1": "cart", "2": "buy", "3": "favorite"}},
    date_format="%m%d",
    year=2014,
)

TMALL_16 = Preset(
    signature=("use_ID", "ite_ID", "act_ID"),
    columns={
        "user": "use_ID",
        "item": "ite_ID",
        "seller": "sel_ID",
        "category": "cat_ID",
        "event": "act_ID",
    },
    values={"event": {"0": "click", "1": "buy"}},
)

TMALL_2014 = Preset(
    signature=("user_id", "brand_id", "type", "visit_datetime"),
    columns={"item": "brand_id", "event": "type", "timestamp": "visit_datetime"},
    values={"event": {"0": "click", "1": "buy", "2": "favorite", "3": "cart"}},
    date_format="%m-%d",
    year=2014,
)

TAOBAO = Preset(
    cells={
        "user": r"\d+",
        "item": r"\d+",
        "category": r"\d+",
        "event": "pv|cart|fav|buy",
        "timestamp": r"-?\d+",
    }
)

RECBOLE = Preset(
    files={"*.inter": File("events"), "*.item": File("items"), "*.user": File("users")}
)
