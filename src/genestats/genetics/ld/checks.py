"""Whether an LD matrix is a correlation matrix, and whether it fits the z-scores."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, counted, listing
from genestats.core.findings import notice
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, literal
from genestats.core.results import Detection
from genestats.genetics.ld.data import (
    LDMatrix,
)
from genestats.genetics.ld.locus import Locus, as_locus
from genestats.genetics.ld.read import LDSource, as_ld
from genestats.genetics.sumstats.read import Statistics
from genestats.stats.mixtures import best_weights
from genestats.stats.search import minimum

_MAX_FLIPS = 50
_CLEAR_GAIN = 5.0
_FLIP_EVIDENCE, _FLIP_Z = 2.0, 2.0
_NOTABLE_MISMATCH = 0.1


class LDMismatch(Detection):
    """How well z-scores fit an LD matrix.

    Attributes
    ----------
    mismatch
        The share s of the z-scores' covariance, (1 - s) R + s I, that LD does not explain.
        Strong signals inflate it; the finding ``ld_poor_fit`` allows for them.
    table
        By variant: ``z``, its ``expected`` value and ``variance`` given the others, the
        standardised ``residual``, the ``log_likelihood_ratio`` for a reversed sign, ``flagged``.
    """

    mismatch: float
    table: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each z-score against what the others predict."""
        ax, table = axes(ax), self.table
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        ax.scatter(table["expected"], table["z"], s=14, c=np.where(table["flagged"], ORANGE, BLUE))
        for name, row in table[table["flagged"]].head(8).iterrows():
            place = (row["expected"], row["z"])
            ax.annotate(literal(name), place, xytext=(4, 4), textcoords="offset points")
        ax.set(xlabel="z expected from the other variants", ylabel="z")
        return ax


@public
def find_ld_mismatch(
    stats: Statistics | Array | pd.Series,
    ld: LDSource | Array,
    *,
    n: float | None = None,
    trait: str | None = None,
    palindromic: str = "same_strand",
) -> LDMismatch:
    """Find the variants whose z-score is at odds with the LD.

    The table predicts each z-score from all the others, under z ~ N(0, (1 - s) R + s I) with s
    fitted, and models the residuals as a scale mixture of normals (Zou, Carbonetto, Wang and
    Stephens 2022). Strong signals pass for mismatch in that model, so the flags come from one with
    a further term t R R for true effects. There, signs whose reversal gains over 5 + log(p) in log
    likelihood are flagged and reversed one at a time. Then any variant is flagged whose reversal
    gains over 2 under the mixture. Only |z| > 2 counts. The calibration page gives the false-alarm
    rate.

    Parameters
    ----------
    stats, ld
        Summary statistics and LD with their alleles, or aligned z-scores and a matrix.
    n
        The number of people, if the statistics do not have it.
    trait
        The trait, in a table of several.
    palindromic
        See `align_variants`.

    Returns
    -------
    LDMismatch
        Each variant's expected z-score, and those whose sign looks reversed.

    References
    ----------
    Zou, Carbonetto, Wang and Stephens (2022). PLoS Genetics 18, e1010299.

    Examples
    --------
    >>> r = 0.9 ** np.abs(np.subtract.outer(range(9), range(9)))
    >>> find_ld_mismatch(8 * r[4] * [1, 1, -1, 1, 1, 1, 1, 1, 1], r).flagged.tolist()
    [2]
    """
    return mismatch_of(as_locus(stats, ld, n, trait, palindromic))


def mismatch_of(locus: Locus) -> LDMismatch:
    """Run `find_ld_mismatch` on z-scores and LD that are already aligned."""
    values, vectors = linalg.eigh(locus.r, driver="evd")
    values = np.where(values < 1e-8, 0.0, values)
    z, reversed_ = locus.shrunk_z, np.zeros(len(values), bool)
    given, mended = _without_signal(z, values, vectors), _with_signal(z, values, vectors)
    for _ in range(_MAX_FLIPS):
        gains = (mended.residual**2 - mended.if_reversed**2) * (np.abs(z) > _FLIP_Z)
        if gains.max() <= 0:
            break
        one = np.arange(len(z)) == gains.argmax()
        trial = _with_signal(np.where(one, -mended.z, mended.z), values, vectors)
        if trial.loglik - mended.loglik < _CLEAR_GAIN + np.log(len(z)):
            break
        mended, reversed_ = trial, reversed_ ^ one
    flagged = reversed_ | (mended.evidence > _FLIP_EVIDENCE) & (np.abs(z) > _FLIP_Z)
    columns = {name: getattr(given, name) for name in ("z", "expected", "variance", "residual")}
    columns |= {"log_likelihood_ratio": given.evidence, "flagged": flagged}
    table, s = pd.DataFrame(columns, locus.variants.index), mended.mismatch
    findings, ids = locus.findings, table.index[flagged]
    if len(ids):
        message = f"The z-score of {listing(ids)} fits the LD much better with its sign reversed."
        findings += [notice("ld_mismatch", message, doubtful=True, variants=ids)]
    if s > _NOTABLE_MISMATCH and (
        mended.loglik - _with_signal(mended.z, values, vectors, 0.01).loglik > _CLEAR_GAIN
    ):
        message = (
            f"LD leaves {s:.0%} of the z-scores' covariance unexplained. It may come from "
            "another population or a small panel, or count other alleles."
        )
        findings += [notice("ld_poor_fit", message, doubtful=True, mismatch=s)]
    return LDMismatch(mismatch=given.mismatch, table=table, findings=findings)


