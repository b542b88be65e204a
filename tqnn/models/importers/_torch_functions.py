"""What each torch function adds to a model. The arguments have torch's own names and defaults."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tqnn.models._activations import erf, leaky
from tqnn.models._stencil import Shape, Stencil
from tqnn.models._steps import AdaptivePool, Clip, Pad, Pool, Transpose
from tqnn.models.importers._builder import Builder, Value

PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
RESHAPES = {
    *("flatten", "unflatten", "reshape", "view", "view_as", "reshape_as", "squeeze", "unsqueeze"),
    *("contiguous", "clone", "detach", "data", "to", "type", "type_as", "float", "double", "cpu"),
    *("getitem", "alias"),
}
"""These keep the entries and their order, so the shape of the result says all."""


def translate(
    b: Builder, name: str, args: list[Any], options: dict[str, Any], shape: Shape
) -> Value:
    """The value of one call, whose result has rows of this ``shape``."""
    if "input" in options:
        args = [options.pop("input"), *args]
    options.pop("inplace", None)
    if name == "getitem" and not _keeps_order(args[1]):
        raise b.unknown("it indexes a tensor")
    if name in RESHAPES:
        return b.reshape(args[0], shape)
    if name not in FUNCTIONS:
        raise b.unknown(f"it uses {name}")
    if name.startswith("adaptive"):
        args, options = [args[0], shape[1:]], {}
    value = FUNCTIONS[name](b, *args, **options)
    if value.shape != shape:
        raise ValueError(f"it gives rows of shape {shape}, where {value.shape} was expected")
    return value


def _keeps_order(key: Any) -> bool:
    """As ``x[:, None]`` and ``x[:, 0]`` do. One that drops entries is refused as a reshaping."""
    parts = key if isinstance(key, tuple) else (key,)
    return all(part is None or part is ... or isinstance(part, int | slice) for part in parts)


def _pair(sizes: Any) -> Shape:
    found = tuple(int(size) for size in np.atleast_1d(sizes))
    return found * 2 if len(found) == 1 else found


def _matmul(b: Builder, x: Any, other: Any) -> Value:
    if isinstance(other, Value) or not isinstance(x, Value):
        raise b.unknown("the right factor of a matrix product depends on the input")
    return b.dense(x, other.T)


def _addmm(b: Builder, bias: Any, mat1: Any, mat2: Any, *, beta: Any = 1, alpha: Any = 1) -> Value:
    product = b.arithmetic(operator.mul, _matmul(b, mat1, mat2), alpha)
    return _arithmetic(operator.add, b, product, bias, alpha=beta)


def _conv2d(
    b: Builder,
    x: Value,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Value:
    size, total = weight.shape[-2:], (0, 0) if isinstance(padding, str) else _pair(padding)
    before = after = total
    if padding == "same":
        total = tuple(reach - 1 for reach in Stencil(size, dilation=_pair(dilation)).reach)
        before, after = tuple(n // 2 for n in total), tuple(n - n // 2 for n in total)
    stencil = Stencil(size, _pair(stride), _pair(dilation), before, after)
    return b.convolve(x, weight, bias, stencil, groups)


def _batch_norm(
    b: Builder,
    x: Value,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Value:
    if training:
        raise ValueError("it normalises by the batch even in evaluation mode")
    return b.batch_norm(x, running_mean, running_var, weight, bias, eps)


def _window(size: Any, stride: Any, padding: Any, dilation: Any, ceil: bool) -> Stencil:
    ends = _pair(padding)
    return Stencil(_pair(size), _pair(stride or size), _pair(dilation), ends, ends, bool(ceil))


def _max_pool2d(
    b: Builder,
    x: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    return b.add(Pool(True, _window(kernel_size, stride, padding, dilation, ceil_mode)), x)


def _avg_pool2d(
    b: Builder,
    x: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    pool = Pool(False, _window(kernel_size, stride, padding, 1, ceil_mode), count_include_pad)
    mean = b.add(pool, x)
    if divisor_override is None:
        return mean
    return b.arithmetic(operator.mul, mean, pool.counts(x.shape[1:]) / divisor_override)


def _pad(b: Builder, x: Value, pad: Any, mode: str = "constant", value: Any = None) -> Value:
    sides = [*pad, 0, 0]
    if value or any(sides[4:]):
        raise ValueError("it pads the channels, or with a constant other than 0")
    return b.add(Pad((sides[2], sides[0]), (sides[3], sides[1]), PAD_MODES[mode]), x)


def _dropout(b: Builder, x: Value, p: float = 0.5, training: bool = True, **more: Any) -> Value:
    if p and more.get("train", training):
        raise ValueError("it drops units even in evaluation mode: pass training=self.training")
    return x


def _reduce(largest: bool, b: Builder, x: Value, dim: Any = (), keepdim: bool = False) -> Value:
    return b.reduce(x, np.atleast_1d(dim).tolist(), keepdim, largest=largest)


def _softmax(log: bool, b: Builder, x: Value, dim: int | None = None, *_: Any, **__: Any) -> Value:
    return b.softmax(x, 1 if dim is None else dim, log=log)


def _permute(b: Builder, x: Value, *listed: Any, dims: Any = ()) -> Value:
    axes = np.ravel(listed or dims) % (len(x.shape) + 1)
    return b.add(Transpose(tuple((axes[1:] - 1).tolist())), x)


def _transpose(b: Builder, x: Value, dim0: int, dim1: int) -> Value:
    axes = list(range(len(x.shape) + 1))
    axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return _permute(b, x, axes)


def _arithmetic(operation: Any, b: Builder, x: Any, other: Any, *, alpha: Any = 1) -> Value:
    if alpha != 1:
        other = (
            b.arithmetic(operator.mul, other, alpha) if isinstance(other, Value) else alpha * other
        )
    return b.arithmetic(operation, x, other)


def _gelu(b: Builder, x: Value, approximate: str = "none") -> Value:
    return b.activate("gelu_tanh" if approximate == "tanh" else "gelu", x)


_DROPOUTS = "dropout", "dropout1d", "dropout2d", "alpha_dropout", "feature_alpha_dropout"
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "linear": Builder.dense,
    "matmul": _matmul,
    "mm": _matmul,
    "addmm": _addmm,
    "conv2d": _conv2d,
    "within_ranges": lambda b, x, low, high: b.add(Clip.of(low, high), x),
    "batch_norm": _batch_norm,
    "max_pool2d": _max_pool2d,
    "avg_pool2d": _avg_pool2d,
    "adaptive_max_pool2d": lambda b, x, size: b.add(AdaptivePool(True, size), x),
    "adaptive_avg_pool2d": lambda b, x, size: b.add(AdaptivePool(False, size), x),
    "amax": partial(_reduce, True),
    "mean": partial(_reduce, False),
    "pad": _pad,
    **dict.fromkeys(_DROPOUTS, _dropout),
    "permute": _permute,
    "transpose": _transpose,
    "softmax": partial(_softmax, False),
    "log_softmax": partial(_softmax, True),
    "relu": lambda b, x: b.activate("relu", x),
    "leaky_relu": lambda b, x, negative_slope=0.01: b.activate(leaky(negative_slope), x),
    "gelu": _gelu,
    "silu": lambda b, x: b.activate("silu", x),
    "tanh": lambda b, x: b.activate("tanh", x),
    "sigmoid": lambda b, x: b.activate("logistic", x),
    "erf": lambda b, x: b.entrywise(partial(erf, np), x),
    "add": partial(_arithmetic, operator.add),
    "sub": partial(_arithmetic, operator.sub),
    "mul": partial(_arithmetic, operator.mul),
    "div": partial(_arithmetic, operator.truediv),
    "pow": partial(_arithmetic, operator.pow),
    "rsub": lambda b, x, other: b.arithmetic(operator.sub, other, x),
    "neg": lambda b, x: b.arithmetic(operator.mul, x, -1.0),
}
