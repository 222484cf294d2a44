"""LD score regression: heritability, its partition, and genetic correlation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, as_positive, check_level, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes, axes
from genestats.core.results import Estimate
from genestats.genetics.alleles import align_variants
from genestats.gwas.data import LDScores
from genestats.gwas.read import as_statistics, read_ld_scores
from genestats.stats.resampling import jackknife_covariance

_BLOCKS, _FIRST_STEP, _ENOUGH = 200, 30, 200_000


class LDScoreFit(Estimate[pd.Series]):
    """Heritability or genetic correlation, with intercepts, whose p-values are against 1.

    The p-value of an enrichment is against 1 too; that of the cross-trait intercept is against 0.

    Attributes
    ----------
    n_variants
        In the regression.
    mean_chi_squared
        Or, for two traits, the mean product of z-scores.
    """

    n_variants: int
    mean_chi_squared: float
    _bins: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the mean statistic against the LD score, in 25 bins."""
        ax = axes(ax)
        ax.scatter(self._bins["score"], self._bins["y"], s=14)
        ax.set(xlabel="LD score", ylabel="mean product of z-scores")
        return ax


class _Data(NamedTuple):
    scores: Array  # variants by categories
    own: Array  # LD with the regression's variants
    counts: Array
    n: Array

    @property
    def unit(self) -> Array:
        """What a heritability of 1 adds to each statistic."""
        return self.n * np.maximum(self.scores.sum(axis=1), 1) / self.counts.sum()


@public
def ld_score_regression(
    stats: Any,
    scores: Any,
    *,
    weights: Any = None,
    intercept: float | None = None,
    n: float | None = None,
    prevalence: tuple[float, float] | None = None,
) -> LDScoreFit:
    """Regress chi-squared on LD scores, with LDSC's weights and 200 jackknife blocks.

    Parameters
    ----------
    stats
        Summary statistics, or their file.
    scores, weights
        `LDScores`, or the prefix of their files; and those among the regression's own variants,
        by default the sum of `scores`.
    intercept
        A value to fix it at. Otherwise one category's comes from statistics under 30.
    n
        The sample size, if the statistics lack it.
    prevalence
        The share of cases in the sample and in the population, for the liability scale.

    Returns
    -------
    LDScoreFit
        heritability and intercept; with categories, each one's heritability and enrichment.

    References
    ----------
    Bulik-Sullivan et al. (2015). Nature Genetics 47, 291.
    Finucane et al. (2015). Nature Genetics 47, 1228.
    """
    scores, stats = _as_scores(scores), as_statistics(stats, "stats")
    table = _z_scores(stats.by_variant(), n)
    if several := scores.scores.shape[1] > 1:
        table = table[table["z"] ** 2 < max(table["n"].max() / 1000, 80)]
    table, data, findings = _matched(table, scores, weights)
    y = table["z"].to_numpy() ** 2
    fixed = None if intercept is None else float(as_floats(intercept, "intercept"))
    slopes, level = _heritability(y, data, fixed, two_steps=not several)
    slopes = slopes * (1 if prevalence is None else _to_liability(*prevalence))
    terms = {"heritability": slopes @ data.counts} | ({"intercept": level} if fixed is None else {})
    if several:
        overlap = np.diag(data.counts) if scores.overlap is None else scores.overlap.to_numpy()
        size = data.counts.sum()
        if not np.allclose(overlap, np.diag(np.diag(overlap))):
            size = data.counts @ np.linalg.pinv(overlap) @ data.counts
        for name, own, count in zip(scores.scores, (slopes @ overlap).T, data.counts, strict=True):
            terms[f"heritability[{name}]"] = own
            terms[f"enrichment[{name}]"] = own / terms["heritability"] * size / count
        if scores.overlap is None:
            message = "The categories are taken not to overlap; if they do, use gwas.ld_scores."
            findings += [notice("overlap_unknown", message, doubtful=True)]
    scale = "observed scale" if prevalence is None else "liability scale"
    return _fit(terms, y, data, scale, stats.findings + findings)


