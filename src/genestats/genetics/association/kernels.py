"""Products of packed calls with a narrow matrix, by table look-up.

A byte holds four calls, so its product with four rows of the matrix is one of 256. With those in a
table, a variant costs one addition for each byte, and is never unpacked. For a dozen columns that
is about four times faster than unpacking for BLAS.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from genestats.core.checks import Array
from genestats.core.jit import jit
from genestats.genetics.genotypes.kernels import LOW_BITS, ONE

LANES = 4
_BYTES = 8  # whose tables are in the cache together


@intrinsic
def _add_lanes(_: Any, out: Any, to: Any, table: Any, places: Any, shift: Any) -> Any:
    """Add four neighbouring numbers at each of `places` in a table to `out`, as vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def pointer(which: int, offset: Any) -> Any:
            data = context.make_array(signature.args[which])(
                context, builder, arguments[which]
            ).data
            return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())

        offsets = (builder.extract_value(arguments[3], at) for at in range(places.count))
        pointers = [pointer(2, builder.add(offset, arguments[4])) for offset in offsets]
        terms = [builder.load(each, align=8, typ=vector) for each in pointers]
        while len(terms) > 1:
            terms = [*terms[2:], builder.fadd(terms[0], terms[1])]
        target = pointer(0, arguments[1])
        builder.store(
            builder.fadd(builder.load(target, align=8, typ=vector), terms[0]), target, align=8
        )

    return types.void(out, to, table, places, shift), generate


@jit
def add_products(
    start: int, stop: int, packed: Array, matrix: Array, values: Array, out: Array
) -> None:
    """Add to `out` each variant's sum over samples of its call's value times a row of `matrix`.

    `values` has a row for each of the four codes. `matrix` has a row for every packed call, and a
    multiple of `LANES` columns.
    """
    width = matrix.shape[1]
    halves, table = np.empty((2, 16, width)), np.empty((_BYTES, 256, width))
    for first in range(0, packed.shape[1], _BYTES):
        for byte in range(_BYTES):
            for half in range(2):
                a, b = (
                    matrix[4 * (first + byte) + 2 * half],
                    matrix[4 * (first + byte) + 2 * half + 1],
                )
                for codes in range(16):
                    for k in range(width):
                        halves[half, codes, k] = (
                            values[codes & 3, k] * a[k] + values[codes >> 2, k] * b[k]
                        )
            for codes in range(256):
                to = (byte * 256 + codes) * width
                pair = ((codes & 15) * width, (16 + (codes >> 4)) * width)
                for k in range(width):
                    table[byte, codes, k] = 0.0
                for k in range(0, width, LANES):
                    _add_lanes(table, to + k, halves, pair, k)
        for variant in range(start, stop):
            places = (
                width * np.int64(packed[variant, first]),
                width * (256 + np.int64(packed[variant, first + 1])),
                width * (512 + np.int64(packed[variant, first + 2])),
                width * (768 + np.int64(packed[variant, first + 3])),
                width * (1024 + np.int64(packed[variant, first + 4])),
                width * (1280 + np.int64(packed[variant, first + 5])),
                width * (1536 + np.int64(packed[variant, first + 6])),
                width * (1792 + np.int64(packed[variant, first + 7])),
            )
            for k in range(0, width, LANES):
                _add_lanes(out, variant * width + k, table, places, k)


@jit
def missing_samples(words: Array, out: Array) -> None:
    """List the samples of the missing calls, variant after variant."""
    found = 0
    for variant in range(len(words)):
        for at in range(words.shape[1]):
            word = words[variant, at]
            missing, sample = word & LOW_BITS & ~(word >> ONE), 32 * at
            while missing:
                if missing & ONE:
                    out[found] = sample
                    found += 1
                missing, sample = missing >> np.uint64(2), sample + 1
