"""A module per family. Each has a Typer ``app``, which becomes ``genestats FAMILY``."""
