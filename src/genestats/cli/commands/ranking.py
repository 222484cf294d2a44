"""``genestats ranking``."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import genestats as gs
from genestats.cli.common import Columns, Output, Plot, command_group, emit, parse_pairs, save_plot
from genestats.core.checks import check_choice
from genestats.core.errors import InputError

app = command_group("ranking", "Ranked gene lists against CRISPR screens.")


@app.command()
def score(
    predictions: Annotated[Path, typer.Argument(help="Ranked lists: JSON Lines, JSON or a table.")],
    relevance: Annotated[
        list[Path], typer.Argument(help="Tables of each screen's genes, or BioGRID ORCS tables.")
    ],
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="Where each list is cut.")] = 100,
    definition: Annotated[
        str, typer.Option(help="Of precision and dFDR: package, normalised, website or paper.")
    ] = "package",
    hgnc: Annotated[
        Path | None, typer.Option(help="HGNC table, to map old symbols and aliases.")
    ] = None,
    strongest: Annotated[
        str | None, typer.Option(help="Derive relevance from scores: high, low or either.")
    ] = None,
    signed: Annotated[
        bool, typer.Option("--signed", help="Hits of the other sign count against.")
    ] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="A row for each ranker, not for each list.")
    ] = False,
    baseline: Annotated[
        str | None, typer.Option(help="Summarise, with paired differences from this ranker.")
    ] = None,
    column: Columns = None,
    relevance_column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="Like --column, for the screens' tables."),
    ] = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Score lists by AnDCG, precision and directional FDR."""
    lists = gs.ranking.read_predictions(predictions, columns=parse_pairs(column))
    screens: dict[str, Any] = {}
    findings, columns = [], parse_pairs(relevance_column, "--relevance-column")
    for path in relevance:
        read = gs.ranking.read_relevance(path, strongest=strongest, signed=signed, columns=columns)
        if twice := screens.keys() & read.screens.keys():
            raise InputError(f"{path} repeats the screen '{min(twice)}' of an earlier file.")
        screens |= read.screens
        findings += read.findings
    aliases = None if hgnc is None else gs.genetics.read_hgnc(hgnc)
    scores = gs.ranking.score_lists(lists, screens, k=k, definition=definition, aliases=aliases)
    table = scores.summary() if summary or baseline else scores.to_frame()
    if baseline:
        table = table.join(_differences(scores.matrix(), baseline))
    save_plot(scores.plot, plot)
    emit(table, output, [*findings, *scores.findings])


def _differences(scores: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Compare with the baseline each ranker that shares two screens with it."""
    base, rows = scores[check_choice(baseline, scores.columns, "--baseline")], {}
    for name, own in scores.drop(columns=baseline).items():
        if (own - base).count() > 1:
            result = gs.ranking.compare_rankers(own, base)
            rows[name] = [result.estimate, *result.conf_int(), result.pvalue]
    names = ["difference", "difference_lower", "difference_upper", "pvalue"]
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=names)
