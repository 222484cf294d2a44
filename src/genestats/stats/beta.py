"""Maximum likelihood for the beta distribution, cheap enough to sit inside a loop."""

import numpy as np
from scipy import special

from genestats.core.checks import Array


def fit_beta(values: Array) -> tuple[float, float]:
    """Return the two shapes, by Newton's method from the moment estimates."""
    values = np.clip(values, 1e-300, 1 - 1e-15)
    mean, logs = values.mean(), np.array([np.log(values).mean(), np.log1p(-values).mean()])
    size = max(mean * (1 - mean) / max(values.var(), 1e-12 * mean**2) - 1, 0.1)
    shapes = np.array([mean, 1 - mean]) * size
    for _ in range(100):
        gradient = logs - special.digamma(shapes) + special.digamma(shapes.sum())
        own, joint = special.zeta(2, shapes), special.zeta(2, shapes.sum())
        step = (gradient + (gradient / own).sum() / (1 / joint - (1 / own).sum())) / own
        shapes = np.maximum(shapes + step, shapes / 10)
        if not (np.abs(step) > 1e-10 * shapes).any():
            break
    return float(shapes[0]), float(shapes[1])
