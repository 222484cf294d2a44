"""The search for high-scoring rectangles in a symmetric matrix of scores."""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit


@jit
def _box(table: Array, top: int, bottom: int, left: int, right: int) -> float:
    upper = table[top, right + 1] - table[top, left]
    return table[bottom + 1, right + 1] - table[bottom + 1, left] - upper


@jit
def _total(table: Array, edges: Array) -> float:
    """Sum a rectangle from the summed-area table, counting a pixel and its mirror image once."""
    low, high = max(edges[0], edges[2]), min(edges[1], edges[3])
    twice = _box(table, low, high, low, high) / 2 if low <= high else 0.0
    return _box(table, edges[0], edges[1], edges[2], edges[3]) - twice


@jit
def _climb(table: Array, edges: Array) -> float:
    """Move one edge at a time to its best place. Among equal totals the smaller rectangle wins."""
    n, best = len(table) - 1, _total(table, edges)
    for _ in range(20):
        moved = False
        for side in range(4):
            chosen, inward = edges[side], 1 - 2 * (side % 2)
            low, high = (0, edges[side + 1]) if inward > 0 else (edges[side - 1], n - 1)
            for place in range(low, high + 1):
                edges[side] = place
                total = _total(table, edges)
                if total > best + 1e-6 or (total > best - 1e-6 and (place - chosen) * inward > 0):
                    best, chosen, moved = total, place, True
            edges[side] = chosen
        if not moved:
            break
    return best


@jit
def best_rectangles(
    table: Array, heights: Array, floor: float, totals: Array, edges: Array
) -> None:
    """For each top row, find the best run of columns by Kadane's rule, and refine it.

    `totals` starts at zero, and stays so where no rectangle passes `floor`.
    """
    n = len(table) - 1
    for top in range(n):
        best = floor
        for height in heights:
            bottom, running, left = top + height - 1, 0.0, 0
            if bottom >= n:
                break
            for column in range(n):
                if running <= 0:
                    running, left = 0.0, column
                gain = _box(table, top, bottom, column, column)
                running += gain / 2 if top <= column <= bottom else gain
                if running > best:
                    best = running
                    edges[top, 0], edges[top, 1] = top, bottom
                    edges[top, 2], edges[top, 3] = left, column
        if best > floor:
            totals[top] = _climb(table, edges[top])


def summed_area(values: Array) -> Array:
    """Return the sums above and to the left of each corner."""
    table = np.zeros((len(values) + 1, len(values) + 1))
    table[1:, 1:] = values.cumsum(0).cumsum(1)
    return table
