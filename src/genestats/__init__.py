"""Fast, checked estimators for statistical genetics and genomics.

Each family loads on first use, so ``import genestats as gs`` costs almost nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_MODULES = [
    "acmg",
    "admixture",
    "ambient",
    "carrier",
    "causal",
    "core",
    "eqtl",
    "expression",
    "finemap",
    "genetics",
    "gwas",
    "hic",
    "io",
    "mixtures",
    "mr",
    "qtl",
    "ranking",
    "report",
    "screens",
    "selection",
    "solvers",
    "stats",
    "structural",
    "survival",
]
_NAMES = {"solve": "solvers", "GenestatsError": "core", "GenestatsWarning": "core"}

__all__ = [*_MODULES, *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
