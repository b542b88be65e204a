"""Topological quantum neural networks: neural networks as spin networks.

The names in ``__all__`` here and in :mod:`tqnn.contraction` are the public interface. Each is
imported on first use, so ``import tqnn`` itself is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tqnn._version import __version__

if TYPE_CHECKING:
    from tqnn.contraction._budget import TooExpensiveError
    from tqnn.contraction._values import Amplitude
    from tqnn.networks._spin_network import SpinNetwork
    from tqnn.neural._feedforward import FeedForward
    from tqnn.neural._quantized import QuantizedModel, quantize
    from tqnn.recoupling._clebsch_gordan import clebsch_gordan
    from tqnn.recoupling._coherent import coherent_state
    from tqnn.semiclassical._critical import critical_spin
    from tqnn.semiclassical._probing import measure_weights
    from tqnn.semiclassical._sweep import spin_sweep
    from tqnn.viz._draw import draw
    from tqnn.workflows._analyze import analyze

_MODULES = {
    "Amplitude": "contraction._values",
    "FeedForward": "neural._feedforward",
    "QuantizedModel": "neural._quantized",
    "SpinNetwork": "networks._spin_network",
    "TooExpensiveError": "contraction._budget",
    "analyze": "workflows._analyze",
    "clebsch_gordan": "recoupling._clebsch_gordan",
    "coherent_state": "recoupling._coherent",
    "critical_spin": "semiclassical._critical",
    "draw": "viz._draw",
    "measure_weights": "semiclassical._probing",
    "quantize": "neural._quantized",
    "spin_sweep": "semiclassical._sweep",
}

__all__ = [
    "Amplitude",
    "FeedForward",
    "QuantizedModel",
    "SpinNetwork",
    "TooExpensiveError",
    "__version__",
    "analyze",
    "clebsch_gordan",
    "coherent_state",
    "critical_spin",
    "draw",
    "measure_weights",
    "quantize",
    "spin_sweep",
]

if not TYPE_CHECKING:  # Hidden from type checkers, so that they still catch a misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'tqnn' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"tqnn.{_MODULES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
