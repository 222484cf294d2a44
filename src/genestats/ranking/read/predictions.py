"""Files of ranked gene lists."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import listing
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.symbols import find_date_symbols, restore_date_symbols
from genestats.io import Role, Table, read_table
from genestats.io.cells import is_parquet
from genestats.io.roles import name_key
from genestats.io.text import first_lines, is_zip, read_text
from genestats.ranking.data import ONLY_RANKER, Predictions
from genestats.ranking.read.relevance import GENE_NAMES, SCREEN

_NOT_JSON = re.compile(r"^[ \t]*(#|//|```).*", re.MULTILINE)
_LIST_NAMES = ("genes", "predicted_genes", "predicted", "ranked_genes", "resolved", "raw")
_RANKER = Role("ranker", "text", ["model", "model_name", "method"], required=False)
_SCREEN = Role("screen", "text", SCREEN.synonyms)
_GENE = Role("gene", "text", [*GENE_NAMES, *_LIST_NAMES], missing=True)
_ORDER = (
    Role("rank", "number", ["position", "order"], required=False),
    Role("score", "number", required=False),
)


@public
def read_predictions(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> Predictions:
    """Read ranked lists from JSON Lines, JSON or a table.

    A JSON record has ``screen``, ``genes`` and perhaps ``ranker`` (or ``model``). One JSON object
    may also be ``{screen: genes}`` or ``{ranker: {screen: genes}}``. A table has ``screen``,
    ``gene`` and perhaps ``ranker``: either a row for each list, with its genes in one cell, or a
    row for each gene, ordered by ``rank``, by falling ``score``, or else as they stand. `columns`
    names the column or field of a role.

    Returns
    -------
    Predictions
        The lists, by ranker and screen.

    Examples
    --------
    >>> table = pd.DataFrame({"screen": "s1", "gene": ["MYC", "2-Sep"], "rank": [2, 1]})
    >>> read_predictions(table).lists
    {'predictions': {'s1': ['SEPT2', 'MYC']}}
    """
    chosen = dict(columns or {})
    if isinstance(source, pd.DataFrame | Table) or not _is_json(source):
        table = read_table(source)
        (records, findings), name = _from_table(table, chosen), table.source
    else:
        name = Path(source).name
        records, findings = _from_json(_NOT_JSON.sub("", read_text(source)), chosen, name)
    if not records:
        raise FileFormatError(f"{name} holds no list.")
    dates = find_date_symbols({gene for _, _, genes in records for gene in genes}).keys()
    lists: dict[str, dict[str, list[str]]] = {}
    for ranker, screen, genes in records:
        if not dates.isdisjoint(genes):
            restored = restore_date_symbols(genes)
            genes, findings = restored.symbols.tolist(), findings + restored.findings
        if lists.setdefault(ranker, {}).setdefault(screen, genes) != genes:
            raise FileFormatError(
                f"{name} has two different lists of '{ranker}' for screen '{screen}': keep one, "
                "or name their rankers."
            )
    return Predictions(lists=lists, findings=findings)


def split_genes(text: str) -> list[str]:
    """Split a cell that holds a list, with or without the brackets and quotes of JSON."""
    return re.findall(r"[^\s,;|\[\]\"']+", text)


def _is_json(path: PathLike) -> bool:
    if is_zip(path) or is_parquet(path):
        return False
    return _NOT_JSON.sub("", first_lines(path)[:4096]).lstrip().startswith(("{", "["))


def _from_table(table: Table, chosen: dict[str, str]) -> tuple[list[Any], Findings]:
    table = table.bind(_SCREEN, _GENE, _RANKER, *_ORDER, columns=chosen)
    frame, findings = table.frame, table.findings
    frame = frame if "ranker" in frame else frame.assign(ranker=ONLY_RANKER)
    cells = frame["gene"].fillna("")
    if (
        any(re.search(r"[,;|]|\s\S+\s", cell) for cell in cells)
        and not frame.duplicated(["ranker", "screen"]).any()
    ):
        return list(
            zip(frame["ranker"], frame["screen"], map(split_genes, cells), strict=True)
        ), findings
    if "rank" in frame or "score" in frame:
        key = "rank" if "rank" in frame else "score"
        frame = frame.sort_values([key, "gene"], ascending=[key == "rank", True])
        if n := int(frame.duplicated(["ranker", "screen", key]).sum()):
            message = f"{table.source}: {n:,} genes tie in {key}, and are ordered by name."
            findings += [notice("tied_genes", message, "inferred", n=n)]
    elif frame.duplicated(["ranker", "screen"]).any():
        message = f"{table.source} has no rank or score, so genes are ranked in the order of rows."
        findings += [notice("ranked_by_row", message, "inferred")]
    groups = frame.groupby(["ranker", "screen"], sort=False)["gene"]
    return [(*key, genes.dropna().tolist()) for key, genes in groups], findings


def _from_json(text: str, chosen: dict[str, str], source: str) -> tuple[list[Any], Findings]:
    spellings = {
        "screen": ("screen", *SCREEN.synonyms),
        "gene": _LIST_NAMES,
        "ranker": ("ranker", *_RANKER.synonyms),
    }
    if unknown := [role for role in chosen if role not in spellings]:
        raise ColumnError(
            f"{listing(unknown)} is not a role of {source}; they are {listing(spellings)}."
        )
    spellings |= {role: (name,) for role, name in chosen.items()}
    records, findings = [], dict[str, Finding]()
    for number, value in enumerate(_json_values(text, source), start=1):
        where = f"{source}, record {number}"
        if not isinstance(value, dict):
            raise FileFormatError(f"{where} is not an object with a screen and its genes.")
        keys = {name_key(key): key for key in value}
        fields = {
            role: [keys[name_key(name)] for name in names if name_key(name) in keys]
            for role, names in spellings.items()
        }
        if not any(fields.values()) and not chosen:
            records += _from_nested(value, where)
            continue
        if lacking := [r for r in fields if not fields[r] and (r != "ranker" or r in chosen)]:
            raise ColumnError(
                f"{where} has no field for '{lacking[0]}' among {listing(value, 10)}. "
                f"Name it with --column {lacking[0]}=NAME."
            )
        field = fields["gene"][0]
        if len(fields["gene"]) > 1 and field not in findings:
            message = f"{source}: of the lists {listing(fields['gene'])}, read '{field}'."
            findings[field] = notice(
                "column_inferred", message, "inferred", role="gene", column=field
            )
        ranker = value[fields["ranker"][0]] if fields["ranker"] else ONLY_RANKER
        records.append((str(ranker), str(value[fields["screen"][0]]), _genes(value[field], where)))
    return records, Findings(findings.values())


def _json_values(text: str, source: str) -> Iterator[Any]:
    """Yield the records of a JSON array, or of values that follow one another."""
    decoder, blank = json.JSONDecoder(), re.compile(r"\S")
    start = blank.search(text)
    while start:
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise FileFormatError(f"{source} is not valid JSON, or is cut off: {error}.") from None
        yield from value if isinstance(value, list) else [value]
        start = blank.search(text, end)


def _from_nested(value: dict[str, Any], where: str) -> list[tuple[str, str, list[str]]]:
    rankers = (
        value if all(isinstance(item, dict) for item in value.values()) else {ONLY_RANKER: value}
    )
    return [
        (ranker, screen, _genes(genes, f"{where}, '{screen}'"))
        for ranker, lists in rankers.items()
        for screen, genes in lists.items()
    ]


def _genes(value: Any, where: str) -> list[str]:
    if isinstance(value, str):
        return split_genes(value)
    if not isinstance(value, list) or any(isinstance(gene, list | dict) for gene in value):
        raise FileFormatError(f"{where}: the genes must be a list of symbols.")
    return [symbol for gene in value if gene is not None and (symbol := str(gene).strip())]
