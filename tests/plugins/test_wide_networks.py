"""Networks that train on a sample of a wide catalog's items."""

import numpy as np
import pytest
import torch

from recfw.toolkit.neural import ItemSample, item_sample
from recfw.toolkit.neural.optimizer import LazyAdamW
from samples import ndcg, synthetic


@pytest.fixture(autouse=True)
def wide(monkeypatch):
    monkeypatch.setattr(item_sample, "MAX_WHOLE_ITEMS", 10)
    monkeypatch.setattr(item_sample, "OTHER_ITEMS", 20)


def test_a_sum_over_the_sample_is_unbiased():
    random, values, own = np.random.default_rng(0), np.arange(100.0), np.array([99, 3, 99])
    samples = [ItemSample.around(own, 100, random) for _ in range(2_000)]
    assert all({3, 99} <= set(sample.items) and len(sample.items) <= 22 for sample in samples)
    sums = [values[sample.items] @ sample.counts for sample in samples]
    assert np.mean(sums) == pytest.approx(values.sum(), rel=0.01)


def test_a_rare_row_goes_about_as_far_as_under_adam():
    def trained(kind, is_sparse):
        table = torch.nn.Parameter(torch.ones(2, 1))
        optimizer = kind([table], 0.01, betas=(0.9, 0.98), weight_decay=0.05)
        for step in range(1, 461):
            rows = torch.tensor([0, 1] if step % 100 == 0 else [0])
            optimizer.zero_grad()
            torch.nn.functional.embedding(rows, table, sparse=is_sparse).sum().backward()
            optimizer.step()
        return 1 - table.detach().numpy()

    assert trained(LazyAdamW, True) == pytest.approx(trained(torch.optim.AdamW, False), rel=0.12)


@pytest.mark.parametrize(
    "plugins", ["autoencoder(layers=[32],rank=8,epochs=6)", "rbm(epochs=6,batch_size=20)"]
)
def test_planted_tastes_are_found(plugins):
    assert ndcg(plugins, synthetic()) > 1.4
