"""Commands for treatment effects."""

from pathlib import Path
from typing import Annotated

import typer

import genestats as gs
from genestats.cli.common import (
    Output,
    Plot,
    Scheduler,
    Seed,
    command_group,
    connect,
    emit,
    save_plot,
)

app = command_group("causal", "Marginal effects of a treatment.")


@app.command()
def effect(
    table: Annotated[Path, typer.Argument(help="A row per person.")],
    treatment: Annotated[str, typer.Option(help="The column with the two arms.")],
    outcome: Annotated[str, typer.Option(help="A numeric column, blank where not assessed.")],
    covariates: Annotated[str, typer.Option(help="A formula, such as 'age + C(site)'.")],
    method: Annotated[str, typer.Option(help="aipw, ipw or standardisation.")] = "aipw",
    population: Annotated[str, typer.Option(help="everyone, treated or overlap.")] = "everyone",
    treated: Annotated[str | None, typer.Option(help="The treated arm's label, unless 1.")] = None,
    outcome_model: Annotated[str | None, typer.Option(help="The outcome model's terms.")] = None,
    assessment_model: Annotated[str | None, typer.Option(help="The assessment model's.")] = None,
    trim: Annotated[float, typer.Option(help="Leave out propensities this near 0 or 1.")] = 0.0,
    clusters: Annotated[str | None, typer.Option(help="The column of cluster labels.")] = None,
    n_bootstrap: Annotated[int, typer.Option(help="Refits; 0 uses the sandwich.")] = 0,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Estimate each arm's mean, and their contrasts. The picture shows covariate balance."""
    source = gs.io.read_table(table)
    frame = source.frame.assign(**{outcome: source.numbers(outcome)})
    with connect(scheduler) as executor:
        fit = gs.causal.effect(
            frame.set_axis(range(1, len(frame) + 1)),
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
            method=method,
            population=population,
            treated=treated,
            outcome_model=outcome_model,
            assessment_model=assessment_model,
            trim=trim,
            clusters=clusters,
            n_bootstrap=n_bootstrap,
            rng=seed,
            executor=executor,
        )
    save_plot(fit.balance.plot, plot)
    emit(fit.summary(), output, source.findings + fit.findings)
