"""The checks of a time series' fields."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_columns
from genestats.core.checks import (
    Array,
    as_counts,
    as_floats,
    as_fractions,
    check_unique,
    reject,
)
from genestats.core.errors import InputError

_MAX_COUNT = 2**31 - 1


def aligned(values: Any, counts: Any, name: str) -> Any:
    """Put a labelled argument in the order of labelled counts."""
    if not all(isinstance(part, pd.Series | pd.DataFrame) for part in (values, counts)):
        return values
    values = align(values, counts.index, name)
    return align_columns(values, counts.columns, name) if counts.ndim == 2 else values


def checked_counts(counts: Any, totals: Any, n_samples: int) -> tuple[Array, Array]:
    """Return counts and totals as samples x loci, with empty cells as 0 of 0."""
    k, n = _whole(counts, "counts"), _whole(totals, "totals")
    if k.ndim not in (1, 2) or len(k) != n_samples or not k.size:
        raise InputError(
            f"counts has shape {k.shape}, but needs a row for each of the {n_samples} generations "
            "and a column for each locus; transpose it if loci are the rows."
        )
    if n.shape not in (k.shape, (), (n_samples,), (n_samples, 1)):
        raise InputError(f"totals has shape {n.shape}, which does not match counts, {k.shape}.")
    shape = k.shape
    k, n = k.reshape(n_samples, -1), n.reshape(n_samples, -1) if n.ndim else n
    reject(
        (k > n).reshape(shape),
        counts,
        "counts",
        "a count is above its total; totals count both alleles, so check the order of the two",
    )
    if k.dtype.kind == "f" or n.dtype.kind == "f":
        empty = np.isnan(k) | np.isnan(n)
        k, n = np.where(empty, 0, k), np.where(empty, 0, n)
    return k.astype(np.int32), np.broadcast_to(n, k.shape).astype(np.int32)


def _whole(values: Any, name: str) -> Array:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        array = values
        reject(array < 0, values, name, "counts cannot be negative")
    else:
        array = np.rint(as_counts(values, name, allow_nan=True))
    reject(array > _MAX_COUNT, values, name, "no sample is so deep; check the column")
    return array


def per_sample(values: Array, name: str, n_samples: int) -> Array:
    """Return one value for each sample."""
    if values.shape not in ((), (n_samples,)):
        raise InputError(f"{name} needs one value, or one for each of the {n_samples} samples.")
    return np.broadcast_to(values, n_samples)


def checked_miscalls(error_rate: Any, counts: Any, shape: tuple[int, ...]) -> list[Array]:
    """Return the two directions of error, each with a row per sample."""
    directional = isinstance(error_rate, tuple) and len(error_rate) == 2
    rates = []
    for given in error_rate if directional else [error_rate]:
        rate = as_fractions(aligned(given, counts, "error_rate"), "error_rate")
        rate = rate[:, None] if rate.ndim == 1 else np.atleast_2d(rate)
        if (
            rate.ndim > 2
            or rate.shape[0] not in (1, shape[0])
            or rate.shape[1] not in (1, shape[1])
        ):
            raise InputError(
                f"error_rate has shape {np.shape(given)}: give one rate, one for each of the "
                f"{shape[0]} samples, samples x loci, or Miscalls(focal_to_other, other_to_focal)."
            )
        rates.append(np.broadcast_to(rate, (shape[0], rate.shape[1])))
    lost, gained = np.broadcast_arrays(rates[0], rates[-1])
    if (bad := lost + gained >= 1 - 1e-9).any():
        at = tuple(np.argwhere(bad)[0])
        raise InputError(
            f"error_rate leaves the allele unidentifiable: in sample {at[0]} the two directions, "
            f"{lost[at]:g} and {gained[at]:g}, add up to 1 or more, so a call says nothing about "
            "the allele or says the opposite. Give the chance of a wrong call, as a fraction."
        )
    return [rates[0], rates[-1]]


def checked_variants(variants: pd.DataFrame, counts: Any, n_loci: int) -> pd.DataFrame:
    """Return a row per locus, indexed by id."""
    if not isinstance(variants, pd.DataFrame):
        raise InputError(f"variants must be a DataFrame, not {type(variants).__name__}.")
    if variants.shape == (0, 0):
        labelled = isinstance(counts, pd.DataFrame)
        variants = pd.DataFrame(index=counts.columns if labelled else pd.RangeIndex(n_loci))
    elif "variant_id" in variants:
        variants = variants.set_index("variant_id")
    if isinstance(counts, pd.DataFrame) and counts.columns.isin(variants.index).all():
        variants = align(variants, counts.columns, "variants")
    if len(variants) != n_loci:
        raise InputError(f"variants has {len(variants):,} rows for {n_loci:,} loci.")
    check_unique(variants.index, "Loci", "give each its own variant_id")
    if "position_bp" in variants:
        as_floats(variants["position_bp"], "position_bp", allow_nan=True)
    return variants.rename_axis("variant_id")


def checked_ancestry(ancestry: Any, counts: Any) -> Array:
    """Return samples x components."""
    if isinstance(counts, pd.Series | pd.DataFrame):
        ancestry = align(ancestry, counts.index, "ancestry")
    values = as_floats(ancestry, "ancestry")
    if values.ndim not in (1, 2) or len(values) != len(counts):
        raise InputError(f"ancestry needs a row for each of the {len(counts)} samples.")
    return values.reshape(len(values), -1)


def checked_likelihoods(likelihoods: Any, shape: tuple[int, ...]) -> Array:
    """Return samples x loci x genotypes."""
    values = as_floats(likelihoods, "likelihoods")
    if values.shape not in ((*shape, 3), (shape[0] * shape[1], 3) if shape[1] == 1 else None):
        raise InputError(f"likelihoods has shape {values.shape}, but needs {(*shape, 3)}.")
    bad = (values < 0).any(axis=-1) | ~values.any(axis=-1)
    reject(bad, values.min(axis=-1), "likelihoods", "give likelihoods, not their logs or all zeros")
    return values.reshape(*shape, 3)
