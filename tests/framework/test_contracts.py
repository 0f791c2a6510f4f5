import pytest

import fakes
import recfw
from recfw.testing import BrokenContract, check_plugin, contract_failures

SMALL = {
    "reproduce-hdbscan-rsvd": {"largest": 4},
    "reproduce-retail": {"folds": 1},
    "rbm": {"epochs": 3},
}


@pytest.mark.parametrize("name", [plugin.name for plugin in recfw.registry().all()])
def test_every_plugin_keeps_the_contract(name):
    assert list(contract_failures(name, SMALL.get(name))) == []


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        (fakes.WrongShape, "Return the shape"),
        (fakes.BatchDependent, "changes with its batch"),
        (fakes.Unseeded, "context.seed"),
        (fakes.Forgetful, "end in an underscore"),
        (fakes.ByIndex, "newcomers"),
        (fakes.Opaque, "state\\(\\) and restore"),
        (fakes.Vandal, "Copy it"),
    ],
)
def test_the_usual_mistakes_are_named(install, kind, advice):
    install("ranker", "faulty", kind)
    with pytest.raises(BrokenContract, match=advice):
        check_plugin("faulty")
