"""Chunked work, in this process, on an executor or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.checks import check_integer
from genestats.core.errors import InputError
from genestats.core.executors import submit_in_order, unwrapped
from genestats.core.findings import Finding, notice
from genestats.core.parts import PartStore

R = TypeVar("R")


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
        results: Iterator[R] = (work(unwrapped(chunk), shared) for chunk in chunks)
    elif hasattr(executor, "submit"):
        results = submit_in_order(work, chunks, shared, executor)
    else:
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}."
        )
    return _with_progress(results, len(chunks) if isinstance(chunks, Sized) else None, label)


def run_scan(
    work: Callable[[Any, Any], pd.DataFrame],
    chunks: Iterable[Any],
    shared: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Stack the frames of `stream_scan`."""
    frames = list(stream_scan(work, chunks, shared, **options))
    return pd.concat([f for f in frames if len(f)] or frames[:1] or [pd.DataFrame()])


def stream_scan(
    work: Callable[[Any, Any], pd.DataFrame],
    chunks: Iterable[Any],
    shared: Any = None,
    *,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    label: str = "Scanning",
    revision: int = 1,
    findings: list[Finding] | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield the frames of `run_chunks`, keeping each in the folder `checkpoint` if one is given.

    A second run with the same folder computes only what is missing, and refuses changed inputs.
    So `shared` and each chunk must hold the data themselves, or a Path to them, and every option.

    Raise `revision` when a scan's numbers change. A checkpoint of an earlier one is then left as
    it is, the new parts go in a folder within it, and `findings` gains a note of that.
    """
    if checkpoint is None:
        yield from run_chunks(work, chunks, shared, executor=executor, label=label)
        return
    store = PartStore(checkpoint, label, shared, revision)
    if store.folder != Path(checkpoint) and findings is not None:
        message = (
            f"The checkpoint {checkpoint} is from an earlier release, whose numbers differ. It is "
            f"untouched, and this scan's parts are in {store.folder}."
        )
        findings.append(notice("checkpoint_outdated", message, doubtful=True))
    missing = store.missing(chunks, unwrapped)
    for frame in run_chunks(work, missing, shared, executor=executor, label=label):
        store.append(frame)
    yield from store.frames()


def _with_progress(results: Iterator[R], total: int | None, label: str) -> Iterator[R]:
    if total == 1 or not (sys.stderr and sys.stderr.isatty()):
        yield from results
        return
    from rich.console import Console
    from rich.progress import track

    yield from track(results, label, total=total, console=Console(stderr=True), transient=True)
