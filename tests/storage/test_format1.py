"""Files of format version 1, which every release must open. They are never written again."""

import json

import numpy as np
import pytest
from scipy.special import softmax

import tqnn
from tests.fusion import oracles
from tests.storage.samples import ANGLE, FORMAT1, LABELS, NAMES, PIXELS, described
from tqnn.networks import layout_of
from tqnn.storage._kinds import kinds

WORDS = ["<b>", "=1+1", "x$_"]
OTHERS = PIXELS[::-1] * 0.9 + 0.3


def test_every_kind_has_a_file_that_numpy_and_json_can_read():
    found = set()
    for path in FORMAT1.glob("*.tqnn"):
        with np.load(path, allow_pickle=False) as archive:
            manifest = json.loads(archive["manifest.json"])
            assert all(isinstance(archive[name], np.ndarray) for name in archive.files[1:])
        assert (manifest["format"], manifest["format_version"]) == ("tqnn", 1)
        found.add(manifest["kind"])
    assert found == {kind.name for kind in kinds()}


def test_a_honeycomb():
    net = tqnn.load(FORMAT1 / "honeycomb.tqnn")
    assert (net.normalization, layout_of(net).image.tolist()) == ("kauffman", [[1, 2], [2, 1]])
    assert sorted(2 * net.spins) == [1, 1, 2, 2, 3, 3, 3, 3, 4]
    assert float(tqnn.evaluate(net)) == pytest.approx(20 / 9)


@pytest.mark.parametrize("suffix", ["tqnn", "graphml"])
def test_a_dressed_network(suffix):
    net = tqnn.load(FORMAT1 / f"dressed.{suffix}")
    assert described(net.nodes) == described(NAMES)
    assert layout_of(net).positions.tolist() == [[k, k % 2] for k in range(7)]
    character, intertwiner_norm = 1 + 2 * np.cos(ANGLE), 1
    turned = np.vdot([3, 1 - 1j], np.array([[0, -1j], [-1j, 0]]) @ [1, 2j])
    singlet_share = np.sin(np.pi / 4) ** 2 / 2
    expected = character * intertwiner_norm * turned * singlet_share
    assert complex(tqnn.evaluate(net)) == pytest.approx(expected)


@pytest.mark.parametrize("suffix", ["tqnn", "graphml"])
def test_a_circuit(suffix):
    """<11| cx h |00>, after a phase of pi / 4 on qubit 0."""
    net = tqnn.load(FORMAT1 / f"circuit.{suffix}")
    assert net.nodes == (("out", 0), ("out", 1), ("in", 0), ("in", 1), (2, 0), (2, 1))
    assert complex(tqnn.evaluate(net)) == pytest.approx((1 + 1j) / 2)


def test_a_crossed_network():
    """Two linked rings, of spins 1/2 and 1."""
    net, angle = tqnn.load(FORMAT1 / "crossed_network.tqnn"), np.pi / 7
    assert dict(net.to_networkx().nodes(data="crossing")) == {"x": "over", "y": "under"}
    assert complex(tqnn.evaluate(net, 5)) == pytest.approx(-np.sin(6 * angle) / np.sin(angle))


def test_a_layered_network():
    net = tqnn.load(FORMAT1 / "layered.tqnn")
    assert net.links == [((0, 0), (1, 0)), ((0, 1), (1, 0)), ((0, 1), (1, 1))]
    assert ((net.signs * net.spins).tolist(), layout_of(net).layers) == ([2, -1, 2], (2, 2))


def test_the_papers_perceptron():
    model = tqnn.load(FORMAT1 / "perceptron.tqnn")
    assert described(model.classes_) == described(np.arange(3, dtype=np.int16))
    colours = np.array([tqnn.honeycomb(image.reshape(2, 3)).spins / 8 for image in PIXELS])
    classes = colours.reshape(3, 4, -1)
    means, variances = classes.mean(axis=1), classes.var(axis=1) + 0.01
    logs = np.log1p(2 * colours[:, None]) - (colours[:, None] - means) ** 2 / (2 * variances)
    assert model.log_amplitudes(PIXELS) == pytest.approx(logs.sum(axis=2))
    model.partial_fit(PIXELS[:1], [1])
    assert model.class_count_.tolist() == [4, 5, 4]
    assert model.variances_[1] == pytest.approx(colours[[0, 4, 5, 6, 7]].var(axis=0) + 0.01)


def test_a_perceptron_with_a_covariance():
    model = tqnn.load(FORMAT1 / "perceptron_covariance.tqnn")
    assert described(model.classes_) == described(np.array(WORDS, object))
    assert model.feature_names_in_.tolist() == list("abcdef")
    assert (model.variance, model.smoothing, model.spin) == ("covariance", 0.05, None)
    scaled = PIXELS / np.ptp(PIXELS, axis=0)
    means = scaled.reshape(3, 4, 6).mean(axis=1)
    covariance = np.cov((scaled - means[LABELS]).T, bias=True) + 0.05 * np.eye(6)
    weights = np.linalg.solve(covariance, means.T).T
    assert model.coef_ == pytest.approx(weights / np.ptp(PIXELS, axis=0))
    assert model.intercept_ == pytest.approx(-(weights * means).sum(axis=1) / 2)


