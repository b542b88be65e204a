"""The first runs of a hosted model, which find how it takes its rows and check the hosting."""

import copy
from itertools import product
from typing import Any

import numpy as np

from tqnn.models._columns import column_names
from tqnn.models._source import mismatch, spread_rows
from tqnn.models.hosts._host import Host, Survey
from tqnn.models.hosts._hosted import HostedModel
from tqnn.models.hosts._rows import Inputs, cut, inputs_of, stack
from tqnn.models.hosts._window import Window
from tqnn.runtime import Floats


def open_hosted(host: Host, X: Any, *, labelled: bool = False) -> HostedModel:
    """``X`` is the first batch. Its rows lie along axis 0 or, as in torch's recurrences, axis 1."""
    inputs, errors = inputs_of(X, host.arity if labelled else None), []
    for host.casts, host.axis, host.output_axis in product((False, True), (0, 1), (0, 1)):
        if host.output_axis > host.axis:
            continue
        try:
            _survey(host, inputs)
        except ValueError as error:
            errors.append(error)
            continue
        if not host.layers:
            raise ValueError(
                f"{host.name} has no dense or convolutional layer that acts on X: it has no spins"
            )
        model = HostedModel(host, columns=column_names(X))
        # Scores at several positions, as of a language model, are classes only if it says so.
        return model.numbered() if len(model.output_shape) == 1 or host.gives_logits else model
    raise errors[0]


def _survey(host: Host, inputs: Inputs) -> None:
    """Two rows, with the host stepping in, must give what they give among three without it."""
    if not len(rows := cut(inputs, host.axis)):
        raise ValueError("X is empty: calibration needs at least one row")
    three = spread_rows(rows, 3)
    theirs = host.rows_first(host.original(stack(three, host.axis)), 3)[[2, 0]]
    host.example, links, widest = copy.deepcopy(three[[2, 0]]), 0, theirs.size
    classical = host.classical(host.layers)

    def visit(index: int, values: Floats, window: Window | None) -> Floats:
        nonlocal links, widest
        sums = classical(index, values, window)
        links += sums.size * host.layers[index].weights[0].size
        widest = max(widest, values.size, sums.size)
        return sums

    ours = host.rows_first(host.run(stack(host.example, host.axis), visit, scores=False), 2)
    epsilon = float(np.finfo(ours.dtype if ours.dtype.kind == "f" else np.float32).eps)
    if found := mismatch(ours.reshape(2, -1).astype(np.float64), theirs, epsilon):
        raise ValueError(
            f"{host.name} fails the check of its forward pass, in which the same rows run in two "
            f"batches: {found}. It may be random, keep a state, or mix the rows of a batch"
        )
    host.survey = Survey(ours.shape[1:], links // 2, widest / 2 / max(rows[0].size, 1))
