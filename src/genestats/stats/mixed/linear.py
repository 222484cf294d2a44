"""The linear mixed model with one random effect of known covariance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align, align_columns, positions
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_fractions,
    check_choice,
    check_level,
    check_size,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import Interval
from genestats.core.results import Estimate, Result
from genestats.stats.design import Design, orthonormalise, resolve_design
from genestats.stats.glm.results import HypothesisTest
from genestats.stats.mixed.likelihood import Profile, largest_heritability, variances
from genestats.stats.search import crossing

MAX_OBSERVATIONS = 30_000
_ROUNDING = 1e-8
_MOST_NEGATIVE = 0.05


class Decomposition(Result):
    """The eigendecomposition of a kinship matrix, which any number of fits can share.

    Attributes
    ----------
    values
        The eigenvalues, rising.
    vectors
        Observations by eigenvectors.
    labels
        The observations' labels, or None for a plain array.
    """

    values: Array
    vectors: Array
    labels: pd.Index | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each eigenvalue."""
        return pd.DataFrame({"eigenvalue": self.values})


class LMMFit(Estimate[pd.Series]):
    """One fitted linear mixed model. Its standard errors take the heritability as known.

    Attributes
    ----------
    covariance
        Of the coefficients, terms by terms.
    heritability
        The h of the covariance ``variance * (h * kinship + (1 - h) * I)``. It is the random
        effect's share of the variance if the kinship has a unit diagonal.
    variance
        The scale of that covariance.
    loglik
        The full log-likelihood at this heritability, with its constants. It is a maximum only
        under ``method="ml"``.
    n
        Observations.
    decomposition
        Of the kinship. Pass it in the kinship's place to fit another model of these observations.
    """

    covariance: pd.DataFrame
    heritability: float
    variance: float
    loglik: float
    n: int
    decomposition: Decomposition
    _design: Design
    _basis: Array
    _residual: Array
    _profile: Profile

    @property
    def random_effects(self) -> pd.Series:
        """The best linear unbiased prediction of each observation's random effect."""
        shrunk = self.heritability * self.decomposition.values * self._weights() * self._residual
        return pd.Series(self.decomposition.vectors @ shrunk, self._design.rows, name="blup")

    def heritability_interval(self, level: float = 0.95) -> Interval:
        """Return the heritabilities that a likelihood-ratio test does not reject."""
        best = self._profile.minimise()
        limit = self._profile(best)[0] + special.chdtri(1, 1 - check_level(level))

        def excess(heritability: float) -> float:
            return self._profile(np.array([heritability]))[0] - limit

        lower, upper = (
            crossing(excess, best[0], end, steps=20) for end in (0, self._profile.upper)
        )
        return Interval(lower, 1.0 if upper == self._profile.upper else upper)

    def heritability_test(self) -> HypothesisTest:
        """Test for no random effect. Under that null the statistic is 0 half of the time."""
        null, best = (self._profile(point)[0] for point in (np.zeros(1), self._profile.minimise()))
        statistic = max(float(null - best), 0.0)
        pvalue = float(special.chdtrc(1, statistic)) / 2 if statistic > 1e-9 else 1.0
        method = "likelihood-ratio test at a boundary"
        return HypothesisTest(statistic=statistic, df=1, pvalue=pvalue, method=method)

    def whiten(self, values: Any) -> Any:
        """Transform a vector, or each column of a matrix, so that the errors are independent.

        Least squares on a whitened response and a whitened design, intercept included, is
        generalised least squares. Pandas inputs are matched by row label and keep their column
        names; the rows that come back are eigenvectors, not observations.
        """
        values = self._design.align(values, "values")
        matrix = as_floats(values, "values")
        if matrix.ndim not in (1, 2):
            raise InputError(f"values must be a vector or a matrix, not of shape {matrix.shape}.")
        whitened = (self.decomposition.vectors * self._weights()).T @ matrix
        if isinstance(values, pd.DataFrame):
            return pd.DataFrame(whitened, columns=values.columns)
        return pd.Series(whitened, name=values.name) if isinstance(values, pd.Series) else whitened

    def test_columns(self, candidates: Any) -> Estimate[pd.Series]:
        """Add each column of `candidates` to the model in turn, and test its coefficient.

        The heritability stays at this fit's value, and the other coefficients and the variance
        are fitted again (Kang et al. 2010), so all the tests take one matrix product. A column
        that the design already explains is NaN.
        """
        candidates = self._design.align(candidates, "candidates")
        if isinstance(candidates, pd.Series):
            candidates = candidates.to_frame()
        matrix = as_floats(candidates, "candidates", ndim=2)
        names = candidates.columns if isinstance(candidates, pd.DataFrame) else None
        df = self.df - 1
        if df < 1:
            raise EstimationError(f"{self.n} observations are too few to test one more term.")
        whitener = (self.decomposition.vectors * self._weights()).T
        explained = self._basis.T @ whitener
        columns = (whitener - self._basis @ explained) @ matrix
        precision = np.einsum("ij,ij->j", columns, columns)
        collinear = precision <= 1e-20 * np.square(explained @ matrix).sum(axis=0)
        precision[collinear] = np.nan
        estimate = self._residual @ columns / precision
        rss = np.maximum(self._residual @ self._residual - estimate**2 * precision, 0)
        findings = self.findings
        if n := int(collinear.sum()):
            which = np.flatnonzero(collinear) if names is None else names[collinear]
            message = f"No test of {counted(n, 'column')} that the design explains: "
            findings += [notice("collinear_candidates", f"{message}{listing(which)}.", n=n)]
        return Estimate(
            estimate=pd.Series(estimate, names, name="estimate"),
            se=pd.Series(np.sqrt(rss / df / precision), names, name="se"),
            df=df,
            method=self.method,
            scale=self.scale,
            findings=findings,
        )

    def _weights(self) -> Array:
        return variances(self.decomposition.values, self.heritability) ** -0.5

    def _describe(self) -> str:
        return f"{super()._describe()}\nheritability {self.heritability:.3f}, n = {self.n:,}"


