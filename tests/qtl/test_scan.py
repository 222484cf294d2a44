from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import genestats as gs
from genestats import qtl
from genestats.core import GenestatsWarning, InputError
from genestats.qtl.mapping import null
from tests.qtl import twins


class Study:
    def __init__(self, design, n=100):
        self.simulated = qtl.simulate(design, n=n, n_markers=60, n_chromosomes=3, with_x=True)
        self.cross, rng = self.simulated.cross, np.random.default_rng(1)
        self.probs = qtl.founder_probs(self.cross)
        self.loco = qtl.kinship(self.probs, loco=True)
        effects = 2.5 * (np.arange(len(self.cross.founders)) % 2)
        self.noise = pd.Series(rng.normal(size=n), self.cross.ids, name="noise")
        self.y = (self.simulated.genetic_value("m1_010", effects) + self.noise).rename("y")
        self.covariates = pd.DataFrame(
            {"age": rng.normal(size=n), "site": rng.choice(list("abc"), n)}, self.cross.ids
        )


@pytest.fixture(scope="module")
def f2():
    return Study("f2")


@pytest.fixture(scope="module")
def ril():
    return Study("risib8")


@pytest.mark.parametrize(("design", "model"), [("f2", "auto"), ("f2", "additive"), ("do", "auto")])
@pytest.mark.parametrize("mixed", [False, True])
def test_lod_is_the_ratio_of_two_regressions(design, model, mixed):
    study = Study(design)
    traits = pd.DataFrame({"y": study.y, "gaps": study.y.where(study.noise > -1)})
    kinship = study.loco if mixed else None
    result = qtl.scan(
        study.probs, traits, covariates=study.covariates, kinship=kinship, model=model
    )
    for trait, marker in [("y", "m1_010"), ("gaps", "m2_003"), ("gaps", "mX_005")]:
        known, male, chrom = traits[trait].notna().to_numpy(), study.cross.is_male, marker[1]
        fixed = pd.get_dummies(study.covariates)
        if chrom == "X":
            fixed = fixed.assign(male=male, back=~male & (study.cross.cross_info[0] == 1))
        states = study.probs.at(marker, shares=model == "additive" or design == "do")
        h = result.heritability.loc[chrom, trait]
        covariance = (2 * h * study.loco[chrom] + (1 - h) * np.eye(100)).loc[known, known]
        data = (part[known].to_numpy(float) for part in (traits[trait], fixed, states))
        assert result.lod.loc[marker, trait] == pytest.approx(twins.lod(*data, covariance))
        assert result.n[trait] == known.sum()


@given(st.integers(0, 1000), st.floats(1e-4, 1e4))
def test_row_order_and_units_change_nothing(ril, seed, unit):
    probs = ril.probs.select(1)
    expected = qtl.scan(probs, ril.y, covariates=ril.covariates["age"], kinship=ril.loco).lod
    order = np.random.default_rng(seed).permutation(100)
    result = qtl.scan(
        probs,
        (unit * (ril.y + 50)).iloc[order].rename_axis("plant").reset_index(),
        covariates=ril.covariates["age"][::-1] / unit,
        kinship={"chr1": ril.loco["1"].iloc[order, order]},
    )
    assert_allclose(result.lod, expected, atol=1e-5)


def test_lazy_batched_and_executor_scans_agree(ril, monkeypatch):
    traits = pd.DataFrame({"a": ril.y, "b": ril.y[5:], "c": ril.noise[:-5]})
    kinship, lazy = qtl.kinship(ril.probs), qtl.founder_probs(ril.cross, lazy=True)
    options = {"kinship": kinship, "n_permutations": 20}
    lod = qtl.scan(ril.probs, traits, kinship=kinship).lod
    maxima = qtl.permute(ril.probs, traits, **options).max_lod
    monkeypatch.setattr(null, "_SHARED_BYTES", 1)
    monkeypatch.setattr(null, "_BLOCK_VALUES", 5000)
    assert_frame_equal(qtl.kinship(lazy), kinship)
    with ThreadPoolExecutor(2) as pool:
        assert_frame_equal(qtl.scan(lazy, traits, kinship=kinship, executor=pool).lod, lod)
        assert_frame_equal(qtl.permute(lazy, traits, executor=pool, **options).max_lod, maxima)


def test_one_trait_alone_gets_what_it_gets_among_others(ril):
    twice = np.kron(ril.loco["1"].iloc[:50, :50], np.ones((2, 2)))
    for kinship in (ril.loco, twice):  # the second is singular
        both = qtl.scan(ril.probs, pd.concat([ril.y, ril.noise], axis=1), kinship=kinship)
        for trait in (ril.y, ril.noise):
            alone = qtl.scan(ril.probs, trait, kinship=kinship)
            assert_allclose(alone.lod[trait.name], both.lod[trait.name], atol=1e-5)


