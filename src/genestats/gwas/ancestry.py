"""Principal components of genotypes, and new samples placed among them."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.linalg import eigsh

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_integer, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import PALETTE, Axes, axes, legend_above, literal
from genestats.core.results import Result
from genestats.genetics.association.linear import products_with
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    GenotypeSource,
    as_cohort,
    findings_of,
)
from genestats.gwas.polygenic import weighted_sums
from genestats.gwas.relationships import autosomes, standardised, sum_products

_MOST_EXACT, _PASSES = 5000, 10
_REGION_BP = 10_000_000


class Components(Result):
    """Principal components.

    Attributes
    ----------
    scores
        Samples by components, each of unit length.
    eigenvalues
        Of the relationship matrix.
    loadings
        The variants, with their frequency, and the weight of a copy in each component.
    """

    scores: pd.DataFrame
    eigenvalues: pd.Series
    loadings: pd.DataFrame

    def project(self, genotypes: GenotypeSource) -> pd.DataFrame:
        """Return new samples' scores, with alleles aligned and lost variants made up for.

        They shrink toward zero on components that are weak for the number of samples.
        """
        names = list(self.scores.columns)
        sums = weighted_sums(as_cohort(genotypes), self.loadings, names, centre=True)
        return sums.totals.div(sums.share_called * sums.share_matched, axis=0)

    def plot(self, ax: Axes | None = None, *, groups: Any = None) -> Axes:
        """Draw the first two components, coloured by `groups`."""
        ax, scores = axes(ax), self.scores.iloc[:, [0, min(1, self.scores.shape[1] - 1)]]
        labels = align_series(
            "" if groups is None else groups, scores.index, "groups", partial=True
        )
        for at, (name, own) in enumerate(scores.groupby(labels.fillna("unknown"))):
            style = {
                "marker": "o^sD"[at // 7 % 4],
                "color": PALETTE[at % 7],
                "label": literal(name),
            }
            ax.scatter(*own.to_numpy().T, s=8, linewidths=0, rasterized=True, **style)
        ax.set(xlabel=scores.columns[0], ylabel=scores.columns[1])
        return ax if groups is None else legend_above(ax)


@public
def pca(genotypes: GenotypeSource, n_components: int = 10, *, rng: Seed = 0) -> Components:
    """Find the leading eigenvectors of the relationship matrix. Prune for LD first.

    Up to 5,000 samples they are exact, and those of ``plink2 --pca``. Beyond, a randomised block
    Krylov method reads the file 12 times.

    Returns
    -------
    Components
        A component that one region of the genome makes, as an inversion does, draws a warning.

    References
    ----------
    Patterson, Price and Reich (2006). PLoS Genetics 2, e190.
    Musco and Musco (2015). Advances in Neural Information Processing Systems 28, 1396.
    """
    file, random = as_cohort(genotypes), np.random.default_rng(rng)
    n, k = len(file.samples), check_integer(n_components, "n_components")
    if k > n - 2:
        raise InputError(f"{n:,} samples do not give {k} components.")
    if n <= _MOST_EXACT:
        matrix = sum_products(file, pairwise=True, dtype=np.float32).matrix().astype(float)
        values, vectors = eigsh(matrix, k, which="LA", v0=random.normal(size=n), tol=1e-10)
    else:
        values, vectors = _krylov(file, random.normal(size=(n, 2 * k)))
    values, vectors = values[::-1][:k], vectors[:, ::-1][:, :k]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(k)])
    names, parts, tally = [f"PC{i + 1}" for i in range(k)], [], Counter[str]()
    for block in autosomes(file, tally=tally):
        weights = products_with(block, vectors) / (2 * block.maf * (1 - block.maf))[:, None]
        columns = {"effect_allele_frequency": block.mean / 2} | dict(
            zip(names, weights.T, strict=True)
        )
        parts.append(block.variants.assign(**columns))
    loadings = pd.concat(parts, ignore_index=True)
    loadings[names] /= len(loadings) * np.maximum(values, 1e-12)
    return Components(
        scores=pd.DataFrame(vectors, file.samples, names),
        eigenvalues=pd.Series(values, names),
        loadings=loadings,
        findings=findings_of(file, tally) + _find_local(loadings, names),
    )


def _krylov(file: GenotypeFile, start: Array) -> tuple[Array, Array]:
    bases, images = [np.linalg.qr(start)[0]], []
    for _ in range(_PASSES + 1):
        image, n_variants, newest = np.zeros(start.shape), 0, bases[-1].astype(np.float32)
        for block in autosomes(file):
            z = standardised(block, np.float32)
            image, n_variants = image + z.T @ (z @ newest), n_variants + len(block)
        images.append(image / n_variants)
        basis = np.hstack(bases)
        for _ in range(2):
            image = np.linalg.qr(image - basis @ (basis.T @ image))[0]
        bases.append(image)
    values, vectors = np.linalg.eigh(basis.T @ np.hstack(images))
    return values, basis @ vectors


def _find_local(loadings: pd.DataFrame, names: list[str]) -> Findings:
    frequency = loadings["effect_allele_frequency"]
    squares = (loadings[names] ** 2).mul(frequency * (1 - frequency), axis=0)
    regions = squares.groupby([loadings["chrom"], loadings["position_bp"] // _REGION_BP])
    shares, fair = regions.sum() / squares.sum(), regions.size() / len(loadings)
    local = shares.gt(np.maximum(0.2, 5 * fair), axis=0).any()
    if not local.any():
        return Findings()
    chrom, place = shares[local.idxmax()].idxmax()
    message = (
        f"{listing(local.index[local])} follow one region each (the first near {chrom}:"
        f"{place * _REGION_BP:,}), not ancestry. Prune for LD, or leave the region out."
    )
    return Findings([notice("local_component", message, doubtful=True)])
