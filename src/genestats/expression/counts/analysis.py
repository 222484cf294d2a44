"""From counts and a design to a table of genes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align, indexed_by_ids, text_labels
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_level,
    counted,
    listing,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.expression.counts import linear, normalisation
from genestats.expression.counts.negative_binomial import negative_binomial
from genestats.expression.counts.results import Differential
from genestats.expression.data import Cohort
from genestats.expression.preparation import looks_like_counts
from genestats.expression.read.counts import read_counts
from genestats.io.read import as_frame
from genestats.stats import qvalues
from genestats.stats.contrasts import contrast_matrix, tested_last
from genestats.stats.design import resolve_design

_METHODS = {
    "voom": "voom, moderated t",
    "trend": "log counts per million, moderated t with a trend",
    "negbin": "negative binomial, quasi-likelihood",
    "log": "moderated t",
    "log_trend": "moderated t with a trend",
}
_VARIABLE_GENES = 500


@public
def differential(
    counts: Any,
    formula: str,
    *,
    data: Any = None,
    term: str | None = None,
    contrast: Any = None,
    method: str = "voom",
    normalise: str = "tmm",
    filter_genes: bool = True,
    fdr: float = 0.05,
) -> Differential:
    """Filter genes, normalise the libraries, and test a term or a contrast in every gene.

    Parameters
    ----------
    counts
        Samples x genes, or genes x samples where the labels show it; what `read_counts` reads or
        returns; a `Pseudobulk`; or a `Cohort`.
    formula
        Such as ``"patient + treated"``, which pairs the samples.
    data
        The samples' table or its file, with their ids as the index or in a column.
    term
        A column of the design, or a factor. One with over two levels gets an F test.
    contrast
        In place of a term: ``(factor, level, baseline)``, ``{column: weight}``, or a list of them
        for an F test. Each gene's own covariance is used, so they are exact under weights.
    method
        "voom"; "trend", for libraries of like size; or "negbin". For values that are logs already,
        such as arrays, "log" or "log_trend".
    normalise
        "tmm", "rle", "upper_quartile" or "none".
    filter_genes
        Keep the genes with about ten reads in as many samples as the smallest group has.

    Returns
    -------
    Differential
        Each gene's log2 fold change, interval, p-value and q-value.

    References
    ----------
    Law, Chen, Shi and Smyth (2014). Genome Biology 15, R29.
    Robinson and Oshlack (2010). Genome Biology 11, R25.
    Lund et al. (2012). Statistical Applications in Genetics and Molecular Biology 11, article 8.
    """
    check_choice(method, _METHODS, "method")
    check_choice(normalise, normalisation.METHODS, "normalise")
    table, data, depth, findings = _lined_up(counts, data)
    model = resolve_design(pd.Series(0.0, data.index), formula, data)[1]
    contrasts = contrast_matrix(model.terms, data, term, contrast)
    design, k = tested_last(model.matrix, contrasts.to_numpy()), len(contrasts)
    values, findings = as_floats(table, "counts", allow_nan=True), findings + model.findings
    status = np.where(np.isnan(values).any(axis=0), "missing", "ok").astype(object)
    samples = pd.DataFrame(index=table.index)
    if method.startswith("log"):
        if looks_like_counts(values):
            message = "The values look like read counts, not logs: use method='voom'."
            findings += [notice("raw_counts", message, doubtful=True)]
        status[np.ptp(values, axis=0) == 0] = "constant"
        logs = _tested(values, status)
        tests = linear.moderated(logs, design, k, trend=method == "log_trend")
    else:
        findings += _check_counts(values, table)
        sizes = np.nansum(values, axis=1) if depth is None else depth
        if not sizes.all():
            raise InputError(f"{listing(table.index[sizes == 0])} has no reads: leave it out.")
        enough = (
            normalisation.expressed(values, design, sizes) if filter_genes else values.any(axis=0)
        )
        status[(status == "ok") & ~enough] = "filtered"
        values = _tested(values, status)
        sizes = values.sum(axis=1) if depth is None else depth
        few = values.shape[1] < 50 and depth is not None  # a few chosen genes cannot set a scale
        factors = normalisation.scale_factors(values, sizes, "none" if few else normalise)
        if not np.isfinite(factors * sizes).all() or not sizes.all():
            raise EstimationError(f"Too many counts are zero for '{normalise}': choose another.")
        samples, sizes = samples.assign(size=sizes, factor=factors), sizes * factors
        logs = linear.log_cpm(values, sizes)
        if method == "trend":
            tests = linear.moderated(logs, design, k, trend=True)
        else:
            tests = (linear.voom if method == "voom" else negative_binomial)(
                values, sizes, design, k
            )
    for reason, n in pd.Series(status).value_counts().drop("ok").items():
        message = f"Left out {counted(n, 'gene')} as {reason}."
        findings += [notice("genes_left_out", message, "dropped", reason=reason, n=n)]

    def by_gene(own: Array, name: str) -> pd.Series:
        full = np.full(len(status), np.nan)
        full[status == "ok"] = own
        return pd.Series(full, table.columns, name=name)

    pvalue, (scores, shares) = special.fdtrc(k, tests.df, tests.statistic), _components(logs)
    shown = "square root of the " + ("dispersion" if method == "negbin" else "residual deviation")
    column = next((c for c in data if str(c) in contrasts.index[0]), data.columns[0])
    return Differential(
        estimate=by_gene(tests.estimate if k == 1 else np.nan * pvalue, "estimate"),
        se=by_gene(tests.se if k == 1 else np.nan * pvalue, "se"),
        pvalue=by_gene(pvalue, "pvalue"),
        qvalue=by_gene(qvalues(pvalue), "qvalue"),
        statistic=by_gene(tests.statistic, "statistic"),
        mean=by_gene(tests.level, "mean"),
        df=tests.df,
        method=_METHODS[method],
        scale="log2 fold change",
        units="; ".join(contrasts.index),
        status=pd.Series(status, table.columns, name="status"),
        fdr=check_level(fdr, "fdr"),
        n=len(table),
        samples=samples.assign(PC1=_signed(scores[:, 0]), PC2=_signed(scores[:, 1])),
        findings=findings,
        _spread=pd.DataFrame({shown: tests.spread, "trend": tests.trend}, tests.level),
        _shares=tuple(shares),
        _colours=data[column],
    )


def _lined_up(counts: Any, data: Any) -> tuple[pd.DataFrame, pd.DataFrame, Array | None, Findings]:
    """Return samples x genes, the samples' table in that order, and any depths."""
    if isinstance(counts, Cohort):
        data, table = counts.characteristics if data is None else data, counts.expression
    elif isinstance(counts, pd.DataFrame | np.ndarray):
        table = pd.DataFrame(counts)
        if table.shape[1] and table.iloc[:, 0].dtype.kind not in "biuf":
            table = table.set_index(table.columns[0])
    else:
        counts = counts if hasattr(counts, "counts") else read_counts(counts)
        table = counts.counts
    if data is None:
        raise InputError("Give data=, a table with a row for each sample.")
    data, read = as_frame(data)
    labels = {
        label for part in (data.index, *(data[c] for c in data)) for label in text_labels(part)
    }
    named = [text_labels(axis).isin(labels).mean() for axis in table.axes]
    table = table.T if named[1] > named[0] and not isinstance(counts, np.ndarray) else table
    if isinstance(counts, np.ndarray):
        table = table.set_axis(data.index) if len(table) == len(data) else table
    data = align(indexed_by_ids(data, table.index), table.index, "data")
    depth = getattr(counts, "depth", None) if hasattr(counts, "n_cells") else None
    findings = Findings(() if isinstance(counts, pd.DataFrame) else getattr(counts, "findings", ()))
    return table, data, None if depth is None else depth.to_numpy(float), findings + read


