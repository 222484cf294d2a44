"""``genestats ambient``."""

from pathlib import Path
from typing import Annotated

import typer

import genestats as gs
from genestats.cli.common import Columns, Output, Plot, emit, save_plot
from genestats.cli.droplets import Counts, Labels, Layer, Markers, read_study
from genestats.core.atomic import atomic_path
from genestats.core.checks import check_choice

app = typer.Typer()


@app.command()
def ambient(
    counts: Counts,
    labels: Labels = None,
    clusters: Annotated[
        str | None, typer.Option(help="The column of clusters. Default: the cell types.")
    ] = None,
    marker: Markers = None,
    by: Annotated[str, typer.Option(help="With markers: library, cell, or a column.")] = "library",
    method: Annotated[str, typer.Option(help="auto, markers, clusters or mixture.")] = "auto",
    layer: Layer = None,
    column: Columns = None,
    output: Output = None,
    profile: Annotated[Path | None, typer.Option(help="Write each pool's profile here.")] = None,
    anndata: Annotated[
        Path | None, typer.Option(help="Write an .h5ad with the corrected counts as a layer.")
    ] = None,
    plot: Plot = None,
) -> None:
    """Ambient RNA: each pool's profile and contamination, and corrected counts."""
    from genestats.ambient.read.counts import is_anndata_file, read_anndata

    if anndata is not None:
        check_choice(anndata.suffix, [".h5ad"], "The extension of --anndata")
    cells, empty = read_study(counts, labels, layer, column)
    clusters = clusters or next(
        (name for name in ("cell_type", "cluster") if name in cells.cells), None
    )
    fit = gs.ambient.fit(
        cells, empty, clusters=clusters, markers=marker or None, by=by, method=method
    )
    if anndata is not None:
        first = Path(counts[0])
        original = read_anndata(first) if first.exists() and is_anndata_file(first) else None
        with atomic_path(anndata) as scratch:
            fit.to_anndata(original).write_h5ad(scratch)
    if profile is not None:
        gs.io.write_table(fit.profile.to_frame().rename_axis("gene"), profile)
    save_plot(fit.plot, plot)
    table = fit.to_frame().drop(columns="pvalue")
    emit(table.rename_axis(table.index.name or "unit"), output, fit.findings)
