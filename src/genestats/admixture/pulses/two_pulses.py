"""A second, later pulse from one source, and the test against one pulse."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.admixture.data import Tracts, autosomal, starts_of
from genestats.admixture.pieces import Pieces, draw_pedigrees
from genestats.admixture.plots import plot_lengths
from genestats.admixture.pulses.estimators import Fits, LongTracts, ends_seen, softmax_with_base
from genestats.admixture.pulses.one_pulse import check_shortest, resampling_units
from genestats.admixture.results import (
    CONVENTION,
    expected_histogram,
    fraction_terms,
    length_histogram,
    summarise,
)
from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, Seed, check_choice, check_integer
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.stats import HypothesisTest
from genestats.stats.newton import maximise
from genestats.stats.resampling import bootstrap_totals

_NODES = np.r_[0, np.geomspace(2e-4, 0.008, 10), np.geomspace(0.01, 5, 56)]
_OLDEST = 300  # without a bound, a few tiny tracts would make a pulse of their own
# Each start: t over that of one pulse, t2 over t, and m2 over the source's share.
_STARTS = ((1.5, 0.3, 0.3), (1.1, 0.7, 0.6))
_NULL_CROSSOVERS = 12_000
_NULL_BLOCK = 25
_TOLERANCE = 1e-3


class TwoPulseFit(Estimate[pd.Series]):
    """The terms ``t``, ``fraction_<ancestry>`` at founding, and the later ``t2`` and ``m2``.

    Attributes
    ----------
    source
        The ancestry that replaced a share m2 of the population at t2.
    test
        Against one pulse: twice the gain in log-likelihood, with a simulated p-value.
    loglik
        Of the tracts as a Poisson process, up to a constant.
    status
        "ok" or "not_converged".
    convention
        What t means. t2 counts meioses in the same way.
    """

    source: str
    test: HypothesisTest
    loglik: float
    status: str
    convention: str = CONVENTION
    _histograms: tuple[Any, ...]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each term: estimate, se, lower, upper and status."""
        return super().to_frame(level).drop(columns="pvalue").assign(status=self.status)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the tracts by length, with the counts under two pulses and under one."""
        edges, observed, expected, ancestries, null = self._histograms
        return plot_lengths(edges, observed, expected, ancestries, ax, null=null)

    def _describe(self) -> str:
        return f"{super()._describe()}\n{self.convention}"


@dataclass(frozen=True)
class _Model:
    """Parameters: log t, logit t2/t, logit m2, and log ratios of the founders' shares."""

    base: LongTracts
    source: int
    founders: Array

    def terms(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """Return t, the founding shares, t2 and m2."""
        t, shares = np.exp(x[..., :1]), np.zeros((*x.shape[:-1], len(self.founders)))
        shares[..., self.founders] = softmax_with_base(x[..., 3:])
        return t, shares, t * special.expit(x[..., 1:2]), special.expit(x[..., 2:3])

    def components(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """Return each ancestry's share and end rate, then the source's two of each.

        A tract of the source passes between founders' and newcomers' segments, so that its length
        is a mixture of two exponentials: the spectrum of that pair's symmetrised generator.
        """
        t, founding, t2, m2 = self.terms(x)
        shares = (1 - m2) * founding
        rates = (t - t2) * (1 - founding) + t2 * (1 - shares)
        old, a = (values[..., self.source, None] for values in (shares, rates))
        d, link = t2 * (1 - m2), t2 * np.sqrt(old * m2)
        angle, radius = np.arctan2(2 * link, a - d) / 2, np.hypot((a - d) / 2, link)
        slow = (np.sqrt(old) * np.sin(angle) + np.sqrt(m2) * np.cos(angle)) ** 2
        fast = (np.sqrt(old) * np.cos(angle) - np.sqrt(m2) * np.sin(angle)) ** 2
        pair = (a + d) / 2 + radius * np.array([-1, 1])
        return shares, rates, np.concatenate([slow, fast], axis=-1), pair

    def fit(self, totals: Array, lengths: Array, ends: Array, weights: Array, start: Array) -> Any:
        """Fit each row, whose tracts of the source have these lengths, ends and weights."""
        others = np.arange(len(self.founders)) != self.source

        def loglik(x: Array, rows: Array) -> Array:
            shares, rates, weight, pair = self.components(x)
            rest = self.base.terms(totals[rows], shares, rates)[..., others].sum(axis=-1)
            rest -= self.base.expected(totals[rows], weight, pair).sum(axis=-1)
            height = weight[..., None] * pair[..., None] ** np.arange(3)
            decay = np.exp((pair[..., :1] - pair[..., 1:]) * lengths)
            density = np.log(height[..., 0, ends] + height[..., 1, ends] * decay)
            slow = pair[..., 0] * totals[rows, self.source, 4]
            rest -= 1e4 * np.maximum(x[..., 0] - np.log(_OLDEST), 0) ** 3
            return rest - slow + np.einsum("prn,rn->pr", density, weights[rows])

        return maximise(loglik, start, tolerance=_TOLERANCE)

    def fit_nodes(self, statistics: Array, start: Array) -> Any:
        """Fit each row of `_statistics`, where lengths are shared between nodes."""
        weights = statistics[:, self.source, -3 * len(_NODES) :]
        used = weights.any(axis=0)
        lengths, ends = np.tile(_NODES, 3)[used], np.arange(3).repeat(len(_NODES))[used]
        return self.fit(statistics[..., :7], lengths, ends, weights[:, used], start)

    def search(self, statistics: Array, t: Array, shares: Array) -> tuple[Array, Array]:
        """Return the best point and value from several starts near a fit of one pulse."""
        fits, shares = [], np.maximum(shares, 1e-6)
        for older, later, part in _STARTS:
            m2 = shares[:, self.source] * (part if self.founders.all() else 1)
            before = shares - m2[:, None] * (np.arange(shares.shape[1]) == self.source)
            logits = np.log(before[:, self.founders])
            pulse = special.logit(np.c_[np.full(len(t), later), m2])
            start = np.c_[np.log(np.fmax(t, 0.1) * older), pulse, logits[:, 1:] - logits[:, :1]]
            fits.append(self.fit_nodes(statistics, start))
        points, values, _ = map(np.array, zip(*fits, strict=True))
        best = np.nan_to_num(values, nan=-np.inf).argmax(axis=0), np.arange(len(t))
        return points[best], values[best]


@public
def fit_two_pulses(
    tracts: Tracts,
    *,
    source: str | None = None,
    new_source: bool = False,
    min_length_cm: float = 0.0,
    n_bootstrap: int = 199,
    rng: Seed = 0,
) -> TwoPulseFit:
    """Fit a founding pulse and a later one to a population, and test them against one pulse.

    The ancestries meet at t, and at t2 one of them replaces a share m2 of the population. The fit
    is to the lengths of the tracts, as in Gravel (2012) but unbinned. Neighbouring tracts are not
    independent, and a real pedigree is not a Markov chain (Liang and Nielsen 2014), so the
    likelihood ratio is referred to pedigrees simulated under one pulse, not to chi-square.
    Whatever else spreads tract lengths, such as continuous migration, also rejects one pulse.

    Parameters
    ----------
    source
        The ancestry of the second pulse. By default the best one, and the test allows for choosing.
    new_source
        The source was not among the founders. This needs three ancestries or more.
    min_length_cm
        Shorter tracts are left out.
    n_bootstrap
        The replicates for the intervals, and as many simulations for the test.

    Returns
    -------
    TwoPulseFit
        The times and sizes of both pulses, and the test against one.

    References
    ----------
    Gravel (2012). Genetics 191, 607.
    Liang and Nielsen (2014). Genetics 197, 953.

    Examples
    --------
    >>> from genestats.admixture import simulate
    >>> tracts = simulate(20, t=20, fractions={"A": 0.2, "B": 0.8}, second_pulse=("A", 4, 0.1))
    >>> result = fit_two_pulses(tracts, n_bootstrap=19)
    >>> result.source, result.test.pvalue
    ('A', 0.05)
    """
    frame, findings = autosomal(tracts)
    names, generator = tracts.ancestries, np.random.default_rng(rng)
    base = LongTracts(len(names), check_shortest(min_length_cm, tracts))
    n_bootstrap = check_integer(n_bootstrap, "n_bootstrap", minimum=0)
    if new_source and len(names) < 3:
        raise InputError("new_source needs three ancestries: two to found, and one to follow.")
    sources = names if source is None else [check_choice(source, names, "source")]
    models = [
        _Model(base, names.index(n), (np.array(names) != n) | (not new_source)) for n in sources
    ]
    people = np.cumsum(starts_of(frame, ["sample"]))
    pieces, kind = resampling_units(Pieces.of(frame, tracts.lengths_cm, people))
    pieces = pieces.closed(base.shortest)
    by_unit = _statistics(base, pieces)
    total = by_unit.sum(axis=0)[None]
    one = base.fit(total[..., :7])
    if kind == "model" or not (one.t[0] > 0 and one.converged[0] and total[0, :, 2].all()):
        raise EstimationError(
            "Two pulses need ten copies of chromosomes, with switches and tracts of each ancestry."
        )
    found = [model.search(total, one.t, one.shares) for model in models]
    best = int(np.nan_to_num([value[0] for _, value in found], nan=-np.inf).argmax())
    model, statistic = models[best], max(2 * float(found[best][1][0] - one.loglik[0]), 0.0)
    own = (pieces.ancestry == model.source) & (pieces.length >= base.shortest)
    lengths, ends = pieces.length[own], ends_seen(pieces)[own]
    x, loglik, converged = model.fit(
        total[..., :7], lengths, ends, np.ones((1, own.sum())), found[best][0]
    )
    terms = ["t", *fraction_terms(names), "t2", "m2"]
    draws, pvalue = np.empty((len(terms), 0)), np.nan
    if n_bootstrap:
        totals = bootstrap_totals(generator, by_unit, n_bootstrap)
        again, _, settled = model.fit_nodes(totals, x.repeat(n_bootstrap, axis=0))
        draws = np.where(settled, np.hstack(model.terms(again)).T, np.nan)
        genome = tracts.lengths_cm[list(frame["chrom"].unique())].to_numpy() / 100
        copies = pieces.length.sum() / genome.sum()
        null = _null_statistics(models, genome, copies, one, n_bootstrap, generator)
        pvalue = float((1 + (null >= statistic).sum()) / (1 + n_bootstrap))
        findings.append(_verdict(statistic, pvalue, n_bootstrap, names[model.source]))
    if not converged[0]:
        findings.append(notice("not_converged", "The two pulses did not converge.", doubtful=True))
    method = "likelihood ratio, against simulations of one pulse"
    return TwoPulseFit(
        **summarise(np.hstack(model.terms(x))[0], draws, pd.Index(terms, name="term")),
        df=len(by_unit) - 1,
        source=names[model.source],
        test=HypothesisTest(statistic=statistic, df=np.nan, pvalue=pvalue, method=method),
        loglik=float(loglik[0]),
        status="ok" if converged[0] else "not_converged",
        method=f"two pulses, the second of {names[model.source]}",
        findings=tracts.findings + findings,
        _histograms=_histograms(model, x[0], one.t[0], one.shares[0], pieces, names),
    )


def _statistics(base: LongTracts, pieces: Pieces) -> Array:
    """Add to the statistics of one pulse the lengths at nodes, by the number of ends seen."""
    long, ends = pieces.length >= base.shortest, ends_seen(pieces)
    nodes = [
        pieces.spread(long & (ends == n), pieces.length, _NODES, base.n_ancestries)
        for n in range(3)
    ]
    return np.concatenate([base.statistics(pieces), *nodes], axis=-1)


def _null_statistics(
    models: list[_Model], genome: Array, copies: float, one: Fits, n: int, rng: np.random.Generator
) -> Array:
    """Simulate the statistic for so many copies of a genome, under one pulse in full pedigrees.

    A large sample is simulated in part. The mean is then scaled by size, which is conservative.
    """
    base, t, parts = models[0].base, min(one.t[0], _OLDEST), []
    kept = max(round(min(copies, _NULL_CROSSOVERS / (t * genome.sum()))), 1)
    for span in spans(n, _NULL_BLOCK):
        pieces = draw_pedigrees(rng, genome, kept * (span.stop - span.start), t, one.shares[0])
        totals = _statistics(base, pieces._replace(unit=pieces.unit // kept))
        null = base.fit(totals[..., :7])
        best = np.fmax.reduce([model.search(totals, null.t, null.shares)[1] for model in models])
        parts.append(np.fmax(2 * (best - null.loglik), 0))
    statistics, scale = np.concatenate(parts), max(copies / kept, 1)
    return statistics.mean() * scale + (statistics - statistics.mean()) * np.sqrt(scale)


def _verdict(statistic: float, pvalue: float, n: int, source: str) -> Any:
    numbers = (
        f"(likelihood ratio statistic {statistic:.1f}, p = {pvalue:.3g} from {n:,} simulations)"
    )
    if pvalue <= 0.05:
        message = f"One pulse is rejected for a second pulse of '{source}' {numbers}."
        return notice("one_pulse_rejected", message, statistic=statistic, pvalue=pvalue)
    message = f"One pulse is not rejected {numbers}, so t2 and m2 mean little."
    return notice("one_pulse_suffices", message, doubtful=True, statistic=statistic, pvalue=pvalue)


def _histograms(
    model: _Model, x: Array, t: float, shares: Array, pieces: Pieces, names: list[str]
) -> tuple[Any, ...]:
    edges, observed = length_histogram(pieces, model.base.shortest, len(names))
    extents, components = pieces.extents, model.components(x)
    expected = expected_histogram(edges, extents, *components[:2])
    expected[model.source] = expected_histogram(edges, extents, *components[2:]).sum(axis=0)
    null = expected_histogram(edges, extents, shares, t * (1 - shares))
    return edges * 100, observed, expected, names, null
