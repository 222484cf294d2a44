"""Guides whose growth disagrees with their measured knockdown."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, counted, listing
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.screens import plots
from genestats.screens.knockdown import breakpoints
from genestats.screens.knockdown.locus import guide_table
from genestats.stats.robust import MAD_OF_NORMAL, median_residuals

_START_SDS = 3.5
_MAX_ROUNDS = 20
_MAX_SHARE = 0.25
_MAX_LABELS = 12


class SwappedGuides(Detection):
    """Which guides do not grow as their knockdown says that they should.

    Attributes
    ----------
    swapped
        Their names.
    growth, expected
        By guide: as observed, and from the model of the guides that were not flagged.
    pvalue
        By guide, of its studentised residual, before allowing for the number of guides.
    """

    swapped: pd.Index
    growth: pd.Series
    expected: pd.Series
    pvalue: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each guide."""
        columns = {"growth": self.growth, "expected": self.expected, "pvalue": self.pvalue}
        return pd.DataFrame(columns).assign(swapped=self.growth.index.isin(self.swapped))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw observed against expected growth."""
        return plots.swaps(self, ax)

    def _flagged(self) -> Any:
        return self.swapped


@public
def find_swapped_guides(
    growth: Any,
    transcript: Any,
    neighbour: Any = None,
    *,
    gc: Any = None,
    distance_bp: Any = None,
    alpha: float = 0.01,
) -> SwappedGuides:
    """Find outliers of growth given measured knockdown, as swapped labels produce.

    The model and its inputs are those of `decompose_growth`, so that GC toxicity and a promoter
    core are not mistaken for swaps. It starts from least absolute deviations, which several swaps
    cannot pull towards themselves. Then it refits without the suspects and tests every guide's
    studentised residual, until the suspects stay the same.

    `alpha` is the chance of flagging any guide in clean data with normal errors (Bonferroni). A
    swap between two guides of equal effect is invisible, and harmless. Nothing is removed: drop
    ``result.swapped`` yourself.

    Returns
    -------
    SwappedGuides
        The swapped guides, and every guide's expected growth and p-value.

    Examples
    --------
    >>> knockdown, noise = np.random.default_rng(0).random((2, 40))
    >>> growth = -knockdown + 0.05 * noise
    >>> growth[[2, 5]] = growth[[5, 2]]
    >>> find_swapped_guides(growth, knockdown).swapped.tolist()
    [2, 5]
    """
    alpha = check_level(alpha, "alpha")
    guides, findings = guide_table(growth, transcript, neighbour, gc, distance_bp)
    breakpoints.search(guides, alpha)  # refuses too few guides, or terms that move together
    fits = [_settle(guides, suspects, alpha) for suspects in _starts(guides)]
    _, flagged, expected, pvalue = min(fits, key=lambda fit: fit[0])
    swapped = guides.index[flagged]
    if len(swapped):
        residual = (guides["growth"].to_numpy() - expected)[flagged]
        many = bool(flagged.mean() > _MAX_SHARE)
        message = (
            f"The growth of {counted(len(swapped), 'guide')} is {np.abs(residual).min():.2f} or "
            f"more from what their knockdown predicts: {listing(swapped, _MAX_LABELS)}."
        ) + many * " With so many, the model may lack a term."
        evidence = {"guides": swapped, "residual": residual, "alpha": alpha}
        findings.append(notice("swapped_guides", message, doubtful=many, **evidence))
    return SwappedGuides(
        swapped=swapped,
        growth=guides["growth"],
        expected=pd.Series(expected, guides.index, name="expected"),
        pvalue=pd.Series(pvalue, guides.index, name="pvalue"),
        findings=Findings(findings),
    )


def _starts(guides: pd.DataFrame) -> list[Array]:
    """Return first suspects from median regressions: with no core, and with the best one."""
    y, knots = guides["growth"].to_numpy(), breakpoints.knots(guides)
    knot = float(knots[2 * len(knots) // 3]) if len(knots) else None
    base = breakpoints.design(guides, knot, None).to_numpy()
    fits = [median_residuals(y, base[None])[0]]
    if len(edges := breakpoints.thinned(breakpoints.cores(guides))):
        inside = guides["distance_bp"].abs().to_numpy() <= edges[:, None]
        residuals = median_residuals(y, np.dstack([np.tile(base, (len(edges), 1, 1)), inside]))
        fits.append(residuals[np.abs(residuals).sum(axis=1).argmin()])
    starts = []
    for size in np.abs(fits):
        # A median regression passes through as many guides as it has terms.
        sd = np.median(np.sort(size)[base.shape[1] :]) / MAD_OF_NORMAL
        starts.append(size > _START_SDS * sd + 1e-4 * y.std())
    return starts


def _settle(
    guides: pd.DataFrame, flagged: Array, alpha: float
) -> tuple[float, Array, Array, Array]:
    """Refit and retest to a fixed point. Return its cost, flags, fitted values and p-values."""
    y, n = guides["growth"].to_numpy(), len(guides)
    for _ in range(_MAX_ROUNDS):
        kept = ~flagged
        found = breakpoints.search(guides[kept], alpha)
        design = breakpoints.design(guides, found.knot, found.core_bp)
        terms = design.to_numpy(copy=True)
        inverse = np.linalg.pinv(terms[kept])
        beta = inverse @ y[kept]
        if found.core_bp is not None:
            distance = guides["distance_bp"].abs().fillna(np.inf).to_numpy()
            _choose_sides(terms, design.columns.get_loc("locus"), distance, kept, y, beta)
        expected = terms @ beta
        leverage = np.einsum("ij,jk,ik->i", terms, inverse @ inverse.T, terms)
        squares = (y - expected) ** 2 / np.maximum(1 + np.where(kept, -leverage, leverage), 1e-9)
        rss = max(((y - expected)[kept] ** 2).sum(), 1e-12 * (y @ y) + 1e-300)
        df = kept.sum() - terms.shape[1] - found.n_searched - kept
        variance = np.maximum(rss - kept * squares, 1e-6 * rss) / df
        pvalue = special.fdtrc(1, df, squares / variance)
        flagged = pvalue < alpha / n
        if (flagged != kept).all():
            break
    # Twice the negative log-likelihood, where an outlier or a searched term pays for its test.
    price = special.chdtri(1, alpha / n)
    return (
        n * np.log(rss / kept.sum()) + price * (flagged.sum() + found.n_searched),
        flagged,
        expected,
        pvalue,
    )


def _choose_sides(
    terms: Array, column: int, distance: Array, kept: Array, y: Array, beta: Array
) -> None:
    """Put each suspect next to the core's edge on the side that it fits, in place.

    The kept guides place the edge only somewhere between the last inside and the first outside.
    """
    inside = terms[:, column] == 1
    between = (distance > distance[kept & inside].max()) & (
        distance < distance[kept & ~inside].min()
    )
    as_outside = y - terms @ beta + inside * beta[column]
    terms[between, column] = (np.abs(as_outside - beta[column]) < np.abs(as_outside))[between]
