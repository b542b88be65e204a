"""Small models and files for the tests, and oracles that share no code with tqnn."""

import gzip
import itertools
import struct
from collections import defaultdict

import numpy as np
from scipy import special, stats

import tqnn

ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "logistic": special.expit,
    "step": lambda z: np.heaviside(z, 0),
    "identity": lambda z: z,
    "gelu": lambda z: z * stats.norm.cdf(z),
    "gelu_tanh": lambda z: z * special.expit((8 / np.pi) ** 0.5 * (z + 0.044715 * z**3)),
    "silu": lambda z: z * special.expit(z),
    "leaky_relu": lambda z: np.maximum(z, z / 100),
    "leaky_relu(-0.5)": lambda z: np.maximum(z, -z / 2),
}


def random_model(sizes, activation="tanh", seed=0, rows=60):
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(b, a)) / a**0.5 for a, b in itertools.pairwise(sizes)]
    biases = [0.2 * random.normal(size=b) for b in sizes[1:]]
    return tqnn.FeedForward(weights, biases, activation), random.uniform(-1, 2, (rows, sizes[0]))


def plain_layers(model, X, spin):
    """The construction of docs/construction.md, literally: (j, c, h, s, W', offset) per layer."""
    layers = []
    for W, b, name in zip(
        model.weights, model.biases, [*model.activation, "identity"], strict=True
    ):
        low, high = X.min(axis=0), X.max(axis=0)
        h, varies = (high - low) / 2, high > low
        s = np.array([max(abs(row * h)[varies], default=0) or 1.0 for row in W])
        for k in np.flatnonzero(~varies):
            h[k] = min((s[a] / abs(w) for a, w in enumerate(W[:, k]) if w), default=1.0)
        j = np.round(2 * spin * W * h / s[:, None]) / 2
        recovered = j * s[:, None] / (spin * h)
        c = low + h
        p = np.where(abs(c) > 4 * h, (low + high) / 2, 0)
        layers.append((j, c, h, s, recovered, b + W @ p + recovered @ (c - p)))
        X = ACTIVATIONS[name](X @ W.T + b)
    return layers


def convolved(j, u):
    """P(M) of one neuron, as a convolution of binomials."""
    total = np.ones(1)
    for spin, lean in zip(j, u, strict=True):
        n = round(2 * abs(spin))
        total = np.convolve(total, stats.binom.pmf(range(n + 1), n, (1 + np.sign(spin) * lean) / 2))
    return total


def enumerated(model, X, spin, x):
    """The joint distribution of the outputs, by summing over every history."""
    states = {tuple(x): 1.0}
    names = [*model.activation, "identity"]
    for (j, c, h, s, _, offset), name in zip(plain_layers(model, X, spin), names, strict=True):
        following = defaultdict(float)
        for values, weight in states.items():
            u, choices = np.clip((np.array(values) - c) / h, -1, 1), []
            for a, row in enumerate(j):
                M = np.arange(-abs(row).sum(), abs(row).sum() + 1)
                outputs = ACTIVATIONS[name](offset[a] + s[a] / spin * M)
                choices.append(list(zip(outputs, convolved(row, u), strict=True)))
            for history in itertools.product(*choices):
                outputs, chances = zip(*history, strict=True)
                following[outputs] += weight * np.prod(chances)
        states = following
    return states


def fit_p_value(samples, values, probabilities):
    """Pearson's test of samples on a lattice, in about 40 cells of equal probability."""
    places = np.rint((samples - values[0]) / (values[1] - values[0])).astype(int)
    np.testing.assert_allclose(values[places], samples, rtol=1e-9, atol=1e-9)
    cells = np.minimum((40 * (np.cumsum(probabilities) - probabilities / 2)).astype(int), 39)
    expected = np.bincount(cells, probabilities, 40) * len(samples)
    seen = np.bincount(cells[places], minlength=40)
    kept = expected > 1e-6
    assert not seen[~kept].any()
    return stats.chi2.sf(np.sum((seen - expected)[kept] ** 2 / expected[kept]), kept.sum() - 1)


def idx_bytes(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = bytes([0, 0, code, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def write_idx_folder(folder, *, classes=3, splits=("train", "t10k"), compress=False):
    """Sixty noisy 3 x 4 images to a split, in which a bright pixel gives the class away."""
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for split in splits:
        labels = (np.arange(60) % classes).astype(np.uint8)
        images = random.integers(0, 100, (60, 12), dtype=np.uint8)
        images[np.arange(60), labels] += 150
        for kind, array in (("images-idx3", images.reshape(60, 3, 4)), ("labels-idx1", labels)):
            data = gzip.compress(idx_bytes(array)) if compress else idx_bytes(array)
            (folder / f"{split}-{kind}-ubyte{'.gz' * compress}").write_bytes(data)
    return folder


def plain_shot(spins, ranges, scales, offsets, spin, X, random):
    """One exact shot of each row of a ReLU chain, from those four lists alone."""
    for j, (low, high), scale, offset in zip(spins, ranges, scales, offsets, strict=True):
        up = np.clip((X - low) / (high - low), 0, 1)[:, None, :]
        ups = random.binomial(np.abs(2 * j).astype(int), np.where(j > 0, up, 1 - up))
        z = offset + scale * (ups - np.abs(j)).sum(axis=2) / spin
        X = np.maximum(z, 0)
    return z
