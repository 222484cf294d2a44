"""Contamination from genes that some cells cannot express."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.ambient.data.counts import CountMatrix
from genestats.ambient.data.profile import AmbientProfile
from genestats.ambient.estimation.results import Contamination
from genestats.core.arguments import public
from genestats.core.checks import Array, as_mask, check_level, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import Limits, Widened, critical_value
from genestats.stats import qvalues

_DISAGREEMENT_ALPHA = 0.001
_DISAGREEMENT_FOLD = 2.0
_IMPLAUSIBLE_SHARE = 0.5


def expressing(observed: Array, expected: Array, fdr: float) -> Array:
    """Mark the cells with significantly more counts than `expected`."""
    pvalues = np.ones(len(observed))
    some = observed > 0
    pvalues[some] = special.gammainc(observed[some], expected[some])
    return qvalues(pvalues) < fdr


@public
def find_non_expressing(
    cells: CountMatrix,
    profile: AmbientProfile,
    markers: Sequence[str],
    *,
    clusters: Any = None,
    fdr: float = 0.05,
) -> pd.Series:
    """Return a mask of the cells whose counts of `markers` could all be ambient.

    A cell expresses them if it has more than a droplet of pure ambient RNA would, by a Poisson
    test at this `fdr`. With `clusters`, which is safer, one such cell excludes its whole cluster.

    Returns
    -------
    Series
        By barcode, True for a cell that may be used to estimate contamination.

    References
    ----------
    Young and Behjati (2020). GigaScience 9, giaa151.
    """
    observed, expected = _marker_counts(cells, profile, markers)
    found = expressing(observed.sum(axis=1), expected.sum(axis=1), check_level(fdr, "fdr"))
    if clusters is not None:
        labels = cells.labels(clusters, "clusters")
        found = labels.isin(labels[found]).to_numpy()
    return pd.Series(~found, cells.cells.index, name="non_expressing")


@public
def contamination_from_markers(
    cells: CountMatrix,
    profile: AmbientProfile,
    markers: Sequence[str],
    *,
    by: Any = "library",
    use: Any = None,
    poisson_only: bool = False,
) -> Contamination:
    """Estimate contamination from genes that the chosen cells do not express.

    Those genes' counts are Poisson with mean ``share * total UMIs * ambient fraction``. The
    interval is the likelihood's, widened by the counting error of the empty droplets and, since
    shares vary from cell to cell, by the error of letting the cells used stand for the rest.

    Parameters
    ----------
    cells, profile
        Raw counts, and the ambient profile of their libraries.
    markers
        Such as haemoglobin genes outside red cells.
    by
        The unit with one share: "library", "cell", a column such as "donor", or labels. Values by
        cell are noisy, and can pass 1.
    use
        A mask of the cells that truly lack the markers, as from `find_non_expressing`. By default
        all.
    poisson_only
        Give the Poisson interval alone, as SoupX does.

    Returns
    -------
    Contamination
        The ambient share of each unit named by `by`, with its interval.

    References
    ----------
    Young and Behjati (2020). GigaScience 9, giaa151.
    """
    markers = _flat(markers)
    observed, expected = _marker_counts(cells, profile, markers)
    special_units = {"library": cells.libraries, "cell": cells.cells.index.to_series()}
    unit = special_units.get(by) if isinstance(by, str) else None
    unit = cells.labels(by, "by") if unit is None else unit
    used = np.ones(len(unit), bool) if use is None else as_mask(cells.labels(use, "use"), "use")
    codes, names = pd.factorize(unit, sort=True)
    counts, exposure = (
        pd.Series(np.bincount(codes, values.sum(axis=1) * used), names)
        for values in (observed, expected)
    )
    if (exposure == 0).any():
        raise EstimationError(
            f"No ambient counts of {listing(markers)} are expected in "
            f"{listing(names[exposure == 0])}: they are absent from the empty droplets, or no "
            "cell is left to use. Choose other markers, or pool more cells."
        )
    alone = pd.DataFrame(
        {"observed": observed[used].sum(axis=0), "expected": expected[used].sum(axis=0)}, markers
    )
    alone["estimate"] = alone["observed"] / alone["expected"]
    library = profile.for_cells(cells)[1]
    by_library = np.zeros((len(names), len(profile.counts)))
    np.add.at(by_library, (codes, library), expected.sum(axis=1) * used)
    relative = np.linalg.norm(by_library * profile.relative_error(markers).to_numpy(), axis=1)
    profile_se = counts / exposure * relative / exposure * (not poisson_only)
    subset_se = _subset_se(observed.sum(axis=1), expected.sum(axis=1), codes, used)
    subset_se *= not poisson_only
    own_se = np.hypot(np.sqrt(counts.clip(lower=1)) / exposure, subset_se)
    return Contamination(
        estimate=counts / exposure,
        se=np.hypot(own_se, profile_se),
        method="marker genes",
        unit=unit,
        markers=tuple(markers),
        by_marker=alone,
        findings=cells.findings + profile.findings + _doubts(alone),
        _own_se=own_se,
        _interval=Widened(partial(_poisson_limits, exposure), np.hypot(profile_se, subset_se)),
    )


def _poisson_limits(expected: pd.Series, fit: Contamination, level: float) -> Limits:
    """Return the likelihood-ratio limits of a count over its expectation."""
    observed, drop = fit.estimate * expected, critical_value(level) ** 2 / 2
    argument = -np.exp(-1 - drop / observed.clip(lower=1e-2))
    lower, upper = (-observed * special.lambertw(argument, k).to_numpy().real for k in (0, -1))
    return lower / expected, upper.where(observed > 0, drop) / expected


def _subset_se(observed: Array, expected: Array, codes: Array, used: Array) -> Array:
    """Return the error, in each unit, of taking the used cells' mean share for that of all."""
    total = partial(np.bincount, codes)
    observed, exposure = observed * used, expected * used
    residual = observed - (total(observed) / total(exposure))[codes] * exposure
    share_variance = total(residual**2 - observed).clip(min=0) / total(exposure**2)
    weight_change = exposure / total(exposure)[codes] - expected / total(expected)[codes]
    return np.sqrt(share_variance * total(weight_change**2))


