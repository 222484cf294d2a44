"""Sampling designs: exact enumerations, invariances and bad input."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genestats import stats
from genestats.core import EstimationError, GenestatsWarning, InputError


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=120), "w": rng.uniform(1, 9, 120)})
    return frame.assign(
        y=frame.x + rng.normal(size=120),
        stratum=np.repeat(list("abc"), 40),
        cluster=np.tile(np.repeat(range(8), 5), 3),
        sex=rng.choice(["F", "M"], 120),
    )


def clustered(frame, **options):
    return stats.survey_design(frame, weights="w", strata="stratum", clusters="cluster", **options)


def test_two_stage_variance_is_unbiased_over_every_possible_sample():
    values = np.random.default_rng(0).gamma(2, size=(3, 3))
    pairs, fits = list(combinations(range(3), 2)), []
    for outer, first, second in product(pairs, repeat=3):
        rows = [(i, j) for i, inner in zip(outer, (first, second), strict=True) for j in inner]
        sample = pd.DataFrame(rows, columns=["i", "j"]).assign(y=[values[r] for r in rows], N=3)
        design = stats.survey_design(sample, clusters=["i", "j"], population_size=["N", "N"])
        fits.append(stats.survey_total("y", design).to_frame().iloc[0])
    fits = pd.DataFrame(fits)
    assert fits.estimate.mean() == pytest.approx(values.sum())
    assert (fits.se**2).mean() == pytest.approx(fits.estimate.var(ddof=0))


def test_two_phase_variance_is_unbiased_with_a_clustered_first_phase():
    y = np.random.default_rng(1).gamma(2, size=8)
    first = pd.DataFrame({"y": y, "cluster": [0, 0, 0, 1, 1, 2, 2, 3], "half": [0, 1] * 4, "w": 2})
    whole = stats.survey_total("y", stats.survey_design(first, weights="w", clusters="cluster"))
    fits = []
    for even, odd in product(combinations([0, 2, 4, 6], 2), combinations([1, 3, 5, 7], 3)):
        design = stats.two_phase_design(
            stats.survey_design(first, weights="w", clusters="cluster"),
            sampled=first.index.isin(even + odd),
            strata="half",
        )
        weighted = design.weights * y
        fits.append((weighted.sum(), design.covariance(weighted).item()))
    totals, variances = np.transpose(fits)
    assert variances.mean() == pytest.approx(whole.se["y"] ** 2 + totals.var())


@given(st.integers(0, 99), st.floats(0.01, 100))
def test_row_order_and_the_scale_of_weights_do_not_matter(seed, factor):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(1, 3, (40, 3)), columns=["x", "y", "w"])
    frame = frame.assign(stratum=np.arange(40) % 2, cluster=np.arange(40) % 10)
    other = frame.sample(frac=1, random_state=seed).assign(w=frame.w * factor)
    fits = [stats.survey_glm("y ~ x", clustered(f), family="poisson") for f in (frame, other)]
    pd.testing.assert_frame_equal(fits[0].to_frame(), fits[1].to_frame())


def test_the_stratified_jackknife_of_a_total_is_its_linearisation(frame):
    fits = [
        stats.survey_total("y", clustered(frame), variance=v)
        for v in ("jackknife", "linearisation")
    ]
    assert fits[0].se["y"] == pytest.approx(fits[1].se["y"])


@pytest.mark.parametrize("variance", ["linearisation", "jackknife"])
def test_calibrated_totals_have_no_error(frame, variance):
    sexes = {"F": 300, "M": 200}
    designs = [
        clustered(frame).post_stratify("sex", sexes),
        clustered(frame).rake({"stratum": {"a": 100, "b": 150, "c": 250}, "sex": sexes}),
        clustered(frame).calibrate("x", {"Intercept": 400, "x": 9}).post_stratify("sex", sexes),
    ]
    for design in designs:
        fit = stats.survey_total("sex", design, variance=variance)
        np.testing.assert_allclose(fit.estimate[["sex=F", "sex=M"]], [300, 200])
        np.testing.assert_allclose(fit.se, 0, atol=1e-6)


def test_group_means_and_their_contrast_match_a_regression(frame, ax):
    difference = stats.survey_mean("y", clustered(frame), by="sex").contrast({"M": 1, "F": -1})
    slope = stats.survey_glm("y ~ sex", clustered(frame)).term("sex[T.M]")
    assert (difference.estimate, difference.se) == pytest.approx((slope.estimate, slope.se))
    assert clustered(frame).plot(ax).get_xlabel() == "sampling weight"


def test_a_collinear_term_spoils_no_other(frame):
    design = clustered(frame.assign(twice=2 * frame.x))
    fit = stats.survey_glm("y ~ x + twice", design)
    assert np.isnan(fit.se["twice"])
    assert fit.se["x"] == pytest.approx(stats.survey_glm("y ~ x", design).se["x"])


def test_lone_units(frame):
    frame = frame[(frame.stratum != "c") | (frame.cluster == 0)]
    with pytest.raises(EstimationError, match="Only one unit was sampled in 'c'"):
        clustered(frame)
    certain, centred = (
        stats.survey_total("y", clustered(frame, lone_units=policy)).se["y"]
        for policy in ("certain", "centre")
    )
    assert centred > certain
    assert certain == pytest.approx(stats.survey_total("y", clustered(frame[:80])).se["y"])


def test_sampling_weights_match_labels_however_they_are_typed():
    cells = pd.DataFrame({"case": [0.0, 1.0, 1.0], "site": ["A", "A", "B"], "f": [0.1, 0.5, 1]})
    sample = pd.DataFrame({"case": ["1", "0"], "site": [" a", "A"]})
    with pytest.warns(GenestatsWarning, match="No row matches 1 design cell"):
        result = stats.sampling_weights(sample, cells, by=["case", "site"], fraction="f")
    design = stats.survey_design(sample, weights=result)
    assert design.weights.tolist() == [2, 10]
    assert "empty_design_cells" in design.findings


def lookup(frame, **cells):
    return stats.sampling_weights(frame, pd.DataFrame(cells), by="sex")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: clustered(f.assign(p=0), sampling_fraction="p"), "above 0 and at most 1"),
        (lambda f: clustered(f.assign(p=12), sampling_fraction="p"), "divide percentages"),
        (lambda f: clustered(f.assign(p=1 / f.w), sampling_fraction="p"), "same throughout"),
        (lambda f: clustered(f.assign(N=3), population_size="N"), "at least the units drawn"),
        (lambda f: clustered(f.assign(w=-f.w)), "above zero"),
        (lambda f: clustered(f.assign(stratum=f.stratum.shift())), "'stratum' is missing in row"),
        (lambda f: clustered(f).post_stratify("sex", dict.fromkeys("FMX", 9)), "'X'.*matches no"),
        (lambda f: clustered(f).post_stratify("sex", {"F": 9}), "lack 'M'"),
        (lambda f: clustered(f).calibrate("x", {"x": 1}), "exactly the terms"),
        (
            lambda f: clustered(f).rake(
                {"sex": {"F": 1, "M": 1}, "stratum": dict.fromkeys("abc", 1)}
            ),
            "one population",
        ),
        (lambda f: stats.survey_mean("y", clustered(f.assign(y=f.y.shift()))), "missing in 1 row"),
        (lambda f: stats.survey_glm("y ~ x", clustered(f.assign(x=f.x.shift()))), "null values"),
        (lambda f: stats.survey_glm("y ~ x", f), "must come from survey_design"),
        (lambda f: lookup(f, sex=["F", "M"], sample_fraction=[0.5, 1.5]), "1.5 at 'M'"),
        (lambda f: lookup(f, sex=["F"], sample_fraction=[0.5]), "has no cell 'M'"),
        (lambda f: lookup(f, sex=list("FMM"), sample_fraction=0.5), "repeat"),
    ],
)
def test_bad_input_is_named(frame, call, message):
    with pytest.raises(InputError, match=message):
        call(frame)


def test_impossible_designs_are_refused(frame):
    with pytest.raises(EstimationError, match="'c' matches no row in the second phase"):
        stats.two_phase_design(frame, sampled=frame.stratum != "c", strata="stratum")
    with pytest.raises(EstimationError, match="No weights reproduce"):
        clustered(frame).calibrate("x", {"Intercept": 10, "x": 1000}, method="raking")
