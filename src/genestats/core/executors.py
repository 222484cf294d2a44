"""Handing chunks to an executor or a Dask cluster, a few at a time."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from typing import Any, TypeVar

from genestats.core.errors import EstimationError

R = TypeVar("R")

_MIN_IN_FLIGHT = 16
_MAX_RESENDS = 2
_RECOUNT_S = 0.1


@dataclass(frozen=True, eq=False)
class Reused:
    """An item of a chunk's tuple that the next chunks hold too, and so is sent only once."""

    value: Any


def unwrapped(chunk: Any) -> Any:
    """Return a chunk with the values of its `Reused` items."""
    if type(chunk) is not tuple:
        return chunk
    return tuple(item.value if isinstance(item, Reused) else item for item in chunk)


class _Opaque:
    """Hides a value from Dask, which would search containers for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(work: Callable[[Any, Any], R], chunk: _Opaque, shared: _Opaque, *reused: _Opaque) -> R:
    if not reused:
        return work(chunk.value, shared.value)
    values = iter(reused)
    items = (next(values).value if isinstance(item, Reused) else item for item in chunk.value)
    return work(tuple(items), shared.value)


class _Pool:
    """A ``concurrent.futures.Executor``."""

    lost: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, executor: Any, work: Callable[..., Any], shared: Any) -> None:
        self.executor, self.work, self.shared = executor, work, shared

    def submit(self, chunk: Any) -> Any:
        return self.executor.submit(
            _call, self.work, _Opaque(unwrapped(chunk)), _Opaque(self.shared)
        )

    def threads(self) -> int:
        return getattr(self.executor, "_max_workers", 1)

    def restart(self) -> bool:
        """Prepare to submit lost chunks again, and say whether that can be done."""
        return False


class _Cluster(_Pool):
    """A Dask client, whose workers come and go."""

    def __init__(self, executor: Any, work: Callable[..., Any], shared: Any) -> None:
        from distributed import KilledWorker

        super().__init__(executor, work, shared)
        self.lost = (CancelledError, KilledWorker)
        self._threads, self._counted_at = 1, -_RECOUNT_S
        self._sent: dict[Reused, Any] = {}
        self._shared: Any = None
        self.restart()

    def submit(self, chunk: Any) -> Any:
        reused = (
            [item for item in chunk if isinstance(item, Reused)] if type(chunk) is tuple else []
        )
        self._sent = {item: self._sent.get(item) or self._send(item.value) for item in reused}
        if reused:
            chunk = tuple(Reused(None) if isinstance(item, Reused) else item for item in chunk)
        handles = [self._sent[item] for item in reused]
        return self.executor.submit(
            _call, self.work, _Opaque(chunk), self._shared, *handles, pure=False
        )

    def threads(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_S:
            self._threads, self._counted_at = (
                sum(self.executor.nthreads().values()),
                time.monotonic(),
            )
        return self._threads

    def restart(self) -> bool:
        self._sent = {}
        self._shared = self._send(self.shared, broadcast=True)
        return True

    def _send(self, value: Any, broadcast: bool = False) -> Any:
        self.executor.wait_for_workers(1)  # they may still be in a batch queue
        return self.executor.scatter(_Opaque(value), broadcast=broadcast, hash=False)


def submit_in_order(
    work: Callable[[Any, Any], R], chunks: Iterable[Any], shared: Any, executor: Any
) -> Iterator[R]:
    """Yield each chunk's result in order, with about two chunks out for every thread."""
    pool = (_Cluster if hasattr(executor, "scatter") else _Pool)(executor, work, shared)
    pending: deque[tuple[Any, Any]] = deque()

    def oldest() -> R:
        nonlocal pending
        for resends in range(_MAX_RESENDS + 1):
            try:
                result = pending[0][1].result()
            except pool.lost:
                if resends == _MAX_RESENDS or not pool.restart():
                    break
                pending = deque((chunk, pool.submit(chunk)) for chunk, _ in pending)
            else:
                pending.popleft()
                return result
        raise EstimationError(
            "The workers died during a chunk, perhaps for lack of memory: give them more, or "
            "lower chunk_size. With checkpoint=, a second run keeps the finished chunks."
        )

    try:
        for chunk in chunks:
            pending.append((chunk, pool.submit(chunk)))
            while len(pending) >= _MIN_IN_FLIGHT and len(pending) >= 2 * pool.threads():
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in pending:
            future.cancel()
