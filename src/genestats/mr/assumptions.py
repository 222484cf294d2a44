"""What the data show about how the instruments were got, whichever estimator follows."""

from typing import Any

import numpy as np

from genestats.core.checks import Array, counted
from genestats.core.findings import Finding, notice
from genestats.mr.data import MRData

NEIGHBOURS_BP = 500_000
_SAME_SIZE = 0.002


def design_findings(data: MRData) -> list[Finding]:
    """Warn of neighbours taken as independent, and of selection in the outcome's sample."""
    findings = []
    if n := count_neighbours(data):
        message = (
            f"{counted(n, 'instrument')} lie within {NEIGHBOURS_BP // 1000} kb of another, and "
            "there is no LD, so one signal may count many times. Pass ld= to harmonise, clump them "
            "with genetics.clump, or use mr.fit, which keeps the lead of each locus."
        )
        findings.append(notice("neighbours_without_ld", message, doubtful=True, n=n))
    if "winners_curse" in data.findings and (
        data.overlap.any() or same_size(data.n_x[0], data.n_y[0])
    ):
        message = (
            "The instruments only just passed their threshold, in a sample that seems to include "
            "the outcome's people. That biases every estimator towards the confounded association, "
            "and neither correct_winners_curse nor adjust_for_overlap removes it. Choose them in a "
            "separate sample, with select_instruments(screening=...)."
        )
        findings.append(notice("selected_in_outcome_sample", message, doubtful=True))
    return findings


def same_size(n_x: Any, n_y: Any) -> bool:
    """Say whether an exposure's sample is as large as the outcome's, as when they are one."""
    return bool(np.any(np.abs(n_x - n_y) <= _SAME_SIZE * n_y))


def count_neighbours(data: MRData) -> int:
    """Count the instruments that have a neighbour, where nothing says that they are independent."""
    if data.ld is not None or "position_bp" not in data.variants or "clumped" in data.findings:
        return 0
    return int(has_neighbour(*places_of(data)).sum())


def places_of(data: MRData) -> tuple[Array, Array]:
    """Return the chromosomes and the positions."""
    variants = data.variants
    chroms = variants["chrom"].to_numpy(str) if "chrom" in variants else np.zeros(len(data))
    return chroms, variants["position_bp"].to_numpy(float, na_value=np.nan)


def has_neighbour(chroms: Array, positions: Array) -> Array:
    """Mark the variants that lie near another."""
    order, near = np.lexsort([positions, chroms]), np.zeros(len(chroms), bool)
    close = (np.diff(positions[order]) <= NEIGHBOURS_BP) & (chroms[order][1:] == chroms[order][:-1])
    near[order[1:][close]] = near[order[:-1][close]] = True
    return near
