"""Options and file reading that the commands on single cells share."""

from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import parse_pairs

Counts = Annotated[
    list[str],
    typer.Argument(
        metavar="[POOL=]COUNTS...",
        help="An .h5ad or .zarr, a 10x matrix or a Cell Ranger folder; or POOL=PATH for each run.",
    ),
]
Labels = Annotated[
    Path | None, typer.Option(help="Table of barcode, donor, cell_type and pool, a row per cell.")
]
Markers = Annotated[
    list[str] | None,
    typer.Option("--marker", help="A gene that most cell types do not express. Repeatable."),
]
Layer = Annotated[str | None, typer.Option(help="The AnnData layer with raw counts.")]


def read_study(
    counts: list[str], labels: Path | None, layer: str | None, columns: list[str] | None
) -> Any:
    """Return the cells and the empty droplets."""
    alone = len(counts) == 1 and ("=" not in counts[0] or Path(counts[0]).exists())
    source = counts[0] if alone else parse_pairs(counts, "With several runs, each")
    return gs.ambient.read_droplets(source, labels, layer=layer, columns=parse_pairs(columns))
