"""Arrayed follow-ups: putting plates on the screen's scale, and the effects of isoforms."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import Array, as_fractions, check_choice, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import GREY, Axes
from genestats.core.results import Estimate
from genestats.screens import plots
from genestats.screens.knockdown.inputs import by_guide, complete
from genestats.screens.knockdown.locus import GrowthParts
from genestats.stats import find_misfit

_TERMS = pd.Index(["intercept", "transcript", "other_isoforms"])


class PlateOffsets(Estimate[pd.Series]):
    """How much higher growth reads on each plate than in the pooled screen.

    Attributes
    ----------
    n
        Shared guides, by plate.
    """

    n: pd.Series
    _differences: pd.DataFrame

    def subtract(self, growth: Any, plates: Any) -> pd.Series:
        """Return growth measured on these plates, on the screen's scale."""
        values = by_guide(growth=growth)["growth"]
        labels = align_series(plates, values.index, "plates", partial=True)
        if len(unknown := labels[~labels.isin(self.estimate.index)].unique()):
            raise EstimationError(
                f"The plate {listing(unknown)} shares no guide with the screen, so its offset is "
                f"not known; those that do are {listing(self.estimate.index, 12)}."
            )
        return values - self.estimate[labels].to_numpy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each plate's offset with its interval, over the shared guides."""
        ax = super().plot(ax)
        rows = self.estimate.index.get_indexer(self._differences["plate"])
        ax.scatter(self._differences["difference"], rows + 0.12, s=12, color=GREY)
        ax.set(xlabel="growth on the plate less growth in the screen (log2)")
        return ax


class IsoformEffects(GrowthParts):
    """The fit of `isoform_effects`: the terms "transcript", "other_isoforms" and "intercept"."""

    _guides: pd.DataFrame

    def plot_guides(self, ax: Axes | None = None) -> Axes:
        """Draw each guide's effect at full knockdown against its overlap, with the fitted line."""
        return plots.isoform_guides(self, ax)


@public
def plate_offsets(growth: pd.Series, plates: Any, screen: pd.Series) -> PlateOffsets:
    """Put plates on one scale, through the guides that each shares with the screen.

    A plate's offset is the mean of its growth less the screen's. The variance is pooled over
    plates. The model is a shift: it takes the plates and the screen to have the same slope.

    Parameters
    ----------
    growth
        On the plates, indexed by guide. A guide may be on several.
    plates
        The plate of each of those measurements.
    screen
        Growth in the pooled screen, by guide. Leave swapped guides out of it.

    Returns
    -------
    PlateOffsets
        Each plate's offset, with its error.

    Examples
    --------
    >>> screen = pd.Series({"a": 0.0, "b": -0.5, "c": -0.2})
    >>> retest = pd.Series([0.1, -0.4, 0.0, -0.3], index=["a", "b", "a", "c"])
    >>> plate_offsets(retest, ["p1", "p1", "p2", "p2"], screen).estimate.round(2).to_dict()
    {'p1': 0.1, 'p2': -0.05}
    """
    if not isinstance(growth, pd.Series) or not isinstance(screen, pd.Series):
        raise InputError("growth and screen must be Series indexed by guide.")
    pairs = by_guide(growth=growth, screen=screen)
    pairs["plate"] = align_series(plates, pairs.index, "plates", partial=True)
    pairs, findings = complete(pairs, pairs.columns)
    if pairs.empty:
        raise EstimationError("No guide has growth both on a plate and in the screen.")
    pairs = pairs.assign(difference=pairs["growth"] - pairs["screen"])
    groups = pairs.groupby("plate")["difference"]
    estimate, n = groups.mean().rename("estimate"), groups.size().rename("n")
    df = len(pairs) - len(n)
    variance = (groups.var().fillna(0) * (n - 1)).sum() / df if df else np.nan
    if not df:
        message = "Each plate shares one guide with the screen, so the offsets' error is not known."
        findings.append(notice("one_guide_per_plate", message, doubtful=True))
    return PlateOffsets(
        estimate=estimate,
        se=np.sqrt(variance / n).rename("se"),
        df=df or np.nan,
        method="mean over shared guides",
        scale="log2 fold change",
        n=n,
        findings=Findings(findings),
        _differences=pairs,
    )