@public
def genetic_correlation(first: Any, second: Any, scores: Any, *, weights: Any = None) -> LDScoreFit:
    """Regress the product of two traits' z-scores on LD scores, with alleles aligned.

    Returns
    -------
    LDScoreFit
        correlation, covariance, each heritability and intercept, and the cross-trait intercept,
        which takes up shared samples. A/T and C/G variants are left out.

    References
    ----------
    Bulik-Sullivan et al. (2015). Nature Genetics 47, 1236.
    """
    given = {"first": as_statistics(first, "first"), "second": as_statistics(second, "second")}
    aligned = align_variants({k: stats.table for k, stats in given.items()}, palindromic="drop")
    a, b = (
        _z_scores(
            s.table.iloc[aligned.rows[k]].set_axis(aligned.variants.index), None, aligned.signs[k]
        )
        for k, s in given.items()
    )
    table, data, findings = _matched(
        a.join(b, how="inner", rsuffix="2"), _as_scores(scores), weights
    )
    terms, expected = {}, np.ones(len(table))
    for number, z, size in (1, "z", "n"), (2, "z2", "n2"):
        own = data._replace(n=table[size].to_numpy())
        slopes, level = _heritability(table[z].to_numpy() ** 2, own, None, two_steps=False)
        terms[f"heritability_{number}"], terms[f"intercept_{number}"] = slopes @ data.counts, level
        expected *= (slopes[0] @ data.counts).clip(0, 1) * own.unit + level[0]
    if min(terms["heritability_1"].min(), terms["heritability_2"].min()) <= 0:
        raise EstimationError("A heritability is about 0 or below, so there is no correlation.")
    y = (table["z"] * table["z2"]).to_numpy()
    data = data._replace(n=np.sqrt(table["n"] * table["n2"]).to_numpy())

    def weigh(total: float, level: float) -> Array:
        return 1 / (expected + (np.clip(total, -1, 1) * data.unit + level) ** 2) / data.own

    slopes, level = _regress(y, data, weigh, (_moment(y, data), 0.0), None)
    covariance = slopes @ data.counts
    ratio = covariance / np.sqrt(terms["heritability_1"] * terms["heritability_2"])
    terms = {"correlation": ratio, "covariance": covariance, "cross_intercept": level, **terms}
    return _fit(terms, y, data, "observed scale", aligned.findings + findings)


def _as_scores(source: Any) -> LDScores:
    return source if isinstance(source, LDScores) else read_ld_scores(source)


def _z_scores(table: pd.DataFrame, n: float | None, signs: Any = 1) -> pd.DataFrame:
    if n is None and ("n" not in table or table["n"].isna().all()):
        raise InputError("The statistics have no sample size: add the column n.")
    size = table["n"].astype(float) if n is None else float(as_positive(n, "n"))
    found = pd.DataFrame({"z": signs * table["beta"] / table["se"], "n": size})
    return found[np.isfinite(found["z"]) & (found["n"] > 0)]


def _matched(
    table: pd.DataFrame, scores: LDScores, weights: Any
) -> tuple[pd.DataFrame, _Data, Findings]:
    own = (scores if weights is None else _as_scores(weights)).scores.sum(axis=1)
    ids, findings = scores.scores.index, Findings()
    keep = (table.index.get_indexer(ids) >= 0) & ~ids.duplicated(keep=False)
    own = own[~own.index.duplicated()].reindex(ids).to_numpy()
    keep &= ~np.isnan(own)
    if (n := int(keep.sum())) < 5 * _BLOCKS:
        raise InputError(f"Only {counted(n, 'variant')} have both a statistic and an LD score.")
    if n < _ENOUGH:
        message = f"{counted(n, 'variant')} are few: the estimate is of their part of the genome."
        findings += [notice("few_variants", message, doubtful=True, n=n)]
    table = table.loc[ids[keep]]
    values, counts = scores.scores.to_numpy(float)[keep], scores.n_variants.to_numpy(float)
    return table, _Data(values, np.maximum(own[keep], 1), counts, table["n"].to_numpy()), findings


def _moment(excess: Array, data: _Data) -> float:
    return float(data.counts.sum() * excess.mean() / np.mean(data.scores.sum(axis=1) * data.n))


