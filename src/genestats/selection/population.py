"""The population size that explains the drift of neutral loci."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.intervals import IntervalRule, Limits, critical_value
from genestats.core.plotting import Axes, log_x, profile_curve
from genestats.core.results import Estimate
from genestats.selection.data.series import TimeSeries, as_series
from genestats.selection.hmm.chain import groups
from genestats.selection.hmm.lattice import Lattice
from genestats.selection.hmm.model import build_model
from genestats.selection.simulation import simulate
from genestats.stats.mixtures import em_weights
from genestats.stats.resampling import jackknife_covariance

_METHODS = {
    "likelihood": "Wright-Fisher maximum likelihood, profile interval",
    "jonas": "Jónás's moment estimator, block jackknife",
    "jorde_ryman": "Jorde and Ryman's moment estimator, block jackknife",
    "waples": "Waples's moment estimator, block jackknife",
}
_RANGE = (4, 10_000_000)  # chromosomes
_BLOCKS = 50
_BOOTSTRAP_LOCI = 10_000
_BUMPS = 17
_EM_STEPS = 150
_RESOLVED_DROPS = (0.0, 2.0, 8.0)


def _size_limits(fit: "PopulationSize", level: float) -> Limits:
    """Return the profile limits or, for a moment estimator, Wald's on the scale of 1 / N."""
    root = critical_value(level)
    if fit.profile.empty:
        rate, se = fit._rate
        rates = rate + fit._shift + root * se, rate + fit._shift - root * se
        return _inverse(max(rates[0], rate)), _inverse(min(rates[1], rate))
    sizes = fit.profile.index[fit.profile >= fit.profile.max() - root**2 / 2]
    return sizes[0], np.inf if sizes[-1] == fit.profile.index[-1] else sizes[-1]


