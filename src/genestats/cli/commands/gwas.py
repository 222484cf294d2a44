"""``genestats gwas``: a genotyped cohort, from quality control to meta-analysis."""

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
    command_group,
    connect,
    emit,
    parse_pairs,
    save_plot,
)
from genestats.core.checks import check_choice, check_columns

app = command_group("gwas", "A genotyped cohort: quality, association, heritability and ancestry.")

People = Annotated[Path, typer.Argument(help="A table with a row for each sample, and its id.")]
Traits = Annotated[list[str], typer.Option("--trait", help="A column to test. Repeatable.")]
Covariates = Annotated[list[str] | None, typer.Option("--covariate", help="A column. Repeatable.")]
Components = Annotated[Path | None, typer.Option(help="The table that 'gwas pca' wrote.")]
Family = Annotated[str | None, typer.Option(help="gaussian or binomial. Default: by the trait.")]
Exclude = Annotated[
    list[Path] | None,
    typer.Option(help="A table from 'gwas qc', 'prune' or 'relatives'. Repeatable."),
]
QQ = Annotated[Path | None, typer.Option(help="Q-Q plot to write.")]
Palindromic = Annotated[str, typer.Option(help="infer, same_strand or drop.")]


@app.command()
def qc(
    genotypes: GenotypePath,
    max_missing: Annotated[float, typer.Option(help="Of a sample's or variant's calls.")] = 0.05,
    min_maf: Annotated[float, typer.Option(help="The rarest allele to keep.")] = 0.01,
    min_hwe_pvalue: Annotated[float, typer.Option(help="Of the exact test.")] = 1e-10,
    batches: Annotated[Path | None, typer.Option(help="A table of id and batch.")] = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """List the samples and variants that fail, for --exclude."""
    limits: Any = {"max_missing": max_missing, "min_maf": min_maf, "min_hwe_pvalue": min_hwe_pvalue}
    found = gs.gwas.quality_control(genotypes, batches=batches, **limits)
    samples, variants = found.samples["status"], found.variants.set_index("variant_id")["status"]
    save_plot(found.plot, plot)
    emit(_exclusions(sample=samples, variant=variants), output, found.findings)


@app.command()
def relatives(
    genotypes: GenotypePath,
    min_kinship: Annotated[float, typer.Option(help="0.0884 is the second degree.")] = 0.0884,
    pairs: Annotated[Path | None, typer.Option(help="Table of related pairs to write.")] = None,
    exclude: Exclude = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """List samples whose removal leaves no relatives, for --exclude."""
    found = gs.gwas.find_relatives(_open(genotypes, exclude), min_kinship=min_kinship)
    if pairs:
        emit(found.pairs, pairs)
    save_plot(found.plot, plot)
    emit(_exclusions(sample=pd.Series("relative", found.flagged)), output, found.findings)


@app.command()
def prune(
    genotypes: GenotypePath,
    r2: Annotated[float, typer.Option(help="The most LD to leave.")] = 0.2,
    window_kb: Annotated[float, typer.Option(help="How far to look.")] = 500,
    exclude: Exclude = None,
    output: Output = None,
) -> None:
    """List the variants that LD pruning removes, for --exclude."""
    file = gs.gwas.prune(_open(genotypes, exclude), r2=r2, window_kb=window_kb)
    emit(_exclusions(variant=pd.Series("pruned", list(file._left_out), object)), output)


@app.command()
def pca(
    genotypes: GenotypePath,
    components: Annotated[int, typer.Option(help="How many.")] = 10,
    project: Annotated[Path | None, typer.Option(help="Write these genotypes' scores.")] = None,
    exclude: Exclude = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write principal components."""
    found = gs.gwas.pca(_open(genotypes, exclude), components)
    save_plot(found.plot, plot)
    scores = found.project(project) if project else found.scores
    emit(scores.rename_axis("IID"), output, found.findings)


@app.command()
def scan(
    genotypes: GenotypePath,
    people: People,
    traits: Traits,
    covariates: Covariates = None,
    pcs: Components = None,
    family: Family = None,
    mixed: Annotated[
        bool, typer.Option(help="A mixed model, leaving each chromosome out.")
    ] = False,
    condition: Annotated[list[str] | None, typer.Option(help="A variant. Repeatable.")] = None,
    interaction: Annotated[str | None, typer.Option(help="Test with this covariate.")] = None,
    exclude: Exclude = None,
    output: Output = None,
    plot: Plot = None,
    qq: QQ = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Test every variant, and write summary statistics."""
    file = _open(genotypes, exclude)
    y, x, findings = _tables(file, people, traits, covariates, pcs)
    with connect(scheduler) as executor:
        found = gs.gwas.scan(
            file,
            y,
            covariates=x,
            family=family,
            kinship="loco" if mixed else None,
            condition=condition or (),
            interaction=interaction,
            output=None if plot else output,
            executor=executor,
            checkpoint=checkpoint,
        )
    _report(found, output, plot, qq, findings, written=bool(output and not plot))


@app.command()
def sets(
    genotypes: GenotypePath,
    people: People,
    members: Annotated[Path, typer.Option("--sets", help="A table of set and variant_id.")],
    traits: Traits,
    covariates: Covariates = None,
    pcs: Components = None,
    family: Family = None,
    exclude: Exclude = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Test sets of rare variants: burden, SKAT and SKAT-O."""
    file = _open(genotypes, exclude)
    y, x, findings = _tables(file, people, traits, covariates, pcs)
    found = gs.gwas.scan_sets(file, y, members, covariates=x, family=family)
    save_plot(found.plot, plot)
    emit(found.table, output, findings + found.findings)


@app.command()
def meta(
    cohorts: Annotated[list[Path], typer.Argument(help="Each cohort's summary statistics.")],
    method: Annotated[str, typer.Option(help="fixed, dersimonian_laird or reml.")] = "fixed",
    palindromic: Palindromic = "infer",
    overlap: Annotated[bool, typer.Option(help="Estimate and allow for shared samples.")] = False,
    output: Output = None,
    plot: Plot = None,
    qq: QQ = None,
) -> None:
    """Pool cohorts, with alleles aligned."""
    options: Any = {"palindromic": palindromic, "overlap": "estimate" if overlap else None}
    found = gs.gwas.meta_analyse({str(path): path for path in cohorts}, method=method, **options)
    _report(found, output, plot, qq, [])


@app.command()
def reml(
    genotypes: GenotypePath,
    people: People,
    traits: Traits,
    covariates: Covariates = None,
    pcs: Components = None,
    exclude: Exclude = None,
    output: Output = None,
) -> None:
    """Estimate one trait's heritability, or two traits' genetic correlation."""
    file = _open(genotypes, exclude)
    y, x, findings = _tables(file, people, traits, covariates, pcs)
    fit = gs.gwas.reml(y, gs.gwas.kinship(file), covariates=x)
    emit(fit.to_frame().rename_axis("term"), output, findings + fit.findings)


@app.command()
def ld_scores(
    genotypes: GenotypePath,
    prefix: Annotated[Path, typer.Option(help="Of the two files to write.")],
    window_kb: Annotated[float | None, typer.Option(help="Default: 1 cM of the map.")] = None,
    annotations: Annotated[Path | None, typer.Option(help="SNP, and the categories.")] = None,
) -> None:
    """Write LD scores."""
    gs.gwas.ld_scores(genotypes, window_kb=window_kb, annotations=annotations).write(prefix)


@app.command()
def ldsc(
    stats: Annotated[Path, typer.Argument(help="Summary statistics.")],
    scores: Annotated[str, typer.Option(help="The prefix of the LD scores.")],
    weights: Annotated[str | None, typer.Option(help="That of the regression weights.")] = None,
    second: Annotated[Path | None, typer.Option(help="Another trait, to correlate.")] = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Estimate heritability, or a genetic correlation, by LD score regression."""
    if second:
        fit = gs.gwas.genetic_correlation(stats, second, scores, weights=weights)
    else:
        fit = gs.gwas.ld_score_regression(stats, scores, weights=weights)
    save_plot(fit.plot, plot)
    emit(fit.to_frame().rename_axis("term"), output, fit.findings)


@app.command()
def score(
    genotypes: GenotypePath,
    weights: Annotated[Path, typer.Argument(help="A weight file, such as the PGS Catalog's.")],
    pcs: Components = None,
    palindromic: Palindromic = "same_strand",
    columns: Columns = None,
    exclude: Exclude = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write polygenic scores."""
    options: Any = {"ancestry": pcs, "palindromic": palindromic, "columns": parse_pairs(columns)}
    found = gs.gwas.score(_open(genotypes, exclude), weights, **options)
    save_plot(found.plot, plot)
    emit(found.table.rename_axis("IID"), output, found.findings)


@app.command()
def populations(
    genotypes: GenotypePath,
    people: People,
    by: Annotated[str, typer.Option(help="The column of populations.")],
    statistic: Annotated[str, typer.Option(help="fst, f3, f4 or d.")] = "fst",
    of: Annotated[list[str] | None, typer.Option(help="Such as ASW,CEU,YRI. Repeatable.")] = None,
    exclude: Exclude = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write Fst for each pair, or f3, f4 or D."""
    check_choice(statistic, ("fst", "f3", "f4", "d"), "--statistic")
    file = _open(genotypes, exclude)
    labels, _, findings = _tables(file, people, [by], None, None)
    found, groups = gs.gwas.population_frequencies(file, labels), [g.split(",") for g in of or ()]
    fit = found.fst() if statistic == "fst" else getattr(found, statistic)(groups)
    save_plot(fit.plot, plot)
    emit(fit.to_frame().rename_axis("populations"), output, findings + fit.findings)


def _exclusions(**statuses: pd.Series) -> pd.DataFrame:
    rows = [(kind, *row) for kind, own in statuses.items() for row in own[own != "ok"].items()]
    return pd.DataFrame(rows, columns=["kind", "id", "reason"])


def _open(path: Path, exclude: list[Path] | None) -> Any:
    file = gs.genetics.open_genotypes(path)
    for table in map(gs.io.read_table, exclude or ()):
        check_columns(table.frame, ["kind", "id"], table.source)
        ids, kinds = table.text("id"), table.text("kind")
        file = file.select(samples=file.samples[~file.samples.isin(ids[kinds == "sample"])])
        file = file.without(ids[kinds == "variant"])
    return file


def _tables(
    file: Any, people: Path, traits: list[str], covariates: list[str] | None, pcs: Path | None
) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    from genestats.genetics.association.people import by_sample

    table, findings = by_sample(people, file.samples, people.name)
    check_columns(table, [*traits, *(covariates or ())], people.name)
    design = table[covariates or []]
    if pcs:
        components, noticed = by_sample(pcs, file.samples, pcs.name)
        design, findings = pd.concat([design, components], axis=1), findings + noticed
    return table[traits], design, findings


def _report(
    found: Any,
    output: Path | None,
    plot: Path | None,
    qq: Path | None,
    findings: Any,
    written: bool = False,
) -> None:
    save_plot(found.plot, plot)
    save_plot(found.plot_qq, qq)
    if output and not written:
        found.sumstats.write(output)
    inflation = found.inflation.rename("inflation").rename_axis("trait").to_frame()
    emit(inflation if output else found.to_frame(), None, [*findings, *found.findings])
