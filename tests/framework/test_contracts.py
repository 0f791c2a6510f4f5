import numpy as np
import pytest

import fakes
import recfw
from recfw.plugins.options import create
from recfw.roles.capabilities import OPTIONAL_MEMBERS
from recfw.testing import BrokenContract, check_plugin, contract_failures, contracts, optional
from recfw.toolkit import pair_matrix
from recfw_hdbscan_rsvd.rsvd import Rsvd
from recfw_loaders.files import Files
from recfw_loaders.preset import Preset
from recfw_metrics.ranking import Recall
from recfw_neighbors.similarities import Cosine

BRIEF = {"epochs": 1, "rank": 8, "patience": 0}
SMALL = {
    "auto": {"effort": "quick"},
    "autoencoder": BRIEF | {"layers": (16,)},
    "bayes-fm": {"epochs": 6, "rank": 4},
    "deep-hybrid": {"epochs": 1},
    "engagement": {"trees": 5, "folds": 1},
    "mult-vae": BRIEF | {"hidden": 16},
    "rbm": BRIEF,
    "reproduce-content-rbm": {"epochs": 1, "sweep": (1,)},
    "reproduce-engagement": {"epochs": 1, "trees": 5},
    "reproduce-hdbscan-rsvd": {"largest": 4},
    "reproduce-retail": {"folds": 1},
    "reproduce-scsba": {"epochs": 1},
    "rerank": {"trees": 5},
    "sasrec": {"epochs": 1, "rank": 8},
    **dict.fromkeys(["core", "lstm", "scsba", "transformer"], BRIEF),
    **dict.fromkeys(["bert4rec", "gru4rec", "lightgcn"], BRIEF),
}
# These get one kind of data. Their parts, or `sasrec` with the same trainer, get both; and nothing
# is rated twice.
ON_PURCHASES = {"bert4rec", "core", "gru4rec", "lstm", "scsba", "transformer", "due", "engagement"}
ON_FEW_USERS = {
    "auto",
    "deep-hybrid",
    "reproduce-engagement",
    "reproduce-retail",
    "reproduce-scsba",
    "rerank",
}


@pytest.mark.parametrize("name", sorted({plugin.name for plugin in recfw.registry().all()}))
def test_every_plugin_keeps_the_contract(name, monkeypatch):
    monkeypatch.setattr("recfw.toolkit.neural.sequence_trainer.MIN_STEPS", 3)
    # The networks that a plugin creates are small too.
    monkeypatch.setattr(
        recfw, "create", lambda n, own=None: create(n, SMALL.get(n, {}) | (own or {}))
    )
    if name in ON_PURCHASES | ON_FEW_USERS:
        data = contracts.sample("purchases")
        data = data.select_users(data.users.ids[-70:]) if name in ON_FEW_USERS else data
        monkeypatch.setattr(contracts, "_samples_for", lambda _: [data])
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


def test_every_optional_member_has_a_rule():
    assert optional.RULES.keys() == OPTIONAL_MEMBERS.keys()


def nothing(*arguments):
    pass


def credit_item_zero(self, queries, pairs):
    rows = np.arange(len(pairs))
    return pair_matrix(rows, 0 * rows, rows + 1, (len(pairs), queries.n_items))


def worst_first(self, queries, n, allowed):
    worst = np.argsort(self.counts_)[:n]
    return fakes.SparseRow(dict(zip(worst, self.counts_[worst], strict=True))).score(queries)


def leaking_split(self, data, settings):
    return [recfw.Split(data, data.take(data.user == 0))]


@pytest.mark.parametrize(
    ("role", "base", "members", "advice"),
    [
        ("ranker", fakes.Fresh, {"needs": "timestamp"}, "needs must be a tuple"),
        ("ranker", fakes.Fresh, {"uses": ("reducers",)}, "uses must be a tuple"),
        ("ranker", fakes.Fresh, {"wraps": True}, "ignores context.parts"),
        ("ranker", fakes.Fresh, {"top_n": worst_first}, "ranks highest"),
        ("ranker", fakes.Fresh, {"score_pairs": lambda s, q, p: p.item}, "what score gives"),
        (
            "ranker",
            fakes.Fresh,
            {"predict": lambda s, q, p: np.full(len(p), len(q))},
            "estimate changes",
        ),
        ("ranker", fakes.Fresh, {"can_predict": nothing}, "True or False"),
        ("ranker", fakes.Fresh, {"explain": credit_item_zero}, "not in the history"),
        ("ranker", fakes.Fresh, {"update": nothing}, "updates to new ids"),
        (
            "ranker",
            fakes.Fresh,
            {"routes": lambda s, q: [(fakes.Fixed((1,) * q.n_items), np.arange(len(q)))]},
            "rankers in routes",
        ),
        ("ranker", fakes.Fresh, {"user_segments": lambda s: (1, 2)}, "two arrays"),
        ("ranker", fakes.Fresh, {"work": lambda s, data: 1}, "static method"),
        ("ranker", fakes.Fresh, {"serving_work": staticmethod(nothing)}, "return seconds"),
        ("ranker", fakes.Fresh, {"suits": staticmethod(nothing)}, "True or False"),
        ("ranker", fakes.Fresh, {"work_option": "epoks"}, "must name an option"),
        ("ranker", fakes.Fresh, {"state_version": "2"}, "whole number"),
        ("ranker", fakes.Fresh, {"migrate": staticmethod(nothing)}, "never called"),
        ("ranker", fakes.Fresh, {"state": nothing}, "both state and restore"),
        ("similarity", Cosine, {"directions": lambda s, vectors: vectors}, "dot products"),
        ("reducer", Rsvd, {"initial_centers": lambda s: np.zeros((2, 1))}, "as wide as"),
        ("segmenter", fakes.ByFirstItem, {"segment_names": ("one",)}, "name for each"),
        ("evaluator", Recall, {"input_kind": "ratings"}, "Set input_kind"),
        ("evaluator", Recall, {"overall": Recall.measure}, "one finite number"),
        ("loader", Files, {"paths": lambda s, source: source}, "list of the Paths"),
        ("splitter", fakes.EveryNth, {"split": leaking_split}, "two sides"),
    ],
)
def test_a_faulty_optional_member_is_named(install, monkeypatch, role, base, members, advice):
    kind = type("Faulty", (base,), members | {"__module__": "fakes"})
    monkeypatch.setattr(fakes, "Faulty", kind, raising=False)
    install(role, "faulty", kind)
    with pytest.raises(BrokenContract, match=advice):
        check_plugin("faulty")


@pytest.mark.parametrize("kind", [fakes.FromPairs, fakes.Counting, fakes.Translated, fakes.Plain])
def test_sound_optional_members_pass(install, kind):
    install("ranker", "sound", kind)
    assert list(contract_failures("sound")) == []


def test_a_faulty_preset_is_named(install, monkeypatch):
    monkeypatch.setattr(fakes, "LAYOUT", Preset(signature=("Kunde",), columns={"usr": "Kunde"}))
    install("preset", "till", None, "fakes:LAYOUT")
    with pytest.raises(BrokenContract, match="did you mean 'user'"):
        check_plugin("till")
