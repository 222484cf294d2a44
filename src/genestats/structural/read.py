"""Tag-marker dosages, in any of the usual layouts."""

from collections.abc import Iterable, Mapping

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_unique, counted, listing
from genestats.core.errors import ColumnError
from genestats.core.findings import notice
from genestats.genetics.genotypes.data import as_dosages
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds, name_key
from genestats.io.table import require_rows
from genestats.structural.data import Tags

SAMPLE_NAMES = ["sample", "id", "iid", "subject_id", "participant_id", "individual_id", "person_id"]
MARKER_NAMES = ["marker", "variant_id", "variant", "snp", "snp_id", "rsid", "tag", "tag_id"]
TAG_ROLES = (
    Role("sample_id", "text", SAMPLE_NAMES, required=False),
    Role("marker_id", "text", MARKER_NAMES, required=False),
    Role("dosage", "number", ["dose", "ds", "genotype", "value"], required=False, missing=True),
)


@public
@binds(*TAG_ROLES)
def read_tags(
    source: PathLike | pd.DataFrame | Table,
    *,
    markers: Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
) -> Tags:
    """Read a table with a row per sample, a row per marker, or a row for each pair.

    The roles are ``sample_id``, ``marker_id`` and, in the long layout, ``dosage``. `markers` picks
    and spells the markers to keep. Without it, columns that hold no number are left out.

    Returns
    -------
    Tags
        The dosages, samples by markers.

    Examples
    --------
    >>> long = pd.DataFrame({"sample": ["a", "a"], "marker": ["m1", "m2"], "dosage": [0.1, 2]})
    >>> read_tags(long).dosage.to_dict("index")
    {'a': {'m1': 0.1, 'm2': 2.0}}
    """
    table = read_table(source).bind(*TAG_ROLES, columns=columns)
    frame, findings = table.frame, table.findings
    keys = [key for key in ("sample_id", "marker_id") if key in frame]
    if not keys or (len(keys) == 2 and "dosage" not in frame):
        raise ColumnError(
            f"{table.source} needs a column of sample ids, one of marker ids, or both with a "
            f"dosage; it has {listing(frame.columns, 8)}. Name one with --column sample_id=NAME."
        )
    require_rows(table)
    spelling = None if markers is None else {name_key(name): name for name in markers}
    check_unique(frame.set_index(keys).index, f"{table.source}: the rows' ids")
    if len(keys) == 2:
        dosage = frame.pivot(index="sample_id", columns="marker_id", values="dosage")
    else:
        others = [name for name in frame.columns if name not in keys]
        if spelling is not None and keys == ["sample_id"]:
            numeric = [name for name in others if name_key(name) in spelling]
        else:
            numeric = [name for name in others if _holds_numbers(table, name)]
            if skipped := [name for name in others if name not in numeric]:
                message = f"{table.source}: left out {listing(skipped)}, without numbers."
                findings += [notice("text_columns", message, "dropped", columns=skipped)]
        dosage = pd.DataFrame({name: table.numbers(name) for name in numeric}, frame.index)
        dosage = dosage.set_axis(pd.Index(frame[keys[0]]))
        dosage = dosage if keys == ["sample_id"] else dosage.T
    if spelling is not None:
        dosage = dosage.loc[:, [name_key(name) in spelling for name in dosage.columns]]
        dosage = dosage.rename(columns=lambda name: spelling[name_key(name)])
        if absent := [name for name in spelling.values() if name not in dosage.columns]:
            message = f"{table.source} lacks {counted(len(absent), 'marker')}: {listing(absent)}."
            findings += [notice("absent_markers", message, doubtful=True, n=len(absent))]
    if dosage.empty:
        raise ColumnError(f"{table.source} has no dosages of the markers wanted: check their ids.")
    as_dosages(dosage, table.source)
    dosage = dosage.astype(float).rename_axis(index="sample_id", columns="marker_id")
    return Tags(dosage=dosage, findings=findings)


def _holds_numbers(table: Table, column: str) -> bool:
    values = table.frame[column]
    if pd.api.types.is_numeric_dtype(values):
        return bool(values.notna().any())
    return bool(table.text(column).str.fullmatch(r"[-+]?\d*[.,]?\d+").any())
