"""From a classical model and its data to a spin network."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from tqnn.models import Model, Rows
from tqnn.models.hosts import Select
from tqnn.models.importers import read_model
from tqnn.neural._calibrating import calibrate
from tqnn.neural._given import one_or_each
from tqnn.neural._layer import check_spins
from tqnn.neural._quantized import QuantizedModel, classical_of, unwrap
from tqnn.runtime import fraction, real_array

_USUAL_SPIN = 32.0


def quantize(
    model: object,
    X: Any,
    spin: float | Sequence[float] = 32,
    *,
    clip: float = 0.0,
    headroom: float = 0.0,
    select: Select = None,
) -> QuantizedModel:
    """The spin network of a classical model.

    Dense layers and convolutions become spins. Where tqnn does not know the steps between them,
    the model is hosted: torch or ONNX Runtime runs those. ``coverage`` says what stays classical.

    Parameters
    ----------
    model : object
        A :class:`FeedForward`; a torch module, as it runs in evaluation mode; the path of an ONNX
        file; or scikit-learn's ``Perceptron``, ``LogisticRegression``, ``MLPClassifier`` or
        ``MLPRegressor``, which may follow scalers in a ``Pipeline``. It is checked against its own
        library's forward pass, and is never changed. A quantized model is calibrated anew.
    X : array_like, dict, tuple or DataLoader
        The inputs on which the range of every layer's sources is calibrated, with a row for each.
        A dict holds keyword arguments, and a tuple positional ones. A ``DataLoader``, or any
        iterator of batches, is read once, and labels in its batches are ignored.
    spin : float or sequence of float
        The largest spin J, which each neuron's strongest link gets; or one for each layer.
        Layers of :mod:`tqnn.nn` keep their own spins and ranges.
    clip : float
        The share of each source's values that is left outside its range at each end.
    headroom : float
        Each range is then widened about its centre by the factor 1 + ``headroom``.
    select : callable, str, int or None
        Picks the tensor to measure from the model's output. None is a lone tensor, or its logits.

    Returns
    -------
    QuantizedModel
        The model's spins, and what can be measured on them.

    Examples
    --------
    >>> from tqnn import FeedForward
    >>> q = quantize(FeedForward([[[2.0, -1.0]]], [[0.0]]), [[0, 0], [1, 1]], spin=1)
    >>> q.spins[0].tolist()
    [[1.0, -0.5]]
    """
    spins, margins = check_spins(spin), check_margins(clip, headroom)
    q = quantize_batches(*read_model(classical_of(model), X, select), *margins).at_spin(spins)
    return q if isinstance(model, QuantizedModel) else _at_own_spins(q)


def quantize_batches(
    model: Model, batches: Iterable[Rows], clip: float = 0.0, headroom: float = 0.0
) -> QuantizedModel:
    """The same for what ``read_model`` gives, at spin 32."""
    return QuantizedModel(model, calibrate(model, batches, clip, headroom), _USUAL_SPIN)


def _at_own_spins(q: QuantizedModel) -> QuantizedModel:
    """Layers of ``tqnn.nn`` keep the spin at which they were trained."""
    grids, asked = [layer.grid for layer in unwrap(q).model.layers], unwrap(q).layer_spins
    if not any(grids):
        return q
    spins = tuple(grid.spin if grid else spin for grid, spin in zip(grids, asked, strict=True))
    if all(grids) and spins != asked and q.spin != _USUAL_SPIN:
        message = "layers of tqnn.nn keep their own spin: for another, call at_spin on the result"
        warnings.warn(message, stacklevel=3)
    return q.at_spin(one_or_each(spins))


def check_margins(clip: float, headroom: float) -> tuple[float, float]:
    if fraction(clip, "clip") >= 0.5:
        raise ValueError(f"clip is the share left out at each end, so it is below 0.5, not {clip}")
    if real_array(headroom, "headroom").ndim or not 0 <= headroom < math.inf:
        raise ValueError(f"headroom must be one number of at least 0, not {headroom}")
    return float(clip), float(headroom)
