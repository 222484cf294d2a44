"""From a term or a contrast, as people name them, to the last columns of a design."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, listing
from genestats.core.errors import EstimationError, InputError
from genestats.stats.linear import column_basis


def contrast_matrix(
    columns: pd.Index, data: pd.DataFrame, term: Any, contrast: Any
) -> pd.DataFrame:
    """Return a named row of weights for each thing tested.

    A term is a column, or a factor with all its columns. A contrast is ``{column: weight}``,
    ``(factor, level, baseline)``, or a list of those.
    """
    if (term is None) == (contrast is None):
        raise InputError(f"Give either term= or contrast=; the columns are {listing(columns, 12)}.")
    if term is not None:
        bare = columns.map(lambda name: re.sub(r"C\((\w+)[^\[]*\)|\[.*?\](?=:|$)", r"\1", name))
        chosen = columns[(columns == term) | (bare == term)]
        contrast = [{name: 1} for name in chosen] or [{term: 1}]
    rows = {}
    several = isinstance(contrast, list) and not isinstance(contrast[0], str)
    for each in contrast if several else [contrast]:
        if isinstance(each, Mapping):
            name, weights = " + ".join(k if w == 1 else f"{w:g} {k}" for k, w in each.items()), each
        else:
            name, weights = _between_levels(columns, data, each)
        if absent := [column for column in weights if column not in columns]:
            raise InputError(f"The design has no {listing(absent)}, only {listing(columns, 12)}.")
        rows[name] = pd.Series(weights, dtype=float).reindex(columns, fill_value=0)
    return pd.DataFrame(rows).T


def tested_last(design: Array, contrasts: Array) -> Array:
    """Return a design of full rank for the same fit, whose last coefficients are the contrasts."""
    from scipy.linalg import null_space

    others = (
        column_basis(design @ null_space(contrasts))
        if design.shape[1] > len(contrasts)
        else design[:, :0]
    )
    rotated = np.c_[others, design @ np.linalg.pinv(contrasts)]
    if column_basis(rotated).shape[1] < rotated.shape[1]:
        raise EstimationError(
            "The design cannot tell what is tested from its other terms, as when each batch or "
            "person has one condition. Leave out the term that confounds it."
        )
    if len(rotated) <= rotated.shape[1]:
        raise EstimationError("The design leaves no residual: it needs replicates, or fewer terms.")
    return rotated


def _between_levels(
    columns: pd.Index, data: pd.DataFrame, contrast: Any
) -> tuple[str, dict[str, float]]:
    if not isinstance(contrast, tuple | list) or len(contrast) != 3:
        raise InputError(f"A contrast is a dict, or (factor, level, baseline), not {contrast!r}.")
    factor, *levels = map(str, contrast)
    present = data[factor].astype(str).unique() if factor in data else []
    if absent := [level for level in levels if level not in present]:
        raise InputError(f"'{factor}' has no level {listing(absent)}, only {listing(present)}.")
    pattern = re.compile(rf"(?:C\()?{re.escape(factor)}(?:\)|,.*\))?\[(?:T\.)?([^:]*)\]")
    known = {found[1]: name for name in columns if (found := pattern.fullmatch(name))}
    weights = {known[v]: sign for v, sign in zip(levels, (1.0, -1.0), strict=True) if v in known}
    if not weights:
        raise InputError(f"The design has no level {listing(levels)} of '{factor}'.")
    return f"{factor}: {levels[0]} against {levels[1]}", weights