def test_a_bad_trait_spoils_no_other(ril):
    traits = pd.DataFrame({"flat": 3.0, "y": ril.y, "rare": ril.y[:5], "note": "ok"})
    with pytest.warns(GenestatsWarning, match="Cannot analyse"):
        result = qtl.scan(ril.probs, traits)
    assert result.status.to_dict() == {"flat": "constant", "y": "ok", "rare": "too_few"}
    assert_allclose(result.lod["y"], qtl.scan(ril.probs, ril.y).lod["y"])
    assert set(qtl.find_peaks(result)["trait"]) == {"y"} and "m1_010" in repr(result)
    assert len(result.to_frame().dropna()) == 60


def test_bad_input_is_named(ril):
    typo = ril.y.astype(object).mask(ril.y.index == "id7", "1.2.3")
    for traits, options, message in [
        (ril.y * 0, {}, "'y': constant"),
        (typo, {}, "1.2.3 at 'id7'"),
        (ril.y.add_prefix("x"), {}, "ids of phenotypes do not match"),
        (np.ones(7), {}, "7 rows and no ids"),
        (ril.y, {"covariates": typo}, "covariate 'y' has 1.2.3"),
        (ril.y, {"covariates": ril.y.map("tag{}".format)}, "different labels"),
        (ril.y, {"kinship": {"1": ril.loco["1"]}}, "no matrix for chromosome '2'"),
        (ril.y, {"kinship": ril.loco["1"].iloc[1:, 1:]}, "kinship lacks the rows 'id1'"),
        (ril.y, {"model": "binary"}, "model must be one of"),
    ]:
        with pytest.raises(InputError, match=message):
            qtl.scan(ril.probs, traits, **options)
    with pytest.raises(InputError, match="at least two"):
        qtl.kinship(ril.probs.select(1), loco=True)


def test_numbered_groups_warn_as_text_and_are_a_factor_if_categorical(ril):
    numbered = ril.covariates["site"].map({"a": "1", "b": "2", "c": "3"})
    expected = qtl.scan(ril.probs, ril.y, covariates=ril.covariates["site"]).lod
    factor = qtl.scan(ril.probs, ril.y, covariates=numbered.astype("category"))
    assert_allclose(factor.lod, expected)
    with pytest.warns(gs.GenestatsWarning, match="If they stand for groups"):
        qtl.scan(ril.probs, ril.y, covariates=numbered)


def test_missing_and_collinear_covariates_are_reported(ril):
    age = ril.covariates["age"].mask(ril.y.index == "id2")
    result = qtl.scan(ril.probs, ril.y, covariates=pd.DataFrame({"age": age, "days": 365 * age}))
    assert result.n["y"] == 99
    assert result.findings.codes == ["missing_covariates", "collinear_terms"]


def test_a_sex_difference_is_no_linkage_and_permutes_within_sexes(f2):
    y = f2.noise + 10 * f2.cross.is_male
    on_x = f2.probs.select("X")
    assert_allclose(qtl.scan(on_x, y).lod, qtl.scan(on_x, f2.noise).lod)
    maxima = qtl.permute(on_x, y, n_permutations=200).max_lod
    assert maxima.min().item() > 0.1 and 2 < maxima.quantile(0.95).item() < 4


def test_permutations_are_scans_of_shuffled_traits(ril):
    maxima = qtl.permute(ril.probs, ril.y, n_permutations=400).max_lod["y"]
    rng = np.random.default_rng(5)
    shuffled = np.column_stack([rng.permutation(ril.y) for _ in range(400)])
    direct = qtl.scan(ril.probs, shuffled).lod.max()
    assert_allclose(
        maxima.quantile([0.25, 0.5, 0.75]), direct.quantile([0.25, 0.5, 0.75]), atol=0.2
    )


def test_strata_keep_a_difference_between_them(ril):
    strata, y = ril.y > ril.y.median(), ril.y.where(ril.y.index != "id4")
    flat = y * 0 + strata
    within = qtl.permute(ril.probs, flat, strata=strata, n_permutations=5).max_lod
    assert_allclose(within, qtl.scan(ril.probs, flat).lod.max().item())
    with pytest.raises(InputError, match="broader groups"):
        qtl.permute(ril.probs, y, strata=ril.noise)


def test_thresholds_and_pvalues_agree():
    chance = qtl.Permutations(max_lod=pd.DataFrame({"y": np.arange(1.0, 100)}))
    assert chance.threshold(0.05)["y"] == 95
    assert chance.pvalue([95, 95.1, 500]).tolist() == [0.06, 0.05, 0.01]
    with pytest.raises(InputError, match="at least 999 permutations"):
        chance.threshold(0.001)


def test_no_peak_gives_an_empty_table_with_the_usual_columns(ril):
    result = qtl.scan(ril.probs, ril.y)
    empty = qtl.find_peaks(result, threshold=99)
    assert empty.empty and list(empty) == list(qtl.find_peaks(result))
    assert qtl.find_confounded_peaks(ril.probs, ril.y, ril.noise, threshold=99).peaks.empty


