"""Conditional and joint analysis from summary statistics, as in GCTA-COJO."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, check_unique, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.results import Estimate
from genestats.finemap.panel_error import ld_findings
from genestats.genetics.ld.locus import Locus, as_locus
from genestats.genetics.ld.read import LDSource
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats
from genestats.stats.tails import z_from_neg_log10

_MOST_STEPS = 200


class JointFit(Estimate[pd.Series]):
    """The effects of the selected variants in one model, with their `variants` and alleles."""

    variants: pd.DataFrame

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each variant, with its alleles and its joint effect."""
        return self.variants.join(super().to_frame(level))


@public
def condition(
    stats: Statistics,
    ld: LDSource,
    on: Sequence[str] | str,
    *,
    n: float | None = None,
    max_r2: float = 0.9,
    trait: str | None = None,
    palindromic: str = "same_strand",
) -> SummaryStats:
    """Return each variant's effect in a model that also holds the variants `on`.

    With the study's own LD that is exactly the regression on individuals. With a panel of known
    size, the standard errors include its sampling error.

    Parameters
    ----------
    stats, ld, n, trait, palindromic
        As for `susie`.
    on
        The ids to condition on.
    max_r2
        A variant that they explain more of gets no estimate.

    Returns
    -------
    SummaryStats
        The conditional effects, which `colocalise` takes as they are.

    References
    ----------
    Yang et al. (2012). Nature Genetics 44, 369.
    """
    stats = as_sumstats(stats, "The table of statistics", trait)
    locus, ids = (
        as_locus(stats, ld, n, None, palindromic),
        pd.Index([on] if isinstance(on, str) else on),
    )
    given = locus.variants.index.get_indexer(check_unique(ids, "The variants of on"))
    if not len(given) or (given < 0).any():
        raise InputError(
            f"on must name variants with statistics and LD, not {listing(ids[given < 0])}."
        )
    if np.linalg.eigvalsh(locus.r[np.ix_(given, given)])[0] < 1e-6:
        raise EstimationError(f"The variants {listing(ids)} are in perfect LD: keep fewer.")
    beta, se = _conditional(locus, given.tolist(), check_level(max_r2, "max_r2"))
    message = (
        f"Conditioned on {listing(ids)}, which leaves no estimate for "
        f"{counted(np.isnan(beta).sum(), 'variant')}."
    )
    findings = _findings(locus) + [notice("conditioned", message, "adjusted", variants=ids)]
    table = locus.variants.assign(beta=beta, se=se, n=locus.n or np.nan).reset_index()
    return SummaryStats(table=table, scale=stats.scale, build=locus.build, findings=findings)


@public
def joint_signals(
    stats: Statistics,
    ld: LDSource,
    *,
    threshold: float = 5e-8,
    n: float | None = None,
    max_r2: float = 0.9,
    trait: str | None = None,
    palindromic: str = "same_strand",
) -> JointFit:
    """Select a region's independent signals stepwise, and estimate their joint effects.

    The most significant variant given those chosen joins them while it passes `threshold`, and one
    that no longer passes it leaves. The other arguments are those of `condition`.

    Returns
    -------
    JointFit
        The effects by variant, in genome order.

    References
    ----------
    Yang et al. (2012). Nature Genetics 44, 369.
    """
    stats = as_sumstats(stats, "The table of statistics", trait)
    locus, max_r2 = as_locus(stats, ld, n, None, palindromic), check_level(max_r2, "max_r2")
    limit = z_from_neg_log10(-np.log10(check_level(threshold, "threshold")))
    chosen: list[int] = []
    tried: list[int] = []
    for _ in range(_MOST_STEPS):
        z = np.nan_to_num(np.abs(np.divide(*_conditional(locus, chosen, max_r2))))
        z[tried] = 0
        if z.max() <= limit:
            break
        tried.append(int(z.round(9).argmax()))
        chosen.append(tried[-1])
        z = np.abs(np.divide(*_joint(locus, chosen)))
        if len(chosen) > 1 and z.min() <= limit:
            del chosen[z.argmin()]
    if not chosen:
        raise EstimationError(f"No variant has p < {threshold:g}: raise the threshold.")
    chosen.sort()
    variants = locus.variants.iloc[chosen]
    beta, se = (pd.Series(values, variants.index) for values in _joint(locus, chosen))
    about: dict[str, Any] = {
        "method": "stepwise joint fit",
        "scale": stats.scale,
        "units": "per allele",
    }
    return JointFit(estimate=beta, se=se, variants=variants, findings=_findings(locus), **about)


def _findings(locus: Locus) -> Any:
    peak = float(np.abs(locus.z).max())
    return locus.findings + ld_findings(locus.findings, locus.panel_size, locus.n, peak)


def _joint(locus: Locus, chosen: list[int]) -> Array:
    """Return the effects and the errors, in two rows."""
    others = ([other for other in chosen if other != at] for at in chosen)
    fits = [_conditional(locus, given, 1.0) for given in others]
    return np.array([(beta[at], se[at]) for at, (beta, se) in zip(chosen, fits, strict=True)]).T


def _conditional(locus: Locus, given: list[int], max_r2: float) -> tuple[Array, Array]:
    z, n, between = locus.shrunk_z, locus.n, locus.r[:, given]
    slopes = np.linalg.solve(between[given], between.T).T
    left = 1 - np.einsum("jk,jk->j", slopes, between)
    left[(left < max(1 - max_r2, 1e-6))] = np.nan
    effect = (z - slopes @ z[given]) / left
    explained = z[given] @ np.linalg.solve(between[given], z[given])
    noise, unit = np.ones(len(z)), locus.se
    if n is not None:
        noise = (n - 1 - explained - effect**2 * left) / (n - len(given) - 2)
        noise[noise <= 0] = np.nan
        unit = unit * np.sqrt((locus.z**2 + n - 2) / (n - 1))
    if locus.panel_size not in (None, n):
        noise += explained / locus.panel_size
    return effect * unit, np.sqrt(noise / left) * unit
