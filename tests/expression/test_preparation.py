from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genestats import expression
from genestats.core import EstimationError, GenestatsWarning, InputError
from genestats.expression import Cohort
from genestats.genetics import read_hgnc

PROBES = Cohort(
    expression=pd.DataFrame(
        {"a": [1, 2, 3], "b": [11, np.nan, 13], "c": [4, 6, 8], "d": [0, 0, 1], "e": [5, 5, 6]}
    )
)
SYMBOLS = pd.DataFrame(
    {
        "ID": list("abcde"),
        "gene_assignment": [
            "AARS",
            "NM_1 // AARS // x /// NM_2 // AARS",
            "AARS///B2",
            "---",
            "Trp53",
        ],
    }
)


def test_mapping_rules():
    def mapped(**options):
        return expression.map_probes(PROBES, SYMBOLS, **options).expression.dropna()

    assert mapped().to_dict("list") == {"AARS": [6, 7, 8], "B2": [4, 6, 8], "Trp53": [5, 5, 6]}
    assert mapped(method="brightest")["AARS"].tolist() == [11, 13]
    assert mapped(method="genotex").to_dict("list") == {"AARS": [14, 5, 20], "B2": [2, 3, 4]}
    aliases = read_hgnc(pd.DataFrame({"symbol": ["AARS1"], "prev_symbol": ["AARS"]}))
    assert mapped(aliases=aliases)["AARS1"].tolist() == [6, 7, 8]


def test_the_wrong_annotation():
    with pytest.raises(InputError, match="is not that of"):
        expression.map_probes(PROBES, SYMBOLS.assign(ID=list("vwxyz")))
    with pytest.warns(GenestatsWarning, match="only 1 of the 5"):
        expression.map_probes(PROBES, SYMBOLS[:1])


def test_the_scale(ax):
    logs = expression.simulate(n_genes=300)[0]
    values = logs.expression
    centred = values - values.mean()
    for frame, found in ((values, True), (centred, True), (2**values, False), (2**centred, False)):
        scale = expression.find_log_scale(replace(logs, expression=frame))
        assert scale.found == found
    restored = expression.log_transform(replace(logs, expression=2**centred), offset=scale.offset)
    np.testing.assert_allclose(restored.expression, centred, atol=1e-12)
    assert scale.plot(ax).get_title() == "linear scale"
    with pytest.warns(GenestatsWarning, match="logarithms already"):
        expression.log_transform(logs)
    with pytest.warns(GenestatsWarning, match="'S01' look like logarithms"):
        expression.find_log_scale(
            replace(logs, expression=pd.concat([values[:1], 2 ** values[1:]]))
        )


def test_impute_drops_or_fills_a_missing_condition():
    cohort = expression.simulate(n_samples=12, n_genes=40)[0]
    cohort.characteristics.loc["S01", "age"] = np.nan
    cohort.expression.iloc[1, 0] = np.nan
    before = cohort.to_frame()
    assert len(expression.impute(cohort, condition="age").expression) == 11
    filled = expression.impute(cohort, condition="age", convention="genotex")
    assert filled.column("age")["S01"] == pytest.approx(before["age"].mean())
    assert filled.expression.iloc[1, 0] == pytest.approx(before["G01"].mean())
    pd.testing.assert_frame_equal(cohort.to_frame(), before)
    with pytest.raises(InputError, match="Nothing is left"):
        expression.impute(replace(cohort, expression=cohort.expression * np.nan))


def test_define_trait():
    status = pd.DataFrame({"status": ["OA (knee)", "RA", "normal"], "grade": [1.0, 2.0, np.nan]})
    cohort = replace(PROBES, characteristics=status)
    defined = expression.define_trait(cohort, "Status", cases="oa (knee)", controls=["normal"])
    np.testing.assert_equal(defined.column("trait").to_numpy(), [1, np.nan, 0])
    graded = expression.define_trait(cohort, "grade", cases=2)
    np.testing.assert_equal(graded.column("trait").to_numpy(), [0, 1, np.nan])
    for options, message in [
        ({"cases": "gout"}, "No sample has 'gout'"),
        ({"cases": "*"}, "one class"),
        ({"cases": "RA", "controls": "*A"}, "both cases and controls"),
    ]:
        with pytest.raises(InputError, match=message):
            expression.define_trait(cohort, "status", **options)


def test_a_transposed_table_is_refused():
    cohort = expression.simulate(n_genes=5)[0]
    with pytest.raises(InputError, match="samples as rows"):
        replace(cohort, expression=cohort.expression.T)


def with_cases(n, n_cases):
    cohort = expression.simulate(n_samples=n, n_genes=20)[0]
    trait = (np.arange(n) < n_cases).astype(float)
    return replace(cohort, characteristics=cohort.characteristics.assign(trait=trait))


def test_usability():
    def verdict(n, n_cases, **options):
        return expression.assess_cohort(with_cases(n, n_cases), "trait", **options)

    assert verdict(40, 10).effective_n == pytest.approx(30)
    assert "one class" in verdict(40, 0).reasons[0]
    assert not verdict(20, 3).usable
    assert verdict(20, 3, convention="genotex").usable
    assert not verdict(50, 3, convention="genotex").usable
    confounded = expression.simulate(n_genes=20, age_effect=10)[0]
    assert "explains" in expression.assess_cohort(confounded, "trait", condition="age").reasons[0]


def test_choice_among_cohorts():
    cohorts = {"large": with_cases(100, 6), "even": with_cases(40, 20), "bad": with_cases(200, 0)}
    choice = expression.choose_cohort(cohorts, "trait")
    assert (list(choice.ranking.index), choice.cohort) == (
        ["even", "large", "bad"],
        cohorts["even"],
    )
    assert expression.choose_cohort(cohorts, "trait", convention="genotex").name == "large"
    with pytest.raises(EstimationError, match="No cohort is usable.*one class"):
        expression.choose_cohort([cohorts["bad"]], "trait")


def test_selection_scores_match_scikit_learn():
    from sklearn.metrics import roc_auc_score

    universe = [f"G{n}" for n in range(60)]
    listed, reference = list(np.random.default_rng(0).permutation(universe)[:25]), universe[:15]
    ranks = [25 - listed.index(gene) if gene in listed else 0 for gene in universe]
    score = expression.score_selection(listed + listed[:3], [*reference, "X"], universe=universe)
    assert score.auroc == pytest.approx(roc_auc_score(np.isin(universe, reference), ranks))
    assert score.precision == pytest.approx(np.isin(listed, reference).mean())
    assert score.to_frame().equals(
        expression.score_selection(listed, reference, universe=60).to_frame()
    )
    assert expression.score_selection([], reference, universe=universe).enrichment == 0
    with pytest.raises(InputError, match="universe lacks"):
        expression.score_selection(["X"], reference, universe=universe)
    with pytest.raises(InputError, match="more genes than the universe"):
        expression.score_selection(listed, reference, universe=20)
