"""A layer's sums, by ONNX Runtime.

The threads of BLAS spin between its calls, on the cores that the next segment needs.
"""

import numpy as np
from onnx import helper

from tqnn.models.hosts._channels import swap_channels
from tqnn.models.hosts._host import HostedLayer
from tqnn.models.hosts._window import Window
from tqnn.models.hosts.ort._segment import Segment
from tqnn.runtime import Floats, thread_count

_OPSET = 17


class Products:
    """Weights are inputs, so one session serves all layers of a form and copies none."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid("", _OPSET)]
        self._frame = helper.make_model(helper.make_graph([], "", [], []), opset_imports=opsets)
        self._segments: dict[object, Segment] = {}

    def dense(self, layer: HostedLayer, values: Floats) -> Floats:
        by_row = layer.weights.flags.c_contiguous
        weights = layer.weights if by_row else layer.weights.T
        return self._run("Gemm", values, weights, layer.biases, transB=int(by_row))

    def convolve(self, layer: HostedLayer, values: Floats, window: Window) -> Floats:
        options = {"strides": window.stride, "dilations": window.dilation, "group": layer.groups}
        if not window.transposed:
            pads = window.before + window.after
            return self._run("Conv", values, layer.weights, layer.biases, pads=pads, **options)
        weights = swap_channels(layer.weights, layer.groups)
        options["pads"] = window.before + tuple(max(n, 0) for n in window.after)
        options["output_padding"] = tuple(max(-n, 0) for n in window.after)
        return self._run("ConvTranspose", values, weights, layer.biases, **options)

    def _run(self, kind: str, *arrays: Floats, **options: object) -> Floats:
        if (key := (kind, *options.items())) not in self._segments:
            node = helper.make_node(kind, ["x", "w", "b"], ["y"], **options)
            self._segments[key] = Segment(self._frame, [node], ["y"], {}, thread_count())
        return np.asarray(self._segments[key](dict(zip("xwb", arrays, strict=True)))["y"])
