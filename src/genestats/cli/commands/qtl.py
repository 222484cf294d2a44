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
    family: Annotated[str, typer.Option(help="gaussian, or binomial for 0/1.")] = "gaussian",
    interactive: Annotated[
        list[str] | None, typer.Option(help="A covariate that interacts with the QTL. Repeatable.")
    ] = None,
    weights: Annotated[str | None, typer.Option(help="A column of weights.")] = None,
    transform: Annotated[str | None, typer.Option(help="rank_normal, for skewed traits.")] = None,
    separate_x: Annotated[bool, typer.Option(help="Give the X its own threshold.")] = True,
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
    low_memory: Annotated[bool, typer.Option(help="Hold a chromosome, and only peaks.")] = False,
    map_unit: Annotated[str | None, typer.Option(help="cM or M. Default: cM, checked.")] = None,
    markers: Annotated[Path | None, typer.Option("--map", help="The genetic map.")] = None,
    design: Annotated[str | None, typer.Option(help=f"{_TABLES}such as f2 or risib8.")] = None,
    founders: Annotated[Path | None, typer.Option(help=f"{_TABLES}their genotypes.")] = None,
    phenotypes: Annotated[Path | None, typer.Option(help=f"{_TABLES}traits, covariates.")] = None,
    sex: Annotated[str | None, typer.Option(help=f"{_TABLES}a column or a file.")] = None,
    cross_info: Annotated[str | None, typer.Option(help=f"{_TABLES}a column or a file.")] = None,
    switch_rate: Annotated[float | None, typer.Option(help=f"{_TABLES}for 'general'.")] = None,
    code: Annotated[
        list[str] | None, typer.Option(metavar="CALL=AA", help="What a call means. Repeatable.")
    ] = None,
    column: Columns = None,
    lod: Annotated[Path | None, typer.Option(help="Table to write every LOD to.")] = None,
    effects: Annotated[Path | None, typer.Option(help="Table to write peaks' effects to.")] = None,
    output: Output = None,
    plot: Plot = None,
    effects_plot: Annotated[Path | None, typer.Option(help="Picture of the top peak's.")] = None,
    unit: Annotated[str, typer.Option(help="Of the pictures: cM or Mb.")] = "cM",
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Scan the genome for QTL, and list the peaks with their thresholds and effects."""
    check_choice(kinship, ("loco", "overall", "none"), "--kinship")
    if threshold is not None and (strata or n_permutations != 1000):
        raise InputError("--threshold takes the place of --n-permutations and --strata: give one.")
    tables: dict[str, Any] = {"design": design, "founders": founders, "phenotypes": phenotypes}
    tables |= {"sex": sex, "cross_info": cross_info, "switch_rate": switch_rate}
    tables |= {"codes": parse_pairs(code, "--code") or None, "columns": parse_pairs(column) or None}
    cross = _read(source, markers, tables, map_unit)
    others = [*(covariate or []), *(factor or [])]
    others += [name for name in interactive or [] if name not in others]
    traits, table = _columns(
        cross, trait, [*others, *filter(None, [strata, weights])], [sex, cross_info]
    )
    table = table.astype(dict.fromkeys(factor or [], "category"))
    covariates = table[others] if others else None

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
    if family == "binomial" and kinship != "none":
        kinship = "none"
        typer.echo("note: The binary model has no kinship, so relatedness is ignored.", err=True)
    related = None if kinship == "none" else gs.qtl.kinship(probs, loco=kinship == "loco")
    options = {"covariates": covariates, "kinship": related, "model": model, "family": family}
    options |= {"weights": table[weights] if weights else None, "transform": transform}
    options |= {"interactive": table[interactive]} if interactive else {}
    chance, limits, result = None, threshold, None
    with connect(scheduler) as executor:
        running = options | {"executor": executor}
        if threshold is None:
            shuffling = {"n_permutations": n_permutations, "rng": seed, "separate_x": separate_x}
            chance = gs.qtl.permute(probs, traits, strata=table.get(strata), **shuffling, **running)
            limits = chance.thresholds(_ALPHA)
        finding = {"threshold": limits, "peak_drop": peak_drop}
        if low_memory and lod is None and plot is None:
            noticed = gs.qtl.scan_peaks(probs, traits, **finding, **running)
        elif covariates is None or interactive:
            result = noticed = gs.qtl.scan(probs, traits, **running)
        else:
            noticed = gs.qtl.find_confounded_peaks(probs, traits, threshold=limits, **running)
            result = noticed.adjusted
    peaks = noticed.peaks if result is None else gs.qtl.find_peaks(result, **finding)
    limits = pd.DataFrame(limits, traits.columns, ["autosomes", "X"])
    peaks = _with_significance(peaks, limits, chance, probs.x_chrom)
    if effects is not None:
        write_table(_effects(probs, traits, peaks, options), effects)
    if effects_plot is not None and peaks.empty:
        typer.echo("note: There is no peak, so no picture of its effects.", err=True)
    elif effects_plot is not None:
        top = peaks.loc[peaks["lod"].idxmax()]
        curves = gs.qtl.effect_curves(probs, traits[top["trait"]], top["chrom"], **options)
        save_plot(lambda ax: curves.plot(ax, unit=unit), effects_plot)
    if result is not None:
        if lod is not None:
            write_table(result.to_frame(), lod)
        lines = dict(zip(("threshold", "x_threshold"), limits.max(), strict=True))
        save_plot(lambda ax: result.plot(ax, unit=unit, **lines), plot)
    emit(peaks, output, noticed.findings)


def _with_significance(peaks: Any, limits: pd.DataFrame, chance: Any, x_chrom: str | None) -> Any:
    """Add each peak's threshold and genome-wide p-value, after R/qtl2's intervals."""
    rows = list(zip(peaks["trait"], peaks["lod"], peaks["chrom"] == x_chrom, strict=True))
    at = peaks.columns.get_loc("lower_cm")
    peaks.insert(at, "pvalue", [chance and chance.pvalue(lod, t, on_x=x) for t, lod, x in rows])
    peaks.insert(at, "threshold", [limits.at[t, "X" if x else "autosomes"] for t, _, x in rows])
    return peaks


def _effects(probs: Any, traits: pd.DataFrame, peaks: Any, options: dict[str, Any]) -> Any:
    """Return a row for each peak and state."""
    parts = [pd.DataFrame(columns=["trait", "marker_id", "state", "estimate", "se"])] * peaks.empty
    for trait, marker in zip(peaks["trait"], peaks["marker_id"], strict=True):
        fit = gs.qtl.founder_effects(probs, traits[trait], marker, **options)
        labels = {"trait": trait, "marker_id": marker, "state": fit.estimate.index}
        parts.append(pd.DataFrame(labels).join(fit.to_frame().reset_index(drop=True)))
    return pd.concat(parts, ignore_index=True)


def _read(source: Path, markers: Path | None, tables: dict[str, Any], map_unit: str | None) -> Any:
    if markers is None:
        if any(value is not None for name, value in tables.items() if name != "codes"):
            raise InputError("A control file names its own tables. For plain tables, give --map.")
        return gs.qtl.read_cross(source, map_unit=map_unit, codes=tables["codes"])
    if tables["design"] is None or tables["phenotypes"] is None:
        raise InputError("With --map, give --design and --phenotypes too.")
    return gs.qtl.make_cross(source, markers, map_unit=map_unit, **tables)


def _columns(
    cross: Any, traits: list[str] | None, others: list[str], used: list[Any]
) -> tuple[Any, Any]:
    """Return the traits and the other columns, from either of the cross's two tables."""
    extra = cross.covariates.drop(columns=cross.phenotypes.columns, errors="ignore")
    table = cross.phenotypes.join(extra)
    traits = traits or [name for name in cross.phenotypes if name not in [*others, *used]]
    if not traits:
        raise InputError("The cross has no phenotypes to scan: add them to the control file.")
    check_columns(table, [*traits, *others], "The cross")
    return table[traits], table[list(dict.fromkeys(others))]
