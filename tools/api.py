"""The public API as text: the index for ``llms.txt``."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import typer

import genestats as gs
from genestats.cli import app


def public_modules() -> list[Any]:
    """Return the subpackages whose ``__all__`` is public."""
    names = [name for name in gs.__all__ if inspect.ismodule(getattr(gs, name))]
    return [import_module(f"genestats.{name}") for name in names]


def call_form(function: Any) -> str:
    """Return a signature without annotations or private parameters."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # an exception class
        return "(...)"
    parameters = [
        item.replace(annotation=item.empty)
        for item in signature.parameters.values()
        if item.name != "self" and not item.name.startswith("_")
    ]
    text = str(inspect.Signature(parameters))
    return re.sub(r"<(function|class) [^>]*?([\w.]+)'?( at 0x\w+)?>", r"\2", text)


def members(cls: type) -> Iterator[tuple[str, str]]:
    """Yield the methods and properties that genestats gives a class, with their call forms."""
    fields = {f.name for f in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    ours = [base for base in cls.__mro__ if base.__module__.startswith("genestats")]
    for name in sorted({name for base in ours for name in vars(base)} - fields):
        if not name.startswith(("_", "set_fit_", "set_predict_", "set_score_")):
            member = getattr(cls, name)
            yield name, call_form(member) if callable(member) else ""


def commands(command: Any, path: str) -> Iterator[str]:
    """Yield each command with its arguments and flags."""
    words = [
        "/".join(item.opts + item.secondary_opts) if item.opts[0][0] == "-" else item.name.upper()
        for item in command.params
    ]
    if words or not hasattr(command, "commands"):
        yield " ".join([path, *words])
    for name, child in sorted(getattr(command, "commands", {}).items()):
        yield from commands(child, f"{path} {name}")


def index() -> Iterator[str]:
    """Yield a compact description of each public name, by module."""
    for module in public_modules():
        yield f"\n## {module.__name__.replace('genestats', 'gs')}: {_first_line(module)}\n"
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            item = getattr(module, name)
            if not callable(item):
                yield f"- {name}"
            elif dataclasses.is_dataclass(item):
                own = [f.name for f in dataclasses.fields(item) if f.name not in _INHERITED]
                own += [member + form for member, form in members(item) if member not in _INHERITED]
                base = "an Estimate; " if issubclass(item, gs.core.Estimate) else ""
                listed = ", ".join(member for member in own if member[0] != "_")
                yield f"- {name} [{base}{listed}]: {_first_line(item)}"
            else:
                returns = getattr(item, "__annotations__", {}).get("return")
                returns = getattr(returns, "__name__", returns)
                arrow = f" -> {returns}" if isinstance(returns, str) and returns != "Any" else ""
                yield f"- {name}{call_form(item)}{arrow}: {_first_line(item)}"
    yield "\n## Solvers\n"
    for name in gs.solvers.cases():
        case = gs.solvers.get_case(name)
        yield f"- {name}{call_form(case.solve).replace('study, *, ', '')}: {case.question}"
    yield "\n## Commands\n"
    yield from (f"- {line}" for line in commands(typer.main.get_command(app), "genestats"))


_INHERITED = {"findings", "to_dict", "df", "method", "scale", "units", "conf_int"}


def _first_line(item: Any) -> str:
    return (inspect.getdoc(item) or "").partition("\n")[0]
