import tracemalloc

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import tqnn
from tests.hosting.architectures import build, run
from tests.support import random_model
from tqnn.neural import unwrap


def ranges(q, layer=0):
    units = unwrap(q).calibrations[layer]
    return units.low, units.low + 2 * units.half_range


@pytest.fixture(params=[None, lambda outputs: outputs], ids=["imported", "hosted"])
def select(request):
    return request.param


@pytest.fixture
def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2)).double()


def test_clip_leaves_that_share_out_at_each_end(mlp, select):
    X = np.random.default_rng(0).standard_t(3, (1000, 3))
    q = tqnn.quantize(mlp, X, clip=0.02, select=select)
    np.testing.assert_allclose(ranges(q), np.sort(X, axis=0)[[20, -21]])
    assert q.clipped(X) == pytest.approx([0.04, 0.04])


def test_headroom_widens_each_range_about_its_centre(mlp, select):
    X = np.random.default_rng(0).normal(size=(30, 3))
    plain, wide = (tqnn.quantize(mlp, X, headroom=h, select=select) for h in (0, 0.5))
    for layer in (0, 1):
        (low, high), (lower, higher) = ranges(plain, layer), ranges(wide, layer)
        np.testing.assert_allclose([low - lower, higher - high], [(high - low) / 4] * 2)
    assert wide.clipped(1.2 * X)[0] == 0 < plain.clipped(1.2 * X)[0]


def test_a_stream_gets_its_quantiles_in_bounded_memory():
    model, _ = random_model((64, 2))

    def stream(count):
        return (np.random.default_rng(k).normal(size=(4096, 64)) for k in range(count))

    peaks = []
    for count in (8, 64):
        tracemalloc.start()
        q = tqnn.quantize(model, stream(count), clip=0.01)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    X = np.concatenate(list(stream(64)))
    assert peaks[1] < min(2.5 * peaks[0], X.nbytes / 2)  # It grows as the logarithm.
    low, high = ranges(q)
    np.testing.assert_allclose([(low > X).mean(axis=0), (high < X).mean(axis=0)], 0.01, rtol=0.01)


def test_a_loader_is_read_once_and_gives_the_calibration_of_its_rows(mlp, select):
    class Counting(TensorDataset):
        reads = 0

        def __getitem__(self, index):
            self.reads += 1
            return super().__getitem__(index)

    X = torch.randn(33, 3, dtype=torch.float64)
    loader = DataLoader(data := Counting(X, torch.arange(33) % 2), batch_size=8)
    found, expected = (tqnn.quantize(mlp, rows, select=select) for rows in (loader, X))
    assert data.reads == 33
    assert all(map(np.array_equal, found.spins, expected.spins))
    assert np.array_equal(found.sample(loader, 2), found.sample(X, 2))


def test_batches_of_text_may_differ_in_length():
    model, X = build("GPT-2")
    batches = [{"input_ids": X["input_ids"][:, :n], "labels": torch.zeros(8)} for n in (3, 6)]
    q = tqnn.quantize(model, iter(batches), 1e12, select=lambda outputs: outputs.logits[:, -1])
    expected = np.vstack([run(model, {"input_ids": b["input_ids"]})[:, -1] for b in batches])
    np.testing.assert_allclose(q.sample(batches, 1)[0], expected, atol=1e-3)
    with pytest.raises(ValueError, match="pad all rows to one length"):
        tqnn.quantize(model, batches).sample(batches, 1)


def test_each_layer_may_have_its_own_spin(mlp, select):
    X = np.random.default_rng(0).normal(size=(30, 3))
    q = tqnn.quantize(mlp, X, [1.5, 40], select=select)
    assert q.spin == (1.5, 40)
    assert repr(q).endswith("at spins 1.5 to 40>")
    for layer, spin in enumerate(q.spin):
        assert np.array_equal(q.spins[layer], q.at_spin(spin).spins[layer])
    # With the first layer all but classical, the noise is that of the second alone.
    shots = q.at_spin([1e12, 4]).sample(X[:1], 4000)[:, 0, 1]
    alone = q.at_spin(4).neuron(1, 1).distribution(mlp[:2](torch.tensor(X[0])).detach())
    assert shots.std() == pytest.approx(alone.std, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spin": [1, 2, 3]}, "3 numbers, but the model has 2 layers"),
        ({"spin": [1, -2]}, "spin"),
        ({"clip": 0.5}, "below 0.5"),
        ({"clip": -0.1}, "clip"),
        ({"headroom": -1}, "headroom must be one number"),
        ({"headroom": np.nan}, "headroom"),
        ({"select": "logits"}, "select fails on the model's output, a Tensor"),
        ({"select": lambda out: out.sum()}, "no row for each"),
        ({"X": iter([])}, "X is empty"),
        ({"X": ["a film", "a book"]}, "tokenizer"),
        ({"X": [[1, 2, 3], [1, 2]]}, "different lengths"),
        ({"X": {"input": np.array([[1, 2, 3], [1, 2]], object)}}, "different lengths"),
        ({"X": {"input_ids": np.eye(3)}}, "fails on rows of shape .* as 'input_ids'"),
        ({"X": np.full((2, 3), np.nan)}, "NaN"),
    ],
)
def test_bad_input_is_named(mlp, options, message):
    with pytest.raises(ValueError, match=message):
        tqnn.quantize(mlp, **{"X": np.eye(3)} | options)
