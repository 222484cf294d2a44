"""The default estimator: look at the instruments, and choose what is valid for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, counted
from genestats.core.errors import GenestatsError
from genestats.core.findings import Findings, notice, quietly, repeated
from genestats.core.intervals import Limits
from genestats.genetics.ld.clumping import independent
from genestats.mr.assumptions import NEIGHBOURS_BP, count_neighbours, places_of
from genestats.mr.data import MRData
from genestats.mr.estimators import constrained
from genestats.mr.estimators.likelihood import max_likelihood, pc_gmm
from genestats.mr.estimators.linear import egger, ivw
from genestats.mr.estimators.plurality import weighted_mode
from genestats.mr.estimators.results import MRFit
from genestats.mr.estimators.strength import WEAK_F
from genestats.mr.estimators.weak import confidence_sets
from genestats.mr.instruments import correct_winners_curse, is_independent
from genestats.mr.overlap import adjust_for_overlap, find_overlap

_HETEROGENEITY = 0.05
_PEOPLE_PER_VARIANT = 10
_LEAST_EIGENVALUE = 0.02
_MOST_FOR_SETS = 200
_MANY = 20


@public
def fit(data: MRData, *, rng: Seed = 0) -> MRFit:
    """Estimate the effects by the method that the data support, and say why.

    - Neighbours without LD: only the lead variant of each locus is used.
    - Many null variants: the traits are tested for shared participants, and adjusted.
    - Independent variants that only just passed their threshold: the winner's curse is undone.
    - Close LD, or a small panel: `pc_gmm`. Otherwise `max_likelihood`.
    - Weak instruments: the interval is the conditional likelihood-ratio set.
    - Instruments that disagree: `constrained_ml` if a few direct effects explain that, and
      otherwise a fit with overdispersion, or the mode if the pleiotropy has a direction.

    Returns
    -------
    MRFit
        Its ``method`` is the estimator, and the finding ``method_chosen`` gives the reasons.

    Examples
    --------
    >>> from genestats.mr import simulate
    >>> fit(simulate(effects=[0.3], n_pleiotropic=2, pleiotropy_z=15, rng=3)).method
    'constrained maximum likelihood'
    """
    reasons: list[str] = []
    with quietly():
        result = _estimate(
            with_overlap(_leads(data) if count_neighbours(data) else data), reasons, rng
        )
    own = (each for each in result.findings if each not in data.findings)
    message = f"Chose {result.method}: {'; '.join(reasons)}."
    chosen = notice("method_chosen", message, "inferred", method=result.method)
    return replace(result, findings=data.findings + repeated(own) + [chosen])


def with_overlap(data: MRData) -> MRData:
    """Adjust for shared participants, if there are enough null variants to show them."""
    if data.overlap.any() or len(data) < 100 or np.median(data.neg_log10_pvalue_x) > 1:
        return data
    try:
        overlap = find_overlap(data)
    except GenestatsError:  # too few null variants, or LD that cannot be inverted
        return data
    return adjust_for_overlap(data, overlap) if overlap.found else data


def _leads(data: MRData) -> MRData:
    (chroms, positions), free, kept = places_of(data), np.ones(len(data), bool), []
    for at in np.lexsort([positions, -data.neg_log10_pvalue_x.max(axis=1)]):
        if free[at]:
            kept.append(at)
            free &= ~((chroms == chroms[at]) & (np.abs(positions - positions[at]) <= NEIGHBOURS_BP))
    message = (
        f"There is no LD, so of {len(data):,} instruments only the lead of each locus is used: "
        f"{counted(len(kept), 'variant')}. Pass ld= to use the others."
    )
    finding = notice("leads_only", message, "dropped", doubtful=True, n=len(data) - len(kept))
    return data._take(np.sort(kept), finding, step="neighbours without LD")


def _estimate(data: MRData, reasons: list[str], rng: Seed) -> MRFit:
    crowded = _is_crowded(data)
    if data.overlap.any():
        reasons.append("the samples overlap")
    if crowded:
        reasons.append("the LD is too close, or its panel too small, to be inverted safely")
    base = (pc_gmm if crowded else max_likelihood)(data, covariance="many_weak")
    if base.q_df and (robust := _if_heterogeneous(data, base, crowded, reasons, rng)):
        return robust
    reasons.append("the instruments agree" if base.q_df else "there is no instrument to spare")
    if (corrected := _without_curse(data)) is not None:
        reasons.append("some only just passed their threshold, so their effects were shrunk")
        return ivw(corrected)
    f = base.conditional_f.min()
    if f >= WEAK_F or crowded or len(data) > _MOST_FOR_SETS:
        reasons.append(f"the conditional F is {f:.3g}")
        return base
    reasons.append(
        f"the conditional F is only {f:.2g}, so the interval is the likelihood-ratio set"
    )
    findings = Findings(each for each in base.findings if each.code != "weak_instruments")
    sets = confidence_sets(data)
    return replace(
        base, pvalue=sets.pvalue, findings=findings + sets.findings, _interval=_Hull(data)
    )


def _is_crowded(data: MRData) -> bool:
    if data.ld is None or len(data) <= len(data.exposures) or is_independent(data):
        return False
    few_people = data.panel_size is not None and data.panel_size < _PEOPLE_PER_VARIANT * len(data)
    return few_people or len(data) > 500 or np.linalg.eigvalsh(data.ld)[0] < _LEAST_EIGENVALUE


def _without_curse(data: MRData) -> MRData | None:
    chosen = data.findings.get("instruments")
    cursed = "winners_curse" in data.findings and "winners_curse_corrected" not in data.findings
    if chosen is None or not cursed or not is_independent(data) or len(data) < 10:
        return None
    threshold = chosen.evidence["threshold"]
    passed = (data.neg_log10_pvalue_x > -np.log10(threshold)).any(axis=1).all()
    return correct_winners_curse(data, threshold=threshold) if passed else None


def _if_heterogeneous(
    data: MRData, base: MRFit, crowded: bool, reasons: list[str], rng: Seed
) -> MRFit | None:
    """Return a fit that withstands pleiotropy, or None if the instruments agree."""
    if base.q_pvalue > _HETEROGENEITY:
        return None
    reasons.append(f"the instruments disagree (Q = {base.q:.4g} on {base.q_df} df)")
    usable, many = (
        _invertible(data) if crowded else data,
        len(data) >= _MANY and is_independent(data),
    )
    if len(data.exposures) + 2 <= len(usable) <= constrained.MAX_VARIANTS:
        sparse = constrained.constrained_ml(usable, rng=rng)
        n_invalid = len(usable) - len(data.exposures) - sparse.q_df
        if 0 < n_invalid <= (max(5, len(data) / 10) if many else np.inf) and sparse.q_pvalue > 0.01:
            reasons.append("a few direct effects explain that")
            return sparse
    if many and len(data.exposures) == 1 and _has_direction(data, base):
        reasons.append("the pleiotropy is widespread, and has a direction")
        return weighted_mode(data, rng=rng)
    reasons.append("the interval allows for widespread, balanced pleiotropy")
    wide = base if crowded else max_likelihood(data, model="random", covariance="many_weak")
    return replace(wide, df=wide.q_df, pvalue=None)  # type: ignore[arg-type]


def _has_direction(data: MRData, base: MRFit) -> bool:
    """Say whether the direct effects of the exposure-raising alleles are lopsided.

    Egger's intercept shows that if most variants have one. Otherwise a mixture of valid variants
    and of invalid ones with a mean must fit clearly better than balanced pleiotropy in all.
    """
    from scipy.optimize import minimize

    intercept = egger(data).intercept
    assert intercept is not None
    x, y = np.abs(data.beta_x[:, 0]), data.beta_y * np.sign(data.beta_x[:, 0])
    noise = data.se_y**2 + (base.estimate.iloc[0] * data.se_x[:, 0]) ** 2

    def log_density(residual: Array, variance: Array) -> Array:
        return -(residual**2 / variance + np.log(variance)) / 2

    def cost(point: Array, mixed: bool) -> float:
        theta, spread, mean, odds = np.pad(point, (0, 4 - len(point)))
        invalid = log_density(y - theta * x - mean * unit, noise + (spread * unit) ** 2)
        valid = log_density(y - theta * x, noise) + odds
        return -np.sum(np.logaddexp(valid, invalid) - np.logaddexp(odds, 0) if mixed else invalid)

    unit, mode = np.sqrt(noise.mean()), weighted_mode(data, n_bootstrap=2).estimate.iloc[0]
    x, start = x * unit / np.linalg.norm(x), np.linalg.norm(x) / unit
    balanced = minimize(cost, [base.estimate.iloc[0] * start, 1], args=(False,))
    far = (y - mode * start * x) / unit
    mixture = minimize(cost, [mode * start, far.std(), 2 * far.mean(), 0], args=(True,))
    lopsided = abs(mixture.x[2]) > abs(mixture.x[1]) / 2
    return intercept.pvalue < 0.01 or (
        lopsided and special.chdtrc(2, 2 * (balanced.fun - mixture.fun)) < 0.005
    )


def _invertible(data: MRData) -> MRData:
    """Keep the variants that add to any trait's signal, or to its noise, but not near-copies."""
    order = np.argsort(-np.abs(data._betas / data._ses).max(axis=1).round(9), kind="stable")
    most = 100 if data.panel_size is None else max(data.panel_size // _PEOPLE_PER_VARIANT, 5)
    kept = independent(data.ld, order, 0.9)
    z, left, pivots = (data._betas / data._ses)[kept], np.ones(len(kept)), np.empty((0, len(kept)))
    chosen: list[int] = []
    while len(chosen) < min(most, 100) and left.max() > 0.05:
        gain = np.where(left > 0.05, (z**2).max(axis=1) / np.maximum(left, 0.05), -1)
        chosen.append(at := int(gain.round(9).argmax()))
        pivot = (data.ld[kept[at], kept] - pivots[:, at] @ pivots) / np.sqrt(left[at])
        z = z - np.outer(pivot, z[at] / np.sqrt(left[at]))
        left, pivots = left - pivot**2, np.vstack([pivots, pivot])
    return data._take(np.sort(kept[chosen]), step="nearly determined by others through LD")


@dataclass(frozen=True, eq=False)
class _Hull:
    """The ends of each exposure's confidence set, which may be infinite."""

    data: MRData

    def __call__(self, fit: Any, level: float) -> Limits:
        with quietly():
            sets = confidence_sets(self.data, level=level).sets.values()
        ends: Array = np.array([(pieces[0].lower, pieces[-1].upper) for pieces in sets])
        return ends[:, 0], ends[:, 1]
