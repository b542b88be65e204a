"""Optional dependencies."""

import sys
from importlib import import_module
from typing import Any


def is_tensor(value: Any) -> bool:
    """Whether it is torch's. Whoever holds one has imported torch, and nobody else has to."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def require(module: str, purpose: str, *, extra: str | None = None) -> Any:
    """``module``, whose ``extra`` has the name of its package unless another is given."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {package}, which could not be imported ({error}): "
            f"run 'pip install {package}', which is the extra tqnn[{extra or package}]",
            name=package,
        ) from error
    except Exception as error:  # Libraries that conflict raise errors of any kind.
        raise ImportError(
            f"{purpose} needs {package}, which is installed but could not be imported "
            f"({type(error).__name__}: {error}): 'pip check' lists what conflicts",
            name=package,
        ) from error
