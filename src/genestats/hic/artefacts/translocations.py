"""Translocations: a sharp corner of raised contacts between two chromosomes."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_positive
from genestats.core.findings import Findings, notice
from genestats.core.results import Detection
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.regions import chromosomes

_MOST_CELLS = 1500
_SIDE = 3  # of each quadrant, in cells
_ALPHA = 0.01
_COLUMNS = ["condition", "chrom1", "position1", "chrom2", "position2", "fold", "step"]


class Translocations(Detection):
    """Likely translocations.

    Attributes
    ----------
    table
        A row for each: the condition, both breakpoints to within about `precision_bp`, the ``fold``
        of the contacts beside them over the expected, and their ``step`` across each breakpoint.
    """

    table: pd.DataFrame
    precision_bp: int

    def _flagged(self) -> pd.Index:
        return self.table.index


@public
def find_translocations(contacts: Contacts, *, min_step: float = 5.0) -> Translocations:
    """Find the strongest junction of each pair of chromosomes, in each condition.

    The genome is cut into at most 1,500 cells. At a junction, three by three cells have `min_step`
    times the expected contacts, and that many times those across either breakpoint, and most at the
    corner. Compartments and clustered centromeres are weaker or smoother. Counting noise gives a
    false alarm in under 1% of maps.

    A junction within four cells of a chromosome's end is not seen.

    Returns
    -------
    Translocations
        Their breakpoints and evidence.

    References
    ----------
    Harewood et al. (2017). Genome Biology 18, 125.
    """
    check_contacts(contacts)
    size = contacts._require_resolution("The search for translocations")
    step = float(as_positive(min_step, "min_step", ndim=0))
    whole, factor = chromosomes(contacts.bins), -(-len(contacts.bins) // _MOST_CELLS)
    codes, starts, _ = whole.by_bin()
    first = (np.arange(len(codes)) - starts) % factor == 0
    cell, chrom = first.cumsum() - 1, codes[first]
    middle = contacts.bins["start"].to_numpy()[first] + factor * size // 2
    own = {k: np.flatnonzero(chrom == k) for k in np.flatnonzero(np.bincount(chrom) > 2 * _SIDE)}
    rows = []
    for condition, places in contacts._members.items() if len(own) > 1 else ():
        counts = np.zeros((len(chrom), len(chrom)))
        for block in contacts._take(places)._pooled:
            np.add.at(
                counts.ravel(),
                cell[block.row_ids()] * len(chrom) + cell[block.columns],
                block.counts.astype(float),
            )
        counts = np.triu(counts, 1) + np.triu(counts, 1).T
        expected = _expected(counts, chrom)
        for a, b in ((a, b) for a in own for b in own if a < b):
            pair = np.ix_(own[a], own[b])
            if found := _junction(counts[pair], expected[pair], step, _ALPHA / counts.size):
                i, j, *evidence = found
                ends = whole.names[a], middle[own[a][i]], whole.names[b], middle[own[b][j]]
                rows.append((condition, *ends, *evidence))
    findings = Findings(
        notice(
            "translocation",
            f"{who} seems to join {a}:{x:,} to {b}:{y:,}, with {fold:.0f} times the expected "
            "contacts. Treat each side of a breakpoint as a region of its own.",
            doubtful=True,
        )
        for who, a, x, b, y, fold, _ in rows
    )
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return Translocations(table=table, precision_bp=2 * factor * size, findings=findings)


def _expected(counts: Array, chrom: Array) -> Array:
    """Multiply the cells' coverages, at the level that all but the highest trans cells have."""
    coverage = counts.sum(axis=1)
    coverage *= coverage > 0.2 * np.median(coverage)
    product = np.outer(coverage, coverage)
    between = (chrom[:, None] != chrom) & (product > 0)
    seen, due, level = counts[between], product[between], np.inf
    for _ in range(5):
        usual = seen <= 3 * level * due + 5
        level = seen[usual].sum() / max(due[usual].sum(), 1)
    return level * product


def _junction(
    counts: Array, expected: Array, least: float, alpha: float
) -> tuple[int, int, float, float] | None:
    """Compare the four quadrants around each cell, which itself holds the breakpoints."""
    far, counts = _SIDE + 1, counts * (expected > 0)

    def quadrants(values: Array) -> Array:
        squares = sliding_window_view(values, (_SIDE, _SIDE))
        ends = slice(None, -far), slice(far, None)
        return np.array([[squares[a, b] for b in ends] for a in ends]).reshape(2, 2, -1, _SIDE**2)

    seen, due = quadrants(counts), quadrants(expected)
    level = (seen.sum(axis=3) + 1) / (due.sum(axis=3) + 1)
    across = np.maximum(np.maximum(level[::-1], level[:, ::-1]), 1)
    raised = (seen > least * due).sum(axis=3) > _SIDE**2 / 2  # one bright cell is a mapping error
    ratios = (seen + 1) / (due + 1)
    corners = np.array([[_SIDE**2 - 1, _SIDE**2 - _SIDE], [_SIDE - 1, 0]])[..., None, None]
    nearest = np.take_along_axis(ratios, corners, axis=3)[..., 0]
    raised &= nearest > np.maximum(level, least * np.maximum(nearest[::-1], nearest[:, ::-1]))
    step = np.where(raised & (due > 0).all(axis=3), level / across, 0)
    best = np.unravel_index(step.argmax(), step.shape)
    chance = special.gammainc(max(seen[best].sum(), 1), 2 * across[best] * due[best].sum())
    if step[best] < least or chance > alpha:
        return None
    i, j = divmod(int(best[2]), counts.shape[1] - 2 * _SIDE)
    return i + _SIDE, j + _SIDE, float(level[best]), float(step[best])
