"""Ambient RNA in one call: the profile of each pool, and the contamination of its cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.ambient.correction.subtraction import correct_counts
from genestats.ambient.data.counts import CountMatrix
from genestats.ambient.data.profile import AmbientProfile, estimate_profile
from genestats.ambient.estimation.clusters import contamination_from_clusters
from genestats.ambient.estimation.markers import contamination_from_markers, find_non_expressing
from genestats.ambient.estimation.mixture import contamination_from_mixture
from genestats.ambient.estimation.results import Contamination
from genestats.core.arguments import public
from genestats.core.checks import check_choice, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.extras import require
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result

_WEAK_MARKERS: Any = {"min_tfidf": 0.1, "ambient_quantile": 0.5}


class AmbientFit(Result):
    """Each pool's ambient `profile`, and the `contamination` of the cells."""

    profile: AmbientProfile
    contamination: Contamination
    _cells: CountMatrix
    _clusters: pd.Series | None

    def to_frame(self) -> pd.DataFrame:
        """Return the contamination of each unit, with its interval."""
        return self.contamination.to_frame()

    def corrected(self) -> CountMatrix:
        """Return the counts less their ambient part, by `correct_counts`."""
        shares = self.contamination.per_cell.clip(0, 1)
        return correct_counts(self._cells, self.profile, shares, clusters=self._clusters)

    def to_anndata(self, data: Any = None) -> Any:
        """Return a copy of an AnnData with the results in it, or by default a new one.

        It gains ``layers["ambient_corrected"]``, ``obs["contamination"]`` and
        ``varm["ambient_profile"]``. Droplets and features that were not fitted keep their counts at
        zero in that layer, and are NaN in the other two.
        """
        anndata, cells = require("anndata", "Writing an AnnData"), self._cells
        if data is None:
            names = pd.DataFrame(index=cells.genes.astype(str))
            data = anndata.AnnData(
                sparse.csr_matrix(cells.counts, copy=True), cells.cells.copy(), names
            )
        else:
            data = data.to_memory(copy=True) if data.isbacked else data.copy()
        rows = data.obs_names.get_indexer(cells.cells.index)
        columns = data.var_names.get_indexer(cells.genes)
        if len(absent := [*cells.cells.index[rows < 0], *cells.genes[columns < 0]]):
            raise InputError(f"The AnnData lacks {listing(absent)}: pass the one that was read.")
        counts = self.corrected().counts.tocoo()
        values = counts.data.astype(np.float32), (rows[counts.row], columns[counts.col])
        data.layers["ambient_corrected"] = sparse.csr_matrix(values, data.shape)
        data.obs["contamination"] = self.contamination.per_cell.reindex(data.obs_names).to_numpy()
        data.varm["ambient_profile"] = (
            self.profile.to_frame().reindex(data.var_names).rename(columns=str)
        )
        return data

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the contamination."""
        return self.contamination.plot(ax)


@public
def fit(
    cells: CountMatrix,
    empty: CountMatrix | None = None,
    *,
    clusters: Any = None,
    markers: Sequence[str] | None = None,
    by: Any = "library",
    method: str = "auto",
) -> AmbientFit:
    """Estimate each pool's ambient profile and contamination, by the method that the inputs allow.

    Parameters
    ----------
    cells, empty
        Raw counts, as from `read_droplets`. Without empty droplets, the sum of a pool's cells
        stands in for its ambient RNA, with a warning.
    clusters
        Cell types or clusters: a column of the cell annotation, or a label per cell.
    markers, by
        Genes that most cell types do not express, and the unit with one share, as for
        `contamination_from_markers`. Cells or clusters that do express them are not used.
    method
        "markers", "clusters" or "mixture". "auto" takes the first that the inputs allow.

    Returns
    -------
    AmbientFit
        The profile and the contamination, from which corrected counts and an AnnData follow.
    """
    check_choice(method, ("auto", "markers", "clusters", "mixture"), "method")
    if method not in ("auto", "markers") and markers is not None:
        raise InputError(f"The method '{method}' finds its own markers: leave out markers=.")
    if markers is None and (clusters is None or method == "markers"):
        raise InputError(
            "Contamination needs markers=, genes that the cells do not express; or, for the other "
            "methods, two or more clusters or cell types."
        )
    labels = None if clusters is None else cells.labels(clusters, "clusters")
    profile = _profile_of_cells(cells) if empty is None else estimate_profile(empty, max_umis=None)
    findings = cells.findings + profile.findings
    share: Contamination | None = None
    if markers is not None:
        silent = find_non_expressing(cells, profile, markers, clusters=labels)
        share = contamination_from_markers(cells, profile, markers, by=by, use=silent)
    elif method != "mixture":
        attempts: list[dict[str, Any]] = [{}, _WEAK_MARKERS] if method == "auto" else [{}]
        for options in attempts:
            try:
                share = contamination_from_clusters(cells, profile, labels, **options)
                break
            except EstimationError:
                if method != "auto":
                    raise
        if share is None or options:
            instead = "weaker markers" if share else "the mixture model"
            message = f"No abundant gene marks one cluster alone, so the fit uses {instead}."
            findings += [notice("no_strong_markers", message)]
    share = share or contamination_from_mixture(cells, labels, profile=profile)
    return AmbientFit(
        profile=profile,
        contamination=share,
        findings=findings + share.findings,
        _cells=cells,
        _clusters=labels,
    )


def _profile_of_cells(cells: CountMatrix) -> AmbientProfile:
    message = (
        "There are no empty droplets, so the sum of each pool's cells stands in for its ambient "
        "RNA. Cell types that burst easily are then under-counted: give the raw matrices."
    )
    finding = notice("profile_from_cells", message, "imputed", doubtful=True)
    return replace(estimate_profile(cells, max_umis=None), findings=cells.findings + [finding])