@public
def decompose_kinship(kinship: Any) -> Decomposition:
    """Decompose a symmetric, positive semi-definite matrix once, for many calls of `fit_lmm`.

    Returns
    -------
    Decomposition
        The eigenvalues and eigenvectors, with the matrix's labels.

    Examples
    --------
    >>> decompose_kinship([[1.0, 0.5], [0.5, 1.0]]).values
    array([0.5, 1.5])
    """
    matrix, labels = kinship_matrix(kinship)
    values, vectors = np.linalg.eigh(matrix)
    if values[-1] <= 0 or values[0] < -_MOST_NEGATIVE * values[-1]:
        raise InputError(
            f"kinship has eigenvalues from {values[0]:.3g} to {values[-1]:.3g}, so it is not a "
            "covariance matrix: pass similarities, not distances."
        )
    findings = []
    if values[0] < -_ROUNDING * values[-1]:
        message = f"The kinship has negative eigenvalues, down to {values[0]:.3g}; set them to 0."
        findings.append(notice("negative_eigenvalues", message, "adjusted", smallest=values[0]))
    return Decomposition(
        values=np.maximum(values, 0), vectors=vectors, labels=labels, findings=Findings(findings)
    )


@public
def fit_lmm(
    y: Any,
    design: Any,
    kinship: Any,
    *,
    data: pd.DataFrame | None = None,
    method: str = "reml",
    heritability: float | None = None,
) -> LMMFit:
    """Fit ``y = design @ beta + u + e``, where the random effect u has a known covariance.

    The covariance of y is ``variance * (h * kinship + (1 - h) * I)``, and errors are normal. In
    the kinship's eigenbasis that is diagonal, so the search for h takes time linear in the number
    of observations (Kang et al. 2008; Lippert et al. 2011).

    Parameters
    ----------
    y
        The response, or a column of `data`.
    design
        A matrix, used as given, or the right-hand side of a formula.
    kinship
        Observations by observations, used as given; or its `Decomposition`. Pandas inputs are
        matched by label, and the kinship may cover further observations.
    data
        The frame that formulas and column names refer to.
    method
        "reml", or "ml" to compare the likelihoods of different designs.
    heritability
        Fixes h, which is otherwise estimated between 0 and 1, ends included.

    Returns
    -------
    LMMFit
        The coefficients and the heritability.

    References
    ----------
    Kang et al. (2008). Genetics 178, 1709.
    Lippert et al. (2011). Nature Methods 8, 833.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> family = np.eye(100).repeat(4, axis=0)
    >>> y = family @ rng.normal(size=100) + rng.normal(size=400)
    >>> fit = fit_lmm(y, np.ones((400, 1)), family @ family.T)
    >>> round(fit.heritability, 1)
    0.5
    >>> fit.test_columns(rng.normal(size=(400, 1000))).pvalue.shape
    (1000,)
    """
    reml = check_choice(method, ("reml", "ml"), "method") == "reml"
    y, model = resolve_design(y, design, data)
    response = as_floats(y, "y", ndim=1)
    eigen = _for_rows(kinship, model.rows)
    kept, _, findings = orthonormalise(model.matrix, model.terms)
    n, df = len(response), len(response) - len(kept)
    if df < 1:
        raise EstimationError(f"{counted(n, 'observation')} cannot fit {len(kept)} terms.")
    rotated, rotated_y = eigen.vectors.T @ model.matrix[:, kept], eigen.vectors.T @ response
    profile = Profile(eigen.values, rotated, rotated_y[:, None], reml=reml)
    if heritability is not None:
        share = float(as_fractions(heritability, "heritability", ndim=0))
        share = min(share, largest_heritability(eigen.values))
    elif np.ptp(eigen.values) <= _ROUNDING * eigen.values[-1]:
        message = "The kinship makes all observations unrelated, so the heritability is set to 0."
        share, findings = 0.0, findings + [notice("unrelated", message, "adjusted")]
    else:
        share = float(profile.minimise()[0])
        if share in (0, profile.upper):
            message = f"The heritability is estimated at its limit, {round(share)}."
            findings += [notice("heritability_at_limit", message, heritability=share)]
    weights = variances(eigen.values, share) ** -0.5
    basis, triangle = np.linalg.qr(rotated * weights[:, None])
    whitened, inverse = rotated_y * weights, np.linalg.inv(triangle)
    residual = whitened - basis @ (basis.T @ whitened)
    rss = float(residual @ residual)
    if rss <= 1e-24 * (whitened @ whitened):
        raise EstimationError("y is constant, or the design fits it exactly: nothing is left.")
    terms = model.terms[kept]
    covariance = pd.DataFrame(inverse @ inverse.T * rss / df, index=terms, columns=terms)
    covariance = covariance.reindex(index=model.terms, columns=model.terms)
    estimate = pd.Series(inverse @ (basis.T @ whitened), terms, name="estimate")
    return LMMFit(
        estimate=estimate.reindex(model.terms),
        se=pd.Series(np.sqrt(np.diag(covariance)), model.terms, name="se"),
        df=df,
        method=f"linear mixed model, {method.upper()}",
        scale="difference in mean",
        covariance=covariance,
        heritability=share,
        variance=rss / (df if reml else n),
        loglik=float(np.log(weights).sum() - n / 2 * (np.log(2 * np.pi * rss / n) + 1)),
        n=n,
        decomposition=eigen,
        findings=model.findings + eigen.findings + findings,
        _design=model,
        _basis=basis,
        _residual=residual,
        _profile=profile,
    )


