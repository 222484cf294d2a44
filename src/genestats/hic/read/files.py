"""Cooler and Juicer files."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.checks import Array, listing
from genestats.core.errors import FileFormatError, GenestatsError, InputError
from genestats.core.extras import require
from genestats.core.findings import Finding, notice
from genestats.hic.data import kernels
from genestats.hic.data.contacts import StoredWeights
from genestats.hic.data.pixels import Block, Pixels, block_edges
from genestats.hic.data.regions import chromosomes

HDF5_MAGIC, JUICER_MAGIC = b"\x89HDF", b"HIC\0"
_JUICER_BLOCK_ROWS = 1024
_BYTES_PER_PIXEL = 8


@dataclass(frozen=True)
class MapFile:
    """One map with its bins."""

    bins: pd.DataFrame
    pixels: Pixels
    stored: StoredWeights
    findings: list[Finding] = field(default_factory=list)


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except GenestatsError:
        raise
    except (OSError, LookupError, ValueError, RuntimeError, TypeError, MemoryError) as error:
        raise FileFormatError(
            f"{path} is damaged, or is not a {kind} file ({error}): download or write it again."
        ) from None


def _choose_resolution(path: Path, held: list[int], wanted: int | None) -> int:
    if wanted in held or (wanted is None and len(held) == 1):
        return wanted or held[0]
    problem = "holds several maps" if wanted is None else f"has no map at {wanted:,} bp"
    raise InputError(
        f"{path} {problem}; its resolutions are {listing(sorted(held), 30)}. "
        "Choose one with resolution= or --resolution."
    )


def read_cooler(path: Path, group: str, resolution: int | None, budget_bytes: float) -> MapFile:
    """Read a .cool, or one resolution of an .mcool."""
    cooler = require("cooler", f"Reading {path.name}")
    with _reading(path, "cooler"), require("h5py", "Reading a cooler").File(path, "r") as file:
        if group not in file or not {"resolutions", "pixels"} & set(file[group]):
            held = listing(cooler.fileops.list_coolers(str(path)), 30) or "none"
            raise InputError(f"{path} has no map at '{group}'; its maps are {held}.")
        if "resolutions" in file[group]:
            sizes = [int(name) for name in file[group]["resolutions"]]
            group = f"{group.rstrip('/')}/resolutions/{_choose_resolution(path, sizes, resolution)}"
        root, opened = file[group], cooler.Cooler(file[group])
        if resolution is not None and opened.binsize is not None:
            _choose_resolution(path, [int(opened.binsize)], resolution)
        table = opened.bins()[:]
        stored = {
            name: (column.to_numpy(float), _flag(root["bins"][name].attrs.get("divisive_weights")))
            for name, column in table.items()
            if column.dtype.kind == "f"
        }
        indptr = root["indexes/bin1_offset"][:].astype(np.int64)
        complete = len(indptr) == len(table) + 1 and indptr[-1] == len(root["pixels/count"])
        if not complete or indptr[0] or (np.diff(indptr) < 0).any():
            raise ValueError("its index does not match its pixels")
        square = opened.storage_mode == "square"
    bins = table[["chrom", "start", "end"]].astype({"chrom": object, "start": int, "end": int})
    edges, findings = block_edges(indptr), []
    load = partial(_cooler_block, path.resolve(), group, indptr, edges)
    if square:
        _check_symmetric(path, Pixels(edges, partial(load, None), streamed=True))
        message = f"{path.name} stores both triangles, which agree; kept the upper one."
        findings.append(notice("both_triangles", message, "dropped"))
    streamed = indptr[-1] * _BYTES_PER_PIXEL / (1 + square) > budget_bytes
    pixels = Pixels(edges, partial(load, square), streamed=bool(streamed))
    return MapFile(bins, pixels if streamed else pixels.hold(budget_bytes), stored, findings)


def _flag(value: Any) -> bool | None:
    return None if value is None else bool(value)


def _cooler_block(
    path: Path, group: str, indptr: Array, edges: Array, square: bool | None, k: int
) -> Block:
    """Read block k: its upper triangle, or all that is stored if `square` is None."""
    own = indptr[edges[k] : edges[k + 1] + 1]
    with _reading(path, "cooler"), require("h5py", "Reading a cooler").File(path, "r") as file:
        pixels, span = file[group]["pixels"], (int(own[0]), int(own[-1]))
        block = Block.of(
            edges[k],
            own - own[0],
            pixels["bin2_id"][slice(*span)],
            pixels["count"][slice(*span)],
        )
        if square is None:
            return block
        block = block.where(block.columns >= block.row_ids()) if square else block
        if not kernels.is_upper_triangle(*block[:3], len(indptr) - 1):
            raise ValueError("its pixels are not a sorted upper triangle")
    if len(block.counts) and not 0 <= block.counts.min() <= block.counts.max() < np.inf:
        raise InputError(f"{path} has negative or missing values: read a map of raw counts.")
    return block


def _check_symmetric(path: Path, stored: Pixels) -> None:
    """Compare ``u' A v`` with ``v' A u`` for two fixed random vectors."""
    u, v = np.random.default_rng(0).random((2, stored.n_bins))
    forward = backward = 0.0
    for block in stored:
        i, j = block.row_ids(), block.columns.clip(0, stored.n_bins - 1)
        forward += block.counts @ (u[i] * v[j])
        backward += block.counts @ (v[i] * u[j])
    if not abs(forward - backward) <= 1e-11 * abs(forward):
        raise InputError(
            f"{path} stores both triangles, and they differ. A contact map is symmetric: "
            "add the two up, or keep one, and save it again."
        )


def read_juicer(path: Path, resolution: int | None, budget_bytes: float) -> MapFile:
    """Read one resolution of a .hic. Its normalisation vectors all divide."""
    hictkpy = require("hictkpy", f"Reading {path.name}")
    with _reading(path, ".hic"):
        sizes = [int(size) for size in hictkpy.MultiResFile(str(path)).resolutions()]
        size = _choose_resolution(path, sizes, resolution)
        file = hictkpy.File(str(path), size)
        stored = {name: (file.weights(name), True) for name in file.avail_normalizations()}
        lengths = file.chromosomes()
    bins = pd.concat(
        [
            pd.DataFrame({"chrom": name, "start": start, "end": np.minimum(start + size, length)})
            for name, length in lengths.items()
            for start in [np.arange(0, length, size)]
        ],
        ignore_index=True,
    ).astype({"chrom": object})
    whole = chromosomes(bins)
    cuts = [range(a, b, _JUICER_BLOCK_ROWS) for a, b in zip(whole.starts, whole.stops, strict=True)]
    edges = np.concatenate([*cuts, [len(bins)]])
    load = partial(_juicer_block, path.resolve(), size, whole.starts, edges)
    return MapFile(bins, Pixels(edges, load, streamed=False).hold(budget_bytes), stored)


def _juicer_block(path: Path, size: int, starts: Array, edges: Array, k: int) -> Block:
    low, high, code = edges[k], edges[k + 1], np.searchsorted(starts, edges[k], "right") - 1
    with _reading(path, ".hic"):
        file = require("hictkpy", "Reading a .hic").File(str(path), size)
        (name, length), *later = list(file.chromosomes().items())[code:]
        start = (low - starts[code]) * size
        rows = f"{name}\t{start}\t{min((high - starts[code]) * size, length)}"
        partners = [f"{name}\t{start}\t{length}", *(f"{other}\t0\t{end}" for other, end in later)]
        parts = [
            file.fetch(rows, columns, count_type="float64", query_type="BED").to_coo()
            for columns in partners
        ]
        upper = sparse.hstack([sparse.coo_array((high - low, low)), *parts])
        if upper.shape[1] != edges[-1] or not np.isfinite(upper.data).all():
            raise ValueError("its pixels do not match its bins")
    return Block.from_sparse(low, upper)
