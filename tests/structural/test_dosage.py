import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge, RidgeCV

from genestats.core import GenestatsError
from genestats.stats import fit_glm
from genestats.structural import (
    associate,
    calibrate_dosage,
    calibrate_nested,
    read_tags,
    scan,
    simulate,
)

COHORT, TAGS = simulate(900, n_panel=300, n_markers=6)
MEASURED = COHORT["measured_segment"].rename("segment")


def nested(cohort=COHORT, tags=TAGS, **options):
    measured = {name: cohort[f"measured_{name}"] for name in ("segment", "outer")}
    return calibrate_nested(tags, **measured, **{"ancestry": cohort["ancestry"]} | options)


def test_calibration_matches_scikit_learn_and_real_refits():
    fit, panel = calibrate_dosage(TAGS, MEASURED[:150]), MEASURED[:150].dropna()
    scaled = (TAGS - TAGS.loc[panel.index].mean()) / TAGS.loc[panel.index].std(ddof=0)
    x, y = scaled.loc[panel.index].to_numpy(), panel.to_numpy()
    peer = RidgeCV(np.logspace(-3, 3, 61)).fit(x, y)
    assert fit.accuracy["penalty"].item() == pytest.approx(peer.alpha_)
    np.testing.assert_allclose(fit.dosage["segment"], peer.predict(scaled.to_numpy()).clip(0, 2))
    without_first = Ridge(peer.alpha_).fit(x[1:], y[1:]).predict(x[:1])
    assert fit.held_out["segment"].iloc[0] == pytest.approx(without_first[0])


@given(st.integers(0, 99))
def test_allele_flips_and_shuffles_change_nothing(seed):
    flipped = np.random.default_rng(seed).random(TAGS.shape[1]) < 0.5
    tags = (TAGS - 2 * flipped).abs().sample(frac=1, random_state=seed).iloc[:, ::-1]
    other = nested(COHORT.sample(frac=1, random_state=seed + 1), tags).dosage
    np.testing.assert_allclose(other.loc[TAGS.index], nested().dosage, atol=1e-9)


def test_ancestry_improves_accuracy_and_new_samples_get_the_same_dosage():
    within = nested()
    errors = [
        ((f.dosage.segment - COHORT.segment) ** 2).mean() for f in (within, nested(ancestry=None))
    ]
    assert errors[0] < 0.7 * errors[1]
    again = within.predict(TAGS.iloc[:50, ::-1], ancestry=COHORT["ancestry"])
    pd.testing.assert_frame_equal(again, within.dosage[:50])


def test_the_outer_effect_does_not_leak_into_the_segment():
    cohort, tags = simulate(8000, n_panel=3000, segment_effect=0, outer_effect=0.5)
    fit, options = nested(cohort, tags), {"outcome": "trait", "covariates": "ancestry"}
    apart = associate(fit, cohort, **options).term("segment")
    assert abs(apart.estimate) < 3 * apart.se
    assert associate(fit, cohort, variants=["segment"], **options).estimate["segment"] > 0.2


def test_the_calibrations_share_of_the_error_matches_differencing():
    """With an outcome that the dosage fits exactly, all of the error is the calibration's."""
    tags, measured = TAGS[:200], MEASURED[:200].dropna()
    fit = calibrate_dosage(tags, measured)
    data, weights = pd.DataFrame({"y": 0.7 * fit.dosage["segment"]}), np.linspace(1, 5, 200)
    pulls = []
    for sample in measured.index:
        nudged = calibrate_dosage(tags, measured + 1e-6 * (measured.index == sample))
        slope = associate(nudged, data, outcome="y", weights=weights, recalibrate=False).estimate[
            "segment"
        ]
        pulls.append((slope - 0.7) / 1e-6 * (measured - fit.held_out["segment"])[sample])
    result = associate(fit, data, outcome="y", weights=weights, recalibrate=False)
    assert result.se["segment"] == pytest.approx(np.linalg.norm(pulls), rel=1e-3)
    assert result.se_fixed_dosage["segment"] < 1e-10


def test_recalibration_undoes_shrinkage_and_counts_the_panel():
    fits = []
    for seed in range(25):
        cohort, tags = simulate(1200, n_panel=200, n_markers=8, rng=seed)
        exact = pd.DataFrame({"y": cohort.segment - cohort.outer, "ancestry": cohort.ancestry})
        fit, options = nested(cohort, tags), {"outcome": "y", "covariates": "ancestry"}
        both = [associate(fit, exact, recalibrate=choice, **options) for choice in (True, False)]
        fits.append([value["segment"] for one in both for value in (one.estimate, one.se)])
    rescaled, se, as_shown, _ = np.transpose(fits)
    assert abs(rescaled.mean() - 1) < 0.04 < as_shown.mean() - 1
    assert se.mean() == pytest.approx(rescaled.std(ddof=1), rel=0.35)


