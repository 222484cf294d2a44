"""Fold changes and tests of single guides."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes, volcano
from genestats.core.results import Result
from genestats.screens.data import ScreenCounts
from genestats.screens.pooled import empirical, mageck, regions
from genestats.screens.pooled.designs import Sides, sides_of
from genestats.screens.pooled.normalisation import NormalisedCounts, normalise, pool_labels
from genestats.screens.pooled.quality import ReplicateQC, replicate_qc
from genestats.stats.multiple_testing import qvalues

_NULLS = ("siblings", "controls")
_FEW_NULL_GUIDES = 200
_CONTROL_SHIFT_SDS = 2.0


class GuideComparison(Result):
    """Each guide in the treatment against the control samples.

    Attributes
    ----------
    table
        By guide: ``gene``; ``is_control``; ``in_normalisation`` and ``in_null``, for the guides
        that set the scale and the null; ``status`` ("ok", or untested as "no_reads" or "missing");
        ``control_mean`` and ``treatment_mean``, normalised; ``log2_fold_change``; ``z``;
        ``depletion_pvalue``, ``enrichment_pvalue``, two-sided ``pvalue`` and its ``qvalue``. The
        empirical method adds ``null_sd``, the spread of null fold changes at that abundance;
        MAGeCK's adds ``variance``, of the count.
    size_factors
        Pools by samples.
    quality
        The samples' quality control.
    """

    table: pd.DataFrame
    size_factors: pd.DataFrame
    quality: ReplicateQC
    method: str

    def plot(self, ax: Axes | None = None, *, fdr: float = 0.05) -> Axes:
        """Draw the guides' volcano plot."""
        table, fdr = self.table, check_level(fdr, "fdr")
        effect = table["log2_fold_change"]
        return volcano(
            effect, table["pvalue"], table["qvalue"] <= fdr, ax, label="log2 fold change"
        )


@public
def compare_guides(
    screen: ScreenCounts,
    *,
    control: Any,
    treatment: Any,
    method: str = "empirical",
    normalisation: str = "median",
    normalisation_controls: Iterable[Any] | None = None,
    null: str | Iterable[Any] = "siblings",
) -> GuideComparison:
    """Estimate each guide's fold change, and test it in both directions.

    Parameters
    ----------
    control, treatment
        Sample names.
    method
        "empirical" takes the mean over replicates of log2(count + 5), and ranks its change among
        those of null guides, after allowing for how their centre and spread vary with abundance.
        Its p-values cannot go below one over twice the number of null guides. "mageck" is the
        test of ``mageck2 test``, on medians of replicates.
    normalisation, normalisation_controls
        The `method` and `controls` of `normalise`.
    null
        The null guides of the empirical method. "siblings" are the half of the guides whose
        gene's other guides show least; this takes at least half of the genes to have no effect.
        "controls" are the screen's control guides. A list gives guide ids or gene labels, such
        as genes known to be non-essential.

    Returns
    -------
    GuideComparison
        Each guide's fold change, p-values and status.

    References
    ----------
    Li et al. (2014). Genome Biology 15, 554.

    Examples
    --------
    >>> from genestats.screens import simulate
    >>> guides = compare_guides(simulate(n_genes=100).screen, control="T0", treatment=["T1_1"])
    >>> guides.table.shape[0], int(guides.table["in_null"].sum())
    (500, 200)
    """
    sides = sides_of(screen, control, treatment)
    return guide_tests(screen, sides, method, normalisation, normalisation_controls, null)


def guide_tests(
    screen: ScreenCounts,
    sides: Sides,
    method: str,
    normalisation: str,
    normalisation_controls: Iterable[Any] | None,
    null: str | Iterable[Any],
    places: pd.DataFrame | None = None,
) -> GuideComparison:
    """Compare the guides. With the genes' `places`, regional shifts are taken out first."""
    check_choice(method, ("empirical", "mageck"), "method")
    if isinstance(null, str):
        check_choice(null, _NULLS, "null")
    if method == "mageck" and not (isinstance(null, str) and null == "siblings"):
        raise InputError("MAGeCK's test takes its null from a variance curve: leave out null.")
    control, treatment = sides.control, sides.treatment
    scaled = normalise(
        screen, method=normalisation, controls=normalisation_controls, samples=control + treatment
    )
    c, t = scaled.counts[control].to_numpy(), scaled.counts[treatment].to_numpy()
    if sides.paired:
        c, t = (np.where(np.isnan(c + t), np.nan, x) for x in (c, t))
    measured = ~np.isnan(c).all(axis=1) & ~np.isnan(t).all(axis=1)
    if sides.weights is not None:
        measured &= ~np.isnan(np.c_[c, t]).any(axis=1)
    tested = measured & (np.nansum(c, axis=1) + np.nansum(t, axis=1) > 0)
    if not tested.any():
        raise EstimationError("No guide has counts in both a control and a treatment sample.")
    findings: list[Finding] = []
    if method == "mageck":
        columns = mageck.guide_test(c[measured], t[measured])
        columns["in_null"] = np.zeros(measured.sum(), dtype=bool)
        tested[measured] &= (np.nanmedian(c[measured], axis=1) + columns["treatment_mean"]) > 0
    else:
        given = c[tested], t[tested], tested, null, sides.weights, places
        columns, findings = _empirical_test(screen, scaled, *given)
    rows = screen.counts.index[measured if method == "mageck" else tested]
    status = np.where(tested, "ok", np.where(measured, "no_reads", "missing"))
    labels = {"gene": screen.genes, "is_control": screen.is_control}
    table = pd.DataFrame(labels | {"in_normalisation": scaled.is_reference})
    table["in_null"] = table.index.isin(rows[columns.pop("in_null")])
    table = table.assign(status=status).join(pd.DataFrame(columns, index=rows))
    smaller = np.minimum(table["depletion_pvalue"], table["enrichment_pvalue"])
    table["pvalue"] = np.minimum(2 * smaller, 1)
    table["qvalue"] = qvalues(table["pvalue"])
    quality = replicate_qc(screen, sides.groups)
    return GuideComparison(
        table=table,
        size_factors=scaled.size_factors,
        quality=quality,
        method=method,
        findings=scaled.findings + quality.findings + _untested(table["status"]) + findings,
    )