def kinship_matrix(kinship: Any) -> tuple[Array, pd.Index | None]:
    """Return a checked, symmetric matrix, and its labels if it has any."""
    shape, labels = np.shape(kinship), None
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(f"kinship must be a square matrix, not of shape {shape}.")
    alternative = "adjust for leading principal components instead"
    check_size(shape[0], MAX_OBSERVATIONS, "observations of a mixed model", alternative)
    if isinstance(kinship, pd.DataFrame):
        labels = check_unique(kinship.index, "The kinship's labels")
        if (positions(labels, kinship.columns) >= 0).all():
            kinship = align_columns(kinship, labels, "kinship")
    matrix = as_floats(kinship, "kinship")
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise InputError("kinship is not symmetric: give its rows and columns the same order.")
    return matrix, labels


def _for_rows(kinship: Any, rows: pd.Index) -> Decomposition:
    """Return the decomposition for these observations, in their order."""
    known = isinstance(kinship, Decomposition)
    matrix, labels = (kinship.vectors, kinship.labels) if known else kinship_matrix(kinship)
    numbers = np.arange(len(matrix))
    order = align(numbers if labels is None else pd.Series(numbers, labels), rows, "kinship")
    order = np.asarray(order)
    if known and len(np.unique(order)) == len(order) == len(matrix):
        values, vectors, findings = kinship.values, matrix[order], kinship.findings
    else:
        matrix = (matrix * kinship.values) @ matrix.T if known else matrix
        eigen = decompose_kinship(matrix[np.ix_(order, order)])
        values, vectors, findings = eigen.values, eigen.vectors, eigen.findings
    labels = rows if rows.is_unique else None
    return Decomposition(values=values, vectors=vectors, labels=labels, findings=findings)
