"""Platform annotation, and the mapping of probes to genes."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Findings
from genestats.core.results import Result
from genestats.expression.read import geo_text
from genestats.expression.read.soft import Entity, read_entities
from genestats.io import Role, Table, read_table
from genestats.io.cells import is_parquet
from genestats.io.roles import find_column
from genestats.io.text import encoding_findings, first_lines, is_zip

_PROBE = Role("probe", "text", ["id", "id_ref", "probe_id", "probe_set_id"], missing=True)
_SYMBOL_COLUMNS = ("gene_symbol", "symbol", "hgnc_symbol", "ilmn_gene", "gene_assignment")
_SYMBOL = Role("symbol", "text", ["gene", "gene_name", "orf", "identifier"], missing=True)


class Platform(Result):
    """The annotation of an array.

    Attributes
    ----------
    symbols
        Each probe's gene symbols as written, or NaN.
    frame
        The whole table, with the columns of probes and symbols named ``probe`` and ``symbol``.
    name
        The accession, where the file gives one.
    """

    symbols: pd.Series
    frame: pd.DataFrame
    name: str | None = None


@public
def read_platform(
    source: PathLike | pd.DataFrame | Table,
    *,
    platform: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Platform:
    """Read a GEO ``.annot`` file, the platform in a SOFT file, or a table of probes and symbols.

    `platform` picks one from a SOFT file with several. The roles for `columns` are ``probe`` and
    ``symbol``. A probe with several rows gets the symbols of them all.

    Returns
    -------
    Platform
        The gene symbols of each probe.

    Examples
    --------
    >>> read_platform(pd.DataFrame({"ID": ["1_at"], "Gene Symbol": ["DDR1"]})).symbols.to_dict()
    {'1_at': 'DDR1'}
    """
    if isinstance(source, pd.DataFrame | Table) or not _is_soft(source):
        table, name = read_table(source), platform
    else:
        table, name = _soft_table(source, platform)
    best = next(filter(None, (find_column(table.frame, name) for name in _SYMBOL_COLUMNS)), None)
    chosen = {**({"symbol": best} if best else {}), **(columns or {})}
    table = table.bind(_PROBE, _SYMBOL, columns=chosen)
    frame = table.frame.dropna(subset="probe")
    symbols = frame.set_index("probe")["symbol"].replace("---", None).astype(object)
    if not symbols.index.is_unique:
        joined = symbols.dropna().groupby(level=0).agg(" /// ".join)
        symbols = joined.reindex(symbols.index.unique())
    if symbols.isna().all():
        raise FileFormatError(
            f"{table.source} has no gene symbols: name their column with --column symbol=NAME, "
            "or columns={'symbol': 'NAME'}."
        )
    return Platform(symbols=symbols, frame=frame, name=name, findings=table.findings)


def _is_soft(path: PathLike) -> bool:
    if is_zip(path) or is_parquet(path):
        return False
    start = first_lines(path)[: 1 << 14]
    return bool(re.search(r'^"?(\^[a-z]+|![a-z]+_table_begin)', start, re.I | re.M))


def _soft_table(path: PathLike, platform: str | None) -> tuple[Table, str | None]:
    source = Path(path).name
    found: dict[str | None, Entity] = {}
    for entity in read_entities(path):
        if entity.kind == "sample" and found:
            break
        if entity.kind in ("platform", "annotation", "dataset", "") and len(entity.table) > 1:
            own = entity.name if entity.kind == "platform" else None
            found[entity.fields.get("platform", [own])[0]] = entity
    if not found:
        raise FileFormatError(f"{source} has no platform table: download the platform's own file.")
    if len(found) > 1 and platform not in found:
        raise InputError(f"{source} annotates {listing(found)}: pick one with platform=.")
    name = platform if platform in found else next(iter(found))
    if platform and name and platform != name:
        raise InputError(f"{source} annotates {name}, not {platform}: use that platform's file.")
    header, *lines = found[name].table
    names, seen = [], Counter[str]()
    for column in geo_text.split_header(header):
        seen[column] += 1
        names.append(column if seen[column] == 1 else f"{column}_{seen[column]}")
    blanks = [""] * len(names)
    rows = [(geo_text.split_cells(line) + blanks)[: len(names)] for line in lines]
    frame = pd.DataFrame([row for row in rows if row != names], columns=names, dtype=object)
    findings = Findings(encoding_findings(source, found[name].encoding))
    return Table(frame=frame.where(frame != ""), source=source, findings=findings), name
