"""What the calls say of each sample and of each variant."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import GenotypeFile, stream
from genestats.gwas.quality.hardy import hardy_weinberg
from genestats.gwas.relationships import NOT_AUTOSOMES


def trios_of(pedigree: pd.DataFrame) -> Array:
    """Return the numbers of child, father and mother, for children with a genotyped parent."""
    parents = [pedigree.index.get_indexer(pedigree[role]) for role in ("father", "mother")]
    trios = np.column_stack([np.arange(len(pedigree)), *parents])
    return trios[trios[:, 1:].max(axis=1) >= 0]


def mendel_errors(calls: Array, trios: Array) -> Array:
    """Mark, by variant and trio, a child's call that its parents cannot have given."""
    child, *parents = (np.where(who >= 0, calls[:, who], np.nan) for who in trios.T)
    fewest, most = sum(1 * (p == 2) for p in parents), sum(1 * (p != 0) for p in parents)
    return (child < fewest) | (child > most)


def summarise_samples(file: GenotypeFile, pedigree: pd.DataFrame) -> pd.DataFrame:
    """Return missingness, inbreeding on the autosomes and on X, and the rate of Mendel errors."""
    n, trios = len(file.samples), trios_of(pedigree)
    sums, sizes, errors = np.zeros((2, 4, n)), [0, 0], np.zeros(n)
    for block in stream(file):
        chrom = block.variants["chrom"]
        for kind, rows in enumerate((~chrom.isin(NOT_AUTOSOMES), chrom == "X")):
            calls, maf = np.rint(block.dosages(rows.to_numpy())), block.maf[rows]
            called = ~np.isnan(calls)
            weights = np.stack([np.ones(len(maf)), 2 * maf * (1 - maf), maf > 0])
            sums[kind, :3] += weights @ called
            sums[kind, 3] += (calls == 1).sum(axis=0)
            sizes[kind] += len(maf)
            if kind == 0:
                errors[trios[:, 0]] += mendel_errors(calls, trios).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        inbreeding = 1 - sums[:, 3] / sums[:, 1]
        table = {
            "missing": 1 - sums[:, 0].sum(axis=0) / sum(sizes),
            "inbreeding": inbreeding[0],
            "x_inbreeding": inbreeding[1],
            "x_variants": sums[1, 2].astype(int),
            "mendel_errors": errors / sums[0, 2],
        }
        if sizes[0]:
            table["missing"] = 1 - sums[0, 0] / sizes[0]
    return pd.DataFrame(table, file.samples)


def summarise_variants(
    file: GenotypeFile, pedigree: pd.DataFrame, controls: Array, batches: Array
) -> tuple[pd.DataFrame, Counter[str]]:
    """Return frequency, missingness, and the tests. Hardy-Weinberg's is among `controls`."""
    parts, tally, trios = [], Counter[str](), trios_of(pedigree)
    male, female = (pedigree["sex"].to_numpy() == code for code in (1, 2))
    for block in stream(file):
        tally += block.tally
        chrom = block.variants["chrom"].to_numpy()
        counts = block.of_samples(np.flatnonzero(controls)).counts.copy()
        frequency, missing = block.mean / 2, 1 - block.n_called / block.n_samples
        if (on_x := chrom == "X").any():
            calls = block.dosages(on_x)
            counts[on_x] = np.stack(
                [(calls[:, controls & female].round() == k).sum(1) for k in range(3)], 1
            )
            ploidy = np.where(male, 1, 2)
            frequency[on_x] = np.nan_to_num(calls) @ ploidy / 2
            frequency[on_x] /= np.maximum(~np.isnan(calls) @ ploidy, 1)
        if (on_y := chrom == "Y").any() and male.any():
            missing[on_y] = np.isnan(block.dosages(on_y)[:, male]).mean(axis=1)
        hardy = np.where(np.isin(chrom, ("Y", "MT")), np.nan, hardy_weinberg(counts))
        table = {"effect_allele_frequency": frequency, "missing": missing, "hwe_pvalue": hardy}
        table["batch_pvalue"] = np.where(on_y, np.nan, _batch_pvalues(block, batches))
        table["mendel_errors"] = np.full(len(block), np.nan)
        if len(trios):
            errors = mendel_errors(np.rint(block.dosages()), trios).mean(axis=1)
            table["mendel_errors"] = np.where(np.isin(chrom, NOT_AUTOSOMES), np.nan, errors)
        parts.append(block.variants.assign(**table))
    return pd.concat(parts, ignore_index=True), tally


def _batch_pvalues(block: Block, batches: Array) -> Array:
    """Test for a difference between batches in the mean dosage."""
    groups = [block.of_samples(np.flatnonzero(batches == b)) for b in range(batches.max() + 1)]
    if len(groups) < 2:
        return np.full(len(block), np.nan)
    sizes, means = (np.array([getattr(g, name) for g in groups]) for name in ("n_called", "mean"))
    with np.errstate(divide="ignore", invalid="ignore"):
        between = (sizes * (means - (sizes * means).sum(0) / sizes.sum(0)) ** 2).sum(axis=0)
        statistic = between / (block.sum_squares / block.n_called)
    enough = 2 * block.maf * sizes.mean(axis=0) >= 5
    return np.where(enough, special.chdtrc((sizes > 0).sum(axis=0) - 1, statistic), np.nan)
