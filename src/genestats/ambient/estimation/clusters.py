"""Contamination found automatically, from the marker genes of clusters."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from genestats.ambient import plots
from genestats.ambient.data.counts import CountMatrix, sum_rows
from genestats.ambient.data.profile import AmbientProfile
from genestats.ambient.estimation.markers import expressing
from genestats.ambient.estimation.results import Contamination
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_integer, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.stats import qvalues

_GRID = np.linspace(0, 1, 1001)
_RANGE = (0.01, 0.8)
_MARKER_FDR, _EXPRESSING_FDR = 0.01, 0.2
_PRIOR_SHAPE = 1 + (1 + np.sqrt(17)) / 32  # SoupX's gamma prior, with its mode at 0.05
_PRIOR_RATE = (_PRIOR_SHAPE - 1) / 0.05
_N_BOOTSTRAP = 200
_FEW_MARKERS = 10


class ClusterShare(Contamination):
    """Contamination by library, with the posterior density behind it."""

    _density: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each library's mean posterior density, with its mode."""
        return plots.posterior_densities(self, ax)


@public
def contamination_from_clusters(
    cells: CountMatrix,
    profile: AmbientProfile,
    clusters: Any,
    *,
    min_tfidf: float = 1.0,
    ambient_quantile: float = 0.9,
    max_markers: int = 100,
    rng: Seed = 0,
) -> Contamination:
    """Estimate each library's contamination without naming markers, as SoupX's ``autoEstCont``.

    A gene that marks one cluster should be off in most others. Each such gene and cluster gives a
    gamma posterior for the share; the estimate is the mode of their average, between 0.01 and
    0.8 (Young and Behjati 2020). Its standard error comes from resampling the genes.

    Parameters
    ----------
    cells, profile
        Raw counts, and the ambient profile of their libraries.
    clusters
        A column of the cell annotation, or a label per cell.
    min_tfidf
        How specific a marker must be: the share of its cluster's cells that detect it, times the
        log of all cells over those that detect it.
    ambient_quantile
        Markers must be more abundant in the ambient RNA than this share of all genes.
    max_markers
        How many of the most specific to use.
    rng
        Seeds the resampling.

    Returns
    -------
    Contamination
        Each library's ambient share, with a bootstrap error over markers.

    References
    ----------
    Young and Behjati (2020). GigaScience 9, giaa151.
    """
    cells.require_raw("Estimating contamination")
    labels, generator = cells.labels(clusters, "clusters"), np.random.default_rng(rng)
    fractions, rows = profile.for_cells(cells)
    densities, modes, errors, tables = {}, {}, {}, {}
    findings: list[Finding] = []
    for name in cells.libraries.unique():
        here = (cells.libraries == name).to_numpy()
        counts, ambient = (
            cells.counts if here.all() else cells.counts[here],
            fractions[rows[here][0]],
        )
        codes = pd.factorize(labels[here])[0]
        abundant = ambient > np.quantile(ambient, ambient_quantile)
        tfidf = _specificity(counts, codes, abundant, min_tfidf)
        tfidf = tfidf.iloc[: check_integer(max_markers, "max_markers")]
        curves, table = _posteriors(counts, cells.totals[here], codes, ambient, tfidf.index)
        if not curves.any():
            raise EstimationError(
                f"No gene marks one cluster of '{name}' and is off in another. Use finer clusters, "
                "lower min_tfidf or ambient_quantile, or use contamination_from_markers."
            )
        densities[name] = curves.sum(axis=0) / table["n_clusters"].sum()
        modes[name] = float(_mode(densities[name]))
        draws = generator.multinomial(len(curves), [1 / len(curves)] * len(curves), _N_BOOTSTRAP)
        errors[name] = max(_mode(draws @ curves).std(ddof=1), _GRID[1])
        tables[name] = table.assign(tfidf=tfidf.to_numpy()).set_axis(cells.genes[tfidf.index])
        findings += _doubts(str(name), densities[name], modes[name], len(curves))
    by_marker = pd.concat(tables, names=["library", "gene"])
    return ClusterShare(
        estimate=pd.Series(modes),
        se=pd.Series(errors),
        df=pd.Series({name: max((t["n_clusters"] > 0).sum() - 1, 1) for name, t in tables.items()}),
        method="cluster markers",
        unit=cells.libraries,
        markers=tuple(by_marker.index.unique("gene")),
        by_marker=by_marker,
        findings=cells.findings + profile.findings + findings,
        _density=pd.DataFrame(densities, index=_GRID),
    )