@public
def isoform_effects(
    growth: Any,
    overlap: Any,
    efficiency: Any,
    *,
    plates: Any = None,
    offsets: PlateOffsets | None = None,
    method: str = "gls",
) -> IsoformEffects:
    """Estimate a transcript's own effect at full knockdown, from RNA-targeting guides.

    Such guides (CasRx, antisense oligonucleotides) leave the DNA alone. The model is ``growth -
    plate offset = intercept + transcript * overlap * efficiency + other_isoforms * (1 - overlap)
    * efficiency``.

    Parameters
    ----------
    growth
        Log2 fold change by guide, as measured.
    overlap, efficiency
        The share of each guide's knockdown that falls on the transcript, and its knockdown.
    plates, offsets
        Each guide's plate, and the result of `plate_offsets`; both or neither. The error of an
        offset is common to its plate, and enters the intervals (with Satterthwaite's degrees of
        freedom).
    method
        "gls" weights by that shared error, so that contrasts within a plate count for more.
        "ols" does not. Without plates they are the same.

    Returns
    -------
    IsoformEffects
        The effects of the transcript and of the other isoforms.

    References
    ----------
    Kenward and Roger (1997). Biometrics 53, 983.

    Examples
    --------
    >>> overlap, efficiency = np.random.default_rng(0).random((2, 12))
    >>> growth = (-0.05 * overlap - 0.3 * (1 - overlap)) * efficiency
    >>> round(isoform_effects(growth, overlap, efficiency).term("transcript").estimate, 3)
    -0.05
    """
    check_choice(method, ("gls", "ols"), "method")
    if (plates is None) != (offsets is None):
        raise InputError("plates and offsets go together: pass both, or neither.")
    guides = by_guide(growth=growth, overlap=overlap, efficiency=efficiency)
    guides["plate"] = (
        "" if plates is None else align_series(plates, guides.index, "plates", partial=True)
    )
    guides, dropped = complete(guides, guides.columns)
    share, dose = (as_fractions(guides[name], name) for name in ("overlap", "efficiency"))
    terms = np.column_stack([np.ones(len(guides)), share * dose, (1 - share) * dose])
    if len(guides) < 4 or np.linalg.matrix_rank(terms) < 3:
        raise EstimationError(
            f"{counted(len(guides), 'guide')} cannot separate the isoforms: that takes four or "
            "more, which differ both in overlap and in efficiency."
        )
    findings, on_plate, shared = Findings(dropped), np.zeros((len(guides), 0)), np.zeros(0)
    if offsets is not None:
        guides = guides.assign(growth=offsets.subtract(guides["growth"], guides["plate"]))
        on_plate = (guides["plate"].to_numpy()[:, None] == offsets.se.index.to_numpy()) * 1.0
        shared = offsets.se.to_numpy() ** 2
        sizes = ", ".join(f"{name} {size:+.3f}" for name, size in offsets.estimate.items())
        message = f"Subtracted each plate's offset against the screen: {sizes}."
        applied = notice("plate_offsets", message, "adjusted", offsets=offsets.estimate)
        findings = offsets.findings + findings + [applied]
    y = guides["growth"].to_numpy()
    design = pd.DataFrame(terms, guides.index, _TERMS)
    findings += find_misfit(y, design, "transcript").findings
    own, own_df = _own_variance(y, terms, on_plate)
    weigh = method == "gls" and np.isfinite(shared).all()
    between = (on_plate * shared) @ on_plate.T
    weighted = np.linalg.solve(own * np.eye(len(y)) + between, terms) if weigh else terms
    pull = np.linalg.solve(weighted.T @ terms, weighted.T)
    parts = own * pull @ pull.T, pull @ between @ pull.T
    variances = [np.diag(part) for part in parts]
    shared_df = np.inf if offsets is None else offsets.df
    df = sum(variances) ** 2 / (variances[0] ** 2 / own_df + variances[1] ** 2 / shared_df)
    covariance = parts[0] + parts[1]
    if weigh:
        covariance = covariance + _weighting_error(
            pull, terms, own, between, 1 / own_df + 1 / shared_df
        )
    return IsoformEffects(
        estimate=pd.Series(pull @ y, _TERMS, name="estimate"),
        se=pd.Series(np.sqrt(np.diag(covariance)), _TERMS, name="se"),
        df=pd.Series(df, _TERMS),
        method="generalised least squares" if weigh and len(shared) else "least squares",
        scale="log2 fold change",
        units="at full knockdown",
        covariance=pd.DataFrame(covariance, _TERMS, _TERMS),
        n=len(guides),
        findings=findings,
        _guides=guides,
    )


def _own_variance(y: Array, terms: Array, on_plate: Array) -> tuple[float, int]:
    """Return a guide's own error variance, from within plates where there is room for that."""
    within = np.hstack([terms, on_plate])
    design = within if len(y) - np.linalg.matrix_rank(within) >= 2 else terms
    beta, _, rank, _ = np.linalg.lstsq(design, y)
    df = len(y) - int(rank)
    return max(float(((y - design @ beta) ** 2).sum()) / df, 1e-12 * float(y @ y), 1e-100), df


def _weighting_error(pull: Array, terms: Array, own: float, between: Array, doubt: float) -> Array:
    """Return the covariance added by weighting with estimated variances (Kenward and Roger 1997).

    The log of their ratio has variance ``2 * doubt``. Its effect counts twice: once for the
    estimate's extra scatter, and once for the downward bias of the plug-in variance.
    """
    total = own * np.eye(len(terms)) + between
    slope = pull @ between @ np.linalg.solve(total, np.eye(len(terms)) - terms @ pull)
    return 4 * doubt * slope @ total @ slope.T
