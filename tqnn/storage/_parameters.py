"""The parameters of a saved estimator.

They are kept apart from what was fitted, since ``set_params`` changes only the first.
"""

import reprlib
from types import NoneType
from typing import Any

import numpy as np

from tqnn.classifiers import ENCODERS
from tqnn.storage._fields import Fields, Tree, write_labels
from tqnn.storage._literals import read_literal, write_literal

_WHOLE = (int, np.integer)
_REAL = (*_WHOLE, float, np.floating)
# Their values are checked by the next fit, as scikit-learn has it.
_PARAMETERS: dict[str, tuple[type, ...]] = {
    "image_shape": (NoneType, tuple),
    "random_state": (NoneType, *_WHOLE, np.random.RandomState),
    **dict.fromkeys(("spin", "noise"), (NoneType, *_REAL)),
    **dict.fromkeys(("interference", "progress"), (bool, np.bool_)),
    **dict.fromkeys(("hidden", "channels"), (*_WHOLE, list)),
    **dict.fromkeys(("epochs", "shift", "gates", "level"), (NoneType, *_WHOLE)),
    **dict.fromkeys(("kernel_size", "shots", "batch_size", "strands"), _WHOLE),
    **dict.fromkeys(("learning_rate", "penalty"), _REAL),
    **dict.fromkeys(("backend", "encoding", "variance"), (str,)),
    **dict.fromkeys(("smoothing", "correlation", "width", "ridge"), _REAL),
    **dict.fromkeys(("n_states", "n_modes", "blocks", "orientations", "size", "max_color"), _WHOLE),
}
_TWISTER_WORDS = 624


def encoder_kind(encoder: Any) -> str:
    for name, kind in ENCODERS.items():
        if type(encoder) is kind:
            return name
    raise TypeError(
        f"its encoding is a {type(encoder).__name__}, and a file holds only tqnn's own encoders. "
        "Transform X yourself, and fit on the result"
    )


def write_parameters(estimator: Any) -> Tree:
    parameters = {}
    for name, value in estimator.get_params(deep=False).items():
        if name == "encoding" and hasattr(value, "transform"):
            parameters[name] = {"kind": encoder_kind(value), "parameters": write_parameters(value)}
            continue
        try:
            parameters[name] = _write_parameter(value)
        except TypeError as error:
            raise TypeError(f"in the parameter {name}, {error}") from None
    return parameters


def new_estimator(kind: Any, fields: Fields) -> Any:
    """An unfitted estimator with the saved parameters."""
    parameters, values = fields.group("parameters"), {}
    for name in kind().get_params(deep=False):
        if name == "encoding" and isinstance(raw := parameters.raw(name), dict) and "kind" in raw:
            encoder = parameters.group(name)
            values[name] = new_estimator(ENCODERS[encoder.text("kind", ENCODERS)], encoder)
            continue
        values[name] = value = _read_parameter(parameters, name)
        rule = f"not be {reprlib.repr(value)}"
        parameters.require(_is_typed(value, _PARAMETERS[name]), name, rule)
    return kind(**values)


def _is_typed(value: Any, types: tuple[type, ...]) -> bool:
    """Among the ``types``, tuple stands for an image's shape, and list for any sizes."""
    if {tuple, list} & {*types} and isinstance(value, tuple | list | np.ndarray):
        return (list in types or len(value) in (2, 3)) and all(
            _is_typed(size, _WHOLE) for size in value
        )
    return (bool in types) if type(value) is bool else isinstance(value, types)


def _write_parameter(value: Any) -> Any:
    if type(value) is list:
        return {"list": write_literal(tuple(value))}
    if type(value) is np.ndarray:
        return {"array": write_labels(value)}
    if type(value) is np.random.RandomState:
        state: Any = value.get_state(legacy=False)
        if state["bit_generator"] != "MT19937":
            raise TypeError(f"a RandomState must be of MT19937, not {state['bit_generator']}")
        gaussian = state["gauss"] if state["has_gauss"] else None
        words = {"key": state["state"]["key"], "position": state["state"]["pos"]}
        return {"mt19937": words | {"gaussian": gaussian}}
    # PyTorch's shapes are tuples of their own class, to which a plain one is equal.
    return write_literal(tuple(value) if isinstance(value, tuple) else value)


def _read_parameter(parameters: Fields, name: str) -> Any:
    match parameters.raw(name):
        case {"list": _}:
            return list(parameters.group(name).literals("list"))
        case {"array": _}:
            return parameters.group(name).labels("array")
        case {"mt19937": _}:
            fields, random = parameters.group(name).group("mt19937"), np.random.RandomState(0)
            key = fields.array("key", np.uint32, (_TWISTER_WORDS,))
            position, waiting = fields.integer("position", most=len(key)), fields.has("gaussian")
            gaussian = fields.number("gaussian") if waiting else 0.0
            random.set_state(("MT19937", key, position, int(waiting), gaussian))
            return random
        case other:
            return read_literal(other)