def _specificity(counts: Any, codes: Array, wanted: Array, min_tfidf: float) -> pd.Series:
    """Return the best significant tf-idf of each wanted gene, by column number, largest first."""
    from scipy.stats import hypergeom

    detected = sparse.csr_array(
        ((counts.data > 0).astype(np.float32), counts.indices, counts.indptr)
    )
    detected.resize(counts.shape)
    sizes = np.bincount(codes)
    inside = sum_rows(detected, codes, len(sizes))
    overall = inside.sum(axis=0)
    tfidf = inside / sizes[:, None] * np.log(len(codes) / np.maximum(overall, 1))
    for cluster, size in enumerate(sizes):
        pairs, where = np.unique(inside[cluster] + 1j * overall, return_inverse=True)
        enriched = pairs.real * len(codes) > pairs.imag * size  # the rest cannot be significant
        pvalues = np.ones(len(pairs))
        hits, everywhere = pairs.real[enriched], pairs.imag[enriched]
        pvalues[enriched] = hypergeom.sf(hits - 1, len(codes), everywhere, size)
        tfidf[cluster, qvalues(pvalues[where]) >= _MARKER_FDR] = 0
    best = pd.Series(tfidf.max(axis=0))
    return best[wanted & (best > min_tfidf)].sort_values(ascending=False, kind="stable")


def _posteriors(
    counts: Any, totals: Array, codes: Array, ambient: Array, genes: pd.Index
) -> tuple[Array, pd.DataFrame]:
    """Return each gene's posterior densities, summed over the clusters that do not express it."""
    curves, rows = np.zeros((len(genes), len(_GRID))), []
    for curve, gene, column in zip(curves, genes, counts[:, genes].toarray().T, strict=True):
        found = expressing(
            column.astype(float), _RANGE[1] * totals * ambient[gene], _EXPRESSING_FDR
        )
        silent = np.bincount(codes, found) == 0
        observed = np.bincount(codes, column)[silent, None]
        expected = np.bincount(codes, totals)[silent, None] * ambient[gene]
        shape, rate = _PRIOR_SHAPE + observed, _PRIOR_RATE + expected
        log_density = special.xlogy(shape - 1, _GRID * rate) - _GRID * rate - special.gammaln(shape)
        curve[:] = (rate * np.exp(log_density)).sum(axis=0)
        rows.append((observed.sum(), expected.sum(), silent.sum()))
    table = pd.DataFrame(rows, columns=["observed", "expected", "n_clusters"])
    return curves, table.assign(estimate=table["observed"] / table["expected"])


def _mode(density: Array) -> Array:
    allowed = (_RANGE[0] <= _GRID) & (_RANGE[1] >= _GRID)
    return _GRID[allowed][density[..., allowed].argmax(axis=-1)]


def _doubts(library: str, density: Array, mode: float, n_markers: int) -> list[Finding]:
    from scipy.signal import find_peaks

    findings = []
    peaks = _GRID[find_peaks(density, prominence=density.max() / 3)[0]]
    if len(peaks) > 1:
        message = (
            f"The markers of '{library}' point to several shares ({listing(peaks.round(3))}). "
            "Look at the plot, and supply the share if the highest peak is the wrong one."
        )
        findings.append(notice("several_peaks", message, doubtful=True, peaks=peaks))
    if np.isclose(mode, _RANGE).any():
        message = f"The estimate for '{library}' is at {mode:g}, an end of the range searched."
        findings.append(notice("at_bound", message, doubtful=True, share=mode))
    if n_markers < _FEW_MARKERS:
        message = f"The estimate for '{library}' rests on only {n_markers} marker genes."
        findings.append(notice("few_markers", message, doubtful=True, n=n_markers))
    return findings
