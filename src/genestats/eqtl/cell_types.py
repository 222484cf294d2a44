"""The whole job: from single cells to each cell type's eGenes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from genestats import ambient
from genestats.ambient import AmbientFit, CountMatrix
from genestats.core.alignment import indexed_by_ids
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_integer, check_level, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import BLUE, Axes, axes, literal
from genestats.core.results import Result
from genestats.eqtl.cis.scanning import CisScan, scan_cis
from genestats.eqtl.pooling import pseudobulk
from genestats.genetics.genotypes.file import GenotypeSource, as_genotype_file

_FEWEST_DONORS = 10


class CellTypeScans(Result):
    """A cis scan of each cell type.

    Attributes
    ----------
    genes
        The scans' tables of genes, indexed by cell type and gene. Q-values are within a type.
    scans
        Each type's `CisScan`, for its summary statistics, signals and credible sets.
    ambient
        Each pool's ambient profile and the contamination; None if they were not modelled.
    """

    genes: pd.DataFrame
    scans: Mapping[str, CisScan]
    ambient: AmbientFit | None

    def egenes(self, fdr: float = 0.05) -> pd.DataFrame:
        """Return the rows of `genes` that pass a false discovery rate, best first."""
        return self.genes[self.genes["qvalue"] <= check_level(fdr, "fdr")].sort_values("pvalue")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the number of eGenes in each cell type, at a false discovery rate of 5%."""
        ax, counts = axes(ax), [len(scan.egenes()) for scan in self.scans.values()]
        ax.bar_label(ax.barh([literal(name) for name in self.scans], counts, color=BLUE))
        ax.set(xlabel="eGenes at a false discovery rate of 5%")
        ax.invert_yaxis()
        return ax


@public
def scan_cells(
    cells: CountMatrix,
    genotypes: GenotypeSource,
    genes: pd.DataFrame,
    *,
    empty: CountMatrix | None = None,
    donor: Any = "donor",
    cell_type: Any = "cell_type",
    markers: Sequence[str] | None = None,
    model_ambient: bool = True,
    min_cells: int = 5,
    n_expression_pcs: int | None = None,
    sumstats_folder: PathLike | None = None,
    checkpoint: PathLike | None = None,
    **options: Any,
) -> CellTypeScans:
    """Estimate ambient RNA by pool, sum the cells by donor and type, and scan each type.

    Parameters
    ----------
    cells, empty
        Raw counts of the cells and of the empty droplets, as from `ambient.read_droplets`. A
        column ``pool`` or ``library`` says which were run together.
    genotypes, genes
        As for `scan_cis`. Genes without a position are left out.
    donor, cell_type
        Columns of the cell annotation, or a label per cell. Cells without both are left out. With
        ``cell_type=None``, all cells are one type.
    markers
        As for `ambient.fit`. With them contamination is estimated by donor, and otherwise by pool.
    model_ambient
        False ignores ambient RNA.
    min_cells
        A donor with fewer cells of a type is left out of that type's scan.
    n_expression_pcs
        Hidden factors to adjust for. By default those above the noise, in each type.
    sumstats_folder
        Write every test here, in a Parquet file for each type, and hold only the leads.
    checkpoint, **options
        As for `scan_cis`, which also takes ``covariates``.

    Returns
    -------
    CellTypeScans
        A row for each cell type and gene, with the scans and the ambient fit.
    """
    cells = _labelled(cells, donor, cell_type)
    types = cells.cells["cell_type"].astype(str)
    fit = None
    background: dict[str, Any] = {}
    if model_ambient:
        clusters = types if types.nunique() > 1 else None
        by = "donor" if markers is not None else "library"
        fit = ambient.fit(cells, empty, clusters=clusters, markers=markers, by=by)
        background = {"profile": fit.profile, "contamination": fit.contamination}
    genes, findings = indexed_by_ids(genes, cells.genes), (fit or cells).findings
    if not (placed := cells.genes.isin(genes.index)).any():
        raise InputError(
            f"genes has no position for any of the cells' genes, which look like "
            f"{listing(cells.genes[:2])}; its own look like {listing(genes.index[:2])}."
        )
    if not placed.all():
        message = f"Left out {counted((~placed).sum(), 'gene')} without a position."
        findings += [notice("genes_without_position", message, "dropped", n=(~placed).sum())]
    file, scans = as_genotype_file(genotypes), {}
    size = types.groupby([types, cells.cells["donor"]], observed=True).transform("size")
    enough = size >= check_integer(min_cells, "min_cells")
    for name in sorted(types.unique()):
        chosen = (types == name) & enough
        if (n := cells.cells["donor"][chosen].nunique()) < _FEWEST_DONORS:
            message = (
                f"Did not scan '{name}': {counted(n, 'donor')} with {min_cells} cells or more."
            )
            findings += [notice("cell_type_skipped", message, "dropped", cell_type=name)]
            continue
        bulk = pseudobulk(cells.select(chosen), **background)
        scans[name] = scan_cis(
            replace(bulk, counts=bulk.counts.loc[:, placed]),
            file,
            genes,
            n_expression_pcs=n_expression_pcs,
            sumstats_file=_within(sumstats_folder, name, ".parquet"),
            checkpoint=_within(checkpoint, name, ".parts"),
            **options,
        )
        own = (each for each in scans[name].findings if each not in findings)
        findings += [replace(each, message=f"{name}: {each.message}") for each in own]
    if not scans:
        raise EstimationError(f"No cell type has {_FEWEST_DONORS} donors with {min_cells} cells.")
    table = pd.concat({name: scan.genes for name, scan in scans.items()}, names=["cell_type"])
    return CellTypeScans(genes=table, scans=scans, ambient=fit, findings=Findings(findings))


def _labelled(cells: CountMatrix, donor: Any, cell_type: Any) -> CountMatrix:
    """Return the cells that have both labels, under the names donor and cell_type."""
    given = {
        "donor": donor,
        "cell_type": ["all"] * len(cells.cells) if cell_type is None else cell_type,
    }
    labels = {name: cells.labels(each, name, missing=True) for name, each in given.items()}
    cells = replace(cells, cells=cells.cells.assign(**labels))
    if (known := labels["donor"].notna() & labels["cell_type"].notna()).all():
        return cells
    message = f"Left out {counted((~known).sum(), 'cell')} without a donor or a cell type."
    finding = notice("unlabelled_cells", message, "dropped", n=(~known).sum())
    return replace(cells.select(known), findings=cells.findings + [finding])


def _within(folder: PathLike | None, cell_type: str, suffix: str) -> Path | None:
    return None if folder is None else Path(folder, quote(cell_type, safe=" +") + suffix)
