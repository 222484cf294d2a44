"""Whether the effects, standard errors and p-values of a table tell one story."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, counted, listing
from genestats.core.findings import Findings, notice
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes
from genestats.core.results import Detection
from genestats.genetics.sumstats.data import SummaryStats
from genestats.stats.tails import z_from_neg_log10

_RELATIVE_SLACK, _ABSOLUTE_SLACK = 0.15, 0.3
_STRONG_Z = 3.0
_CAUSES = {
    "variance": "They agree if se is a variance.",
    "odds_ratio": "They agree if beta is an odds ratio.",
    "unknown": "One of the three columns is wrong there, or the effects were altered.",
}


class PvalueMismatch(Detection):
    """Where beta / se disagrees with the p-value.

    Attributes
    ----------
    table
        For each row of the statistics: ``variant_id``, ``z`` (the size of beta / se),
        ``z_from_pvalue`` and ``flagged``.
    cause
        "variance" or "odds_ratio" if that reading removes the disagreement, "unknown" if neither
        does, and None if nothing is flagged.
    """

    table: pd.DataFrame
    cause: str | None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the two z-scores against each other."""
        ax = axes(ax)
        colours = np.where(self.table["flagged"], ORANGE, BLUE)
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        ax.scatter(self.table["z_from_pvalue"], self.table["z"], s=14, c=colours)
        ax.set(xlabel="|z| from the p-value", ylabel="|beta / se|")
        return ax

    def _flagged(self) -> Any:
        return self.table["variant_id"][self.table["flagged"]]


@public
def find_pvalue_mismatch(stats: SummaryStats, *, name: str = "The statistics") -> PvalueMismatch:
    """Find the variants whose beta, se and p-value disagree.

    A variant is flagged if the z-score of its p-value is off by more than 15% plus 0.3, after
    allowing for the rounding of beta and se and for a t test on half of ``n``. A Wald test is
    therefore never flagged. Score and saddlepoint tests of rare variants can be.

    Parameters
    ----------
    stats
        The summary statistics.
    name
        What to call them in the finding.

    Returns
    -------
    PvalueMismatch
        The variants that disagree, and the likely cause.

    Examples
    --------
    >>> table = pd.DataFrame({"variant_id": ["a"], "beta": 0.512, "se": 0.0101, "pvalue": 4e-7})
    >>> find_pvalue_mismatch(SummaryStats(table=table)).cause
    'variance'
    """
    table = stats.table
    beta, se, reported, n = _numbers(table)
    with np.errstate(all="ignore"):
        flagged = _disagree(beta, se, reported, n)
        if stats.scale == "log rate":  # a strong effect on counts shrinks the score's z
            flagged &= (reported < _STRONG_Z) | (reported > np.abs(beta / se))
        readings = {"variance": (beta, np.sqrt(se)), "odds_ratio": (np.log(beta), se)}
        cause = "unknown" if flagged.any() else None
        for reading, (b, s) in readings.items():
            usable = np.isfinite(b[flagged]).all() and flagged.mean() > 0.3 if cause else False
            if usable and _disagree(b, s, reported, n).sum() <= 0.05 * flagged.sum():
                cause = reading
        z = np.abs(beta / se)
    ids, findings = table["variant_id"], Findings()
    if cause:
        message = (
            f"{name}: beta / se disagrees with the p-value at {counted(flagged.sum(), 'variant')} "
            f"of {len(z):,} ({listing(ids[flagged], 3)}). {_CAUSES[cause]}"
        )
        evidence = {"n": flagged.sum(), "cause": cause, "variants": ids[flagged].tolist()[:20]}
        findings += [notice("pvalue_mismatch", message, doubtful=True, **evidence)]
    frame = pd.DataFrame({"variant_id": ids, "z": z, "z_from_pvalue": reported, "flagged": flagged})
    return PvalueMismatch(table=frame, cause=cause, findings=findings)


@public
def repair_pvalue_mismatch(stats: SummaryStats, mismatch: PvalueMismatch) -> SummaryStats:
    """Act on `find_pvalue_mismatch`: convert variances or odds ratios, or drop the flagged rows.

    Returns
    -------
    SummaryStats
        The repaired statistics.
    """
    table, scale = stats.table, stats.scale
    if mismatch.cause is None:
        return stats
    if mismatch.cause == "variance":
        table = table.assign(se=np.sqrt(table["se"].where(table["se"] >= 0)))
        finding = notice("se_was_variance", "Took the square root of se.", "converted")
    elif mismatch.cause == "odds_ratio":
        table, scale = table.assign(beta=np.log(table["beta"].where(table["beta"] > 0))), "log odds"
        finding = notice("beta_was_odds_ratio", "Took the logarithm of beta.", "converted")
    else:
        flagged = mismatch.table["flagged"].to_numpy()
        table = table[~flagged]
        message = f"Dropped {counted(flagged.sum(), 'variant')} whose beta, se and p disagree."
        finding = notice("pvalue_mismatch_dropped", message, "dropped", n=flagged.sum())
    findings = stats.findings + mismatch.findings + [finding]
    return replace(stats, table=table, scale=scale, findings=findings)


def disagreements(table: pd.DataFrame) -> Array:
    """Mark the rows that `find_pvalue_mismatch` would flag."""
    with np.errstate(all="ignore"):
        return _disagree(*_numbers(table))


def _numbers(table: pd.DataFrame) -> tuple[Array, Array, Array, Array]:
    """Return beta, se, the z-score of the p-value, and the sample size."""
    n = table["n"].to_numpy(float, na_value=np.nan) if "n" in table else np.full(len(table), np.nan)
    reported = z_from_neg_log10(table["neg_log10_pvalue"].to_numpy(float))
    return table["beta"].to_numpy(), table["se"].to_numpy(), reported, n


def _disagree(beta: Array, se: Array, reported: Array, n: Array) -> Array:
    beta_error, se_error = _rounding(beta), _rounding(se)
    high = (np.abs(beta) + beta_error) / np.maximum(se - se_error, se / 2)
    low = np.maximum(np.abs(beta) - beta_error, 0) / (se + se_error)
    df = np.where(n > 4, n / 2, 1e12)
    low = np.sqrt((df - 0.5) * np.log1p(low**2 / df))  # a t statistic on the normal scale
    floor = -special.ndtri(np.finfo(float).tiny)  # many programs cap p-values near here
    capped = (reported > 0.98 * floor) & (reported < 1.03 * floor)
    too_small = (reported < low * (1 - _RELATIVE_SLACK) - _ABSOLUTE_SLACK) & ~capped
    too_large = (reported > high * (1 + _RELATIVE_SLACK) + _ABSOLUTE_SLACK) & np.isfinite(reported)
    return (too_small | too_large) & (se > 0)


def _rounding(values: Array) -> float:
    """Return half of the last decimal place in use."""
    values = values[np.isfinite(values)][:1000]
    places = (d for d in range(2, 7) if np.allclose(values.round(d), values, rtol=0, atol=1e-12))
    return 0.5 * 10.0 ** -next(places, 16)
