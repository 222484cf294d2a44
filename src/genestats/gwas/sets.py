"""Tests of sets of rare variants: burden, SKAT, and the best of their mixtures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_fractions, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes, qq
from genestats.core.results import Result
from genestats.genetics.association.scores import ScoreTest
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import (
    GenotypeSource,
    as_cohort,
    findings_of,
    read_block,
)
from genestats.gwas.scans.logistic import fit_null
from genestats.gwas.traits import complete, read_covariates, read_traits
from genestats.io import Role, read_table
from genestats.io.roles import binds
from genestats.stats.linear import residuals
from genestats.stats.quadratic import quadratic_tail
from genestats.stats.saddlepoint import BINARY, NORMAL_WITHIN, saddlepoint_log_pvalues
from genestats.stats.tails import z_from_neg_log10

ROLES = (
    Role("set", "text", ["gene", "set_id", "group", "region"]),
    Role("variant_id", "text", ["ID", "SNP", "rsid", "variant"]),
    Role("weight", "number", required=False),
)
_CORRELATIONS = np.array([0, 0.01, 0.04, 0.09, 0.16, 0.25, 0.5, 0.999])
_UNBALANCED = 0.2


class SetTests(Result):
    """Tests of sets.

    Attributes
    ----------
    table
        By set: n_variants, the burden's beta and se for each weighted minor allele, and
        burden_pvalue, skat_pvalue and skat_o_pvalue.
    """

    table: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each test's p-values against the null's."""
        return qq({name: self.table[f"{name}_pvalue"] for name in ("burden", "skat", "skat_o")}, ax)


@public
@binds(*ROLES)
def scan_sets(
    genotypes: GenotypeSource,
    phenotype: Any,
    sets: Any,
    *,
    covariates: Any = None,
    family: str | None = None,
    max_maf: float = 0.5,
    columns: Mapping[str, str] | None = None,
) -> SetTests:
    """Test each set of variants against one trait, among unrelated people.

    Where cases or controls are under a fifth of the samples, the variances of the scores are
    widened to match their saddlepoint p-values.

    Parameters
    ----------
    genotypes, phenotype, covariates, family
        As for `scan`.
    sets
        A table or its file, with a row for each set and variant_id. Without a column of weights,
        a minor allele weighs the Beta(1, 25) density at its frequency.
    max_maf
        Leave out commoner variants.

    Returns
    -------
    SetTests
        SKAT's p-value is exact in the far tail too.

    References
    ----------
    Wu et al. (2011). American Journal of Human Genetics 89, 82.
    Lee, Wu and Lin (2012). Biostatistics 13, 762.
    Zhao et al. (2020). American Journal of Human Genetics 106, 3.
    """
    file, most = as_cohort(genotypes), as_fractions(max_maf, "max_maf")
    traits, family, findings = read_traits(phenotype, file.samples, family)
    if traits.shape[1] > 1:
        raise InputError(f"Give one trait, not {listing(traits.columns)}.")
    design, noticed = read_covariates(covariates, file.samples)
    rows, basis, collinear = complete(traits, design)
    y, members = traits.to_numpy()[rows, 0], read_table(sets).bind(*ROLES, columns=columns)
    findings += noticed + collinear + members.findings
    null = None
    if family == "binomial":
        null = ScoreTest(y, fit_null(y, basis, traits.columns[0])[1], basis, BINARY)
    frame = members.frame.drop_duplicates(["set", "variant_id"])
    every = read_block(file.select(samples=file.samples[rows]), ids=set(frame["variant_id"]))
    ids = every.variants["variant_id"]
    place = pd.Series(np.arange(len(every)), ids)[~ids.duplicated(keep=False).to_numpy()]
    frame = frame.assign(row=frame["variant_id"].map(place))
    if (absent := frame["row"].isna()).all():
        raise InputError(f"The genotypes have none of the sets' {listing(frame['variant_id'])}.")
    if n := int(absent.sum()):
        message = f"{counted(n, 'variant')} of the sets are not in the genotypes, or are twice."
        findings += [
            notice("variants_absent", message, "dropped", doubtful=n > len(frame) / 5, n=n)
        ]
    table, usable = {}, (every.sum_squares > 1e-12) & (every.maf <= most)
    for name, own in frame[~absent].groupby("set"):
        own = own[usable[own["row"].astype(int)]]
        block = every.take(own["row"].to_numpy(int))
        weights = own["weight"].to_numpy() if "weight" in own else 25 * (1 - block.maf) ** 24
        table[name] = {"n_variants": len(own), **_test(block, weights, y, basis, null)}
    names = ["n_variants", "beta", "se", "burden_pvalue", "skat_pvalue", "skat_o_pvalue"]
    found = pd.DataFrame.from_dict(table, "index").reindex(sorted(set(frame["set"])), columns=names)
    found = found.fillna({"n_variants": 0}).astype({"n_variants": int}).rename_axis("set")
    return SetTests(table=found, findings=findings + findings_of(file, every.tally))


