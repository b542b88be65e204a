"""Compiled kernels, and the threads that run them.

Kernels release the GIL and are spread over the cores by plain threads. Numba's own
``parallel=True`` is avoided: depending on its threading layer, it aborts the process when it is
entered from two threads or after a fork, and users hand us both kinds of executor.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def compiled(function: _Kernel) -> _Kernel:
    """Compile on first use and cache on disk. Sums may be reordered; NaN and inf stay exact."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
    return cast(_Kernel, jit(function))


def thread_count() -> int:
    """The usable cores, or ``NUMBA_NUM_THREADS`` if that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


def thread_map(
    function: Callable[[_Task], _Result], tasks: Sequence[_Task], threads: int
) -> Iterator[_Result]:
    """Results in the order of ``tasks``. Tasks not yet begun are dropped on an interrupt."""
    if threads == 1 or len(tasks) <= 1:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(function, tasks)
    finally:
        pool.shutdown(cancel_futures=True)
