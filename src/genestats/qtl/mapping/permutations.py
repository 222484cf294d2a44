"""Genome-wide significance thresholds by permutation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import (
    Array,
    Seed,
    as_floats,
    check_choice,
    check_integer,
    check_level,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.qtl import plots
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.binary.logistic import BinaryNull, binary_maxima, fit_binary_null
from genestats.qtl.mapping.inputs import is_additive, prepare, x_classes
from genestats.qtl.mapping.null import Null, Task, Whitened, by_chromosome, fit_null, lod_scores
from genestats.qtl.mapping.scanning import locus_terms
from genestats.qtl.read.tables import by_individual

_COLUMNS_AT_ONCE = 4096
_LEAST_X_SHARE = 0.01  # bounds the number of permutations


class Permutations(Result):
    """The highest LOD in the genome, in each permutation.

    Attributes
    ----------
    max_lod
        Permutations by traits.
    x_share
        With ``separate_x=True``, the X's share of the map; otherwise None.
    """

    max_lod: pd.DataFrame
    x_share: float | None = None
    _parts: tuple[pd.DataFrame, ...] = ()  # the maxima of the autosomes and of the X

    def threshold(self, alpha: float = 0.05) -> pd.Series:
        """Return, by trait, the one LOD for the genome above which p is at most `alpha`."""
        return _quantile(self.max_lod, check_level(alpha, "alpha"))

    def thresholds(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return traits by "autosomes" and "X", for `find_peaks`: see `separate_x`."""
        if self.x_share is None:
            return pd.DataFrame(dict.fromkeys(("autosomes", "X"), self.threshold(alpha)))
        levels = 1 - (1 - check_level(alpha, "alpha")) ** np.array([1 - self.x_share, self.x_share])
        limits = map(_quantile, self._parts, levels)
        return pd.DataFrame(dict(zip(("autosomes", "X"), limits, strict=True)))

    def pvalue(self, lod: Any, trait: Any = None, *, on_x: bool = False) -> Any:
        """Return the genome-wide p-value of each LOD, counting the data as one permutation."""
        maxima, share = self._column(trait), 1.0
        if self.x_share is not None:
            maxima = self._parts[int(on_x)][maxima.name]
            share = self.x_share if on_x else 1 - self.x_share
        beaten = np.searchsorted(np.sort(maxima), as_floats(lod, "lod"))
        own = (1 + len(maxima) - beaten) / (1 + len(maxima))
        return own if share == 1 else 1 - (1 - own) ** (1 / share)

    def plot(self, ax: Axes | None = None, *, trait: Any = None, alpha: float = 0.05) -> Axes:
        """Draw one trait's maxima and its threshold."""
        maxima = self._column(trait)
        threshold = self.threshold(alpha)[maxima.name]
        label = f"highest LOD of {maxima.name}"
        return plots.histogram(maxima.to_numpy(), threshold, label, "permutations", ax)

    def _column(self, trait: Any) -> pd.Series:
        if trait is None and self.max_lod.shape[1] == 1:
            return self.max_lod.iloc[:, 0]
        return self.max_lod[check_choice(trait, self.max_lod.columns, "trait")]