def test_a_superposition_is_kernel_ridge_regression_on_its_examples():
    model = tqnn.load(FORMAT1 / "classifier.tqnn")
    assert described(model.classes_) == described(np.array(WORDS))
    assert (model.image_shape, type(model.encoding)) == ([2, 3], tqnn.GridEncoder)
    random = np.random.RandomState(5)
    random.permutation(12)
    assert model.random_state.random() == random.random()

    def grid(X):
        steps = (np.abs(np.diff(X.reshape(-1, 2, 3), axis=axis)) for axis in (2, 1))
        return np.hstack([step.reshape(len(X), -1) for step in steps])

    def kernel(X):
        squares = ((grid(X)[:, None] - grid(PIXELS)) ** 2).sum(axis=2)
        return np.exp(-squares / grid(PIXELS).var(axis=0).sum())

    system = np.pad(kernel(PIXELS) + 0.1 * np.eye(12), (0, 1), constant_values=1)
    system[-1, -1] = 0
    solved = np.linalg.solve(system, np.vstack([np.eye(3)[LABELS], np.zeros(3)]))
    expected = kernel(OTHERS) @ solved[:-1] + solved[-1]
    assert model.amplitudes(OTHERS) == pytest.approx(expected, abs=1e-8)


def test_a_mixture_follows_the_formula_of_its_fields():
    model = tqnn.load(FORMAT1 / "classifier_mixture.tqnn")
    assert described(model.predict(PIXELS)) == described(LABELS * 1.0)
    colours = np.array([tqnn.honeycomb(image.reshape(2, 3)).spins / 8 for image in PIXELS])
    with np.load(FORMAT1 / "classifier_mixture.tqnn") as file:
        points = (colours - file["mean"]) @ file["projection"]
        assert file["states"] == pytest.approx(points.reshape(3, 4, -1).mean(axis=1))
        logs = -2 * ((points[:, None] - file["states"]) ** 2).sum(axis=2)
    assert model.predict_proba(PIXELS) == pytest.approx(softmax(logs, axis=1), rel=1e-8, abs=0)


def test_a_spin_classifier_follows_the_steps_of_its_file():
    model = tqnn.load(FORMAT1 / "spin_classifier.tqnn")
    assert (model.hidden, model.channels, model.quantized_.spin) == ((6,), [2], 1)
    assert described(model.predict(PIXELS)) == described(np.array(WORDS)[LABELS])
    assert model.history_[-1]["links"] == sum(map(np.count_nonzero, model.quantized_.spins))
    with np.load(FORMAT1 / "spin_classifier.tqnn") as file:
        steps = {name.removeprefix("network/model/steps/"): file[name] for name in file.files}
    images = np.pad(np.clip(OTHERS.reshape(-1, 2, 3) / PIXELS.max(), 0, 1), [[0], [1], [1]])
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), axis=(1, 2))
    z = np.einsum("rhwab,cab->rchw", windows, steps["2/weights"][:, 0])
    z = (z + steps["2/biases"][:, None, None]).reshape(len(z), -1)
    for n in (4, 6):
        z = (np.clip(z, 0, 1) - steps[f"{n}/origin"]) @ steps[f"{n}/weights"].T
        z += steps[f"{n}/biases"]
    assert model.quantized_.classical_limit()(OTHERS) == pytest.approx(z)


def test_a_fusion_classifier_turns_qubits_as_its_fields_say():
    model = tqnn.load(FORMAT1 / "fusion_classifier.tqnn")
    assert described(model.predict(PIXELS)) == described(np.array(WORDS)[LABELS])
    with np.load(FORMAT1 / "fusion_classifier.tqnn") as file:
        scaled = (OTHERS - PIXELS.min(axis=0)) / np.ptp(PIXELS, axis=0)
        angles = scaled[:, file["features"]] * file["line"][0] + file["line"][1]
    pairs = [(i, i + 1) for i in (1, 3, 0, 2, 4)] * 3
    singlets = [(1 - oracles.energy(oracles.run(6, pairs, a), [(0, 1, 1)])) / 4 for a in angles]
    # The first two paths are those whose first two strands have spin 0.
    assert model.path_classes_.tolist() == [0, 0, 1, 1, 2]
    assert model.predict_proba(OTHERS)[:, 0] == pytest.approx(singlets)


def test_the_encoders():
    def encoded(name, X):
        return tqnn.load(FORMAT1 / f"{name}_encoder.tqnn").transform([X])[0]

    image = [[0, 4], [1, 2]]
    assert encoded("feature", [2, 8]).tolist() == [0.25, 0.5]
    assert encoded("grid", image).tolist() == [1, 0.25, 0.25, 0.5]
    assert (8 * encoded("honeycomb", image)).tolist() == [0, 4, 4, 1, 1, 5, 3, 6, 2]
    assert encoded("patch_amplitude", image) == pytest.approx(np.log([2, 6, 3, 4]))
    # A full square has an edge of length 2 on each side, and a corner shares sqrt(2) between two.
    edge, middle = np.array([np.exp(-0.5), 1]) / (1 + 2 * np.exp(-0.5))
    side = np.sqrt(2 * edge * middle + np.sqrt(2) * edge**2)
    assert encoded("oriented", np.full((2, 2), 4)) == pytest.approx([side] * 4 + [1])
