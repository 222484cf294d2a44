"""genestats finemap: SuSiE and colocalisation from files."""

from pathlib import Path
from typing import Annotated

import typer

import genestats as gs
from genestats.cli.common import Output, Plot, command_group, emit, save_plot
from genestats.cli.sumstats import LD, Columns, LDVariants, Palindromic, Region, Sources

app = command_group("finemap", "Fine-mapping and colocalisation from summary statistics.")

Statistics = Annotated[Path, typer.Argument(help="Summary statistics.")]
Trait = Annotated[str, typer.Option(help="The trait, such as a gene, in a file of several.")]


@app.command()
def susie(
    statistics: Statistics,
    ld: Annotated[Path, typer.Option(help="Signed LD: a matrix, an .npz, or a genotype panel.")],
    ld_variants: LDVariants = None,
    region: Region = None,
    trait: Trait = "trait",
    n: Annotated[int | None, typer.Option(help="Number of people, if the file lacks it.")] = None,
    max_signals: Annotated[int, typer.Option(help="The most signals to look for.")] = 10,
    palindromic: Palindromic = "same-strand",
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Give each variant's inclusion probability and credible set, and check the LD."""
    sources, palindromic = Sources(column, region), palindromic.replace("-", "_")
    stats, matrix = sources.read(statistics, trait), sources.read_ld(ld, ld_variants)
    sources.check_columns_used()
    mismatch = gs.genetics.find_ld_mismatch(stats, matrix, n=n, palindromic=palindromic)
    fit = gs.finemap.susie(stats, matrix, n=n, max_signals=max_signals, palindromic=palindromic)
    save_plot(fit.plot, plot)
    table = fit.to_frame().assign(ld_mismatch=mismatch.table["flagged"])
    emit(table, output, fit.findings + mismatch.findings)


@app.command()
def coloc(
    first: Statistics,
    second: Statistics,
    ld: LD = None,
    ld_variants: LDVariants = None,
    region: Region = None,
    first_trait: Trait = "first",
    second_trait: Trait = "second",
    prior_shared: Annotated[
        float | None,
        typer.Option(help="Prior that a variant is causal for both: 1e-5, or 5e-6 with --ld."),
    ] = None,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Weigh a shared causal variant against distinct ones; with --ld, for each pair of signals."""
    sources = Sources(column, region)
    traits = [sources.read(first, first_trait), sources.read(second, second_trait)]
    matrix = sources.read_ld(ld, ld_variants)
    sources.check_columns_used()
    if matrix is not None:
        traits = [gs.finemap.susie(stats, matrix) for stats in traits]
    result = gs.finemap.colocalise(*traits, prior_shared=prior_shared)
    save_plot(result.plot, plot)
    emit(result.to_frame(), output, result.findings)
