"""MAGeCK's guide test (Li et al. 2014): a normal with a fitted mean-variance curve."""

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.core.errors import EstimationError

_SMALLEST_CONVERTED = np.exp(-24)
"""MAGeCK ranks a depleted guide by the normal quantile of its p-value, down to this p-value."""


def guide_test(control: Array, treatment: Array) -> dict[str, Array]:
    """Test each guide, from normalised counts of guides by replicates."""
    c, t = np.nanmedian(control, axis=1), np.nanmedian(treatment, axis=1)
    if not (c > 0).any() or not (t > 0).any():
        raise EstimationError("No guide has reads in most of the control, or treatment, samples.")
    c = np.maximum(c, c[c > 0].min())
    intercept, power = _variance_curve(
        control if control.shape[1] > 1 else np.hstack([control, treatment])
    )
    variance = c + 2**intercept * c**power
    sd = np.sqrt(variance)
    z, raised = (t - c) / sd, (np.maximum(t, t[t > 0].min()) - c) / sd
    below_zero = special.ndtr(-c / sd)
    lower = np.clip((special.ndtr(raised) - below_zero) / (1 - below_zero), 0, 1)
    converted = (z < 0) & (lower >= _SMALLEST_CONVERTED)
    return {
        "control_mean": c,
        "treatment_mean": t,
        "log2_fold_change": np.log2((t + 1) / (c + 1)),
        "variance": variance,
        "z": np.where(converted, special.ndtri(lower), z),
        "depletion_pvalue": lower,
        "enrichment_pvalue": np.minimum(special.ndtr(-raised) / (1 - below_zero), 1),
    }


def _variance_curve(counts: Array) -> tuple[float, float]:
    """Fit log2(variance - mean + 1) to log2(mean + 1), where both are taken about the median."""
    counts = counts[(~np.isnan(counts)).sum(axis=1) > 1]
    if len(counts) < 3:
        raise EstimationError("Too few guides have two counts to fit MAGeCK's variance curve.")
    m = np.nanmedian(counts, axis=1)
    v = np.nansum((counts - m[:, None]) ** 2, axis=1) / ((~np.isnan(counts)).sum(axis=1) - 1)
    spread = np.sqrt(((m - np.median(m)) ** 2).sum() / (len(m) - 1))
    kept = (v > m) & (m < np.median(m) + 4 * spread) & (m > 0)
    if len(np.unique(m[kept])) < 2:
        return 0.0, 1.0
    m, v = m[kept], v[kept]
    power, intercept = np.polyfit(np.log2(m + 1), np.log2(v - m + 1), 1, w=np.sqrt(m))
    return max(float(intercept), 0.0), max(float(power), 1.0)
