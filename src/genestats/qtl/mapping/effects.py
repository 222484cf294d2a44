"""The effects of founders or genotypes at a QTL: by least squares, or shrunken."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate, Result
from genestats.qtl import plots
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.inputs import covariance_of, is_additive, null_design, prepare
from genestats.qtl.mapping.null import fit_null
from genestats.qtl.mapping.scanning import locus_terms
from genestats.stats.linear import column_basis
from genestats.stats.mixed.likelihood import Profile

_METHODS = {"gls": "least squares", "blup": "BLUP"}
_RANK_TOLERANCE = 1e-10
_FEW_CARRIERS = 5
_OUTLIER_ALPHA = 0.01


class FounderEffects(Estimate[pd.Series]):
    """The effect of each founder or genotype at one position.

    An additive effect is that of carrying the founder on both copies. A state that the data cannot
    separate from the others and the covariates is NaN.

    Attributes
    ----------
    marker_id, chrom, position_cm
        The position.
    carriers
        The expected number of individuals in each state.
    covariates
        The intercept and the covariates' coefficients.
    residuals
        Of the individuals used: the trait less the fitted effects and covariates.
    outliers
        Those whose residual a normal sample of this size would reach less than once in 100.
    n
        The individuals used.
    """

    marker_id: str
    chrom: str
    position_cm: float
    carriers: pd.Series
    covariates: pd.Series
    residuals: pd.Series
    outliers: list[str]
    n: int


class EffectCurves(Result):
    """The effects of `founder_effects` along a chromosome.

    Attributes
    ----------
    estimate, se
        Positions by states.
    positions
        A row per marker or grid point: chrom, position_cm and is_marker.
    method
        The estimator.
    """

    estimate: pd.DataFrame
    se: pd.DataFrame
    positions: pd.DataFrame
    method: str

    def to_frame(self) -> pd.DataFrame:
        """Return a row per position and state, with its estimate and se."""
        rows = pd.MultiIndex.from_product([self.estimate.index, self.estimate.columns])
        blocks = {"estimate": self.estimate, "se": self.se}
        return pd.DataFrame({name: b.to_numpy().ravel() for name, b in blocks.items()}, rows)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a curve for each state."""
        return plots.curves(self.positions, self.estimate, ax, f"effect ({self.method})")


