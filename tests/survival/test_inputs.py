"""Bad input, a slow twin of the likelihood, dated records, and imperfect tests."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import genestats as gs
from genestats import survival

AGES = {"start": "entry", "time": "exit", "event": "ill"}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_likelihood_is_the_plain_sum_whatever_the_order_and_units(seed):
    rows = survival.simulate(120, rng=seed).round(0)
    rows = rows[rows["exit"] > rows["entry"]]
    fit = survival.cox(rows, "carrier", strata="sex", ties="breslow", **AGES)
    risk = np.exp(rows["carrier"] * fit.estimate.item())
    total = sum(
        np.log(
            risk[r.Index]
            / risk[(rows.entry < r.exit) & (rows.exit >= r.exit) & (rows.sex == r.sex)].sum()
        )
        for r in rows[rows["ill"] == 1].itertuples()
    )
    assert fit.loglik == pytest.approx(total)
    other = rows[::-1].assign(carrier=1e6 - 1000 * rows["carrier"], ill=rows["ill"] + 1)
    again = survival.cox(other, "carrier", strata="sex", ties="breslow", **AGES)
    assert again.pvalue.item() == pytest.approx(fit.pvalue.item(), rel=1e-5)


def test_bad_input_names_its_cause():
    rows = survival.simulate(300)
    for data, options, message in [
        (rows.assign(exit=rows["exit"] - 20), {}, "after the entry"),
        (rows.assign(ill=rows["cause"]), {}, "competing"),
        (rows.assign(ill=0), {}, "no event"),
        (rows.assign(id=rows.index // 2), {"person": "id"}, "overlap"),
    ]:
        with pytest.raises(gs.GenestatsError, match=message):
            survival.cox(data, "carrier", **AGES, **options)
    spared = rows.assign(group=(rows["ill"] == 0) & (rows.index % 2 == 0))
    assert "no_events" in survival.cox(spared, "carrier", strata="group", **AGES).findings
    with pytest.warns(gs.GenestatsWarning, match="no maximum"):
        fit = survival.cox(spared, "carrier + group", **AGES)
    assert np.isfinite(fit.se).tolist() == [True, False]


def test_dated_records_give_no_immortal_time():
    people = pd.DataFrame(
        {
            "person": list("abc"),
            "entry": "2020-01-01",
            "exit": ["2020-03-15", "2020-02-10", "2020-04-01"],
            "event": [1, 0, 0],
        }
    )
    given_ = pd.DataFrame(
        {"person": list("aac"), "date": ["2020-01-25", "2020-02-20", "2019-12-01"]}
    )
    labs = pd.DataFrame(
        {
            "person": list("aab"),
            "date": ["2019-12-01", "2020-01-28", "2019-11-01"],
            "cd4": [5, 3, 8],
        }
    )
    table = gs.causal.person_periods(people, given_, measurements=labs, lag=10).table
    assert table[["person", "stop", "treated", "event", "censored", "cd4"]].to_numpy().tolist() == [
        ["a", 30, 0, 0, 0, 5],
        ["a", 60, 0, 0, 0, 5],
        ["a", 74, 1, 1, 0, 3],
        ["b", 30, 0, 0, 0, 8],
        ["b", 40, 0, 0, 1, 8],
    ]
    ever = table.assign(treated=table.groupby("person")["treated"].transform("max"))
    with pytest.warns(gs.GenestatsWarning) as caught:
        gs.causal.time_weights(
            ever, person="person", start="start", stop="stop", treatment="treated", denominator="1"
        )
    assert any("immortal" in str(each.message) for each in caught)


@pytest.mark.parametrize(("slope", "warns"), [(0.3, False), (5, True)])
def test_weights_that_a_few_people_dominate_warn(slope, warns):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"person": range(1000), "start": 0, "stop": 1, "x": rng.normal(size=1000)})
    data["treated"] = rng.binomial(1, special.expit(slope * data["x"]))
    data.loc[data["x"].nsmallest(100).index[-1], "treated"] = 1
    columns = {"person": "person", "start": "start", "stop": "stop", "treatment": "treated"}
    with gs.core.quietly():
        weights = gs.causal.time_weights(data, denominator="x", **columns)
    assert ("dominant_weights" in weights.findings) == warns


def test_what_reading_noticed_reaches_the_fit(tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("Follow-up of 2019\n" + gs.survival.simulate(300).to_csv(index=False))
    codes = {finding.code for finding in gs.io.read_table(path).findings}
    fit = gs.survival.cox(path, "carrier", start="entry", time="exit", event="ill")
    assert codes and all(code in fit.findings for code in codes)


def test_a_misread_outcome_and_a_test_that_decides_who_is_verified():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    ill = rng.random(len(x)) < special.expit(x - 1)
    seen = 1 * (rng.random(len(x)) < np.where(ill, 0.8, 0.1))
    data = pd.DataFrame({"x": x, "seen": seen})
    known, studied = (
        gs.stats.fit_misclassified("seen ~ x", data, sensitivity=s, specificity=0.9)
        for s in (0.8, (80, 100))
    )
    assert_allclose(known.estimate, [-1, 1], atol=0.06)
    assert (studied.se > 1.3 * known.se).all()
    for chance in 0.7, 1:
        data["ill"] = np.where(rng.random(len(x)) < np.where(seen, chance, 0.15), ill, np.nan)
        found = gs.stats.verified_accuracy(data, test="seen", truth="ill")
        assert_allclose(found.estimate, [0.8, 0.9, ill.mean()], atol=0.02)
