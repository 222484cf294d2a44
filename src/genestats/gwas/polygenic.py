"""Polygenic scores."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_unique, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes, axes
from genestats.core.results import Result
from genestats.genetics.alleles import PALINDROMIC_RULES, orient, signs_of
from genestats.genetics.chromosomes import chromosome_names
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    GenotypeSource,
    as_cohort,
    findings_of,
    stream,
)
from genestats.genetics.sumstats.data import SummaryStats
from genestats.gwas.traits import complete, read_covariates
from genestats.io import Role, read_table
from genestats.io.roles import binds
from genestats.stats.linear import residuals

_OPTIONAL: dict[str, Any] = {"required": False, "missing": True}
ROLES = (
    Role("variant_id", "text", ["hm_rsID", "rsID", "ID", "SNP", "MarkerName"], **_OPTIONAL),
    Role("chrom", "text", ["chr_name", "chr", "chromosome"], **_OPTIONAL),
    Role("position_bp", "number", ["chr_position", "pos", "bp"], **_OPTIONAL),
    Role("effect_allele", "text", ["A1", "EA", "allele1"]),
    Role("other_allele", "text", ["A2", "NEA", "allele2", "reference_allele"], **_OPTIONAL),
    Role("effect_allele_frequency", "fraction", ["allelefrequency_effect", "EAF"], **_OPTIONAL),
    Role("weight", "number", ["effect_weight", "beta", "effect"], missing=True),
    Role("is_dominant", "flag", **_OPTIONAL),
    Role("is_recessive", "flag", **_OPTIONAL),
)
_MOST_LOST = 0.1


class PolygenicScores(Result):
    """Scores, and what became of the weights.

    Attributes
    ----------
    table
        By sample: score, the share of matched variants called, and with ancestry, adjusted.
    weights
        The weights, with a ``status``: how the alleles matched, or why the row was lost.
    share_lost
        Of the sum of squared weights.
    """

    table: pd.DataFrame
    weights: pd.DataFrame
    share_lost: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the scores' distribution."""
        ax, name = axes(ax), "adjusted" if "adjusted" in self.table else "score"
        ax.hist(self.table[name].dropna(), 40)
        ax.set(xlabel=name, ylabel="samples")
        return ax


class Sums(NamedTuple):
    """Weighted sums of dosages, and how each weight's row was matched."""

    totals: pd.DataFrame
    share_called: Array
    share_matched: float
    status: Array
    findings: Findings


@public
@binds(*ROLES)
def score(
    genotypes: GenotypeSource,
    weights: Any,
    *,
    ancestry: Any = None,
    palindromic: str = "same_strand",
    columns: Mapping[str, str] | None = None,
) -> PolygenicScores:
    """Add up each sample's effect alleles times their weights. A missing call takes the mean.

    Parameters
    ----------
    weights
        `SummaryStats`, a table, or a file such as the PGS Catalog's. Variants are matched by id,
        and otherwise by position; the Catalog's harmonised positions are preferred.
    ancestry
        Principal components. The adjusted score has their linear effect taken out of its mean
        and of its variance.
    palindromic
        The rule for A/T and C/G variants, as for `genetics.align_variants`.
    columns
        The column for a role, such as ``{"weight": "PRS_beta"}``.

    Returns
    -------
    PolygenicScores
        Losing a tenth of the weights draws a warning. They are for research, not clinical advice.

    References
    ----------
    Lambert et al. (2021). Nature Genetics 53, 420.
    Khan et al. (2022). Nature Medicine 28, 1412.
    """
    file = as_cohort(genotypes)
    check_choice(palindromic, PALINDROMIC_RULES, "palindromic")
    table = read_table(weights.one_trait().table if isinstance(weights, SummaryStats) else weights)
    harmonised = {"chrom": "hm_chr", "position_bp": "hm_pos", "variant_id": "hm_rsID"}
    harmonised = {role: name for role, name in harmonised.items() if name in table.frame}
    table = table.bind(*ROLES, columns=harmonised | dict(columns or {}))
    frame = table.frame[[role.name for role in ROLES if role.name in table.frame]]
    frame, findings = _usable(frame, table.source)
    sums = weighted_sums(file, frame, ["weight"], palindromic=palindromic)
    found = pd.DataFrame({"score": sums.totals["weight"], "called": sums.share_called})
    findings = table.findings + findings + sums.findings
    if ancestry is not None:
        design, noticed = read_covariates(ancestry, file.samples)
        rows, basis, collinear = complete(found[["score"]], design)
        left = residuals(found["score"].to_numpy()[rows], basis)
        variance = np.maximum(left**2 - residuals(left**2, basis), left.var() / 10)
        found["adjusted"] = pd.Series(left / np.sqrt(variance), file.samples[rows])
        findings += noticed + collinear
    return PolygenicScores(
        table=found,
        weights=frame.assign(status=sums.status),
        share_lost=1 - sums.share_matched,
        findings=findings,
    )


