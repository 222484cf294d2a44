"""genestats mr: Mendelian randomization from files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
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
    parse_pairs,
    save_plot,
)
from genestats.cli.sumstats import LD, Columns, LDVariants, Palindromic, Region, Sources
from genestats.core.checks import check_choice, check_unique, counted
from genestats.core.errors import InputError
from genestats.io import Role, read_table, write_table

app = command_group("mr", "Mendelian randomization from summary statistics.")

Method = Annotated[
    str,
    typer.Option(help="ivw, egger, max-likelihood, gmm, pc-gmm, robust-ivw or weighted-median."),
]
Threshold = Annotated[
    float, typer.Option(help="P-value that selects instruments. 1 keeps all variants.")
]
ClumpR2 = Annotated[float | None, typer.Option("--r2", help="Clump instruments at this r squared.")]


def _named(help: str) -> Any:
    return typer.Option(metavar="NAME=FILE", help=f"{help} Repeatable.")


@app.command()
def fit(
    exposure: Annotated[list[str], _named("An exposure's summary statistics.")],
    outcome: Annotated[Path, typer.Option(help="The outcome's summary statistics.")],
    ld: LD = None,
    ld_variants: LDVariants = None,
    region: Region = None,
    method: Method = "ivw",
    threshold: Threshold = 5e-8,
    r2: ClumpR2 = None,
    screening: Annotated[
        list[str] | None, _named("A separate sample to select an exposure's instruments on.")
    ] = None,
    winners_curse: Annotated[
        bool, typer.Option("--winners-curse", help="Shrink effects selected in their own sample.")
    ] = False,
    sd: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=NUMBER", help="Each exposure's SD, for effects per SD."),
    ] = None,
    overlap: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=NUMBER", help="Each exposure's error correlation with the outcome."
        ),
    ] = None,
    repair: Annotated[
        bool,
        typer.Option(
            "--repair", help="Mend the LD, and drop variants at odds with it or with their p-value."
        ),
    ] = False,
    prune_pleiotropy: Annotated[
        bool, typer.Option("--prune-pleiotropy", help="Find and remove pleiotropic variants.")
    ] = False,
    confidence_sets: Annotated[
        Path | None, typer.Option(help="Table to write with sets that allow for weak instruments.")
    ] = None,
    status: Annotated[
        Path | None, typer.Option(help="Table to write with what became of each variant.")
    ] = None,
    palindromic: Palindromic = "infer",
    match_on: Annotated[str, typer.Option(help="variant-id or position.")] = "variant-id",
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    picture: Annotated[
        str, typer.Option(help="What --plot draws: forest, scatter or region.")
    ] = "forest",
) -> None:
    """Harmonise, select instruments and estimate each exposure's direct effect."""
    from genestats.mr.scanning import METHODS

    estimator = METHODS[check_choice(method.replace("-", "_"), METHODS, "--method")]
    check_choice(picture, ("forest", "scatter", "region"), "--picture")
    if threshold == 1 and (screening or winners_curse or r2 is not None):
        raise InputError("--screening, --winners-curse and --r2 need a --threshold under 1.")
    if screening and winners_curse:
        raise InputError("--screening already avoids the winner's curse: drop --winners-curse.")
    sources, palindromic = Sources(column, region, repair=repair), palindromic.replace("-", "_")
    exposures = {name: sources.read(path, name) for name, path in _files(exposure, "--exposure")}
    screens = {name: sources.read(path, name) for name, path in _files(screening, "--screening")}
    matrix, disease = sources.read_ld(ld, ld_variants), sources.read(outcome, "outcome")
    sources.check_columns_used()
    on = match_on.replace("-", "_")
    data = whole = gs.mr.harmonise(exposures, disease, matrix, palindromic=palindromic, on=on)
    findings = gs.core.Findings()
    if repair and matrix is not None:
        for trait in (*data.exposures, data.outcome):
            mismatch = gs.genetics.find_ld_mismatch(data.sumstats(trait), data.ld_matrix())
            findings += mismatch.findings
            data = data.drop(mismatch.flagged)
        if dropped := len(whole) - len(data):
            message = f"Dropped {counted(dropped, 'variant')} at odds with the LD."
            findings += [gs.core.notice("ld_mismatch_dropped", message, "dropped", n=dropped)]
    if threshold != 1:
        data = gs.mr.select_instruments(data, threshold=threshold, r2=r2, screening=screens or None)
    if winners_curse:
        data = gs.mr.correct_winners_curse(data, threshold=threshold)
    if sd:
        data = gs.mr.rescale(data, parse_pairs(sd, "--sd"))
    if overlap:
        data = gs.mr.adjust_for_overlap(data, parse_pairs(overlap, "--overlap"))
    if prune_pleiotropy:
        data = gs.mr.remove_pleiotropy(data, gs.mr.find_pleiotropy(data))
    result = estimator(data)
    if confidence_sets is not None:
        sets = gs.mr.confidence_sets(data)
        findings += sets.findings
        write_table(sets.to_frame(), confidence_sets)
    if status is not None and whole.status is not None:
        write_table(whole.status, status)
    pictures: dict[str, Any] = {
        "forest": result.plot,
        "scatter": result.plot_scatter,
        "region": lambda ax: whole.plot(ax, highlight=data.variants.index),
    }
    save_plot(pictures[picture], plot)
    about = {name: getattr(result, name) for name in ("n", "q", "q_pvalue", "method", "status")}
    emit(result.to_frame().assign(**about), output, result.findings + findings)


