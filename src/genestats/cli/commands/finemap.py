"""genestats finemap: SuSiE and colocalisation from files."""

from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import Output, Plot, command_group, emit, save_plot
from genestats.cli.sumstats import LD, Columns, LDSamples, LDVariants, Palindromic, Region, Sources
from genestats.core.checks import check_choice

app = command_group("finemap", "Fine-mapping and colocalisation from summary statistics.")

Statistics = Annotated[Path, typer.Argument(help="Summary statistics.")]
RequiredLD = Annotated[
    Path, typer.Option(help="Signed LD: a matrix, an .npz, or a genotype panel.")
]
People = Annotated[int | None, typer.Option(help="Number of people, if the file lacks it.")]
ExactLD = Annotated[bool, typer.Option("--exact-ld", help="Ignore the panel's sampling error.")]
Trait = Annotated[str, typer.Option(help="The trait, such as a gene, in a file of several.")]


@app.command()
def susie(
    statistics: Statistics,
    ld: RequiredLD,
    ld_variants: LDVariants = None,
    ld_samples: LDSamples = None,
    region: Region = None,
    trait: Trait = "trait",
    n: People = None,
    max_signals: Annotated[int, typer.Option(help="The most signals to look for.")] = 10,
    exact_ld: ExactLD = False,
    palindromic: Palindromic = "same-strand",
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Give each variant's inclusion probability and credible set, and check the LD."""
    sources, palindromic = Sources(column, region), palindromic.replace("-", "_")
    (stats,), matrix = _locus(
        sources, [sources.read(statistics, trait)], ld, ld_variants, ld_samples
    )
    mismatch = gs.genetics.find_ld_mismatch(stats, matrix, n=n, palindromic=palindromic)
    fit = gs.finemap.susie(
        stats, matrix, n=n, max_signals=max_signals, palindromic=palindromic, exact_ld=exact_ld
    )
    save_plot(fit.plot, plot)
    table = fit.to_frame().assign(ld_mismatch=mismatch.table["flagged"])
    emit(table, output, fit.findings + mismatch.findings)


@app.command()
def coloc(
    first: Statistics,
    second: Statistics,
    ld: LD = None,
    ld_variants: LDVariants = None,
    ld_samples: LDSamples = None,
    region: Region = None,
    first_trait: Trait = "first",
    second_trait: Trait = "second",
    prior_shared: Annotated[
        float | None,
        typer.Option(help="Prior that a variant is causal for both: 1e-5, or 5e-6 with --ld."),
    ] = None,
    first_cases: Annotated[
        float | None, typer.Option(help="Its share of cases, if binary.")
    ] = None,
    second_cases: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    exact_ld: ExactLD = False,
    picture: Annotated[
        str, typer.Option(help="What --plot draws: signals, priors or, with --ld, regions.")
    ] = "signals",
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Weigh a shared causal variant against distinct ones; with --ld, for each pair of signals."""
    sources = Sources(column, region)
    traits = [sources.read(first, first_trait), sources.read(second, second_trait)]
    check_choice(picture, ["signals", "priors"] + ["regions"] * (ld is not None), "--picture")
    options: dict[str, Any] = {"prior_shared": prior_shared}
    if first_cases or second_cases:
        options["case_fraction"] = first_cases, second_cases
    traits, matrix = _locus(sources, traits, ld, ld_variants, ld_samples)
    fits = (
        traits
        if ld is None
        else [gs.finemap.susie(each, matrix, exact_ld=exact_ld) for each in traits]
    )
    result = gs.finemap.colocalise(*fits, **options)
    if picture == "regions":
        names = first_trait, second_trait + " " * (first_trait == second_trait)
        named = dict(zip(names, traits, strict=True))
        save_plot(lambda axs: gs.finemap.plot_regions(named, matrix, axs), plot, n_rows=2)
    else:
        save_plot(result.plot if picture == "signals" else result.plot_sensitivity, plot)
    emit(result.to_frame(), output, result.findings)


@app.command()
def cojo(
    statistics: Statistics,
    ld: RequiredLD,
    ld_variants: LDVariants = None,
    ld_samples: LDSamples = None,
    region: Region = None,
    trait: Trait = "trait",
    n: People = None,
    threshold: Annotated[float, typer.Option(help="P-value of a signal.")] = 5e-8,
    condition: Annotated[
        list[str] | None, typer.Option(help="Give every effect given this variant. Repeatable.")
    ] = None,
    palindromic: Palindromic = "same-strand",
    column: Columns = None,
    output: Output = None,
) -> None:
    """Select independent signals with their joint effects, or condition on given variants."""
    sources = Sources(column, region)
    (stats,), matrix = _locus(
        sources, [sources.read(statistics, trait)], ld, ld_variants, ld_samples
    )
    options: dict[str, Any] = {"n": n, "palindromic": palindromic.replace("-", "_")}
    result: Any = (
        gs.finemap.condition(stats, matrix, condition, **options)
        if condition
        else gs.finemap.joint_signals(stats, matrix, threshold=threshold, **options)
    )
    emit(result.to_frame(), output, result.findings)


def _locus(
    sources: Sources,
    traits: list[Any],
    ld: Path | None,
    variants: Path | None,
    n_samples: int | None,
) -> tuple[list[Any], Any]:
    """Return the traits and their LD. A panel gives LD for one region's variants alone."""
    from genestats.finemap.regions import around_peak
    from genestats.genetics.ld.read import is_panel

    if is_panel(ld):
        traits = around_peak(traits, choose=sources.region is None)
    ids = (
        {variant for stats in traits for variant in stats.table["variant_id"]}
        if is_panel(ld)
        else None
    )
    matrix = sources.read_ld(ld, variants, n_samples, ids=ids)
    sources.check_columns_used()
    return traits, matrix
