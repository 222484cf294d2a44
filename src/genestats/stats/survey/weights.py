"""Sampling weights from a table of sampling fractions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_columns, check_unique, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.results import Result
from genestats.stats.survey.calibration import cell_labels
from genestats.stats.survey.designs import FRACTION_RULE


class SamplingWeights(Result):
    """Inverse sampling fractions.

    Attributes
    ----------
    weights
        By row of the sample.
    cells
        By design cell: its ``fraction``, and the ``n`` rows that it matched.
    """

    weights: pd.Series
    cells: pd.DataFrame


@public
def sampling_weights(
    data: pd.DataFrame,
    cells: pd.DataFrame,
    *,
    by: str | Sequence[str],
    fraction: str = "sample_fraction",
) -> SamplingWeights:
    """Look each row's sampling fraction up in a table of design cells, and invert it.

    Labels are compared as text, ignoring case and outer spaces. A row without a cell is an error.
    A cell without a row is a finding, since a rarely sampled cell can be empty by chance.

    Returns
    -------
    SamplingWeights
        Each row's weight, and the number of rows in each cell.

    References
    ----------
    Horvitz and Thompson (1952). Journal of the American Statistical Association 47, 663.

    Examples
    --------
    >>> cells = pd.DataFrame({"case": [0, 1], "sample_fraction": [0.1, 0.5]})
    >>> sampling_weights(pd.DataFrame({"case": [1, 0, 1]}), cells, by="case").weights.tolist()
    [2.0, 10.0, 2.0]
    """
    by = [by] if isinstance(by, str) else list(by)
    if not by:
        raise InputError("by must name the columns that define a design cell.")
    check_columns(cells, [fraction], "The design table")
    labels = cell_labels(cells, by, "The design table")
    column = pd.Series(cells[fraction].to_numpy(), labels.to_flat_index())
    fractions = as_floats(column, f"'{fraction}'")
    reject((fractions <= 0) | (fractions > 1), column, f"'{fraction}'", FRACTION_RULE)
    known = check_unique(_keys(cells, by), "Design cells", "add the column that tells them apart")
    wanted = cell_labels(data, by, "The sample")
    at = known.get_indexer(_keys(data, by))
    if (at < 0).any():
        raise InputError(
            f"The design table has no cell {listing(wanted[at < 0].unique(), 3)} of {listing(by)}, "
            f"needed by {counted(int((at < 0).sum()), 'row')}: add it, or correct its spelling."
        )
    table = pd.DataFrame(
        {"fraction": fractions, "n": np.bincount(at, minlength=len(known))}, labels
    )
    findings = []
    if len(empty := labels[table["n"] == 0]):
        example = " / ".join(map(str, cells.loc[table["n"].to_numpy() == 0, by].iloc[0]))
        message = (
            f"No row matches {counted(len(empty), 'design cell')} such as '{example}', so that "
            "part of the population is not represented."
        )
        serious = len(empty) > 0.1 * len(labels)
        findings.append(notice("empty_design_cells", message, doubtful=serious, n=len(empty)))
    weights = pd.Series(1 / fractions[at], data.index, name="weight")
    return SamplingWeights(weights=weights, cells=table, findings=Findings(findings))


def _keys(frame: pd.DataFrame, by: list[str]) -> pd.Index:
    columns = []
    for name in by:
        codes, labels = pd.factorize(frame[name])
        columns.append(np.array([_text(label) for label in labels], dtype=object)[codes])
    return pd.MultiIndex.from_arrays(columns).to_flat_index()


def _text(label: Any) -> str:
    whole = isinstance(label, float | bool | np.bool_) and float(label) % 1 == 0
    return str(int(label) if whole else label).strip().casefold()
