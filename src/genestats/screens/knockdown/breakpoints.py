"""Least squares with a GC knot and a promoter core whose places are not known.

Every pair of places is fitted at once: the fixed terms are projected out, which leaves a two by
two system for each pair. Place 0 of each kind stands for leaving the term out.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, as_fractions, listing
from genestats.core.errors import EstimationError

MIN_SIDE = 4
"""Guides needed on each side of a knot or a core's edge."""
MAX_CORE_BP = 500
_MAX_CORES = 80
_KNOTS = np.arange(20, 90) / 100
_MIN_RESIDUAL_DF = 4


@dataclass(frozen=True)
class Search:
    """The chosen model. `spread` is the covariance that the doubt about its places adds."""

    knot: float | None
    core_bp: float | None
    knot_pvalue: float
    core_pvalue: float
    n_searched: int
    spread: pd.DataFrame


def design(guides: pd.DataFrame, knot: float | None, core_bp: float | None) -> pd.DataFrame:
    """Return the model's terms. Every column but growth, gc and distance_bp is a fixed term."""
    terms = guides.drop(columns=["growth", "gc", "distance_bp"], errors="ignore")
    terms.insert(0, "intercept", 1.0)
    if core_bp is not None:
        terms["locus"] = (guides["distance_bp"].abs() <= core_bp).astype(float)
    if knot is not None:
        terms["gc_excess"] = np.maximum(guides["gc"] - knot, 0)
    return terms


def knots(guides: pd.DataFrame) -> Array:
    """Return the GC fractions at which a cost may set in."""
    if "gc" not in guides or len(guides) < 2 * MIN_SIDE:
        return np.empty(0)
    gc = np.sort(as_fractions(guides["gc"], "gc"))
    return _KNOTS[(gc[0] <= _KNOTS) & (gc[-MIN_SIDE] > _KNOTS)]


def cores(guides: pd.DataFrame) -> Array:
    """Return the edges that a core may have: midway between neighbouring guides."""
    if "distance_bp" not in guides:
        return np.empty(0)
    distance = np.sort(guides["distance_bp"].abs().fillna(np.inf).to_numpy())
    inner, outer = distance[MIN_SIDE - 1 : -MIN_SIDE], distance[MIN_SIDE : 1 - MIN_SIDE]
    usable = (inner < outer) & (inner <= MAX_CORE_BP)
    return np.minimum((inner + outer)[usable] / 2, MAX_CORE_BP)