def _test(
    block: Block, weights: Array, y: Array, basis: Array, null: ScoreTest | None
) -> dict[str, float]:
    if not len(block):
        return {}
    g, variance = block.centred(scale=weights * np.where(block.mean > 1, -1, 1)), 1.0
    if null is None:
        left = residuals(y, basis)
        variance = left @ left / (len(y) - basis.shape[1])
    else:
        g, basis, left = g * null.root, null.basis, null.residuals[:, 0]
    whole, g = np.square(g).sum(), g - g @ basis @ basis.T
    scores, covariance = g @ left / variance, g @ g.T / variance
    if not covariance.sum() * variance > 1e-10 * whole:
        return {}
    beta = scores.sum() / covariance.sum()
    if null is not None and min(y.mean(), 1 - y.mean()) < _UNBALANCED:
        covariance = _widened(g, scores, covariance, null)
    se = abs(beta / scores.sum()) * np.sqrt(covariance.sum()) if beta else covariance.sum() ** -0.5
    return {
        "beta": beta,
        "se": se,
        "burden_pvalue": special.chdtrc(1, (beta / se) ** 2),
        "skat_pvalue": quadratic_tail(scores @ scores, _eigenvalues(covariance))[0],
        "skat_o_pvalue": _skat_o(scores, covariance),
    }


def _widened(g: Array, scores: Array, covariance: Array, null: ScoreTest) -> Array:
    """Match each variant's variance to its saddlepoint p-value, and then that of their sum."""
    g, scores = np.vstack([g, g.sum(axis=0)]), np.r_[scores, scores.sum()]
    variances = np.maximum(np.r_[np.diag(covariance), covariance.sum()], 1e-300)
    far, factor = scores**2 > NORMAL_WITHIN**2 * variances, np.ones(len(scores))
    logs = saddlepoint_log_pvalues(g[far] / null.root, null.y, null.mean, BINARY)
    z = np.maximum(z_from_neg_log10(-logs / np.log(10)), 0.1)
    factor[far] = np.abs(scores[far]) / z / np.sqrt(variances[far])
    covariance = covariance * np.outer(factor[:-1], factor[:-1])
    return covariance * max(factor[-1] ** 2 * variances[-1] / covariance.sum(), 1)


def _eigenvalues(covariance: Array) -> Array:
    values = np.linalg.eigvalsh(covariance)
    return values[values > 1e-9 * values[-1]]


def _skat_o(scores: Array, covariance: Array) -> float:
    """Return the chance that the best mixture of SKAT and the burden is as good as here."""
    rho, m, pvalues, moments = _CORRELATIONS, len(scores), [], []
    for r in rho:
        root = np.sqrt(1 - r) * np.eye(m) + (np.sqrt(1 - r + m * r) - np.sqrt(1 - r)) / m
        values = _eigenvalues(root @ covariance @ root)
        pvalues.append(quadratic_tail(np.square(root @ scores).sum(), values)[0])
        moments.append([np.sum(values**power) for power in (1, 2, 4)])
    best, total, across = min(pvalues), covariance.sum(), covariance.sum(axis=1)
    rest = covariance - np.outer(across, across) / total
    if np.trace(rest) < 1e-9 * np.trace(covariance) or not best > 0:
        return float(best)
    mean, second, fourth = np.transpose(moments)
    df = second**2 / fourth
    limits = mean + (special.chdtri(df, best) - df) * np.sqrt(second / df)
    slopes, values = rho * total + (1 - rho) * (across @ across) / total, _eigenvalues(rest)
    nodes, spacing = np.polynomial.legendre.leggauss(96)
    end = np.sqrt((limits / slopes).min())  # of the burden's z, past which some mixture wins
    z = (nodes + 1) / 2 * end
    room = ((limits - slopes * z[:, None] ** 2) / (1 - rho)).min(axis=1)
    spread = 2 * values @ values
    shrink = np.sqrt(spread / (spread + 4 * across @ rest @ across / total))
    tails = quadratic_tail((room - values.sum()) * shrink + values.sum(), values)
    inside = end * spacing @ (tails * np.exp(-(z**2) / 2)) / np.sqrt(2 * np.pi)
    return float(np.clip(inside + 2 * special.ndtr(-end), best, min(len(rho) * best, 1)))
