"""The one covariate builder, and formulas that go through it."""

import numpy as np
import pandas as pd
import pytest

from genestats import stats
from genestats.core import GenestatsWarning, InputError
from genestats.stats.covariates import build_covariates, find_missing_codes


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 90, 80), "site": ["north", "south"] * 40})
    return frame.assign(y=0.5 * frame["age"] + rng.normal(size=80))


@pytest.mark.parametrize("dtype", [str, object, "string", "Int64"])
def test_numbers_in_any_dtype_get_one_slope(people, dtype):
    right = stats.fit_glm("y ~ age + site", people)
    fit = stats.fit_glm("y ~ age + site", people.astype({"age": dtype}))
    pd.testing.assert_series_equal(fit.estimate, right.estimate)
    np.testing.assert_allclose(fit.predict(people.astype({"age": dtype})[:3]), right.fitted[:3])


def test_a_mistyped_number_is_named(people):
    people = people.astype({"age": object})
    people.loc[7, "age"] = "4O"
    with pytest.raises(InputError, match="'age' has 4O at '7'"):
        stats.fit_glm("y ~ age", people)
    with pytest.raises(InputError, match="4O"):
        build_covariates(people[["age"]])


def test_group_codes_as_text_warn_and_stay_a_factor_on_request(people):
    people["plate"] = np.resize(["101", "102", "103"], 80)
    with pytest.warns(GenestatsWarning, match="If they stand for groups"):
        assert len(stats.fit_glm("y ~ plate", people).estimate) == 2
    assert len(stats.fit_glm("y ~ C(plate)", people).estimate) == 3
    assert len(stats.fit_glm("y ~ plate", people.astype({"plate": "category"})).estimate) == 3
    with pytest.raises(InputError, match="numbers or labels"):
        stats.fit_glm("y ~ plate", people.assign(plate=np.resize(["01", "02", "03"], 80)))


def test_a_missing_code_and_a_second_spelling_are_findings(people):
    people.loc[3, "age"], people.loc[4, "site"] = -9, "North"
    with pytest.warns(GenestatsWarning):
        fit = stats.fit_glm("y ~ age + site", people)
    assert fit.findings.get("missing_value_code").evidence["codes"] == [-9]
    assert set(fit.findings.get("label_spellings").evidence["labels"]) == {"north", "North"}
    assert "missing_value_code" in stats.fit_glm(people["y"], people[["age"]]).findings


@pytest.mark.parametrize("values", [range(-12, 13), range(40, 100), [-9, -7, -3, 0, 4], [99, 99]])
def test_ordinary_values_are_not_taken_for_codes(values):
    assert find_missing_codes(np.array(values, float), "x") == []
