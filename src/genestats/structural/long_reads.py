"""Quality control of structural-variant calls from long reads or linked molecules."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import listing
from genestats.core.errors import ColumnError
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds
from genestats.io.table import require_rows
from genestats.stats.thresholds.gates import Flow, Gate, find_failures

_METRICS = [
    (
        Gate("segmental_dup_overlap", "false", "in a segmental duplication"),
        "flag",
        ["segdup", "seg_dup", "segmental_dup", "segmental_duplication", "sd_overlap"],
    ),
    (
        Gate("mapq", "high", "poorly mapped", fallback=20),
        "number",
        ["mapq_median", "mean_mapq", "mapping_quality", "map_quality", "mq"],
    ),
    (
        Gate("low_complexity", "low", "in low-complexity sequence"),
        "number",
        ["local_complexity", "lowcomplexity", "complexity", "lcr_score", "repeat_score"],
    ),
    (
        Gate("homology_bp", "low", "long junction homology"),
        "number",
        ["homology", "microhomology", "homlen", "hom_len"],
    ),
    (
        Gate("split_molecules", "high", "too few split molecules", fallback=3),
        "number",
        ["split_molecule_count", "split_molecule", "split_reads", "split_read", "split", "support"],
    ),
    (
        Gate("molecule_count", "high", "too few molecules", fallback=3),
        "number",
        ["n_molecules", "num_molecules", "molecules", "mol_count"],
    ),
    (Gate("alignment_entropy", "low", "ambiguous alignments"), "number", ["entropy"]),
    (Gate("pair_balance", "high", "unbalanced breakpoints"), "number", ["balance"]),
]
ROLES = {
    gate.column: Role(gate.column, kind, synonyms, missing=True)  # type: ignore[arg-type]
    for gate, kind, synonyms in _METRICS
}


@public
def long_read_gates(columns: Iterable[str]) -> list[Gate]:
    """Return the usual gate for each of these columns that is a known metric.

    High is good for ``mapq``, ``split_molecules``, ``molecule_count`` and ``pair_balance``. Low is
    good for ``low_complexity``, ``homology_bp`` and ``alignment_entropy``, and
    ``segmental_dup_overlap`` must be 0. Without a gap, a call needs a mapping quality of 20 (one
    misplacement in 100) and 3 molecules.

    Returns
    -------
    list of Gate
        The gates, in the order in which they apply.

    Examples
    --------
    >>> [gate.keep for gate in long_read_gates(["homology_bp", "mapq", "age"])]
    ['high', 'low']
    """
    present = set(columns)
    return [gate for gate, _, _ in _METRICS if gate.column in present]


@public
@binds(*ROLES.values())
def find_unreliable_calls(
    calls: PathLike | pd.DataFrame | Table,
    *,
    columns: Mapping[str, str] | None = None,
    thresholds: Iterable[str] = (),
    alpha: float = 1e-4,
) -> Flow:
    """Gate a table of calls on whichever metrics of `long_read_gates` it has, under any usual name.

    `columns` names a metric's column outright; the other options are those of `find_failures`.

    Returns
    -------
    Flow
        Which calls pass, why the others fail, and the count at each gate.

    Examples
    --------
    >>> calls = pd.DataFrame({"MAPQ": [60, 5, 58], "split_reads": [12, 9, 1]})
    >>> find_unreliable_calls(calls).reason.tolist()
    ['', 'poorly mapped', 'too few split molecules']
    """
    roles = [replace(role, required=False) for role in ROLES.values()]
    table = read_table(calls).bind(*roles, columns=columns)
    if not (gates := long_read_gates(table.frame.columns)):
        raise ColumnError(
            f"{table.source} has none of the metrics {listing(ROLES, 10)}. "
            "Name one with --column mapq=NAME, or columns={'mapq': 'NAME'}."
        )
    require_rows(table)
    frame = table.frame.set_axis(calls.index) if isinstance(calls, pd.DataFrame) else table.frame
    flow = find_failures(frame, gates, thresholds=thresholds, alpha=alpha)
    return replace(flow, findings=table.findings + flow.findings)
