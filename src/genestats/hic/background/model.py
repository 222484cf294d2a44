"""A negative-binomial model of the background, by replicate, distance and bin annotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_integer, check_unique, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.balancing import replicate_weights
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import among
from genestats.hic.data.regions import find_regions, locate_pixels
from genestats.stats import GLMFit, fit_glm

_DISTANCE_TERMS = ("distance_spline", "log_distance", "log1p_distance")
_BIN_TERMS = {"gc": "gc", "mappability": "mappability", "sites": "sites", "log_sites": "sites"}
_REACH = 400
_MIN_PIXELS_PER_TERM = 3
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, kw_only=True)
class BackgroundModel:
    """The terms of the background's log mean, beside an intercept for each replicate.

    The terms are "distance_spline" (a natural cubic spline in log distance), "log_distance",
    "log1p_distance", and the sums over a pixel's two bins of "gc", "mappability", "sites" and
    "log_sites" (of the sites, or of a half where there are none).

    Attributes
    ----------
    by_condition
        Terms with a coefficient for each condition. "auto" is the spline, and gc if known.
    shared
        Terms with one coefficient. "auto" is mappability and sites, where known.
    dispersion
        The variance is ``mean + dispersion * mean**2``. None estimates it, and 0 is Poisson.
    max_pixels
        A region with more is fitted on this many, spread evenly over log distance.
    """

    by_condition: Sequence[str] | str = "auto"
    shared: Sequence[str] | str = "auto"
    dispersion: float | None = None
    max_pixels: int = 30_000

    def _terms(self, bins: pd.DataFrame) -> tuple[list[str], list[str]]:
        given = [
            None if terms == "auto" else [terms] if isinstance(terms, str) else list(terms)
            for terms in (self.by_condition, self.shared)
        ]
        named = check_unique([term for terms in given for term in terms or ()], "The model's terms")
        for term in named:
            check_choice(term, [*_DISTANCE_TERMS, *_BIN_TERMS], "A term of the model")
            if term in _BIN_TERMS and _BIN_TERMS[term] not in bins:
                raise InputError(
                    f"The term '{term}' needs a {_BIN_TERMS[term]} column in the bin table: add "
                    f"one, name it with --column {_BIN_TERMS[term]}=NAME, or drop the term."
                )
        free = {"distance", *bins} - {_BIN_TERMS.get(term, "distance") for term in named}
        own, shared = (
            [t for t in usual if _BIN_TERMS.get(t, "distance") in free] if terms is None else terms
            for terms, usual in zip(
                given, (["distance_spline", "gc"], ["mappability", "sites"]), strict=True
            )
        )
        return own, shared


@dataclass(frozen=True)
class _Design:
    """Builds the rows of the model: all pixels of the first replicate, then of the second."""

    bins: pd.DataFrame
    conditions: pd.Series
    own: list[str]
    shared: list[str]
    knots: Array
    weights: Array

    def matrix(self, i: Array, j: Array) -> pd.DataFrame:
        member = np.eye(len(self.conditions)).repeat(len(i), axis=0)
        columns = {
            f"replicate[{name}]": member[:, k] for k, name in enumerate(self.conditions.index)
        }
        for term in [*self.own, *self.shared]:
            for name, values in self._values(term, i, j).items():
                values = np.tile(values, len(self.conditions))
                if term in self.shared:
                    columns[name] = values
                    continue
                for condition in self.conditions.unique():
                    chosen = (self.conditions == condition).to_numpy().repeat(len(i))
                    columns[f"{name}[{condition}]"] = values * chosen
        return pd.DataFrame(columns)

    def offset(self, i: Array, j: Array) -> Array:
        return -np.log(self.weights[:, i] * self.weights[:, j]).ravel()

    def _values(self, term: str, i: Array, j: Array) -> dict[str, Array]:
        if term in _BIN_TERMS:
            values = self.bins[_BIN_TERMS[term]].to_numpy(float)
            values = np.log(np.maximum(values, 0.5)) if term == "log_sites" else values
            return {term: values[i] + values[j]}
        x = np.log(j - i + (term == "log1p_distance"))
        if term != "distance_spline":
            return {term: x}
        cubes = (x[:, None] - self.knots).clip(0) ** 3
        ramps = (cubes[:, :-1] - cubes[:, -1:]) / np.maximum(self.knots[-1] - self.knots[:-1], 1e-9)
        basis = np.c_[x, ramps[:, :-1] - ramps[:, -1:]]
        return {f"{term}_{k + 1}": column for k, column in enumerate(basis.T)}


class Background(Result):
    """A fitted background.

    Attributes
    ----------
    fit
        The regression, with its coefficients and dispersion.
    n_pixels
        How many pixels it was fitted on, each in every replicate.
    """

    fit: GLMFit
    n_pixels: int
    _design: _Design
    _distance: Array
    _counts: Array
    _usable: Array

    def predict(self, pixels: Any) -> pd.DataFrame:
        """Return the expected counts, pixels by replicates; NaN where the model does not apply."""
        found = locate_pixels(self._design.bins, pixels)
        known = (found.i >= 0) & (found.j > found.i) & self._usable[found.i] & self._usable[found.j]
        expected = np.full((len(known), len(self._design.conditions)), np.nan)
        if known.any():
            expected[known] = self._moments(found.i[known], found.j[known])[0]
        return pd.DataFrame(expected, columns=self._design.conditions.index)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return the coefficients, on the natural log scale."""
        return self.fit.to_frame(level)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each condition's mean count by distance, with the fitted mean."""
        fitted = self.fit.fitted.to_numpy().reshape(self._counts.shape)
        return plots.model_fit(self._distance, self._counts, fitted, self._design.conditions, ax)

    def _moments(self, i: Array, j: Array) -> tuple[Array, Array]:
        """Return means by pixel and replicate, and the covariance of their logs by condition."""
        design, conditions = self._design.matrix(i, j), self._design.conditions
        mean = self.fit.predict(design, offset=self._design.offset(i, j))
        rows = design.to_numpy().reshape(len(conditions), len(i), -1)
        rows = np.stack([rows[conditions == c].mean(axis=0) for c in conditions.unique()], axis=1)
        covariance = rows @ self.fit.covariance.fillna(0).to_numpy() @ rows.swapaxes(1, 2)
        return mean.reshape(len(conditions), -1).T, covariance