@public
def permute(
    probs: Probabilities,
    phenotypes: Any,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    family: str = "gaussian",
    interactive: Any = None,
    weights: Any = None,
    transform: str | None = None,
    strata: Any = None,
    n_permutations: int = 1000,
    separate_x: bool = False,
    rng: Seed = 0,
    executor: Any = None,
) -> Permutations:
    """Find how high the LOD of `scan` gets by chance, anywhere in the genome.

    Related individuals are not exchangeable, and nor are those whose covariates differ. So this
    permutes the residuals of the model without a QTL, after whitening them with the symmetric root
    of its covariance (Freedman and Lane 1983; Abney 2015). The heritability is not fitted again,
    and all permutations of a chromosome take one matrix product. Without covariates and kinship it
    is the test of Churchill and Doerge (1994). A binary trait is permuted with its covariates.

    Parameters
    ----------
    probs, phenotypes, covariates, kinship, model, family, interactive, weights, transform, executor
        As in `scan`.
    strata
        Labels by individual, within which to permute: use them where the spread of the trait or
        the density of genotypes differs between groups. With an X chromosome, sex and direction of
        the cross are always strata.
    n_permutations, rng
        Every trait and chromosome gets the same permutations.
    separate_x
        Give the X its own threshold, since its test has other degrees of freedom (Broman et al.
        2006). It gets a share of the level by its length, and so needs more permutations.

    Returns
    -------
    Permutations
        Each permutation's highest LOD, which gives thresholds and p-values.

    References
    ----------
    Churchill and Doerge (1994). Genetics 138, 963.
    Abney (2015). Genetic Epidemiology 39, 249.
    """
    additive, n_permutations = (
        is_additive(probs, model),
        check_integer(n_permutations, "n_permutations"),
    )
    inputs = prepare(
        probs.ids,
        phenotypes,
        covariates,
        locus_terms(probs, additive),
        family=family,
        interactive=interactive,
        weights=weights,
        transform=transform,
    )
    findings: list[Finding] = []
    classes = np.max([x_classes(part.model) for part in probs._chromosomes.values()], axis=0)
    if strata is not None:
        labels = by_individual(strata, probs.ids, "strata", findings).astype(object)
        used = np.unique(np.concatenate([group.rows for group in inputs.groups]))
        if (unknown := labels.iloc[used].isna().any(axis=1)).any():
            raise InputError(
                f"strata is missing for {listing(unknown.index[unknown])}: fill it in."
            )
        classes = classes + 3 * pd.factorize(pd.Series(map(str, labels.to_numpy().tolist())))[0]
        if len(np.unique(classes[used])) > len(used) / 2:
            raise InputError("strata leaves most individuals alone in theirs: use broader groups.")
    ranks, rng, n_traits = (
        probs.ids.argsort().argsort(),
        np.random.default_rng(rng),
        len(inputs.status),
    )
    fit: Any = fit_binary_null if inputs.is_binary else fit_null

    def maxima(part: Probabilities, orders: Array) -> pd.DataFrame:
        highest, options = np.full((len(orders), n_traits), np.nan), (orders, classes, n_traits)
        running = additive, options, executor, "Permuting"
        for _, found in by_chromosome(_maxima, fit, part, inputs, kinship, *running):
            highest = np.fmax(highest, found)
        return pd.DataFrame(highest, columns=inputs.traits.columns)

    share = _x_share(probs) if separate_x else None
    times = 1 if share is None else max((1 - share) / share, 1)
    # Sorting by these keys shuffles within strata. They follow the ids, not the order of the rows.
    keys = classes + rng.random((int(np.ceil(n_permutations * times)), len(ranks)))[:, ranks] / 2
    orders, noticed = (
        keys.argsort(axis=1).astype(np.int32),
        probs.findings + inputs.findings + findings,
    )
    if share is None:
        return Permutations(max_lod=maxima(probs, orders), findings=noticed)
    autosomes = probs.select(*(name for name in probs.chromosomes if name != probs.x_chrom))
    parts = maxima(autosomes, orders[:n_permutations]), maxima(probs.select(probs.x_chrom), orders)
    overall = np.fmax(parts[0], parts[1].iloc[:n_permutations])
    return Permutations(max_lod=overall, x_share=share, _parts=parts, findings=noticed)


def _x_share(probs: Probabilities) -> float | None:
    """Return the X's share of the map, unless it is none or all of it."""
    lengths = probs.positions.groupby("chrom")["position_cm"].agg(np.ptp)
    on_x = float(lengths.get(probs.x_chrom, 0))
    return max(on_x / lengths.sum(), _LEAST_X_SHARE) if 0 < on_x < lengths.sum() else None


def _quantile(maxima: pd.DataFrame, alpha: float) -> pd.Series:
    n = len(maxima)
    rank = int(alpha * (n + 1) + 1e-9)
    if rank < 1:
        needed = int(np.ceil(1 / alpha)) - 1
        raise InputError(f"alpha={alpha:.3g} needs at least {needed:,} permutations, not {n:,}.")
    highest = np.sort(maxima.to_numpy(), axis=0)[-min(rank, n)]
    return pd.Series(highest, maxima.columns, name="threshold")


def _maxima(task: Task, shared: Any) -> Array:
    groups, common, (orders, classes, n_traits) = shared
    probs = task.chromosome.values(additive=task.additive)
    highest = np.full((n_traits, len(orders)), np.nan)
    for null in task.nulls(groups, common):
        if isinstance(null, BinaryNull):
            sources = _restrict(orders, classes, null.group.rows)
            highest[null.group.traits] = binary_maxima(probs, null, task.terms, sources)
            continue
        sources = _restrict(orders, classes, null.rows)
        for part in null.parts:
            for draws in spans(len(orders), max(_COLUMNS_AT_ONCE // len(part.traits), 1)):
                shuffled = replace(part, residuals=_shuffle(null, part, sources[draws]))
                for _, _, lod in lod_scores(probs, replace(null, parts=[shuffled]), task.terms):
                    best = lod.max(axis=0).reshape(len(part.traits), -1)
                    highest[part.traits, draws] = np.fmax(highest[part.traits, draws], best)
    return highest.T


def _restrict(orders: Array, classes: Array, rows: Array) -> Array:
    """Return, for each permutation, whose residual each of these rows takes."""
    local = np.full(len(classes), -1, np.int32)
    local[rows] = np.arange(len(rows))
    drawn = local[orders]
    drawn = drawn if len(rows) == len(classes) else drawn[drawn >= 0].reshape(len(orders), -1)
    return drawn[:, classes[rows].argsort(kind="stable").argsort()]


def _shuffle(null: Null, part: Whitened, sources: Array) -> Array:
    """Permute among individuals, not eigenvectors, so that strata keep their meaning."""
    own = part.residuals if null.vectors is None else part.residuals @ null.vectors.T
    shuffled = own[:, sources].reshape(-1, own.shape[1])
    shuffled = shuffled if null.vectors is None else shuffled @ null.vectors
    return shuffled - (shuffled @ part.basis.T) @ part.basis
