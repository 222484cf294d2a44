"""Commands for structural variants."""

from pathlib import Path
from typing import Annotated

import typer

import genestats as gs
from genestats.cli.common import Columns, Output, Plot, command_group, emit, parse_pairs, save_plot

app = command_group("structural", "Quality control and dosage of structural variants.")


@app.command()
def qc(
    calls: Annotated[Path, typer.Argument(help="A row per call, with its quality metrics.")],
    threshold: Annotated[
        list[str] | None, typer.Option(help="A fixed limit, such as 'mapq>=40'. Repeatable.")
    ] = None,
    flow: Annotated[bool, typer.Option("--flow", help="Write the count at each gate.")] = False,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Mark each long-read call as passed or not, with the reason."""
    table = gs.io.read_table(calls)
    result = gs.structural.find_unreliable_calls(
        table, columns=parse_pairs(column), thresholds=threshold or ()
    )
    save_plot(result.plot, plot)
    marked = table.frame.assign(qc_passed=result.passed, qc_reason=result.reason)
    emit(result.table if flow else marked, output, result.findings)


@app.command()
def dosage(
    tags: Annotated[Path, typer.Argument(help="Tag-marker dosages, wide or long.")],
    samples: Annotated[Path, typer.Argument(help="A row per sample, with its id.")],
    measured: Annotated[
        list[str], typer.Option(help="A column of copies, blank outside the panel. Repeatable.")
    ],
    ancestry: Annotated[str | None, typer.Option(help="The column of ancestry labels.")] = None,
    accuracy: Annotated[bool, typer.Option("--accuracy", help="Write held-out accuracy.")] = False,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Calibrate every sample's copy dosage on the validation panel."""
    from genestats.structural.read import SAMPLE_NAMES

    chosen = parse_pairs(column)
    roles = [gs.io.Role("sample_id", "id", SAMPLE_NAMES)]
    roles += [gs.io.Role(name, missing=True) for name in measured]
    roles += [gs.io.Role(ancestry, "text")] if ancestry else []
    table = gs.io.read_table(samples)
    own = {
        role: name for role, name in chosen.items() if role == "sample_id" and name in table.frame
    }
    table = table.bind(*roles, columns=own)
    frame = table.frame.set_index("sample_id")
    fit = gs.structural.calibrate_dosage(
        gs.structural.read_tags(tags, columns=chosen),
        frame[measured],
        ancestry=frame[ancestry] if ancestry else None,
    )
    save_plot(fit.plot, plot)
    emit(fit.accuracy if accuracy else fit.dosage, output, table.findings + fit.findings)