def weighted_sums(
    file: GenotypeFile,
    table: pd.DataFrame,
    names: list[str],
    *,
    centre: bool = False,
    palindromic: str = "same_strand",
) -> Sums:
    """Apply columns of weights. With `centre`, dosages lose twice the table's frequency."""
    weights, keys = table[names].to_numpy(float), _keys(table)
    status, tally = np.full(len(table), "absent", object), Counter[str]()
    totals, called = np.zeros((len(file.samples), len(names))), np.zeros(len(file.samples))
    for block in stream(file):
        tally += block.tally
        for ours, theirs in zip(keys, _keys(block.variants), strict=True):
            pairs = theirs.merge(ours, on="key")
            rows, at = pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy()
            free = (status[at] == "absent") | (status[at] == "allele_mismatch")
            if not free.any():
                continue
            part, at = block.take(rows[free]), at[free]
            sites = part.variants.assign(effect_allele_frequency=part.mean / 2)
            codes = orient(sites, table.iloc[at], palindromic)
            signs = signs_of(codes)
            signs[signs != 0] *= ~pd.Index(at[signs != 0]).duplicated()
            status[at] = codes
            status[at[signs != 0]] = codes[signs != 0]
            part, at, signs = part.take(signs != 0), at[signs != 0], signs[signs != 0]
            copies, missing = _copies(part, table.iloc[at], signs, centre)
            totals, called = totals + copies.T @ weights[at], called + (~missing).sum(axis=0)
    used, size = signs_of(status) != 0, np.square(weights).sum(axis=1)
    if not size[used].any():
        raise InputError(
            f"None of {counted(len(table), 'weight')} matches a variant and its alleles: check the "
            "ids, or the genome build."
        )
    share, findings = float(size[used].sum() / size.sum()), findings_of(file, tally)
    if not used.all():
        message = (
            f"Lost {(~used).sum():,} of {counted(len(used), 'weight')}, {1 - share:.1%} of their "
            f"sum of squares, as {listing(pd.unique(status[~used]))}."
        )
        doubtful = 1 - share > _MOST_LOST
        findings += [notice("weights_lost", message, "dropped", doubtful=doubtful, n=(~used).sum())]
    if palindromic == "same_strand" and (n := sum(s.startswith("other_") for s in status)):
        message = (
            f"Found {counted(n, 'variant')} on the other strand, so A/T and C/G ones may have the "
            "wrong sign: use palindromic='infer' or 'drop'."
        )
        findings += [notice("strands_differ", message, "flipped", doubtful=True, n=n)]
    frame = pd.DataFrame(totals, file.samples, names)
    return Sums(frame, called / used.sum(), share, status, findings)


def _usable(frame: pd.DataFrame, source: str) -> tuple[pd.DataFrame, Findings]:
    """Keep the rows that have a weight, and an id or a place."""
    known = frame.reindex(columns=["weight", "variant_id", "chrom", "position_bp"]).notna()
    kept = known["weight"] & (known["variant_id"] | (known["chrom"] & known["position_bp"]))
    needed = "a weight, and a variant id or a chromosome and position"
    if not kept.any():
        raise InputError(f"{source} has no row with {needed}.")
    findings = Findings()
    if n := int((~kept).sum()):
        message = f"{source}: left out {counted(n, 'row')}, since each needs {needed}."
        findings += [notice("incomplete_rows", message, "dropped", doubtful=True, n=n)]
    return frame[kept].reset_index(drop=True), findings


def _keys(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each row's id, and its place, where it has them."""
    ids = places = pd.Series(None, range(len(table)), object)
    if "variant_id" in table:
        ids = pd.Series(table["variant_id"].to_numpy(object), dtype=object).replace({"": None})
    if "chrom" in table and "position_bp" in table:
        chrom = pd.Series(chromosome_names(table["chrom"]), dtype=object)
        bp = pd.Series(table["position_bp"].to_numpy(float, na_value=np.nan))
        places = (chrom + ":" + bp.astype(str).astype(object)).where(bp > 0).astype(object)
    if "weight" in table:
        pairs = (ids.fillna(places) + " " + table["effect_allele"].to_numpy(object)).dropna()
        check_unique(pairs, "The weights' variants")
    return [pd.DataFrame({"key": key, "row": key.index}).dropna() for key in (ids, places)]


def _copies(block: Block, table: pd.DataFrame, signs: Array, centre: bool) -> tuple[Array, Array]:
    """Return the dosage of each row's effect allele, as its model counts it."""
    copies = (block.dosages() - 1) * signs[:, None] + 1
    for name, floor in ("is_dominant", 0), ("is_recessive", 1):
        if name in table:
            rows = table[name].to_numpy(float, na_value=0) == 1
            copies[rows] = (copies[rows] - floor).clip(0, 1)
    missing = np.isnan(copies)
    if centre:
        copies -= 2 * table["effect_allele_frequency"].to_numpy()[:, None]
    fill = 0.0 if centre else (np.nansum(copies, axis=1) / np.maximum(block.n_called, 1))[:, None]
    return np.where(missing, fill, copies), missing
