import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint, score_test_proportions_2indep

from genestats import acmg
from genestats.core import EstimationError, GenestatsWarning, InputError


@pytest.fixture
def expected(reference):
    return json.loads((reference / "acmg" / "expected.json").read_text())


def odds_path(tp, fn, fp, tn):
    return acmg.odds_path(
        true_positives=tp, false_negatives=fn, false_positives=fp, true_negatives=tn
    )


def test_likelihood_ratios_agree_with_bayesquantify(reference):
    path = reference / "acmg" / "expected_code_likelihood_ratios.tsv"
    for row in pd.read_csv(path, sep="\t").itertuples():
        result = odds_path(row.TP, row.FN, row.FP, row.TN)
        assert result.estimate.tolist() == pytest.approx([row.posLR, row.negLR], rel=1e-12)
        prior = (row.TP + row.FN) / result.counts.to_numpy().sum()
        assert result.estimate["positive"] == pytest.approx(
            row.PPV * (1 - prior) / ((1 - row.PPV) * prior)
        )
        bootstrapped = [row.posLR_LB, row.posLR_UB]
        assert result.conf_int().loc["positive"].tolist() == pytest.approx(bootstrapped, rel=0.13)


def test_interval_inverts_the_score_test():
    lower, upper = odds_path(36, 4, 16, 64).conf_int(0.9).loc["positive"]
    for end in (lower, upper):
        test = score_test_proportions_2indep(
            36, 40, 16, 80, value=end, compare="ratio", correction=False
        )
        assert test.pvalue == pytest.approx(0.1)


@given(st.tuples(*[st.integers(0, 12)] * 4).filter(lambda c: c[0] + c[1] and c[2] + c[3]))
def test_intervals_hold_the_estimate_and_match_the_pvalue(counts):
    frame = odds_path(*counts).to_frame().dropna(subset="estimate")
    assert frame["estimate"].between(frame["lower"], frame["upper"]).all()
    assert ((frame["lower"] > 1) | (frame["upper"] < 1)).equals(frame["pvalue"] < 0.05)
    swapped = odds_path(*counts[2:], *counts[:2]).estimate.dropna()
    assert swapped.tolist() == pytest.approx((1 / frame["estimate"]).tolist())


def test_a_perfect_assay_with_eleven_controls_is_moderate(ax):
    result = odds_path(6, 0, 0, 5)
    frame = result.to_frame()
    assert frame["strength"].tolist() == ["pathogenic_moderate", "benign_moderate"]
    assert (frame["upper"]["positive"], frame["lower"]["negative"]) == (np.inf, 0)
    assert result.findings.codes == ["empty_cell"]
    assert result.plot(ax).get_xscale() == "log"
    with pytest.warns(GenestatsWarning, match="too few"):
        odds_path(3, 1, 1, 3)
    with pytest.raises(EstimationError, match="both pathogenic and benign"):
        odds_path(3, 1, 0, 0)
    with pytest.raises(InputError, match="false_negatives"):
        odds_path(3, 0.5, 1, 1)


def test_code_strengths_count_a_strength_or_above():
    codes = pd.Series(["PS3", "PS3_Supporting", "BP4", "PS3_Supporting BP4", "PS3"], list("abcde"))
    labels = pd.Series([1, 1, 0, 0, np.nan], list("abcde"))
    table = acmg.code_strengths(codes, labels[::-1])
    assert table["n_pathogenic"].to_dict() == {"PS3_Supporting": 2, "PS3": 1, "BP4": 0}
    ends = odds_path(2, 0, 1, 1).conf_int().loc["positive"]
    assert table.loc["PS3_Supporting", ["lower", "upper"]].tolist() == ends.tolist()
    with pytest.raises(InputError, match="row '1': Unknown"):
        acmg.code_strengths(["PS3", "XX"], [1, 0])


def test_the_consistent_gene_curations(reference):
    table = pd.read_csv(reference / "acmg" / "gene_validity.tsv", sep="\t")
    table = table.query("totals_follow_caps == 1 and class_follows_bands == 1")
    assert len(table) == 294
    for _, row in table.iterrows():
        result = acmg.gene_validity(
            row["de_novo":"models_rescue"],
            sop=row["sop"],
            replicated=row["replicated"] == "YES",
            contradictory=row["contradictory"] == "YES",
        )
        totals = np.nan_to_num(row["genetic_total":"total"].astype(float))
        assert [result.genetic, result.experimental, result.total] == pytest.approx(totals)
        assert result.classification == row["calculated"].lower().replace(" ", "_")