def test_with_a_fixed_dosage_the_error_is_the_jackknifes():
    fit, weights = nested(), COHORT["age"]
    ours = associate(
        fit,
        COHORT,
        outcome="case",
        covariates="age",
        family="binomial",
        weights="age",
        recalibrate=False,
    )
    frame = COHORT[["case", "age"]].join(fit.dosage)
    options = {"family": "binomial", "weights": weights, "covariance": "jackknife"}
    plain = fit_glm("case ~ age + segment + outer", frame, **options)
    np.testing.assert_allclose(ours.estimate, plain.estimate[2:])
    np.testing.assert_allclose(ours.se_fixed_dosage, plain.se[2:], rtol=1e-3)


def test_a_scan_confines_failures_to_their_trait(ax):
    parts = {"a": COHORT.case * 0, "b": COHORT.case, "c": COHORT.case[:20]}
    long = pd.concat([y.to_frame("y").assign(gene=name) for name, y in parts.items()])
    result = scan(nested(), long, outcome="y", by="gene", family="binomial")
    assert (result.table["status"].tolist(), result.best) == (["failed", "ok", "too_few"], "b")
    assert result.plot(ax).get_xlabel() == "log odds ratio per copy"


def test_weak_tags_missing_tags_and_twin_variants_are_reported():
    noise = pd.Series(np.random.default_rng(0).random(900), TAGS.index)
    assert "poor_calibration" in calibrate_dosage(TAGS, noise).findings
    assert "inseparable" in calibrate_nested(TAGS, segment=MEASURED, outer=MEASURED).findings
    holes = nested(tags=TAGS.mask(np.random.default_rng(0).random(TAGS.shape) < 0.02))
    assert "missing_tags" in holes.findings
    assert holes.dosage["segment"].corr(nested().dosage["segment"]) > 0.97


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nested(tags=TAGS.replace(0, -9)), "between 0 and 2"),
        (lambda: calibrate_dosage(TAGS, MEASURED.fillna(-9)), "missing codes as NaN"),
        (lambda: calibrate_dosage(TAGS, MEASURED.reset_index(drop=True)), "No measured sample"),
        (lambda: nested(ancestry=COHORT.ancestry.mask(COHORT.age > 85, "X")), "Ancestry 'X' has"),
        (lambda: nested(blocks={"s01": 1}), "no label for 's02'"),
        (lambda: nested().predict(TAGS), "no calibration for 'all'"),
        (lambda: associate(nested(), COHORT.reset_index(), outcome="trait"), "have no dosage"),
        (lambda: associate(nested(), COHORT, outcome="measured_outer"), "must be finite"),
        (lambda: associate(nested(), COHORT, outcome="trait", covariates="outer"), "both a dosage"),
        (lambda: associate(nested(), COHORT[:2], outcome="trait"), "do not give"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(GenestatsError, match=message):
        call()


@pytest.mark.parametrize("markers", [None, list(TAGS)])
def test_every_layout_reads_the_same(markers, tmp_path):
    tags = TAGS[:5].round(3)
    layouts = [
        tags.reset_index(),
        tags.T.rename_axis(index="SNP", columns=None).reset_index(),
        tags.reset_index().melt("sample_id", var_name="marker", value_name="dose"),
    ]
    for layout in layouts:
        layout.assign(note="x").to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
        read = read_tags(tmp_path / "t.csv", markers=markers).dosage
        np.testing.assert_allclose(read.loc[tags.index, tags.columns], tags)
        assert read.shape == tags.shape


def test_only_our_errors_escape_the_reader(tmp_path):
    rng, read = np.random.default_rng(0), 0
    for text in [
        "id,m1,m2\na,0,1.5\nb,2,\n",
        "sample,marker,dosage\na,m1,0\na,m2,1\nb,m1,2\n",
    ] * 75:
        letters = np.array(list(text))
        letters[rng.integers(len(letters), size=2)] = rng.choice(list(",\n-a1 m."), 2)
        (tmp_path / "t.csv").write_text("".join(letters))
        with contextlib.suppress(GenestatsError):
            read += read_tags(tmp_path / "t.csv").dosage.max(axis=None) <= 2
    assert read > 5


def test_the_command(cli, tmp_path):
    tags, samples, out = (tmp_path / name for name in ("tags.csv", "samples.csv", "out.csv"))
    TAGS.to_csv(tags)
    COHORT[::-1].to_csv(samples)
    options = ["--measured", "measured_segment", "--ancestry", "ancestry", "-o", out]
    assert cli("structural", "dosage", tags, samples, *options).status == 0
    np.testing.assert_allclose(
        pd.read_csv(out).measured_segment, nested().dosage.segment, atol=1e-9
    )
