"""Small pieces of linear algebra: residuals, standardised columns and bases."""

import numpy as np

from genestats.core.checks import Array


def residuals(values: Array, design: Array) -> Array:
    """Return what least squares on the design leaves of a vector, or of each column."""
    return values - design @ (np.linalg.pinv(design) @ values)


def standardise(values: Array) -> Array:
    """Give each column mean 0 and variance 1, with divisor n. A constant one becomes zeros."""
    centred = values - values.mean(axis=0)
    centred /= spread_of(centred)
    return centred


def spread_of(centred: Array) -> Array:
    """Return each centred column's root mean square, or infinity where there is none."""
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.where(spread > 1e-13 * spread.mean(), spread, np.inf)


def column_basis(matrix: Array) -> Array:
    """Return an orthonormal basis of the columns, whatever their rank and units."""
    lengths = np.linalg.norm(matrix, axis=0)
    vectors, values, _ = np.linalg.svd(matrix / np.where(lengths, lengths, 1), full_matrices=False)
    return vectors[:, values > 1e-10 * values[0]]