def thinned(places: Array) -> Array:
    """Return evenly spread places, few enough for a search that is not in closed form."""
    return places[:: len(places) // _MAX_CORES + 1]


def search(
    guides: pd.DataFrame, alpha: float, knot: float | None = None, core_bp: float | None = None
) -> Search:
    """Choose the places by least squares, and keep a term only if it passes an F test.

    The test is Bonferroni's over the places tried. A place that is given is always kept.
    """
    base = design(guides, None, None)
    _check_identified(base, 2 * ("gc" in guides) + 2 * ("distance_bp" in guides))
    all_knots = knots(guides) if knot is None else np.array([knot])
    all_cores = cores(guides) if core_bp is None else np.array([core_bp])
    hinges, steps = np.zeros((2, len(guides), 0))
    if len(all_knots):
        hinges = np.maximum(guides["gc"].to_numpy()[:, None] - all_knots, 0)
    if len(all_cores):
        steps = (guides["distance_bp"].abs().to_numpy()[:, None] <= all_cores).astype(float)
    rss, coefficients = fit_all(guides["growth"].to_numpy(), base.to_numpy(), hinges, steps)
    if knot is not None:
        rss[0] = np.inf
    if core_bp is not None:
        rss[:, 0] = np.inf
    if np.isinf(rss).all():
        raise EstimationError(
            "The given knot or core adds nothing to the other terms: it needs guides on both sides."
        )
    df = len(base) - base.shape[1]
    (row, column), pvalues = _choose(rss, df, alpha)
    n_searched = int(row > 0 and knot is None) + int(column > 0 and core_bp is None)
    names = [*base.columns, "gc_excess", "locus"]
    spread = _spread(rss, coefficients, (row, column), df)
    return Search(
        knot=float(all_knots[row - 1]) if row else None,
        core_bp=float(all_cores[column - 1]) if column else None,
        knot_pvalue=pvalues[0] if knot is None else np.nan,
        core_pvalue=pvalues[1] if core_bp is None else np.nan,
        n_searched=n_searched,
        spread=pd.DataFrame(spread, index=names, columns=names),
    )


def fit_all(y: Array, base: Array, hinges: Array, steps: Array) -> tuple[Array, Array]:
    """Return the residual sum of squares and the coefficients for each hinge with each step."""
    nothing = np.zeros((len(y), 1))
    blocks = (y[:, None], np.hstack([nothing, hinges]), np.hstack([nothing, steps]))
    inverse = np.linalg.pinv(base)
    on_y, on_h, on_s = (inverse @ block for block in blocks)
    r, h, s = (block - base @ on for block, on in zip(blocks, (on_y, on_h, on_s), strict=True))
    hh, ss, hs = (h**2).sum(0)[:, None], (s**2).sum(0)[None], h.T @ s
    hh[0], ss[:, 0] = 1, 1
    hy, sy, determinant = h.T @ r, r.T @ s, hh * ss - hs**2
    singular = determinant <= 1e-10 * np.maximum(hh * ss, 1e-4)
    determinant[singular] = 1
    slope, step = (ss * hy - hs * sy) / determinant, (hh * sy - hs * hy) / determinant
    rss = np.maximum((r**2).sum() - slope * hy - step * sy, 1e-14 * (y @ y) + 1e-300)
    fixed = on_y[:, 0] - slope[..., None] * on_h.T[:, None] - step[..., None] * on_s.T[None]
    return np.where(singular, np.inf, rss), np.dstack([fixed, slope, step])


def _choose(rss: Array, df: int, alpha: float) -> tuple[tuple[int, int], list[float]]:
    """Drop the weaker term if it fails, then test the other on its own."""
    rss, pvalues = rss.copy(), [np.nan, np.nan]
    for _ in range(2):
        tests = {}
        for axis, table in enumerate((rss, rss.T)):
            if np.isfinite(table[1:]).any() and np.isfinite(table[0]).any():
                best = table[1:].min()
                statistic = max(table[0].min() / best - 1, 0) * (df - 3)
                tail = (len(table) - 1) * special.fdtrc(1, df - 3, statistic)
                tests[axis], pvalues[axis] = tail, min(float(tail), 1.0)
        weakest = max(tests, key=tests.__getitem__, default=None)
        if weakest is not None and tests[weakest] > alpha:
            (rss, rss.T)[weakest][1:] = np.inf
    row, column = np.unravel_index(rss.argmin(), rss.shape)
    return (int(row), int(column)), pvalues


def _spread(rss: Array, coefficients: Array, chosen: tuple[int, int], df: int) -> Array:
    """Average the squared distance of each model from the chosen one, with Schwarz's weights."""
    log_weight = -df / 2 * np.log(rss)
    for table in (log_weight, log_weight.T):
        table[1:] -= np.log(max(len(table) - 1, 1) * np.sqrt(df))
    weight = np.exp(log_weight - log_weight.max()).ravel()
    distance = (coefficients - coefficients[chosen]).reshape(len(weight), -1)
    return (distance.T * weight) @ distance / weight.sum()


def _check_identified(base: pd.DataFrame, n_more: int) -> None:
    needed = base.shape[1] + n_more + _MIN_RESIDUAL_DF
    if len(base) < needed:
        raise EstimationError(f"The model needs {needed} guides or more, and has {len(base)}.")
    if np.linalg.matrix_rank(base.to_numpy()) < base.shape[1]:
        raise EstimationError(
            f"The guides do not separate {listing(base.columns)}: each must vary, and not in step "
            "with another. Add controls, or guides that repress only one of the genes."
        )
