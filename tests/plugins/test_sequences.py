from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

import recfw
from recfw import Pipeline, RecfwError
from recfw.toolkit import visit_starts
from recfw.toolkit.behavior import behaviors
from recfw.toolkit.neural import Dropout, losses
from recfw.toolkit.neural.windows import Windows
from recfw_scsba.network import Parts
from samples import events, frame, synthetic

SMALL = {"rank": 16, "epochs": 4, "learning_rate": 0.02}


def walks(shuffled=False):
    """Each step goes to the next item of a ring, or now and then anywhere."""
    random = np.random.default_rng(0)
    steps = np.where(random.random((150, 10)) < 0.85, 1, random.integers(50, size=(150, 10)))
    items = (random.integers(50, size=(150, 1)) + steps.cumsum(axis=1)).ravel() % 50
    items = random.permutation(items) if shuffled else items
    return recfw.load(pl.DataFrame({"user": np.arange(1500) // 10, "item": items}))


def hit_rate(name, data, repeats=False, **options):
    pipeline = Pipeline(
        name, {f"{name}.{k}": v for k, v in options.items()}, goal="next", repeats=repeats
    )
    return recfw.evaluate(pipeline, data, k=3, metrics=["hit-rate"]).metrics[name]["hit_rate@3"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sasrec", SMALL),
        ("sasrec", SMALL | {"loss": "sampled"}),
        ("sasrec", SMALL | {"published": True, "epochs": 8}),
        ("gru4rec", SMALL),
        (
            "bert4rec",
            {"rank": 32, "layers": 1, "epochs": 40, "learning_rate": 0.005, "patience": 0},
        ),
        ("lstm", SMALL),
        ("transformer", SMALL),
        ("scsba", SMALL),
        ("scsba", SMALL | {"loss": "pairwise", "pool": 0.3, "epochs": 8}),
        ("transitions", {}),
    ],
)
def test_a_planted_order_is_found_and_only_then(name, options):
    assert hit_rate(name, walks(), **options) > 0.45
    assert hit_rate(name, walks(shuffled=True), **options) < 0.15  # chance is 0.07


def test_the_repeat_head_finds_the_item_from_two_steps_back():
    pairs = np.random.default_rng(0).integers(2000, size=(300, 2))
    data = recfw.load(
        pl.DataFrame({"user": np.arange(1800) // 6, "item": np.tile(pairs, 3).ravel()})
    )
    pipeline = Pipeline(
        "scsba", {f"scsba.{k}": v for k, v in SMALL.items()}, goal="next", repeats=True
    )
    first, second = data.items.ids[:2]
    history = frame(f"new,{first} new,{second} new,{first} new,{second}")
    assert pipeline.fit(data).recommend(history=history, k=2)["item"].to_list() == [first, second]


def test_every_switch_of_scsba_changes_the_network():
    def scores(**switches):
        options = {
            f"scsba.{k}": v for k, v in ({"rank": 8, "epochs": 1, "patience": 0} | switches).items()
        }
        data = synthetic("purchases", users=30)
        return Pipeline("scsba", options).fit(data).ranker.score(data.queries()).toarray()

    whole = scores()
    for switch in recfw.declared_options(Parts):
        assert not np.allclose(scores(**{switch: 0}), whole, atol=1e-5, equal_nan=True), switch


def test_the_chunked_softmax_has_the_plain_loss_and_gradients(monkeypatch):
    monkeypatch.setattr(losses, "CHUNK_CELLS", 1)
    torch.manual_seed(0)
    inputs = torch.randn(150, 4, requires_grad=True), torch.randn(9, 4, requires_grad=True)
    targets = torch.randint(9, (150,))
    ours = losses.full_softmax(*inputs, targets)
    plain = torch.nn.functional.cross_entropy(inputs[0] @ inputs[1].T, targets)
    assert ours.item() == pytest.approx(plain.item(), rel=1e-5)
    for own, theirs in zip(
        torch.autograd.grad(3 * ours, inputs), torch.autograd.grad(3 * plain, inputs), strict=True
    ):
        assert torch.allclose(own, theirs, atol=1e-5)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(8, 5001))
    assert ((dropped == 0).float().mean().item(), dropped.mean().item()) == pytest.approx(
        (0.25, 1), abs=0.01
    )


@pytest.mark.parametrize("seed", range(3))
def test_windows_cover_each_event_once(seed):
    queries = synthetic().queries()
    starts, ends = Windows(queries, "cpu").training_windows(
        queries.offsets[1:], 7, 100, np.random.default_rng(seed)
    )
    assert sorted(
        np.concatenate([np.arange(*window) for window in zip(starts, ends, strict=True)])
    ) == list(range(len(queries.events)))
    assert (ends - starts).max() == 7 and (queries.row[starts] == queries.row[ends - 1]).all()


def test_visits_and_behavior_depend_on_the_past_alone():
    data = events(
        "u,a,2024-01-01T10:00 u,b,2024-01-01T10:20 u,a,2024-01-01T11:00 v,a,2024-01-01T11:01",
        "user,item,date",
    )
    assert visit_starts(data.queries()).tolist() == [True, False, True, True]
    assert (behaviors(data.queries())[:2] == behaviors(data.take(np.arange(4) < 2).queries())).all()


def test_training_stops_early_and_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    options = {"sasrec.rank": 8, "sasrec.epochs": 50, "sasrec.patience": 1}
    curves = Pipeline("sasrec", options, goal="next").fit(walks(shuffled=True)).metadata["curves"]
    assert 2 <= len(curves["sasrec.loss"]) == len(curves["sasrec.validation"]) < 20
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_asking_for_a_missing_device_is_a_plain_error():
    with pytest.raises(RecfwError, match="no CUDA device"):
        Pipeline("lstm", device="cuda").fit(walks())


@pytest.mark.parametrize(("version", "cause"), [(2, "Missing key"), (3, "no migration")])
def test_a_renamed_layer_is_refused_when_the_model_is_loaded(monkeypatch, version, cause):
    recfw.Pipeline("lstm", {"lstm.epochs": 1, "lstm.rank": 8}).fit(synthetic()).save("model")
    monkeypatch.setattr("recfw_engagement.sequences.Lstm.state_version", version)
    manifest = Path("model/manifest.json")
    manifest.write_text(manifest.read_text().replace("lstm.weight_ih", "rnn.weight_ih"))
    with pytest.raises(recfw.RecfwError, match=f"'lstm' was saved by .*{cause}"):
        recfw.load_model("model")
