import pytest

import fakes
import recfw
from recfw.testing import BrokenContract, check_plugin, contract_failures

BRIEF = {"epochs": 1, "rank": 8}
SMALL = {
    "auto": {"effort": "quick"},
    "autoencoder": BRIEF | {"layers": (16,)},
    "bayes-fm": {"epochs": 6, "rank": 4},
    "deep-hybrid": {"epochs": 1},
    "engagement": {"trees": 5},
    "rbm": BRIEF,
    "reproduce-content-rbm": {"epochs": 1},
    "reproduce-engagement": {"epochs": 1, "trees": 5},
    "reproduce-hdbscan-rsvd": {"largest": 4},
    "reproduce-retail": {"folds": 1},
    "reproduce-scsba": {"epochs": 1},
    **dict.fromkeys(["lstm", "sasrec", "scsba", "transformer"], BRIEF),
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
