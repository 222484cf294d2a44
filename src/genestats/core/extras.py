"""Imports of optional dependencies."""

from importlib import import_module
from typing import Any

from genestats.core.errors import MissingExtraError

_EXTRA_OF = {
    "anndata": "singlecell",
    "bgen": "genotypes",
    "cooler": "hic",
    "cyvcf2": "genotypes",
    "distributed": "cluster",
    "h5py": "singlecell",
    "hictkpy": "hic",
    "openpyxl": "excel",
    "pgenlib": "genotypes",
    "pysam": "genotypes",
    "zarr": "singlecell",
}


def require(module: str, purpose: str) -> Any:
    """Import an optional module, or say which extra provides it for `purpose`."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        extra = _EXTRA_OF[package]
        raise MissingExtraError(
            f"{purpose} needs {package}, which comes with the '{extra}' extra: "
            f"in the genestats checkout, run pip install '.[{extra}]'."
        ) from error
