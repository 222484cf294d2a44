"""The one aligner, masks, and what the decorator of public functions does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats.core import Estimate, Findings, InputError, notice
from genestats.core.alignment import align, align_square
from genestats.core.arguments import public

ROWS = pd.Index(list("abc"))


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([3, 9, 1, 2], list("czab")),
        {"c": 3, "b": 2, "a": 1},
        pd.DataFrame({"id": list("cab"), "x": [3, 1, 2]}),
        pd.Series([1, 2, 3]),
        [1, 2, 3],
    ],
)
def test_labels_come_before_position(values):
    assert np.ravel(align(values, ROWS, "x")).tolist() == [1, 2, 3]


def test_numbers_match_their_text():
    assert align(pd.Series([20, 10], [2, 1]), pd.Index(["1", "2"]), "x").tolist() == [10, 20]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (pd.Series([1, 2, 3], list("abx")), "lacks the rows 'c'"),
        (pd.Series([1, 2, 3], list("abb")), "repeat: 'b'"),
        ([1, 2], "2 rows where 3"),
    ],
)
def test_what_does_not_match_is_named(values, message):
    with pytest.raises(InputError, match=message):
        align(values, ROWS, "x")


def test_a_partial_match_leaves_holes():
    aligned = align(pd.Series([2.0, 1], list("ba")), ROWS, "x", partial=True)
    np.testing.assert_array_equal(aligned, [1, 2, np.nan])


def test_both_sides_of_a_square_matrix_are_matched():
    matrix = pd.DataFrame(np.arange(9).reshape(3, 3), ROWS, ROWS)
    assert align_square(matrix.iloc[[2, 0, 1], [1, 2, 0]], ROWS, "x").equals(matrix)


def test_generations_follow_their_samples():
    counts, options = (
        pd.Series([10, 22, 41, 66], list("abcd")),
        {"population_size": 200, "ploidy": 1},
    )
    generations = pd.Series([0, 10, 20, 30], counts.index)
    fit = gs.selection.fit(counts[::-1], 100, generations, **options)
    assert fit.estimate == pytest.approx(0.095, abs=0.005)


def test_an_offset_follows_the_rows_of_a_prediction():
    data = pd.DataFrame({"exposure": [1.0, 2, 5, 10], "y": [2, 4, 10, 20]}, list("abcd"))
    offset = np.log(data["exposure"])[::-1]
    fit = gs.stats.fit_glm("y ~ 1", data, family="poisson", offset=offset)
    np.testing.assert_allclose(fit.predict(data, offset=offset), data["y"], rtol=1e-6)


def test_a_switch_as_text_and_an_object_of_the_wrong_class_are_named():
    with pytest.raises(InputError, match="log must be True or False"):
        gs.stats.find_gap([1.0, 2, 3], log="False")
    with pytest.raises(InputError, match="data must be of type MRData, not dict; .*'harmonise'"):
        gs.mr.ivw({"beta_x": [1]})


def test_a_fault_of_ours_is_not_blamed_on_sound_arguments():
    @public
    def broken(values: pd.Series) -> None:
        raise KeyError("ours")

    with pytest.raises(KeyError):
        broken(pd.Series([1]))


def test_a_users_subclass_declares_itself_and_may_override_its_bounds():
    @dataclass(frozen=True, kw_only=True, eq=False, repr=False)
    class Own(Estimate[float]):
        width: float = 1.0

        def _bounds(self, level):
            return self.estimate - self.width, self.estimate + self.width

    assert Own(estimate=3.0, se=0.1, width=2.0).to_dict()["upper"] == 5


def test_a_printed_result_has_doubts_first_and_counts_the_routine_findings():
    bound = [notice("column_inferred", f"Read column {n}.", "inferred") for n in range(3)]
    found = Findings([*bound, notice("gap", "A gap."), notice("weak", "Weak.", doubtful=True)])
    lines = (
        repr(Estimate(estimate=1.0, se=1.0, findings=found)).split("Findings:\n")[1].splitlines()
    )
    assert [line[:6] for line in lines] == ["! weak", "- gap ", "- 3 ro"]
