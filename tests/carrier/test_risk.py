import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genestats import carrier
from genestats.core import GenestatsError, InputError

ALLELES = ["zero_copy", "one_copy", "two_copy", "one_copy_mutant"]
PANEL = """gene,ancestry,inheritance,prior,carriers,tested,detection_rate,detected,controls
CFTR,EUR,AR,1 in 25,,,90%,,
CFTR,AFR,AR,,16,1000,,70,100
F8,EUR,XL,0.001,,,0.8,,
F8,AFR,XL,"1/2,000",,,0.5,,
"""


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "carrier" / "expected.json").read_text())


@pytest.fixture
def panel(tmp_path):
    (tmp_path / "panel.csv").write_text(PANEL)
    return tmp_path / "panel.csv"


def test_the_published_table_contradicts_itself_in_four_rows(reference, expected):
    fit = carrier.panel_risk(reference / "carrier" / "cf_panel.csv")
    assert list(1 / fit.estimate) == pytest.approx([r["computed_one_in"] for r in expected["cf"]])
    rows = fit.findings.get("stated_risk_differs").evidence["rows"]
    assert len(rows) == 4
    assert "Caucasian" not in rows


def test_agrees_on_screening_and_couples(reference, expected):
    sma = carrier.panel_risk(reference / "carrier" / "sma_screening.csv")
    known = [row["residual_one_in"] for row in expected["sma_screening_computed"]]
    assert list(1 / sma.estimate) == pytest.approx(known)
    risk, couples = carrier.residual_risk(1 / 25, 0.906), expected["cf_couple_computed"]
    assert carrier.couple_risk(risk, risk).one_in == pytest.approx(couples["affected_child_one_in"])
    known = couples["known_carrier_and_negative_partner_one_in"]
    assert carrier.couple_risk(1, risk).one_in == pytest.approx(known)


def test_agrees_on_sma(reference, expected):
    table = pd.read_csv(reference / "carrier" / "sma_alleles.csv")[ALLELES]
    for (_, alleles), row in zip(table.iterrows(), expected["sma_copy_number"], strict=True):
        two, three = (carrier.sma_risk(alleles, copies=copies) for copies in (2, 3))
        assert 1 / two.prior == pytest.approx(row["computed"]["prior_one_in"])
        assert two.one_in == pytest.approx(row["computed"]["two_copies_one_in"])
        assert three.one_in == pytest.approx(row["computed"]["three_copies_one_in"])
    for marker, word in ((True, "present"), (False, "absent")):
        risk = carrier.sma_risk(
            table.iloc[0], marker=marker, marker_on_two_copy=0.179, marker_on_one_copy=0.007
        )
        known = expected["sma_marker"]["computed_illustration"][f"two_copies_marker_{word}_one_in"]
        assert risk.one_in == pytest.approx(known)


def test_two_smn1_copies_leave_a_risk_with_an_interval():
    alleles = {"zero_copy": (20, 2000), "one_copy": (1440, 2000), "two_copy": (540, 2000)}
    risk = carrier.sma_risk(alleles)
    assert 0.005 < risk.conf_int().lower < risk.estimate < risk.conf_int().upper < 0.02
    assert carrier.sma_risk(alleles, copies=1).estimate == 1
    assert "risk_outside_model" in carrier.sma_risk(alleles, copies=3).findings
    with pytest.raises(InputError, match="together"):
        carrier.sma_risk(alleles, marker=True)


@pytest.mark.parametrize("prior", [0.04, "0.04", "0,04", "4%", "4 %", "1 in 25", "1/25", "1:25"])
def test_written_probabilities(prior):
    assert carrier.residual_risk(prior, 0.9).estimate == pytest.approx(0.004 / 0.964)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((4, 0.9), {}, "write '4%'"),
        (("4", 0.9), {}, "write '4%'"),
        ((0.04, "140%"), {}, "outside 0 to 1"),
        (("1 in 0", 0.9), {}, "not a probability"),
        (("1 in 2.500", 0.9), {}, "thousands"),
        ((0.04,), {}, "detection_rate is missing"),
        ((0.04, 0.5), {"false_positive_rate": 0.95}, "no better than chance"),
        (({"a": 0.6, "b": 0.6}, 0.5), {}, "exclusive"),
        (({"a": 0.1, "b": 0.1}, {"a": 0.5}), {}, "no entry for 'b'"),
        (({"a": 0.1}, 0.5), {"ancestry": {"a": 0.5}}, "add to 1"),
        ((1, 1), {}, "Nobody tests negative"),
    ],
)
def test_bad_rates(arguments, options, message):
    with pytest.raises(InputError, match=message):
        carrier.residual_risk(*arguments, **options)


