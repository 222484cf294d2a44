"""Solve estimating equations together, so that a chain of fits gets one sandwich."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats
from genestats.core.errors import EstimationError, InputError
from genestats.core.results import Estimate

Equations = Callable[[Array], Array]
_MOST_STEPS = 100


class StackedFit(Estimate[pd.Series]):
    """The solution of estimating equations.

    Attributes
    ----------
    covariance
        Of the estimates: the sandwich, unless the method says otherwise.
    """

    covariance: pd.DataFrame

    def _part(self, terms: Sequence[Any] | pd.Index, **fields: Any) -> "StackedFit":
        """Keep some terms."""
        kept = {name: getattr(self, name)[terms] for name in ("estimate", "se", "pvalue")}
        return replace(self, covariance=self.covariance.loc[terms, terms], **kept, **fields)


@public
def solve_equations(equations: Equations, start: Any, *, clusters: Any = None) -> StackedFit:
    """Find the parameters at which each column of ``equations(parameters)`` sums to zero.

    Stack the equations of every step (calibrate, weight, fit), and the sandwich carries each
    step's uncertainty into the last.

    Parameters
    ----------
    equations
        From an array of parameters to observations x parameters. It must be smooth.
    start
        The first guess; a Series or a dict names the parameters.
    clusters
        A label for each observation, where they are dependent.

    Returns
    -------
    StackedFit
        The estimates and their sandwich covariance.

    References
    ----------
    Stefanski and Boos (2002). The American Statistician 56, 29.

    Examples
    --------
    >>> y = np.array([1.0, 2.0, 6.0, 7.0])
    >>> fit = solve_equations(lambda t: np.c_[y - t[0], (y - t[0]) ** 2 - t[1]], {"m": 0, "v": 1})
    >>> fit.estimate.round(6).to_dict()
    {'m': 4.0, 'v': 6.5}
    """
    names = pd.Series(start).index
    theta, slopes = find_root(equations, as_floats(pd.Series(start), "start"))
    influence = np.linalg.solve(slopes, equations(theta).T).T
    if clusters is not None:
        if len(clusters) != len(influence):
            raise InputError(f"clusters needs a label for each of {len(influence):,} observations.")
        influence = pd.DataFrame(influence).groupby(np.asarray(clusters)).sum().to_numpy()
    return stacked(theta, influence.T @ influence, names, method="stacked estimating equations")


def carried(scores: Array, information: Array, sensitivity: Array) -> Array:
    """Return each row's influence on later estimates, through one fitted step of a chain.

    This is the sandwich a block at a time, for a chain that knows its derivatives. `scores` is rows
    by the step's parameters, and `sensitivity` is those parameters by the later estimates.
    """
    scale = 1 / np.sqrt(np.maximum(np.diag(information), 1e-300))
    inverse = np.linalg.pinv(information * scale[:, None] * scale, rcond=1e-12, hermitian=True)
    return scores @ (scale[:, None] * (inverse @ (scale[:, None] * sensitivity)))


def stacked(theta: Array, covariance: Array, names: Any, **fields: Any) -> StackedFit:
    """Label estimates and their covariance."""
    return StackedFit(
        estimate=pd.Series(theta, names),
        se=pd.Series(np.sqrt(np.abs(np.diag(covariance))), names),
        covariance=pd.DataFrame(covariance, names, names),
        **fields,
    )


def find_root(equations: Equations, theta: Array) -> tuple[Array, Array]:
    """Return the root by damped Newton steps, and the derivatives of the sums there."""
    if np.shape(first := equations(theta))[1:] != theta.shape or not np.isfinite(first).all():
        raise InputError(f"equations must give finite numbers, observations x {len(theta)}.")
    widths = 1e-5 * np.maximum(np.abs(theta), 0.01)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            values, steps = equations(theta), np.diag(widths)
            slopes = np.array(
                [(equations(theta + h) - equations(theta - h)).sum(axis=0) for h in steps]
            ).T / (2 * widths)
            try:
                inverse = np.linalg.inv(slopes)
            except np.linalg.LinAlgError:
                break
            step = -inverse @ values.sum(axis=0)
            se = np.sqrt(np.square(values @ inverse.T).sum(axis=0)) + 1e-6 * np.abs(theta) + 1e-12
            if (distance := np.abs(step / se).max()) < 1e-7:
                return theta + step, slopes
            widths = np.minimum(1e-3 * se, 1e-4 * np.maximum(np.abs(theta), 1))
            for size in 0.5 ** np.arange(30):
                if (
                    np.abs(inverse @ equations(theta + size * step).sum(axis=0) / se).max()
                    < distance
                ):
                    break
            theta = theta + size * step
    raise EstimationError(
        "The equations have no solution that the data determine: check for a term that separates "
        "the outcomes or that others explain, or begin nearer the answer."
    )


def maximum_likelihood(
    loglik: Callable[[Array], float], scores: Equations, start: Array, names: Any, robust: bool
) -> StackedFit:
    """Climb a likelihood, then solve its scores. Unless `robust`, use the observed information."""
    from scipy.optimize import minimize

    scale = 1 / np.maximum(np.sqrt(np.square(scores(start)).sum(axis=0)), 1e-6)

    def loss(z: Array) -> tuple[float, Array]:
        return -loglik(start + z * scale), -scores(start + z * scale).sum(axis=0) * scale

    with np.errstate(all="ignore"):
        near = start + scale * minimize(loss, 0 * start, jac=True, method="BFGS").x
    theta, slopes = find_root(scores, near)
    influence = np.linalg.solve(slopes, scores(theta).T)
    return stacked(theta, influence @ influence.T if robust else np.linalg.inv(-slopes), names)
