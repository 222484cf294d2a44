"""Prevalence from an imperfect test."""

from functools import partial
from typing import Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import Limits, Wald
from genestats.core.results import Estimate
from genestats.stats.binomial import METHODS, binomial_interval
from genestats.stats.misclassification.error_rates import rate_and_size

Rates = tuple[tuple[float, int | None], ...]
"""The shares of positives among the tested, the affected and the others, each with its size."""


class Prevalence(Estimate[float]):
    """A prevalence corrected for misclassification. It has no p-value.

    Attributes
    ----------
    apparent
        The share that tested positive.
    """

    apparent: float


@public
def rogan_gladen(
    positives: int,
    n: int,
    *,
    sensitivity: float | tuple[int, int],
    specificity: float | tuple[int, int],
    method: str = "wilson",
    clip: bool = True,
) -> Prevalence:
    """Correct the share of positive tests for false calls and misses (Rogan and Gladen 1978).

    The estimate is ``(apparent + specificity - 1) / (sensitivity + specificity - 1)``. With known
    rates, the interval is the binomial one passed through that formula. With rates from controls,
    it also carries their margins (Zou and Donner 2008), and `se` is the delta method's.

    Parameters
    ----------
    positives, n
        The positive tests, and all tests.
    sensitivity, specificity
        Known probabilities, or counts ``(right, controls)``.
    method
        The binomial interval: "wilson", "clopper-pearson", "blaker", "sterne" or "wald".
    clip
        Hold the estimate and the limits within 0 to 1.

    Returns
    -------
    Prevalence
        The corrected prevalence, with an interval that includes the rates' errors.

    References
    ----------
    Rogan and Gladen (1978). American Journal of Epidemiology 107, 71.
    Zou and Donner (2008). Statistics in Medicine 27, 1693.

    Examples
    --------
    >>> fit = rogan_gladen(20, 120, sensitivity=0.9, specificity=0.99)
    >>> round(fit.estimate, 3), [round(limit, 3) for limit in fit.conf_int()]
    (0.176, [0.113, 0.262])
    """
    check_choice(method, METHODS, "method")
    q, tested = rate_and_size((positives, n), "(positives, n)")
    s, n_s = rate_and_size(sensitivity, "sensitivity")
    right, n_f = rate_and_size(specificity, "specificity")
    f = 1 - right
    if s - f < 1e-12:
        raise InputError(
            f"The test is no better than chance: sensitivity {s:.3g} and specificity {right:.3g} "
            "must add to more than 1. Check that specificity is not the false-positive rate."
        )
    raw, rates = (q - f) / (s - f), ((q, tested), (s, n_s), (f, n_f))
    p = float(np.clip(raw, 0, 1))
    terms = zip(rates, (1, p, 1 - p), strict=True)
    variance = sum(weight**2 * rate * (1 - rate) / size for (rate, size), weight in terms if size)
    findings = []
    if abs(p - raw) > 1e-12:
        message = (
            f"{q:.3g} tested positive, outside the {f:.3g} to {s:.3g} that this test gives at any "
            f"prevalence, so the formula gives {raw:.3g}. The error rates may not fit these people."
        )
        action: Any = "adjusted" if clip else "nothing"
        findings.append(notice("prevalence_at_boundary", message, action, doubtful=True, raw=raw))
    return Prevalence(
        estimate=p if clip else raw,
        se=float(np.sqrt(variance) / (s - f)),
        pvalue=np.nan,
        apparent=q,
        method=f"Rogan-Gladen, {method} interval",
        scale="probability",
        findings=Findings(findings),
        _interval=partial(_limits, rates, method, clip),
    )


def _limits(rates: Rates, method: str, clip: bool, fit: Prevalence, level: float) -> Limits:
    if method == "wald":
        q, s, f = (rate for rate, _ in rates)
        limits = np.add(Wald()(fit, level), (q - f) / (s - f) - fit.estimate)
    else:
        limits = np.array([_limit(rates, method, level, side) for side in (-1, 1)])
    return tuple(np.clip(limits, 0, 1) if clip else limits)


def _limit(rates: Rates, method: str, level: float, side: int) -> float:
    """Find where q - p s - (1 - p) f equals its margin, pooled from the three rates' own."""
    q, s, f = (rate for rate, _ in rates)
    a, b, c = (
        (binomial_interval(round(rate * n), n, level, method)[upper] - rate) ** 2 if n else 0.0
        for (rate, n), upper in zip(rates, (side > 0, side < 0, side < 0), strict=True)
    )
    square, linear, constant = (s - f) ** 2 - b - c, (q - f) * (s - f) - c, (q - f) ** 2 - a - c
    if square <= 0:  # the controls do not show that the test beats chance
        return side * np.inf
    return (linear + side * np.sqrt(max(linear**2 - square * constant, 0))) / square
