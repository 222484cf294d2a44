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
    ped: Annotated[Path, typer.Argument(help="A PED file; a seventh column may hold tests.")],
    carrier_frequency: Annotated[str, typer.Option(help=f"Among founders: {_FORMS}.")],
    detection_rate: Annotated[str, typer.Option(help="Share of variants on the screen.")] = "1",
    mutation_rate: Annotated[str, typer.Option(help="Per gamete.")] = "0",
    penetrance: Annotated[str, typer.Option(help="Of the affected genotype.")] = "1",
    x_linked: XLinked = False,
    person: Annotated[str | None, typer.Option(help="Give this person's Bayes table.")] = None,
    affected: Annotated[int | None, typer.Option(help="The code for affected: 2 or 1.")] = None,
    column: Columns = None,
    n_draws: Draws = 2000,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Exact carrier probabilities for everyone in a pedigree."""
    fit = gs.carrier.pedigree_risk(
        gs.carrier.read_pedigree(ped, columns=parse_pairs(column), affected=affected),
        carrier_frequency=carrier_frequency,
        inheritance="x-linked" if x_linked else "recessive",
        detection_rate=detection_rate,
        mutation_rate=mutation_rate,
        penetrance=penetrance,
        n_draws=n_draws,
        rng=seed,
    )
    save_plot(fit.plot, plot)
    emit(fit.to_frame() if person is None else fit.bayes_table(person), output, fit.findings)


def _rows(risks: dict[str, Any]) -> pd.DataFrame:
    table = pd.concat([item.to_frame() for item in risks.values()])
    return table.set_axis(pd.Index(list(risks), name="event"))