@public
def founder_effects(
    probs: Probabilities,
    phenotype: Any,
    marker: str,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    method: str = "gls",
    centre: bool = True,
) -> FounderEffects:
    """Estimate each founder's effect on one trait at one position, in the model of `scan`.

    Intervals take the position as given. At a peak chosen for its height, effects are too large.

    Parameters
    ----------
    probs, covariates, kinship, model
        As in `scan`.
    phenotype
        One trait.
    marker
        A marker or grid point.
    method
        "gls" is least squares, generalised if there is a kinship. "blup" treats the effects as
        random with a variance fitted by REML, which shrinks those of rare founders most, and so
        can change their order. Its `se` is the prediction error.
    centre
        Report differences from the states' plain mean, which is then the intercept. Otherwise
        report each state's own mean, at covariates of zero.

    Returns
    -------
    FounderEffects
        The effect of each founder or genotype, with its error.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.

    Examples
    --------
    >>> from genestats.qtl import founder_probs, simulate
    >>> simulated = simulate("riself4", n=200, n_markers=200)
    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> trait = simulated.genetic_value("m1_020", [0, 0, 2, 0]) + noise
    >>> founder_effects(founder_probs(simulated.cross), trait, "m1_020").estimate.idxmax()
    'C'
    """
    additive = is_additive(probs, model)
    chrom, row = probs._locate(marker)
    fitter = _Fitter(probs, chrom, phenotype, covariates, kinship, additive, method, centre)
    estimate, se, others, residuals, df = fitter.at(row)
    carriers = pd.Series(fitter.values[row].sum(axis=1), fitter.states, name="carriers")
    findings = fitter.findings
    if len(few := carriers.index[(carriers > 0) & (carriers < _FEW_CARRIERS)]):
        message = f"Fewer than {_FEW_CARRIERS} individuals carry {listing(few)} at '{marker}'."
        findings += [notice("few_carriers", message, carriers=carriers[few])]
    if len(lost := fitter.states[np.isnan(estimate)]):
        message = f"At '{marker}' the data do not separate the effects of {listing(lost)}."
        findings += [notice("inseparable_states", message, "masked", states=lost)]
    z2 = df * residuals**2 / (residuals @ residuals)
    tails = special.fdtrc(1, df - 1, z2 * (df - 1) / np.maximum(df - z2, 1e-12))
    if outliers := list(fitter.ids[tails * len(tails) < _OUTLIER_ALPHA]):
        message = f"The trait is outlying in {listing(outliers)}, and errors are assumed normal."
        findings += [notice("outlying_trait", message, ids=outliers)]
    return FounderEffects(
        estimate=pd.Series(estimate, fitter.states, name="estimate"),
        se=pd.Series(se, fitter.states, name="se"),
        df=df,
        method=_METHODS[method],
        scale="difference from the mean of the states" if centre else "mean of the trait",
        marker_id=str(marker),
        chrom=chrom,
        position_cm=float(probs.positions.at[str(marker), "position_cm"]),
        carriers=carriers,
        covariates=pd.Series(others, fitter.terms, name="estimate"),
        residuals=pd.Series(residuals, fitter.ids, name="residual"),
        outliers=outliers,
        n=len(fitter.ids),
        findings=findings,
    )


@public
def effect_curves(
    probs: Probabilities,
    phenotype: Any,
    chrom: Any,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    method: str = "gls",
    centre: bool = True,
) -> EffectCurves:
    """Estimate the effects of `founder_effects` at every position of a chromosome.

    Returns
    -------
    EffectCurves
        The effects and their errors, positions by founders or genotypes.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.
    """
    additive, chrom = is_additive(probs, model), probs._name(chrom)
    fitter = _Fitter(probs, chrom, phenotype, covariates, kinship, additive, method, centre)
    positions = probs.select(chrom).positions
    fits = [fitter.at(row) for row in range(len(positions))]
    return EffectCurves(
        estimate=pd.DataFrame([fit[0] for fit in fits], positions.index, fitter.states),
        se=pd.DataFrame([fit[1] for fit in fits], positions.index, fitter.states),
        positions=positions,
        method=_METHODS[method],
        findings=fitter.findings,
    )


