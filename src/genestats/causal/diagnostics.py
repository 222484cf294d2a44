"""Whether the weights can be trusted: overlap, balance and effective sample size."""

import numpy as np
import pandas as pd
from scipy import special

from genestats.causal import plots
from genestats.core.checks import Array, counted, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result

_IMPOSSIBLE = 1e-8  # a fitted chance this small is separation, not an estimate
_RARE, _RARE_SHARE = 0.025, 0.02
_IMBALANCE, _IMBALANCE_ALPHA = 0.1, 0.05
_FEW, _FEW_SHARE = 30, 0.25
_CONTINUOUS = 10  # distinct values, past which a covariate's spread is compared too


class Balance(Result):
    """How alike the weights make the two arms.

    Attributes
    ----------
    differences
        By term, the difference between the arms' means in pooled, unweighted standard deviations,
        ``before`` and ``after`` the treatment weights. A row "(spread)" compares squared distances
        from the mean, which shows a propensity model that is too simple.
    effective_n
        By arm, Kish's effective number of assessed rows.
    propensity
        Each row's chance of treatment.
    weights
        Each row's treatment weight times its censoring weight; 0 if it was not assessed.
    """

    differences: pd.DataFrame
    effective_n: pd.Series
    propensity: pd.Series
    weights: pd.Series
    _treated: Array

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the standardised differences before and after weighting, largest on top."""
        return plots.balance(self, ax)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Draw the propensities of the treated above the axis, and of the controls below it."""
        return plots.overlap(self, ax)


def check_positivity(chance: Array, rows: pd.Index, problem: str, remedy: str) -> None:
    """Raise if some row has no chance of something that the estimand needs."""
    if (never := chance < _IMPOSSIBLE).any():
        raise EstimationError(
            f"{problem} in {counted(int(never.sum()), 'row')}, first '{rows[never.argmax()]}', so "
            f"no other row can stand in for them. {remedy}"
        )


def needed_chance(propensity: Array, population: str) -> Array:
    """Return each row's least chance of an arm that it must be comparable with."""
    if population == "overlap":
        return np.ones(len(propensity))
    return 1 - propensity if population == "treated" else np.minimum(propensity, 1 - propensity)


def find_poor_overlap(chance: Array, code: str, what: str, remedy: str) -> list[Finding]:
    """Report if more than a few rows have a small `chance`."""
    n = int((chance < _RARE).sum())
    if n <= _RARE_SHARE * len(chance):
        return []
    message = (
        f"{n:,} of {len(chance):,} rows have under a {_RARE:.1%} chance of {what} (least "
        f"{chance.min():.2g}), so the estimate leans on a few rows or on extrapolation. {remedy}"
    )
    return [notice(code, message, doubtful=True, n=n, least=chance.min())]


def balance(
    covariates: pd.DataFrame,
    treated: Array,
    labels: tuple[str, str],
    propensity: Array,
    weights: Array,
    censoring: Array,
    *,
    weighted: bool,
) -> Balance:
    """Compare the arms. Findings are made only if the estimator is `weighted`."""
    members = np.array([treated, 1 - treated])
    plain, after = _normalised(members), _normalised(members * weights)
    differences = {}
    for term, column in covariates.items():
        values = column.to_numpy()
        versions = {str(term): values}
        if "(" not in str(term) and len(np.unique(values[:2000])) > _CONTINUOUS:
            versions[f"{term} (spread)"] = (values - values.mean()) ** 2
        for name, x in versions.items():
            x = x - x.mean()
            variance = np.mean(plain @ x**2 - (plain @ x) ** 2)
            if variance > 1e-24 * np.abs(values).max() ** 2:
                differences[name] = (
                    np.subtract(*(np.stack([plain @ x, after @ x], 1))) / variance**0.5
                )
    table = pd.DataFrame.from_dict(differences, "index", float, columns=["before", "after"])
    final = members * weights * censoring
    effective = pd.Series(1 / (_normalised(final) ** 2).sum(axis=1), labels, name="effective_n")
    findings = []
    if weighted:
        findings = _find_imbalance(table["after"], float(np.sqrt((after**2).sum())))
        findings += _find_few(effective, np.count_nonzero(final, axis=1))
    return Balance(
        differences=table.rename_axis("term"),
        effective_n=effective,
        propensity=pd.Series(propensity, covariates.index, name="propensity"),
        weights=pd.Series(weights * censoring, covariates.index, name="weight"),
        findings=Findings(findings),
        _treated=treated,
    )


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(axis=1, keepdims=True)


def _find_imbalance(after: pd.Series, chance_sd: float) -> list[Finding]:
    """Report differences that are large, and larger than randomisation would leave."""
    by_chance = special.ndtri(1 - _IMBALANCE_ALPHA / (2 * max(len(after), 1))) * chance_sd
    large = after[after.abs() > max(_IMBALANCE, by_chance)]
    if not len(large):
        return []
    message = (
        f"After weighting, the arms still differ in {listing(large.index)}, by up to "
        f"{large.abs().max():.2f} standard deviations. Add curvature or interactions to the "
        "covariates, or use population='overlap'."
    )
    return [notice("imbalance", message, doubtful=True, differences=large)]


def _find_few(effective: pd.Series, n: Array) -> list[Finding]:
    findings = []
    for (arm, size), rows in zip(effective.items(), n, strict=True):
        if size < max(_FEW, _FEW_SHARE * rows):
            message = (
                f"The {rows:,} assessed rows of arm '{arm}' weigh as much as {size:.0f} equal "
                "ones, so the interval may be too narrow."
            )
            evidence = {"arm": arm, "n": rows, "effective_n": size}
            findings.append(notice("small_effective_n", message, doubtful=True, **evidence))
    return findings
