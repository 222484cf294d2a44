"""``genestats hic``: loop strengths and loop calls."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import genestats as gs
from genestats.cli.common import (
    Checkpoint,
    Columns,
    Output,
    Plot,
    Scheduler,
    command_group,
    connect,
    emit,
    parse_pairs,
    save_plot,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding

app = command_group("hic", "Hi-C: enrichment at chosen pixels, and loop calls.")

Maps = Annotated[
    list[str],
    typer.Argument(
        metavar="[CONDITION=]MAP...",
        help="A .cool, .mcool or .hic file for each replicate, or a contact table.",
    ),
]
Bins = Annotated[Path | None, typer.Option(help="Bin table, with any annotations.")]
Resolution = Annotated[int | None, typer.Option(help="Bin size in bp, for a file with several.")]
Weights = Annotated[str, typer.Option(help="auto, balance, none, or the name of a stored vector.")]
Region = Annotated[
    list[str] | None,
    typer.Option(help="chr1, chr1:0-5,000,000 or a BED file. Repeatable. Default: chromosomes."),
]
Masking = Annotated[bool, typer.Option(help="Find and mask low mappability, stripes and blocks.")]
Memory = Annotated[float, typer.Option(help="Stream the maps if they need more than this.")]


@app.command()
def enrichment(
    maps: Maps,
    pixels: Annotated[Path, typer.Option(help="BEDPE, or a table of bin1 and bin2.")],
    bins: Bins = None,
    resolution: Resolution = None,
    background: Annotated[
        str, typer.Option(help="smoothed, distance, donut, vertical, horizontal, lowleft or model.")
    ] = "smoothed",
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="CASE CONTROL", help="Write the test between two conditions instead."),
    ] = None,
    weights: Weights = "auto",
    region: Region = None,
    mask: Masking = True,
    ignore_diags: Annotated[int, typer.Option(help="Diagonals to leave out.")] = 2,
    dispersion: Annotated[float | None, typer.Option(help="Default: estimated.")] = None,
    level: Annotated[float, typer.Option(help="Coverage of the intervals.")] = 0.95,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Write observed, expected and their log2 ratio with an interval, as BEDPE.

    For a column of the pixel list, use --column pixels.ROLE=NAME.
    """
    chosen = parse_pairs(column)
    own = {key[7:]: chosen.pop(key) for key in list(chosen) if key.startswith("pixels.")}
    contacts, regions = _read(maps, bins, resolution, chosen, memory_gb), _regions(region)
    with connect(scheduler) as executor:
        if mask:
            listed = gs.hic.read_pixels(pixels, contacts, columns=own)
            found = gs.hic.find_artefacts(
                contacts, regions=regions, ignore=listed, executor=executor
            )
            contacts = contacts.masked(found)
        result: Any = gs.hic.enrichment(
            contacts,
            pixels,
            background=background,
            weights=None if weights == "none" else weights,
            regions=regions,
            ignore_diags=ignore_diags,
            dispersion=dispersion,
            columns=own,
            executor=executor,
            checkpoint=checkpoint,
        )
    result = result.compare(*compare) if compare else result
    table = result.to_frame(level)
    save_plot(result.plot, plot)
    _write_bedpe(table, "estimate", output, result.findings)


@app.command()
def loops(
    maps: Maps,
    bins: Bins = None,
    resolution: Resolution = None,
    fdr: Annotated[float, typer.Option(help="False discovery rate among pixels.")] = 0.1,
    max_distance_bp: Annotated[int, typer.Option(help="Test closer anchors only.")] = 2_000_000,
    dispersion: Annotated[float, typer.Option(help="Of the counts; 0 is Poisson.")] = 0.0,
    tail: Annotated[str, typer.Option(help="inclusive, or strict as in cooltools.")] = "inclusive",
    weights: Weights = "auto",
    region: Region = None,
    mask: Masking = True,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Call loops on the sum of the maps, and write them as BEDPE."""
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    regions = _regions(region)
    with connect(scheduler) as executor:
        if mask:
            found = gs.hic.find_artefacts(contacts, regions=regions, executor=executor)
            contacts = contacts.masked(found)
        result = gs.hic.call_loops(
            contacts,
            fdr=fdr,
            max_distance_bp=max_distance_bp,
            weights=None if weights == "none" else weights,
            regions=regions,
            dispersion=dispersion,
            tail=tail,
            executor=executor,
            checkpoint=checkpoint,
        )
    save_plot(result.plot, plot)
    _write_bedpe(result.to_frame(), "observed", output, result.findings)


def _read(
    maps: list[str], bins: Path | None, resolution: int | None, columns: Any, memory_gb: float
) -> Any:
    labelled = ["=" in each and not Path(each.partition("::")[0]).exists() for each in maps]
    sources: Any = maps
    conditions: Any = None
    if any(labelled):
        if not all(labelled):
            raise InputError("Give every map as CONDITION=MAP, or none.")
        sources, conditions = {}, {}
        for condition, _, path in (each.partition("=") for each in maps):
            name = f"{condition}_{[*conditions.values()].count(condition) + 1}"
            sources[name], conditions[name] = path, condition
    return gs.hic.read_contacts(
        sources,
        bins=bins,
        resolution=resolution,
        conditions=conditions,
        columns=columns,
        memory_gb=memory_gb,
    )


def _regions(names: list[str] | None) -> Any:
    return (
        Path(names[0]) if names and len(names) == 1 and Path(names[0]).is_file() else names or None
    )


def _write_bedpe(
    table: pd.DataFrame, score: str, output: Path | None, findings: Iterable[Finding]
) -> None:
    """Write BEDPE's ten standard columns, and then the rest, under a commented header."""
    table = table.assign(name=table.get("name", "."), score=table[score], strand1=".", strand2=".")
    first = [*table.columns[:6], "name", "score", "strand1", "strand2"]
    table = table[first + [name for name in table if name not in first]]
    table = table.astype(object).where(table.notna(), ".")
    emit(table.rename(columns={"chrom1": "#chrom1"}), output, findings)
