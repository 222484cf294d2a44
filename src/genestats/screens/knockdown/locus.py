"""What a CRISPRi guide's growth effect is made of: transcript, neighbour, locus and GC content."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import check_level, counted, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate, Result
from genestats.screens import plots
from genestats.screens.knockdown import breakpoints
from genestats.screens.knockdown.inputs import by_guide, complete
from genestats.stats import find_misfit
from genestats.stats.covariates import build_covariates


class GrowthParts(Estimate[pd.Series]):
    """Growth effects by their cause.

    Attributes
    ----------
    covariance
        Of the estimates, terms by terms.
    n
        Guides in the fit.
    """

    covariance: pd.DataFrame
    n: int


class GrowthDecomposition(GrowthParts):
    """The fit of `decompose_growth`.

    Its terms are "transcript" and "neighbour", at full knockdown; "locus", for a guide inside the
    promoter core; "gc_excess", per unit of GC fraction above the knot; and "intercept". A term
    that the data do not call for is left out.

    Attributes
    ----------
    gc_knot, core_bp
        The places used; None where the term is left out.
    """

    gc_knot: float | None
    core_bp: float | None
    _guides: pd.DataFrame

    def contributions(self) -> pd.DataFrame:
        """Return each guide's growth as a sum: a column for each term, and the residual."""
        parts = breakpoints.design(self._guides, self.gc_knot, self.core_bp) * self.estimate
        return parts.assign(residual=self._guides["growth"] - parts.sum(axis=1))

    def plot_term(self, term: str, ax: Axes | None = None) -> Axes:
        """Draw growth less the other terms against a term's own variable, with the fitted shape."""
        return plots.partial_residuals(self, term, ax)


