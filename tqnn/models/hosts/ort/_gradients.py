"""A graph run on torch's tensors, since ONNX Runtime has no gradients. This imports torch.

Only what lies between the layers and the output needs them. ONNX Runtime still runs every other
node, and also those that only move entries: on their numbers, which then pick the entries out.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tqnn.models.hosts._host import Visit
from tqnn.models.hosts.ort._graph import Node, Values, attributes, kind_of, reads
from tqnn.models.hosts.ort._maps import Map
from tqnn.models.hosts.ort._program import Program
from tqnn.models.hosts.ort._segment import Segment
from tqnn.models.hosts.ort._site import Site

_MOVES = {
    *("Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Pad"),
    *("Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Trilu"),
    *("Unsqueeze", "Where"),
}


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(x: Any, axes: Any = (), keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        chosen = np.ravel(axes).tolist() or ([] if noop_with_empty_axes else list(range(x.ndim)))
        return function(x, dim=chosen, keepdim=bool(keepdims)) if chosen else x

    return run


def _pool(x: Any, *, largest: bool, kernel_shape: Any, pads: Any = None, **options: Any) -> Any:
    axes, size = len(kernel_shape), (kernel_shape, options.get("strides", 1))
    if options.get("auto_pad", b"NOTSET").startswith(b"SAME"):
        raise NotImplementedError
    sides = np.reshape(pads or [0] * 2 * axes, (2, axes)).T[::-1].ravel().tolist()
    ceil = {"ceil_mode": bool(options.get("ceil_mode"))}
    if largest:
        pool, dilation = getattr(functional, f"max_pool{axes}d"), options.get("dilations", 1)
        return pool(functional.pad(x, sides, value=-math.inf), *size, 0, dilation, **ceil)
    pool, counted = getattr(functional, f"avg_pool{axes}d"), options.get("count_include_pad", 0)
    present = functional.pad(torch.ones_like(x[:1, :1]), sides, value=counted)
    return pool(functional.pad(x, sides), *size, **ceil) / pool(present, *size, **ceil)


def _layer_norm(x: Any, gain: Any, shift: Any = 0, *, axis: int = -1, **options: Any) -> Any:
    normed = functional.layer_norm(x, x.shape[axis:], eps=options.get("epsilon", 1e-5))
    return normed * gain + shift


def _gemm(a: Any, b: Any, c: Any = 0, *, alpha: float = 1, beta: float = 1, **turn: int) -> Any:
    product = (a.T if turn.get("transA") else a) @ (b.T if turn.get("transB") else b)
    return alpha * product + beta * c


_SAME = ("Abs", "Add", "Cos", "Div", "Erf", "Exp", "Log", "MatMul", "Mul", "Neg", "Pow", "Relu")
_SAME += ("Reciprocal", "Sigmoid", "Sin", "Sqrt", "Sub", "Tanh")  # type: ignore[assignment]
# Their arguments have ONNX's order, names and defaults.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{kind: getattr(torch, kind.lower()) for kind in _SAME},
    **dict.fromkeys(("Cast", "Dropout", "Identity"), lambda x, *_, **__: x),
    "AveragePool": lambda x, **options: _pool(x, largest=False, **options),
    "BatchNormalization": lambda x, gain, shift, mean, var, epsilon=1e-5, **_: (
        functional.batch_norm(x, mean, var, gain, shift, eps=epsilon)
    ),
    "Clip": lambda x, min=None, max=None: x if min is max is None else x.clamp(min, max),
    "Einsum": lambda *operands, equation: torch.einsum(equation.decode(), *operands),
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
    "Gelu": lambda x, approximate=b"none": functional.gelu(x, approximate=approximate.decode()),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(list(range(2, x.ndim)), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": functional.hardswish,
    "InstanceNormalization": lambda x, gain, shift, epsilon=1e-5: functional.instance_norm(
        x, weight=gain, bias=shift, eps=epsilon
    ),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "LogSoftmax": lambda x, axis=-1: x.log_softmax(axis),
    "Max": lambda *operands: reduce(torch.maximum, operands),
    "MaxPool": lambda x, **options: _pool(x, largest=True, **options),
    "Min": lambda *operands: reduce(torch.minimum, operands),
    "Mish": functional.mish,
    "PRelu": lambda x, slope: torch.where(x > 0, x, slope * x),
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "Sum": lambda *operands: reduce(torch.add, operands),
}


class Gradients:
    """Runs a program. Values that have a gradient are tensors, and all others arrays."""

    def __init__(self, program: Program) -> None:
        self._program, self._segments = program, dict[int, Segment]()

    def __call__(self, feeds: Values, visit: Visit) -> Values:
        values = self._program.constants | feeds
        for step in self._program.steps:
            if isinstance(step, Site):
                values[step.outputs[0]] = self._site(step, values, visit)
            else:
                for node in step.nodes:
                    values |= self._node(node, values)
        return values

    def _site(self, site: Site, values: Values, visit: Visit) -> Any:
        if not isinstance(site, Map):
            raise self._refusal(site.node, "has no gradient")
        return site.differentiable(values, visit, torch)

    def _node(self, node: Node, values: Values) -> Values:
        """ONNX Runtime runs it in any case, and its result checks torch's."""
        live = [key for key in dict.fromkeys(reads(node)) if torch.is_tensor(values[key])]
        if id(node) not in self._segments:
            outputs = filter(None, node.output)
            self._segments[id(node)] = Segment(self._program.graph.frame, [node], outputs, {})
        run, kind = self._segments[id(node)], kind_of(node)
        plain = {
            key: values[key].detach().numpy() if key in live else values[key] for key in run.inputs
        }
        found = run(plain)
        real = [key for key in found if getattr(found[key], "dtype", np.dtype(int)).kind == "f"]
        if not (live and real):
            return found
        if kind in _MOVES:
            return found | _moved(run, plain, values)
        inputs = [_tensor(values[key]) if key else None for key in node.input]
        try:
            result = _FUNCTIONS[kind](*inputs, **attributes(node))
        except (KeyError, NotImplementedError, TypeError, RuntimeError):
            raise self._refusal(node, "has no gradient") from None
        theirs = found[node.output[0]]
        size = 1e-3 * np.abs(theirs[np.isfinite(theirs)]).max(initial=1e-3)
        ours = result.detach().numpy()
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, size, equal_nan=True):
            raise self._refusal(node, "has options that have no gradient")
        return found | {node.output[0]: result.to(_tensor(theirs).dtype)}

    def _refusal(self, node: Node, fault: str) -> ValueError:
        name = f" {node.name!r}" * bool(node.name)
        return ValueError(
            f"its {kind_of(node)} node{name} {fault} in tqnn: fine-tune the torch module that it "
            "was exported from"
        )


def _tensor(value: Any) -> Any:
    return value if torch.is_tensor(value) else torch.tensor(value)


def _moved(run: Segment, plain: Values, values: Values) -> Values:
    """The entries are numbered from 1, so that a padding's 0 finds a zero."""
    keys: Sequence[str] = [key for key in plain if plain[key].dtype.kind == "f"]
    pool = torch.cat([torch.zeros(1), *(_tensor(values[key]).ravel() for key in keys)])
    ends = np.cumsum([1, *(plain[key].size for key in keys)]).tolist()
    spans = zip(keys, ends, ends[1:], strict=False)
    numbers = {k: np.arange(a, b, dtype=np.float64).reshape(plain[k].shape) for k, a, b in spans}
    return {key: pool[torch.tensor(where).long()] for key, where in run(plain | numbers).items()}
