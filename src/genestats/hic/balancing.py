"""Weights that even out the coverage of bins: computed, or stored in the file."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_positive,
    check_choice,
    check_integer,
    counted,
    listing,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.hic import plots
from genestats.hic.data import kernels
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.regions import chromosomes

_DIVISIVE_NAMES = ("KR", "VC", "VC_SQRT", "SCALE")
_FLAT = 0.05  # median absolute deviation of the log row sums
_MIN_SHARE_SEEN = 0.25
_MEMORY = 6
_DAMPING = 0.7  # both bins of a pixel move, so a full step overshoots where contacts are local


class Balance(Result):
    """Balancing weights. They multiply: a balanced pixel is ``count * weights[i] * weights[j]``.

    Attributes
    ----------
    weights
        A value per bin, NaN where masked.
    status
        "ok" or "not_converged".
    n_iterations
        Under `cis_only`, the total over chromosomes.
    """

    weights: Array
    status: str
    n_iterations: int
    _bins: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """Return chrom, start, end and weight."""
        return self._bins[["chrom", "start", "end"]].assign(weight=self.weights)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the weights along the map, with a tick for each masked bin."""
        return plots.bin_weights(self, ax)


@public
def balance(
    contacts: Contacts,
    *,
    cis_only: bool = False,
    trans_only: bool = False,
    ignore_diags: int = 2,
    min_nnz: int = 10,
    min_count: float = 0,
    mad_max: float = 5,
    tolerance: float = 1e-5,
    max_iterations: int = 200,
    method: str = "anderson",
) -> Balance:
    """Balance a map by iterative correction (Imakaev et al. 2012), with cooler's filters.

    The model is that every bin is equally visible, and that a pixel's bias is the product of its
    bins'. Balanced rows sum to 1; a row with masked blocks sums to the share that is left of it.

    Parameters
    ----------
    cis_only, trans_only
        Balance each chromosome on its own, or use only the contacts between chromosomes.
    ignore_diags
        How many diagonals to leave out, from the main one.
    min_nnz, min_count
        Mask bins with fewer non-zero pixels, or fewer contacts.
    mad_max
        Mask bins whose log coverage is this many median absolute deviations under the median.
        0 turns the filter off.
    tolerance
        Stop when the variance of the row sums is below this. Accelerated steps are cheap, so they
        go on to a thousandth of it.
    method
        "anderson" accelerates the iteration. "plain" takes cooler's steps, so it gives cooler's
        weights to the last digits; `trans_only` always does.

    Returns
    -------
    Balance
        A multiplying weight for each bin, NaN where it is masked.

    References
    ----------
    Imakaev et al. (2012). Nature Methods 9, 999.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> result = balance(simulate(100))
    >>> result.status, result.weights.shape
    ('ok', (100,))
    """
    check_contacts(contacts)
    if cis_only and trans_only:
        raise InputError("Choose cis_only or trans_only, not both.")
    ignore_diags = check_integer(ignore_diags, "ignore_diags", minimum=0)
    max_iterations = check_integer(max_iterations, "max_iterations")
    tolerance = float(as_positive(tolerance, "tolerance", ndim=0))
    for name, value in {"min_nnz": min_nnz, "min_count": min_count, "mad_max": mad_max}.items():
        reject(as_floats(value, name, ndim=0) < 0, value, name, "it cannot be negative")
    n, whole = len(contacts.bins), chromosomes(contacts.bins)
    codes, starts, stops = whole.by_bin()
    low, high = np.arange(n) + ignore_diags, stops if cis_only else np.full(n, n)
    weights, seen = _filter(contacts, low, high, min_nnz, min_count, mad_max)
    spread = 1 / seen
    if trans_only:
        if len(whole.names) < 2:
            raise InputError("trans_only needs a map with at least two chromosomes.")
        low, spread = np.maximum(low, stops), np.ones(n)
    boost = 1 / (1 - (stops - starts) / n) if trans_only else 1.0
    groups = codes if cis_only else np.zeros(n, int)
    active, scale = np.ones(groups[-1] + 1, bool), np.full(groups[-1] + 1, np.nan)
    n_iterations = 0
    accelerated = check_choice(method, ("anderson", "plain"), "method") == "anderson"
    steps = _Anderson() if accelerated and not trans_only else None
    for _ in range(max_iterations):
        sums = contacts._pooled.products(weights * boost * active[groups], low, high) * spread
        used = sums > 0
        with np.errstate(invalid="ignore"):
            sizes = np.bincount(groups, used)
            mean = np.bincount(groups, sums) / sizes
            variance = np.bincount(groups, used * (sums - mean[groups]) ** 2) / sizes
        scale[active] = mean[active]
        n_iterations += int((active & (sizes > 0)).sum())
        active &= variance >= (tolerance if steps is None else tolerance / 1000)
        if steps is None:
            weights[used] *= mean[groups[used]] / sums[used]
        elif (used := used & active[groups]).any():
            weights[used] *= np.exp(steps.next(np.log(mean[groups[used]] / sums[used])))
        if not active.any():
            break
    weights = np.where(weights > 0, weights / np.sqrt(scale[groups]), np.nan)
    if np.isnan(weights).all():
        raise EstimationError(
            "No bin has enough contacts to balance: use wider bins, lower min_nnz, or weights=None."
        )
    findings = []
    if dropped := int(np.isnan(weights).sum() - contacts.mask.bins.sum()):
        message = f"Balancing masked {counted(dropped, 'bin')} of {n:,} for low coverage."
        findings.append(notice("low_coverage", message, "masked", n=dropped))
    if active.any():
        where = f" on {listing(np.array(whole.names)[active])}" if cis_only else ""
        message = (
            f"Balancing did not converge{where} in {max_iterations} iterations: raise "
            "max_iterations, or filter more bins."
        )
        findings.append(notice("not_converged", message, doubtful=True))
    return Balance(
        weights=weights,
        status="not_converged" if active.any() else "ok",
        n_iterations=n_iterations,
        findings=contacts.findings + findings,
        _bins=contacts.bins,
    )


