"""Which samples a comparison sets against which."""

from typing import Any, NamedTuple

import numpy as np

from genestats.core.alignment import indexed_by_ids
from genestats.core.checks import Array, listing
from genestats.core.errors import EstimationError, InputError
from genestats.io.read import as_frame
from genestats.screens.data import ScreenCounts
from genestats.stats.contrasts import contrast_matrix
from genestats.stats.design import design_matrix


class Sides(NamedTuple):
    """The two sides, the groups of replicates, and any weights of a design's coefficient."""

    control: list[Any]
    treatment: list[Any]
    groups: dict[str, list[Any]]
    paired: bool = False
    weights: Array | None = None


def sides_of(screen: ScreenCounts, control: Any, treatment: Any, paired: bool = False) -> Sides:
    """Check two lists of samples."""
    _check_screen(screen)
    control, treatment = screen.samples(control, "control"), screen.samples(treatment, "treatment")
    if both := [name for name in control if name in treatment]:
        raise InputError(f"{listing(both)} cannot be both control and treatment.")
    if paired and len(control) != len(treatment):
        raise InputError("Paired samples need as many controls as treatments, in the same order.")
    return Sides(control, treatment, {"control": control, "treatment": treatment}, paired)


def sides_by_design(
    screen: ScreenCounts, formula: str, data: Any, term: Any, contrast: Any
) -> Sides:
    """Weigh the samples' log counts so that their sum is the least-squares coefficient."""
    _check_screen(screen)
    data = indexed_by_ids(as_frame(data)[0], screen.counts.columns)
    names = np.array(screen.samples(list(data.index), "data"), object)
    design = design_matrix(formula, data)
    contrasts, x = contrast_matrix(design.columns, data, term, contrast), design.to_numpy(float)
    if len(contrasts) > 1:
        raise InputError(f"Test one of {listing(contrasts.index)} at a time.")
    weights = contrasts.to_numpy()[0] @ np.linalg.pinv(x)
    if (
        not np.allclose(weights @ x, contrasts.to_numpy()[0], atol=1e-8)
        or abs(weights.sum()) > 1e-8
    ):
        raise EstimationError(f"The design does not give {contrasts.index[0]} as a difference.")
    low, high, rows = (
        weights < -1e-9,
        weights > 1e-9,
        np.unique(x, axis=0, return_inverse=True)[1].ravel(),
    )
    groups = {
        f"group {k + 1}": [*names[(rows == k) & (low | high)]] for k in np.unique(rows[low | high])
    }
    return Sides([*names[low]], [*names[high]], groups, weights=np.r_[weights[low], weights[high]])


def _check_screen(screen: Any) -> None:
    if not isinstance(screen, ScreenCounts):
        raise InputError("screen must be a ScreenCounts, such as read_counts returns.")
