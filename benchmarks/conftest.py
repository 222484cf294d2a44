from functools import partial

import pytest

from benchmarks.harness import peak_bytes


@pytest.fixture
def measure(benchmark):
    """Time a call after one warm-up, and record the peak memory that it allocates."""

    def run(function, *arguments, **options):
        call = partial(function, *arguments, **options)
        if benchmark.enabled:
            call()
            benchmark.extra_info["peak_mb"] = round(peak_bytes(call) / 1e6, 1)
        return benchmark.pedantic(call, rounds=3 if benchmark.enabled else 1)

    return run
