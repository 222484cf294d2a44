"""Matching values by guide."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import as_floats, check_unique, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice


def by_guide(**values: Any) -> pd.DataFrame:
    """Put numbers side by side, matched to the labels of the first, leaving out any None."""
    columns: dict[str, pd.Series] = {}
    for name, given in values.items():
        if given is not None:
            index = next((column.index for column in columns.values()), None)
            numbers = as_floats(given, name, ndim=1, allow_nan=True)
            labelled = pd.Series(numbers, given.index) if isinstance(given, pd.Series) else numbers
            columns[name] = matched(labelled, index, name)
    return pd.DataFrame(columns)


def matched(values: Any, index: pd.Index | None, name: str) -> pd.Series:
    """Return a Series on `index`: by label if `values` has labels, and otherwise by position."""
    if not isinstance(values, pd.Series):
        if np.ndim(values) != 1 or (index is not None and len(values) != len(index)):
            raise InputError(f"{name} needs one value for each guide; pass a Series by guide.")
        return pd.Series(values, index=index)
    if index is None or values.index.equals(index):
        return values
    check_unique(values.index, f"The guides of {name}")
    if index.isin(values.index).sum() < min(len(index), len(values)) / 2:
        raise InputError(
            f"{name} is labelled {listing(values.index, 3)}, and shares too few guides with "
            f"{listing(index, 3)}: use the same identifiers in both."
        )
    return values.reindex(index)


def complete(frame: pd.DataFrame, needed: Iterable[str]) -> tuple[pd.DataFrame, list[Finding]]:
    """Drop the guides that lack one of the `needed` columns, and say so."""
    lacking = frame[[name for name in needed if name in frame]].isna()
    if not lacking.any(axis=None):
        return frame, []
    guides = frame.index[lacking.any(axis=1)]
    message = (
        f"Left out {counted(len(guides), 'guide')} without a value of "
        f"{' or '.join(lacking.columns[lacking.any()])}: {listing(guides)}."
    )
    finding = notice("incomplete_guides", message, "dropped", n=len(guides), first=guides[:20])
    return frame[~lacking.any(axis=1)], [finding]
