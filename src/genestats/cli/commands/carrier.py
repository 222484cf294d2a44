"""genestats carrier: risk after a screen, and in a pedigree."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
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
from genestats.core.errors import InputError

app = command_group("carrier", "Carrier risk. For research, not clinical advice.")

_FORMS = "0.04, 4%, '1 in 25', or counts as '12 of 300'"
XLinked = Annotated[bool, typer.Option("--x-linked", help="X-linked, not autosomal recessive.")]
Ped = Annotated[Path, typer.Argument(help="A PED file; a seventh column may hold tests.")]
Affected = Annotated[int | None, typer.Option(help="The code for affected: 2 or 1.")]
_BY_AGE = "A rate, or a table of age and cumulative risk (or age, male and female)."
Penetrance = Annotated[str, typer.Option(help=f"Risk with the genotype. {_BY_AGE}")]
Phenocopies = Annotated[str, typer.Option(help=f"Risk without it. {_BY_AGE}")]
Draws = Annotated[int, typer.Option(help="Posterior draws, where rates are counts.")]


@app.command()
def risk(
    panel: Annotated[
        Path | None, typer.Argument(help="A table with a row per gene and ancestry.")
    ] = None,
    prior: Annotated[str | None, typer.Option(help=f"Carrier frequency: {_FORMS}.")] = None,
    detection_rate: Annotated[str | None, typer.Option(help="Share of carriers found.")] = None,
    false_positive_rate: Annotated[str | None, typer.Option(help="Share of others called.")] = None,
    partner: Annotated[
        str | None,
        typer.Option(help="The partner's carrier risk, 'carrier', 'negative' or 'untested'."),
    ] = None,
    x_linked: XLinked = False,
    couple: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="MOTHER FATHER", help="With a panel: two negative parents' ancestries."
        ),
    ] = None,
    column: Columns = None,
    n_draws: Draws = 10_000,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """The chance of being a carrier after a negative screen, for one gene or a panel."""
    options: dict[str, Any] = {"n_draws": n_draws, "rng": seed}
    if panel is not None:
        if x_linked or {prior, detection_rate, false_positive_rate, partner} != {None}:
            raise InputError("Give a panel's table or the rates of one gene, not both.")
        fit = gs.carrier.panel_risk(panel, columns=parse_pairs(column), **options)
        table = _rows({"affected child": fit.couple(*couple)}) if couple else fit.to_frame()
    elif prior is None or detection_rate is None or couple or column:
        raise InputError("Give --prior and --detection-rate, or a panel's table and its options.")
    else:
        false = false_positive_rate or 0
        fit = gs.carrier.residual_risk(prior, detection_rate, false_positive_rate=false, **options)
        risks = {"carrier": fit}
        if partner or x_linked:
            father = partner and {"carrier": 1, "negative": fit, "untested": prior}.get(
                partner, partner
            )
            mode = "x-linked" if x_linked else "recessive"
            risks["affected child"] = gs.carrier.couple_risk(
                fit, father, inheritance=mode, **options
            )
        table = _rows(risks)
    save_plot(fit.plot, plot)
    emit(table, output, fit.findings)


@app.command()
def pedigree(
    ped: Ped,
    carrier_frequency: Annotated[str, typer.Option(help=f"Among founders: {_FORMS}.")],
    detection_rate: Annotated[str, typer.Option(help="Share of variants on the screen.")] = "1",
    mutation_rate: Annotated[str, typer.Option(help="Per egg.")] = "0",
    penetrance: Penetrance = "1",
    x_linked: XLinked = False,
    dominant: Annotated[bool, typer.Option("--dominant", help="Autosomal dominant.")] = False,
    phenocopy_rate: Phenocopies = "0",
    reproductive_fitness: Annotated[
        float | None, typer.Option(help="0 for a lethal disease. It sets the mutation rate.")
    ] = None,
    male_mutation_ratio: Annotated[float, typer.Option(help="In sperm over in eggs.")] = 1.0,
    mosaic_share: Annotated[float, typer.Option(help="Of new mutations, from mosaics.")] = 0.0,
    mosaic_transmission: Annotated[float, typer.Option(help="Of a mosaic's gametes.")] = 0.1,
    likelihood_ratio: Annotated[
        list[str] | None, typer.Option(metavar="PERSON=RATIO", help="Of any other test.")
    ] = None,
    person: Annotated[str | None, typer.Option(help="Give this person's Bayes table.")] = None,
    affected: Affected = None,
    column: Columns = None,
    n_draws: Draws = 2000,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    drawing: Annotated[
        Path | None, typer.Option(help="Save the drawn pedigree, beside any Bayes table.")
    ] = None,
) -> None:
    """Exact carrier probabilities for everyone in a pedigree."""
    if x_linked and dominant:
        raise InputError("Give --x-linked or --dominant, not both.")
    fit = gs.carrier.pedigree_risk(
        gs.carrier.read_pedigree(ped, columns=parse_pairs(column), affected=affected),
        carrier_frequency=carrier_frequency,
        inheritance="x-linked" if x_linked else "dominant" if dominant else "recessive",
        detection_rate=detection_rate,
        mutation_rate=mutation_rate,
        penetrance=_rate_or_curve(penetrance),
        phenocopy_rate=_rate_or_curve(phenocopy_rate),
        reproductive_fitness=reproductive_fitness,
        male_mutation_ratio=male_mutation_ratio,
        mosaic_share=mosaic_share,
        mosaic_transmission=mosaic_transmission,
        likelihood_ratios=parse_pairs(likelihood_ratio, "--likelihood-ratio"),
        n_draws=n_draws,
        rng=seed,
    )
    save_plot(fit.plot, plot)
    save_plot(lambda ax: fit.plot_pedigree(ax, person=person), drawing)
    emit(fit.to_frame() if person is None else fit.bayes_table(person), output, fit.findings)


@app.command()
def segregation(
    ped: Ped,
    proband: Annotated[list[str], typer.Option(help="One for each family.")],
    penetrance: Penetrance,
    phenocopy_rate: Phenocopies,
    inheritance: Annotated[str, typer.Option(help="dominant, recessive or x-linked.")] = "dominant",
    affected: Affected = None,
    column: Columns = None,
    output: Output = None,
) -> None:
    """A variant's cosegregation likelihood ratio, and the ACMG code that it supports."""
    found = gs.carrier.cosegregation(
        gs.carrier.read_pedigree(ped, columns=parse_pairs(column), affected=affected),
        proband,
        penetrance=_rate_or_curve(penetrance),
        phenocopy_rate=_rate_or_curve(phenocopy_rate),
        inheritance=inheritance,
    )
    table = found.to_frame().assign(code=gs.acmg.evidence_code(found.likelihood_ratio))
    emit(table.set_index("likelihood_ratio"), output, found.findings)


@app.command()
def frequency(
    variants: Annotated[Path, typer.Argument(help="A table of variants with gnomAD's counts.")],
    column: Columns = None,
    output: Output = None,
) -> None:
    """Carrier frequency by gene and ancestry."""
    found = gs.carrier.carrier_frequency(variants, columns=parse_pairs(column))
    emit(found.to_frame(), output, found.findings)


def _rate_or_curve(text: str) -> Any:
    if not Path(text).is_file():
        return text
    table = gs.io.read_table(text)
    numbers = pd.DataFrame({name.lower(): table.numbers(name) for name in table.frame})
    return numbers.set_index(numbers.columns[0]).squeeze("columns")


def _rows(risks: dict[str, Any]) -> pd.DataFrame:
    table = pd.concat([item.to_frame() for item in risks.values()])
    return table.set_axis(pd.Index(list(risks), name="event"))
