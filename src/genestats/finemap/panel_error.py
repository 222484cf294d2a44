"""Allowing for the sampling error of LD from a reference panel.

A signal of size z leaves z * r at a variant with the correlation r. A panel of m people knows r to
about 1 / sqrt(m), so taking the signal away leaves noise of variance z**2 / m, which passes for
further signals. Most of a region is not in LD with the signal at all, and there the panel's r is
only noise. So each r is shrunk under a prior that is fitted to the region, and what uncertainty is
left is added to the variance of the z-scores.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.findings import Finding, Findings, notice

_SPREADS = np.array([0, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64]) ** 2  # of the prior's components
# The panel's error, as a share of that of independent people. It is less if they are the study's.
_ERROR_SHARES = np.array([0.03, 0.12, 0.25, 0.5, 0.75, 1.0, 1.4])
_NEGLIGIBLE = 0.1
_FEWEST_VARIANTS = 30
_EM_STEPS = 15
_STRONG_Z = 12
_MARGIN = 1.4  # the errors have heavier tails than the normal; set by benchmarks/calibration


def explained(fitted: Array, size: float, residual: Array, n_samples: float) -> tuple[Array, Array]:
    """Return the z-scores that a signal explains, and the variance of their error.

    `fitted` is what it explains by the panel's LD, and `residual` the z-scores less other signals.
    """
    r = np.clip(fitted / size, -1, 1)
    error = (1 - r**2) / n_samples
    if size**2 / n_samples < _NEGLIGIBLE or len(r) < _FEWEST_VARIANTS:
        return fitted, size**2 * error
    share, weights = _fit_prior(r, residual / size, error, size**-2)
    total = _SPREADS[:, None] + share * error + 1e-12
    posterior = weights[:, None] * np.exp(-(r**2) / (2 * total)) / np.sqrt(total) + 1e-300
    posterior /= posterior.sum(axis=0)
    kept = _SPREADS[:, None] / total
    mean = (posterior * kept).sum(axis=0)
    variance = (posterior * (kept * share * error + (r * (kept - mean)) ** 2)).sum(axis=0)
    return fitted * mean, _MARGIN * size**2 * variance


def ld_findings(known: Findings, size: int | None, n: float | None, peak: float) -> list[Finding]:
    """Say how the error of the LD was treated, and warn where it cannot be allowed for."""
    if peak > _STRONG_Z and "ld_shrunk" in known:
        message = (
            f"The LD was shrunk, so it cannot take away all of a signal with z = {peak:.0f}, and "
            "the rest passes for further signals. Use the panel's own LD."
        )
        return [notice("shrunk_ld_with_strong_signal", message, doubtful=True, z=peak)]
    if size is not None and size == n:
        message = f"Took the {size:,} people of the LD for the study's own."
        return [notice("ld_in_sample", message, "inferred", n_samples=size)]
    if size is not None:
        message = f"Allowed for the error of LD from {size:,} people."
        return [notice("ld_panel_error", message, "adjusted", n_samples=size)]
    if peak <= _STRONG_Z:
        return []
    message = (
        f"The largest z is {peak:.0f}, and the LD does not say how many people it is from. A "
        "panel's error then makes false signals: give that number to read_ld, as n_samples= "
        "(--ld-samples)."
    )
    return [notice("ld_panel_size_unknown", message, doubtful=True, z=peak)]


def _fit_prior(panel: Array, study: Array, error: Array, noise: float) -> tuple[float, Array]:
    """Fit the panel's share of error and the prior's weights, from two estimates of each r."""
    spread = _SPREADS[:, None]
    of_panel = spread + _ERROR_SHARES[:, None, None] * error + 1e-12
    left = noise + spread - spread**2 / of_panel
    misfit = panel**2 / of_panel + (study - panel * spread / of_panel) ** 2 / left
    density = np.exp(-np.minimum(misfit, 40) / 2) / np.sqrt(of_panel * left)
    weights = np.full(density.shape[:2], 1 / len(_SPREADS))
    for _ in range(_EM_STEPS):
        mixture = weights[:, None] @ density
        weights = weights * (density @ (1 / mixture).transpose(0, 2, 1))[..., 0] / len(panel)
    best = np.log(mixture).sum(axis=(1, 2)).argmax()
    return float(_ERROR_SHARES[best]), weights[best]
