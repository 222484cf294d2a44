"""The debiased IVW estimator."""

import numpy as np

from genestats.core.arguments import public
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.mr.data import MRData
from genestats.mr.estimators.results import MRFit, make_fit
from genestats.mr.estimators.strength import conditional_f
from genestats.mr.instruments import check_independent

_LEAST_CONDITION = 20


@public
def debiased_ivw(data: MRData, *, overdispersion: bool = True) -> MRFit:
    """Estimate one exposure's effect from many weak, independent variants.

    IVW's denominator is the squared exposure effects; this takes their sampling variance off it.

    Parameters
    ----------
    data
        One exposure. The variants need not be significant, and should not be chosen for that.
    overdispersion
        Allow for balanced pleiotropy, whose variance is returned as ``extra_variance``.

    Returns
    -------
    MRFit
        The effect, with the test of heterogeneity.

    References
    ----------
    Ye, Shao and Kang (2021). Annals of Statistics 49, 2079.
    """
    if len(data.exposures) > 1:
        raise InputError("The debiased IVW is for one exposure: use max_likelihood.")
    check_independent(data, "The debiased IVW")
    x, se_x, y, weights = data.beta_x[:, 0], data.se_x[:, 0], data.beta_y, data.se_y**-2
    if (information := weights @ (x**2 - se_x**2)) <= 0:
        raise EstimationError("The exposure effects are no larger than noise: use confidence_sets.")
    shared = data.overlap[0] * se_x * data.se_y
    estimate = weights @ (x * y - shared) / information
    squares, noise = (
        (y - estimate * x) ** 2,
        data.se_y**2 + (estimate * se_x) ** 2 - 2 * estimate * shared,
    )
    extra = max(weights @ (squares - noise) / weights.sum(), 0.0) * overdispersion
    variance = weights**2 @ (x**2 * (noise + extra) + (estimate * se_x**2 - shared) ** 2)
    f, findings = conditional_f(data), []
    if (condition := (np.mean((x / se_x) ** 2) - 1) * np.sqrt(len(x))) < _LEAST_CONDITION:
        message = (
            f"The instruments are too weak even for the debiased IVW: (F - 1) sqrt(p) is "
            f"{condition:.1f}, and should pass {_LEAST_CONDITION}. Use confidence_sets."
        )
        findings.append(notice("weak_instruments", message, doubtful=True, condition=condition))
    return make_fit(
        data,
        np.array([estimate]),
        np.full((1, 1), variance / information**2),
        (squares / noise).sum(),
        len(x) - 1,
        findings,
        method="debiased IVW",
        extra_variance=float(extra),
        conditional_f=f,
    )