class GCAdjustment(Result):
    """Growth without the cost of high GC content.

    Attributes
    ----------
    adjusted
        By guide. It equals the input where no cost was found.
    knot, slope
        The GC fraction above which the cost sets in, and the change in growth per unit above it.
        None and 0 where no cost was found.
    pvalue
        Of there being no cost, allowing for the search.
    """

    adjusted: pd.Series
    knot: float | None
    slope: float
    pvalue: float
    _guides: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return each guide's growth, GC fraction and adjusted growth."""
        return self._guides[["growth", "gc"]].assign(adjusted=self.adjusted)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw growth against GC content, before and after."""
        return plots.gc_adjustment(self, ax)


@public
def decompose_growth(
    growth: Any,
    transcript: Any,
    neighbour: Any = None,
    *,
    gc: Any = None,
    distance_bp: Any = None,
    gc_knot: float | None = None,
    core_bp: float | None = None,
    alpha: float = 0.01,
) -> GrowthDecomposition:
    """Split guides' growth effects into transcript, neighbouring-gene and locus parts.

    The model, fitted by least squares over guides, is ``growth = intercept + transcript *
    knockdown + neighbour * its knockdown + locus * [distance <= core_bp] + gc_excess * max(0,
    gc - gc_knot)``. It takes growth to be linear in knockdown, and knockdown to be measured with
    little error. A locus effect that grows with knockdown cannot be told from the transcript's
    here: that takes an RNA-targeting follow-up and `isoform_effects`.

    Parameters
    ----------
    growth
        Log2 fold change by guide, controls included and swapped guides removed.
    transcript, neighbour
        Measured knockdown of the two genes: 1 - relative expression.
    gc
        Each guide's GC fraction.
    distance_bp
        From the transcript's start site, on either side; NaN for a guide without a site.
    gc_knot, core_bp
        Fix a place, and keep its term. Otherwise the place is searched for, the core up to 500 bp,
        and the intervals widen by how much the other plausible places would move each estimate.
    alpha
        The chance, at most, of keeping a searched term that has no effect.

    Returns
    -------
    GrowthDecomposition
        The growth effect of each cause, at full knockdown.

    Examples
    --------
    >>> own, other, noise = np.random.default_rng(0).random((3, 60))
    >>> fit = decompose_growth(-0.1 * own - 0.6 * other + 0.01 * noise, own, other)
    >>> fit.estimate[["transcript", "neighbour"]].round(2).tolist()
    [-0.1, -0.6]
    """
    for place, name, values in ((gc_knot, "gc", gc), (core_bp, "distance_bp", distance_bp)):
        if place is not None and values is None:
            raise InputError(f"gc_knot needs gc, and core_bp needs distance_bp: pass {name}.")
    guides, findings = guide_table(growth, transcript, neighbour, gc, distance_bp)
    found = breakpoints.search(guides, check_level(alpha, "alpha"), gc_knot, core_bp)
    terms = breakpoints.design(guides, found.knot, found.core_bp)
    inverse = np.linalg.pinv(terms.to_numpy())
    estimate = pd.Series(inverse @ guides["growth"].to_numpy(), terms.columns, name="estimate")
    df = len(terms) - terms.shape[1] - found.n_searched
    variance = ((guides["growth"] - terms @ estimate) ** 2).sum() / df
    covariance = found.spread.loc[terms.columns, terms.columns] + variance * inverse @ inverse.T
    findings += find_misfit(guides["growth"], terms, "neighbour").findings
    if gc is not None:
        findings.append(_gc_finding(found, estimate, guides["gc"]))
    if distance_bp is not None:
        findings.append(_core_finding(found, estimate, terms))
    return GrowthDecomposition(
        estimate=estimate,
        se=pd.Series(np.sqrt(np.diag(covariance)), terms.columns, name="se"),
        df=pd.Series(float(df), terms.columns),
        method="least squares over guides",
        scale="log2 fold change",
        units="at full knockdown",
        covariance=covariance,
        n=len(terms),
        gc_knot=found.knot,
        core_bp=found.core_bp,
        findings=Findings(findings),
        _guides=guides,
    )


@public
def adjust_gc(
    growth: Any,
    gc: Any,
    *,
    covariates: pd.DataFrame | None = None,
    knot: float | None = None,
    alpha: float = 0.01,
) -> GCAdjustment:
    """Remove a growth cost that rises linearly above a GC fraction, if there is one.

    Pass as `covariates` whatever drives growth and goes with GC content, such as knockdown:
    otherwise its effect is taken for toxicity. `alpha` bounds the chance of adjusting data that
    have no such cost. A given `knot` is used without a test.

    Returns
    -------
    GCAdjustment
        The adjusted growth, with the knot and slope of the cost.

    Examples
    --------
    >>> gc = np.linspace(0.3, 0.8, 51)
    >>> fit = adjust_gc(-np.maximum(gc - 0.6, 0) + 0.002 * np.cos(200 * gc), gc)
    >>> fit.knot, round(fit.slope, 1)
    (0.6, -1.0)
    """
    everything = by_guide(growth=growth, gc=gc)
    others = pd.DataFrame(index=everything.index)
    if covariates is not None:
        others = align(pd.DataFrame(covariates), everything.index, "covariates", partial=True)
    coded, noticed = build_covariates(others)
    everything = pd.concat([everything, coded.iloc[:, 1:].add_prefix("covariate ")], axis=1)
    guides, findings = complete(everything, everything.columns)
    findings += noticed
    found = breakpoints.search(guides, check_level(alpha, "alpha"), knot)
    terms = breakpoints.design(guides, found.knot, None)
    estimate = pd.Series(np.linalg.lstsq(terms, guides["growth"])[0], terms.columns)
    slope = float(estimate.get("gc_excess", 0.0))
    cost = 0.0 if found.knot is None else slope * np.maximum(everything["gc"] - found.knot, 0)
    return GCAdjustment(
        adjusted=(everything["growth"] - cost).rename("growth"),
        knot=found.knot,
        slope=slope,
        pvalue=found.knot_pvalue,
        findings=Findings([*findings, _gc_finding(found, estimate, guides["gc"])]),
        _guides=everything,
    )


def guide_table(
    growth: Any, transcript: Any, neighbour: Any, gc: Any, distance_bp: Any
) -> tuple[pd.DataFrame, list[Finding]]:
    """Check and match the inputs of the growth model."""
    guides = by_guide(
        growth=growth, transcript=transcript, neighbour=neighbour, gc=gc, distance_bp=distance_bp
    )
    for name in guides.columns.intersection(["transcript", "neighbour"]):
        rule = "knockdown is 1 - relative expression; divide percentages by 100"
        reject(guides[name] > 1.5, guides[name], name, rule)
        if guides[name].median() < -10:
            raise InputError(f"{name} is mostly far below zero: {rule}.")
    return complete(guides, ["growth", "transcript", "neighbour", "gc"])


def _gc_finding(found: breakpoints.Search, estimate: pd.Series, gc: pd.Series) -> Finding:
    if found.knot is None:
        message = "Growth shows no effect of high GC content, so none is fitted."
        return notice("no_gc_toxicity", message, pvalue=found.knot_pvalue)
    excess, slope = gc[gc > found.knot] - found.knot, estimate["gc_excess"]
    message = (
        f"Above a GC fraction of {found.knot:.2f}, growth changes by {slope / 10:.3f} per 0.1: "
        f"{slope * excess.mean():.3f} on average over {counted(len(excess), 'guide')}."
    )
    evidence: dict[str, Any] = {"knot": found.knot, "slope": slope, "pvalue": found.knot_pvalue}
    return notice("gc_toxicity", message, "adjusted", **evidence)


def _core_finding(found: breakpoints.Search, estimate: pd.Series, terms: pd.DataFrame) -> Finding:
    if found.core_bp is None:
        message = "Guides near the start site show no locus effect, so none is fitted."
        return notice("no_promoter_core", message, pvalue=found.core_pvalue)
    n = int(terms["locus"].sum())
    message = (
        f"The {counted(n, 'guide')} within {found.core_bp:.0f} bp of the start site change growth "
        f"by {estimate['locus']:.3f} beyond what their knockdown explains."
    )
    evidence: dict[str, Any] = {"core_bp": found.core_bp, "n": n, "pvalue": found.core_pvalue}
    return notice("promoter_core", message, "adjusted", **evidence)
