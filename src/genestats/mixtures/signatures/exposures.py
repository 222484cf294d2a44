"""Exposures to known signatures, by likelihood."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_counts,
    as_floats,
    as_positive,
    check_choice,
    check_unique,
    listing,
    reject,
)
from genestats.core.findings import notice
from genestats.core.intervals import critical_value
from genestats.core.jit import in_threads, kernel_array
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.mixtures import engine
from genestats.mixtures.plots import stacked
from genestats.mixtures.read import read_matrix
from genestats.mixtures.signatures.catalogues import CHANNELS, Catalogue, by_channel
from genestats.stats.search import crossing

_FEW_MUTATIONS, _POOR_COSINE, _TINY = 100, 0.9, 1e-9


class Exposures(Result):
    """The mutations that each signature accounts for.

    Attributes
    ----------
    estimate
        Samples by signatures; a row adds up to the sample's mutations.
    samples
        n_mutations, the cosine between catalogue and fit, and the dispersion: the full model's
        deviance for each degree of freedom, or 1 if that is less.
    """

    estimate: pd.DataFrame
    samples: pd.DataFrame
    _counts: Array
    _profiles: Array
    _full: Array

    def conf_int(
        self, level: float = 0.95, *, signatures: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Return limits for each sample's chosen signatures, or for these.

        They span two profile intervals: with every signature free, and with the chosen ones. The
        first alone is too low, as absent signatures can only take mutations away.
        """
        names, rows = self.estimate.columns, {}
        wanted = [
            names.get_loc(check_choice(name, names, "The signature")) for name in signatures or ()
        ]
        for i, (sample, own) in enumerate(self.estimate.iterrows()):
            for j in wanted or np.flatnonzero(own):
                rows[sample, names[j]] = (
                    own.iloc[j],
                    *self._limits(i, int(j), critical_value(level)),
                )
        index = pd.MultiIndex.from_tuples(rows, names=["sample", "signature"])
        return pd.DataFrame(list(rows.values()), index, ["estimate", "lower", "upper"])

    def test_presence(self, signature: str) -> pd.Series:
        """Return each sample's p-value against a fit by all the other signatures."""
        names = self.estimate.columns
        j = names.get_loc(check_choice(signature, names, "The signature"))
        every = np.arange(len(names))
        z = np.array([self._distance(i, j, x, every)(0.0) for i, x in enumerate(self._full)])
        return pd.Series(
            np.where(z > 0.01, special.ndtr(-z), 1), self.estimate.index, name="pvalue"
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the shares as stacked bars."""
        return stacked(
            self.estimate.div(self.estimate.sum(axis=1), axis=0), ax, "share of mutations"
        )

    def _distance(self, i: int, j: int, start: Array, on: Array) -> Callable[[float], float]:
        """Return the root likelihood ratio against an exposure, among the signatures `on`."""
        y, profiles, x = self._counts[i], self._profiles, start[on]
        top = engine.fit_counts(y, profiles[on], np.full(len(y), _TINY), x)
        others, scale = on != j, self.samples["dispersion"].iloc[i]

        def distance(value: float) -> float:
            rest, offset = x[others] + (not x[others].any()), value * profiles[j] + _TINY
            less = engine.fit_counts(y, profiles[on[others]], offset, rest)
            return float(np.sqrt(max(2 * (top - less), 0) / scale))

        return distance

    def _limits(self, i: int, j: int, z: float) -> tuple[float, float]:
        chosen, total, ends = self.estimate.to_numpy()[i], self._counts[i].sum(), []
        every = np.arange(len(chosen))
        for start, on in (self._full[i], every), (chosen, every[(chosen > 0) | (every == j)]):
            distance = self._distance(i, j, start, on)

            def excess(value: float, distance: Any = distance) -> float:
                return distance(value) - z

            ends += [crossing(excess, start[j], edge, tolerance=0.01) for edge in (0, total)]
        return min(ends), max(ends)


@public
def fit_signatures(
    counts: Any, signatures: Any, *, penalty: float | None = None, opportunities: Any = None
) -> Exposures:
    """Fit each sample's catalogue as a sparse mixture of known signatures.

    Parameters
    ----------
    counts, signatures
        A `Catalogue`, and tables or their files. Channels may be in rows or columns, in any order,
        and in the usual spellings.
    penalty
        The likelihood ratio, over the dispersion, that a signature needs to stay. By default
        twice the log of the number of signatures; 0 keeps them all.
    opportunities
        By trinucleotide, how much commoner it is in what was sequenced than where the signatures
        were learnt. See `count_trinucleotides`.

    Returns
    -------
    Exposures
        With `conf_int` and `test_presence`.

    References
    ----------
    Alexandrov et al. (2020). Nature 578, 94.
    Ng et al. (2017). Science Translational Medicine 9, eaan6446.
    """
    if isinstance(counts, Catalogue):
        table, findings = counts.counts, counts.findings
    else:
        table, findings = read_matrix(counts, "counts")
    known, read = read_matrix(signatures, "signatures")
    table, known = by_channel(table, "counts"), by_channel(known, "signatures")
    findings += read
    y, profiles = kernel_array(as_counts(table, "counts")), as_floats(known, "signatures")
    check_unique(known.index, "The signatures' names")
    reject(
        (profiles < 0) | ~profiles.any(axis=1, keepdims=True),
        known,
        "signatures",
        "they need positive values",
    )
    if opportunities is not None:
        contexts = CHANNELS.str[0] + CHANNELS.str[2] + CHANNELS.str[6]
        profiles = profiles * as_positive(
            align(opportunities, contexts, "opportunities"), "opportunities"
        )
    profiles = kernel_array(profiles / profiles.sum(axis=1, keepdims=True))
    limit = (
        2 * np.log(len(known)) if penalty is None else float(as_floats(penalty, "penalty", ndim=0))
    )
    (full, sparse), dispersion = np.zeros((2, len(y), len(known))), np.ones(len(y))
    in_threads(engine.fit_exposures, len(y), y, profiles, limit, full, sparse, dispersion, grain=8)
    fitted, total = sparse @ profiles, y.sum(axis=1)
    with np.errstate(invalid="ignore"):
        cosine = (
            (fitted * y).sum(axis=1) / np.linalg.norm(fitted, axis=1) / np.linalg.norm(y, axis=1)
        )
    if (few := total < _FEW_MUTATIONS).any():
        message = (
            f"{listing(table.index[few])} have under {_FEW_MUTATIONS} mutations: see conf_int."
        )
        findings += [notice("few_mutations", message, doubtful=True, n=few.sum())]
    if (poor := (cosine < _POOR_COSINE) & (dispersion > 2)).any():
        message = f"The signatures do not explain {listing(table.index[poor])}: one is missing."
        findings += [notice("component_missing", message, doubtful=True, n=poor.sum())]
    return Exposures(
        estimate=pd.DataFrame(sparse, table.index, known.index),
        samples=pd.DataFrame(
            {"n_mutations": total, "cosine": cosine, "dispersion": dispersion}, table.index
        ),
        findings=findings,
        _counts=y,
        _profiles=profiles,
        _full=full,
    )
