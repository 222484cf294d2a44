"""genestats acmg."""

import os
import re
from typing import Annotated, Any

import pandas as pd
import typer

import genestats as gs
from genestats.cli.common import Columns, Output, Plot, command_group, emit, parse_pairs, save_plot
from genestats.core.errors import InputError

app = command_group("acmg", "ACMG/AMP evidence scoring, for research.")

_FILE_NAME = re.compile(r".*\.(csv|tsv|tab|txt|xlsx|gz|bz2|xz)", re.IGNORECASE)


@app.command()
def classify(
    evidence: Annotated[
        list[str],
        typer.Argument(
            metavar="CODES... | TABLE",
            help="One variant's met codes, or an Evidence Repository export or other table.",
        ),
    ],
    rules: Annotated[str, typer.Option(help="points, acmg2015 or clingen.")] = "points",
    on_conflict: Annotated[
        str | None, typer.Option(help="net, classes or any. Default: the rule set's own.")
    ] = None,
    stand_alone_decides: Annotated[
        bool, typer.Option(help="Whether BA1 makes a variant benign whatever its points.")
    ] = True,
    prior: Annotated[float, typer.Option(help="Prior probability of pathogenicity.")] = 0.1,
    odds_very_strong: Annotated[
        float, typer.Option(help="Likelihood ratio of very strong evidence.")
    ] = 350,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Classify variants from their evidence codes."""
    options: dict[str, Any] = {
        "rules": rules,
        "on_conflict": on_conflict,
        "stand_alone_decides": stand_alone_decides,
        "prior": prior,
        "odds_very_strong": odds_very_strong,
    }
    if any(os.path.isfile(item) or _FILE_NAME.fullmatch(item) for item in evidence):
        if len(evidence) > 1:
            raise InputError("Give one table, or one variant's codes, but not several or both.")
        result = gs.acmg.classify_table(evidence[0], columns=parse_pairs(column), **options)
        frame = result.to_frame()
    else:
        if column:
            raise InputError("--column names the columns of a table, but these are codes.")
        result = gs.acmg.classify(" ".join(evidence), **options)
        fields = ("classification", "points", "posterior", "rule", "conflict")
        row = {"codes": ", ".join(map(str, result.codes))}
        row |= {name: getattr(result, name) for name in fields}
        frame = pd.DataFrame([row | {"status": "ok" if result.codes else "no_codes"}])
    save_plot(result.plot, plot)
    emit(frame.assign(rule_set=result.rules), output, result.findings)
