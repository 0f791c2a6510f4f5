"""Real exports and data sets, rebuilt with invented rows, are read right or by an offered reading."""

from importlib import import_module
from pathlib import Path

import pytest

import recfw
from layouts.truth import LAYOUTS
from samples import counts, revenue

for path in sorted(Path(__file__).parent.glob("batch_*.py")):
    import_module(f"layouts.{path.stem}")

# These are not read right. Each must stop, or give a warning with these words.
GAPS = {
    "base_japan": "--encoding",
    "bigcommerce": "no item column",
    "dacon_online_sales": "look like money",
    "food_com": "--unrated 0",
    "fuzzy_factory": "order_item_refunds.csv",
    "grupo_bimbo": "look like money",
    "mercado_libre": "whose user is blank",
    "minne": "--encoding",
    "paypal_germany": "no user column",
    "sakila": "rental.csv",
    "trivago": "no item column",
    "yandex_metrica": "look like money",
}
pytestmark = pytest.mark.filterwarnings("ignore::recfw.RecfwWarning")


def is_right(data, expected):
    found = dict(zip(("events", "users", "items"), counts(data), strict=True))
    found["revenue"] = pytest.approx(revenue(data), abs=0.06) if "price" in data.events else None
    found["first_day"] = str(data.timestamp[0])[:10] if "timestamp" in data.events else None
    found["ratings"] = data.scale if data.has_ratings else None
    return all(found[figure] == value for figure, value in expected.items())


@pytest.mark.parametrize("name", sorted(LAYOUTS.keys() - GAPS.keys()))
def test_a_layout_is_read_right(name, tmp_path):
    source, expected = LAYOUTS[name](tmp_path)
    try:
        readings = [recfw.load(source)]
    except recfw.AmbiguousReading as error:
        readings = (recfw.load(source, **reading) for reading in error.readings.copy())
    assert any(is_right(data, expected) for data in readings)


@pytest.mark.parametrize("name", GAPS)
def test_a_layout_that_is_not_read_right_says_so(name, tmp_path):
    try:
        said = " ".join(recfw.load(LAYOUTS[name](tmp_path)[0]).ledger.warnings)
    except recfw.RecfwError as error:
        said = str(error)
    assert GAPS[name] in said
