"""Whether the instruments identify each exposure's effect, and how strongly."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, counted, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import Finding, notice
from genestats.mr.data import MRData, exposure_index

WEAK_F = 10.0

_COLLINEAR = 1e-7
_MAX_ITERATIONS = 200


@public
def conditional_f(data: MRData) -> pd.Series:
    """Return each exposure's instrument strength, given the other exposures.

    Exposure k's effects are regressed on the others' by generalised least squares. The residual
    at variant j has standard deviation d_j, worked out from `se_x`, `exposure_correlation` and
    the current coefficients, and the residuals are correlated by LD. Coefficients and d are
    updated in turn to a fixed point. F is the residual sum of squares there, over p - K + 1
    (Sanderson, Spiller and Bowden 2021, with LD). With one exposure it is z' R^-1 z / p.

    Under 10, `ivw` is biased by roughly 1 / F of its size or more.

    Returns
    -------
    Series
        The F statistic, by exposure.

    References
    ----------
    Sanderson, Spiller and Bowden (2021). Statistics in Medicine 40, 5434.

    Examples
    --------
    >>> data = MRData(beta_x=[0.2, 0.1], se_x=[0.02, 0.02], beta_y=[0, 0], se_y=[0.1, 0.1])
    >>> conditional_f(data).round(1).item()
    62.5
    """
    if "conditional_f" not in data._cache:
        check_count(data, len(data))
        beta, se = data.beta_x, data.se_x

        def grams(contrasts: Array) -> Array:
            spread = contrast_sd(se, data.exposure_correlation, contrasts)
            white = data._whiten((beta[:, None, :] / spread[:, :, None]).reshape(len(beta), -1))
            white = white.reshape(len(beta), len(contrasts), -1).transpose(1, 0, 2)
            return white.transpose(0, 2, 1) @ white

        check_collinearity(data, beta / se.mean(axis=1, keepdims=True))
        data._cache["conditional_f"] = iterated_f(grams, len(data), len(data.exposures))
    return pd.Series(
        data._cache["conditional_f"].copy(),
        exposure_index(tuple(data.exposures)).view(),
        name="conditional_f",
    )


def contrast_sd(se: Array, correlation: Array, contrasts: Array) -> Array:
    """Return, variants by contrasts, the standard deviation of each sum of a variant's effects."""
    terms = se[:, None, :] * contrasts
    return np.sqrt(np.sum((terms @ correlation) * terms, axis=2))


def iterated_f(grams: Callable[[Array], Array], n_moments: int, k: int) -> Array:
    """Iterate weighted least squares for each exposure; ``grams`` weights by each contrast."""
    contrasts, q = np.eye(k), np.full(k, np.inf)
    for _ in range(_MAX_ITERATIONS):
        inverse = np.linalg.inv(grams(contrasts))[np.arange(k), np.arange(k)]
        before, q = q, 1 / np.diag(inverse)
        contrasts = inverse * q[:, None]
        if k == 1 or np.allclose(q, before, rtol=1e-8, atol=0):
            break
    return q / (n_moments - k + 1)


def check_count(data: MRData, n: int, extra: int = 0, method: str = "") -> None:
    """Refuse fewer instruments than there are things to estimate."""
    k = len(data.exposures)
    if n < k:
        raise EstimationError(
            f"There are more exposures ({k}) than instruments ({n}): "
            "add variants or drop an exposure."
        )
    if n < k + extra:
        raise EstimationError(
            f"{method} needs at least {k + extra} variants for {counted(k, 'exposure')}, "
            f"not {n}: use ivw."
        )


def check_collinearity(data: MRData, design: Array) -> None:
    """Refuse a design whose columns, the exposures and perhaps an intercept, are collinear."""
    names = np.array([*data.exposures, "the intercept"])[: design.shape[1]]
    norms = np.linalg.norm(design, axis=0)
    if not norms.all():
        raise EstimationError(f"No variant has any effect on {listing(names[norms == 0])}.")
    if len(norms) == 1:
        return
    _, sizes, directions = np.linalg.svd(design / norms, full_matrices=False)
    if sizes[-1] < _COLLINEAR * sizes[0]:
        involved = listing(names[np.abs(directions[-1]) > 1e-3], 10)
        raise EstimationError(
            f"The variants' effects on {involved} are collinear, so their direct effects cannot "
            "be told apart: drop one, or add variants that separate them."
        )


def weakness_findings(f: pd.Series, advice: str) -> list[Finding]:
    """Warn about the exposures with a conditional F under 10."""
    weak = {str(name): value for name, value in f.items() if value < WEAK_F}
    if not weak:
        return []
    values = ", ".join(f"{value:.1f} for {name}" for name, value in weak.items())
    message = f"The instruments are weak: the conditional F is {values}. {advice}"
    return [notice("weak_instruments", message, doubtful=True, conditional_f=weak)]


def dominant_findings(data: MRData, gone: pd.Index, how: str) -> list[Finding]:
    """Warn if an exposure's lead variant is among those set aside, and it carries the analysis."""
    squares, findings = (data.beta_x / data.se_x) ** 2, []
    for at, name in enumerate(data.exposures):
        lead = int(squares[:, at].argmax())
        if data.variants.index[lead] not in gone:
            continue
        total = np.sum(data._whiten(data.beta_x[:, at] / data.se_x[:, at]) ** 2)
        if (share := squares[lead, at] / total) > 0.25:
            message = (
                f"'{data.variants.index[lead]}', which has {share:.0%} of the strength of the "
                f"instruments of {name}, {how}. The estimate now rests on the weaker ones, which "
                "may be the invalid ones: compare it with that variant's own Wald ratio."
            )
            variant = data.variants.index[lead]
            findings.append(
                notice("dominant_instrument_removed", message, doubtful=True, variant=variant)
            )
    return findings
