"""Our side. Its clock starts at the events, so it includes building the matrices."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import polars as pl
from matrices import LENGTH, asked_users
from runner import main

import recfw


@cache
def load(path):
    """The rivals that estimate ratings make no use of times, so neither may we."""
    events = pl.read_parquet(path)
    return recfw.load(events.drop("timestamp", strict=False) if "rating" in events else events)


def fit(folder, plugins, goal, **options):
    """For ratings the estimates are timed too, since some models do their work only then."""
    data, name = load(folder / "train.parquet"), plugins.rpartition(",")[2]
    options = {key if "." in key else f"{name}.{key}": value for key, value in options.items()}
    pipeline = recfw.Pipeline(plugins, options, goal=goal)

    def work():
        # A copy has no cached matrices. The rivals' networks train in float32, so ours do too.
        with patch("torch.cpu.get_capabilities", dict):
            model = pipeline.fit(replace(data))
        if goal == "rating":
            return model.predict(pl.read_parquet(folder / "pairs.parquet")).to_pandas
        return lambda: model.recommend(asked_users(folder).tolist(), k=LENGTH).to_pandas()

    return work


def lists(folder, plugins, length, **options):
    """From ids to a frame of ids, where the rivals end with bare indices."""
    options = {f"{plugins}.{key}": value for key, value in options.items()}
    model = recfw.Pipeline(plugins, options).fit(load(folder / "train.parquet"))
    return lambda: model.recommend(k=length).to_pandas


if __name__ == "__main__":
    main({"fit": fit, "lists": lists})
