"""Slow, dense, obvious versions of the kernels."""

import numpy as np
import pandas as pd

from genestats import hic


def contacts_of(matrices, sizes=None, **annotations):
    """Make a map from dense symmetric matrices by replicate, through a sparse long table."""
    matrices = matrices if isinstance(matrices, dict) else {"only": matrices}
    sizes = sizes or [len(next(iter(matrices.values())))]
    start = np.concatenate([np.arange(size) for size in sizes]) * 10_000
    chrom = np.repeat([f"chr{k + 1}" for k in range(len(sizes))], sizes)
    bins = pd.DataFrame({"chrom": chrom, "start": start, "end": start + 10_000, **annotations})
    tables = []
    for name, matrix in matrices.items():
        i, j = np.nonzero(np.triu(matrix))
        tables.append(pd.DataFrame({"bin1": i, "bin2": j, "sample": name, "count": matrix[i, j]}))
    return hic.read_contacts(pd.concat(tables), bins=bins)


def random_matrix(n, seed, depth=60):
    rng = np.random.default_rng(seed)
    bias, distance = rng.lognormal(0, 0.3, n), np.abs(np.subtract.outer(range(n), range(n)))
    upper = np.triu(rng.poisson(np.outer(bias, bias) * (depth / (distance + 1) + 0.5)))
    return upper + np.triu(upper, 1).T


def balance(matrix, ignore_diags):
    n = len(matrix)
    matrix = matrix * (np.abs(np.subtract.outer(range(n), range(n))) >= ignore_diags)
    weights = np.ones(n)
    for _ in range(2000):
        weights = np.sqrt(weights / (matrix @ weights))
    return weights


def balanced(matrix, weights, hidden=None):
    values = matrix * np.outer(weights, weights)
    return values if hidden is None else np.where(hidden, np.nan, values)


def decay(values):
    diagonals = [np.diag(values, d) for d in range(len(values))]
    return np.array(
        [
            np.nanmean(x) if d > 1 and np.isfinite(x).any() else np.nan
            for d, x in enumerate(diagonals)
        ]
    )


def local_factor(values, i, j, kernel, inner, outer):
    curve, above, below = decay(values), 0.0, 0.0
    for a in range(-outer, outer + 1):
        for b in range(-outer, outer + 1):
            inside = {
                "donut": a != 0 and b != 0,
                "vertical": abs(b) <= 1,
                "horizontal": abs(a) <= 1,
                "lowleft": a > 0 > b,
            }[kernel] and max(abs(a), abs(b)) > inner
            row, column = i + a, j + b
            on_map = row >= 0 and row + 2 <= column < len(values)
            if inside and on_map and np.isfinite(values[row, column]):
                above, below = above + values[row, column], below + curve[column - row]
    return above / below


def best_rectangle(scores):
    n, best = len(scores), 0.0
    runs = [(a, b) for a in range(n) for b in range(a, n)]
    for a, b in runs:
        for c, d in runs:
            inside = np.zeros((n, n), bool)
            inside[a : b + 1, c : d + 1] = True
            best = max(best, scores[np.triu(inside | inside.T, 1)].sum())
    return best