def _heritability(
    y: Array, data: _Data, fixed: float | None, two_steps: bool
) -> tuple[Array, Array]:
    def weigher(data: _Data) -> Callable[[float, float], Array]:
        return lambda total, level: 1 / (level + np.clip(total, 0, 1) * data.unit) ** 2 / data.own

    start = _moment(y - 1, data), 1.0 if fixed is None else fixed
    if fixed is not None or not two_steps:
        return _regress(y, data, weigher(data), start, fixed)
    small = np.flatnonzero(y < _FIRST_STEP)
    first = _Data(data.scores[small], data.own[small], data.counts, data.n[small])
    relative = first._replace(scores=first.scores * first.n[:, None] / data.n.mean())
    weights = weigher(data)(*start)
    level = _regress(y[small], first, weigher(relative), start, None, weights[small])[1]
    edges = np.r_[0, small[_edges(len(small))[1:]]]
    slopes = _regress(y, data, weigher(data), start, level[0], weights, edges)[0]
    x = data.scores[:, 0] * data.n
    return slopes - (weights @ x) / (weights @ x**2) * (level - level[0])[:, None], level


def _edges(n: int) -> Array:
    return np.floor(np.linspace(0, n, _BLOCKS + 1)).astype(int)[:-1]


def _regress(
    y: Array,
    data: _Data,
    weigh: Callable[[float, float], Array],
    start: tuple[float, float],
    fixed: float | None,
    weights: Array | None = None,
    edges: Array | None = None,
) -> tuple[Array, Array]:
    """Return slopes and the intercept: from all variants in row 0, and then without each block."""
    k, mean_n = data.scores.shape[1], data.n.mean()
    x = data.scores * (data.n / mean_n)[:, None]
    x, y = (np.column_stack([x, np.ones(len(y))]), y) if fixed is None else (x, y - fixed)
    weights = weigh(*start) if weights is None else weights
    for _ in range(2 if k == 1 else 0):
        found = np.linalg.lstsq((x.T * weights) @ x, (x.T * weights) @ y)[0]
        weights = weigh(found[0] * data.counts[0] / mean_n, found[1] if fixed is None else fixed)
    rows = np.split(np.arange(len(y)), (_edges(len(y)) if edges is None else edges)[1:])
    both = np.column_stack([x, y])
    blocks = np.array([(x[own].T * weights[own]) @ both[own] for own in rows])
    sums = blocks.sum(axis=0) - np.concatenate([0 * blocks[:1], blocks])
    if np.linalg.matrix_rank(sums[0, :, :-1]) < x.shape[1]:
        raise EstimationError("The LD scores are constant, or some category is a sum of others.")
    found = np.linalg.solve(sums[..., :-1], sums[..., -1:])[..., 0]
    return found[:, :k] / mean_n, found[:, -1] if fixed is None else np.full(len(found), fixed)


def _to_liability(sample: float, population: float) -> float:
    p, k = check_level(sample, "prevalence"), check_level(population, "prevalence")
    return float((k * (1 - k)) ** 2 / (p * (1 - p)) * 2 * np.pi * np.exp(special.ndtri(k) ** 2))


def _fit(
    terms: dict[str, Array], y: Array, data: _Data, scale: str, findings: Findings
) -> LDScoreFit:
    values = pd.DataFrame(terms)
    estimate = values.iloc[0].rename(None)
    se = values.iloc[1:].apply(lambda without: np.sqrt(jackknife_covariance(without.to_numpy())))
    null = estimate.index.str.startswith(("intercept", "enrichment"))
    points = pd.DataFrame({"score": data.scores.sum(axis=1), "y": y})
    return LDScoreFit(
        estimate=estimate,
        se=se,
        pvalue=Estimate(estimate=estimate - null, se=se).pvalue,
        method="LD score regression",
        scale=scale,
        n_variants=len(y),
        mean_chi_squared=float(y.mean()),
        findings=findings,
        _bins=points.groupby(points["score"].rank(method="first") * 25 // (len(y) + 1)).mean(),
    )
