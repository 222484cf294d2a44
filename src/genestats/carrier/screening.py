"""A person's risk after a negative screen, and a couple's risk of an affected child."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.plots import plot_residual
from genestats.carrier.rates import Rate, Sampler, as_rate, one_in
from genestats.core.arguments import public
from genestats.core.checks import Seed, check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings
from genestats.core.plotting import Axes, forest
from genestats.stats.misclassification.by_class import ClassPrevalence
from genestats.stats.sampled import SampledEstimate

INHERITANCE = ("recessive", "x-linked")
_SHARE_TOLERANCE = 0.011


class Risk(SampledEstimate):
    """A probability, which prints also as "1 in N".

    It has a credible interval if any input was counts; otherwise `se` and the limits are NaN.

    Attributes
    ----------
    prior
        The probability before the test, where there was one.
    """

    prior: float = np.nan
    scale: str = "probability"

    @property
    def one_in(self) -> float:
        """The N of "1 in N"."""
        return 1 / self.estimate if self.estimate else np.inf

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return one row: prior, estimate, se, lower, upper and risk, the text "1 in N"."""
        frame = super().to_frame(level).drop(columns="pvalue")
        frame.insert(0, "prior", self.prior)
        return frame.assign(risk=one_in(self.estimate))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the prior against the residual risk, or without a prior the risk alone."""
        if np.isnan(self.prior):
            return forest(self.to_frame(), ax, label=self.method)
        return plot_residual(self.to_frame(), ax)

    def _describe(self) -> str:
        text = f"Risk ({self.method}): {self.estimate:.4g}, or {one_in(self.estimate)}"
        if self.draws is None:
            return text
        lower, upper = self.conf_int()
        odds = f"{one_in(lower)} to {one_in(upper)}"
        return f"{text}\n95% credible interval: {lower:.3g} to {upper:.3g}, or {odds}"


@public
def residual_risk(
    prior: Any,
    detection_rate: Any = None,
    *,
    false_positive_rate: Any = 0.0,
    ancestry: Mapping[str, Any] | None = None,
    n_draws: int = 10_000,
    rng: Seed = 0,
) -> Risk:
    """Return the chance that someone whose screen was negative is a carrier.

    By Bayes' rule it is ``M / (M + (1 - sum(p)) (1 - sum(f)))``, where ``M = sum(p (1 - d))`` is
    the share of people who are missed carriers. Each rate is a probability (``0.04``, ``"4%"``,
    ``"1 in 25"``), counts (``(12, 300)``, ``"12 of 300"``) or an earlier `Risk`. Counts get
    Jeffreys' prior, so 50 detected of 50 still leaves a risk; the estimate is the posterior
    probability with the rates integrated out.

    Parameters
    ----------
    prior
        The carrier frequency, or a mapping with that of each exclusive class. A result of
        `genestats.stats.class_prevalence` brings its own calibration and takes no other rate.
    detection_rate
        The share of carriers that the screen finds: one rate, or a mapping like `prior`.
    false_positive_rate
        The share of non-carriers that it calls: in all, or a mapping like `prior`.
    ancestry
        For mixed ancestry, the share of each. The mappings are then by ancestry, not by class.

    Returns
    -------
    Risk
        The residual risk, with a credible interval if any rate came as counts.

    References
    ----------
    Ogino and Wilson (2004). Journal of Molecular Diagnostics 6, 1.

    Examples
    --------
    >>> residual_risk(prior="1 in 25", detection_rate="90%")
    Risk (carrier after a negative screen): 0.004149, or 1 in 241
    >>> priors, found = {"EUR": "1 in 25", "AFR": "1 in 61"}, {"EUR": 0.9, "AFR": 0.7}
    >>> round(residual_risk(priors, found, ancestry={"EUR": 0.25, "AFR": 0.75}).one_in)
    210
    """
    method = "carrier after a negative screen"
    if isinstance(prior, ClassPrevalence):
        if detection_rate is not None or false_positive_rate or ancestry is not None:
            raise InputError("This prior has its own calibration: give no other rate or ancestry.")
        risk = prior.among_negatives
        about: dict[str, Any] = {"prior": prior.estimate, "findings": prior.findings}
        return Risk(estimate=risk.estimate, method=method, _draws=risk.draws, **about)
    if detection_rate is None:
        raise InputError("detection_rate is missing: give the share of carriers that are found.")
    sampler = Sampler(n_draws, rng)
    keys = list(prior.keys()) if _is_mapping(prior) else ["all"]
    shares = np.ones(len(keys))
    if ancestry is not None:
        keys, shares = _ancestry_shares(ancestry, keys)
    by_class = ancestry is None
    p = _rates(prior, keys, "prior", only=by_class)
    d = _rates(detection_rate, keys, "detection_rate", only=by_class)
    f = _rates(false_positive_rate, keys, "false_positive_rate", only=by_class)
    f_shares = shares if _is_mapping(false_positive_rate) else shares / shares.sum()

    def combine(p: Any, d: Any, f: Any) -> tuple[Any, Any]:
        carriers = sum(w * x for w, x in zip(shares, p, strict=True))
        missed = sum(w * x * (1 - y) for w, x, y in zip(shares, p, d, strict=True))
        false = sum(w * x for w, x in zip(f_shares, f, strict=True))
        return missed, missed + np.maximum(1 - carriers, 0) * np.maximum(1 - false, 0)

    means = [np.array([rate.mean for rate in rates]) for rates in (p, d, f)]
    drawn = [
        [sampler.draw(rate, name) for rate in rates]
        for name, rates in (("prior", p), ("detection", d), ("false", f))
    ]
    if by_class and len(p) > 1 and p[0].n and len({rate.n for rate in p}) == 1:
        found = np.array([rate.successes for rate in p])  # one sample, sorted into classes
        counts = np.r_[found + 0.5 / len(p), max(p[0].n - found.sum(), 0) + 0.5]
        means[0], drawn[0] = counts[:-1] / (p[0].n + 1), list(sampler.shares(counts, "prior")[:-1])
    missed, negative = combine(*means)
    _check_screen(shares @ means[0], missed, negative, f_shares @ means[2])
    uncertain = any(rate.uncertain for rate in (*p, *d, *f))
    return Risk(
        estimate=float(missed / negative),
        prior=float(shares @ means[0]),
        method=method,
        findings=getattr(prior, "findings", Findings()),
        _draws=np.divide(*combine(*drawn)) if uncertain else None,
    )


@public
def couple_risk(
    mother: Any,
    father: Any = None,
    *,
    inheritance: str = "recessive",
    n_draws: int = 10_000,
    rng: Seed = 0,
) -> Risk:
    """Return the chance that a pregnancy of two unrelated, unaffected parents is affected.

    That is ``mother * father / 4`` for a recessive condition, and ``mother / 4``, half the risk
    for a son, for an X-linked one. For related parents or new mutation, use `pedigree_risk`.

    Parameters
    ----------
    mother, father
        The chance that each is a carrier, in any form that `residual_risk` takes; 1 for a known
        carrier. Risks from the same counts and seed share their uncertainty.
    inheritance
        "recessive", or "x-linked", which takes no father.

    Returns
    -------
    Risk
        The chance of an affected child.

    References
    ----------
    Ogino and Wilson (2004). Journal of Molecular Diagnostics 6, 1.

    Examples
    --------
    >>> couple_risk(1, residual_risk(prior=1 / 25, detection_rate=0.906))
    Risk (affected child, recessive): 0.0009753, or 1 in 1,025
    """
    check_choice(inheritance, INHERITANCE, "inheritance")
    if (father is None) != (inheritance == "x-linked"):
        raise InputError(
            "A recessive condition needs the carrier risk of both parents, and an X-linked one "
            "that of the mother alone."
        )
    given = [mother] if father is None else [mother, father]
    rates = [as_rate(value, name) for value, name in zip(given, ("mother", "father"), strict=False)]
    lengths = {len(rate.draws) for rate in rates if rate.draws is not None}
    sampler = Sampler(lengths.pop() if len(lengths) == 1 else n_draws, rng)
    draws: Any = 0.25
    for rate in rates:
        draws = draws * sampler.draw(rate, "prior")
    return Risk(
        estimate=float(np.prod([rate.mean for rate in rates]) / 4),
        method=f"affected child, {inheritance}",
        findings=Findings(finding for value in given for finding in getattr(value, "findings", ())),
        _draws=draws if np.ndim(draws) else None,
    )


def _is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping | pd.Series)


def _rates(value: Any, keys: list[str], name: str, *, only: bool) -> list[Rate]:
    """Return a rate for each key. With `only`, a mapping may have no further keys."""
    if not _is_mapping(value):
        return [as_rate(value, name)] * len(keys)
    if only and (stray := set(value.keys()) - set(keys)):
        raise InputError(f"{name} has {listing(sorted(stray))}, which prior lacks.")
    if name != "false_positive_rate" and (absent := [key for key in keys if key not in value]):
        raise InputError(f"{name} has no entry for {listing(absent)}.")
    return [as_rate(value.get(key, 0.0), f"{name} of '{key}'") for key in keys]


def _ancestry_shares(ancestry: Mapping[str, Any], known: list[str]) -> tuple[list[str], Any]:
    if not _is_mapping(ancestry) or not set(ancestry.keys()) <= set(known):
        raise InputError(f"ancestry must map keys of prior ({listing(known)}) to their shares.")
    shares = np.array([as_rate(v, f"The share of '{k}'").mean for k, v in ancestry.items()])
    if abs(shares.sum() - 1) > _SHARE_TOLERANCE:
        raise InputError(f"The shares of ancestry add to {shares.sum():.3g}: they must add to 1.")
    return list(ancestry.keys()), shares / shares.sum()


def _check_screen(carriers: float, missed: float, negative: float, false: float) -> None:
    if carriers > 1 + 1e-9:
        raise InputError(
            f"The classes' priors add to {carriers:.3g}, but classes are exclusive. "
            "If they are ancestries, give ancestry= as well."
        )
    if false > 0 and carriers > 0 and 1 - missed / carriers <= false + 1e-12:
        raise InputError(
            f"The test is no better than chance: it calls {1 - missed / carriers:.3g} of carriers "
            f"and {false:.3g} of others. Check that false_positive_rate is not the specificity."
        )
    if negative <= 0:
        raise InputError("Nobody tests negative at these rates, so there is no residual risk.")