class PopulationSize(Estimate[float]):
    """An effective number of individuals. It is infinite if no drift shows; there is no p-value.

    Attributes
    ----------
    n
        The loci used.
    inflation
        How far the variance between blocks of neighbouring loci exceeds the likelihood's own, as
        it does under linkage. The interval is widened to match. NaN for a moment estimator.
    profile
        The log-likelihood by size, divided by `inflation`. Empty for a moment estimator.
    """

    n: int
    inflation: float
    profile: pd.Series
    _rate: tuple[float, float] = (np.nan, np.nan)  # a moment estimate of 1 / N, and its error
    _shift: float = 0.0  # what it misses by, in a parametric bootstrap
    _interval: IntervalRule = _size_limits

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the likelihood, or for a moment estimator the interval."""
        if self.profile.empty:
            return super().plot(ax)
        return log_x(profile_curve(self.profile, self.conf_int(), ax))


@public
def estimate_population_size(
    counts: Any,
    totals: Any = None,
    generations: Any = None,
    *,
    ploidy: int,
    error_rate: Any = None,
    pool_chromosomes: Any = None,
    method: str = "likelihood",
    correct_bias: bool = True,
) -> PopulationSize:
    """Estimate one constant population size from loci that are neutral, in genome order.

    Parameters
    ----------
    counts, totals, generations, ploidy, error_rate, pool_chromosomes
        As for `loglik`.
    method
        "likelihood" uses every sample (Williamson and Slatkin 1999), and learns the distribution
        of starting frequencies from the loci. "waples" (1989), "jorde_ryman" (2007) and "jonas"
        (Jónás and others 2016) compare each replicate's first and last samples, at loci that vary
        in the first. They know no miscalls, and only "jonas" knows pools.
    correct_bias
        Waples's estimate is biased by rare alleles and pools. Move its interval by the bias that a
        parametric bootstrap shows.

    Returns
    -------
    PopulationSize
        The effective number of individuals, with its interval.

    References
    ----------
    Williamson and Slatkin (1999). Genetics 152, 755.
    Waples (1989). Genetics 121, 379.
    Jorde and Ryman (2007). Genetics 177, 927.
    Jónás et al. (2016). Genetics 204, 723.

    Examples
    --------
    >>> from genestats.selection import simulate
    >>> design = {"generations": [0, 10, 20], "totals": 100, "n_loci": 2000}
    >>> data = simulate(s=0, population_size=300, ploidy=2, **design)
    >>> lower, upper = estimate_population_size(data, ploidy=2).conf_int()
    >>> lower < 300 < upper
    True
    """
    sampling = {"error_rate": error_rate, "pool_chromosomes": pool_chromosomes}
    data = as_series(counts, totals, generations, **sampling)
    check_choice(method, _METHODS, "method")
    build_model(data.generations, population_size=1, ploidy=ploidy)
    pairs = [pair for rows in data._replicate_rows() if (pair := _ends(data, rows))]
    seen = data.totals > 0
    span = np.where(seen, data.generations[:, None] - data.generations[0], np.nan)
    usable = np.fmax.reduce(span) > np.fmin.reduce(span)
    if not pairs or usable.sum() < 2:
        raise EstimationError("Drift shows only at two or more loci, each sampled at two dates.")
    findings = data.findings
    if method == "likelihood":
        fields = _by_likelihood(data._take(usable), ploidy, _first_guess(data, pairs, ploidy))
    else:
        fields = _by_moments(data, pairs, ploidy, method)
        if method == "waples" and correct_bias and np.isfinite(fields["estimate"]):
            fields |= _bootstrap_bias(data, pairs, ploidy, fields["_rate"])
        pooled = data.pool_chromosomes is not None and method != "jonas"
        if pooled or np.any(data.error_rate):
            message = f"'{method}' takes no account of {'pools' if pooled else 'miscalls'}."
            findings += [notice("noise_not_modelled", message, doubtful=True)]
    if np.isinf(fields["estimate"]):
        message = "Frequencies change no more than sampling explains, so only a lower limit holds."
        findings += [notice("no_drift", message, doubtful=True)]
    return PopulationSize(
        **fields,
        pvalue=np.nan,
        method=_METHODS[method],
        scale="effective population size",
        units=f"in {'haploid' if ploidy == 1 else 'diploid'} individuals",
        findings=findings,
    )


def _inverse(rate: float) -> float:
    return 1 / rate if rate > 0 else np.inf


def _by_blocks(values: Array) -> Array:
    """Add up the last axis within runs of neighbouring loci."""
    n = values.shape[-1]
    return np.add.reduceat(values, np.unique(np.arange(_BLOCKS) * n // _BLOCKS), axis=-1)


def _ends(data: TimeSeries, rows: Array) -> tuple[Array, Array] | None:
    rows = rows[data.totals[rows].any(axis=1)]
    times = data.generations[rows]
    if len(set(times)) < 2:
        return None
    return rows[times == times[0]], rows[times == times[-1]]


def _by_moments(
    data: TimeSeries, pairs: list[tuple[Array, Array]], ploidy: int, method: str
) -> dict[str, Any]:
    rates, used = [], np.zeros(data.n_loci, bool)
    for ends in pairs:
        (k, m), (n0, n1) = (
            [table[r].sum(axis=0) for r in ends] for table in (data.counts, data.totals)
        )
        keep = (k > 0) & (k < n0) & (n1 > 1)
        if keep.sum() < 2:
            raise EstimationError(
                "Fewer than two loci vary in the first sample and recur in the last."
            )
        used |= keep
        pools = [
            np.inf if data.pool_chromosomes is None else data.pool_chromosomes[r].sum()
            for r in ends
        ]
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.where(keep, _moment_terms(k / n0, m / n1, n0, n1, pools, method), 0)
            blocks = _by_blocks(terms)
            total = blocks.sum(axis=1, keepdims=True)
            sums = np.hstack([total, total - blocks])
            change = sums[0] / sums[1]
            if method == "jorde_ryman":
                change /= sums[2] / sums[3]
        elapsed = data.generations[ends[1][0]] - data.generations[ends[0][0]]
        rates.append(-ploidy * np.log1p(-np.minimum(change, 1 - 1e-12)) / elapsed)
    rate, *without = np.mean(rates, axis=0)
    se = float(np.sqrt(jackknife_covariance(np.array(without))))
    return {
        "estimate": float(_inverse(rate)),
        "se": float(se / rate**2) if rate > 0 else np.nan,
        "n": int(used.sum()),
        "inflation": np.nan,
        "profile": pd.Series(dtype=float),
        "_rate": (float(rate), se),
    }


def _bootstrap_bias(
    data: TimeSeries, pairs: list[tuple[Array, Array]], ploidy: int, found: tuple[float, float]
) -> dict[str, Any]:
    """Simulate the design from the first samples' frequencies, at two sizes."""
    (rate, se), rng = found, np.random.default_rng(0)
    loci = np.arange(_BOOTSTRAP_LOCI) * data.n_loci // _BOOTSTRAP_LOCI
    first = np.concatenate([rows for rows, _ in pairs])
    k, n = (table[first][:, loci].sum(axis=0) for table in (data.counts, data.totals))
    design: dict[str, Any] = {"generations": data.generations, "totals": data.totals[:, loci]}
    design |= {"initial": rng.beta(k + 0.5, n - k + 0.5), "pool_chromosomes": data.pool_chromosomes}
    rates = np.clip(rate, 1e-8, 0.25) + np.array([0, min(max(rate, 2 * se), 0.25)])
    drawn = (simulate(s=0, population_size=1 / r, ploidy=ploidy, rng=rng, **design) for r in rates)
    (low, noise), (high, _) = (
        _by_moments(each, pairs, ploidy, "waples")["_rate"] for each in drawn
    )
    slope = np.clip((high - low) / (rates[1] - rates[0]), 0.3, 2)
    return {"_shift": (rate - low) / slope, "_rate": (rate, float(np.hypot(se, noise) / slope))}