class _Anderson:
    """Anderson's (1965) acceleration: the mix of the last steps that best cancels the residual."""

    def __init__(self) -> None:
        self.residuals: list[Array] = []
        self.steps: list[Array] = []

    def next(self, residual: Array) -> Array:
        """Return the next change in the log weights."""
        if self.residuals and (
            len(residual) != len(last := self.residuals[-1]) or residual.var() > 4 * last.var()
        ):
            self.residuals, self.steps = [], []
        self.residuals, self.steps = [*self.residuals[-_MEMORY:], residual], self.steps[-_MEMORY:]
        step = _DAMPING * residual
        if self.steps:
            changes = np.diff(self.residuals, axis=0)
            mix = np.linalg.lstsq(changes @ changes.T, changes @ residual, rcond=1e-12)[0]
            step = step - mix @ (np.array(self.steps) + _DAMPING * changes)
        self.steps.append(step.clip(-2, 2))
        return self.steps[-1]


def _filter(
    contacts: Contacts, low: Array, high: Array, min_nnz: int, min_count: float, mad_max: float
) -> tuple[Array, Array]:
    """Return 1 for each bin that passes and 0 otherwise, and the share of its row not in blocks."""
    weights, n = 1.0 - contacts.mask.bins, len(low)
    coverage, nonzero = np.zeros(n), np.zeros(n)
    for block in contacts._pooled:
        kernels.add_products(*block, low, high, weights, coverage)
        present = (block.counts > 0).astype(np.float32)
        kernels.add_products(*block[:3], present, low, high, weights, nonzero)
    coverage *= weights
    seen = _share_seen(contacts, weights, coverage, low, high)
    weights *= (nonzero >= min_nnz) & (coverage >= min_count) & (seen >= _MIN_SHARE_SEEN)
    seen = np.maximum(seen, _MIN_SHARE_SEEN)
    if mad_max > 0 and coverage.any():
        values = pd.Series(np.where(coverage > 0, coverage / seen, np.nan))
        relative = values / values.groupby(chromosomes(contacts.bins).by_bin()[0]).transform(
            "median"
        )
        logs = np.log(relative.dropna())
        cutoff = np.exp(logs.median() - mad_max * (logs - logs.median()).abs().median())
        weights *= (relative >= cutoff).to_numpy()
    return weights, seen


def _share_seen(
    contacts: Contacts, valid: Array, coverage: Array, low: Array, high: Array
) -> Array:
    """Return the share of a typical row that is left, with blocks filled by the mean decay."""
    n, keys = len(valid), contacts.mask._keys
    if not len(keys) or not coverage.any():
        return np.ones(n)
    _, starts, stops = chromosomes(contacts.bins).by_bin()
    sums = np.zeros((n, 2))
    for block in contacts._pooled:
        kernels.add_diagonals(*block, starts, stops, valid, sums)
    covered = np.bincount(starts, coverage > 0, n)[starts] / (stops - starts)
    decay = sums[:, 0] / np.maximum((stops - np.arange(n)) * covered, 1)
    i, j = divmod(keys, n)
    kept = (j >= low[i]) & (j < np.minimum(high, stops)[i]) & (valid[i] * valid[j] > 0)
    i, j = i[kept], j[kept]
    lost = np.bincount(np.r_[i, j], np.tile(decay[starts[i] + j - i], 2), n)
    return np.clip(1 - lost / np.median((coverage + lost)[coverage > 0]), 0, 1)


