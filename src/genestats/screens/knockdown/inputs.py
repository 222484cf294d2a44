"""Matching values by guide."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from genestats.core.alignment import align, labels_of
from genestats.core.checks import as_floats, counted, listing
from genestats.core.findings import Finding, notice


def by_guide(**values: Any) -> pd.DataFrame:
    """Put numbers side by side, matched to the labels of the first, leaving out any None."""
    given = {name: column for name, column in values.items() if column is not None}
    guides = next(labels_of(column, name) for name, column in given.items())
    columns = {
        name: as_floats(align(column, guides, name, partial=True), name, ndim=1, allow_nan=True)
        for name, column in given.items()
    }
    return pd.DataFrame(columns, guides)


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
