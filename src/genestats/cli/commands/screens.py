"""``genestats screens``, which also answers to ``screen``."""

import re
from pathlib import Path
from typing import Annotated

import typer

import genestats as gs
from genestats.cli.common import Columns, Output, Plot, command_group, emit, parse_pairs, save_plot
from genestats.core.checks import check_choice
from genestats.core.errors import FileFormatError, InputError
from genestats.io import write_table
from genestats.io.text import read_text

app = command_group("screens", "Pooled CRISPR screens.")


@app.command()
def rank(
    counts: Annotated[Path, typer.Argument(help="Count table: guide, gene, then samples.")],
    control: Annotated[
        list[str], typer.Option("--control", "-c", help="Control samples, with commas or repeated.")
    ],
    treatment: Annotated[
        list[str], typer.Option("--treatment", "-t", help="Treatment samples, likewise.")
    ],
    method: Annotated[str, typer.Option(help="stouffer, rra or mageck.")] = "stouffer",
    normalisation: Annotated[str, typer.Option(help="median, controls, total or none.")] = "median",
    controls: Annotated[
        Path | None,
        typer.Option(
            help="Negative controls, a guide id or gene label on each line. Default: by label."
        ),
    ] = None,
    null: Annotated[
        str, typer.Option(help="siblings, controls, or a file of null guides or genes.")
    ] = "siblings",
    library: Annotated[
        Path | None, typer.Option(help="Table of each guide's gene and pool.")
    ] = None,
    paired: Annotated[bool, typer.Option(help="The samples are pairs, in order.")] = False,
    positions: Annotated[
        Path | None, typer.Option(help="Table of gene, chrom and start, to correct copy number.")
    ] = None,
    gene_variance: Annotated[bool, typer.Option(help="Allow that inert guides agree.")] = True,
    column: Columns = None,
    output: Output = None,
    guides: Annotated[Path | None, typer.Option(help="Table of guides to write.")] = None,
    qc: Annotated[Path | None, typer.Option(help="Table of sample quality to write.")] = None,
    plot: Plot = None,
    plot_kind: Annotated[
        str | None, typer.Option(help="volcano (the default), ranks or guides.")
    ] = None,
) -> None:
    """Rank genes for depletion and enrichment."""
    check_choice(plot_kind or "volcano", ("volcano", "ranks", "guides"), "--plot-kind")
    if plot_kind and plot is None:
        raise InputError("--plot-kind needs --plot, the picture to write.")
    if null not in ("siblings", "controls") and not Path(null).exists():
        raise InputError(f"--null must be 'siblings', 'controls' or a file, not '{null}'.")
    screen = gs.screens.read_counts(
        counts,
        controls=None if controls is None else _names(controls),
        library=library,
        columns=parse_pairs(column),
    )
    groups = {
        side: [
            name.strip()
            for item in items
            for name in ([item] if item in screen.counts else item.split(","))
        ]
        for side, items in (("control", control), ("treatment", treatment))
    }
    ranking = gs.screens.rank_genes(
        screen,
        **groups,
        method=method,
        paired=paired,
        positions=positions,
        gene_variance=gene_variance,
        normalisation=normalisation,
        null=null if null in ("siblings", "controls") else _names(Path(null)),
    )
    draw = {"ranks": ranking.plot_ranks, "guides": ranking.plot_guides}.get(
        plot_kind or "", ranking.plot
    )
    save_plot(lambda ax: draw(ax=ax), plot)
    if guides is not None:
        write_table(ranking.guides.to_frame(), guides)
    if qc is not None:
        write_table(ranking.guides.quality.to_frame(), qc)
    emit(ranking.to_frame(), output, ranking.findings)


@app.command()
def design(
    counts: Annotated[Path, typer.Argument(help="Count table: guide, gene, then samples.")],
    samples: Annotated[Path, typer.Option(help="A table with a row for each sample to use.")],
    formula: Annotated[str, typer.Option(help="Such as 'line * drug'.")],
    term: Annotated[str, typer.Option(help="The term to test.")],
    positions: Annotated[Path | None, typer.Option(help="Table of gene, chrom and start.")] = None,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Rank genes by one term of any design."""
    screen = gs.screens.read_counts(counts, columns=parse_pairs(column))
    ranking = gs.screens.rank_by_design(
        screen, formula, data=samples, term=term, positions=positions
    )
    save_plot(ranking.plot, plot)
    emit(ranking.to_frame(), output, ranking.findings)


def _names(path: Path) -> list[str]:
    """Read the first cell of each line."""
    cells = (re.split(r"[\t,;]", line)[0].strip(' "') for line in read_text(path).splitlines())
    if not (names := list(filter(None, cells))):
        raise FileFormatError(f"{path} is empty: put a guide id or a gene label on each line.")
    return names
