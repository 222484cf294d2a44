import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genestats import expression
from genestats.core import EstimationError, GenestatsWarning, InputError
from genestats.stats import fit_glm, fit_lmm
from genestats.stats.resampling import balanced_folds
from tests.expression.files import series_matrix, write

STRUCTURES = ["factors", "mixed", "none"]
COHORT, EFFECTS = expression.simulate(rng=3, n_samples=40, n_genes=600, effect=2.5, batch_sd=1)
TRUE = set(EFFECTS.index[EFFECTS != 0])


def changed(cohort=COHORT, **columns):
    return replace(cohort, characteristics=cohort.characteristics.assign(**columns))


def scaled(frame):
    return ((frame - frame.mean()) / frame.std(ddof=0)).to_numpy()


def test_plain_tests_are_least_squares():
    tests = expression.associate(
        COHORT, "trait", condition=["age", "sex"], structure="none", moderate=False
    )
    twin = fit_glm("G007 ~ trait + age + sex", COHORT.to_frame())
    assert tests.estimate["G007"] == pytest.approx(twin.estimate["trait"])
    assert tests.se["G007"] == pytest.approx(twin.se["trait"])


def test_mixed_tests_are_generalised_least_squares():
    tests = expression.associate(
        COHORT, "trait", condition="age", structure="mixed", moderate=False
    )
    genes, frame = scaled(COHORT.expression), COHORT.to_frame()
    kinship = genes @ genes.T / genes.shape[1]
    h = fit_lmm("trait", "age", kinship, data=frame).heritability
    twin = fit_lmm("G007", "trait + age", kinship, data=frame, heritability=h).to_frame()
    ours = tests.to_frame().loc["G007", twin.columns]
    assert ours.tolist() == pytest.approx(twin.loc["trait"].tolist(), rel=1e-5)


def test_moderation_recovers_the_prior():
    cohort = expression.simulate(n_samples=12, n_genes=8000)[0]
    assert expression.associate(cohort, "trait").df - 10 == pytest.approx(8, rel=0.12)


def test_false_discoveries_under_a_confounded_batch():
    shares = {structure: [] for structure in STRUCTURES}
    power = dict.fromkeys(STRUCTURES, 0)
    for seed in range(12):
        cohort, effects = expression.simulate(rng=seed, n_genes=600, n_associated=40, batch_sd=1)
        for structure in STRUCTURES:
            found = effects[expression.associate(cohort, "trait", structure=structure).selected]
            power[structure] += (found != 0).sum() / (40 * 12)
            shares[structure].append((found == 0).mean())
    assert max(np.mean(shares["factors"]), np.mean(shares["mixed"])) < 0.08
    assert np.mean(shares["none"]) > 0.5
    assert power["factors"] > 0.8 > power["mixed"] > 0.3


@pytest.mark.parametrize("structure", STRUCTURES)
@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_order_and_units_do_not_matter(structure, seed):
    values = COHORT.expression.sample(frac=1, random_state=seed).sample(
        frac=1, axis=1, random_state=1
    )
    other = changed(replace(COHORT, expression=values / 2 - 1), age=lambda f: 365 * f["age"])
    other = changed(other, trait=lambda f: 1 - f["trait"])
    options = {"condition": "age", "structure": structure}
    ours, theirs = (expression.associate(c, "trait", **options) for c in (COHORT, other))
    assert ours.selected == theirs.selected
    np.testing.assert_allclose(ours.estimate, -2 * theirs.estimate[EFFECTS.index], atol=1e-5)
    ours, theirs = (expression.lasso(c, "trait", penalty=0.05, **options) for c in (COHORT, other))
    np.testing.assert_allclose(ours.coefficients, -theirs.coefficients[EFFECTS.index], atol=1e-5)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_bad_gene_spoils_no_other(structure, ax):
    values = COHORT.expression.assign(flat=0.1, holed=[np.nan, *range(39)])
    cohort = replace(COHORT, expression=values.assign(aged=COHORT.column("age") / 10))
    with pytest.warns(GenestatsWarning, match="missing values"):
        tests = expression.associate(cohort, "trait", condition="age", structure=structure)
    assert tests.to_frame()["status"][-3:].tolist() == ["constant", "missing", "collinear"]
    clean = expression.associate(COHORT, "trait", condition="age", structure=structure)
    np.testing.assert_allclose(tests.estimate[:600], clean.estimate, atol=0.02)
    assert json.loads(json.dumps(tests.to_dict()))["qvalue"]["flat"] is None
    assert tests.plot(ax).texts[0].get_text() == tests.selected[0]


