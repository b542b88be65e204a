"""The one tensor that is measured, out of whatever a model returns."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Select: TypeAlias = Callable[[Any], Any] | str | int | None
"""A function of the model's output, or the name or position of a part of it."""


def selected(outputs: Any, select: Select, is_array: Callable[[Any], bool]) -> Any:
    parts = _parts(outputs)
    if select is None:
        arrays = [part for part in parts.values() if is_array(part)]
        lone = arrays[0] if len(arrays) == len(parts) == 1 else None
        found = outputs if is_array(outputs) else parts.get("logits", lone)
        if not is_array(found):
            real = (k for k, part in parts.items() if "float" in str(getattr(part, "dtype", "")))
            example = next(real, 0)
            raise ValueError(
                f"the model returns no one tensor, but a {type(outputs).__name__} of "
                f"{list(parts)}: say which to measure, as in select={example!r} or a function"
            )
        return found
    try:
        if isinstance(select, int) and select not in parts:
            found = list(parts.values())[select]
        else:
            found = select(outputs) if callable(select) else parts[select]
    except (LookupError, AttributeError, TypeError) as error:
        raise ValueError(
            f"select fails on the model's output, a {type(outputs).__name__} of {list(parts)}: "
            f"{error!r}"
        ) from error
    if not is_array(found):
        raise ValueError(f"select must give one tensor, and gives a {type(found).__name__}")
    return found


def _parts(outputs: Any) -> dict[Any, Any]:
    if hasattr(outputs, "_asdict"):
        return dict(outputs._asdict())
    if isinstance(outputs, list | tuple):
        return dict(enumerate(outputs))
    return dict(outputs if isinstance(outputs, Mapping) else getattr(outputs, "__dict__", {}))
