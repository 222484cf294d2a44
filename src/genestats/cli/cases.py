"""The commands about case studies: solve, simulate, cases, grade and demo."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import genestats as gs
from genestats.cli.common import Columns, Output, Seed, emit, parse_pairs
from genestats.core.errors import FileFormatError, GenestatsError, InputError
from genestats.core.findings import quietly

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

CaseName = Annotated[str, typer.Argument(help="A short name or released id; see 'cases'.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"genestats {gs.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fast, checked estimators for statistical genetics and genomics."""


@app.command()
def solve(
    case: CaseName,
    folder: Annotated[Path, typer.Argument(help="Holds the files, or their data_files/.")],
    column: Columns = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter; see 'cases CASE'."),
    ] = None,
    skip: Annotated[list[str] | None, typer.Option(help="A repair not to make.")] = None,
    alternative: Annotated[
        bool, typer.Option("--alternative", help="Use the alternative estimator.")
    ] = False,
    report: Annotated[Path | None, typer.Option(help="Write the audit as an HTML page.")] = None,
    record: Annotated[Path | None, typer.Option("--json", help="Write the audit as JSON.")] = None,
    seed: Seed = 0,
) -> None:
    """Solve a case, and print its answer and reasoning as one JSON object."""
    defaults = gs.solvers.get_case(case).parameters
    given = {key.replace("-", "_"): text for key, text in parse_pairs(settings, "--set").items()}
    solution = gs.solve(
        case,
        folder,
        columns=parse_pairs(column),
        audit=bool(report or record),
        skip=skip or (),
        alternative=alternative,
        seed=seed,
        **{name: _parameter(name, text, defaults) for name, text in given.items()},
    )
    if record:
        solution.write_json(record)
    if report:
        gs.report.write_report(solution, report)
    doubts = {"doubtful": True, "doubts": solution.doubts} if solution.doubts else {}
    typer.echo(json.dumps({"answer": solution.answer, "reasoning": solution.reasoning, **doubts}))


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(help="Holds the tables of any study.")],
    report: Annotated[Path | None, typer.Option(help="Write the checks as an HTML page.")] = None,
    output: Output = None,
) -> None:
    """Look for odd values, groups, replicates and depths, and write a row for each alarm."""
    found = gs.solvers.check_folder(folder)
    if report:
        gs.report.write_checks(found, report)
    emit(found.table, output)


@app.command()
def simulate(
    case: CaseName,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    seed: Seed = 0,
    scale: Annotated[int, typer.Option(min=1, help="Multiplies the number of records.")] = 1,
    traps: Annotated[bool, typer.Option(help="Plant the case's defects.")] = True,
) -> None:
    """Write a simulated look-alike of a case, with its answer and grading rule."""
    typer.echo(gs.solvers.simulate(case, folder, seed=seed, scale=scale, traps=traps))


@app.command()
def cases(case: Annotated[str | None, typer.Argument(help="Describe this case.")] = None) -> None:
    """List the cases, or describe one with its parameters and repairs."""
    if case is None:
        for name, released_id in gs.solvers.cases().items():
            typer.echo(f"{name:<18}{released_id}")
        return
    found = gs.solvers.get_case(case)
    lines = [found.question, "", found.method, "", "Parameters (--set NAME=VALUE):"]
    for name, value in found.parameters.items():
        shown = ",".join(map(str, value)) if isinstance(value, tuple | list) else value
        lines.append(f"  {name}={shown}")
    lines += ["Repairs (--skip NAME):", *(f"  {k}: {text}" for k, text in found.repairs.items())]
    typer.echo("\n".join([*lines, f"Alternative (--alternative): {found.alternative}"]))


@app.command()
def grade(
    folder: Annotated[Path, typer.Argument(help="One case, or a whole GeneBench-Pro package.")],
) -> None:
    """Solve and grade every eval_config.json under a folder. Exits 1 unless all pass."""
    configs = sorted(folder.rglob("eval_config.json")) if folder.is_dir() else []
    if not configs:
        raise FileFormatError(f"There is no eval_config.json in or under {folder}.")
    _print_verdicts([_solve_and_grade(path.parent, audit=False) for path in configs])


@app.command()
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Folder for the data and the reports.")
    ] = Path("genestats-demo"),
    seed: Seed = 0,
) -> None:
    """Simulate, solve and grade each case, and write an index of their reports."""
    verdicts, pages = [], []
    with Console(stderr=True).status("") as status:
        for name in gs.solvers.cases():
            status.update(f"Solving {name} (the first run compiles the kernels)")
            folder = gs.solvers.simulate(name, output / name, seed=seed)
            verdicts.append(verdict := _solve_and_grade(folder, audit=True))
            if solution := verdict["solution"]:
                solution.write_json(folder / "solution.json")
                gs.report.write_report(solution, folder / "report.html")
                pages.append((solution, f"{name}/report.html", verdict["result"] == "pass"))
    note = "These are simulated look-alikes."
    gs.report.write_index(
        pages, output / "index.html", note=f"{note} For research, not clinical advice."
    )
    _print_verdicts(verdicts, f"{note} Reports: {output / 'index.html'}")


def _solve_and_grade(folder: Path, *, audit: bool) -> dict[str, Any]:
    from genestats.solvers.grading import read_config

    started, solution = time.perf_counter(), None
    try:
        config = read_config(folder / "eval_config.json")
        with quietly():
            solution = gs.solve(config["id"], folder, audit=audit)
        verdict = gs.solvers.grade(solution, config)
        result = "pass" if verdict.passed else "FAIL"
        rows = [(k, r["answer"], r["truth"]) for k, r in verdict.fields.iterrows()]
        details = [
            f"{key} = {_short(got)} (expected {_short(wanted)})" for key, got, wanted in rows
        ]
        details += verdict.problems
    except GenestatsError as error:
        result, details = "ERROR", [str(error)]
    seconds = f"{time.perf_counter() - started:.1f}"
    cells = [folder.resolve().name, result, "\n".join(details), seconds]
    return {"solution": solution, "result": result, "cells": cells}


def _print_verdicts(verdicts: list[dict[str, Any]], footnote: str = "") -> None:
    table = Table("case", "result", "answer", "seconds", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for verdict in verdicts:
        table.add_row(*map(Text, verdict["cells"]))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)
    passed = sum(verdict["result"] == "pass" for verdict in verdicts)
    typer.echo(f"{passed} of {len(verdicts)} passed. {footnote}".strip())
    if passed < len(verdicts):
        raise typer.Exit(1)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _parameter(name: str, text: str, defaults: dict[str, Any]) -> Any:
    if name not in defaults:
        raise InputError(f"There is no parameter '{name}'; they are {', '.join(defaults)}.")
    try:
        return _like(defaults[name], text)
    except (ValueError, KeyError):
        raise InputError(f"--set {name} takes a value like {defaults[name]!r}: '{text}'.") from None


def _like(default: Any, text: str) -> Any:
    """Read a value of the same type as its default; a tuple is written with commas."""
    if isinstance(default, tuple | list):
        first = default[0] if default else ""
        return tuple(_like(first, item.strip()) for item in text.split(",") if item.strip())
    if isinstance(default, bool):
        return {"true": True, "yes": True, "false": False, "no": False}[text.lower()]
    if isinstance(default, str | int | float):
        return type(default)(text)
    try:
        return json.loads(text)
    except ValueError:
        return text
