"""The command line: it parses, calls and prints."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input prints one line on standard error and exits with status 2."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[-1:] == ["--help"] and (text := _stored_help(words[:-1])):
        sys.stdout.write(text)
        sys.exit(0)
    if arguments is None:  # the process is ours
        _import_without_collecting()
    from genestats.cli.application import run

    run(arguments)


def _import_without_collecting() -> None:
    """Keep the garbage collector off the modules, which it would search at start-up and at exit."""
    gc.disable()
    import_module("genestats.cli.application")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _stored_help(command: list[str]) -> str | None:
    """Return a command's help as `make pages` wrote it, which spares a second of imports."""
    pages = Path(__file__).with_name("help.txt").read_text(encoding="utf-8").split("Usage: ")
    start = " ".join(["genestats", *command, "[OPTIONS]"])
    return next((f"Usage: {page}" for page in pages if page.startswith(start)), None)


def __getattr__(name: str) -> Any:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from genestats.cli.application import app

    return app
