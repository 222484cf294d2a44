"""Spinal muscular atrophy: the carriers that a count of SMN1 copies cannot see."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from genestats.carrier.rates import Sampler, as_rate
from genestats.carrier.screening import Risk
from genestats.core.arguments import public
from genestats.core.checks import Seed, check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice

_COPIES = {"zero_copy": 0, "one_copy": 1, "two_copy": 2, "one_copy_mutant": 1}
_WORKS = (False, True, True, False)
_SUM_TOLERANCE = 0.02


@public
def sma_risk(
    alleles: Mapping[str, Any],
    *,
    copies: int = 2,
    marker: bool | None = None,
    marker_on_two_copy: Any = None,
    marker_on_one_copy: Any = None,
    n_draws: int = 10_000,
    rng: Seed = 0,
) -> Risk:
    """Return the chance that an unaffected person with this many SMN1 copies is a carrier.

    Two copies may be 1+1, a silent 2+0, or 1+1 with a point mutation in one. Chromosomes pair at
    random (Hendrickson et al. 2009). A marker linked to two-copy chromosomes, such as
    g.27134T>G, shifts the odds between these; mutant chromosomes carry it as one-copy ones do.

    Parameters
    ----------
    alleles
        The frequency among chromosomes of "zero_copy", "one_copy", "two_copy" and, optionally,
        "one_copy_mutant": all probabilities, or all counts among the same chromosomes.
    copies
        The measured number, from 1 to 4.
    marker
        Whether the marker was found; None if it was not tested.
    marker_on_two_copy, marker_on_one_copy
        The share of such chromosomes that carry the marker, as probabilities or counts.

    Returns
    -------
    Risk
        The chance of being a carrier.

    References
    ----------
    Hendrickson et al. (2009). Journal of Medical Genetics 46, 641.

    Examples
    --------
    >>> alleles = {"zero_copy": 0.01, "one_copy": 0.72, "two_copy": 0.27}
    >>> round(sma_risk(alleles).one_in)
    97
    >>> round(sma_risk(alleles, marker=True, marker_on_two_copy=0.8, marker_on_one_copy=0.2).one_in)
    44
    """
    check_choice(copies, (1, 2, 3, 4), "copies")
    check_choice(marker, (None, True, False), "marker")
    sampler = Sampler(n_draws, rng)
    means, drawn = _frequencies(alleles, sampler)
    linked = {"marker_on_one_copy": marker_on_one_copy, "marker_on_two_copy": marker_on_two_copy}
    if any((value is None) != (marker is None) for value in linked.values()):
        raise InputError("Give marker, marker_on_two_copy and marker_on_one_copy together.")
    rates = {name: as_rate(0.0 if v is None else v, name) for name, v in linked.items()}
    carriers, everyone = _weights(means, copies, marker, *(rate.mean for rate in rates.values()))
    if everyone == 0:
        raise InputError(f"Nobody has {copies} copies and this marker result at these frequencies.")
    marker_draws = (sampler.draw(rate, name) for name, rate in rates.items())
    draws = np.divide(*_weights(drawn, copies, marker, *marker_draws))
    findings = []
    if carriers == 0:
        message = (
            f"No carrier has {copies} copies in this model. The true risk is small, but not zero: "
            "point mutations and three-copy chromosomes exist."
        )
        findings.append(notice("risk_outside_model", message, doubtful=True))
    return Risk(
        estimate=float(carriers / everyone),
        prior=float(2 * (means[0] + means[3]) * (means[1] + means[2])),
        method=f"SMA carrier, copy number {copies}",
        findings=Findings(findings),
        _draws=draws if np.ndim(draws) else None,
    )


def _frequencies(alleles: Mapping[str, Any], sampler: Sampler) -> tuple[Any, Any]:
    """Return the four frequencies, and their draws."""
    names = set(alleles.keys()) if hasattr(alleles, "keys") else set()
    if not set(list(_COPIES)[:3]) <= names <= set(_COPIES):
        raise InputError(f"alleles must have the keys {listing(_COPIES)}; the last is optional.")
    rates = [as_rate(alleles[name], name) for name in _COPIES if name in names]
    if len({rate.n for rate in rates}) > 1:
        raise InputError("alleles must be all probabilities, or all counts out of the same number.")
    observed = np.array([rate.successes / rate.n if rate.n else rate.mean for rate in rates])
    if abs(observed.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"alleles add to {observed.sum():.3g}: as frequencies they must add to 1.")
    absent = [0.0] * (len(_COPIES) - len(rates))
    if not rates[0].n:
        return [*observed, *absent], [*observed, *absent]
    counts = np.array([rate.successes + 0.5 for rate in rates])
    return [*counts / counts.sum(), *absent], [*sampler.shares(counts, "SMN1"), *absent]


def _weights(a: Any, copies: int, marker: bool | None, on_one: Any, on_two: Any) -> tuple[Any, Any]:
    """Return the chance of this result jointly with being a carrier, and with being unaffected."""
    sizes, lacks = list(_COPIES.values()), [1.0, 1 - on_one, 1 - on_two, 1 - on_one]
    carriers = everyone = 0.0
    for i, j in product(range(len(sizes)), repeat=2):
        if sizes[i] + sizes[j] == copies and (_WORKS[i] or _WORKS[j]):
            weight = a[i] * a[j] * (1 - lacks[i] * lacks[j] if marker else lacks[i] * lacks[j])
            everyone = everyone + weight
            carriers = carriers + weight * (_WORKS[i] != _WORKS[j])
    return carriers, everyone
