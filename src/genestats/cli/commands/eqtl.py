"""``genestats eqtl``."""

from pathlib import Path
from typing import Annotated

import typer

import genestats as gs
from genestats.cli.common import (
    Checkpoint,
    Output,
    Plot,
    Scheduler,
    Seed,
    command_group,
    connect,
    emit,
    save_plot,
)
from genestats.core.checks import check_columns
from genestats.core.errors import InputError

app = command_group("eqtl", "Expression QTLs.")


@app.command()
def scan(
    expression: Annotated[Path, typer.Argument(help="Phenotype BED of raw counts.")],
    genotypes: Annotated[Path, typer.Argument(help="PLINK 1, PLINK 2 or VCF.")],
    covariates: Annotated[Path | None, typer.Option(help="Table of covariates by donor.")] = None,
    depth: Annotated[
        str | None, typer.Option(help="The covariate with total UMIs. Default: column sums.")
    ] = None,
    n_expression_pcs: Annotated[int, typer.Option(help="Hidden factors to add.")] = 0,
    window_bp: Annotated[int, typer.Option(help="Distance on each side of a gene.")] = 1_000_000,
    min_maf: Annotated[float, typer.Option(help="Lowest minor-allele frequency.")] = 0.01,
    n_permutations: Annotated[int, typer.Option(help="0 leaves only ACAT.")] = 1000,
    region: Annotated[str | None, typer.Option(help="Read only these genotypes.")] = None,
    drop_ungenotyped: Annotated[
        bool, typer.Option("--drop-ungenotyped", help="Leave out donors without genotypes.")
    ] = False,
    sumstats: Annotated[Path | None, typer.Option(help="Write every test here.")] = None,
    max_pvalue: Annotated[float, typer.Option(help="Keep only tests at or under this.")] = 1.0,
    output: Output = None,
    plot: Plot = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Test each gene against its nearby variants, and write a row per gene."""
    from genestats.eqtl.read import read_covariates

    counts = gs.io.read_table(expression)
    by_donor = None if covariates is None else read_covariates(covariates, counts.frame.columns[4:])
    totals = None
    if depth is not None:
        if by_donor is None:
            raise InputError("--depth names a column of the covariates: give --covariates too.")
        check_columns(by_donor, [depth], str(covariates))
        totals = by_donor.pop(depth)
    bulk, genes = gs.eqtl.read_expression(counts, depth=totals)
    with connect(scheduler) as executor:
        result = gs.eqtl.scan_cis(
            bulk,
            gs.genetics.read_genotypes(genotypes, region=region),
            genes,
            covariates=by_donor,
            n_expression_pcs=n_expression_pcs,
            window_bp=window_bp,
            min_maf=min_maf,
            n_permutations=n_permutations,
            max_pvalue=max_pvalue,
            drop_ungenotyped=drop_ungenotyped,
            rng=seed,
            executor=executor,
            checkpoint=checkpoint,
        )
    emit(result.genes, output, result.findings)
    if sumstats is not None:
        result.sumstats.write(sumstats)
    save_plot(result.plot, plot)
