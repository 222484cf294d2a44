import tracemalloc

import pytest


@pytest.fixture
def measure(benchmark):
    """Time a call after one warm-up, and record the peak memory that it allocates."""

    def run(function, *arguments, **options):
        result = function(*arguments, **options)
        if benchmark.enabled:
            tracemalloc.start()
            function(*arguments, **options)
            benchmark.extra_info["peak_mb"] = round(tracemalloc.get_traced_memory()[1] / 1e6, 1)
            tracemalloc.stop()
            benchmark.pedantic(function, arguments, options, rounds=3)
        return result

    return run