def test_two_peaks_are_separate_only_across_a_deep_valley(ril):
    result = qtl.scan(ril.probs.select(1), ril.y)
    curve = np.interp(range(20), [0, 4, 8, 12, 19], [0, 9, 4, 7, 0])
    result = replace(result, lod=result.lod.assign(y=curve))
    assert qtl.find_peaks(result, peak_drop=3.1)["lod"].tolist() == [9]
    peaks = qtl.find_peaks(result, peak_drop=2.9, drop=6)
    valley = result.positions["position_cm"].iloc[8]
    assert peaks["drop_upper_cm"][0] == peaks["drop_lower_cm"][1] == valley
    peak, row = qtl.locate_peak(result, 1), qtl.find_peaks(result, level=0.99).iloc[0]
    step = 100 / 19
    assert_allclose(
        peak.conf_int(0.99), [row["bayes_lower_cm"] - step, row["bayes_upper_cm"] + step]
    )
    assert peak.estimate == row["position_cm"] < peak.posterior_mean


def test_a_peak_that_batch_explains_is_named(f2):
    batch = f2.simulated.genetic_value("m2_005", [0, 1]) > 0.6
    covariates = f2.covariates.assign(batch=batch.map({True: "late", False: "early"}))
    found = qtl.find_confounded_peaks(f2.probs, f2.y + 3 * batch, covariates, threshold=3)
    verdicts = found.peaks.set_index("chrom")
    assert verdicts.loc["2", ["confounded", "covariate"]].tolist() == [True, "batch"]
    assert not verdicts["confounded"].drop("2").any()
    assert "once 'batch' is a covariate" in found.findings.get("confounded_peak").message


def test_effects_are_least_squares_and_blups_shrink_them(ril):
    states = ril.probs.at("m1_010").to_numpy()
    beta, rss = np.linalg.lstsq(states, ril.y)[:2]
    contrast = np.eye(8) - 1 / 8
    covariance = contrast @ np.linalg.inv(states.T @ states) @ contrast * rss / 92
    effects = qtl.founder_effects(ril.probs, ril.y, "m1_010")
    assert_allclose(effects.estimate, contrast @ beta)
    assert_allclose(effects.se, np.sqrt(np.diag(covariance)))
    assert_allclose(effects.residuals, ril.y - states @ beta)
    shrunk = qtl.founder_effects(ril.probs, ril.y, "m1_010", method="blup")
    assert 0.7 < shrunk.estimate.std() / effects.estimate.std() < 1
    assert (shrunk.se < effects.se).all() and not effects.outliers
    curves = qtl.effect_curves(ril.probs, ril.y, 1)
    assert_allclose(curves.to_frame().loc["m1_010"], effects.to_frame()[["estimate", "se"]])
    wild = ril.y + 8 * (ril.y.index == "id9")
    assert qtl.founder_effects(ril.probs, wild, "m1_010").outliers == ["id9"]


def test_effects_on_the_x_leave_out_states_that_nobody_has(f2):
    cross = f2.cross.select(ids=f2.cross.ids[f2.cross.is_male])
    effects = qtl.founder_effects(qtl.founder_probs(cross), f2.y, "mX_005")
    assert list(effects.estimate.dropna().index) == ["AY", "BY"]
    both = qtl.founder_effects(f2.probs, f2.y, "mX_005", covariates=f2.cross.is_male).estimate
    assert both["BY"] - both["AY"] == pytest.approx(2 * effects.estimate["BY"])


def test_heritability_has_a_profile_interval(ril):
    fit = qtl.heritability(pd.DataFrame({"y": ril.y, "noise": ril.noise}), qtl.kinship(ril.probs))
    table = fit.to_frame()
    assert table.loc["noise", "lower"] == 0 < table.loc["y", "lower"] < fit.estimate["y"]
    assert fit.pvalue["y"] < 0.001 < fit.pvalue["noise"]
    families = np.kron(np.eye(25), np.ones((4, 4)))
    y = ril.noise.to_numpy() + 2 * ril.noise.to_numpy()[::-4].repeat(4)
    once, twice = (qtl.heritability(y, scale * families) for scale in (0.5, 1))
    assert once.estimate.item() > twice.estimate.item() + 0.05
    assert once.explained.item() == pytest.approx(twice.explained.item(), abs=1e-6)


def test_plots_keep_users_labels_as_text(ril, f2, ax):
    y = ril.y.rename(r"$\oops$")
    result = qtl.scan(ril.probs, pd.concat([y, ril.noise], axis=1))
    for draw in [
        lambda: result.plot(ax, threshold=4),
        lambda: qtl.permute(ril.probs, y, n_permutations=30).plot(ax),
        lambda: qtl.effect_curves(f2.probs, y, "X", method="blup").plot(ax),
        lambda: f2.probs.plot(ax, individual="id2", chrom="X"),
        lambda: f2.simulated.truth.plot(ax, chrom="X", ids=["id1", "id2"]),
    ]:
        ax.clear()
        assert draw().has_data()
        ax.figure.draw_without_rendering()
