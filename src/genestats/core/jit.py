"""The one decorator for compiled kernels, and their threading.

Kernels release the GIL and run on Python threads, not on numba's own pool. That pool aborts the
process when two threads enter it (workqueue) or after a fork (OpenMP), and executors do both.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from genestats.core.checks import Array

_REORDER = {"reassoc", "contract", "nsz", "arcp"}  # leaves NaN and infinity meaningful
_BLOCKS_PER_THREAD = 4


def jit(function: Callable[..., Any] | None = None, *, reorder: bool = False) -> Any:
    """Compile a kernel on first call, and cache it where a folder is writable.

    ``reorder=True`` lets sums be reassociated and so vectorised. ``GENESTATS_CACHE=0`` turns the
    cache off. The cache watches only the kernel's own file: keep a kernel beside those it calls.
    """
    if function is None:
        return lambda inner: jit(inner, reorder=reorder)
    options = {"nogil": True, "error_model": "numpy", "fastmath": _REORDER if reorder else False}
    options["no_cfunc_wrapper"] = True  # nothing calls a kernel from C
    if os.environ.get("GENESTATS_CACHE") != "0":
        with contextlib.suppress(RuntimeError):  # numba found no writable cache folder
            return _guard_cache(numba.njit(function, cache=True, **options))
    return numba.njit(function, **options)


def jitable(function: Callable[..., Any]) -> Any:
    """Leave a function as Python, but compile it into any kernel that calls it."""
    return register_jitable(error_model="numpy")(function)


def kernel_array(values: Any, dtype: Any = np.float64) -> Array:
    """Return the one array layout that kernels are compiled for, copying only if needed."""
    return np.require(np.asarray(values), dtype, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED"])


def in_threads(kernel: Callable[..., Any], n: int, *arguments: Any, grain: int = 1) -> None:
    """Call ``kernel(start, stop, *arguments)`` on blocks that cover ``range(n)``.

    Each item must write only its own part of the output, so that the answer is the same at any
    thread count. ``NUMBA_NUM_THREADS`` or ``numba.set_num_threads`` sets that count. A block has at
    least `grain` items.
    """
    threads = min(numba.get_num_threads(), n // grain)
    if threads <= 1:
        kernel(0, n, *arguments)
        return
    blocks = min(n // grain, threads * _BLOCKS_PER_THREAD)
    edges = [n * block // blocks for block in range(blocks + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda span: kernel(*span, *arguments), pairwise(edges)))


def _guard_cache(kernel: Any) -> Any:
    """Make cache access exclusive and never fatal, and rebuild a damaged cache.

    Numba updates a kernel's index and its code in two steps, so that two cold processes can pair
    one signature with the other's code.
    """
    cache: Any = getattr(kernel, "_cache", None)

    def guarded(access: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with contextlib.suppress(OSError), _locked(cache.cache_path):
                try:
                    return access(*arguments)
                except OSError:
                    raise
                except Exception:  # a damaged pickle can raise anything: start its index afresh
                    cache.flush()
            return None

        return call

    def load(*arguments: Any) -> Any:
        if (found := stored(*arguments)) is None:
            _announce()
        return found

    if cache is not None:
        stored, cache.load_overload = guarded(cache.load_overload), load
        cache.save_overload = guarded(cache.save_overload)
    return kernel


@functools.cache
def _announce() -> None:
    """Say why a first call is slow: once, and only on a terminal."""
    if sys.stderr and sys.stderr.isatty():
        sys.stderr.write("genestats: compiling for first use; `genestats compile` does it ahead.\n")


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    with Path(folder, "genestats.lock").open("a") as handle:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
