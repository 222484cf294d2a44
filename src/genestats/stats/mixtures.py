"""The weights of a mixture whose components are known.

Both functions take likelihoods, observations by components.
"""

import numpy as np

from genestats.core.checks import Array


def best_weights(likelihood: Array) -> Array:
    """Return the maximum-likelihood weights, by Newton steps under the constraints (Wang 2007)."""
    from scipy.optimize import nnls

    n, k = likelihood.shape
    weights = np.full(k, 1 / k)
    for _ in range(100):
        ratios = likelihood / (likelihood @ weights)[:, None]
        if ratios.mean(axis=0).max() < 1 + 1e-7:
            break
        system = np.vstack([ratios, np.full(k, 10.0 * n)])
        target = nnls(system, np.r_[np.full(n, 2.0), 10.0 * n], maxiter=10_000)[0]
        trials = weights + 0.99 * 0.5 ** np.arange(12)[:, None] * (target / target.sum() - weights)
        weights = trials[np.log(likelihood @ trials.T).sum(axis=0).argmax()]
    return weights


def em_weights(likelihood: Array, steps: int) -> Array:
    """Return the weights after some EM steps from equal ones. Stopping early keeps them smooth."""
    n, k = likelihood.shape
    weights = np.full(k, 1 / k)
    for _ in range(steps):
        weights = np.maximum(weights * ((1 / (likelihood @ weights)) @ likelihood) / n, 1e-30)
    return weights
