"""Between the public GLM calls and the kernel: checks in, labelled arrays out."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from genestats.core.checks import Array, as_floats, check_choice, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings
from genestats.core.jit import in_threads, kernel_array
from genestats.stats.design import Design, orthonormalise
from genestats.stats.glm import kernels

FAMILIES = ("gaussian", "binomial", "poisson", "negbin")
SCALES = dict(zip(FAMILIES, ("difference", "log odds", "log rate", "log rate"), strict=True))
STATUSES = np.array(["ok", "not_converged", "separated", "all_zero", "singular", "invalid"])
_KINDS = {
    "model": kernels.MODEL,
    "quasi": kernels.MODEL,
    "robust": kernels.SANDWICH,
    "jackknife": kernels.JACKKNIFE,
}


@dataclass(frozen=True)
class Fits:
    """The fits of several responses, each in a row. `raw` keeps the values behind a NaN."""

    estimate: Array
    raw: Array
    covariance: Array
    df: Array | None
    df_resid: Array
    n: Array
    loglik: Array
    dispersion: Array
    pearson: Array
    status: Array
    weights: Array
    offset: Array
    background: Array
    findings: Findings


def invalid_responses(y: Array, family: str) -> tuple[Array, str]:
    """Return a mask of the values that the family cannot produce, and the rule they break."""
    if family == "binomial":
        return (y < 0) | (y > 1), "give 0 or 1, or proportions with the trials as weights"
    if family == "poisson":
        return y < 0, "counts cannot be negative; pass raw counts"
    if family == "negbin":
        return (y < 0) | (np.abs(y - np.rint(y)) > 1e-8), "pass raw counts, which are whole numbers"
    return np.zeros(y.shape, bool), ""


def fit_many(
    responses: Array,
    design: Design,
    *,
    family: str,
    offset: Any,
    weights: Any,
    background: Any,
    dispersion: Any,
    covariance: str | None,
    clusters: Any,
) -> Fits:
    """Fit each row of `responses`. NaN in a response gives that observation no weight."""
    m = len(responses)
    offset = _by_response(offset, 0.0, "offset", design, m)
    weights = _by_response(weights, 1.0, "weights", design, m)
    background = _by_response(background, 0.0, "background", design, m)
    reject(weights.T < 0, weights.T, "weights", "weights cannot be negative")
    if family != "gaussian":
        outside = (background.T < 0) | ((background.T >= 1) & (family == "binomial"))
        reject(outside, background.T, "background", "it must be a mean that the family allows")
    covariance, order, edges = _clustering(covariance, clusters, design)
    missing = ~np.isfinite(responses)
    invalid = (invalid_responses(responses, family)[0] | np.isinf(responses)).any(axis=1)
    if missing.any():
        responses, weights = np.where(missing, 0, responses), weights * ~missing
    used = weights > 0
    rows = used.any(axis=0)
    kept, to_terms, findings = orthonormalise(
        design.matrix if rows.all() or not rows.any() else design.matrix[rows], design.terms
    )
    rank, n_used = len(kept), np.broadcast_to(used.sum(axis=1), m)
    status = np.zeros(m, np.int64)
    if family != "gaussian":
        status[~((responses != 0) & used).any(axis=1)] = kernels.ALL_ZERO
    status[n_used < rank] = kernels.SINGULAR
    status[invalid] = kernels.INVALID
    basis, steps = np.zeros((m, rank)), np.zeros((m, rank + 1))
    inner, summary = np.full((m, rank, rank), np.nan), np.full((m, kernels.N_SUMMARIES), np.nan)
    in_threads(
        kernels.fit_responses if m > 1 else _fit_one,
        m,
        FAMILIES.index(family),
        kernel_array(to_terms.T @ design.matrix[:, kept].T),
        kernel_array(np.rint(responses) if family == "negbin" else responses),
        *(kernel_array(values) for values in (weights, offset, background)),
        _alphas(dispersion, family, m),
        _KINDS[covariance],
        *(order, edges, basis, steps, inner, summary, status),
    )
    loglik, alpha, pearson = (summary[:, k] for k in range(kernels.ITERATIONS))
    df_resid = np.where(n_used > rank, n_used - rank, np.nan)
    pearson = pearson / df_resid
    groups = n_used if clusters is None else _clusters_used(used, order, edges, m)
    scale, df = _inference(covariance, family, pearson, n_used, df_resid, groups, clusters)
    if family == "gaussian":
        log_weights = np.log(weights, where=used, out=np.zeros(weights.shape)).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            loglik = (log_weights - n_used * (np.log(-4 * np.pi * loglik / n_used) + 1)) / 2
    elif family == "binomial":
        successes, failures = weights * responses, weights * (1 - responses)
        if ((responses > 0) & (responses < 1)).any() or (weights != 1).any():
            ways = -special.betaln(successes + 1, failures + 1) - np.log1p(weights)
            loglik = loglik + ways.sum(axis=1)

    p = len(design.terms)
    raw, full = np.zeros((m, p)), np.full((m, p, p), np.nan)
    raw[:, kept] = basis @ to_terms.T
    full[:, kept[:, None], kept] = scale[:, None, None] * (to_terms @ inner @ to_terms.T)
    unknown = np.ones((m, p), bool)
    drift = np.abs(steps[:, :rank] @ to_terms.T) * np.abs(design.matrix[:, kept]).max(axis=0)
    unknown[:, kept] = np.where((status == kernels.SEPARATED)[:, None], drift > 1e-3, False)
    failed = (status != kernels.OK) & (status != kernels.SEPARATED)
    unknown[failed] = True
    full[unknown[:, :, None] | unknown[:, None, :]] = np.nan
    spread = {"gaussian": pearson, "negbin": alpha}.get(family, np.ones(m))
    return Fits(
        estimate=np.where(unknown, np.nan, raw),
        raw=raw,
        covariance=full,
        df=df,
        df_resid=df_resid,
        n=n_used,
        loglik=np.where(failed, np.nan, loglik),
        dispersion=np.where(failed, np.nan, spread),
        pearson=pearson,
        status=STATUSES[status],
        weights=weights,
        offset=offset,
        background=background,
        findings=design.findings + findings,
    )


def fit_additions(
    family: str,
    design: Array,
    candidates: Array,
    y: Array,
    eta: Array,
    background: Any = 0.0,
    dispersion: float = 0.0,
) -> tuple[Array, Array]:
    """Add each row of `candidates` in turn to a fitted model; return its estimate and error.

    The fit starts from that model's predictor `eta` and `dispersion`, so it takes few steps. Both
    results are NaN where it fails.
    """
    out = np.empty((len(candidates), 3))
    arrays = design.T, candidates, y, eta, np.broadcast_to(background, len(y))
    in_threads(
        kernels.fit_additions,
        len(out),
        FAMILIES.index(family),
        *map(kernel_array, arrays),
        float(dispersion),
        out,
    )
    out[out[:, 2] != kernels.OK] = np.nan
    return out[:, 0], np.sqrt(out[:, 1])


def _fit_one(*arguments: Any) -> None:
    """Steer a single fit from Python, so that a first call has little to compile."""
    with np.errstate(all="ignore"):
        inspect.unwrap(kernels.fit_responses)(*arguments)


def _by_response(values: Any, default: float, name: str, design: Design, m: int) -> Array:
    """Return one row for all responses, or a row for each."""
    n = len(design.rows)
    array = as_floats(default if values is None else design.align(values, name), name)
    if array.ndim < 2:
        return np.broadcast_to(array, (1, n))
    if array.shape not in ((n, 1), (n, m)):
        raise InputError(f"{name} must have shape ({n},) or ({n}, {m}), not {array.shape}.")
    return array.T


def _alphas(dispersion: Any, family: str, m: int) -> Array:
    if dispersion is None:
        return np.array([np.nan if family == "negbin" else 0.0])
    if family != "negbin":
        raise InputError(f"dispersion= belongs to the negbin family, not to {family}.")
    alphas = np.atleast_1d(as_floats(dispersion, "dispersion"))
    if alphas.shape not in ((1,), (m,)):
        raise InputError(f"dispersion must be one number or one per response, not {alphas.shape}.")
    reject(alphas < 0, alphas, "dispersion", "it cannot be negative")
    return kernel_array(alphas)


def _clustering(covariance: str | None, clusters: Any, design: Design) -> tuple[str, Array, Array]:
    """Return the kind of covariance, the rows in cluster order, and where each cluster starts."""
    covariance = covariance or ("model" if clusters is None else "robust")
    check_choice(covariance, _KINDS, "covariance")
    if clusters is None:
        return covariance, np.arange(len(design.rows)), np.arange(len(design.rows) + 1)
    if _KINDS[covariance] == kernels.MODEL:
        raise InputError(f"clusters= needs covariance='robust' or 'jackknife', not '{covariance}'.")
    codes, groups = design.codes(clusters, "clusters")
    if len(groups) < 2:
        raise EstimationError("Cluster-robust errors need at least two clusters; there is one.")
    return covariance, np.argsort(codes, kind="stable"), np.r_[0, np.bincount(codes).cumsum()]


def _clusters_used(used: Array, order: Array, edges: Array, m: int) -> Array:
    return np.broadcast_to(np.logical_or.reduceat(used[:, order], edges[:-1], 1).sum(axis=1), m)


def _inference(
    covariance: str,
    family: str,
    pearson: Array,
    n: Array,
    df_resid: Array,
    groups: Array,
    clusters: Any,
) -> tuple[Array, Array | None]:
    """Return the factor on the kernel's covariance, and the degrees of freedom."""
    if covariance == "quasi" or (covariance == "model" and family == "gaussian"):
        return pearson, df_resid
    if covariance == "model":
        return np.ones(len(n)), None
    spare = np.where(groups > 1, groups - 1, np.nan)
    df = df_resid if clusters is None else spare
    if covariance == "jackknife":
        return spare / np.maximum(groups, 1), df
    return groups / spare * (n - 1) / df_resid, df
