"""Each way in which torch multiplies by a weight, against torch itself."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, rnn

import tqnn
from tests.hosting.architectures import run
from tests.models.modules import Custom

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def whole(outputs):
    return outputs


def assert_hosted(model, X, select=whole, matrices=None):
    """All matrices are spins, which at a huge spin give the model back, and at a small one not."""
    model = model.double().eval()
    q, expected = tqnn.quantize(model, X, 1e12, select=select), run(model, X, select)
    names = {name for name, p in model.named_parameters() if p.ndim > 1}
    assert set(q.coverage.spins) == (matrices or names)
    np.testing.assert_allclose(run(q.classical_limit(), X, select), expected, atol=1e-9)
    for method in ("exact", "semiclassical"):
        shot = q.sample(X, 1, method=method)[0]
        np.testing.assert_allclose(shot.reshape(expected.shape), expected, atol=1e-3)
    coarse = run(q.at_spin(0.5).classical_limit(), X, select)
    assert np.abs(coarse - expected).max() > 1e-3
    return q


def data(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "call",
    [
        lambda w, x: F.linear(x, w),
        lambda w, x: F.linear(input=x, weight=w, bias=x[:, :, :3]),
        lambda w, x: x @ w.T,
        lambda w, x: w @ x.mT,
        lambda w, x: x.matmul(w.t().contiguous()),
        lambda w, x: x @ (w * (w > -0.5)).T,
        lambda w, x: torch.addmm(x[:, 0, :3], x[:, 1], w.T, beta=2, alpha=3),
        lambda w, x: torch.bmm(x, w.T.expand(len(x), 4, 3)),
        lambda w, x: torch.inner(x, w),
        lambda w, x: torch.einsum("btd,nd->bnt", x, w),
        lambda w, x: torch.einsum("...d,nd", x, w),
        lambda w, x: torch.einsum("bgd,gnd->bgn", x[:, :2, :3], w.view(2, 2, 3)),
        lambda w, x: torch.tensordot(x, w, dims=([2], [1])),
        lambda w, x: x @ w[:1].T + (x @ w[1:].T).sum(-1, keepdim=True),
        lambda w, x: (x @ w.T).tanh() @ w,
        lambda w, x: F.conv1d(x.mT, w[:, :, None]),
    ],
)
def test_a_linear_map_is_found_however_it_is_called(call):
    model = Custom(lambda m, x: call(m.w, x))
    model.w = nn.Parameter(torch.randn(3, 4))
    assert_hosted(model, data(7, 5, 4))


def test_random_convolutions_are_torchs():
    random = np.random.default_rng(0)
    for axes, transposed in np.ndindex(3, 2):
        for _ in range(4):
            size, stride, dilation = (tuple(random.integers(1, n, axes + 1)) for n in (4, 4, 3))
            options = {"dilation": dilation, "groups": 2 ** int(random.integers(3))}
            options["padding"] = tuple(random.integers(n // 2 + 1) for n in size)
            if transposed:
                options["output_padding"] = tuple(map(random.integers, stride))
            else:
                options["padding_mode"] = random.choice(["zeros", "reflect", "circular"])
            kind = getattr(nn, f"Conv{'Transpose' * transposed}{axes + 1}d")
            # Far from 0, the sources have pivots, and padding lies outside their ranges.
            X = data(4, 8, *(5, 6, 5)[: axes + 1]) + random.choice([0, 20])
            assert_hosted(kind(8, 4, size, stride, **options), X)
    assert_hosted(nn.Conv1d(2, 3, 4, padding="same"), data(4, 2, 6))


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: nn.LSTM(3, 5, 2, proj_size=2, **options),
        lambda **options: nn.GRU(3, 5, 2, bias=False, **options),
        lambda **options: nn.GRU(3, 5, **options),
        lambda **options: nn.RNN(3, 5, nonlinearity="relu", **options),
    ],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_a_recurrence_has_one_layer_for_each_matrix(make):
    model = make(batch_first=True, bidirectional=True)
    q = assert_hosted(model, data(7, 4, 3), lambda outputs: outputs[0])
    assert len(q.spins) == sum(p.ndim > 1 for p in model.parameters())


def test_sequences_may_come_first_or_be_packed():
    model, X = nn.GRU(3, 5).double(), data(4, 7, 3)
    shot = tqnn.quantize(model, X, 1e12, select=0).sample(X, 1)[0]
    np.testing.assert_allclose(shot.swapaxes(0, 1), run(model, X, lambda o: o[0]), atol=1e-4)

    class Packed(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(3, 5, bidirectional=True)

        def forward(self, x, lengths):
            packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            return self.lstm(packed)[1][0].transpose(0, 1)

    assert_hosted(Packed(), (data(5, 4, 3), torch.tensor([2, 4, 1, 3, 4])))


@pytest.mark.parametrize("kind", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(kind):
    def twice(m, x):
        state = m.cell(x, m.cell(x))
        return state[0] if isinstance(state, tuple) else state

    assert_hosted(Custom(twice, cell=kind(3, 4)), data(7, 3))


@pytest.mark.parametrize("options", [{}, {"kdim": 3, "vdim": 3}, {"bias": False}])
def test_attention_with_masks(options):
    memory = data(7, 6, options.get("kdim", 4))
    X = {
        "query": data(7, 5, 4),
        "key": memory,
        "value": memory + 1,
        "key_padding_mask": torch.arange(6) > torch.arange(7)[:, None] + 1,
        "attn_mask": torch.ones(5, 6, dtype=torch.bool).triu(2),
        "need_weights": False,
    }
    model = nn.MultiheadAttention(4, 2, batch_first=True, **options)
    assert_hosted(model, X, lambda outputs: outputs[0])


def test_two_inputs_and_a_normalised_weight():
    assert_hosted(nn.Bilinear(3, 4, 2), (data(7, 3), data(7, 4)))
    assert_hosted(parametrizations.weight_norm(nn.Conv1d(2, 3, 2)), data(7, 2, 4))


def test_a_table_that_is_also_used_as_a_matrix_stays_exact_as_a_table():
    model = Custom(lambda m, x: m.table(x) @ m.table.weight.T, table=nn.Embedding(6, 4))
    X = torch.arange(6).repeat(2, 1).T
    q = assert_hosted(model, X)
    assert "spins as a matrix, and also a table" in q.coverage.classical["table.weight"]
    coarse = q.at_spin(0.5)
    found = np.linalg.lstsq(model.table(X[:, 0]).detach(), run(coarse.classical_limit(), X)[:, 0])
    assert np.array_equal(np.abs(found[0].T) > 1e-9, coarse.spins[0] != 0)


def test_an_expert_that_no_row_reached_is_reported_and_warned_of():
    def route(m, x):
        out, high = x.new_zeros(len(x), 2), x[:, 0] > 5
        out[~high] = m.usual(x[~high])
        if high.any():
            out[high] = m.rare(x[high])
        return out

    model, X = Custom(route, usual=nn.Linear(3, 2), rare=nn.Linear(3, 2)), data(9, 3)
    q = assert_hosted(model, X, matrices={"usual.weight"})
    assert q.coverage.classical["rare.weight"] == "the model does not use it on X"
    with pytest.warns(UserWarning, match=r"rare\.weight .* stays classical"):
        q.sample(X + 10, 1)


def test_a_product_may_be_written_into_a_tensor():
    def forward(m, x):
        torch.mm(x, m.fc.weight, out=(result := torch.zeros(len(x), 4)))
        return result.cos()

    model, X = Custom(forward, fc=nn.Linear(4, 3)), torch.randn(6, 3)
    q = tqnn.quantize(model, X, 1e11)
    np.testing.assert_allclose(q.sample(X, 1)[0], run(model, X), atol=1e-4)
    assert q.coverage.spins == ("fc.weight",)