@app.command()
def scan(
    regions: Annotated[
        Path,
        typer.Argument(
            help="A row for each exposure: region, exposure, file, and optionally span, ld and "
            "ld_variants. Paths are relative to this table."
        ),
    ],
    outcome: Annotated[list[str], _named("An outcome's summary statistics.")],
    method: Method = "ivw",
    threshold: Threshold = 5e-8,
    r2: ClumpR2 = None,
    palindromic: Palindromic = "infer",
    column: Columns = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Fit many regions against many outcomes."""
    needed = [Role(name, "text") for name in ("region", "exposure", "file")]
    optional = [
        Role(n, "text", required=False, missing=True) for n in ("span", "ld", "ld_variants")
    ]
    sources = Sources(column, None)
    plan = read_table(regions).bind(*needed, *optional, columns=sources.chosen("regions")).frame
    listed: dict[str, Any] = {}
    for name, rows in plan.groupby("region", sort=False):
        check_unique(rows["exposure"], f"The exposures of the region '{name}'")
        span, *paths = (_only(rows, role.name) for role in optional)
        sources.region = span
        exposures = {
            r.exposure: sources.read(regions.parent / r.file, r.exposure) for r in rows.itertuples()
        }
        matrix = sources.read_ld(*(regions.parent / path if path else None for path in paths))
        listed[name] = gs.mr.Region(exposures, matrix)
    sources.region = None
    wanted = {
        v for r in listed.values() for s in r.exposures.values() for v in s.table["variant_id"]
    }
    outcomes = {
        n: sources.read(path, n, variants=wanted) for n, path in _files(outcome, "--outcome")
    }
    sources.check_columns_used()
    with connect(scheduler) as executor:
        result = gs.mr.scan(
            listed,
            outcomes,
            method=method.replace("-", "_"),
            threshold=None if threshold == 1 else threshold,
            r2=r2,
            palindromic=palindromic.replace("-", "_"),
            executor=executor,
            checkpoint=checkpoint,
        )
    save_plot(result.plot, plot)
    emit(result.to_frame(), output, result.findings)


def _files(items: Iterable[str] | None, option: str) -> Iterable[tuple[str, str]]:
    """Split NAME=FILE options. A bare file is named after itself."""
    named = (i if "=" in i else f"{Path(i).name.partition('.')[0]}={i}" for i in items or ())
    return parse_pairs(named, option).items()


def _only(rows: pd.DataFrame, column: str) -> str | None:
    values = rows[column].dropna().unique() if column in rows else []
    if len(values) > 1:
        raise InputError(f"The region '{rows['region'].iloc[0]}' has several values of {column}.")
    return next(iter(values), None)
