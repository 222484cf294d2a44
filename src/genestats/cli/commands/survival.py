"""``genestats survival``: curves, Cox models and scans."""

from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import (
    Checkpoint,
    Output,
    Plot,
    Scheduler,
    command_group,
    connect,
    emit,
    save_plot,
)

app = command_group("survival", "Time to event: curves, Cox models and scans of variants.")

Table = Annotated[Path, typer.Argument(help="A row for each person, or for each interval.")]
Time = Annotated[str, typer.Option(help="The column of exit times.")]
Event = Annotated[str, typer.Option(help="The column of events.")]
Start = Annotated[str | None, typer.Option(help="The column of entry times.")]
Weights = Annotated[str | None, typer.Option(help="The column of sampling weights.")]
Strata = Annotated[list[str] | None, typer.Option(help="A column of strata. Repeatable.")]


@app.command()
def curves(
    table: Table,
    time: Time,
    event: Event,
    start: Start = None,
    by: Annotated[str | None, typer.Option(help="The column of groups.")] = None,
    weights: Weights = None,
    competing: Annotated[bool, typer.Option(help="The events are causes 1, 2 and so on.")] = False,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write Kaplan-Meier curves, with the log-rank test, or cumulative incidence."""
    columns: dict[str, Any] = {"time": time, "event": event, "start": start, "by": by}
    estimator: Any = gs.survival.cumulative_incidence if competing else gs.survival.kaplan_meier
    found = estimator(table, weights=weights, **columns)
    if by and not competing and not weights:
        typer.echo(
            f"note: Log-rank p = {gs.survival.log_rank(table, **columns).pvalue:.3g}.", err=True
        )
    save_plot(found.plot, plot)
    emit(found.table, output, found.findings)


@app.command()
def cox(
    table: Table,
    formula: Annotated[str, typer.Option(help="Such as 'age + sex'.")],
    time: Time,
    event: Event,
    start: Start = None,
    strata: Strata = None,
    weights: Weights = None,
    cluster: Annotated[str | None, typer.Option(help="A column of dependent rows.")] = None,
    person: Annotated[
        str | None, typer.Option(help="The same, for one person's intervals.")
    ] = None,
    ties: Annotated[str, typer.Option(help="efron or breslow.")] = "efron",
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Fit a Cox model."""
    design: dict[str, Any] = {
        "strata": strata,
        "weights": weights,
        "cluster": cluster,
        "person": person,
    }
    fit = gs.survival.cox(table, formula, time=time, event=event, start=start, ties=ties, **design)
    save_plot(fit.plot, plot)
    emit(fit.to_frame().rename_axis("term"), output, fit.findings)


@app.command()
def scan(
    genotypes: Annotated[Path, typer.Argument(help="PLINK, VCF, BCF or BGEN genotypes.")],
    table: Table,
    time: Time,
    event: Event,
    start: Start = None,
    formula: Annotated[str | None, typer.Option(help="The covariates.")] = None,
    strata: Strata = None,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Test every variant against a time to event, and write summary statistics."""
    columns: dict[str, Any] = {"time": time, "event": event, "start": start, "strata": strata}
    with connect(scheduler) as executor:
        found = gs.survival.scan(
            genotypes,
            table,
            covariates=formula,
            executor=executor,
            checkpoint=checkpoint,
            **columns,
        )
    save_plot(found.plot, plot)
    emit(found.to_frame(), output, found.findings)
