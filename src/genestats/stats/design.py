"""Design matrices: from formulas or arrays, lined up with the response, and of full rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_floats, check_columns, check_unique, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice

_RANK_TOLERANCE = 1e-9


def design_matrix(formula: str, data: pd.DataFrame) -> pd.DataFrame:
    """Build the right-hand side of a formula, with an intercept unless it says ``0 +``.

    A missing value is an error: no row is dropped. Formulas are Python code, so take them only
    from people whose code you would run.

    >>> frame = pd.DataFrame({"age": [30, 40, 50], "sex": ["F", "M", "F"]})
    >>> list(design_matrix("age + sex", frame))
    ['Intercept', 'age', 'sex[T.M]']
    """
    return evaluate_formula(formula, data)[0]


def evaluate_formula(formula: Any, data: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """Return a formula's matrix, and the specification that repeats its coding on new data."""
    import formulaic

    if isinstance(formula, str) and formula.partition("~")[0].strip() and "~" in formula:
        raise InputError(f"Give only the right-hand side of the formula '{formula}' here.")
    plain = data.copy(deep=False)  # formulaic needs a default index, and text as objects
    plain.index = pd.RangeIndex(len(data))
    for name, dtype in data.dtypes.items():
        if isinstance(dtype, pd.StringDtype) and str(name) in str(
            getattr(formula, "formula", formula)
        ):
            plain[name] = plain[name].astype(object)
    try:
        matrix = formulaic.model_matrix(formula, plain, na_action="raise", context={})
    except (formulaic.errors.FormulaicError, ValueError, SyntaxError) as error:
        raise InputError(
            f"Cannot build the model '{getattr(formula, 'formula', formula)}': "
            f"{str(error).splitlines()[0]} Use complete columns among {listing(data.columns, 15)}."
        ) from None
    frame = pd.DataFrame(np.asarray(matrix, float), index=data.index, columns=list(matrix.columns))
    return frame, matrix.model_spec


@dataclass(frozen=True)
class Design:
    """A design matrix with labels, which lines other inputs up with its rows."""

    matrix: Array
    terms: pd.Index
    rows: pd.Index
    data: pd.DataFrame | None = None
    specification: Any = None

    def align(self, values: Any, name: str) -> Any:
        """Look a column name up in the data, or match a pandas object to the rows by label."""
        if isinstance(values, str):
            if self.data is None:
                raise InputError(f"{name} is the column name '{values}', so pass data= too.")
            check_columns(self.data, [values], "data")
            return self.data[values]
        return align_rows(values, self.rows, name)

    def new_rows(self, design: Any) -> Array:
        """Return the matrix of new data under the same formula, or check a new matrix."""
        if isinstance(design, pd.DataFrame):
            if self.specification is not None:
                design = evaluate_formula(self.specification, design)[0]
            elif self.terms[0] != "x0":
                check_columns(design, self.terms, "design")
                design = design[self.terms]
        matrix = as_floats(design, "design", ndim=2)
        if matrix.shape[1] != len(self.terms):
            raise InputError(f"design needs {len(self.terms)} columns, not {matrix.shape[1]}.")
        return matrix

    def codes(self, labels: Any, name: str) -> tuple[Array, pd.Index]:
        """Return each row's group number, and the groups' labels."""
        codes, groups = pd.factorize(pd.Series(self.align(labels, name)))
        if (codes < 0).any():
            raise InputError(f"{name} is missing in row '{self.rows[codes.argmin()]}': fill it in.")
        return codes, pd.Index(groups)


def align_rows(values: Any, rows: pd.Index, name: str) -> Any:
    """Put a pandas object in the order of `rows`; anything unlabelled must have their length."""
    labelled = isinstance(values, pd.Series | pd.DataFrame)
    if labelled and not values.index.equals(rows):
        if values.index.is_unique and rows.isin(values.index).all() and not _unlabelled(rows):
            return values.loc[rows]
        if not (_unlabelled(rows) or _unlabelled(values.index)):
            absent = rows.difference(values.index)
            problem = f"lacks the rows {listing(absent)}" if len(absent) else "repeats row labels"
            raise InputError(f"{name} {problem}: give it the same labels as the other inputs.")
        if len(values) == len(rows) and values.index.sort_values().equals(rows):
            return values.loc[rows]
    if np.ndim(values) and np.shape(values)[0] != len(rows):
        raise InputError(f"{name} has {np.shape(values)[0]:,} rows where {len(rows):,} are needed.")
    return values


def resolve_design(y: Any, design: Any, data: pd.DataFrame | None) -> tuple[Any, Design]:
    """Turn the accepted spellings of a model into a response and a Design."""
    specification = None
    if isinstance(y, str) and "~" in y:
        data = design if data is None else data
        y, design = (side.strip() for side in y.split("~", 1))
        if isinstance(data, pd.DataFrame) and y not in data:
            y = design_matrix(f"0 + {y}", data).iloc[:, -1]
    if isinstance(design, str):
        if not isinstance(data, pd.DataFrame):
            raise InputError(f"The formula '{design}' needs a DataFrame: pass data=.")
        design, specification = evaluate_formula(design, data)
    if isinstance(design, pd.Series):
        design = design.to_frame()
    matrix = as_floats(design, "design")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"design must be observations by terms, not of shape {matrix.shape}.")
    if isinstance(design, pd.DataFrame):
        terms, rows = check_unique(design.columns, "The design's terms"), design.index
    else:
        terms = pd.Index([f"x{j}" for j in range(matrix.shape[1])])
        own = isinstance(y, pd.Series | pd.DataFrame) and len(y) == len(matrix)
        rows = y.index if own else pd.RangeIndex(len(matrix))
    resolved = Design(matrix, terms, rows, data, specification)
    return resolved.align(y, "y"), resolved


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


def _unlabelled(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1
