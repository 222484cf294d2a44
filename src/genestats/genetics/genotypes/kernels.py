"""Hard calls at two bits each, coded as in a PLINK 1 file.

A row is a variant. The codes 0, 1, 2 and 3 stand for two copies, missing, one copy and none. A row
is filled up to whole 64-bit words with calls of no copies, which add to no count and no sum.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from genestats.core.checks import Array
from genestats.core.jit import jit

DOSAGE_OF_CODE = np.array([2, np.nan, 1, 0])
LOW_BITS = np.uint64(0x5555555555555555)
ONE = np.uint64(1)


@intrinsic
def ones(_: Any, word: Any) -> Any:
    """Count the set bits of a word, in one instruction."""
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])


@jit
def count_calls(words: Array, counts: Array) -> None:
    """Count each variant's calls of two copies, missing calls, and calls of one copy."""
    for variant in range(len(words)):
        two = missing = one = np.uint64(0)
        for word in words[variant]:
            low, high = word & LOW_BITS, (word >> ONE) & LOW_BITS
            two += ones(LOW_BITS & ~(low | high))
            missing += ones(low & ~high)
            one += ones(high & ~low)
        counts[variant, 0], counts[variant, 1], counts[variant, 2] = two, missing, one


@jit
def unpack(packed: Array, values: Array, out: Array) -> None:
    """Write each call's value, from a row of `values` with one for each code."""
    whole, pairs = out.shape[1] // 4, np.empty((16, 2), out.dtype)
    for variant in range(len(packed)):
        row, codes = out[variant], packed[variant]
        for half in range(16):
            pairs[half, 0], pairs[half, 1] = values[variant, half & 3], values[variant, half >> 2]
        for at in range(whole):
            low, high, first = np.uint64(codes[at] & 15), np.uint64(codes[at] >> 4), 4 * at
            a, b, c, d = pairs[low, 0], pairs[low, 1], pairs[high, 0], pairs[high, 1]
            row[first], row[first + 1], row[first + 2], row[first + 3] = a, b, c, d
        for sample in range(4 * whole, len(row)):
            row[sample] = values[variant, codes[whole] >> 2 * (sample & 3) & 3]


@jit
def pack(dosages: Array, packed: Array) -> bool:
    """Pack dosages, and say whether all were hard calls. It stops at the first that is not."""
    codes = np.full(4 * packed.shape[1], 3, np.uint8)
    for variant in range(len(dosages)):
        row, hard = dosages[variant], True
        for sample in range(len(row)):
            x = row[sample]
            hard &= (x == 0) | (x == 1) | (x == 2) | (x != x)
            codes[sample] = 3 * (x == 0) + 2 * (x == 1) + (x != x)
        if not hard:
            return False
        _join(codes, packed[variant])
    return True


@jit
def gather(packed: Array, samples: Array, out: Array) -> None:
    """Pack the calls of some samples, in the order given."""
    every = np.empty(packed.shape[1], np.uint32)  # a byte for each call
    codes, calls = np.full(4 * out.shape[1], 3, np.uint8), every.view(np.uint8)
    for variant in range(len(packed)):
        row = packed[variant]
        for at in range(len(row)):
            byte = np.uint32(row[at])
            every[at] = (byte | byte << 6 | byte << 12 | byte << 18) & 0x03030303
        for at in range(len(samples)):
            codes[at] = calls[samples[at]]
        _join(codes, out[variant])


@jit
def _join(codes: Array, out: Array) -> None:
    fours = codes.view(np.uint32)
    for at in range(len(out)):
        four = fours[at]
        out[at] = (four | four >> 6 | four >> 12 | four >> 18) & 255
