import json
import random
import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genestats import acmg
from genestats.acmg.data import DEFAULT_STRENGTH
from genestats.core import GenestatsWarning, InputError

ORDER = ["B", "LB", "VUS", "LP", "P"]
STRENGTHS = ["supporting", "moderate", "strong", "very_strong"]
evidence = st.dictionaries(
    st.sampled_from(sorted(DEFAULT_STRENGTH)), st.sampled_from([None, *STRENGTHS]), max_size=7
)


def codes_of(chosen):
    return [
        acmg.Code(name, strength or DEFAULT_STRENGTH[name]) for name, strength in chosen.items()
    ]


@pytest.mark.parametrize(
    "text",
    [
        "PM3_Very Strong",
        "pm3_verystrong",
        "PM3-very-strong",
        "PM3 (Very Strong)",
        "PM3VeryStrong",
        " Pm3.VS ",
        "PM3:\u00a0VERY_STRONG",
        "PM-3\u2013very strong",
    ],
)
def test_spellings_of_a_code(text):
    assert acmg.parse_codes(text) == (acmg.Code("PM3", "very_strong"),)


@pytest.mark.parametrize("separator", [",", ", ", ";", " ", "|", "+", "/", "\n", "\t", " and "])
def test_separators_between_codes(separator):
    text = separator.join(["PM3_Very Strong", "PM2_P", "PP3", "BS1_Stand Alone"])
    assert [code.points for code in acmg.parse_codes(text)] == [8, 1, 1, -8]


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ("PM7", "Unknown evidence code 'PM7'"),
        ("PVS1, ZZ9", "Unknown evidence code 'ZZ9'"),
        ("PM2_Supporting ZZ9 PP3", "Unknown evidence code 'ZZ9'"),
        ("hello", "Unknown evidence code 'hello'"),
        ("not PVS1", "Unknown evidence code 'not'"),
        ("PM3_Very", "Unknown strength in 'PM3_Very'"),
        ("PM3_S, PP3", "Unknown strength in 'PM3_S'"),
        ("PM2_NotMet", "Unknown strength"),
        (["PM2", "pm2_supporting"], "PM2 is repeated"),
        ("PS3_StandAlone", "cannot stand alone"),
        ({"PVS1": False}, "not dict"),
        ([3], "not int"),
    ],
)
def test_bad_codes(codes, message):
    with pytest.raises(InputError, match=message):
        acmg.classify(codes)


def test_fuzzed_codes_raise_only_our_error():
    rng = random.Random(0)
    pieces = [
        "PM",
        "BS",
        "pvs",
        "1",
        "2",
        "9",
        "_",
        " ",
        ",",
        ";",
        "very",
        "strong",
        "(",
        "\n",
        "\u017f",
    ]
    parsed = 0
    for _ in range(5000):
        try:
            parsed += len(acmg.parse_codes("".join(rng.choices(pieces, k=rng.randrange(9)))))
        except InputError as error:
            assert str(error).endswith(".")
    assert parsed


@given(evidence)
def test_codes_survive_printing_and_reordering(chosen):
    codes = codes_of(chosen)
    assert list(acmg.parse_codes(" ".join(map(str, codes)))) == codes
    for rules in ("points", "acmg2015", "clingen"):
        assert (
            acmg.classify(codes, rules=rules).rule == acmg.classify(codes[::-1], rules=rules).rule
        )


@pytest.mark.parametrize("on_conflict", ["net", "classes", "any"])
@given(evidence)
def test_more_pathogenic_evidence_never_lowers_the_class(on_conflict, chosen):
    def rank(chosen):
        return ORDER.index(acmg.classify(codes_of(chosen), on_conflict=on_conflict).classification)

    for name in ("PVS1", "PM1", "PP3"):
        rest = {key: value for key, value in chosen.items() if key != name}
        ranks = [rank(rest), *(rank(rest | {name: strength}) for strength in STRENGTHS)]
        assert ranks == sorted(ranks)


def test_the_gap_in_the_2015_table():
    stronger = "PVS1, PM3_VeryStrong"
    assert acmg.classify("PVS1, PM3_Strong", rules="acmg2015").rule.startswith("P(ia)")
    assert acmg.classify(stronger, rules="acmg2015").classification == "VUS"
    assert acmg.classify(stronger, rules="clingen").classification == "P"
    assert acmg.classify(stronger).classification == "P"


