"""Design matrices: from formulas or arrays, lined up with the response, and of full rank."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_series, labels_of
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_columns, check_unique, listing
from genestats.core.dtypes import plain_dtypes
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.stats.covariates import MISSING_CODES, find_missing_codes, read_covariate

_RANK_TOLERANCE = 1e-9

FEW_CLUSTERS = 40  # with fewer, sandwich intervals cover less than 93%


@public
def design_matrix(formula: str, data: pd.DataFrame) -> pd.DataFrame:
    """Build the right-hand side of a formula, with an intercept unless it says ``0 +``.

    A missing value is an error: no row is dropped. Formulas are Python code, so take them only
    from people whose code you would run.

    Returns
    -------
    DataFrame
        Observations by terms.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": [30, 40, 50], "sex": ["F", "M", "F"]})
    >>> list(design_matrix("age + sex", frame))
    ['Intercept', 'age', 'sex[T.M]']
    """
    return evaluate_formula(formula, data).matrix


class Terms(NamedTuple):
    """A formula's matrix, the specification that repeats its coding, and what was noticed."""

    matrix: pd.DataFrame
    specification: Any
    findings: Findings


def evaluate_formula(formula: Any, data: pd.DataFrame) -> Terms:
    """Build the right-hand side of a formula, or repeat a specification on new data."""
    import formulaic

    text = getattr(formula, "formula", formula)
    if isinstance(formula, str) and formula.partition("~")[0].strip() and "~" in formula:
        raise InputError(f"Give only the right-hand side of the formula '{formula}' here.")
    if not len(data):
        raise InputError(f"The data for the model '{text}' have no rows.")
    plain, findings = _formula_columns(formula, plain_dtypes(data))
    try:
        matrix = formulaic.model_matrix(formula, plain, na_action="raise", context={})
    except (formulaic.errors.FormulaicError, ValueError, SyntaxError) as error:
        raise InputError(
            f"Cannot build the model '{text}': {str(error).splitlines()[0]} "
            f"Use complete columns among {listing(data.columns, 15)}."
        ) from None
    frame = pd.DataFrame(np.asarray(matrix, float), index=data.index, columns=list(matrix.columns))
    return Terms(frame, matrix.model_spec, Findings(findings))


def _formula_columns(formula: Any, data: pd.DataFrame) -> tuple[pd.DataFrame, list[Finding]]:
    """Read each column that a formula names. formulaic needs a default index, and object text."""
    text, fitted = str(getattr(formula, "formula", formula)), getattr(formula, "encoder_state", {})
    plain, findings = data.copy(deep=False), []
    for name in (name for name in data.columns if str(name) in text):
        spelt = re.escape(str(name))
        if not re.search(rf"(?<![\w.]){spelt}(?![\w.(])", text):
            continue
        column = data[name]
        if isinstance(column, pd.DataFrame):
            raise InputError(f"The data have several columns named '{name}': keep one.")
        column = column.astype(object) if isinstance(column.dtype, pd.StringDtype) else column
        as_factor = re.search(rf"\bC\(\s*`?{spelt}(?![\w.])|{spelt}`?\s*[=!]=", text)
        if as_factor or (name in fitted and fitted[name][0].value == "categorical"):
            findings += read_covariate(column.astype("category"))[1]
        else:
            column, noticed = read_covariate(column)
            findings += noticed
        plain[name] = column.array
    plain.index = pd.RangeIndex(len(data))
    return plain, findings