def _check_counts(values: Array, table: pd.DataFrame) -> Findings:
    reject(values < 0, table, "counts", "counts cannot be negative; for logs use method='log'")
    totals = np.nansum(values, axis=1)
    if (values[0] % 1 > 0).any() and (
        np.nanmax(values) < 30 or np.ptp(totals) < 1e-3 * totals.max()
    ):
        message = (
            "The values look like logs, TPM or counts per million, which have lost the depth that "
            "sets their noise. Give raw counts, or logs with method='log_trend'."
        )
        return Findings([notice("not_counts", message, doubtful=True)])
    return Findings()


def _tested(values: Array, status: Array) -> Array:
    if not (status == "ok").any():
        raise EstimationError("No gene has enough reads to test: try filter_genes=False.")
    return values if (status == "ok").all() else values[:, status == "ok"]


def _components(logs: Array) -> tuple[Array, Array]:
    top = logs[:, np.argsort(-logs.var(axis=0))[:_VARIABLE_GENES]]
    top = top - top.mean(axis=0)
    values, vectors = np.linalg.eigh(top @ top.T)
    values = np.maximum(values, 0)
    return (vectors * np.sqrt(values))[:, :-3:-1], values[:-3:-1] / (values.sum() or 1)


def _signed(scores: Array) -> Array:
    """Give a component the sign that does not depend on the order of the samples."""
    return scores * np.sign(scores[np.abs(scores).argmax()])
