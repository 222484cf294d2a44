"""The command line: it parses, calls and prints."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input prints one line on standard error and exits with status 2."""
    if list(sys.argv[1:] if arguments is None else arguments) == ["--help"]:
        # `make pages` writes this, so that it needs none of the commands' imports.
        sys.stdout.write(Path(__file__).with_name("help.txt").read_text(encoding="utf-8"))
        sys.exit(0)
    from genestats.cli.application import run

    run(arguments)


def __getattr__(name: str) -> Any:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from genestats.cli.application import app

    return app
