"""Reading tables of variants, such as an export of ClinGen's Evidence Repository."""

from collections.abc import Mapping

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.errors import InputError
from genestats.io import read_table
from genestats.io.roles import Role, binds, name_words
from genestats.io.table import Table

_CODES = ["applied_evidence_codes_met", "met_codes", "met", "evidence_codes", "criteria"]


def _holds_met_codes(values: pd.Series) -> bool:
    if not {"not", "unmet"}.isdisjoint(name_words(values.name)):
        return False
    pattern = r"(?i)\W*(?:PVS|PS|PM|PP|BA|BS|BP)[ _-]?\d"
    return bool(values.head(200).astype(str).str.match(pattern).mean() > 0.5)


_ROLES = (
    Role("codes", "text", _CODES, content=_holds_met_codes, missing=True),
    Role("variant_id", "text", ["variation", "variant", "hgvs"], required=False, missing=True),
    Role("gene", "text", ["hgnc_gene_symbol", "gene_symbol"], required=False, missing=True),
    Role("assertion", "text", ["clinical_significance"], required=False, missing=True),
    Role("retracted", "flag", required=False, missing=True),
)


@public
@binds(*_ROLES)
def read_evidence_repository(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> Table:
    """Read an Evidence Repository export, or any table with a column of met codes.

    That column becomes ``codes``. Where the table has them, ``variant_id``, ``gene``,
    ``assertion`` (the class on record) and ``retracted`` are bound too, and
    ``columns={role: name}`` settles any of the five. All rows and other columns are kept.

    Returns
    -------
    Table
        Every row of the input, with the roles bound.
    """
    table = read_table(source)
    bound = table.bind(*_ROLES, columns=columns)
    if not len(bound.frame):
        raise InputError(f"{table.source} has a header but no variants.")
    return bound