def test_stand_alone_decides_and_the_conflict_is_flagged():
    with pytest.warns(GenestatsWarning, match="conflicts"):
        result = acmg.classify("PVS1, PS3, PM1, BA1")
    assert (result.classification, result.points, result.conflict) == ("B", 6, True)
    assert result.findings.get("conflicting_evidence").evidence["pathogenic_points"] == 14
    assert acmg.classify(result.codes, stand_alone_decides=False).classification == "LP"
    assert acmg.classify(result.codes, rules="clingen").classification == "VUS"
    assert acmg.classify("BP4_VeryStrong, PVS1").classification == "VUS"


def test_conflict_policies():
    def classes(codes):
        policies = ("net", "classes", "any")
        return [acmg.classify(codes, on_conflict=policy).classification for policy in policies]

    assert classes("PVS1, PS3, BP4, BP7") == ["P", "VUS", "VUS"]
    with warnings.catch_warnings(action="error"):
        assert classes("PM1, BS1, BP4") == ["LB", "LB", "VUS"]
        assert acmg.classify("PVS1, PS3, BP4", rules="acmg2015").classification == "P"


def test_a_suffix_never_changes_the_side():
    result = acmg.classify("BS1_Supporting, BP4_Moderate", rules="acmg2015")
    assert (result.classification, result.points) == ("LB", -3)
    assert "strength_lowered" in result.findings


def test_remarks_and_output(ax):
    result = acmg.classify("PP3, BP4, PP5")
    assert {"overlapping_codes", "second_hand_codes"} <= set(result.findings.codes)
    assert json.loads(json.dumps(result.to_dict()))["points"] == 1
    assert len(result.plot(ax).patches) == 3
    empty = acmg.classify([])
    assert (empty.classification, empty.posterior) == ("VUS", pytest.approx(0.1))
    assert len(empty.plot(ax).patches) == 3
    assert acmg.classify("PVS1", prior=0.5, odds_very_strong=9).posterior == pytest.approx(0.9)


@pytest.mark.parametrize(
    "options",
    [
        {"rules": "2019"},
        {"rules": "acmg2015", "on_conflict": "net"},
        {"rules": "clingen", "stand_alone_decides": False},
        {"prior": 1},
        {"odds_very_strong": 1},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError):
        acmg.classify("PVS1", **options)


@pytest.mark.parametrize("name", ["expected_erepo", "expected_grid"])
def test_agrees_with_the_peers(reference, name):
    peers = pd.read_csv(reference / "acmg" / f"{name}.tsv.gz", sep="\t").dropna(subset="met")

    def ours(**options):
        return acmg.classify_table(peers[["met"]], **options).table

    assert ours()["points"].tolist() == peers["scout_points"].tolist()
    for column, options in {
        "scout_points_class": {"stand_alone_decides": False},
        "scout_rules": {"rules": "acmg2015"},
        "clingen_vci": {"rules": "clingen"},
    }.items():
        assert ours(**options)["classification"].tolist() == peers[column].tolist()


def test_bayesian_values(reference):
    expected = json.loads((reference / "acmg" / "expected.json").read_text())["bayes"]
    examples = {"LP(i)": "PVS1 PM1", "LP(iv)": "PM1 PM2 PM3", "P(ia)": "PVS1 PS1"}
    examples |= {"P(ic)": "PVS1 PM1 PP1", "P(ii)": "PS1 PS2", "P(iiia)": "PS1 PM1 PM2 PM3"}
    examples |= {"LB(i)": "BS1 BP1", "LB(ii)": "BP1 BP2"}
    for rule, codes in examples.items():
        result = acmg.classify(codes, rules="acmg2015")
        assert result.rule.startswith(f"{rule}:")
        assert result.posterior == pytest.approx(expected["combinations"][rule]["posterior"], 1e-9)
    for prior, odds in expected["smallest_odds_very_strong_by_prior"].items():
        assert acmg.calibrate_odds(float(prior)) == odds