class _Prediction:
    """Each z-score given the others, under a covariance with these eigenvectors and variances."""

    def __init__(self, z: Array, vectors: Array, variances: Array, mismatch: float) -> None:
        projected = vectors.T @ z
        self.z, self.mismatch, self.loglik = z, mismatch, -_deviance(variances, projected) / 2
        self.variance = 1 / (vectors**2 @ (1 / variances))
        self.expected = z - self.variance * (vectors @ (projected / variances))
        self.residual = (z - self.expected) / np.sqrt(self.variance)
        self.if_reversed = (z + self.expected) / np.sqrt(self.variance)

    @cached_property
    def evidence(self) -> Array:
        return _log_density_ratio(self.if_reversed, self.residual)


def _deviance(variances: Array, projected: Array) -> float:
    return np.sum(np.log(variances) + projected**2 / variances)


def _without_signal(z: Array, values: Array, vectors: Array) -> _Prediction:
    """Fit the covariance (1 - s) R + s I."""
    projected = vectors.T @ z
    s = minimum(lambda s: _deviance((1 - s) * values + s, projected), (0, 1))
    return _Prediction(z, vectors, (1 - s) * values + s, float(s))


def _with_signal(z: Array, values: Array, vectors: Array, largest: float = 1.0) -> _Prediction:
    """Fit (1 - s) R + s I + t R R, where t is for true effects, with s up to a limit."""
    from scipy.optimize import minimize

    projected = vectors.T @ z

    def variances(logs: Array) -> Array:
        s, t = np.exp(logs)
        return (1 - s) * values + s + t * values**2

    def cost(logs: Array) -> tuple[float, Array]:
        variance = variances(logs)
        slope = (1 - projected**2 / variance) / variance
        gradient = np.exp(logs) * [slope @ (1 - values), slope @ values**2]
        return _deviance(variance, projected), gradient

    start = np.log([largest / 10, (1 + z @ z) / (values @ values)])
    logs = minimize(cost, start, jac=True, bounds=[(-12, np.log(largest)), (-20, 20)]).x
    return _Prediction(z, vectors, variances(logs), float(np.exp(logs[0])))


def _log_density_ratio(other: Array, residual: Array) -> Array:
    """Fit a zero-mean normal scale mixture to `residual`, and compare two log densities."""
    largest = max(2 * np.abs(residual).max(), 2.0)
    scales = largest / 1.05 ** np.arange(np.ceil(np.log(largest / 0.8) / np.log(1.05)) + 1)

    def log_densities(x: Array) -> Array:
        return -0.5 * (x[:, None] / scales) ** 2 - np.log(scales)

    own = log_densities(residual)
    log_shares = np.log(best_weights(np.exp(own - own.max(axis=1, keepdims=True))) + 1e-15)
    mixed = [special.logsumexp(d + log_shares, axis=1) for d in (log_densities(other), own)]
    return mixed[0] - mixed[1]


@public
def repair_ld(ld: LDMatrix, *, shrinkage: float | None = None) -> LDMatrix:
    """Make LD positive semidefinite, by setting its negative eigenvalues to zero.

    The diagonal is then scaled back to 1. With `shrinkage` s, the result is (1 - s) R + s I, which
    is also invertible.

    Returns
    -------
    LDMatrix
        The repaired matrix, with a finding for each change.
    """
    ld = as_ld(ld)
    values, vectors = linalg.eigh(ld.r)
    r, findings = ld.r, ld.findings
    if values[0] < -1e-10:
        root = vectors * np.sqrt(np.maximum(values, 0))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        r = root @ root.T
        change, n = np.abs(r - ld.r).max(), int((values < -1e-10).sum())
        message = (
            f"Set {counted(n, 'negative eigenvalue')} of the LD to zero (the smallest was "
            f"{values[0]:.3g}), which changed no correlation by more than {change:.2g}."
        )
        evidence = {"n": n, "smallest": values[0], "largest_change": change}
        findings += [notice("ld_not_semidefinite", message, "adjusted", **evidence)]
    if shrinkage is not None:
        r = (1 - check_level(shrinkage, "shrinkage")) * r + shrinkage * np.eye(len(r))
        message = f"Shrank every correlation of the LD towards zero by {shrinkage:.2%}."
        findings += [notice("ld_shrunk", message, "adjusted", shrinkage=shrinkage)]
    return replace(ld, r=r, findings=findings)
