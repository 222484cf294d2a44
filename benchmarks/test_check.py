import numpy as np

from benchmarks.check import regressions


def test_yardstick(measure):
    values = np.random.default_rng(0).normal(size=(1000, 1000))
    assert measure(lambda: np.sort(np.exp(values) @ values[:, :300], axis=0)).shape == (1000, 300)


def test_a_slowdown_or_more_memory_fails():
    stored = {"a": [1.0, 10]}
    assert not list(regressions({"a": [2.9, 20]}, stored))
    assert len(list(regressions({"a": [3.1, 22], "b": [1, 1]}, stored))) == 3
