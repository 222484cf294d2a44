"""LD between haplotypes, from unphased hard calls."""

import math

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit
from genestats.genetics.genotypes.kernels import LOW_BITS, ONE, ones


@jit
def haplotype_r2(words: Array, n_samples: int, lead: int, others: Array, out: Array) -> None:
    """Write r squared between one variant and others, among the samples called at both."""
    padding = 32 * words.shape[1] - n_samples
    for at in range(len(others)):
        called = first = second = both = first_two = second_two = twos = np.uint64(0)
        two_one = one_two = np.uint64(0)
        for k in range(words.shape[1]):
            x, y = words[lead, k], words[others[at], k]
            known = LOW_BITS & ~(x & ~(x >> ONE)) & ~(y & ~(y >> ONE))
            x1, x2 = known & ~x & (x >> ONE), known & ~x & ~(x >> ONE)
            y1, y2 = known & ~y & (y >> ONE), known & ~y & ~(y >> ONE)
            called += ones(known)
            first, first_two = first + ones(x1), first_two + ones(x2)
            second, second_two = second + ones(y1), second_two + ones(y2)
            both, twos = both + ones(x1 & y1), twos + ones(x2 & y2)
            two_one, one_two = two_one + ones(x2 & y1), one_two + ones(x1 & y2)
        together = 2.0 * twos + two_one + one_two
        only_first = first + 2.0 * first_two - together - both
        only_second = second + 2.0 * second_two - together - both
        neither = 2.0 * (float(called) - padding - both) - together - only_first - only_second
        out[at] = _likeliest_r2(together, only_first, only_second, neither, float(both))


@jit
def _likeliest_r2(a: float, b: float, c: float, d: float, h: float) -> float:
    """Take the counts of the four haplotypes that are certain, and of double heterozygotes.

    If x of those are in coupling, the likelihood is stationary at the roots of a cubic (Hill 1974).
    """
    spread = (a + b + h) * (c + d + h) * (a + c + h) * (b + d + h)
    if spread == 0:
        return 0.0
    square, linear = (a + d - b - c - 3 * h) / 2, (a * d + (b + h) * (c + h) - h * (a + d)) / 2
    p = linear - square * square / 3
    q = 2 * square**3 / 27 - square * linear / 3 - h * a * d / 2
    gap, best, likeliest = q * q / 4 + p**3 / 27, 0.0, -np.inf
    for root in range(0 if h == 0 else 1 if gap > 0 else 3):
        if gap > 0:
            x = np.cbrt(-q / 2 + math.sqrt(gap)) + np.cbrt(-q / 2 - math.sqrt(gap))
        else:
            angle = math.acos(min(max(1.5 * q / p * math.sqrt(-3 / p), -1), 1)) if p < 0 else 0.0
            x = 2 * math.sqrt(max(-p, 0) / 3) * math.cos((angle - 2 * math.pi * root) / 3)
        x = min(max(x - square / 3, 0.0), h)
        value = h * math.log((a + x) * (d + x) + (b + h - x) * (c + h - x))
        for count, share in ((a, x), (d, x), (b, h - x), (c, h - x)):
            value += count * math.log(count + share) if count else 0.0
        if value > likeliest:
            best, likeliest = x, value
    return ((a + best) * (d + best) - (b + h - best) * (c + h - best)) ** 2 / spread
