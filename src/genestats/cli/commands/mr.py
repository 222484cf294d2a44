"""genestats mr: Mendelian randomization from files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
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
    parse_pairs,
    save_plot,
)
from genestats.cli.sumstats import LD, Columns, LDSamples, LDVariants, Palindromic, Region, Sources
from genestats.core.checks import check_choice, check_unique, counted
from genestats.core.errors import InputError
from genestats.io import Role, read_table, write_table

app = command_group("mr", "Mendelian randomization from summary statistics.")

Method = Annotated[
    str,
    typer.Option(
        help="auto chooses from the data. Or ivw, egger, max-likelihood, gmm, pc-gmm, robust-ivw, "
        "debiased-ivw, constrained-ml, weighted-median, weighted-mode, multivariable-median or "
        "contamination-mixture."
    ),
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
    ld_samples: LDSamples = None,
    method: Method = "auto",
    threshold: Threshold = 5e-8,
    r2: ClumpR2 = None,
    clump: Annotated[
        bool | None,
        typer.Option(
            help="Clump by a panel, and take the leads as independent. Default: with --method "
            "auto, if the instruments lie beyond one region."
        ),
    ] = None,
    proxy_r2: Annotated[float, typer.Option(help="Weakest LD of a proxy; 1 for none.")] = 0.8,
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
    sensitivity: Annotated[
        Path | None, typer.Option(help="Table to write with every estimator that applies.")
    ] = None,
    flow: Annotated[Path | None, typer.Option(help="Table to write with each step's loss.")] = None,
    report: Annotated[Path | None, typer.Option(help="HTML page to write with all of it.")] = None,
    seed: Seed = 0,
    palindromic: Palindromic = "infer",
    match_on: Annotated[str, typer.Option(help="variant-id or position.")] = "variant-id",
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    picture: Annotated[
        str, typer.Option(help="What --plot draws: forest, scatter, region, variants or funnel.")
    ] = "forest",
) -> None:
    """Harmonise, select instruments and estimate each exposure's direct effect."""
    from genestats.genetics.ld.read import is_panel
    from genestats.mr.analysis import cut_if_large, genome_wide, spans_genome
    from genestats.mr.choice import with_overlap
    from genestats.mr.phenome.scanning import METHODS

    estimator = METHODS[check_choice(method.replace("-", "_"), METHODS, "--method")]
    check_choice(picture, ("forest", "scatter", "region", "variants", "funnel"), "--picture")
    if threshold == 1 and (screening or winners_curse or r2 is not None):
        raise InputError("--screening, --winners-curse and --r2 need a --threshold under 1.")
    if screening and winners_curse:
        raise InputError("--screening already avoids the winner's curse: drop --winners-curse.")
    sources, palindromic = Sources(column, region, repair=repair), palindromic.replace("-", "_")
    exposures = {name: sources.read(path, name) for name, path in _files(exposure, "--exposure")}
    screens = {name: sources.read(path, name) for name, path in _files(screening, "--screening")}
    disease, on, automatic = (
        sources.read(outcome, "outcome"),
        match_on.replace("-", "_"),
        method == "auto",
    )
    selecting = threshold < 1 and not screens and on == "variant_id"
    if clump is None:
        clump = automatic and selecting and is_panel(ld) and spans_genome(exposures, threshold)
    if clump:
        if not selecting:
            raise InputError("--clump needs a --threshold, no --screening, and matching by id.")
        options: Any = {"threshold": threshold, "r2": r2, "palindromic": palindromic}
        data = genome_wide(
            exposures, disease, ld, proxy_r2=proxy_r2 if proxy_r2 < 1 else None, **options
        )
        r2 = None
    else:
        if selecting and not (repair or status) and (ld is None or is_panel(ld)):
            exposures = cut_if_large(exposures, threshold)
        ids = next(iter(exposures.values())).table["variant_id"] if on == "variant_id" else None
        matrix = sources.read_ld(ld, ld_variants, ld_samples, ids=ids)
        data = gs.mr.harmonise(exposures, disease, matrix, palindromic=palindromic, on=on)
    sources.check_columns_used()
    whole = data = with_overlap(data) if automatic and not overlap else data
    findings = gs.core.Findings()
    if repair and data.ld is not None:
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
    result = estimator(data, **{"rng": seed} if "rng" in signature(estimator).parameters else {})
    if sensitivity is not None:
        write_table(gs.mr.sensitivity(data, rng=seed).table, sensitivity)
    if flow is not None:
        write_table(result.data.flow(), flow)
    if report is not None:
        gs.report.write_mr_report(result, report, rng=seed)
    if confidence_sets is not None:
        sets = gs.mr.confidence_sets(data)
        findings += sets.findings
        write_table(sets.to_frame(), confidence_sets)
    if status is not None and whole.status is not None:
        write_table(whole.status, status)
    pictures: dict[str, Any] = {
        "forest": result.plot,
        "scatter": result.plot_scatter,
        "variants": result.plot_variants,
        "funnel": result.plot_funnel,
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
    listed = _read_regions(plan, regions.parent, sources)
    tables = (s.table for r in listed.values() for s in r.exposures.values())
    cutoff = -np.inf if threshold == 1 else -np.log10(threshold)
    ids = (t["variant_id"].to_numpy()[t["neg_log10_pvalue"].to_numpy() > cutoff] for t in tables)
    wanted = {variant for some in ids for variant in some} or None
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


def _read_regions(plan: pd.DataFrame, folder: Path, sources: Sources) -> dict[str, Any]:
    """Read each region's files. One that serves several regions is read once, unless indexed."""
    from genestats.genetics.ld.read import is_panel
    from genestats.genetics.regions import parse_region

    uses, wholes, listed, rows_of = plan["file"].value_counts().to_dict(), {}, {}, defaultdict(list)
    read_ld = cache(sources.read_ld)

    def exposure(row: dict[str, Any], span: str | None) -> Any:
        path, name = folder / row["file"], row["exposure"]
        indexed = any(Path(f"{path}.{kind}").exists() for kind in ("tbi", "csi"))
        if uses[row["file"]] == 1 or (span and indexed):
            sources.region = span
            return sources.read(path, name)
        columns = sources.chosen("") | sources.chosen(name)
        if (key := (path, *columns.items())) not in wholes:
            whole = gs.genetics.read_sumstats(path, columns=columns)
            wholes[key] = whole, whole.table.groupby("trait").indices if whole.traits[1:] else {}
        whole, by_trait = wholes[key]
        table = (
            whole.table.iloc[by_trait[name]]
            if name in by_trait
            else whole.one_trait(name, path.name).table
        )
        return replace(whole, table=table[parse_region(span).holds(table)] if span else table)

    for row in plan.to_dict("records"):
        rows_of[row["region"]].append(row)
    for name, rows in rows_of.items():
        check_unique([row["exposure"] for row in rows], f"The exposures of the region '{name}'")
        span, ld, variants = (_only(rows, column) for column in ("span", "ld", "ld_variants"))
        exposures = {row["exposure"]: exposure(row, span) for row in rows}
        ld, variants = (folder / path if path else None for path in (ld, variants))
        listed[name] = gs.mr.Region(exposures, ld if is_panel(ld) else read_ld(ld, variants))
    sources.region = None
    return listed


def _only(rows: list[dict[str, Any]], column: str) -> Any:
    values = {row[column] for row in rows if isinstance(row.get(column), str)}
    if len(values) > 1:
        raise InputError(f"The region '{rows[0]['region']}' has several values of {column}.")
    return next(iter(values), None)
