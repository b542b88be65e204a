import json
import math
import tracemalloc
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import gammaln

import tqnn
from tests.generalization.coded import chain, pipeline, regressor
from tests.models import modules
from tqnn.generalization.certificate import _code_steps
from tqnn.generalization.certificate._arithmetic import LARGEST, Model, Reader, Writer
from tqnn.generalization.certificate._code import code_length, encode
from tqnn.models import STEPS, Step, Weighted
from tqnn.models.hosts import HostedLayer

STORED = json.loads(Path(__file__).with_name("codes_version0.json").read_text())
SOURCES = {
    "dense": chain,
    "sparse": lambda: chain((40, 30, 2), density=0.03),
    "no links": lambda: chain(density=0),
    "one output": lambda: chain((3, 4, 4, 1), ("step", "leaky_relu(0.3)")),
    "constant inputs": lambda: (chain()[0], np.ones((1, 5))),
    "pipeline": lambda: pipeline()[:2],
    "regressor": regressor,
    **{name: lambda name=name: modules.make(name) for name in modules.MODELS},
}


def digits(code, count=None):
    return "".join(f"{byte:08b}" for byte in code)[:count]


def packed(text):
    return np.packbits(np.array(list(text), np.uint8)).tobytes()


def check_round_trip(q, X):
    limit, decoded = q.classical_limit(), tqnn.decode_model(encode(q, precision=52))
    assert type(decoded.model) is type(limit)
    ours = (*decoded.model.weights, *decoded.model.biases, decoded.model(X))
    assert all(map(np.array_equal, ours, (*limit.weights, *limit.biases, limit(X))))
    for precision in (0, 4, 20):
        code = encode(q, precision=precision)
        decoded = tqnn.decode_model(code)
        assert decoded.bits == code_length(q, precision=precision)
        assert len(code) == math.ceil(decoded.bits / 8)
        assert decoded.spin == q.spin
        assert all(np.array_equal(a, b) for a, b in zip(decoded.spins, q.spins, strict=True))
        # A scale and a range are each off by at most half of their last place.
        off = 2.0 ** -(precision + 1)
        for a, b in zip(decoded.model.weights, limit.weights, strict=True):
            assert (abs(a - b) <= 2 * off / (1 - off) * abs(b)).all()
    assert decoded.model(X) == pytest.approx(limit(X), abs=1e-4 * (1 + abs(limit(X)).max()))


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("name", SOURCES)
def test_every_kind_of_model_comes_back(name):
    model, X = SOURCES[name]()
    q = tqnn.quantize(model, X)
    for spin in (0.1, 0.5, 2.3, 32, 1e12):
        check_round_trip(q.at_spin(spin), X)


def test_an_onnx_model_comes_back(tmp_path):
    model, X = modules.make("residual")
    check_round_trip(tqnn.quantize(modules.export(model, X, tmp_path / "model.onnx"), X), X)


def test_every_kind_of_step_has_a_number():
    kinds = {*Step.__subclasses__(), *Weighted.__subclasses__()} - {Weighted, HostedLayer}
    assert set(STEPS.values()) == kinds
    assert sorted(kind.number for kind in kinds) == list(range(len(kinds)))


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_extreme_numbers_come_back(size):
    model = tqnn.FeedForward([[[size, -size / 3], [0, 1e-5 * size]]], [[1.0, -size]])
    check_round_trip(tqnn.quantize(model, np.eye(2)), np.eye(2))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([0, 1, 2]),
        np.array([7, -(2**63), 2**63 - 1]),
        np.array([1, 2, 2**64 - 1], np.uint64),
        np.array([0.5, 1, 2]),
        np.array(["a", 'ü"', ""]),
        np.array([b"a", b"b", b"c"]),
        np.array([None, "a", 1], object),
        np.array(["2001", "2002", "2003"], "M8[ns]"),
    ],
)
def test_labels_come_back(labels):
    q = tqnn.quantize(*chain())
    q = replace(q, _model=replace(q._model, classes=labels))
    assert tqnn.decode_model(encode(q)).classes.tolist() == labels.tolist()


def test_a_regressor_has_a_code_but_predicts_no_class():
    model, X = regressor()
    with pytest.raises(ValueError, match="no one class"):
        tqnn.decode_model(encode(tqnn.quantize(model, X))).predict(X)