def resolve_weights(contacts: Contacts, weights: Any) -> tuple[Array, Findings]:
    """Return multiplying weights, NaN where masked, from any form of a ``weights=`` argument."""
    stored = contacts._stored[0] if len(contacts._stored) == 1 else {}
    findings = Findings()
    if isinstance(weights, str) and weights == "auto":
        weights = "weight" if "weight" in stored else "balance"
    if isinstance(weights, str) and weights == "balance":
        weights = balance(contacts)
    if isinstance(weights, Balance):
        weights, findings = weights.weights, weights.findings
    elif isinstance(weights, str):
        if weights not in stored:
            raise InputError(
                f"There are no stored weights named '{weights}'; "
                + (f"the map has {listing(stored, 12)}." if stored else "use 'balance' or None.")
                + (" Stored weights serve one replicate." if len(contacts._stored) > 1 else "")
            )
        weights, noted = _stored_weights(contacts, weights)
        findings += noted
    n = len(contacts.bins)
    if isinstance(weights, pd.Series):
        weights = align(weights, contacts.bins.index, "weights")
    values = as_floats(np.ones(n) if weights is None else weights, "weights", allow_nan=True)
    if values.shape != (n,):
        raise InputError(f"weights must have a value for each of {n:,} bins, not {values.shape}.")
    reject(values < 0, values, "weights", "they cannot be negative; use NaN for a masked bin")
    return np.where((values > 0) & ~contacts.mask.bins, values, np.nan), findings


def replicate_weights(contacts: Contacts, weights: Any) -> tuple[Array, Findings]:
    """Resolve ``weights=`` for each replicate on its own. A bin masked in one is masked in all."""
    each = [resolve_weights(contacts._take([k]), weights) for k in range(len(contacts._maps))]
    values = np.array([values for values, _ in each])
    values[:, np.isnan(values).any(axis=0)] = np.nan
    return values, Findings(finding for _, findings in each for finding in findings)


def _stored_weights(contacts: Contacts, name: str) -> tuple[Array, list[Finding]]:
    """Apply a vector as its file or its name says, unless only the other way evens the rows."""
    values, declared = contacts._stored[0][name]
    values = np.where(np.isfinite(values) & (values > 0), values, np.nan)
    if np.isnan(values).all():
        raise InputError(f"The stored weights '{name}' are empty: use weights='balance'.")
    divide = name.upper().endswith(_DIVISIVE_NAMES) if declared is None else declared
    verbs, findings = ("multiply", "divide"), []
    spread = _unevenness(contacts, 1 / values if divide else values)
    if spread > _FLAT:
        other = _unevenness(contacts, values if divide else 1 / values)
        if other < spread / 2:
            divide, spread = not divide, other
            message = (
                f"The stored weights '{name}' would usually {verbs[not divide]}, but they even "
                f"out the rows only when they {verbs[divide]}; used them that way."
            )
            findings.append(notice("weights_inverted", message, "flipped", name=name))
        elif spread > other / 2:  # raw rows spread half as much as wrongly weighted ones
            message = (
                f"The stored weights '{name}' do not even out the rows, whose sums still vary by "
                f"{spread:.0%}. Use weights='balance'."
            )
            findings.append(notice("weights_uneven", message, doubtful=True, spread=spread))
    message = f"Used the stored weights '{name}', which {verbs[divide]} the counts."
    findings.append(notice("stored_weights", message, name=name, divisive=divide))
    return 1 / values if divide else values, findings


def _unevenness(contacts: Contacts, weights: Array) -> float:
    """Return the median absolute deviation of the log row sums, within chromosomes."""
    n = len(weights)
    sums = contacts._pooled.products(np.nan_to_num(weights), np.arange(n) + 2, np.full(n, n))
    logs = pd.Series(np.log(sums[sums > 0]))
    centres = logs.groupby(chromosomes(contacts.bins).by_bin()[0][sums > 0]).transform("median")
    return float((logs - centres).abs().median()) if len(logs) else 0.0
