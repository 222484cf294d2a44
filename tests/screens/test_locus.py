import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import genestats as gs
from genestats import screens
from genestats.core import GenestatsError, GenestatsWarning
from genestats.screens.knockdown import breakpoints


def study(seed=0, *, gc_cost=-0.9, locus=-0.3):
    rng, n = np.random.default_rng(seed), 80
    distance = pd.Series(
        np.r_[rng.uniform(-400, 400, 50), [np.nan] * 30], [f"g{i:02d}" for i in range(n)]
    )
    own, other = (
        pd.Series(rng.uniform(0.1, 0.9, n), distance.index) * distance.notna() for _ in range(2)
    )
    gc = pd.Series(rng.uniform(0.35, 0.75, n), distance.index)
    growth = (
        -0.2 * own
        - 0.6 * other
        + locus * (distance.abs() <= 100)
        + gc_cost * np.maximum(gc - 0.6, 0)
    )
    return growth + rng.normal(0, 0.015, n), (own, other), {"gc": gc, "distance_bp": distance}


def test_the_closed_form_search_matches_a_fit_for_each_pair():
    rng = np.random.default_rng(0)
    y, base, hinges, steps = (
        rng.random(30),
        rng.random((30, 2)),
        rng.random((30, 3)),
        rng.random((30, 4)),
    )
    rss, coefficients = breakpoints.fit_all(y, base, hinges, steps)
    for i, j in np.ndindex(4, 5):
        design = np.column_stack([base, hinges[:, i - 1] * (i > 0), steps[:, j - 1] * (j > 0)])
        beta = np.linalg.lstsq(design, y)[0]
        np.testing.assert_allclose(
            [rss[i, j], *coefficients[i, j]], [((y - design @ beta) ** 2).sum(), *beta], atol=1e-10
        )


def test_with_known_places_it_is_least_squares():
    growth, knockdown, traits = study()
    fit = screens.decompose_growth(growth, *knockdown, **traits, gc_knot=0.6, core_bp=100)
    terms = [
        np.ones(80),
        *knockdown,
        traits["distance_bp"].abs() <= 100,
        np.maximum(traits["gc"] - 0.6, 0),
    ]
    expected = sm.OLS(growth.to_numpy(), np.column_stack(terms)).fit()
    np.testing.assert_allclose(fit.conf_int(), expected.conf_int())
    np.testing.assert_allclose(fit.contributions().sum(axis=1), growth)


def test_places_are_found_and_absent_terms_left_out():
    growth, knockdown, traits = study()
    fit = screens.decompose_growth(growth, *knockdown, **traits)
    assert fit.gc_knot == pytest.approx(0.6, abs=0.03) and fit.core_bp == pytest.approx(100, abs=20)
    assert fit.estimate[["transcript", "neighbour", "locus"]].tolist() == pytest.approx(
        [-0.2, -0.6, -0.3], abs=0.02
    )
    growth, knockdown, traits = study(gc_cost=0, locus=0)
    clean = screens.decompose_growth(growth, *knockdown, **traits)
    assert clean.estimate.index.tolist() == ["intercept", "transcript", "neighbour"]


def test_clean_screens_seldom_raise_an_alarm():
    found = [screens.find_swapped_guides(y, *x, **traits) for y, x, traits in map(study, range(12))]
    assert sum(len(result.swapped) for result in found) <= 2


@settings(max_examples=6)
@given(st.integers(0, 1000))
def test_swaps_are_found_in_any_order_and_units(seed):
    growth, knockdown, traits = study(seed)
    pairs = [*growth.nsmallest(12).index[::3], "g60", "g61", "g62", "g63"]
    growth[pairs] = growth[pairs[::-1]].to_numpy()
    found = screens.find_swapped_guides(growth, *knockdown, **traits)
    assert set(pairs) <= set(found.swapped) and len(found.swapped) <= 9
    other = screens.find_swapped_guides(
        10 * growth.sample(frac=1, random_state=seed), *knockdown, **traits
    )
    assert set(other.swapped) == set(found.swapped)


def test_gc_adjustment_needs_its_confounders(ax):
    growth, _, traits = study(locus=0)
    gc, rng = traits["gc"], np.random.default_rng(0)
    knockdown = (gc - 0.35) + rng.uniform(0, 0.4, 80)
    growth = -0.5 * knockdown + rng.normal(0, 0.01, 80)
    covariates = knockdown.to_frame("knockdown")
    assert screens.adjust_gc(growth, gc).knot is not None
    assert screens.adjust_gc(growth, gc, covariates=covariates).adjusted.equals(growth)
    toxic = screens.adjust_gc(growth - np.maximum(gc - 0.6, 0), gc, covariates=covariates)
    assert (toxic.adjusted - growth).abs().max() < 0.02 and len(toxic.plot(ax).collections) == 2


def follow_up(n_shared=3):
    rng, shifts = np.random.default_rng(0), pd.Series({"A": -0.1, "B": 0.0, "C": 0.08})
    screen = pd.Series(rng.uniform(-0.6, 0, 3 * n_shared))
    plates = shifts.index.repeat(n_shared)
    retest = screen + shifts[plates].to_numpy() + rng.normal(0, 0.02, len(screen))
    overlap, efficiency, on = (
        np.repeat([0.95, 0.5, 0.1], 5),
        rng.uniform(0.4, 0.9, 15),
        shifts.index.repeat(5),
    )
    growth = (
        (-0.05 * overlap - 0.3 * (1 - overlap)) * efficiency
        + shifts[on].to_numpy()
        + rng.normal(0, 0.005, 15)
    )
    return screens.plate_offsets(retest, plates, screen), (growth, overlap, efficiency), on


