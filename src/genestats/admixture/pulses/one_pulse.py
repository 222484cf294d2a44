"""Ancestry fractions and the time since one pulse of admixture."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from genestats.admixture.data import KEYS, Tracts, autosomal, starts_of
from genestats.admixture.pieces import Pieces, replicate
from genestats.admixture.plots import plot_lengths
from genestats.admixture.pulses.estimators import Absorbed, LongTracts, Markov, SwitchCount
from genestats.admixture.results import (
    CONVENTION,
    MIN_UNITS,
    expected_histogram,
    fraction_terms,
    length_histogram,
    summarise,
)
from genestats.core.arguments import public
from genestats.core.batch import run_chunks, spans
from genestats.core.checks import (
    Array,
    Seed,
    as_floats,
    check_choice,
    check_integer,
    check_size,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.stats.resampling import bootstrap_totals

MAX_BOOTSTRAP_VALUES = 200_000_000
_GROUPS = {"population": [], "person": ["sample"], "haplotype": ["sample", "haplotype"]}
_GROUPS_PER_CHUNK = 50
_SIMULATED_AT_ONCE = 2_000_000
_METHODS = {
    Markov: "Markov likelihood",
    LongTracts: "likelihood of long tracts",
    Absorbed: "moments, short tracts absorbed",
    SwitchCount: "switch count",
}
_PROBLEMS = {
    "one_ancestry": "only one ancestry, so no time can be estimated",
    "no_switches": "no switch of ancestry, so t is 0",
    "not_converged": "a fit that did not converge",
}


class PulseFit(Estimate[pd.Series]):
    """One pulse: the terms ``t`` and ``fraction_<ancestry>``, under sample and haplotype if asked.

    Attributes
    ----------
    groups
        For each thing fitted: status ("ok", "one_ancestry", "no_switches", "not_converged"),
        switches, called_cm, loglik (up to a constant), and what the bootstrap drew: "people",
        "chromosomes" or "model".
    convention
        What t means.
    """

    groups: pd.DataFrame
    convention: str = CONVENTION
    _pieces: Pieces
    _ancestries: list[str]
    _shortest: float

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each term: estimate, se, lower, upper and status."""
        status = self.groups["status"].to_numpy().repeat(len(self._ancestries) + 1)
        return super().to_frame(level).drop(columns="pvalue").assign(status=status)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the tracts by length, with the counts that the fitted pulse implies."""
        pieces = self._pieces.closed(self._shortest)
        edges, observed = length_histogram(pieces, self._shortest, len(self._ancestries))
        terms = self.estimate.to_numpy().reshape(len(self.groups), -1)[pieces.unit[pieces.first]]
        shares = terms[:, 1:]
        expected = expected_histogram(edges, pieces.extents, shares, terms[:, :1] * (1 - shares))
        return plot_lengths(edges * 100, observed, expected, self._ancestries, ax)

    def _describe(self) -> str:
        return f"{super()._describe()}\n{self.convention}"


@public
def fit(
    tracts: Tracts,
    *,
    by: str = "population",
    method: str = "likelihood",
    min_length_cm: float = 0.0,
    n_bootstrap: int = 1000,
    rng: Seed = 0,
    executor: Any = None,
) -> PulseFit:
    """Estimate ancestry fractions and the generations since one pulse, from the autosomes.

    Ancestry along a haplotype is a Markov chain: crossovers come at the rate t per Morgan, and
    each draws an ancestry by its fraction (Gravel 2012). Any number of ancestries may meet in the
    pulse. A tract at a chromosome's end is censored, and an uncalled gap may hide switches.

    Parameters
    ----------
    by
        Fit the "population", each "person" or each "haplotype".
    method
        "likelihood" is the chain's own. With `min_length_cm`, it is that of the longer tracts, as
        in the tracts program but unbinned. "absorbed", for two ancestries, also corrects for
        undetected short tracts having joined their flanks. "switches" is
        ``t = switches / (2 m (1 - m) L)``, with m the called fraction and L the map length.
    min_length_cm
        The length under which tracts are not reliably detected.
    n_bootstrap
        Replicates; 0 for no intervals. They resample people if there are ten, or else copies of
        chromosomes if there are ten, or else simulate the fitted model.
    executor
        Shares the people or haplotypes among workers.

    Returns
    -------
    PulseFit
        The generations ``t`` and each ancestry's fraction, with bootstrap intervals.

    References
    ----------
    Gravel (2012). Genetics 191, 607.

    Examples
    --------
    >>> from genestats.admixture import simulate
    >>> fit(simulate(50, t=8, fractions={"AFR": 0.8, "EUR": 0.2})).estimate.round(1).to_dict()
    {'t': 8.0, 'fraction_AFR': 0.8, 'fraction_EUR': 0.2}
    """
    keys = _GROUPS[check_choice(by, _GROUPS, "by")]
    frame, findings = autosomal(tracts)
    estimator = _estimator(method, check_shortest(min_length_cm, tracts), tracts.ancestries)
    n_bootstrap = check_integer(n_bootstrap, "n_bootstrap", minimum=0)
    begins = starts_of(frame, keys)
    edges, terms = (
        np.r_[np.flatnonzero(begins), len(frame)],
        ["t", *fraction_terms(tracts.ancestries)],
    )
    size = (len(edges) - 1) * len(terms) * n_bootstrap
    check_size(size, MAX_BOOTSTRAP_VALUES, "bootstrap values", "lower n_bootstrap")
    pieces = Pieces.of(frame, tracts.lengths_cm, np.cumsum(starts_of(frame, ["sample"])))
    seed = int(np.random.default_rng(rng).integers(2**63))
    groups = [((seed, n), pieces.take(slice(*span))) for n, span in enumerate(pairwise(edges))]
    chunks = [groups[span] for span in spans(len(groups), _GROUPS_PER_CHUNK)]
    parts = run_chunks(
        _fit_chunk, chunks, (estimator, n_bootstrap), executor=executor, label="Fitting"
    )
    about, values, draws, df = zip(*(row for part in parts for row in part), strict=True)
    labels = frame.loc[begins, keys].astype(object)
    table = pd.DataFrame(about, _index(labels) if keys else pd.Index(["population"]))
    rows = labels.loc[labels.index.repeat(len(terms))].assign(term=terms * len(table))
    return PulseFit(
        **summarise(np.concatenate(values), np.concatenate(draws), _index(rows)),
        df=np.repeat(df, len(terms)),
        groups=table,
        method=_METHODS[type(estimator)],
        findings=tracts.findings + findings + _problems(table) + _unmixed(frame, by),
        _pieces=pieces._replace(unit=np.cumsum(begins) - 1),
        _ancestries=tracts.ancestries,
        _shortest=estimator.shortest,
    )


def check_shortest(min_length_cm: float, tracts: Tracts) -> float:
    """Return the minimum length in Morgans, if the tracts can be dated with it."""
    if len(tracts.ancestries) < 2:
        raise EstimationError(f"Every tract is '{tracts.ancestries[0]}': there is no admixture.")
    shortest = float(as_floats(min_length_cm, "min_length_cm", ndim=0))
    if not 0 <= shortest < (tracts.frame["end_cm"] - tracts.frame["start_cm"]).max():
        raise InputError(f"min_length_cm must lie between 0 and the longest tract, not {shortest}.")
    return shortest / 100


def resampling_units(pieces: Pieces) -> tuple[Pieces, str]:
    """Renumber units that are people from 0; with too few of them, use copies of chromosomes."""
    if pieces.unit[-1] - pieces.unit[0] + 1 >= MIN_UNITS:
        return pieces._replace(unit=pieces.unit - pieces.unit[0]), "people"
    kind = "chromosomes" if pieces.first.sum() >= MIN_UNITS else "model"
    return pieces._replace(unit=np.cumsum(pieces.first) - 1), kind


def _estimator(method: str, shortest: float, ancestries: list[str]) -> SwitchCount:
    kinds = {
        "likelihood": LongTracts if shortest else Markov,
        "absorbed": Absorbed,
        "switches": SwitchCount,
    }
    kind = kinds[check_choice(method, kinds, "method")]
    if kind is SwitchCount and shortest:
        raise InputError("The switch count uses every tract: leave out min_length_cm.")
    if kind is Absorbed and (not shortest or len(ancestries) != 2):
        raise InputError("The method 'absorbed' needs min_length_cm, and exactly two ancestries.")
    return kind(len(ancestries), shortest)


def _index(labels: pd.DataFrame) -> pd.Index:
    return pd.MultiIndex.from_frame(labels) if labels.shape[1] > 1 else pd.Index(labels.iloc[:, 0])


def _fit_chunk(groups: list[tuple[Any, Pieces]], shared: tuple[SwitchCount, int]) -> list[Any]:
    return [_fit_group(pieces, *shared, np.random.default_rng(seed)) for seed, pieces in groups]


def _fit_group(
    pieces: Pieces, estimator: SwitchCount, n_bootstrap: int, rng: np.random.Generator
) -> tuple[dict[str, Any], Array, Array, float]:
    """Return a group's summary, terms, draws and degrees of freedom."""
    pieces, kind = resampling_units(pieces)
    by_unit = estimator.statistics(pieces)
    t, shares, loglik, converged = (x[0] for x in estimator.fit(by_unit.sum(axis=0)[None]))
    status = "one_ancestry" if np.ptp(pieces.ancestry) == 0 else "no_switches" if t == 0 else "ok"
    status, t = (status, t) if converged else ("not_converged", np.nan)
    draws = np.full((len(shares) + 1, n_bootstrap), np.nan, np.float32)
    if n_bootstrap and status == "ok":
        if kind == "model":
            lengths = (
                pieces.surveyed[pieces.first] if type(estimator) is SwitchCount else pieces.extents
            )
            block = max(int(_SIMULATED_AT_ONCE / (t * lengths.sum() + len(lengths))), 1)
            sizes = [span.stop - span.start for span in spans(n_bootstrap, block)]
            drawn = (replicate(rng, lengths, t, shares, n) for n in sizes)
            totals = np.concatenate([estimator.statistics(one) for one in drawn])
        else:
            totals = bootstrap_totals(rng, by_unit, n_bootstrap)
        again = estimator.fit(totals)
        draws[:, again.converged] = np.c_[again.t, again.shares][again.converged].T
    about = {"status": status, "switches": int(pieces.switch.sum())}
    about |= {"called_cm": pieces.length.sum() * 100, "loglik": loglik, "bootstrap": kind}
    return about, np.r_[t, shares], draws, np.inf if kind == "model" else len(by_unit) - 1


