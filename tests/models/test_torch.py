import copy
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, prune

import tqnn
from tests.models.modules import MODELS, Custom, make, outputs
from tests.support import ACTIVATIONS, random_model

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
HUGE = 1e12


def assert_read(model, X, tolerance=1e-9):
    """At a huge spin, the limit, its export and a shot all give the model's outputs."""
    q, expected = tqnn.quantize(model, X, HUGE), outputs(model, X)
    limit = q.classical_limit()
    for found in (limit(X), outputs(limit.to_torch(torch.float64), X)):
        np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=tolerance)
    np.testing.assert_allclose(q.sample(X, 1).reshape(expected.shape), expected, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_the_classical_limit_is_the_module(name):
    model, X = make(name)
    assert_read(model.double(), X)


def test_random_windows_are_torchs():
    random, X = np.random.default_rng(0), np.random.default_rng(1).normal(size=(5, 4, 9, 11))
    for _ in range(40):
        size, stride, dilation = (tuple(random.integers(1, n, 2).tolist()) for n in (5, 4, 3))
        padding, (ceil, count) = [random.integers(n // 2 + 1) for n in size], random.random(2) < 0.5
        mode = random.choice(["zeros", "reflect", "replicate", "circular"])
        groups, pooled = 2 ** int(random.integers(3)), random.integers(1, 13, 2).tolist()
        for part in (
            nn.Conv2d(4, 8, size, stride, padding, dilation, groups, padding_mode=mode),
            nn.MaxPool2d(size, stride, padding, dilation, ceil_mode=bool(ceil)),
            nn.AvgPool2d(size, stride, padding, bool(ceil), bool(count), random.choice([None, 3])),
            (nn.AdaptiveAvgPool2d if count else nn.AdaptiveMaxPool2d)(pooled),
        ):
            assert_read(nn.Sequential(nn.Conv2d(4, 4, 1), part).double(), X)


def test_a_dense_chain_is_a_feedforward_with_exact_distributions():
    model, X = make("mlp")
    weights = [model[i].weight.detach().numpy() for i in (1, 4)]
    same = tqnn.FeedForward(weights, [model[1].bias.detach(), np.zeros(3)])
    ours, theirs = tqnn.quantize(model, torch.tensor(X, requires_grad=True)), tqnn.quantize(same, X)
    assert repr(ours.classical_limit()) == "<FeedForward: 6-6-3, relu>"
    assert np.array_equal(ours.sample(X), theirs.sample(X))
    assert np.array_equal(
        ours.distribution(X[0]).probabilities, theirs.distribution(X[0].ravel()).probabilities
    )
    assert tqnn.critical_spin(model, X) == tqnn.critical_spin(same, X)


def test_batch_norms_are_folded():
    assert repr(tqnn.quantize(*make("norms")).classical_limit()) == "<FeedForward: 4-5-2, relu>"
    model, X = make("residual")
    norm, found = model[0].norm, tqnn.quantize(model, X, HUGE).classical_limit().weights[0]
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    expected = model[0].first.weight * gain[:, None, None, None]
    np.testing.assert_allclose(found, expected.detach(), atol=1e-6)


@pytest.mark.parametrize("head", [nn.Sigmoid(), nn.LogSoftmax(1)], ids=["sigmoid", "softmax"])
def test_a_last_squashing_is_kept_and_changes_no_decision(head):
    torch.manual_seed(0)
    bare = nn.Linear(3, 1 if isinstance(head, nn.Sigmoid) else 4)
    model, X = nn.Sequential(bare, head), np.random.default_rng(0).normal(size=(50, 3))
    assert tqnn.critical_spin(model, X) == tqnn.critical_spin(bare, X) > 0.5
    q = tqnn.quantize(model, X)
    assert q.logits().distribution(X[0]).mean == tqnn.quantize(bare, X).distribution(X[0]).mean
    with pytest.raises(ValueError, match=r"logits\(\)"):
        q.distribution(X[0])


@pytest.mark.parametrize(("outputs", "head"), [(1, nn.Sigmoid()), (3, nn.Softmax(1))])
def test_a_squashing_may_come_before_the_flattening(outputs, head):
    torch.manual_seed(0)
    body, X = nn.Conv2d(1, outputs, 2), np.random.default_rng(0).normal(size=(50, 1, 2, 2))
    model = nn.Sequential(body, head, Custom(lambda _, x: x * 1.0), nn.Flatten()).double()
    assert_read(model, X)
    assert tqnn.critical_spin(model, X) == tqnn.critical_spin(body, X) > 0.5


def test_a_probability_in_another_form_gets_a_warning():
    model = Custom(lambda m, x: (1 + m.fc(x).tanh()) / 2, fc=nn.Linear(2, 1))
    with pytest.warns(UserWarning, match="positive on every row"):
        tqnn.critical_spin(model, np.eye(2))


def test_a_compiled_module_is_read_as_it_was_written():
    model, X = make("by hand")
    with torch.inference_mode():
        found = tqnn.quantize(torch.compile(model, backend="eager"), X)
    assert np.array_equal(found.sample(X, 1), tqnn.quantize(model, X).sample(X, 1))


def test_the_module_is_read_in_evaluation_mode_and_left_alone():
    model, X = make("by hand")
    model.conv = nn.Sequential(model.conv, nn.BatchNorm2d(3)).eval()
    expected, state = outputs(model, X), copy.deepcopy(model.train().state_dict())
    model.fc.eval()
    seed = torch.get_rng_state()
    limit = tqnn.quantize(model, X, HUGE).classical_limit()
    exported = pickle.loads(pickle.dumps(limit.to_torch()))
    assert [model.training, model.conv[1].training, model.fc.training] == [True, True, False]
    assert all(torch.equal(state[key], value) for key, value in model.state_dict().items())
    assert torch.equal(seed, torch.get_rng_state())
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in model.modules())
    nn.init.zeros_(model.fc.weight)
    np.testing.assert_allclose(limit(X), expected, atol=1e-5)
    np.testing.assert_allclose(outputs(exported, X), expected, atol=1e-5)


class Switching(nn.Module):
    """Its ``train(False)`` changes state of each kind, and ``train(True)`` undoes none of it."""

    def __init__(self):
        super().__init__()
        self.fc, self.head = nn.Linear(3, 3), nn.Tanh()
        self.gain, self.options = 2.0, SimpleNamespace(shifts=[1.0], signs=np.ones(1))
        self.register_buffer("calls", torch.zeros(()))

    def train(self, mode=True):
        if not mode:
            self.gain, self.head, self.merged = 1.0, nn.ReLU(), True
            self.options.shifts.append(0.5)
            self.options.signs *= -1
            self.fc.weight.data += 0.1
            self.fc.bias.data = self.fc.bias.data * 2
            self.double().requires_grad_(False)
        return super().train(mode)

    def forward(self, x):
        self.calls += 1
        shift = sum(self.options.shifts) * self.options.signs.item()
        return self.head(self.fc(x) * self.gain + shift)


class OwnEval(Switching):
    def eval(self):
        super().eval()
        self.gain = 3.0


def everything(model):
    tensors = [*model.parameters(), *model.buffers()]
    parts = [(part, repr(vars(part))) for part in model.modules()]
    return parts, [(id(t), t.data_ptr(), t.dtype, t.requires_grad, t.tolist()) for t in tensors]


@pytest.mark.parametrize("build", [Switching, OwnEval, lambda: nn.Sequential(OwnEval(), nn.Tanh())])
def test_the_import_is_that_of_eval_and_leaves_no_trace(build):
    torch.manual_seed(0)
    model, X = build(), np.random.default_rng(0).normal(size=(9, 3))
    twin, before = copy.deepcopy(model), everything(model)
    twin.eval()
    found = tqnn.quantize(model, X, HUGE).classical_limit()(X)
    np.testing.assert_allclose(found, outputs(twin, X), atol=1e-9)
    assert everything(model) == before
    with pytest.raises(ValueError, match="fails on rows"):
        tqnn.quantize(model, X[:, :2])
    assert everything(model) == before


def test_a_lazy_module_keeps_the_weights_that_were_read():
    model = nn.Sequential(nn.LazyLinear(2, dtype=torch.float64))
    assert_read(model, np.random.default_rng(0).normal(size=(9, 3)))
    assert model[0].training


def test_pruned_and_normalised_weights_are_those_that_run():
    model, X = make("mlp")
    prune.l1_unstructured(model.double()[1], "weight", 0.5)
    parametrizations.weight_norm(model[4])
    assert_read(model, X)
    assert np.count_nonzero(tqnn.quantize(model, X, HUGE).spins[0]) == 18


def test_images_may_be_flat_or_lack_their_one_channel():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 2))
    X = np.random.default_rng(0).random((9, 1, 4, 4))
    q = tqnn.quantize(model, X)
    with pytest.warns(UserWarning, match=r"taken for images \(1, 4, 4\)"):
        flat = tqnn.quantize(model, X.reshape(9, 16))
    for other, rows in ((flat, X[:, 0]), (tqnn.quantize(model, X[:, 0]), X.reshape(9, 16))):
        assert np.array_equal(other.sample(rows), q.sample(X))
    assert q.classical_limit()(X[0]).shape == (2,)
    model, X = make("residual")
    with pytest.raises(ValueError, match=r"shape \(rows, 2, 5, 6\) or \(rows, 60\)"):
        tqnn.quantize(model, X).sample(X.transpose(0, 2, 3, 1))
    with pytest.raises(ValueError, match=r"fails on rows of shape \(5, 6, 2\).*channels"):
        tqnn.quantize(model, X.transpose(0, 2, 3, 1))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_feedforward_exports(activation):
    model, X = random_model((3, 5, 2), activation)
    np.testing.assert_allclose(outputs(model.to_torch(), X), model(X), atol=1e-6)


