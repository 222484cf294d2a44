"""The integral over one group's random intercept in a Poisson model."""

import math

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def log_marginals(
    totals: Array, log_means: Array, sigma: float, nodes: Array, weights: Array, out: Array
) -> None:
    """Write each group's log E[Poisson(total | mean * exp(sigma z))], less its saturated value.

    Gauss-Hermite nodes are centred on the mode of z and scaled by the curvature there.
    """
    for group in range(len(totals)):
        total = totals[group]
        scale = max(total, 1.0)
        gap = log_means[group] - math.log(scale)
        z = -gap * sigma * scale / (1 + sigma * sigma * scale)
        for _ in range(200):
            mean = scale * math.exp(gap + sigma * z)
            step = (sigma * (total - mean) - z) / (1 + sigma * sigma * mean)
            z += step / max(1.0, abs(sigma * step))
            if abs(step) < 1e-12:
                break
        width = 1 / math.sqrt(1 + sigma * sigma * scale * math.exp(gap + sigma * z))
        peak = total * (gap + sigma * z + 1) - scale * math.exp(gap + sigma * z) - z * z / 2
        integral = 0.0
        for k in range(len(nodes)):
            at = z + width * nodes[k]
            height = total * (gap + sigma * at + 1) - scale * math.exp(gap + sigma * at)
            integral += weights[k] * math.exp(height - at * at / 2 - peak + nodes[k] ** 2 / 2)
        out[group] = peak + math.log(integral * width)
