"""The torch layers: their three modes agree with one another and with their spin networks."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

import tqnn
from tqnn.nn import SpinConv2d, SpinLinear, shots, total_spin

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


class Gated(nn.Module):
    """tqnn has no step for this, so a model with it is hosted."""

    def forward(self, x):
        return x * x.sigmoid().square()


def dense():
    first = SpinLinear(6, 12, 1.5, input_range=(-np.arange(1, 7), 2))
    return nn.Sequential(nn.Flatten(), first, nn.ReLU(), SpinLinear(12, 3, 1.5)), (2, 3)


def convolutions():
    first = SpinConv2d(2, 4, 3, padding=1, groups=2, spin=2, input_range=([-1, 0.2], 1))
    second = SpinConv2d(4, 3, 2, padding="same", input_range=(-1, 1))
    parts = first, nn.Tanh(), nn.MaxPool2d(2), second, nn.Flatten(), SpinLinear(12, 3)
    return nn.Sequential(*parts), (2, 4, 4)


def normed():
    parts = SpinLinear(5, 8, 4), nn.BatchNorm1d(8), nn.ReLU(), nn.BatchNorm1d(8), SpinLinear(8, 3)
    return nn.Sequential(*parts), (5,)


def hosted():
    parts = SpinConv2d(1, 3, 2, padding=1, spin=1, input_range=(-1, 1)), Gated(), nn.Flatten()
    return nn.Sequential(*parts, SpinLinear(27, 3, 1)), (1, 2, 2)


def trained(make, steps=20, optimizer=lambda parameters: torch.optim.Adam(parameters, 0.01)):
    torch.manual_seed(0)
    net, shape = make()
    X, losses = torch.randn(90, *shape), []
    y, optimizer = X.flatten(1)[:, :3].argmax(1), optimizer(net.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append(nn.functional.cross_entropy(net(X), y))
        losses[-1].backward()
        optimizer.step()
    return net.eval(), X, torch.stack(losses).detach()


def layers_of(net):
    return [part for part in net if isinstance(part, SpinLinear | SpinConv2d)]


each_network = pytest.mark.parametrize("make", [dense, convolutions, normed, hosted])


@each_network
def test_quantize_takes_spins_and_ranges_as_they_stand(make, tmp_path):
    net, X, _ = trained(make)
    q = tqnn.quantize(net, X[:5], clip=0.1, headroom=3)
    assert ("Sequential" in repr(q)) == (make is hosted)
    assert np.ravel(q.spin).tolist() in ([layers_of(net)[0].spin], [p.spin for p in layers_of(net)])
    for layer, spins, ends in zip(layers_of(net), q.spins, q.ranges, strict=True):
        assert spins.tolist() == layer.spins.tolist()
        np.testing.assert_allclose(ends, layer.input_range, atol=1e-15)
    limit, expected = q.classical_limit(), net(3 * X).detach()
    np.testing.assert_allclose(limit(3 * X), expected, atol=1e-4)
    if make is not hosted:
        np.testing.assert_allclose(limit.to_torch()(3 * X).detach(), expected, atol=1e-4)
    tqnn.save(q, tmp_path / "q.tqnn")
    np.testing.assert_allclose(tqnn.load(tmp_path / "q.tqnn").sample(X, 2), q.sample(X, 2))


def test_a_neuron_whose_spins_stay_below_the_largest_keeps_them():
    layer = SpinLinear(3, 2, spin=4).eval()
    layer.weight.data = torch.tensor([[0.25, -0.125, 0], [0, 0, 0]]).asin() / 3**0.5
    assert tqnn.quantize(layer, np.eye(3)).spins[0].tolist() == [[1, -0.5, 0], [0, 0, 0]]


def test_plain_layers_take_the_spin_that_is_asked_for():
    net = nn.Sequential(nn.Linear(3, 4), SpinLinear(4, 2))
    assert tqnn.quantize(net, np.eye(3), spin=8).spin == (8, 0.5)
    with pytest.warns(UserWarning, match="keep their own spin"):
        assert tqnn.quantize(net[1], np.eye(4), spin=8).spin == 0.5


def test_a_chain_of_spin_layers_has_exact_distributions():
    net, X, _ = trained(dense)
    q = tqnn.quantize(net, X)
    exact, drawn = q.distribution(X[0].ravel()), q.sample(X[:1], 20_000)[:, 0, 0]
    assert drawn.mean() == pytest.approx(exact.mean, abs=4 * exact.std / 20_000**0.5)


@pytest.mark.parametrize("make", [dense, convolutions, hosted])
def test_training_noise_and_shots_have_the_moments_of_the_spin_network(make):
    net, X, _ = trained(make)
    layer, count = layers_of(net)[0], 4000
    x = X[:1].flatten(1) if make is dense else X[:1]
    theirs = tqnn.quantize(layer, x).sample(x, count).reshape(count, -1)
    with shots(net):
        drawn = layer(x.expand(count, *x.shape[1:])).flatten(1).numpy()
    # A batch of one entry for each neuron is not normalised, so the same statistics serve.
    with pytest.MonkeyPatch.context() as patch:
        norm = nn.functional.batch_norm
        patch.setattr(nn.functional, "batch_norm", lambda *a: norm(*a[:5], False, *a[6:]))
        noisy = layer.train()(x.expand(count, *x.shape[1:])).detach().flatten(1).numpy()
    spread = theirs.std(axis=0).max()
    for ours in (drawn, noisy):
        np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.1 * spread)
        np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), atol=0.08 * spread)
    assert torch.equal(layer.eval()(x), layer(x))


def test_shots_follow_torchs_seed():
    net, X, _ = trained(dense)
    with shots(net):
        first, second = (torch.manual_seed(1) and net(X) for _ in range(2))
        assert torch.equal(first, second)
        assert not torch.equal(first, net(X))


@pytest.mark.parametrize("kind", ["SGD", "AdamW", "RMSprop"])
def test_any_optimizer_lowers_the_loss_and_keeps_the_spins_in_bounds(kind):
    rate = 0.3 if kind == "SGD" else 0.02
    net, _, losses = trained(
        dense, 80, lambda parameters: getattr(torch.optim, kind)(parameters, rate)
    )
    assert losses[-10:].mean() < 0.7 * losses[:3].mean()
    assert set(net[1].spins.abs().ravel().tolist()) <= {0, 0.5, 1, 1.5}


@each_network
def test_state_copies_and_precision(make):
    net, X, _ = trained(make)
    fresh = make()[0].eval()
    fresh.load_state_dict(net.state_dict())
    for other in (fresh, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert torch.equal(other(X), net(X))
    torch.testing.assert_close(fresh.double()(X.double()).float(), net(X), atol=1e-4, rtol=0)
    assert fresh.train().bfloat16()(X.bfloat16()).dtype == torch.bfloat16
    assert fresh.to("meta")(X.bfloat16().to("meta")).shape == (90, 3)


@pytest.mark.parametrize("training", [False, True])
def test_torch_compiles_it_as_one_graph(training):
    net, X, _ = trained(convolutions, 2)
    compiled = torch.compile(net.train(training), backend="aot_eager", fullgraph=True)
    ours, theirs = (torch.manual_seed(0) and each(X) for each in (compiled, net))
    torch.testing.assert_close(ours, theirs)
    ours.square().sum().backward()
    assert net[0].weight.grad.abs().sum() > 0


def test_shapes_are_those_of_torchs_own_layers():
    assert SpinLinear(4, 2)(torch.rand(3, 5, 4)).shape == (3, 5, 2)
    assert SpinLinear(4, 2)(torch.rand(4)).shape == (2,)
    settings, image = (2, 4, (3, 2), 2, (1, 0), 2), torch.rand(2, 9, 9)
    assert SpinConv2d(*settings)(image).shape == nn.Conv2d(*settings)(image).shape


def test_a_penalty_switches_links_off_and_a_gradient_switches_them_on_again():
    torch.manual_seed(0)
    layer, X = SpinLinear(8, 1), torch.rand(64, 8).round()
    assert total_spin(layer) == layer.spins.abs().sum() > 0
    for wanted, links in (None, []), (X[:, 5:6], [5]):
        optimizer = torch.optim.Adam(layer.parameters(), 0.02, betas=(0.9, 0.9))
        for _ in range(150):
            optimizer.zero_grad()
            fit = 0 if wanted is None else (layer(X) - wanted).square().mean()
            (fit + 0.02 * total_spin(layer)).backward()
            optimizer.step()
        assert layer.spins[0].nonzero().ravel().tolist() == links


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SpinLinear(0, 2), "in_features must be at least 1"),
        (lambda: SpinLinear(2, 2, spin=-1), "spin must be positive"),
        (lambda: SpinLinear(2, 2, input_range=(1, 1)), "below its high"),
        (lambda: SpinLinear(2, 2, input_range=([0, 0, 0], 1)), "one number or 2"),
        (lambda: SpinLinear(2, 2)(torch.ones(4, 1)), "takes 2 features"),
        (lambda: SpinConv2d(2, 2, 1)(torch.ones(4, 1, 3, 3)), "takes 2 channel"),
        (lambda: total_spin(nn.ReLU()), "no SpinLinear"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        call()


def test_a_state_of_another_spin_is_refused():
    with pytest.raises(RuntimeError, match=r"trained at spin 0\.5"):
        tqnn.nn.SpinLinear(6, 3, 4).load_state_dict(tqnn.nn.SpinLinear(6, 3).state_dict())


def test_a_layer_that_was_made_empty_gets_its_range_back():
    layer = torch.nn.utils.skip_init(tqnn.nn.SpinLinear, 2, 3, 2, input_range=(-1, [2, 3]))
    layer.reset_parameters()
    assert (layer.input_range.tolist(), layer.two_spin) == ([[-1, -1], [2, 3]], 4)


def test_a_compiled_module_gives_the_same_shots():
    layer, X, found = tqnn.nn.SpinLinear(6, 3).eval(), torch.rand(8, 6), []
    for module in torch.compile(layer, backend="eager"), layer:
        torch.manual_seed(0)
        with tqnn.nn.shots(module):
            found.append(module(X))
    assert torch.equal(*found)
