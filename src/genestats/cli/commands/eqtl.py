"""``genestats eqtl``."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import genestats as gs
from genestats.cli.common import (
    Checkpoint,
    Columns,
    GenotypePath,
    Output,
    Plot,
    Scheduler,
    Seed,
    command_group,
    connect,
    emit,
    parse_pairs,
    save_plot,
)
from genestats.cli.droplets import Counts, Labels, Layer, Markers, read_study
from genestats.core.checks import check_columns
from genestats.core.errors import InputError

app = command_group("eqtl", "Expression QTLs.")

Expression = Annotated[
    Path, typer.Argument(help="Phenotype BED of raw counts, or see --normalised.")
]
Normalised = Annotated[
    bool, typer.Option("--normalised", help="The values are normalised: fit a linear model.")
]
RankNormal = Annotated[
    bool, typer.Option("--rank-normal", help="The same, on each gene's ranks as normal quantiles.")
]
Covariates = Annotated[Path | None, typer.Option(help="Table of covariates by donor.")]
Depth = Annotated[
    str | None, typer.Option(help="The covariate with total UMIs. Default: column sums.")
]
Factors = Annotated[int, typer.Option(help="Hidden factors to add.")]
Window = Annotated[int, typer.Option(help="Distance on each side of a gene.")]
MinMaf = Annotated[float, typer.Option(help="Lowest minor-allele frequency.")]
Permutations = Annotated[int, typer.Option(help="0 leaves only ACAT.")]
Ungenotyped = Annotated[
    bool, typer.Option("--drop-ungenotyped", help="Leave out donors without genotypes.")
]
MaxPvalue = Annotated[float, typer.Option(help="Keep only tests at or under this.")]
Signals = Annotated[Path | None, typer.Option(help="Write each eGene's independent signals here.")]
Sets = Annotated[Path | None, typer.Option(help="Write each eGene's credible sets here.")]
Fdr = Annotated[float, typer.Option(help="The false discovery rate of eGenes.")]


@app.command()
def scan(
    expression: Expression,
    genotypes: GenotypePath,
    covariates: Covariates = None,
    depth: Depth = None,
    normalised: Normalised = False,
    rank_normal: RankNormal = False,
    n_expression_pcs: Factors = 0,
    window_bp: Window = 1_000_000,
    min_maf: MinMaf = 0.01,
    n_permutations: Permutations = 1000,
    method: Annotated[str, typer.Option(help="For counts: saddlepoint or score.")] = "saddlepoint",
    region: Annotated[str | None, typer.Option(help="Read only these genotypes.")] = None,
    drop_ungenotyped: Ungenotyped = False,
    sumstats: Annotated[Path | None, typer.Option(help="Write every test here.")] = None,
    max_pvalue: MaxPvalue = 1.0,
    signals: Signals = None,
    credible_sets: Sets = None,
    fdr: Fdr = 0.05,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    plot_gene: Annotated[str | None, typer.Option(help="Make --plot this gene's region.")] = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Test each gene against its nearby variants, and write a row per gene."""
    bulk, genes, by_donor = _read(expression, covariates, depth, normalised, rank_normal, column)
    file = gs.genetics.open_genotypes(genotypes)
    with connect(scheduler) as executor:
        result = gs.eqtl.scan_cis(
            bulk,
            file if region is None else file.read(region),
            genes,
            covariates=by_donor,
            n_expression_pcs=n_expression_pcs,
            window_bp=window_bp,
            min_maf=min_maf,
            n_permutations=n_permutations,
            method=method,
            max_pvalue=max_pvalue if sumstats else min(max_pvalue, 0.01 if plot else 0),
            sumstats_file=sumstats,
            drop_ungenotyped=drop_ungenotyped,
            rng=seed,
            executor=executor,
            checkpoint=checkpoint,
        )
        emit(result.genes, output, result.findings)
        _follow_up({"": result}, signals, credible_sets, fdr, executor)
    save_plot(
        result.plot if plot_gene is None else lambda ax: result.plot_gene(plot_gene, ax), plot
    )


@app.command()
def cells(
    counts: Counts,
    genotypes: Annotated[Path, typer.Option(help="PLINK 1, PLINK 2, VCF, BCF or BGEN.")],
    genes: Annotated[Path, typer.Option(help="The genes' positions: a GTF, a BED or a table.")],
    labels: Labels = None,
    covariates: Covariates = None,
    marker: Markers = None,
    ambient: Annotated[bool, typer.Option(help="Whether to model ambient RNA.")] = True,
    min_cells: Annotated[int, typer.Option(help="Fewest cells of a donor and type.")] = 5,
    n_expression_pcs: Annotated[
        int | None, typer.Option(help="Hidden factors to add. Default: those above the noise.")
    ] = None,
    window_bp: Window = 1_000_000,
    min_maf: MinMaf = 0.01,
    n_permutations: Permutations = 1000,
    drop_ungenotyped: Ungenotyped = False,
    sumstats: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each type's tests here.")
    ] = None,
    signals: Signals = None,
    credible_sets: Sets = None,
    fdr: Fdr = 0.05,
    layer: Layer = None,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """From single cells to a row per cell type and gene, with ambient RNA in the model."""
    from genestats.eqtl.read import read_covariates

    droplets, empty = read_study(counts, labels, layer, column)
    donors = pd.Index(droplets.labels("donor", missing=True).dropna().astype(str).unique())
    with connect(scheduler) as executor:
        result = gs.eqtl.scan_cells(
            droplets,
            genotypes,
            gs.eqtl.read_genes(genes),
            empty=empty,
            cell_type="cell_type" if "cell_type" in droplets.cells else None,
            markers=marker or None,
            model_ambient=ambient,
            min_cells=min_cells,
            covariates=None if covariates is None else read_covariates(covariates, donors),
            n_expression_pcs=n_expression_pcs,
            window_bp=window_bp,
            min_maf=min_maf,
            n_permutations=n_permutations,
            max_pvalue=1.0 if sumstats else 0.0,
            sumstats_folder=sumstats,
            drop_ungenotyped=drop_ungenotyped,
            rng=seed,
            executor=executor,
            checkpoint=checkpoint,
        )
        emit(result.genes, output, result.findings)
        _follow_up(result.scans, signals, credible_sets, fdr, executor)
    save_plot(result.plot, plot)