@dataclass(frozen=True)
class Design:
    """A design matrix with labels, which lines other inputs up with its rows."""

    matrix: Array
    terms: pd.Index
    rows: pd.Index
    data: pd.DataFrame | None = None
    specification: Any = None
    findings: Findings = field(default_factory=Findings)

    def align(self, values: Any, name: str) -> Any:
        """Look a column name up in the data, or match a pandas object to the rows by label."""
        if isinstance(values, str):
            if self.data is None:
                raise InputError(f"{name} is the column name '{values}', so pass data= too.")
            check_columns(self.data, [values], "data")
            return self.data[values]
        return align(values, self.rows, name)

    def new_rows(self, design: Any) -> Array:
        """Return the matrix of new data under the same formula, or check a new matrix."""
        if isinstance(design, pd.DataFrame):
            if self.specification is not None:
                design = evaluate_formula(self.specification, design).matrix
            elif self.terms[0] != "x0":
                check_columns(design, self.terms, "design")
                design = design[self.terms]
        matrix = as_floats(design, "design", ndim=2)
        if matrix.shape[1] != len(self.terms):
            raise InputError(f"design needs {len(self.terms)} columns, not {matrix.shape[1]}.")
        return matrix

    def codes(self, labels: Any, name: str) -> tuple[Array, pd.Index]:
        """Return each row's group number, and the groups' labels."""
        codes, groups = pd.factorize(align_series(self.align(labels, name), self.rows, name))
        if (codes < 0).any():
            raise InputError(f"{name} is missing in row '{self.rows[codes.argmin()]}': fill it in.")
        return codes, pd.Index(groups)


def resolve_design(y: Any, design: Any, data: pd.DataFrame | None) -> tuple[Any, Design]:
    """Turn the accepted spellings of a model into a response and a Design."""
    specification, findings = None, Findings()
    if isinstance(y, str) and "~" in y:
        data = design if data is None else data
        y, design = (side.strip() for side in y.split("~", 1))
        if isinstance(data, pd.DataFrame) and y not in data:
            y = design_matrix(f"0 + {y}", data).iloc[:, -1]
    if isinstance(design, str):
        if not isinstance(data, pd.DataFrame):
            raise InputError(f"The formula '{design}' needs a DataFrame: pass data=.")
        design, specification, findings = evaluate_formula(design, data)
    if isinstance(design, pd.Series):
        design = design.to_frame()
    matrix = as_floats(design, "design")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"design must be observations by terms, not of shape {matrix.shape}.")
    if isinstance(design, pd.DataFrame):
        terms, rows = check_unique(design.columns, "The design's terms"), design.index
        if specification is None:
            for at in np.flatnonzero(np.isin(matrix, MISSING_CODES).any(axis=0)):
                findings += find_missing_codes(matrix[:, at], terms[at])
    else:
        terms = pd.Index([f"x{j}" for j in range(matrix.shape[1])])
        own = isinstance(y, pd.Series | pd.DataFrame) and len(y) == len(matrix)
        rows = y.index if own else pd.RangeIndex(len(matrix))
    resolved = Design(matrix, terms, rows, data, specification, findings)
    return resolved.align(y, "y"), resolved


def new_row_values(values: Any, design: Any, name: str) -> Array:
    """Return an offset or a background for the new rows of a prediction."""
    return as_floats(align(values, labels_of(design, "design"), name), name)


def orthonormalise(matrix: Array, terms: pd.Index) -> tuple[Array, Array, Findings]:
    """Return the independent columns, and the matrix that takes them to an orthonormal basis.

    A column that earlier ones explain is left out, and reported.
    """
    triangle: Any = np.linalg.qr(matrix, mode="r")
    norms = np.linalg.norm(triangle, axis=0)
    kept = np.flatnonzero(norms > 0)
    while len(kept):
        factor = np.linalg.qr(triangle[:, kept], mode="r")
        pivots = np.zeros(len(kept))
        pivots[: len(factor)] = np.abs(np.diag(factor))
        dependent = np.flatnonzero(pivots <= _RANK_TOLERANCE * norms[kept])
        if not len(dependent):
            break
        kept = np.delete(kept, dependent[0])
    else:
        raise EstimationError("Every column of the design is zero: add a term or an intercept.")
    findings = []
    if len(dropped := terms.delete(kept)):
        message = f"Left out {listing(dropped)}: constant, or a combination of earlier terms."
        findings.append(notice("collinear_terms", message, "dropped", doubtful=True, terms=dropped))
    return kept, np.linalg.inv(factor), Findings(findings)