def test_a_trait_in_words_and_missing_samples():
    words = COHORT.column("trait").map({0: "healthy", 1: "asthma"}).iloc[1:]
    tests = expression.associate(changed(status=words), "Status")
    assert (tests.units, tests.n) == ("asthma against healthy", 39)
    assert np.corrcoef(tests.estimate, EFFECTS)[0, 1] > 0.7


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"trait": 1.0}, {}, "has one class"),
        ({"trait": np.nan}, {}, "No sample"),
        ({"trait": list("abcd") * 10}, {}, "has 4 classes"),
        ({"age": [">90", *map(str, range(39))]}, {"condition": "age"}, ">90 at 'S01'"),
        ({"id": [f"p{n}" for n in range(40)]}, {"condition": "id"}, "40 different labels"),
        ({}, {"condition": "trait"}, "determines 'trait' exactly"),
        ({}, {"condition": "weight"}, "No characteristic 'weight'"),
        ({}, {"condition": np.arange(40)}, "by the name"),
        ({}, {"structure": "sva"}, "structure must be"),
    ],
)
@pytest.mark.parametrize("method", ["associate", "lasso", "stability_selection"])
def test_bad_input(method, columns, options, message):
    with pytest.raises((InputError, EstimationError), match=message):
        getattr(expression, method)(changed(**columns), "trait", **options)


def test_linear_values_are_flagged():
    with pytest.warns(GenestatsWarning, match="take logs first"):
        expression.associate(replace(COHORT, expression=2**COHORT.expression), "trait")


def test_batch_structure(ax):
    found = expression.find_batch_structure(COHORT, "trait")
    assert abs(np.corrcoef(found.factors["factor_1"], COHORT.column("batch") == "A")[0, 1]) > 0.98
    assert found.findings.get("factor_explained").evidence["characteristic"] == "batch"
    assert len(found.plot(ax).collections[0].get_offsets()) == 38
    assert not expression.find_batch_structure(COHORT, "trait", condition="batch").found
    clean = [expression.simulate(rng=seed, n_samples=30, n_genes=600)[0] for seed in range(30)]
    assert (
        sum(expression.find_batch_structure(c, "trait", condition="age").found for c in clean) < 3
    )


def test_the_benchmarks_batch_rule_needs_many_samples():
    for n, found in ((200, False), (300, True)):
        cohort = expression.simulate(n_samples=n, n_genes=200, batch_sd=3)[0]
        assert expression.find_batch_structure(cohort, convention="genotex").found == found


def coordinate_descent(x, y, penalty):
    beta = np.zeros(x.shape[1])
    for _ in range(300):
        for j, column in enumerate(x.T):
            pull = column @ (y - x @ beta) + column @ column * beta[j]
            beta[j] = np.sign(pull) * max(abs(pull) - len(y) * penalty, 0) / (column @ column)
    return beta


def test_the_lasso_matches_its_slow_twin():
    cohort = replace(COHORT, expression=COHORT.expression.iloc[:, :30])
    design = np.c_[np.ones(40), cohort.column("age")]
    project = np.eye(40) - design @ np.linalg.pinv(design)
    x, y = project @ scaled(cohort.expression), project @ cohort.column("trait").to_numpy()
    fit = expression.lasso(cohort, "trait", condition="age", structure="none", penalty=0.03)
    np.testing.assert_allclose(fit.coefficients, coordinate_descent(x, y, 0.03), atol=1e-8)


@given(st.integers(0, 10**6), st.integers(6, 40), st.integers(1, 300), st.floats(-7, 0))
def test_the_lasso_meets_its_optimality_conditions(seed, n, p, log_penalty):
    rng, penalty = np.random.default_rng(seed), 10**log_penalty
    values = pd.DataFrame(rng.integers(3, size=(n, p))[:, rng.integers(p, size=p)])
    values.iloc[:2] = [[0] * p, [1] * p]
    y = np.arange(n) % 2
    cohort = expression.Cohort(expression=values, characteristics=pd.DataFrame({"y": y}))
    fit = expression.lasso(cohort, "y", structure="none", penalty=penalty)
    x, beta = scaled(values), fit.coefficients.to_numpy()
    pull = x.T @ (y - y.mean() - x @ beta) / n
    assert fit.status == "ok"
    assert np.abs(pull).max() <= penalty + 1e-10
    np.testing.assert_allclose(pull[beta != 0], penalty * np.sign(beta[beta != 0]), atol=1e-10)


