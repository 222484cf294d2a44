"""Checks of the individuals: duplicates, and those that do not descend from the founders."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, check_level, check_size, counted, listing
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.qtl import plots
from genestats.qtl.data import Cross
from genestats.qtl.hmm.model import loglik, make_models

MAX_INDIVIDUALS = 20_000
_MARKERS_AT_ONCE = 4096
_MISS_RATE = 1e-3
_MISFIT_RATES = (0.1, 0.2, 0.35, 0.5)


class DuplicateLines(Detection):
    """Pairs of individuals that look like one sample typed twice.

    Attributes
    ----------
    pairs
        A row per pair: first, second, n (markers called in both), discordance and pvalue.
    discordance
        The share of differing calls, individuals by individuals.
    """

    pairs: pd.DataFrame
    discordance: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the discordance of all pairs, with a line at the highest among the duplicates."""
        values = self.discordance.to_numpy()[np.triu_indices(len(self.discordance), 1)]
        edge = self.pairs["discordance"].max()
        ax = plots.histogram(values, edge, "share of calls that differ", "pairs", ax)
        ax.set_yscale("log")
        return ax

    def _flagged(self) -> Any:
        return pd.unique(self.pairs[["first", "second"]].to_numpy().ravel())


class MismatchedLines(Detection):
    """Individuals whose calls are no mosaic of the founders.

    Attributes
    ----------
    ids
        Those individuals.
    lod
        By individual, for an error rate of 10% or more against the given one.
    threshold
        The LOD that an individual must pass.
    """

    ids: list[str]
    lod: pd.Series
    threshold: float

    def to_frame(self) -> pd.DataFrame:
        """Return each individual's lod, and whether it is mismatched."""
        return pd.DataFrame({"lod": self.lod, "mismatched": self.lod > self.threshold})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the individuals' LOD scores and the threshold."""
        label = "LOD that the calls do not fit the founders"
        return plots.histogram(self.lod.to_numpy(), self.threshold, label, "individuals", ax)

    def _flagged(self) -> Any:
        return self.ids


@public
def find_duplicate_lines(
    cross: Cross, *, error_rate: float = 0.01, alpha: float = 0.01
) -> DuplicateLines:
    """Find pairs of individuals whose calls differ only by genotyping error.

    A pair must differ no more than two samples with this `error_rate` would. It must also be
    closer than chance allows, in a beta-binomial fitted to the discordance of all pairs; `alpha`
    is the chance of any false alarm under that fit. In a small genome, different lines can be
    nearly identical by chance, and then no pair is flagged.

    Returns
    -------
    DuplicateLines
        The pairs, and the discordance between all individuals.

    Examples
    --------
    >>> from genestats.qtl import simulate
    >>> len(find_duplicate_lines(simulate().cross).pairs)
    0
    """
    from scipy.stats import betabinom

    error_rate, alpha = check_level(error_rate, "error_rate"), check_level(alpha, "alpha")
    ids = cross.ids
    check_size(len(ids), MAX_INDIVIDUALS, "individuals to compare", "check subsets of the cross")
    same, shared = _agreements(cross.genotypes.to_numpy())
    discordance = 1 - np.divide(same, shared, out=np.full(same.shape, np.nan), where=shared > 0)
    first, second = np.nonzero(np.triu(shared, 1))
    n, rate = shared[first, second].astype(np.int64), discordance[first, second]
    differing, n_pairs = np.rint(n * rate).astype(np.int64), len(n)
    close = special.bdtrc(differing - 1, n, min(2 * error_rate, 1)) > _MISS_RATE
    pvalue = np.ones(n_pairs)
    if close.any() and (~close).sum() > 1:
        # Fitted to the clearly different pairs, so that duplicates do not hide each other.
        mean, variance = rate[~close].mean(), rate[~close].var()
        size = max(mean * (1 - mean) / max(variance, 1e-9) - 1, 1e-3)
        pvalue[close] = betabinom.cdf(differing[close], n[close], mean * size, (1 - mean) * size)
    at = np.flatnonzero(pvalue * n_pairs < alpha) if n_pairs else np.arange(0)
    pairs = pd.DataFrame(
        {"first": ids[first[at]], "second": ids[second[at]], "n": n[at]}
        | {"discordance": rate[at], "pvalue": pvalue[at]}
    )
    findings = cross.findings
    if len(pairs):
        names = (pairs["first"] + " = " + pairs["second"]).tolist()
        message = f"Nearly identical calls in {counted(len(pairs), 'pair')}: {listing(names)}."
        evidence = pairs[["first", "second"]].to_numpy()
        findings += [notice("duplicate_lines", message, doubtful=True, pairs=evidence)]
    return DuplicateLines(
        pairs=pairs, discordance=pd.DataFrame(discordance, ids, ids), findings=findings
    )


@public
def find_mismatched_lines(
    cross: Cross, *, error_rate: float = 0.01, map_function: str = "haldane", alpha: float = 0.01
) -> MismatchedLines:
    """Find individuals that do not fit the founders: foreign, contaminated or failed samples.

    Each individual's likelihood is averaged over error rates from 10% to 50%, and compared with
    that at `error_rate`. As in `find_flipped_markers`, a threshold of individuals / `alpha` holds
    the chance of any false alarm under the model. Two swapped lines of the same cross both fit
    it, so genotypes alone cannot show that.

    Returns
    -------
    MismatchedLines
        The individuals that do not fit, and each one's LOD.
    """
    models = make_models(cross, error_rate, map_function)[0].values()
    threshold = float(np.log10(len(cross.ids) / check_level(alpha, "alpha")))
    fits = np.array(
        [
            loglik([replace(model, error_rate=rate, strict=True) for model in models])
            for rate in (error_rate, *_MISFIT_RATES)
        ]
    )
    ratio = special.logsumexp(fits[1:], axis=0, b=1 / len(_MISFIT_RATES)) - fits[0]
    lod = pd.Series(ratio / np.log(10), cross.ids, name="lod")
    findings = cross.findings
    if ids := list(lod.index[lod > threshold]):
        message = f"The calls of {counted(len(ids), 'individual')} do not fit the founders: "
        findings += [
            notice("mismatched_lines", f"{message}{listing(ids)}.", doubtful=True, ids=ids)
        ]
    return MismatchedLines(ids=ids, lod=lod, threshold=threshold, findings=findings)


def _agreements(calls: Array) -> tuple[Array, Array]:
    """Count, for each pair, the markers with the same call and the markers called in both."""
    same, shared = np.zeros((2, len(calls), len(calls)))
    for span in spans(calls.shape[1], _MARKERS_AT_ONCE):
        block = calls[:, span]
        for total, flags in [
            (shared, block >= 0),
            *((same, block == c) for c in range(block.max() + 1)),
        ]:
            indicator = flags.astype(np.float32)
            total += indicator @ indicator.T
    return same, shared
