"""The inputs of a scan, checked and lined up once: donors, covariates and genes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from genestats.core.alignment import indexed_by_ids
from genestats.core.batch import spans
from genestats.core.checks import (
    Array,
    as_floats,
    as_fractions,
    check_columns,
    check_integer,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.eqtl.data import NormalisedExpression, Pseudobulk
from genestats.eqtl.donors import donor_design, with_pools
from genestats.eqtl.factors import expression_pcs
from genestats.genetics.chromosomes import chromosome_names
from genestats.genetics.genotypes.file import GenotypeFile, GenotypeSource, as_genotype_file
from genestats.stats.design import orthonormalise

Expression: TypeAlias = Pseudobulk | NormalisedExpression | pd.DataFrame


@dataclass(frozen=True)
class Cohort:
    """What every gene needs, by row of the expression.

    Attributes
    ----------
    donor
        Each row's number among the samples of `genotypes`.
    log_depth
        The offset of counts; None for normalised values.
    """

    genotypes: GenotypeFile
    donor: Array
    design: Array
    log_depth: Array | None
    min_maf: float
    min_expressing: int


@dataclass(frozen=True)
class Gene:
    """A gene's number, its expression and ambient counts, and its transcription start."""

    number: int
    values: Array
    ambient: Array
    chrom: str = ""
    position_bp: int = 0


@dataclass(frozen=True, eq=False)
class Study:
    """A cohort with its expression, whose `rows` are those of the genotyped donors."""

    cohort: Cohort
    expression: Pseudobulk | NormalisedExpression
    rows: Array
    findings: Findings

    @property
    def table(self) -> pd.DataFrame:
        """All rows by genes."""
        data = self.expression
        return data.counts if isinstance(data, Pseudobulk) else data.values

    @property
    def scale(self) -> str:
        """What an effect is."""
        return "log rate" if isinstance(self.expression, Pseudobulk) else "normalised expression"

    def require_donor_rows(self) -> None:
        """Refuse a row per donor and state."""
        if self.table.index.nlevels > 1:
            raise InputError("The scan needs one row per donor: use where=, or scan_interactions.")

    def genes(self, numbers: Array, places: pd.DataFrame | None = None) -> list[Gene]:
        """Return the genes with these numbers."""
        values = self.table.iloc[:, numbers].to_numpy(float)[self.rows].T
        ambient = np.zeros_like(values)
        if isinstance(self.expression, Pseudobulk):
            ambient = self.expression.ambient(self.table.columns[numbers]).to_numpy()[self.rows].T
        where: Any = [()] * len(numbers) if places is None else places.iloc[numbers].to_numpy()
        rows = zip(numbers.tolist(), values, ambient, where, strict=True)
        return [Gene(number, y, background, *place) for number, y, background, place in rows]

    def chunks(self, places: pd.DataFrame, size: int, chosen: Any = None) -> Iterator[list[Gene]]:
        """Yield all genes, or those that a mask marks, in chunks of neighbours."""
        order = np.lexsort([places["position_bp"], pd.factorize(places["chrom"])[0]])
        order = order if chosen is None else order[np.asarray(chosen)[order]]
        return (self.genes(order[span], places) for span in spans(len(order), size))


def prepare_study(
    bulk: Expression,
    genotypes: GenotypeSource,
    *,
    covariates: pd.DataFrame | None,
    n_expression_pcs: int | None,
    adjust_pools: bool,
    min_maf: float,
    min_expressing: int,
    drop_ungenotyped: bool,
) -> Study:
    """Match the donors, and build the covariates."""
    data = NormalisedExpression(values=bulk) if isinstance(bulk, pd.DataFrame) else bulk
    if isinstance(data, Pseudobulk) and data.corrected:
        raise InputError("The scan needs raw counts: give pseudobulk the cells before correction.")
    file = as_genotype_file(genotypes)
    rows, findings = _genotyped_rows(data.donors, file.samples, drop_ungenotyped)
    donors = data.donors[rows]
    design, noticed = donor_design(covariates, donors)
    if adjust_pools and isinstance(data, Pseudobulk) and data.pools is not None:
        design = with_pools(design, data.pools.iloc[rows], noticed)
    if n_expression_pcs is None or check_integer(n_expression_pcs, "n_expression_pcs", minimum=0):
        factors = expression_pcs(data, n_expression_pcs).iloc[rows].set_axis(donors)
        design = pd.concat([design, factors], axis=1)
        if n_expression_pcs is None:
            message = f"Adjusted for {counted(factors.shape[1], 'expression PC')} above the noise."
            noticed.append(notice("expression_pcs", message, "adjusted", n=factors.shape[1]))
    independent, _, collinear = orthonormalise(design.to_numpy(), design.columns)
    donor, names = pd.factorize(donors)
    if len(names) <= len(independent) + 2:
        raise EstimationError(f"{len(names)} donors are too few for {design.shape[1]} terms.")
    cohort = Cohort(
        genotypes=file.select(samples=names),
        donor=donor,
        design=design.to_numpy()[:, independent],
        log_depth=np.log(data.native_depth.to_numpy()[rows])
        if isinstance(data, Pseudobulk)
        else None,
        min_maf=float(as_fractions(min_maf, "min_maf")),
        min_expressing=check_integer(min_expressing, "min_expressing", minimum=0),
    )
    return Study(cohort, data, rows, data.findings + noticed + collinear + findings)


def gene_places(genes: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """Return the chromosome and the transcription start of each of these genes."""
    check_columns(genes, ["chrom", "position_bp"], "genes")
    genes = indexed_by_ids(genes, names)
    if len(absent := names.difference(check_unique(genes.index, "The genes' ids"))):
        raise InputError(f"genes has no position for {listing(absent)}: add or drop them.")
    starts = as_floats(genes.loc[names, "position_bp"], "position_bp").astype(np.int64)
    chroms = [name or "" for name in chromosome_names(genes.loc[names, "chrom"], human=True)]
    return pd.DataFrame({"chrom": chroms, "position_bp": starts}, names)


def _genotyped_rows(donors: pd.Index, samples: pd.Index, drop: bool) -> tuple[Array, list[Finding]]:
    """Return the rows of the genotyped donors in order of id, which fixes the permutations."""
    known, findings = donors.isin(samples), []
    if not known.all():
        absent = donors[~known].unique()
        message = (
            f"{counted(len(absent), 'donor')} with counts but no genotypes: {listing(absent)}."
        )
        if not (drop and known.any()):
            remedy = ", or pass drop_ungenotyped=True (--drop-ungenotyped)" * bool(known.any())
            raise InputError(
                f"{message} Genotyped ids look like {listing(samples[:2])}. Correct the "
                f"ids{remedy}."
            )
        findings.append(notice("donors_without_genotypes", message, "dropped", donors=absent))
    return np.flatnonzero(known)[donors[known].argsort(kind="stable")], findings
