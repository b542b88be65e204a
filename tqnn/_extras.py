"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, purpose: str) -> Any:
    """``module``, whose package has the name of its extra."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {package}, which could not be imported ({error}): "
            f"run 'pip install {package}', which is the extra tqnn[{package}]",
            name=package,
        ) from error