def after(function):
    """A model whose layer '1' applies ``function``."""
    part = function if isinstance(function, nn.Module) else Custom(lambda _, x: function(x))
    return nn.Sequential(nn.Linear(4, 4), part, nn.Linear(4, 2))


def behind_our_back(x):
    x.view(len(x), 4).relu_()
    return x


@pytest.mark.parametrize(
    "part",
    [
        nn.LayerNorm(4),
        nn.Sequential(nn.ReLU(), nn.ELU()),
        nn.ReLU6(),
        nn.GRUCell(4, 4),
        nn.Softmax(1),
        torch.sin,
        lambda x: x * x,
        lambda x: x * torch.sigmoid(1.702 * x),
        lambda x: x[:, [1, 0, 3, 2]],
        lambda x: torch.tensor(x.numpy()),
        lambda x: (4 * x).long().float(),
        behind_our_back,
        nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Linear(2, 2), nn.Flatten()),
        nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Conv1d(2, 2, 1), nn.Flatten()),
    ],
)
def test_a_module_with_another_step_is_hosted(part):
    torch.manual_seed(0)
    model, X = after(part), np.random.default_rng(0).normal(size=(9, 4))
    q, expected = tqnn.quantize(model, X, HUGE), outputs(model, X)
    limit = q.classical_limit()
    assert type(limit) is nn.Sequential
    np.testing.assert_allclose(outputs(limit, X), expected, atol=1e-5)
    np.testing.assert_allclose(q.sample(X, 1)[0], expected, atol=1e-3)


UNSTEADY = "fails the check of its forward pass.*random, keep a state, or mix the rows"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (after(nn.BatchNorm1d(4, track_running_stats=False)), UNSTEADY),
        (after(F.dropout), UNSTEADY),
        (after(lambda x: x - x.mean(0)), UNSTEADY),
        (after(lambda x: x * len(x)), UNSTEADY),
        (after(lambda x: x + torch.rand(4)), UNSTEADY),
        (after(lambda x: x / 0), "overflow"),
        (Custom(lambda self, x: (self.fc(x), x), fc=nn.Linear(4, 2)), "one tensor.*tuple.*select"),
        (nn.ReLU(), "no dense or convolutional layer"),
        (nn.Linear(5, 2), r"fails on rows of shape \(4,\)"),
        (nn.Linear(4, 2).state_dict(), "state_dict has no layers"),
    ],
)
def test_what_cannot_be_followed_is_refused(model, message):
    torch.manual_seed(0)
    with pytest.raises((ValueError, TypeError), match=message):
        tqnn.quantize(model, np.random.default_rng(0).normal(size=(9, 4)))


def test_a_missing_torch_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        random_model((2, 1))[0].to_torch()
