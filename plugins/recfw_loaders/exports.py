"""The layouts of well-known exports and public data sets."""

import polars as pl

from recfw_loaders.preset import Preset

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
    drop={
        "placeholder for a user with no ratings": (pl.col("name") == "Rating")
        & pl.col("rating").cast(pl.String).str.contains("have any rating")
    },
    caseless=("item",),
)
