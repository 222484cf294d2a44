"""The work of a cis scan on one chunk of genes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array
from genestats.core.findings import quietly
from genestats.stats import acat, fit_glm
from genestats.stats.beta import fit_beta
from genestats.stats.glm.results import score_parts

VARIANT_COLUMNS = ["gene", "variant", "beta", "se", "effect_allele_frequency", "n"]
GENE_COLUMNS = [
    "status",
    "n_variants",
    "lead",
    "estimate",
    "dispersion",
    "nominal_pvalue",
    "permutation_pvalue",
    "beta_pvalue",
    "acat_pvalue",
]
_VARIANT_BLOCK = 4096


@dataclass(frozen=True)
class Shared:
    """What every gene needs. Donors are in one order throughout."""

    dosage: Array
    design: Array
    log_depth: Array
    permutations: Array
    min_maf: float
    min_expressing: int
    max_pvalue: float


@dataclass(frozen=True)
class Gene:
    """A gene's number, its counts and ambient counts, and the columns of its variants."""

    number: int
    counts: Array
    ambient: Array
    variants: Array


def scan_genes(genes: list[Gene], shared: Shared) -> pd.DataFrame:
    """Return a row per gene, with variant -1, and then a row per test."""
    with quietly():
        summaries, tests = zip(*(_scan_gene(gene, shared) for gene in genes), strict=True)
    frames = [pd.DataFrame(list(summaries)), *(pd.DataFrame(rows) for rows in tests if rows)]
    return pd.concat(frames, ignore_index=True).reindex(columns=VARIANT_COLUMNS + GENE_COLUMNS)


def _scan_gene(gene: Gene, shared: Shared) -> tuple[dict[str, Any], dict[str, Any]]:
    measured = ~np.isnan(gene.counts)
    y, design = gene.counts[measured], shared.design[measured]
    summary: dict[str, Any] = {"gene": gene.number, "variant": -1, "n": len(y), "n_variants": 0}
    if not len(gene.variants):
        return summary | {"status": "no_variants"}, {}
    if (y > 0).sum() < max(shared.min_expressing, 1) or len(y) <= design.shape[1] + 2:
        return summary | {"status": "low_count" if y.any() else "all_zero"}, {}
    model: dict[str, Any] = {"family": "negbin", "offset": shared.log_depth[measured]}
    model["background"] = gene.ambient[measured]
    null = fit_glm(y, design, **model)
    if not null.converged:
        return summary | {"status": null.status}, {}
    dosage, frequency = _imputed(shared.dosage[:, gene.variants][measured].astype(float))
    residual, centred, basis = score_parts(null, dosage)
    norm = np.sqrt((centred**2).sum(axis=0))
    testable = (norm > 0) & (np.minimum(frequency, 1 - frequency) >= shared.min_maf)
    if not testable.any():
        return summary | {"status": "no_variants"}, {}
    directions, norm = centred[:, testable] / norm[testable], norm[testable]
    z, variants = residual @ directions, gene.variants[testable]
    lead, pvalue = int(np.abs(z).round(10).argmax()), 2 * special.ndtr(-np.abs(z))
    full = fit_glm(y, np.column_stack([design, dosage[:, testable][:, lead]]), **model)
    order = shared.permutations[measured[shared.permutations]].reshape(-1, len(y))
    shuffled = residual[(measured.cumsum() - 1)[order]]
    summary |= _gene_pvalues(z**2 / (residual @ residual), shuffled, directions, basis)
    summary |= {"status": "ok", "n_variants": len(z), "lead": variants[lead]}
    summary |= {"estimate": full.estimate.iloc[-1], "se": full.se.iloc[-1]}
    summary |= {"dispersion": null.dispersion, "nominal_pvalue": pvalue[lead]}
    kept = (pvalue <= shared.max_pvalue) | (np.arange(len(z)) == lead)
    tests = {"variant": variants, "beta": z / norm, "se": 1 / norm}
    tests["effect_allele_frequency"] = frequency[testable]
    return summary, {"gene": gene.number, "n": len(y)} | {k: v[kept] for k, v in tests.items()}


def _imputed(dosage: Array) -> tuple[Array, Array]:
    """Fill missing dosages with each variant's mean; also return the allele frequencies."""
    missing = np.isnan(dosage)
    mean = np.nansum(dosage, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    return np.where(missing, mean, dosage), mean / 2


def _gene_pvalues(r2: Array, shuffled: Array, directions: Array, basis: Array) -> dict[str, float]:
    """Combine the variants' squared partial correlations into p-values for the gene.

    Correlations, unlike the score statistics, allow for the degrees of freedom that the
    covariates and the dispersion have used.
    """
    df = len(basis) - basis.shape[1] - 1

    def tail(squared: Any) -> Any:
        return special.betainc(df / 2, 0.5, np.clip(1 - squared, 0, 1))

    pvalues = {"acat_pvalue": acat(tail(r2))}
    if len(shuffled):
        best = np.zeros(len(shuffled))
        for start in range(0, directions.shape[1], _VARIANT_BLOCK):
            block = shuffled @ directions[:, start : start + _VARIANT_BLOCK]
            best = np.maximum(best, np.abs(block, out=block).max(axis=1))
        best = best**2 / ((shuffled**2).sum(axis=1) - ((shuffled @ basis) ** 2).sum(axis=1))
        pvalues["permutation_pvalue"] = (1 + (best >= r2.max()).sum()) / (1 + len(best))
        pvalues["beta_pvalue"] = special.betainc(*fit_beta(tail(best)), tail(r2.max()))
    return pvalues
