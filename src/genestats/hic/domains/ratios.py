"""One region's observed over expected, held sparse."""

from collections.abc import Iterator

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import kernel_array
from genestats.hic.data.contacts import Contacts
from genestats.hic.data.pixels import Block
from genestats.hic.domains import kernels


def ratio_blocks(
    contacts: Contacts, weights: Array, curve: Array, start: int, stop: int, narrow: bool = False
) -> Iterator[Block]:
    """Yield the region's rows, numbered from its start, over `curve`; 0 where that is unknown."""
    inverse = np.divide(1, curve, out=np.zeros(len(curve)), where=curve > 0)
    own, pixels = kernel_array(np.nan_to_num(weights[start:stop])), contacts._pooled
    for k in np.flatnonzero((pixels.edges[:-1] < stop) & (pixels.edges[1:] > start)):
        rows = pixels.block(int(k)).between(start, stop)
        if len(rows.columns) and rows.columns.max() >= stop:
            rows = rows.where(rows.columns < stop)
        columns = rows.columns - np.int32(start) if start else rows.columns
        rows = rows._replace(first=int(rows.first - start), columns=columns)
        values = np.empty(len(columns))
        kernels.divide_by_curve(*rows, own, inverse, values)
        yield rows._replace(counts=values.astype(np.float32) if narrow else values)


def masked_pixels(contacts: Contacts, weights: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Return the region's masked pixels between valid bins, numbered from its start."""
    i, j = divmod(contacts.mask._keys, len(weights))
    kept = (i >= start) & (j < stop) & ~np.isnan(weights[i] * weights[j])
    return i[kept] - start, j[kept] - start
