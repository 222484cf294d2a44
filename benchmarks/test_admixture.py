import pytest

from genestats import admixture

pytestmark = pytest.mark.parametrize("people", [20, pytest.param(200, marks=pytest.mark.large)])


@pytest.fixture
def tracts(people):
    return admixture.simulate(people, t=7, fractions={"AFR": 0.8, "EUR": 0.2})


def test_reading(measure, tracts, tmp_path):
    tracts.frame.to_csv(tmp_path / "tracts.csv.gz", index=False)
    assert len(measure(admixture.read_tracts, tmp_path / "tracts.csv.gz").frame) == len(
        tracts.frame
    )


@pytest.mark.parametrize("shortest", [0, 11])
def test_one_pulse_with_bootstrap(measure, tracts, shortest):
    fit = measure(admixture.fit, tracts, min_length_cm=shortest)
    assert fit.estimate["t"] == pytest.approx(7, rel=0.1)


def test_each_person(measure, tracts):
    assert (measure(admixture.fit, tracts, by="person").groups["status"] == "ok").all()


def test_two_pulses(measure, tracts):
    assert measure(admixture.fit_two_pulses, tracts, n_bootstrap=19).test.pvalue > 0.05
