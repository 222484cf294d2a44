"""Wider bins, pooled replicates and equal depth."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, check_integer
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.masks import EDGES, Mask
from genestats.hic.data.pixels import Block, Pixels, add_maps
from genestats.hic.data.regions import chromosomes


@public
def coarsen(contacts: Contacts, factor: int) -> Contacts:
    """Merge runs of `factor` bins, starting afresh on each chromosome, as cooler does.

    Returns
    -------
    Contacts
        With the same total, and no stored weights. A new bin is masked if any of its parts was.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> coarsen(simulate(52), 5).bins["end"].tolist()[-2:]
    [500000, 520000]
    """
    check_contacts(contacts)
    factor, old = check_integer(factor, "factor"), contacts.bins
    first = (np.arange(len(old)) - chromosomes(old).by_bin()[1]) % factor == 0
    new = first.cumsum() - 1
    rules = {"chrom": "first", "start": "first", "end": "last"}
    rules |= {"gc": "mean", "mappability": "mean", "sites": "sum"}
    bins = old.groupby(new).agg({name: rule for name, rule in rules.items() if name in old})
    maps = []
    for pixels in contacts._maps:
        edges = np.unique(np.r_[new[pixels.edges[:-1]], len(bins)])
        load = partial(_merged, pixels, new, edges)
        maps.append(Pixels(edges, load, streamed=pixels.streamed))
    blocks = new[contacts.mask.blocks[EDGES].to_numpy(np.int64)]
    return replace(
        contacts,
        bins=bins,
        resolution=contacts.resolution and contacts.resolution * factor,
        mask=Mask.of(len(bins), bins=new[contacts.mask.bins], blocks=blocks),
        _maps=tuple(maps),
        _stored=({},) * len(maps),
    )


@public
def pool(contacts: Contacts) -> Contacts:
    """Add up the replicates of each condition.

    Returns
    -------
    Contacts
        One map for each condition, under its name.
    """
    check_contacts(contacts)
    names = pd.Index(list(contacts._members), dtype=object, name="replicate")
    maps = [add_maps([contacts._maps[k] for k in own]) for own in contacts._members.values()]
    return replace(
        contacts,
        conditions=pd.Series(names, names, name="condition"),
        _maps=tuple(maps),
        _stored=({},) * len(maps),
    )


@public
def downsample(contacts: Contacts, total: int | None = None, *, rng: Seed = 0) -> Contacts:
    """Keep exactly `total` contacts of each replicate; by default as many as the shallowest has.

    Returns
    -------
    Contacts
        Drawn without replacement, with no stored weights.
    """
    check_contacts(contacts)
    contacts._require_counts("Downsampling")
    sizes = [[int(block.counts.sum(dtype=float)) for block in each] for each in contacts._maps]
    least = min(map(sum, sizes))
    total = least if total is None else check_integer(total, "total")
    if total > least:
        raise InputError(f"total is {total:,}, but the shallowest map has {least:,} contacts.")
    random, maps = np.random.default_rng(rng), []
    for pixels, own in zip(contacts._maps, sizes, strict=True):
        shares, seeds = _draw(np.array(own), total, random), random.integers(2**63, size=len(own))
        load = partial(_thinned, pixels, shares, seeds)
        maps.append(Pixels(pixels.edges, load, streamed=pixels.streamed))
    message = f"Downsampled each replicate to {total:,} contacts."
    return replace(
        contacts,
        findings=contacts.findings + [notice("downsampled", message, "dropped", total=total)],
        _maps=tuple(maps),
        _stored=({},) * len(maps),
    )


def _merged(pixels: Pixels, new: Array, edges: Array, k: int) -> Block:
    rows = pixels.rows(*np.searchsorted(new, edges[k : k + 2]))
    places = new[rows.row_ids()] - edges[k], new[rows.columns]
    shape = edges[k + 1] - edges[k], edges[-1]
    return Block.from_sparse(edges[k], sparse.coo_array((rows.counts.astype(float), places), shape))


def _thinned(pixels: Pixels, shares: Array, seeds: Array, k: int) -> Block:
    block = pixels.block(k)
    kept = _draw(block.counts.astype(np.int64), shares[k], np.random.default_rng(seeds[k]))
    return Block.of(block.first, block.indptr, block.columns, kept).where(kept > 0)


def _draw(counts: Array, total: int, random: Any) -> Array:
    """Thin by a coin for each contact, then put back or take out the few that it missed by.

    NumPy's own multivariate hypergeometric stops at a billion.
    """
    kept = random.binomial(counts, total / max(counts.sum(), 1))
    miss = int(total - kept.sum())
    among = counts - kept if miss > 0 else kept
    chosen = random.choice(among.sum(), abs(miss), replace=False)
    moved = np.bincount(np.searchsorted(among.cumsum(), chosen, "right"), minlength=len(counts))
    return kept + np.sign(miss) * moved