def _empirical_test(
    screen: ScreenCounts,
    scaled: NormalisedCounts,
    c: Array,
    t: Array,
    tested: Array,
    null: Any,
    weights: Array | None,
    places: pd.DataFrame | None,
) -> tuple[dict[str, Array], list[Finding]]:
    abundance, change, error = empirical.fold_changes(c, t, weights)
    extra = {}
    if places is not None:
        names = screen.genes[tested].where(~screen.is_control[tested])
        bias = regions.regional_bias(
            pd.Series(change, names.index).groupby(names).mean(), places[places.index.isin(names)]
        )
        extra["regional_bias"] = names.map(bias).fillna(0).to_numpy(float)
        change = change - extra["regional_bias"]
    is_control = screen.is_control.to_numpy()[tested]
    genes = np.where(is_control, -1, pd.factorize(screen.genes)[0][tested])
    pools = pd.factorize(pool_labels(screen))[0][tested]
    by_controls = (scaled.method == "controls").all()
    anchor = scaled.is_reference.to_numpy()[tested] if by_controls else np.ones(len(c), dtype=bool)
    findings, inert = [], np.ones(len(c), dtype=bool)
    for _ in range(2):
        centre, spread = empirical.trend(abundance, change, inert, pools)
        z = (change - centre) / (spread * error)
        inert = empirical.inert_guides(z, genes, float(np.median(z[anchor])))
        if alone := inert.sum() < max(empirical.MIN_NULL, 0.05 * len(z)):
            inert = np.ones(len(c), dtype=bool)
    centre, spread = empirical.trend(abundance, change, inert, pools)
    z = (change - centre) / (spread * error)
    if not isinstance(null, str):
        inert = screen.guides(null, "null").to_numpy()[tested]
    elif null == "controls":
        inert = is_control
    elif alone:
        message = "Few genes have several guides, so all guides form the null, hits included."
        findings.append(notice("null_from_all_guides", message, "inferred"))
    findings += _null_findings(z, inert, is_control)
    lower = empirical.lower_tail(z, inert)
    columns = {
        "in_null": inert,
        "control_mean": np.nanmean(c, axis=1),
        "treatment_mean": np.nanmean(t, axis=1),
        "log2_fold_change": change,
        "null_sd": spread * error,
        "z": z,
        "depletion_pvalue": lower,
        "enrichment_pvalue": 1 - lower,
    }
    return columns | extra, findings


def _null_findings(z: Array, null: Array, is_control: Array) -> list[Finding]:
    n, findings = int(null.sum()), []
    if n < empirical.MIN_NULL:
        raise EstimationError(
            f"The null needs {empirical.MIN_NULL} guides with reads, and has {n}: name more "
            "controls, or choose another null or method='mageck'."
        )
    if n < _FEW_NULL_GUIDES:
        message = f"The null rests on {counted(n, 'guide')}, so small p-values are rough."
        findings.append(notice("few_null_guides", message, n=n))
    if is_control.sum() >= empirical.MIN_NULL:
        low, middle, high = np.quantile(z[is_control], [0.16, 0.5, 0.84])
        shift = float((middle - np.median(z[null])) / ((high - low) / 2 or np.inf))
        if abs(shift) > _CONTROL_SHIFT_SDS:
            message = (
                f"The control guides lie {shift:+.1f} of their standard deviations from the null "
                "guides. If most genes of this library have an effect, use the controls both to "
                "normalise and as the null."
            )
            findings.append(notice("controls_shifted", message, doubtful=True, shift=shift))
    return findings


def _untested(status: pd.Series) -> list[Finding]:
    findings = []
    reasons = {"no_reads": "without reads", "missing": "with no count on one side"}
    for name, reason in reasons.items():
        if len(guides := status.index[status == name]):
            message = f"Left out {counted(len(guides), 'guide')} {reason}: {listing(guides)}."
            findings.append(notice(f"guides_{name}", message, "dropped", n=len(guides)))
    return findings
