"""``genestats mixtures``: cell types, signatures, clones and allelic expression."""

from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import (
    Columns,
    Output,
    Plot,
    Seed,
    command_group,
    emit,
    parse_pairs,
    save_plot,
)

app = command_group("mixtures", "Cell types, mutational signatures, clones and allelic expression.")


@app.command()
def deconvolve(
    mixed: Annotated[Path, typer.Argument(help="Expression or methylation of the samples.")],
    reference: Annotated[Path, typer.Argument(help="The same of the pure cell types.")],
    method: Annotated[str, typer.Option(help="robust, weighted or least_squares.")] = "robust",
    markers: Annotated[int | None, typer.Option(help="Features to keep for each type.")] = None,
    log2: Annotated[bool, typer.Option(help="Both tables hold log2 values.")] = False,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write each sample's shares of cell types, with intervals."""
    found = gs.mixtures.deconvolve(mixed, reference, method=method, n_markers=markers, log2=log2)
    save_plot(found.plot, plot)
    emit(found.to_frame(), output, found.findings)


@app.command()
def catalogue(
    substitutions: Annotated[Path, typer.Argument(help="A MAF, a table, or one tumour's VCF.")],
    fasta: Annotated[Path, typer.Argument(help="The genome that it was called against.")],
    columns: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Count substitutions in the 96 channels."""
    table = gs.mixtures.read_substitutions(substitutions, columns=parse_pairs(columns))
    found = gs.mixtures.catalogue(table, fasta)
    save_plot(found.plot, plot)
    emit(found.counts.T, output, found.findings)


@app.command()
def signatures(
    counts: Annotated[Path, typer.Argument(help="Catalogues in the 96 channels.")],
    known: Annotated[Path, typer.Argument(help="The signatures.")],
    penalty: Annotated[float | None, typer.Option(help="0 keeps every signature.")] = None,
    intervals: Annotated[bool, typer.Option(help="Write a long table with 95% limits.")] = False,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write each sample's exposures."""
    found = gs.mixtures.fit_signatures(counts, known, penalty=penalty)
    save_plot(found.plot, plot)
    emit(
        found.conf_int() if intervals else found.estimate.rename_axis("sample"),
        output,
        found.findings,
    )


@app.command()
def clones(
    mutations: Annotated[Path, typer.Argument(help="PyClone-VI's input table.")],
    max_clones: Annotated[int, typer.Option(help="The most to find.")] = 10,
    members: Annotated[
        Path | None, typer.Option(help="Table of mutations' clones to write.")
    ] = None,
    seed: Seed = 0,
    columns: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write each clone's share of the cancer cells."""
    options: Any = {"max_clones": max_clones, "rng": seed, "columns": parse_pairs(columns)}
    found = gs.mixtures.cluster_clones(mutations, **options)
    if members:
        emit(found.mutations, members)
    save_plot(found.plot, plot)
    emit(found.clones, output, found.findings)


@app.command()
def alleles(
    sites: Annotated[Path, typer.Argument(help="Reads of each allele at heterozygous sites.")],
    by_gene: Annotated[bool, typer.Option(help="Write the genes' tests.")] = False,
    purity: Annotated[float, typer.Option(help="Of a tumour whose copies are given.")] = 1.0,
    columns: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Test for allele-specific expression."""
    found = gs.mixtures.allelic_expression(sites, purity=purity, columns=parse_pairs(columns))
    save_plot(found.plot, plot)
    emit(found.genes if by_gene else found.sites, output, found.findings)
