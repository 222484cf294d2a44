"""Record what a release promises: ``python -m tools.release``, once, when it is made.

The record goes to ``tests/released/VERSION/``, and is never written again.
"""

import contextlib
import dataclasses
import inspect
import json
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import typer

import genestats as gs
from genestats.cli import app, main
from tests.api.digest import digest
from tests.api.examples import COMMANDS, EXAMPLES, arguments_of, run
from tests.api.studies import Studies
from tools import api, findings

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "released"
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def promises() -> Iterator[str]:
    """Yield a line for each public name, parameter, field, repair, flag and finding code."""
    yield from (f"name {name}" for name in gs.__all__)
    for module in api.public_modules():
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__.partition('.')[2]}.{name}"
            yield f"name {path}"
            yield from _parameters(path, item)
            if inspect.isclass(item):
                fields = dataclasses.fields(item) if dataclasses.is_dataclass(item) else ()
                yield from (f"name {path}.{f.name}" for f in fields if f.name[0] != "_")
                for member, _ in api.members(item):
                    yield f"name {path}.{member}"
                    yield from _parameters(f"{path}.{member}", getattr(item, member))
    for name, released_id in gs.solvers.cases().items():
        case = gs.solvers.get_case(name)
        yield f"case {name} {released_id}"
        yield from _parameters(name, case.solve)
        yield from (f"repair {name} {repair}" for repair in case.repairs)
    yield from _flags(typer.main.get_command(app), "genestats")
    yield from (f"finding {entry.code}" for entry in findings.entries())


def command_answer(name: str, studies: Studies, *more: str) -> dict[str, Any]:
    """Run a command's example, and digest the table that it writes."""
    output = studies.folder / f"{name}.tsv"
    words = [*name.split(), *map(str, COMMANDS[name](studies)), *more, "--output", str(output)]
    with contextlib.suppress(SystemExit):
        main(words)
    table = pd.read_table(output)
    return {"columns": list(table.columns), "values": digest(table)}


def solver_answer(name: str, folder: Path) -> dict[str, Any]:
    """Solve a case's first look-alike, with the audit."""
    solution = gs.solve(name, gs.solvers.simulate(name, folder), audit=True)
    others = {other.name: other.answer for other in solution.counterfactuals}
    return digest({"answer": solution.answer, "estimates": solution.estimates, "audit": others})


def guide_answer(program: str, folder: Path) -> dict[str, Any]:
    """Run a guide's example, and digest its variables."""
    from matplotlib import pyplot

    variables: dict[str, Any] = {"__name__": "example"}
    with contextlib.chdir(folder):
        exec(program, variables)
    pyplot.close("all")
    return digest({name: value for name, value in variables.items() if name[0] != "_"})


def _parameters(path: str, item: Any) -> Iterator[str]:
    if not callable(item) or (inspect.isclass(item) and issubclass(item, Exception)):
        return
    for at, parameter in enumerate(inspect.signature(item).parameters.values()):
        if parameter.name == "self" or parameter.name.startswith("_"):
            continue
        line = f"parameter {path} {parameter.name}"
        yield line
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{line} at {at}"
        if parameter.default is not parameter.empty:
            yield f"{line} = {parameter.default!r}"


def _flags(command: Any, path: str) -> Iterator[str]:
    yield f"command {path}"
    arguments = [item for item in command.params if item.opts[0][0] != "-"]
    yield from (f"argument {path} {at}" for at in range(len(arguments)))
    for item in command.params:
        if item not in arguments:
            for flag in item.opts + item.secondary_opts:
                yield f"flag {path} {flag}"
                if not item.required:
                    yield f"flag {path} {flag} = {item.default!r}"
    for name, child in getattr(command, "commands", {}).items():
        yield from _flags(child, f"{path} {name}")


def _answers(scratch: Path) -> dict[str, dict[str, Any]]:
    studies = Studies(scratch)
    pages = [*sorted(ROOT.glob("docs/guides/*.md")), ROOT / "docs" / "own-solver.md"]
    programs = {p.stem: "\n".join(BLOCK.findall(p.read_text(encoding="utf-8"))) for p in pages}
    return {
        "calls": {name: digest(run(name, arguments_of(name, studies))) for name in EXAMPLES},
        "commands": {name: command_answer(name, studies) for name in COMMANDS},
        "solvers": {name: solver_answer(name, scratch / name) for name in gs.solvers.cases()},
        "guides": {
            name: {"program": program, "values": guide_answer(program, scratch)}
            for name, program in programs.items()
        },
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = RELEASED / gs.__version__
    if folder.exists():
        raise SystemExit(f"{folder} exists, and a release's record is never written again.")
    with tempfile.TemporaryDirectory() as scratch:
        answers = _answers(Path(scratch))
    folder.mkdir()
    (folder / "api.txt").write_text("\n".join(sorted(set(promises()))) + "\n", encoding="utf-8")
    for kind, records in answers.items():
        lines = [f"{json.dumps(name)}: {json.dumps(record)}" for name, record in records.items()]
        (folder / f"{kind}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