class _Fitter:
    """One trait on one chromosome, whitened under the model without a QTL."""

    def __init__(
        self,
        probs: Probabilities,
        chrom: str,
        phenotype: Any,
        covariates: Any,
        kinship: Any,
        additive: bool,
        method: str,
        centre: bool,
    ) -> None:
        self._shrink, self._centre = check_choice(method, _METHODS, "method") == "blup", centre
        inputs = prepare(probs.ids, phenotype, covariates, locus_terms(probs, additive))
        if len(inputs.status) > 1:
            raise InputError(f"phenotype must be one trait, not {listing(inputs.status.index)}.")
        group, chromosome = inputs.groups[0], probs._chromosomes[chrom]
        design = null_design(inputs.design, chromosome.model)
        null = fit_null(group, design, covariance_of(kinship, probs.ids, chrom))
        self._whitener = None if null.vectors is None else null.vectors * null.parts[0].weights
        self.values = chromosome.values(additive=additive)[:, :, group.rows]
        self.ids, self._trait = probs.ids[group.rows], group.values[:, 0]
        self._covariates = design[group.rows]
        self.states = pd.Index(probs.founders if additive else probs.states(chrom), name="state")
        self.terms, self.findings = inputs.design.columns, probs.findings + inputs.findings
        self.y, self._design = (
            self._whiten(group.values.T)[:, 0],
            self._whiten(design[group.rows].T),
        )

    def at(self, row: int) -> tuple[Array, Array, Array, Array, int]:
        """Return the states' estimates and errors, the covariates', the residuals and the df."""
        states, k = self._whiten(self.values[row]), len(self.states)
        present = self.values[row].any(axis=1)
        fit = self._predict if self._shrink else self._regress
        beta, root, undetermined, df = fit(states)
        # Rows of `wanted` weigh the coefficients: the states, the intercept, other covariates.
        wanted = np.eye(k + len(self.terms), len(beta))
        mean = np.r_[present / present.sum(), np.zeros(len(beta) - k)]
        if self._centre:
            wanted[:k] -= mean
            wanted[k] += mean
        else:
            wanted[:k, k], wanted[k] = 1, 0
        known = np.abs(wanted @ undetermined).max(axis=1, initial=0) < 1e-6
        known[:k] &= present
        estimate = np.where(known, wanted @ beta, np.nan)
        se = np.where(known, np.linalg.norm(wanted @ root, axis=1), np.nan)
        residuals = self._trait - beta[:k] @ self.values[row] - self._covariates @ beta[k:]
        return estimate[:k], se[:k], estimate[k:], residuals, df

    def _regress(self, states: Array) -> tuple[Array, Array, Array, int]:
        """Return coefficients, a root of their covariance, the directions left free, and the df.

        A covariate that the states explain, such as sex on the X, is left to the states.
        """
        k, design = states.shape[1], self._design.copy()
        spanned = column_basis(states)
        left = np.linalg.norm(design - spanned @ (spanned.T @ design), axis=0)
        absorbed = left <= 1e-8 * np.linalg.norm(design, axis=0)
        design[:, absorbed] = 0
        return self._solve(np.hstack([states, design]), self.y, k, absorbed)

    def _predict(self, states: Array) -> tuple[Array, Array, Array, int]:
        """Solve Henderson's equations, at the REML variance of the effects."""
        k, basis = states.shape[1], column_basis(self._design)
        residual = self.y - basis @ (basis.T @ self.y)
        vectors, values, _ = np.linalg.svd(states - basis @ (basis.T @ states), full_matrices=False)
        spectrum, rotated = np.zeros((2, max(len(self.y) - basis.shape[1], k + 1)))
        spectrum[:k], rotated[:k] = values**2, vectors.T @ residual
        rotated[k] = np.linalg.norm(residual - vectors @ rotated[:k])
        profile = Profile(spectrum, np.empty((len(spectrum), 0)), rotated[:, None], reml=True)
        share = max(profile.minimise()[0], 1e-12)
        prior = np.sqrt((1 - share) / share) * np.eye(k, k + self._design.shape[1])
        matrix = np.vstack([np.hstack([states, self._design]), prior])
        absorbed = np.zeros(self._design.shape[1], bool)
        return self._solve(matrix, np.r_[self.y, np.zeros(k)], k, absorbed)

    def _solve(
        self, matrix: Array, y: Array, k: int, absorbed: Array
    ) -> tuple[Array, Array, Array, int]:
        scale = np.linalg.norm(matrix, axis=0)
        scale[:k], scale[scale == 0] = scale[:k].max(), 1
        left, values, right = np.linalg.svd(matrix / scale, full_matrices=False)
        kept = values > _RANK_TOLERANCE * values[0]
        root = right[kept].T / values[kept] / scale[:, None]
        beta, df = root @ (left[:, kept].T @ y), len(y) - int(kept.sum())
        free = right[~kept].T / scale[:, None] * scale[0]
        free[k:][absorbed] = 0
        return beta, root * np.linalg.norm(y - matrix @ beta) / np.sqrt(df), free, df

    def _whiten(self, rows: Array) -> Array:
        return (rows if self._whitener is None else rows @ self._whitener).T
