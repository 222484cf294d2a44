"""Chunked work, in this process, on an executor or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.checks import check_integer
from genestats.core.errors import InputError
from genestats.core.parts import PartStore

R = TypeVar("R")

_MIN_IN_FLIGHT = 16
_MAX_RESENDS = 2


def spans(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into slices of at most `size`.

    >>> spans(5, 2)
    [slice(0, 2, None), slice(2, 4, None), slice(4, 5, None)]
    """
    size = check_integer(size, "chunk_size")
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def run_chunks(
    work: Callable[[Any, Any], R],
    chunks: Iterable[Any],
    shared: Any = None,
    *,
    executor: Any = None,
    label: str = "Working",
) -> Iterator[R]:
    """Yield ``work(chunk, shared)`` for each chunk, in order.

    `work` is a module-level function. `chunks` may be a generator: only a few are held at a time.
    `shared` holds what every chunk needs, and goes to each Dask worker once. `executor` is a
    ``concurrent.futures.Executor`` or a ``distributed.Client``. Progress shows on a terminal.
    """
    if executor is None:
        results: Iterator[R] = (work(chunk, shared) for chunk in chunks)
    elif hasattr(executor, "submit"):
        results = _submit_in_order(work, chunks, shared, executor)
    else:
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}."
        )
    return _with_progress(results, len(chunks) if isinstance(chunks, Sized) else None, label)


def run_scan(
    work: Callable[[Any, Any], pd.DataFrame],
    chunks: Iterable[Any],
    shared: Any = None,
    *,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    label: str = "Scanning",
) -> pd.DataFrame:
    """Stack the frames of `run_chunks`, keeping each in the folder `checkpoint` if one is given.

    A second run with the same folder computes only what is missing, and refuses changed inputs.
    So `shared` and each chunk must hold the data themselves, or a Path to them, and every option.
    """
    if checkpoint is None:
        frames = list(run_chunks(work, chunks, shared, executor=executor, label=label))
    else:
        store = PartStore(checkpoint, label, shared)
        for frame in run_chunks(
            work, store.missing(chunks), shared, executor=executor, label=label
        ):
            store.append(frame)
        frames = store.frames()
    return pd.concat([f for f in frames if len(f)] or frames[:1] or [pd.DataFrame()])


class _Opaque:
    """Hides a value from Dask, which would search containers for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(work: Callable[[Any, Any], R], chunk: _Opaque, shared: _Opaque) -> R:
    return work(chunk.value, shared.value)


def _submit_in_order(
    work: Callable[[Any, Any], R], chunks: Iterable[Any], shared: Any, executor: Any
) -> Iterator[R]:
    on_dask = hasattr(executor, "scatter")
    options = {"pure": False} if on_dask else {}
    threads = sum(executor.nthreads().values()) if on_dask else getattr(executor, "_max_workers", 1)
    pending: deque[tuple[Any, Any]] = deque()

    def send() -> Any:
        boxed = _Opaque(shared)
        return executor.scatter(boxed, broadcast=True, hash=False) if on_dask else boxed

    handle = send()

    def submit(chunk: Any) -> tuple[Any, Any]:
        return chunk, executor.submit(_call, work, _Opaque(chunk), handle, **options)

    def oldest() -> R:
        nonlocal handle, pending
        resends = 0
        while True:
            try:
                result = pending[0][1].result()
            except CancelledError:  # on Dask: every worker that held the shared inputs has died
                if not on_dask or (resends := resends + 1) > _MAX_RESENDS:
                    raise
                executor.wait_for_workers(1)
                handle = send()
                pending = deque(submit(chunk) for chunk, _ in pending)
            else:
                pending.popleft()
                return result

    try:
        for chunk in chunks:
            pending.append(submit(chunk))
            if len(pending) >= max(_MIN_IN_FLIGHT, 2 * threads):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in pending:
            future.cancel()


def _with_progress(results: Iterator[R], total: int | None, label: str) -> Iterator[R]:
    if total == 1 or not (sys.stderr and sys.stderr.isatty()):
        yield from results
        return
    from rich.console import Console
    from rich.progress import track

    yield from track(results, label, total=total, console=Console(stderr=True), transient=True)