def _moment_terms(x: Array, y: Array, n0: Array, n1: Array, pools: list[Any], method: str) -> Array:
    """Return per-locus terms. The drift is the ratio of the first two's sums, over any others'."""
    squared, middle, ones = (x - y) ** 2, (x + y) / 2, np.ones(len(x))
    if method == "waples":
        return np.array([squared / (middle - x * y) - 1 / n0 - 1 / n1, ones])
    if method == "jorde_ryman":
        spread, depth = middle * (1 - middle), 1 / (1 / n0 + 1 / n1)  # loci weigh by their depth
        bias = (spread + squared / 4) * (1 - 1 / n1)
        return np.array([squared * (depth - 1 / 4) - spread, spread * depth, bias, spread])
    first, last = (1 / n + (1 - 1 / n) / pool for n, pool in zip((n0, n1), pools, strict=True))
    return np.array([squared - (middle - x * y) * (first + last), (middle - x * y) * (1 - last)])


def _starts(lattice: Lattice) -> Array:
    """Return distributions to mix: loss, fixation, and bumps evenly spaced on the arcsine scale."""
    place = np.arcsin(np.sqrt(lattice.frequency)) * 2 / np.pi * (_BUMPS - 1)
    bumps = np.exp(-((place - np.arange(_BUMPS)[:, None]) ** 2)) * lattice.weights
    starts = np.vstack([place == 0, lattice.frequency == 1, bumps])
    return starts / starts.sum(axis=1, keepdims=True)


def _neutral_logliks(data: TimeSeries, chromosomes: int, ploidy: int) -> Array:
    """Return each locus's log-likelihood, under the best mixture of starting frequencies."""
    size = chromosomes / ploidy
    model = build_model(data.generations, population_size=size, ploidy=ploidy, method="lattice")
    logs = np.empty((len(data._replicate_rows()), _BUMPS + 2, data.n_loci))
    for loci, chain in groups(data, model):
        logs[..., loci] = chain.by_start([(0.0, 0.0)], _starts)
    logs = np.maximum(np.hstack(list(logs)), -1e4)
    peak = logs.max(axis=0)
    likelihoods = np.exp(np.maximum(logs - peak, -200))
    weights = em_weights(likelihoods.T, _EM_STEPS)
    return (peak + np.log(weights @ likelihoods)).reshape(-1, data.n_loci).sum(axis=0)


def _first_guess(data: TimeSeries, pairs: list[tuple[Array, Array]], ploidy: int) -> float:
    """Return a rough number of chromosomes."""
    try:
        guess = ploidy * _by_moments(data, pairs, ploidy, "jonas")["estimate"]
    except EstimationError:
        return 1_000
    return float(np.clip(guess, 16, 100_000))


def _by_likelihood(data: TimeSeries, ploidy: int, guess: float) -> dict[str, Any]:
    """Interpolate in log size, adding sizes until the top of the curve is resolved."""
    from scipy.interpolate import CubicSpline

    known: dict[int, Array] = {}
    wanted = {round(guess * factor) for factor in (0.5, 1, 2)}
    while wanted:
        known |= {size: _by_blocks(_neutral_logliks(data, size, ploidy)) for size in wanted}
        x = np.log(sorted(known))
        spline = CubicSpline(x, [known[size] for size in sorted(known)])
        grid = np.unique(np.linspace(x[:-1], x[1:], 400))
        curve = spline(grid).sum(axis=1)
        wanted = _next_sizes(x, grid, curve) - set(known) if len(known) < 40 else set()
    best = grid[curve.argmax()]
    inside, scores, bend = x[0] < best < x[-1], spline(best, 1), -spline(best, 2).sum()
    inflation = 1.0
    if inside and len(scores) == _BLOCKS and bend > 0:
        inflation = max(1.0, float(scores.var(ddof=1) * _BLOCKS / bend))
    estimate = np.exp(best) / ploidy if best < x[-1] else np.inf
    return {
        "estimate": float(estimate),
        "se": float(estimate * np.sqrt(inflation / bend)) if inside and bend > 0 else np.nan,
        "n": data.n_loci,
        "inflation": inflation,
        "profile": pd.Series(
            curve / inflation, pd.Index(np.exp(grid) / ploidy, name="individuals")
        ),
    }


def _next_sizes(known: Array, grid: Array, curve: Array) -> set[int]:
    """Return sizes at the maximum and at each drop, unless a known one is near."""
    points = []
    for drop in _RESOLVED_DROPS:
        within = grid[curve >= curve.max() - drop]
        points += [within[0], within[-1]]
    near = min(0.2 * (points[3] - points[2]), 0.5)
    new = [point for point in points if np.abs(known - point).min() > near]
    new += [end + step for end, step in ((grid[0], -1), (grid[-1], 1.5)) if end in points]
    return set(np.rint(np.clip(np.exp(new), *_RANGE)).astype(int).tolist())
