"""Donor-level expression and covariates, from files."""

from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_unique, listing
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.findings import notice
from genestats.eqtl.data import Pseudobulk
from genestats.genetics.chromosomes import CHROM
from genestats.io import Role, read_table

_BED_ROLES = (
    CHROM,
    Role("start", "count", ["chromStart"]),
    Role("end", "count", ["chromEnd"]),
    Role("gene", "id", ["gene_id", "phenotype_id", "pid", "name", "id"]),
    Role("strand", "text", required=False),
)
_ANNOTATIONS = {"chrom", "start", "end", "gene", "strand", "gid"}


@public
def read_expression(
    source: Any, *, depth: pd.Series | None = None
) -> tuple[Pseudobulk, pd.DataFrame]:
    """Read a phenotype BED of raw counts: chrom, start, end, gene, then a column per donor.

    Parameters
    ----------
    source
        A path or a DataFrame. The transcription start is ``start + 1``, or ``end`` where a
        ``strand`` column says "-".
    depth
        Total UMIs by donor. By default the column sums, which is right only if the file has all
        genes.

    Returns
    -------
    bulk, genes
        The counts, and the genes' positions for `scan_cis`.
    """
    table = read_table(source).bind(*_BED_ROLES)
    if not len(table.frame):
        raise FileFormatError(f"{table.source} has a header but no genes.")
    frame = table.frame.set_index("gene")
    donors = [column for column in frame.columns if column not in _ANNOTATIONS]
    if not donors:
        raise ColumnError(f"{table.source} has no donor columns after {listing(frame.columns)}.")
    counts = pd.DataFrame([table.numbers(d).to_numpy(float) for d in donors], donors, frame.index)
    findings = table.findings
    if depth is None:
        depth = counts.sum(axis=1)
        message = f"Took each donor's depth as its sum over the file's {len(frame):,} genes."
        findings += [notice("depth_from_sums", message, "inferred")]
    position = frame["start"] + 1
    if "strand" in frame:
        position = position.where(frame["strand"] != "-", frame["end"])
    genes = pd.DataFrame({"chrom": frame["chrom"], "position_bp": position})
    return Pseudobulk(counts=counts, depth=depth, findings=findings), genes


def read_covariates(source: Any, donors: pd.Index) -> pd.DataFrame:
    """Read covariates with a row per donor or, as tensorQTL has them, a column per donor."""
    table = read_table(source)
    frame = table.frame
    if frame.columns.isin(donors).sum() >= len(donors) / 2:
        cells = pd.DataFrame({name: table.numbers(name) for name in frame if name in donors})
        return cells.set_axis(check_unique(table.text(frame.columns[0]), "Covariate names")).T
    matches = {name: table.text(name).isin(donors).sum() for name in frame}
    column = max(matches, key=matches.__getitem__)
    if not matches[column]:
        raise ColumnError(
            f"No column of {table.source} holds donor ids like {listing(donors[:2])}."
        )
    others = [name for name in frame if name != column and name.upper() not in ("FID", "IID")]
    return frame[others].set_axis(check_unique(table.text(column), f"The donors of {table.source}"))
