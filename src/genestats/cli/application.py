"""All commands, put together."""

import io
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import typer

from genestats.cli import commands
from genestats.cli.cases import app
from genestats.cli.compiling import compile_ahead
from genestats.cli.examples import example
from genestats.core.atomic import protecting_inputs
from genestats.core.errors import GenestatsError, GenestatsWarning

app.command()(example)
app.command("compile")(compile_ahead)
for _module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{_module.name}").app)
app.add_typer(import_module(f"{commands.__name__}.screens").app, name="screen", hidden=True)


def run(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input prints one line on standard error and exits with status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as in the files that we write
    with warnings.catch_warnings(), protecting_inputs():
        warnings.showwarning = _show_warning
        warnings.simplefilter("default", GenestatsWarning)
        try:
            app(arguments, prog_name="genestats")
        except GenestatsError as error:
            typer.echo(f"error: {error}", err=True)
            sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"warning: {message}", err=True)