@public
def fit_background(
    contacts: Contacts,
    model: BackgroundModel | None = None,
    *,
    exclude: Any = None,
    region: Any = None,
    weights: Any = "auto",
    ignore_diags: int = 2,
) -> Background:
    """Fit the background of one region by maximum likelihood, zero counts included.

    Pixels are taken as independent given the terms, as in HiC-DC (Carty et al. 2017). Masked
    pixels and bins without contacts stay out.

    Parameters
    ----------
    model
        The terms; by default all that the bins allow.
    exclude
        Pixels to leave out of the fit, in any form that `enrichment` takes.
    region
        Needed for a map with several chromosomes.
    weights
        Bin biases to use as an offset, as in `expected_cis`. "auto" uses none if the model has
        terms for bins, and each replicate's own weights otherwise.
    ignore_diags
        How many diagonals to leave out: 1 or more.

    Returns
    -------
    Background
        The fitted model, which predicts the count of any pixel.

    References
    ----------
    Carty et al. (2017). Nature Communications 8, 15454.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> fit = fit_background(simulate(100), BackgroundModel(by_condition=["log_distance"])).fit
    >>> round(float(fit.estimate["log_distance[sample]"]), 1)
    -1.0
    """
    check_contacts(contacts)
    contacts._require_counts("The background model")
    found, model = find_regions(contacts.bins, region), model or BackgroundModel()
    if not isinstance(model, BackgroundModel):
        raise InputError(f"model must be a BackgroundModel, not {model!r}.")
    if len(found.names) != 1:
        raise InputError("A background is fitted to one region: name it, such as region='chr1'.")
    n, keys = len(contacts.bins), np.zeros(0, np.int64)
    if exclude is not None:
        left_out = locate_pixels(contacts.bins, exclude)
        keys = np.unique((left_out.i * n + left_out.j)[left_out.i >= 0])
    values, findings = model_weights(contacts, model, weights)
    span = int(found.starts[0]), int(found.stops[0])
    training = Training.of(contacts, model, values, span, ignore_diags, keys)
    return training.fit(~among(keys, training.i * n + training.j), contacts.findings + findings)