@app.command()
def interaction(
    expression: Expression,
    genotypes: GenotypePath,
    covariates: Annotated[Path, typer.Option(help="Table of covariates by donor.")],
    modifier: Annotated[str, typer.Option(help="The covariate that may change the effect.")],
    depth: Depth = None,
    normalised: Normalised = False,
    rank_normal: RankNormal = False,
    n_expression_pcs: Factors = 0,
    window_bp: Window = 1_000_000,
    min_maf: MinMaf = 0.05,
    drop_ungenotyped: Ungenotyped = False,
    tests: Annotated[Path | None, typer.Option(help="Write every test here.")] = None,
    max_pvalue: MaxPvalue = 1.0,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Test whether nearby variants' effects change with a covariate; a row per gene."""
    bulk, genes, by_donor = _read(expression, covariates, depth, normalised, rank_normal, column)
    check_columns(by_donor, [modifier], str(covariates))
    with connect(scheduler) as executor:
        result = gs.eqtl.scan_interactions(
            bulk,
            genotypes,
            genes,
            modifier=by_donor.pop(modifier),
            covariates=by_donor,
            n_expression_pcs=n_expression_pcs,
            window_bp=window_bp,
            min_maf=min_maf,
            max_pvalue=max_pvalue if tests else min(max_pvalue, 0.01 if plot else 0),
            drop_ungenotyped=drop_ungenotyped,
            executor=executor,
            checkpoint=checkpoint,
        )
    emit(result.genes, output, result.findings)
    if tests is not None:
        gs.io.write_table(result.tests, tests)
    save_plot(result.plot, plot)


@app.command()
def trans(
    expression: Expression,
    genotypes: GenotypePath,
    covariates: Covariates = None,
    depth: Depth = None,
    normalised: Normalised = False,
    rank_normal: RankNormal = False,
    n_expression_pcs: Factors = 0,
    cis_window_bp: Annotated[int, typer.Option(help="Leave out pairs this close.")] = 5_000_000,
    min_maf: MinMaf = 0.05,
    max_pvalue: MaxPvalue = 1e-5,
    drop_ungenotyped: Ungenotyped = False,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Test every variant against every gene, and write the pairs that pass."""
    bulk, genes, by_donor = _read(expression, covariates, depth, normalised, rank_normal, column)
    with connect(scheduler) as executor:
        result = gs.eqtl.scan_trans(
            bulk,
            genotypes,
            genes,
            covariates=by_donor,
            n_expression_pcs=n_expression_pcs,
            cis_window_bp=cis_window_bp,
            min_maf=min_maf,
            max_pvalue=max_pvalue,
            drop_ungenotyped=drop_ungenotyped,
            executor=executor,
            checkpoint=checkpoint,
        )
    emit(result.to_frame(), output, result.findings)
    save_plot(result.plot, plot)


def _read(
    expression: Path,
    covariates: Path | None,
    depth: str | None,
    normalised: bool,
    rank_normal: bool,
    columns: list[str] | None,
) -> tuple[Any, pd.DataFrame, Any]:
    """Return the expression, the genes' positions and the covariates."""
    from genestats.core.findings import quietly
    from genestats.eqtl.read import read_covariates

    table = gs.io.read_table(expression, counts=not (normalised or rank_normal))
    by_donor = None if covariates is None else read_covariates(covariates, table.frame.columns[4:])
    options: dict[str, Any] = {
        "columns": parse_pairs(columns),
        "normalised": normalised or rank_normal,
    }
    if depth is not None:
        if by_donor is None:
            raise InputError("--depth names a column of the covariates: give --covariates too.")
        check_columns(by_donor, [depth], str(covariates))
        options["depth"] = by_donor.pop(depth)
    if not rank_normal:
        return *gs.eqtl.read_expression(table, **options), by_donor
    with quietly():  # the ranks cure any skew
        values, genes = gs.eqtl.read_expression(table, **options)
    return values.rank_normal(), genes, by_donor


def _follow_up(
    scans: Any, signals: Path | None, sets: Path | None, fdr: float, executor: Any
) -> None:
    """Write the independent signals and the credible sets of scans, which are by cell type."""
    for path, find in ((signals, gs.eqtl.independent_signals), (sets, gs.eqtl.finemap_genes)):
        if path is not None:
            tables = {
                name: find(each, fdr=fdr, executor=executor).table for name, each in scans.items()
            }
            table = pd.concat(tables, names=["cell_type"]).droplevel(1)
            gs.io.write_table(table.reset_index(drop="" in scans), path)
