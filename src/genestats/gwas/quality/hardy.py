"""The exact test of Hardy-Weinberg proportions."""

from typing import Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import Array, as_counts
from genestats.core.errors import InputError
from genestats.core.jit import in_threads, jit, kernel_array


@public
def hardy_weinberg(counts: Any, *, mid_p: bool = False) -> Array:
    """Test rows of three counts: one homozygote, the heterozygote, and the other homozygote.

    Returns
    -------
    ndarray
        The chance of all tables no likelier than each row; with `mid_p`, less half its own.

    References
    ----------
    Wigginton, Cutler and Abecasis (2005). American Journal of Human Genetics 76, 887.

    Examples
    --------
    >>> hardy_weinberg([[419, 434, 104], [50, 0, 50]]).round(4)
    array([0.6126, 0.    ])
    """
    table = np.atleast_2d(as_counts(counts, "counts"))
    if table.ndim != 2 or table.shape[1] != 3:
        raise InputError(f"counts needs three columns, not the shape {table.shape}.")
    out = np.empty(len(table))
    in_threads(_exact, len(out), kernel_array(table), bool(mid_p), out, grain=1024)
    return out


@jit
def _exact(start: int, stop: int, counts: Array, mid_p: bool, out: Array) -> None:
    """Walk both ways from the observed table, whose weight is 1, until the rest adds nothing."""
    for row in range(start, stop):
        total = tail = ties = 1.0
        for step in (2, -2):
            a, het, b, weight = counts[row, 0], counts[row, 1], counts[row, 2], 1.0
            while 1e-17 < weight < 1e300:
                if step > 0:
                    weight *= 4 * a * b / ((het + 1) * (het + 2))
                else:
                    weight *= het * (het - 1) / (4 * (a + 1) * (b + 1))
                a, het, b = a - step / 2, het + step, b - step / 2
                total += weight
                if weight < 1 + 1e-9:
                    tail += weight
                    ties += weight * (weight > 1 - 1e-9)
        out[row] = (tail - mid_p * ties / 2) / total