@given(st.floats(1e-6, 0.9), st.floats(0, 1))
def test_a_negative_screen_lowers_risk_however_classes_are_split(prior, found):
    whole = carrier.residual_risk(prior, found).estimate
    assert whole <= prior * (1 + 1e-12)
    assert carrier.residual_risk({"a": prior / 4, "b": prior * 0.75}, found).estimate == (
        pytest.approx(whole)
    )


def test_several_classes_give_the_released_risk():
    prior = {"a": 0.027542, "b": 0.062529, "c": 0.010227}
    found = {"a": 118 / 130, "b": 78 / 150, "c": 88 / 120}
    risk = carrier.residual_risk(prior, found, false_positive_rate={"b": 0.05})
    assert risk.estimate == pytest.approx(0.039644, abs=1e-6)


def test_mixed_ancestry_weights_the_missed_carriers():
    shares = {"a": "25%", "b": "75%"}
    risk = carrier.residual_risk({"a": 0.04, "b": 0.02}, {"a": 0.9, "b": 0.5}, ancestry=shares)
    assert risk.estimate == pytest.approx(0.0085 / (0.0085 + 0.975))


def test_counts_give_the_posterior(ax):
    risk = carrier.residual_risk("40 of 1000", (50, 50))
    rng = np.random.default_rng(5)
    p, d = rng.beta(40.5, 960.5, 200_000), rng.beta(50.5, 0.5, 200_000)
    assert risk.estimate == pytest.approx(np.mean(p * (1 - d)) / np.mean(1 - p * d), rel=0.02)
    assert risk.conf_int().upper == pytest.approx(
        np.quantile(p * (1 - d) / (1 - p * d), 0.975), 0.06
    )
    assert "credible interval" in repr(risk)
    assert all(label.get_text().startswith("1 in") for label in risk.plot(ax).get_yticklabels())
    assert np.isnan(carrier.residual_risk(0.04, 0.9).conf_int().upper)


def test_partners_share_the_uncertainty_of_one_study_only():
    one, other = (carrier.residual_risk((k, 1000), 0.9) for k in (40, 41))
    assert abs(np.corrcoef(one.draws, other.draws)[0, 1]) < 0.05
    assert carrier.couple_risk(one, one).se > 1.3 * carrier.couple_risk(one, other).se
    assert carrier.couple_risk(one, inheritance="x-linked").estimate == one.estimate / 4
    with pytest.raises(InputError, match="mother alone"):
        carrier.couple_risk(one, other, inheritance="x-linked")


def test_a_panel_is_the_single_risks_and_combines_them(panel, ax):
    fit = carrier.panel_risk(panel)
    single = carrier.residual_risk((16, 1000), (70, 100))
    assert fit.estimate["CFTR", "AFR"] == pytest.approx(single.estimate)
    assert list(fit.conf_int().loc["CFTR", "AFR"]) == pytest.approx(single.conf_int(), rel=0.04)
    clear = (1 - fit.estimate["F8", "EUR"] / 4) * (
        1 - fit.estimate["CFTR", "EUR"] * fit.prior["CFTR", "AFR"] / 4
    )
    couple = fit.couple("EUR", "AFR", father_tested=False)
    assert couple.estimate == pytest.approx(1 - clear)
    assert couple.se > 0
    assert fit.plot(ax).get_legend() is not None
    backwards = carrier.panel_risk(pd.read_csv(panel)[::-1])
    pd.testing.assert_frame_equal(backwards.to_frame()[::-1], fit.to_frame())


def test_a_panel_names_the_row_with_a_bare_percentage(panel):
    panel.write_text(PANEL.replace("90%", "90"))
    with pytest.raises(InputError, match="data row 1: detection_rate is 90.*'90%'"):
        carrier.panel_risk(panel)


def test_damaged_panels_raise_only_our_errors(panel):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        text = list(PANEL)
        for at in rng.integers(len(text), size=3):
            text[at] = rng.choice([*',\n"%/-019.e ', "", "of", "inf"])
        panel.write_text("".join(text))
        try:
            carrier.panel_risk(panel, n_draws=10)
        except GenestatsError:
            refused += 1
    assert 0 < refused < 100


def test_the_command(cli, panel, tmp_path):
    run = cli(
        "carrier", "risk", "--prior", "1 in 25", "--detection-rate", "90%", "--partner", "carrier"
    )
    assert pd.read_table(io.StringIO(run.out))["risk"].tolist() == ["1 in 241", "1 in 964"]
    run = cli("carrier", "risk", panel, "--plot", tmp_path / "risk.png")
    assert pd.read_table(io.StringIO(run.out))["gene"].tolist() == ["CFTR", "CFTR", "F8", "F8"]
    assert (tmp_path / "risk.png").stat().st_size > 0
    assert "affected child" in cli("carrier", "risk", panel, "--couple", "EUR", "AFR").out
    run = cli("carrier", "risk", "--prior", "4", "--detection-rate", "0.9")
    assert (run.status, run.out) == (2, "")
    assert "'4%'" in run.err
