import pytest

from genestats import survival

pytestmark = pytest.mark.parametrize("n", [50_000, pytest.param(500_000, marks=pytest.mark.large)])
AGES = {"time": "exit", "event": "ill", "start": "entry"}


def test_cox(measure, n):
    assert measure(survival.cox, survival.simulate(n), "carrier + sex", **AGES).status == "ok"


def test_kaplan_meier(measure, n):
    assert len(measure(survival.kaplan_meier, survival.simulate(n), by="carrier", **AGES).table)