def _flat(markers: Any) -> list[str]:
    """Return each gene once, from one name, a list, or named sets as SoupX takes them."""
    sets = markers.values() if isinstance(markers, Mapping) else [markers]
    return list(
        dict.fromkeys(g for genes in sets for g in ([genes] if isinstance(genes, str) else genes))
    )


def _marker_counts(
    cells: CountMatrix, profile: AmbientProfile, markers: Sequence[str]
) -> tuple[Array, Array]:
    """Return the markers' counts, and those of a purely ambient droplet of each cell's size."""
    cells.require_raw("Estimating contamination")
    columns = cells.columns(_flat(markers))
    fractions, library = profile.for_cells(cells)
    observed = cells.counts[:, columns].toarray().astype(float)
    return observed, cells.totals[:, None] * fractions[:, columns][library]


def _doubts(alone: pd.DataFrame) -> list[Finding]:
    findings, share = [], alone["observed"].sum() / alone["expected"].sum()
    if share > _IMPLAUSIBLE_SHARE:
        message = (
            f"The markers put contamination at {share:.0%}: the cells probably express them. "
            "Choose genes that are off in these cells, or pass use=find_non_expressing(...)."
        )
        findings.append(notice("implausible_contamination", message, doubtful=True, share=share))
    informative = alone[alone["expected"] > 0]
    if len(informative) > 1:
        observed, total = informative["observed"], informative["observed"].sum()
        chance = informative["expected"] / informative["expected"].sum()
        pvalue = special.bdtrc(observed - 1, int(total), chance)
        rest = (total - observed) / (informative["expected"].sum() - informative["expected"])
        high = (pvalue * len(informative) < _DISAGREEMENT_ALPHA) & (
            informative["estimate"] > _DISAGREEMENT_FOLD * rest
        )
        if high.any():
            message = (
                f"The markers disagree: {listing(high.index[high])} give over twice the "
                "contamination of the others, so the cells probably express them."
            )
            evidence = informative["estimate"][high]
            findings.append(notice("markers_disagree", message, doubtful=True, estimates=evidence))
    return findings
