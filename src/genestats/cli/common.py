"""Options and output that the commands share."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from genestats.core.atomic import atomic_path
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.extras import require
from genestats.core.findings import Finding, Findings
from genestats.core.plotting import Axes
from genestats.io.write import format_table, write_table

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Table to write. Default: standard output."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=NAME", help="The column for a role. Repeatable."),
]
Plot = Annotated[Path | None, typer.Option(help="Picture to write: .png, .svg or .pdf.")]
GenotypePath = Annotated[Path, typer.Argument(help="PLINK 1, PLINK 2, VCF, BCF or BGEN.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
]
Checkpoint = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Keep finished chunks here, and resume from them."),
]


def command_group(name: str, summary: str) -> typer.Typer:
    """Make a family's group of commands."""
    return typer.Typer(name=name, help=summary, no_args_is_help=True, rich_markup_mode=None)


def parse_pairs(items: Iterable[str] | None, option: str = "--column") -> dict[str, str]:
    """Turn repeated ``KEY=VALUE`` options into a dict."""
    pairs: dict[str, str] = {}
    for item in items or ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals and value):
            raise InputError(f"{option} takes KEY=VALUE, not '{item}'.")
        if key in pairs:
            raise InputError(f"{option} gives '{key}' twice: keep one.")
        pairs[key] = value
    return pairs


def emit(frame: pd.DataFrame, output: Path | None, findings: Iterable[Finding] = ()) -> None:
    """Write a table to a file or standard output, and the findings to standard error."""
    findings = Findings(findings)
    for finding in findings:
        if not (finding.doubtful or finding.routine):  # a doubtful one has been shown as a warning
            typer.echo(f"note: {finding.message}", err=True)
    bound = [finding.evidence for finding in findings if finding.code == "column_inferred"]
    if pairs := ", ".join(dict.fromkeys(f"{e['role']}={e['column']}" for e in bound)):
        typer.echo(f"note: Read the columns {pairs}.", err=True)
    if output is None:
        typer.echo(format_table(frame), nl=False)
    else:
        write_table(frame, output)


def save_plot(draw: Callable[[Axes], Any], path: Path | None, n_rows: int = 1) -> None:
    """Save ``draw(ax)`` if a path is given. With several rows, `draw` gets all their axes."""
    if path is None:
        return
    from matplotlib.figure import Figure

    check_choice(path.suffix.lower(), (".png", ".svg", ".pdf"), "The picture's extension")
    figure = Figure(figsize=(7, 2.4 + 2 * n_rows), layout="constrained")
    draw(figure.subplots(n_rows, sharex=True))
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=150)


@contextlib.contextmanager
def connect(scheduler: str | None) -> Iterator[Any]:
    """Yield a Dask client for ``executor=``, or None without an address."""
    if scheduler is None:
        yield None
        return
    distributed = require("distributed", "--scheduler")
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client
