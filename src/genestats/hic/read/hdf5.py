"""A quicker read of cooler's integer columns, which are mostly zero bytes.

HDF5's shuffle filter stores a chunk's lowest bytes first and its highest last. Bin ids and counts
fill one to three of their four or eight bytes, so inflation can stop early. The stream's Adler-32
checksum says when: it must equal that of the bytes so far followed by zeros.
"""

import zlib
from typing import Any

import numpy as np

from genestats.core.checks import Array
from genestats.hic.data import kernels

_SHUFFLE_THEN_DEFLATE = [2, 1]
_PLANES = 3
_ADLER_MODULUS = 65521


def read_column(dataset: Any, start: int, stop: int, dtype: Any) -> Array:
    """Return ``dataset[start:stop]``: as `dtype` if the values are small whole numbers."""
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(k)[0] for k in range(properties.get_nfilters())]
    if filters != _SHUFFLE_THEN_DEFLATE or dataset.dtype.str not in ("<i4", "<i8", "<u4", "<u8"):
        return dataset[start:stop]
    size, width, read = dataset.chunks[0], dataset.dtype.itemsize, dataset.id.read_direct_chunk
    offsets = range(start - start % size, stop, size)
    planes = np.zeros((len(offsets), _PLANES, size), np.uint8)
    target, data = planes.reshape(-1).data, b""
    try:
        for k, offset in enumerate(offsets):
            skipped_filters, packed = read((offset,))
            data = b"" if skipped_filters else _low_bytes(packed, size, width, len(data) or size)
            if not data:
                return dataset[start:stop]
            target[k * _PLANES * size : k * _PLANES * size + len(data)] = data
    except (zlib.error, RuntimeError, OSError):  # HDF5 fills in, or reports, such a chunk
        return dataset[start:stop]
    values = np.empty((len(offsets), size), dtype)
    kernels.join_planes(planes, values)
    return values.reshape(-1)[start % size :][: stop - start]


def _low_bytes(packed: bytes, size: int, width: int, guess: int) -> bytes:
    """Inflate `guess` bytes, and more planes until the rest is zero; nothing if that is too far."""
    stream, checksum = zlib.decompressobj(-zlib.MAX_WBITS), int.from_bytes(packed[-4:], "big")
    data = stream.decompress(packed[2:], guess)
    for length in range(guess, _PLANES * size + 1, size):
        if length > guess:
            data += stream.decompress(stream.unconsumed_tail, size)
        high, low = divmod(zlib.adler32(data), 1 << 16)
        high = (high + low * (size * width - length)) % _ADLER_MODULUS
        if (high << 16 | low) == checksum and len(data) == length:
            return data
    return b""
