"""From a frame and formulas to the checked arrays of a `Problem`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.causal.estimation.equations import Model
from genestats.core.checks import Array, as_floats, as_mask, check_columns, counted, listing, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, quietly
from genestats.stats.design import Terms, evaluate_formula, orthonormalise

Covariates = str | Sequence[str]
PREDICTIONS: dict[str, dict[str, int | None]] = {  # by model: what it predicts, under which arm
    "treatment": {"propensity": None},
    "assessment": {"assessed": None},
    "outcome": {"if_treated": 1, "if_control": 0},
}


def as_formula(terms: Covariates, frame: pd.DataFrame) -> str:
    """Return a right-hand side; a list of column names is their sum."""
    if isinstance(terms, str):
        return terms.strip() or "1"
    if not isinstance(terms, list | tuple | pd.Index):
        raise InputError(f"covariates must be a formula or a list of columns, not {terms!r}.")
    check_columns(frame, terms, "The data")
    return " + ".join(map(quoted, terms)) or "1"


def quoted(name: str) -> str:
    """Return a column's name as a formula spells it."""
    return name if str(name).isidentifier() else f"`{name}`"


def variables(formula: str, frame: pd.DataFrame) -> list[str]:
    """Return the columns that a formula reads, all of which must be complete."""
    import formulaic

    try:
        names = {str(name) for name in formulaic.Formula(formula).required_variables}
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot read '{formula}': {str(error).splitlines()[0]}") from None
    columns = [column for column in frame.columns if column in names]
    for column in columns:
        if (blank := frame[column].isna()).any():
            raise InputError(
                f"The covariate '{column}' is missing in {counted(int(blank.sum()), 'row')}, first "
                f"'{frame.index[blank.argmax()]}'. No row is dropped: impute it, give the missing "
                "their own level, or remove those rows yourself."
            )
    return columns


def arms(column: pd.Series, treated: Any) -> tuple[Array, tuple[str, str]]:
    """Return 1 for the treated and 0 for the others, and the labels of the two arms."""
    name = f"The treatment '{column.name}'"
    reject(column.isna(), column, name, "every row needs an arm; fill it in or remove the row")
    levels = list(column.unique())
    if len(levels) < 2:
        raise EstimationError(f"{name} has one arm only, {listing(levels)}: an effect needs two.")
    if len(levels) > 2:
        raise InputError(f"{name} has the arms {listing(levels)}: keep or pool them into two.")
    if treated is None and set(levels) != {0, 1}:
        raise InputError(f"{name} has the arms {listing(levels)}: say which is treated=.")
    wanted = 1 if treated is None else treated
    matches = [level == wanted or str(level) == str(wanted) for level in levels]
    if not any(matches):
        raise InputError(f"{name} has no arm '{treated}'; its arms are {listing(levels)}.")
    first, second = levels if matches[0] else levels[::-1]
    return (column == first).to_numpy(float), (str(first), str(second))


def outcomes(frame: pd.DataFrame, outcome: str, assessed: str | None) -> tuple[Array, Array]:
    """Return the outcome, 0 where it was not assessed, and the flag for being assessed."""
    y = as_floats(frame[outcome], f"The outcome '{outcome}'", allow_nan=True)
    seen = ~np.isnan(y)
    if assessed is not None:
        flags = as_mask(frame[assessed], f"'{assessed}'")
        rule = f"'{assessed}' says that it was assessed; correct one of the two"
        reject(flags & ~seen, frame[outcome], f"The outcome '{outcome}'", rule)
        seen = flags
    return np.where(seen, y, 0.0), seen.astype(float)


class Matrices:
    """The models' matrices, each built once. The formula None is the covariates plus treatment."""

    def __init__(self, frame: pd.DataFrame, treatment: str, covariates: str) -> None:
        self.frame, self.treatment, self.covariates = frame, treatment, covariates
        self.findings = Findings()
        self._built: dict[str, Terms] = {}
        self._bases: dict[str | None, tuple[Array, Array]] = {}

    def design(self, formula: str | None, arm: int | None = None) -> pd.DataFrame:
        """Return a formula's terms as observed, or with everyone in one arm."""
        column = self.frame[self.treatment].to_numpy() if arm is None else arm
        if formula is None:
            return self.design(self.covariates).assign(**{self.treatment: 1.0 * column})
        if formula not in self._built:
            self._built[formula] = evaluate_formula(formula, self.frame)
            as_floats(self._built[formula].matrix, f"The model '{formula}'")
            self.findings += self._built[formula].findings
        observed, specification, _ = self._built[formula]
        if arm is None:
            return observed
        with quietly():
            return evaluate_formula(
                specification, self.frame.assign(**{self.treatment: arm})
            ).matrix

    def model(self, formula: str | None, response: Array, at: Mapping[str, int | None]) -> Model:
        """Return a regression on an orthonormal basis, which predicts under the arms `at`."""
        if formula not in self._bases:
            design = self.design(formula)
            kept, to_basis, noticed = orthonormalise(design.to_numpy(), design.columns)
            transform = np.zeros((design.shape[1], len(kept)))
            transform[kept] = to_basis
            self._bases[formula] = design.to_numpy() @ transform, transform
            self.findings += noticed
        basis, transform = self._bases[formula]
        under = {
            key: basis if arm is None else self.design(formula, arm).to_numpy() @ transform
            for key, arm in at.items()
        }
        if "if_treated" in under and np.array_equal(under["if_treated"], under["if_control"]):
            raise EstimationError(
                f"The outcome model does not depend on '{self.treatment}': add that term, and "
                "remove any covariate that fixes the arm."
            )
        family = "binomial" if np.isin(response, (0, 1)).all() else "gaussian"
        return Model(basis, response, family, under)


def stop_unless_fitted(predictions: dict[str, Array], findings: Sequence[Finding]) -> None:
    """Raise if a model has no predictions."""
    for name, keys in PREDICTIONS.items():
        if not all(np.isfinite(predictions.get(key, 0.0)).all() for key in keys):
            notes = " ".join(finding.message for finding in findings if finding.doubtful)
            raise EstimationError(
                f"The {name} model cannot be fitted: it has too many terms for its rows, or a "
                f"level that none of them has. Merge levels or drop terms. {notes}".strip()
            )