def _problems(groups: pd.DataFrame) -> list[Finding]:
    findings = []
    for status, problem in _PROBLEMS.items():
        keys = groups.index[groups["status"] == status]
        if names := [" haplotype ".join(key) if isinstance(key, tuple) else key for key in keys]:
            message = f"{listing(names)} {'has' if len(names) == 1 else 'have'} {problem}."
            findings.append(notice(status, message, doubtful=True, groups=names[:100]))
    return findings


def _unmixed(frame: pd.DataFrame, by: str) -> list[Finding]:
    """Report haplotypes of one ancestry inside a group, where chance does not explain them."""
    if by == "haplotype":
        return []
    first = np.flatnonzero(starts_of(frame, KEYS[:2]))
    runs = np.add.reduceat(starts_of(frame, [*KEYS[:2], "ancestry"]).astype(int), first)
    if not (runs == 1).any() or runs.mean() < 5:
        return []
    rows = frame.iloc[first[runs == 1]]
    names = [f"{s} haplotype {h}" for s, h in zip(rows["sample"], rows["haplotype"], strict=True)]
    message = (
        f"One ancestry fills {counted(len(names), 'haplotype')} ({listing(names, 3)}), which "
        "suggests an unmixed parent rather than one pulse. Fit by haplotype to keep them apart."
    )
    return [notice("one_ancestry", message, doubtful=True, groups=names[:100])]