def test_plate_offsets_remove_a_confounded_shift_and_widen_the_interval():
    offsets, (growth, *inputs), plates = follow_up()
    fits = {
        method: screens.isoform_effects(
            growth, *inputs, plates=plates, offsets=offsets, method=method
        ).term("transcript")
        for method in ("ols", "gls")
    }
    for fit in fits.values():
        assert fit.conf_int().lower < -0.05 < fit.conf_int().upper
    assert screens.isoform_effects(growth, *inputs).estimate["transcript"] < -0.12
    as_if_exact = screens.isoform_effects(offsets.subtract(growth, plates), *inputs).term(
        "transcript"
    )
    assert as_if_exact.estimate == pytest.approx(fits["ols"].estimate)
    assert fits["gls"].se < fits["ols"].se


def test_one_shared_guide_gives_an_offset_without_an_error():
    with pytest.warns(GenestatsWarning, match="one guide"):
        offsets, inputs, plates = follow_up(1)
    fit = screens.isoform_effects(*inputs, plates=plates, offsets=offsets).term("transcript")
    assert np.isfinite(fit.estimate) and np.isnan(fit.se)


def test_bad_input_is_named():
    growth, (own, other), traits = study()
    offsets, inputs, _ = follow_up()
    calls = {
        "do not separate": lambda: screens.decompose_growth(growth, own, own),
        "divide percentages": lambda: screens.decompose_growth(growth, 100 * own),
        "gc has": lambda: screens.decompose_growth(growth, own, gc=100 * traits["gc"]),
        "guides or more": lambda: screens.find_swapped_guides(growth[:5], own, other),
        "lacks the rows": lambda: screens.decompose_growth(growth, own.add_prefix("x")),
        "pass distance_bp": lambda: screens.decompose_growth(growth, own, core_bp=100),
        "both sides": lambda: screens.decompose_growth(growth, own, **traits, gc_knot=0.9),
        "'D' shares no guide": lambda: offsets.subtract([0.1], ["D"]),
        "go together": lambda: screens.isoform_effects(*inputs, offsets=offsets),
        "cannot separate": lambda: screens.isoform_effects(inputs[0], np.ones(15), inputs[2]),
    }
    for cause, call in calls.items():
        with pytest.raises(GenestatsError, match=cause):
            call()


@pytest.mark.parametrize(
    "text",
    [
        "guide,day0_rep1,day0_rep2,day10_rep1,day10_rep2\na,1,2,3,4",
        "guide,r2_d10,r1_d10,r1_d0,r2_d0,gene,length\na,4,3,1,2,MYC,20",
        "guide,T0_A,T0_B,T5_A,T10_A,T10_B\na,1,2,9,3,4",
        "guide,countD0R1,countD0R2,countD10R1,countD10R2\na,1,2,3,4",
        "guide,initial 1,initial 2,final 1,final 2\na,1,2,3,4",
        "guide,rep,count_day_0,count_day_10\na,x,1,3\na,y,2,4",
        "guide,day,rep_1,rep_2\na,10,3,4\na,0,1,2",
        "guide,timepoint,replicate,reads\na,day10,1,3\na,day10,2,4\na,day0,1,1\na,day0,2,2",
        "guide,sample,n\na,D0_R1,1\na,D0_R2,2\na,D10_R1,3\na,D10_R2,4",
    ],
)
def test_time_courses_in_any_layout(text, tmp_path):
    (tmp_path / "counts.csv").write_text(text + "\n")
    course = screens.read_time_course(tmp_path / "counts.csv")
    assert [*course.start.loc["a"], *course.end.loc["a"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"x": 1, "y": 2}, "does not say when"),
        ({"day": 0, "count": 2}, "one time only"),
        ({"day": "later", "count": 2}, "cannot tell the time of 'later'"),
        ({"d0_a": 1, "d0_b": 1, "d9_c": 1, "d9_e": 1}, "same name at both times"),
    ],
)
def test_unclear_time_courses_are_named(columns, cause):
    with pytest.raises(GenestatsError, match=cause):
        screens.read_time_course(pd.DataFrame({"guide": ["a"]} | columns))


def test_the_solver_takes_other_genes_and_thresholds(tmp_path):
    folder = gs.solvers.simulate("crispri-locus", tmp_path, seed=2)
    expected = gs.solve("crispri-locus", folder).answer
    path = folder / "data_files" / "local_expression.tsv.gz"
    table = pd.read_csv(path, sep="\t").rename(
        columns={"expr_rel_LINC473": "PVT1", "expr_rel_KIN1": "MYC_expression"}
    )
    table.to_csv(path, sep="\t", index=False)
    options = {"lncrna": "PVT1", "neighbour": "MYC", "advance_below": -1}
    assert expected["advance_target"] == 1
    assert gs.solve("crispri-locus", folder, **options).answer == expected | {"advance_target": 0}
