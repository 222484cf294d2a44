"""LD between neighbours along a chromosome: pruning, and LD scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, as_floats, as_fractions, as_positive, listing
from genestats.core.errors import InputError
from genestats.core.jit import jit
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    GenotypeSource,
    as_cohort,
    centimorgans_of,
    chromosomes_of,
    read_block,
)
from genestats.genetics.regions import Region
from genestats.gwas.data import COMMON, LDScores
from genestats.gwas.relationships import NOT_AUTOSOMES, standardised
from genestats.io import read_table

_TILE = 256
_SITE_NAMES = {"chr", "chrom", "bp", "position_bp", "snp", "variant_id", "cm"}


@public
def prune(genotypes: GenotypeSource, *, r2: float = 0.2, window_kb: float = 500) -> GenotypeFile:
    """Of each pair within a window whose r squared is above `r2`, leave out the rarer variant.

    One chromosome is held at a time, at two bits a call.

    Returns
    -------
    GenotypeFile
        The same genotypes without those variants, and without the ones that do not vary.

    References
    ----------
    Chang et al. (2015). GigaScience 4, 7.
    """
    file, limit, dropped = as_cohort(genotypes), float(as_fractions(r2, "r2")), []
    window = 1000 * float(as_positive(window_kb, "window_kb"))
    for block in _chromosomes(file):
        places, maf = block.variants["position_bp"].to_numpy(), block.maf
        found = [
            np.add(np.nonzero(near & (squares > limit)), [[rows.start], [columns.start]])
            for rows, columns, squares, near in _neighbours(block, places, window, np.float32)
        ]
        first, second = np.hstack(found)
        order, gone = np.lexsort((second, first)), block.sum_squares < 1e-12
        edges = np.searchsorted(first[order], np.arange(len(block) + 1))
        _choose(edges, second[order], np.searchsorted(places, places + window, "right"), maf, gone)
        dropped += block.variants["variant_id"][gone].tolist()
    return file.without(dropped)


@public
def ld_scores(
    genotypes: GenotypeSource,
    *,
    window_cm: float = 1.0,
    window_kb: float | None = None,
    annotations: Any = None,
) -> LDScores:
    """Add up each autosomal variant's unbiased r squared with those in a window, itself included.

    Parameters
    ----------
    window_cm, window_kb
        The map of a PLINK fileset is used, unless `window_kb` is given.
    annotations
        A table or LDSC's ``.annot`` file: variant_id or SNP, and a column for each category.

    Returns
    -------
    LDScores
        For `ld_score_regression`.

    References
    ----------
    Bulik-Sullivan et al. (2015). Nature Genetics 47, 291.
    """
    file, centimorgans = as_cohort(genotypes), None
    window = 1000 * float(as_positive(window_kb, "window_kb")) if window_kb is not None else None
    if window is None:
        window, centimorgans = float(as_positive(window_cm, "window_cm")), centimorgans_of(file)
        if centimorgans is None:
            raise InputError("The genotypes have no genetic map: give window_kb, such as 1000.")
    marks = None if annotations is None else _read_annotations(annotations)
    names, parts, common = ["all"] if marks is None else list(marks.columns), [], []
    for block in _chromosomes(file):
        block = block.take(
            (block.sum_squares > 1e-12) & ~block.variants["chrom"].isin(NOT_AUTOSOMES).to_numpy()
        )
        if not len(block):
            continue
        ids, places = block.variants["variant_id"], block.variants["position_bp"].to_numpy()
        if centimorgans is not None:
            places = centimorgans[block.variants.index]
            if (np.diff(places) < -window / 10).any():
                raise InputError("The genetic map runs against the positions: give window_kb.")
        own = np.ones((len(block), 1)) if marks is None else marks.reindex(ids).to_numpy()
        if np.isnan(own).any():
            raise InputError(f"The annotations lack {listing(ids[np.isnan(own).any(axis=1)])}.")
        sums = own.copy()
        places = np.maximum.accumulate(places)
        for rows, columns, squares, near in _neighbours(block, places, window, np.float64):
            unbiased = np.where(near, squares - (1 - squares) / (block.n_samples - 2), 0)
            sums[rows] += unbiased @ own[columns]
            sums[columns] += unbiased.T @ own[rows]
        parts.append(pd.DataFrame(sums, pd.Index(ids), names))
        common.append(own[block.maf > COMMON])
    if not parts:
        raise InputError("The genotypes have no autosomal variant that varies.")
    own = np.vstack(common)
    return LDScores(
        scores=pd.concat(parts),
        n_variants=pd.Series(own.sum(axis=0), names),
        overlap=pd.DataFrame(own.T @ own, names, names),
    )


@jit
def _choose(edges: Array, partners: Array, ends: Array, maf: Array, gone: Array) -> None:
    """Slide the window. In each round, every variant in it meets its next partner in LD."""
    pending = edges[:-1].copy()
    for start in range(len(gone)):
        again = start == 0 or not gone[start]
        while again:
            again = False
            for a in range(start, ends[start]):
                while (
                    not gone[a] and pending[a] < edges[a + 1] and partners[pending[a]] < ends[start]
                ):
                    b = partners[pending[a]]
                    pending[a] += 1
                    if not gone[b]:
                        gone[a if maf[a] < maf[b] - 1e-12 else b] = again = True
                        break


def _read_annotations(source: Any) -> pd.DataFrame:
    frame = read_table(source).frame
    ids = [c for c in frame if str(c).lower() in ("snp", "variant_id")]
    frame = frame.set_index(ids[0]) if ids else frame
    frame = frame.loc[~frame.index.duplicated(), [str(c).lower() not in _SITE_NAMES for c in frame]]
    return pd.DataFrame(as_floats(frame, "annotations"), frame.index, frame.columns)


def _chromosomes(file: GenotypeFile) -> Iterator[Block]:
    for chrom in chromosomes_of(file):
        if len(block := read_block(file, Region(chrom, -np.inf, np.inf))):
            yield block.take(np.argsort(block.variants["position_bp"].to_numpy(), kind="stable"))


def _neighbours(
    block: Block, places: Array, window: float, dtype: Any
) -> Iterator[tuple[slice, slice, Array, Array]]:
    """Yield tiles: rows, columns, r squared, and which pairs are in order and within the window."""
    tiles, held = spans(len(block), _TILE), {}
    for at, rows in enumerate(tiles):
        for later, columns in enumerate(tiles[at:], at):
            if places[columns.start] - places[rows.stop - 1] > window:
                break
            if later not in held:
                held[later] = standardised(block.take(columns), dtype, "observed")
            near = places[columns] - places[rows, None] <= window
            r = held[at] @ held[later].T / block.n_samples
            yield rows, columns, r * r, np.triu(near, 1) if later == at else near
        del held[at]