def test_caps_depend_on_the_procedure(ax):
    points = {"segregation": 9, "function": 3, "functional_alteration": 2, "models_rescue": 4}
    old, new = (acmg.gene_validity(points, sop=sop, replicated=True) for sop in (4, 5))
    assert (old.total, old.classification) == (13, "definitive")
    assert (new.total, new.classification) == (9, "moderate")
    assert new.procedure.endswith("SOP 5")
    assert new.findings.get("points_capped").evidence == {"points": 9}
    assert "9 points" in new.plot(ax).get_title()
    assert acmg.gene_validity({}, sop=5).classification == "no_reported_evidence"
    flagged = acmg.gene_validity({"function": 1}, sop=5, contradictory=True)
    assert flagged.findings.codes == ["no_genetic_evidence", "contradictory_evidence"]


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ({"denovo": 1}, {"sop": 5}, "Unknown category 'denovo'"),
        ({"de_novo": -1}, {"sop": 5}, "negative"),
        ({"de_novo": "x"}, {"sop": 5}, "numbers"),
        ({}, {"sop": 9}, "sop must be"),
        ({}, {"sop": 5, "replicated": "NO"}, "replicated"),
    ],
)
def test_bad_curations(points, options, message):
    with pytest.raises(InputError, match=message):
        acmg.gene_validity(points, **options)


def test_code_scoring_cases(expected):
    for case in expected["cgbench_code_scoring"]:
        scores = acmg.score_codes(case["guesses"], case["truth"]).to_numpy()
        assert scores == pytest.approx(np.array([*case["precision_recall_by_level"].values()]))


def test_code_scoring_at_k():
    guesses = ["pm3_very strong", "BA1", "PP3"]
    truth = "PM3_VeryStrong, PP3"
    assert acmg.score_codes(guesses, truth, k=1).loc[4].tolist() == [1, 0.5]
    assert acmg.score_codes(guesses, truth, k=5).loc[4].tolist() == [0.4, 1]
    with pytest.raises(InputError, match="no codes"):
        acmg.score_codes(guesses, [])


def test_verification_cases(expected):
    for case in expected["cgbench_verification"]:
        score = acmg.score_verification(case["predictions"], case["labels"])
        assert score.estimate.tolist() == pytest.approx([case["tpr"], case["tnr"], case["f1"]])
        assert score.bootstrap_mean["f1"] == pytest.approx(case["f1_bootstrap_mean"], abs=1e-12)
        assert score.se["f1"] == pytest.approx(case["f1_bootstrap_sd"], abs=1e-12)


def test_verification_intervals_and_seeds():
    truth = ["met"] * 10 + ["Not Met"] * 10
    said = [True] * 7 + [0, None, -1] + [False] * 9 + ["?"]
    score = acmg.score_verification(said, truth, n_bootstrap=50)
    assert score.counts.tolist() == [7, 3, 1, 9]
    wilson = proportion_confint(7, 10, method="wilson")
    assert score.conf_int().loc["true_positive_rate"].tolist() == pytest.approx(wilson)
    assert score.to_frame().equals(acmg.score_verification(said, truth, n_bootstrap=50).to_frame())
    assert not score.se.equals(acmg.score_verification(said, truth, n_bootstrap=50, rng=1).se)
    with pytest.raises(InputError, match="19 rows where 20"):
        acmg.score_verification(said[1:], truth)
    with pytest.raises(InputError, match="truth has"):
        acmg.score_verification(truth, said)


def test_extraction_cases(expected):
    for case in expected["cgbench_evidence_extraction"]:
        score = acmg.score_extraction(case["predicted"], pd.DataFrame(case["truth"]))
        assert [score.precision, score.recall] == pytest.approx([case["precision"], case["recall"]])
        assert score.matches["error"].tolist() == pytest.approx(case["normalized_errors"])
        assert score.matches["direction_agreement"].tolist() == case["direction_matches"]
    for name, limits in expected["experimental_categories"].items():
        guesses = [(name, limits["high"]), (name, limits["default"] - 0.01)]
        matches = acmg.score_extraction(guesses, [(name, limits["low"])]).matches
        assert (matches["error"][0], matches["direction_agreement"][1]) == (1, True)


def test_extraction_edges():
    truth = [("Expression A", 1)]
    assert acmg.score_extraction([], truth).recall == 0
    assert acmg.score_extraction([("expression_a", 1), ("Other", 1)], truth).precision == 0.5
    with pytest.raises(InputError, match="category 'Other'"):
        acmg.score_extraction(truth, [("Other", 1)])
    with pytest.raises(InputError, match="a category and a score"):
        acmg.score_extraction([{"category": "Expression A"}], truth)