@pytest.mark.parametrize("name", STORED)
def test_stored_codes_still_decode(name):
    stored = STORED[name]
    decoded = tqnn.decode_model(bytes.fromhex(stored["code"]))
    assert (decoded.bits, decoded.spin) == (stored["bits"], stored["spin"])
    assert (None if decoded.classes is None else decoded.classes.tolist()) == stored["classes"]
    x = np.cos(np.arange(decoded._source.features))
    assert decoded.model(x).ravel() == pytest.approx(stored["outputs"], rel=1e-9)


@pytest.mark.parametrize("follow", [False, True])
def test_codewords_are_prefix_free_and_nearly_fill_krafts_sum(follow):
    words, model = [], Model(2, 2, follow, follow)
    for values in product(range(-2, 3), repeat=5):
        writer = Writer()
        writer.array(np.array(values), model)
        reader = Reader(writer.code(), 5)
        assert tuple(reader.array(5, model)) == values
        words.append(digits(writer.code(), reader.finish()))
    assert not any(b.startswith(a) for a, b in pairwise(sorted(words)))
    assert 1 / 4 <= sum(2.0 ** -len(word) for word in words) <= 1


def test_the_length_is_that_of_the_beta_binomial_mixture():
    values = np.random.default_rng(0).choice([-1, 0, 1], 50_000, p=[0.02, 0.9, 0.08])
    minus, zero, plus = np.bincount(values + 1)

    def nats(a, b, prior):
        before = 2 * gammaln(prior) - gammaln(2 * prior)
        return before - gammaln(a + prior) - gammaln(b + prior) + gammaln(a + b + 2 * prior)

    ideal = (nats(zero, minus + plus, 0.5) + nats(minus, plus, 2.5)) / math.log(2)
    assert 0 <= Writer([(values, Model(1))]).length() - ideal <= 2.01


def test_the_largest_integers_come_back():
    values, writer = np.array([LARGEST, -LARGEST, 0, 2**62, -1]), Writer()
    writer.array(values, model := Model(LARGEST, 2, True, True))
    assert np.array_equal(Reader(writer.code(), 5).array(5, model), values)


def test_what_follows_a_code_is_ignored():
    q, random = tqnn.quantize(*chain()), np.random.default_rng(0)
    word, weights = digits(encode(q), code_length(q)), tqnn.decode_model(encode(q)).model.weights
    for tail in ("1" * 64, "0" * 64, *(digits(random.bytes(8)) for _ in range(20))):
        decoded = tqnn.decode_model(packed(word + tail))
        assert decoded.bits == len(word)
        assert all(map(np.array_equal, decoded.model.weights, weights))


def test_a_code_that_is_cut_short_is_refused():
    code = bytes.fromhex(STORED["by hand"]["code"])
    for length in range(len(code)):
        with pytest.raises(ValueError, match="code cannot be decoded"):
            tqnn.decode_model(code[:length])


def test_damage_gives_a_value_error_or_another_model():
    random = np.random.default_rng(0)
    codes = [random.bytes(64) for _ in range(300)] + [bytes(64), b"\x7f" + b"\xff" * 63]
    for stored in STORED.values():
        word = digits(bytes.fromhex(stored["code"]))
        for at in random.integers(stored["bits"], size=60):
            codes.append(packed(word[:at] + "10"[int(word[at])] + word[at + 1 :]))
    for code in codes:
        try:
            decoded = tqnn.decode_model(code, max_size=10**5)
        except ValueError:
            continue
        assert decoded.bits <= 8 * len(code)


def test_a_short_code_of_a_huge_model_is_refused_before_memory_is_taken():
    writer = Writer()
    for number in (0, 0, 0, 0):  # Version 0, at spin 1/2.
        writer.number(number)
    _code_steps.write_shape(writer, (10**6,))
    for number in (0, 1, 0, 10**6, 0, 0, 0):  # One dense layer, a million wide.
        writer.number(number)
    code = writer.code() + bytes(100)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="more than max_size"):
            tqnn.decode_model(code)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_bad_arguments_are_named():
    q = tqnn.quantize(*chain())
    with pytest.raises(ValueError, match="version 1 and needs a later tqnn"):
        tqnn.decode_model(packed("100" + "0" * 60))
    with pytest.raises(ValueError, match="max_size = 20"):
        tqnn.decode_model(encode(q), max_size=20)
    with pytest.raises(TypeError, match="code must be bytes, not a str"):
        tqnn.decode_model(encode(q).hex())
    with pytest.raises(TypeError, match=r"result of tqnn\.quantize"):
        code_length(chain()[0])
