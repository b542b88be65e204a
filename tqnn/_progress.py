"""One progress bar at a time, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_SILENT = ContextVar("tqnn_progress_silent", default=False)


@contextmanager
def silence() -> Iterator[None]:
    """Hide every bar that is opened inside."""
    token = _SILENT.set(True)
    try:
        yield
    finally:
        _SILENT.reset(token)


@contextmanager
def progress(label: str, total: int | None, *, delay: float = 3.0) -> Iterator[Callable[..., None]]:
    """Yield ``advance(steps=1)``. The bar appears after ``delay`` seconds and hides nested ones."""
    if _SILENT.get() or total == 1:
        yield lambda steps=1: None
        return
    interval = 0.1 if sys.stderr and sys.stderr.isatty() else 2.0
    with tqdm(desc=label, total=total, delay=delay, mininterval=interval) as bar, silence():
        yield bar.update
