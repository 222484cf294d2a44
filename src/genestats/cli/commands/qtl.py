"""``genestats qtl``: QTL mapping in experimental crosses."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import genestats as gs
from genestats.cli.common import (
    Columns,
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
from genestats.core.checks import check_choice, check_columns
from genestats.core.errors import InputError
from genestats.io import write_table

app = command_group("qtl", "Founder haplotypes and QTL mapping in experimental crosses.")

_TABLES = "With --map: "
_ALPHA = 0.05


@app.command()
def scan(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="CROSS", help="An R/qtl2 control file or zip; with --map, the genotypes."
        ),
    ],
    trait: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: all.")] = None,
    covariate: Annotated[
        list[str] | None, typer.Option(help="A column to adjust for. Repeatable.")
    ] = None,
    factor: Annotated[
        list[str] | None, typer.Option(help="A covariate whose numbers are labels. Repeatable.")
    ] = None,
    kinship: Annotated[str, typer.Option(help="loco, overall or none.")] = "loco",
    model: Annotated[str, typer.Option(help="auto, additive or genotype.")] = "auto",
    error_rate: Annotated[float, typer.Option(help="The chance of a wrong call.")] = 0.002,
    map_function: Annotated[
        str, typer.Option(help="haldane, kosambi, carter-falconer or morgan.")
    ] = "haldane",
    step_cm: Annotated[float | None, typer.Option(help="Pseudomarker spacing in cM.")] = None,
    repair: Annotated[bool, typer.Option(help="Recode markers with flipped alleles.")] = False,
    n_permutations: Annotated[int, typer.Option(min=1, help="For the threshold.")] = 1000,
    strata: Annotated[str | None, typer.Option(help="A column to permute within.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="A fixed LOD, in place of the 5% one by permutation.")
    ] = None,
    peak_drop: Annotated[
        float | None, typer.Option(help="The valley, in LOD, that separates two peaks.")
    ] = None,
    low_memory: Annotated[bool, typer.Option(help="Hold one chromosome at a time.")] = False,
    map_unit: Annotated[str | None, typer.Option(help="cM or M. Default: cM, checked.")] = None,
    markers: Annotated[Path | None, typer.Option("--map", help="The genetic map.")] = None,
    design: Annotated[str | None, typer.Option(help=f"{_TABLES}such as f2 or risib8.")] = None,
    founders: Annotated[Path | None, typer.Option(help=f"{_TABLES}their genotypes.")] = None,
    phenotypes: Annotated[Path | None, typer.Option(help=f"{_TABLES}traits, covariates.")] = None,
    sex: Annotated[str | None, typer.Option(help=f"{_TABLES}a column or a file.")] = None,
    cross_info: Annotated[str | None, typer.Option(help=f"{_TABLES}a column or a file.")] = None,
    switch_rate: Annotated[float | None, typer.Option(help=f"{_TABLES}for 'general'.")] = None,
    code: Annotated[
        list[str] | None, typer.Option(metavar="CALL=AA", help=f"{_TABLES}a code. Repeatable.")
    ] = None,
    column: Columns = None,
    lod: Annotated[Path | None, typer.Option(help="Table to write every LOD to.")] = None,
    output: Output = None,
    plot: Plot = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Scan the genome for QTL, and list the peaks."""
    check_choice(kinship, ("loco", "overall", "none"), "--kinship")
    if threshold is not None and (strata or n_permutations != 1000):
        raise InputError("--threshold takes the place of --n-permutations and --strata: give one.")
    tables: dict[str, Any] = {"design": design, "founders": founders, "phenotypes": phenotypes}
    tables |= {"sex": sex, "cross_info": cross_info, "switch_rate": switch_rate}
    tables |= {"codes": parse_pairs(code, "--code") or None, "columns": parse_pairs(column) or None}
    cross = _read(source, markers, tables, map_unit)
    others = [*(covariate or []), *(factor or [])]
    traits, covariates, groups = _columns(cross, trait, others, strata, [sex, cross_info])
    covariates = covariates.astype(dict.fromkeys(factor or [], "category")) if others else None

    flipped = gs.qtl.find_flipped_markers(
        cross, error_rate=max(error_rate, 0.01), map_function=map_function
    )
    cross = replace(cross, findings=flipped.findings)
    if repair:
        cross = gs.qtl.flip_markers(cross, flipped.markers)
    elif flipped.markers:
        message = "Flipped markers can move a peak and change its founder: --repair recodes them."
        gs.core.notice("flips_not_repaired", message, doubtful=True)
    probs = gs.qtl.founder_probs(
        cross, error_rate=error_rate, map_function=map_function, step_cm=step_cm, lazy=low_memory
    )
    related = None if kinship == "none" else gs.qtl.kinship(probs, loco=kinship == "loco")
    options = {"kinship": related, "model": model}
    chance, limit = None, threshold
    with connect(scheduler) as executor:
        options["executor"] = executor
        if threshold is None:
            chance = gs.qtl.permute(
                probs,
                traits,
                covariates=covariates,
                strata=groups,
                n_permutations=n_permutations,
                rng=seed,
                **options,
            )
            limit = chance.threshold(_ALPHA)
        if covariates is None:
            result = noticed = gs.qtl.scan(probs, traits, **options)
        else:
            noticed = gs.qtl.find_confounded_peaks(
                probs, traits, covariates, threshold=limit, **options
            )
            result = noticed.adjusted
    limits = pd.Series(limit, result.lod.columns)
    peaks = gs.qtl.find_peaks(result, threshold=limits, peak_drop=peak_drop)
    peaks["threshold"] = limits[peaks["trait"]].to_numpy()
    peaks["pvalue"] = [chance and chance.pvalue(p.lod, p.trait) for p in peaks.itertuples()]
    if lod is not None:
        write_table(result.to_frame(), lod)
    save_plot(lambda ax: result.plot(ax, threshold=limits.max()), plot)
    emit(peaks, output, noticed.findings)


def _read(source: Path, markers: Path | None, tables: dict[str, Any], map_unit: str | None) -> Any:
    if markers is None:
        if any(value is not None for value in tables.values()):
            raise InputError("A control file names its own tables. For plain tables, give --map.")
        return gs.qtl.read_cross(source, map_unit=map_unit)
    if tables["design"] is None or tables["phenotypes"] is None:
        raise InputError("With --map, give --design and --phenotypes too.")
    return gs.qtl.make_cross(source, markers, map_unit=map_unit, **tables)


def _columns(
    cross: Any, traits: list[str] | None, others: list[str], strata: str | None, used: list[Any]
) -> tuple[Any, Any, Any]:
    """Return traits, covariates and strata, from either of the cross's two tables."""
    extra = cross.covariates.drop(columns=cross.phenotypes.columns, errors="ignore")
    table = cross.phenotypes.join(extra)
    traits = traits or [name for name in cross.phenotypes if name not in [*others, strata, *used]]
    if not traits:
        raise InputError("The cross has no phenotypes to scan: add them to the control file.")
    check_columns(table, [*traits, *others, *filter(None, [strata])], "The cross")
    return table[traits], table[others], table[strata] if strata else None
