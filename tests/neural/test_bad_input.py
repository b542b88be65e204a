import numpy as np
import pytest
from sklearn.linear_model import Perceptron
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import tqnn
from tests.support import random_model

MODEL, X = random_model((3, 2, 1))
Q = tqnn.quantize(MODEL, X)
EYE, ZEROS = np.eye(2), np.zeros(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tqnn.FeedForward([], []), "at least one layer"),
        (lambda: tqnn.FeedForward(None, []), "weights must be a list"),
        (lambda: tqnn.FeedForward(EYE, ZEROS), r"weights\[0\] has shape \(2,\)"),
        (lambda: tqnn.FeedForward([EYE], []), "biases has 0"),
        (lambda: tqnn.FeedForward([EYE], [[0]]), r"biases\[0\] has shape \(1,\)"),
        (lambda: tqnn.FeedForward([EYE, np.ones((2, 3))], [ZEROS] * 2), r"weights\[1\] has shape"),
        (lambda: tqnn.FeedForward([[[1, np.inf]]], [[0]]), r"weights\[0\]\[0, 1\] is infinite"),
        (lambda: tqnn.FeedForward([EYE], [ZEROS], "mish"), "unknown activation 'mish'"),
        (lambda: tqnn.FeedForward([EYE], [ZEROS], ["relu"]), "0 hidden layers"),
        (lambda: tqnn.quantize(MODEL, [[0, 1, np.nan]]), r"X\[0, 2\] is NaN"),
        (lambda: tqnn.quantize(MODEL, X.T), r"shape \(3, 60\), but 3 features"),
        (lambda: tqnn.quantize(MODEL, X[:0]), "X is empty"),
        (lambda: tqnn.quantize(MODEL, 1j * X), "real numbers"),
        (lambda: tqnn.quantize(MODEL, [[1, 2, 3], [1]]), "rectangular"),
        (lambda: tqnn.quantize(MODEL, [[1e308] * 3, [-1e308] * 3]), "overflow"),
        (lambda: tqnn.quantize(Perceptron(), X), "Perceptron is not fitted"),
        (lambda: tqnn.quantize(MLPClassifier(), X), "MLPClassifier is not fitted"),
        (lambda: tqnn.quantize(DecisionTreeClassifier(), X), "type DecisionTreeClassifier"),
        (lambda: tqnn.quantize(MODEL, X, spin=0), "spin must be positive"),
        (lambda: tqnn.quantize(MODEL, X, spin=-2), "spin must be positive"),
        (lambda: tqnn.quantize(MODEL, X, spin=np.nan), "spin must be positive"),
        (lambda: tqnn.quantize(MODEL, X, spin=np.inf), "spin must be finite"),
        (lambda: tqnn.quantize(MODEL, X, spin="32"), "spin must be a positive number"),
        (lambda: Q.distribution([0, np.nan, 0]), r"x\[1\] is NaN"),
        (lambda: Q.distribution([0, 0]), "3 features"),
        (lambda: Q.distribution(X[0], output=1), "output is 1"),
        (lambda: Q.distribution(X[0], tolerance=-1), "tolerance"),
        (lambda: Q.tensor_network(X), r"shape \(3,\)"),
        (lambda: Q.sample(X[0]), r"shape \(rows, 3\)"),
        (lambda: Q.sample(X, shots=0), "shots must be at least 1"),
        (lambda: Q.sample(X, shots=1.5), "shots must be an integer"),
        (lambda: Q.sample(X, seed=-1), "seed"),
        (lambda: Q.sample(X, method="fast"), "'fast'"),
        (lambda: Q.neuron(2, 0), "layer is 2"),
        (lambda: Q.neuron(0, 5), "index is 5"),
        (lambda: Q.neuron(0, 0).amplitude(X[0], [1], 0), "needs 2 couplings"),
        (lambda: Q.neuron(0, 0).amplitude(X[0], [1, 0.3], 0), "couplings must be .* not 0.3"),
        (lambda: Q.neuron(0, 0).amplitude(X[0], [1, 1], [0, 1]), "m must be one number"),
        (lambda: tqnn.measure_weights(MODEL), "result of tqnn.quantize"),
        (lambda: tqnn.spin_sweep(Q, X, [0, 1]), "y has shape"),
        (lambda: tqnn.spin_sweep(Q, X, ["cat"] * 60), "label 'cat'"),
        (lambda: tqnn.spin_sweep(Q, X[0]), r"shape \(rows, 3\)"),
        (lambda: tqnn.spin_sweep(Q, X, spins=[]), "at least one spin"),
        (lambda: tqnn.draw(MODEL), "not a FeedForward"),
    ],
)
def test_the_cause_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
