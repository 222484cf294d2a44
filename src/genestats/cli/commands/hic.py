"""``genestats hic``: from contact maps to tracks and loops."""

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
from genestats.core.atomic import write_text
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.findings import Finding

app = command_group("hic", "Hi-C: balancing, compartments, boundaries, loops, and their changes.")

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
Phasing = Annotated[Path | None, typer.Option(help="A bedGraph of gene density or GC content.")]
BedGraph = Annotated[Path | None, typer.Option(help="Also write the track as bedGraph.")]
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
            weights=_weights(weights),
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
    method: Annotated[str, typer.Option(help="pixel, or hiccups.")] = "pixel",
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
            weights=_weights(weights),
            regions=regions,
            dispersion=dispersion,
            tail=tail,
            method=method,
            executor=executor,
            checkpoint=checkpoint,
        )
    save_plot(result.plot, plot)
    _write_bedpe(result.to_frame(), "observed", output, result.findings)


@app.command()
def balance(
    maps: Maps,
    bins: Bins = None,
    resolution: Resolution = None,
    cis_only: Annotated[bool, typer.Option(help="Balance each chromosome on its own.")] = False,
    cool: Annotated[
        Path | None, typer.Option(help="Also write the map, with these weights, as a new .cool.")
    ] = None,
    bedgraph: BedGraph = None,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write balancing weights for the sum of the maps."""
    if cool and any(
        cool.resolve() == Path(m.split("=")[-1].split("::")[0]).resolve() for m in maps
    ):
        raise InputError(f"{cool} is an input, which is never overwritten: choose another name.")
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    result = gs.hic.balance(contacts, cis_only=cis_only)
    if cool:
        gs.hic.write_cooler(contacts, cool, weights=result)
    _write_track(result.to_frame(), "weight", bedgraph)
    _finish(result, result.to_frame(), output, plot)


@app.command()
def expected(
    maps: Maps,
    bins: Bins = None,
    resolution: Resolution = None,
    slope: Annotated[bool, typer.Option(help="Write the pooled curve and its slope.")] = False,
    weights: Weights = "auto",
    region: Region = None,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write the mean contact at each distance."""
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    result = gs.hic.expected_cis(contacts, weights=_weights(weights), regions=_regions(region))
    save_plot(result.plot_slope if slope else result.plot, plot)
    table = result.slope() if slope else result.table
    emit(table.reset_index(drop=True), output, result.findings)


@app.command()
def insulation(
    maps: Maps,
    window_bp: Annotated[int, typer.Option(help="The diamond's reach on each side.")],
    bins: Bins = None,
    resolution: Resolution = None,
    bedgraph: BedGraph = None,
    boundaries: Annotated[Path | None, typer.Option(help="Also write them as BED.")] = None,
    weights: Weights = "auto",
    region: Region = None,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write insulation scores and boundaries."""
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    result = gs.hic.insulation(
        contacts, window_bp=window_bp, weights=_weights(weights), regions=_regions(region)
    )
    _write_track(result.table, "log2_insulation", bedgraph)
    _write_track(result.boundaries, "boundary_strength", boundaries)
    _finish(result, result.table, output, plot)


@app.command()
def compartments(
    maps: Maps,
    phasing: Phasing = None,
    bins: Bins = None,
    resolution: Resolution = None,
    bedgraph: BedGraph = None,
    saddle: Annotated[Path | None, typer.Option(help="Also save a saddle plot.")] = None,
    weights: Weights = "auto",
    region: Region = None,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write compartment eigenvectors."""
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    result = gs.hic.compartments(
        contacts, phasing=phasing, weights=_weights(weights), regions=_regions(region)
    )
    _write_track(result.table, "E1", bedgraph)
    if saddle:
        save_plot(gs.hic.saddle(contacts, result, weights=_weights(weights)).plot, saddle)
    _finish(result, result.table, output, plot)


@app.command()
def pileup(
    maps: Maps,
    pixels: Annotated[Path | None, typer.Option(help="BEDPE.")] = None,
    sites: Annotated[Path | None, typer.Option(help="BED, with or without strands.")] = None,
    pairs: Annotated[
        str | None, typer.Option(help="Between sites: all, convergent, divergent or tandem.")
    ] = None,
    distance_bp: Annotated[tuple[int, int], typer.Option(help="For --pairs.")] = (
        200_000,
        1_000_000,
    ),
    flank_bp: Annotated[int, typer.Option(help="The window's reach on each side.")] = 100_000,
    bins: Bins = None,
    resolution: Resolution = None,
    weights: Weights = "auto",
    region: Region = None,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Write the mean observed over expected around pixels, sites, or pairs of sites."""
    if (pixels is None) == (sites is None) or (pairs and pixels):
        raise InputError("Give --pixels, or else --sites and perhaps --pairs.")
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    where: Any = pixels or sites
    if pairs:
        near, far = distance_bp
        kind = None if pairs == "all" else pairs
        where = gs.hic.site_pairs(
            sites, min_distance_bp=near, max_distance_bp=far, orientation=kind
        )
    pile = gs.hic.pileup if pixels or pairs else gs.hic.pileup_sites
    result = pile(
        contacts, where, flank_bp=flank_bp, weights=_weights(weights), regions=_regions(region)
    )
    lower, upper = result.conf_int()
    typer.echo(
        f"note: {result.scale} is {result.estimate:.3f} ({lower:.3f} to {upper:.3f}).", err=True
    )
    save_plot(result.plot, plot)
    emit(result.mean.rename(columns=str), output, result.findings)


@app.command()
def compare(
    maps: Maps,
    case: Annotated[str, typer.Option(help="A condition.")],
    control: Annotated[str, typer.Option(help="Another.")],
    feature: Annotated[str, typer.Option(help="insulation, compartments, strength or loops.")],
    window_bp: Annotated[int | None, typer.Option(help="For insulation. Default: 10 bins.")] = None,
    phasing: Phasing = None,
    bedgraph: BedGraph = None,
    bins: Bins = None,
    resolution: Resolution = None,
    region: Region = None,
    column: Columns = None,
    memory_gb: Memory = 4.0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Test each bin or loop between two conditions, against the variation of their replicates."""
    check_choice(feature, ("insulation", "compartments", "strength", "loops"), "--feature")
    if bedgraph and feature in ("strength", "loops"):
        raise InputError("--bedgraph is for insulation and compartments.")
    contacts = _read(maps, bins, resolution, parse_pairs(column), memory_gb)
    contacts, regions = contacts.select(case, control), _regions(region)
    gs.hic.concordance(contacts, regions=regions)  # warns of a replicate that is out of place
    found: Any
    if feature == "loops":
        found = gs.hic.call_loops(contacts, regions=regions)
    elif feature == "insulation":
        window_bp = window_bp or 10 * contacts.resolution
        found = gs.hic.insulation(contacts, window_bp=window_bp, regions=regions)
    else:
        found = gs.hic.compartments(contacts, phasing=phasing, regions=regions)
        found = gs.hic.saddle(contacts, found) if feature == "strength" else found
    result = found.compare(case, control)
    _write_track(result.to_frame(), "estimate", bedgraph)
    if feature == "loops":
        save_plot(result.plot, plot)
        _write_bedpe(result.to_frame(), "estimate", output, result.findings)
    else:
        _finish(result, result.to_frame(), output, plot)


def _weights(name: str) -> str | None:
    return None if name == "none" else name


def _finish(result: Any, table: pd.DataFrame, output: Path | None, plot: Path | None) -> None:
    save_plot(result.plot, plot)
    emit(table.reset_index(drop=True), output, result.findings)


def _write_track(table: pd.DataFrame, column: str, path: Path | None) -> None:
    """Write four columns without a header or gaps, as genome browsers want them."""
    if path is not None:
        rows = table[["chrom", "start", "end", column]].dropna()
        write_text(path, rows.to_csv(sep="\t", header=False, index=False, float_format="%.6g"))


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