def model_weights(
    contacts: Contacts, model: BackgroundModel, weights: Any
) -> tuple[Array, Findings]:
    """Return weights by replicate and bin, NaN for the bins that the model cannot use."""
    own, shared = model._terms(contacts.bins)
    columns = [_BIN_TERMS[term] for term in own + shared if term in _BIN_TERMS]
    unweighted = columns and isinstance(weights, str) and weights == "auto"
    values, findings = replicate_weights(contacts, None if unweighted else weights)
    usable = contacts._covered & contacts.bins[columns].notna().all(axis=1).to_numpy()
    if n := int((~usable & ~np.isnan(values[0])).sum()):
        message = f"The model leaves out {counted(n, 'bin')} without contacts or annotations."
        findings += [notice("unusable_bins", message, "masked", n=n)]
    return np.where(usable, values, np.nan), findings


def spread_pixels(
    usable: Array, stops: Array, nearest: int, farthest: int, n: int
) -> tuple[Array, Array]:
    """Return the pixels between usable bins, or about `n` spread evenly over log distance."""
    rows = np.flatnonzero(usable)
    lengths = (np.minimum(stops[rows] - rows - 1, farthest) - nearest + 1).clip(0)
    if lengths.sum() <= n:
        i = rows.repeat(lengths)
        j = i + nearest + np.arange(len(i)) - (lengths.cumsum() - lengths).repeat(lengths)
    else:
        steps = np.arange(n) + 0.5
        i = rows[(steps * _GOLDEN % 1 * len(rows)).astype(int)]
        j = i + (nearest * ((lengths.max() + nearest) / nearest) ** (steps / n)).astype(int)
        i, j = divmod(np.unique((i * len(usable) + j)[j < stops[i]]), len(usable))
    return i[usable[j]], j[usable[j]]


@dataclass(frozen=True)
class Training:
    """The pixels of a region that a background may be fitted on, with counts by replicate."""

    i: Array
    j: Array
    counts: Array
    usable: Array
    design: _Design
    dispersion: float | None

    @classmethod
    def of(
        cls,
        contacts: Contacts,
        model: BackgroundModel,
        weights: Array,
        span: tuple[int, int],
        ignore_diags: int,
        tested: Array,
    ) -> "Training":
        """Choose pixels up to `_REACH` bins apart, or half as far again as the `tested` keys."""
        n, usable = len(contacts.bins), np.zeros(len(contacts.bins), bool)
        usable[slice(*span)] = ~np.isnan(weights[0, slice(*span)])
        nearest = check_integer(ignore_diags, "ignore_diags, for a model,")
        distance = (tested % n - tested // n)[usable[tested // n] & usable[tested % n]]
        farthest = max(_REACH, int(1.5 * distance.max(initial=0)))
        size = check_integer(model.max_pixels, "max_pixels", minimum=100)
        i, j = spread_pixels(usable, np.full(n, span[1]), nearest, farthest, size)
        counts = np.array([each.at(i, j) for each in contacts._maps])
        keep, reach = ~contacts.mask.covers(i, j), (j - i)[counts.any(axis=0)].max(initial=0)
        if counts[:, j - i == reach].sum() > 20 * len(counts):  # the file holds just a band
            keep &= j - i <= reach
        i, j, ends = i[keep], j[keep], np.log([nearest, (j - i)[keep].max(initial=nearest)])
        knots = np.linspace(ends[0], ends[1], int(np.clip(np.ptp(ends) + 0.5, 2, 8)))
        design = _Design(
            contacts.bins, contacts.conditions, *model._terms(contacts.bins), knots, weights
        )
        return cls(i, j, counts[:, keep], usable, design, model.dispersion)

    def fit(self, use: Array, findings: Findings) -> Background:
        """Fit the model to the chosen pixels."""
        i, j, counts = self.i[use], self.j[use], self.counts[:, use]
        design = self.design.matrix(i, j)
        if len(design) < _MIN_PIXELS_PER_TERM * design.shape[1]:
            raise EstimationError(
                f"The background has {counted(len(i), 'pixel')} for {design.shape[1]} "
                "coefficients: use a larger region, a smaller mask or fewer terms."
            )
        if len(empty := self.design.conditions.index[~counts.any(axis=1)]):
            raise EstimationError(f"The replicate '{empty[0]}' has no contacts here: leave it out.")
        offset = self.design.offset(i, j)
        fit = fit_glm(
            counts.ravel(), design, family="negbin", offset=offset, dispersion=self.dispersion
        )
        if not fit.converged:
            raise EstimationError(
                f"The background model has no fit ({fit.status}): use fewer terms or wider bins."
            )
        return Background(
            fit=fit,
            n_pixels=len(i),
            findings=findings + fit.findings,
            _design=self.design,
            _distance=j - i,
            _counts=counts,
            _usable=self.usable,
        )