def test_tuning_matches_separate_fits(ax):
    from sklearn.linear_model import Lasso
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x, y = COHORT.expression.to_numpy(), COHORT.column("trait").to_numpy()
    fit = expression.lasso(COHORT, "trait", structure="none", penalty=[0.1, 0.3, 0.2], rng=5)
    folds, errors = balanced_folds(y, 5, 5), []
    assert sorted(np.concatenate(folds)) == list(range(40))
    for fold in folds:
        twin = make_pipeline(StandardScaler(), Lasso(0.1, tol=1e-10, max_iter=10**5))
        twin.fit(np.delete(x, fold, axis=0), np.delete(y, fold))
        errors += list((twin.predict(x[fold]) - y[fold]) ** 2)
    assert fit.tuning.loc[0.1, "error"] == pytest.approx(np.mean(errors), rel=1e-6)
    assert (fit.penalty, "penalty_at_limit" in fit.findings) == (0.1, True)
    assert fit.plot(ax).get_xscale() == "log"


@pytest.mark.parametrize("structure", STRUCTURES)
def test_selection_finds_true_genes_on_any_executor(structure, ax):
    cohort, effects = expression.simulate(n_genes=300, n_associated=3, effect=3, batch_sd=0.5)
    true, options = set(effects.index[effects != 0]), {"structure": structure}
    fit = expression.lasso(cohort, "trait", **options)
    stable = expression.stability_selection(cohort, "trait", n_pairs=8, **options)
    assert set(fit.selected[:3]) == set(stable.selected) == true
    assert stable.expected_false <= 1
    assert stable.frequency.sum() == pytest.approx(stable.n_per_fit)
    assert len(stable.plot(ax).patches) == 20
    with ThreadPoolExecutor(2) as pool:
        assert expression.lasso(cohort, "trait", executor=pool, **options).tuning.equals(fit.tuning)
        again = expression.stability_selection(cohort, "trait", n_pairs=8, executor=pool, **options)
    assert again.frequency.equals(stable.frequency)


def test_identical_genes_are_named():
    best = expression.lasso(COHORT, "trait", penalty=0.1).selected[0]
    cohort = replace(COHORT, expression=COHORT.expression.assign(copy=COHORT.expression[best]))
    fit = expression.lasso(cohort, "trait", penalty=0.1)
    assert fit.findings.get("identical_genes").evidence == {"copies": {best: ["copy"]}}


@pytest.mark.parametrize("binary", [False, True])
def test_two_steps_remove_most_confounding(binary):
    cohort, source = (
        expression.simulate(rng=seed, n_samples=150, n_genes=100, n_associated=0, age_effect=age)[0]
        for seed, age in ((1, 1.5), (2, 0))
    )
    source = changed(source, age=lambda f: (f["age"] > 55) * 1.0) if binary else source
    age = expression.predict_condition(
        cohort, source, "age", genes=[f"G00{n}" for n in range(1, 8)]
    )
    naive, adjusted = (
        expression.associate(cohort, "trait", condition=c, structure="none") for c in (None, age)
    )
    others = ["G008", "G009", "G010"]
    assert adjusted.estimate[others].mean() < 0.5 * naive.estimate[others].mean()
    assert set(adjusted.status[age.coefficients.index]) == {"predictor"}
    with pytest.raises(InputError, match="measured in both"):
        expression.predict_condition(cohort, source, "age", genes=["TP53"])


@pytest.fixture
def files(tmp_path):
    status = COHORT.column("trait").map({0: "healthy", 1: "gout"})
    series = write(tmp_path, series_matrix(changed(status=status)))
    rows = "".join(f"{gene}_at,{gene}\n" for gene in EFFECTS.index)
    return series, write(tmp_path, f"ID,Symbol\n{rows}", "platform.csv")


@pytest.mark.parametrize(("select", "column"), [("fdr", "qvalue"), ("lasso", "coefficient")])
def test_command(cli, files, tmp_path, select, column):
    options = ["--trait", "status", "--case", "gou*", "--condition", "age", "--select", select]
    run = cli("expression", "associate", *files, *options, "--plot", tmp_path / "volcano.svg")
    table = pd.read_csv(io.StringIO(run.out), sep="\t", index_col="gene")
    assert (len(table), table["rank"].iloc[-1], column in table) == (600, 600, True)
    assert set(table.index[:4]) <= TRUE
    assert table["selected"].is_monotonic_decreasing
    assert np.corrcoef(table["estimate"], EFFECTS[table.index])[0, 1] > 0.7
    assert "Took log2" in run.err
    assert (tmp_path / "volcano.svg").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "sex ('"),
        (["--trait", "status", "--case", "*"], "one class"),
        (["--trait", "status", "--control", "healthy"], "needs --case"),
    ],
)
def test_command_with_bad_input(cli, files, options, message):
    run = cli("expression", "associate", *files, *options)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
