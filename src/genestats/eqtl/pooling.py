"""Pseudobulk: cells summed by donor, with their expected ambient counts and its errors."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient import AmbientProfile, Contamination, CountMatrix
from genestats.ambient.data.counts import sum_rows
from genestats.ambient.estimation.results import shares_of
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_mask,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.eqtl.data import AmbientLoad, Pseudobulk


@public
def pseudobulk(
    cells: CountMatrix,
    donor: Any = "donor",
    *,
    where: Any = None,
    state: Any = None,
    profile: AmbientProfile | None = None,
    contamination: Any = None,
) -> Pseudobulk:
    """Sum cells by donor. Noisy contamination values of single cells are pooled by the sum.

    Parameters
    ----------
    cells
        Raw counts, for `fit` and `scan_cis`.
    donor
        A column of the cell annotation, or a label per cell.
    where
        A mask of the cells to use.
    state
        A column or labels, for a row per donor and state.
    profile, contamination
        Together they give the expected ambient counts. A `Contamination` brings its uncertainty.

    Returns
    -------
    Pseudobulk
        Counts by donor, or by donor and state, with their expected ambient part.
    """
    if (profile is None) != (contamination is None):
        raise InputError("Give profile= and contamination= together, or neither.")
    donors = cells.labels(donor, "donor").astype(str).rename("donor")
    labels = [donors] if state is None else [donors, cells.labels(state, "state").rename("state")]
    findings = cells.findings
    if where is not None:
        chosen = as_mask(cells.labels(where, "where"), "where")
        cells, labels = cells.select(chosen), [label[chosen] for label in labels]
        if len(lost := pd.Index(donors.unique()).difference(labels[0].unique())):
            message = f"The donors {listing(lost)} have no chosen cell, and are left out."
            findings += [notice("donors_without_cells", message, "dropped", donors=lost)]
    grouped = pd.Series(cells.totals, cells.cells.index).groupby(labels, observed=True)
    codes, depth = grouped.ngroup().to_numpy(), grouped.sum()
    load = None
    if profile is not None:
        cells.require_raw("The ambient model")
        load = _ambient_load(cells, codes, profile, contamination)
        rule = "contamination cannot reach 100%; check that the markers are off in these cells"
        reject(load.umis >= depth, load.umis / depth, "The ambient share", rule)
        findings += profile.findings + getattr(contamination, "findings", ())
    return Pseudobulk(
        counts=pd.DataFrame(sum_rows(cells.counts, codes, len(depth)), depth.index, cells.genes),
        depth=depth,
        n_cells=grouped.size(),
        corrected=cells.corrected,
        pools=_pool_shares(cells, codes, depth),
        findings=findings,
        _load=load,
    )


def _pool_shares(cells: CountMatrix, codes: Array, depth: pd.Series) -> pd.DataFrame | None:
    pool, names = pd.factorize(cells.libraries.astype(str), sort=True)
    if len(names) < 2:
        return None
    umis = sparse.coo_array((cells.totals, (codes, pool))).toarray()
    return pd.DataFrame(umis / np.maximum(depth.to_numpy(), 1)[:, None], depth.index, names)


def _ambient_load(
    cells: CountMatrix, codes: Array, profile: AmbientProfile, contamination: Any
) -> AmbientLoad:
    n_rows, library = codes.max() + 1, profile.for_cells(cells)[1]
    by_library = np.zeros((n_rows, len(profile.counts)))
    np.add.at(by_library, (codes, library), shares_of(contamination, cells) * cells.totals)
    if not isinstance(contamination, Contamination):
        return AmbientLoad(by_library, profile, np.zeros(n_rows), np.zeros((n_rows, 0)))
    unit, names = pd.factorize(cells.labels(contamination.unit, "contamination"))
    own_se = contamination.se if contamination._own_se is None else contamination._own_se
    shifts = cells.totals * own_se[names].to_numpy()[unit]
    errors = sparse.csc_array((shifts, (codes, unit)))
    is_shared = np.diff(errors.indptr) > 1
    own_variance = errors[:, ~is_shared].power(2).sum(axis=1)
    shared = [errors[:, is_shared].toarray()]
    if contamination._own_se is not None:  # the markers' ambient share scales a whole library
        shared.append(by_library * profile.relative_error(contamination.markers).to_numpy())
    return AmbientLoad(by_library, profile, own_variance, np.hstack(shared))
