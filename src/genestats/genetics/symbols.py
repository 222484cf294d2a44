"""Gene symbols: aliases from an HGNC table, and symbols that a spreadsheet turned into dates."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Result
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds

__all__ = ["GeneAliases", "GeneSymbols", "find_date_symbols", "read_hgnc", "restore_date_symbols"]

_ROLES = (
    Role("symbol", "text", ["approved_symbol", "hgnc_symbol", "official_symbol", "gene_symbol"]),
    Role("prev_symbol", "text", ["previous_symbols", "previous_symbol", "prev_symbols"],
         required=False, missing=True),
    Role("alias_symbol", "text", ["alias_symbols", "aliases", "alias", "synonyms"],
         required=False, missing=True),
    Role("status", "text", required=False, missing=True),
)  # fmt: skip

_MONTH_NAMES = {
    2: "feb fév fev",
    3: "mar mrz mär mrt",
    4: "apr abr avr",
    9: "sep set",
    10: "oct okt ott out",
    11: "nov",
    12: "dec dez déc dic",
}
_MONTHS = {name: month for month, names in _MONTH_NAMES.items() for name in names.split()}
_FAMILIES = {
    2: {"FEB": range(1, 12)},
    3: {"MARCH": range(1, 12), "MARC": range(1, 3)},
    4: {"APR": range(1, 4)},
    9: {"SEPT": range(1, 15), "SEP": range(15, 16)},
    10: {"OCT": range(1, 12)},
    11: {"NOV": range(1, 3)},
    12: {"DEC": range(1, 3)},
}
"""By month, the symbols that a spreadsheet reads as a day of it."""

_MAY_BE_DATE = re.compile(r"\d|[^\W\d]{3}-\d\d$")
_DAY_MONTH = re.compile(r"(\d\d?)[-./ ] ?([^\W\d]{3})[^\W\d]{0,6}\.?(?:[-./ ]\d\d(?:\d\d)?)?")
_MONTH_DAY = re.compile(r"([^\W\d]{3})-(\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T]00:00(?::00)?)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./]\d\d(?:\d\d)?(?: 0?0:00(?::00)?)?")
_SERIAL = re.compile(r"(3[6-9]|4\d)\d{3}(?:\.0)?")
_SERIAL_ORIGIN = datetime.date(1899, 12, 30)


class GeneSymbols(Result):
    """Gene symbols after a repair, in the order given.

    Attributes
    ----------
    symbols
        The new symbols. One that could not be settled stays as it was written.
    status
        For each: "ok", "date", "previous" or "alias", and for those left alone "ambiguous" or
        "unknown".
    """

    symbols: pd.Series
    status: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each symbol."""
        return pd.DataFrame({"symbol": self.symbols, "status": self.status})


class GeneAliases(Result):
    """The approved symbols of an HGNC table, and the other names that lead to them.

    Attributes
    ----------
    approved
        The approved symbols.
    """

    approved: pd.Index
    _meanings: Mapping[str, tuple[str, tuple[str, ...]]]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each approved symbol."""
        return pd.DataFrame({"symbol": sorted(self.approved)})

    def resolve(self, symbols: Iterable[Any]) -> GeneSymbols:
        """Return the approved symbol for each, whatever its case.

        An approved symbol always means itself, and a previous symbol outranks an alias. A name
        that fits several genes equally is never guessed. Dates are restored first.
        """
        restored = restore_date_symbols(symbols)
        new, status = {}, {}
        for name in restored.symbols.dropna().unique():
            kind, genes = self._meanings.get(name.upper(), ("unknown", (name,)))
            new[name], status[name] = (genes[0], kind) if len(genes) == 1 else (name, "ambiguous")
        findings = []
        if changed := [f"{n} to {new[n]}" for n in new if status[n] in ("previous", "alias")]:
            message = f"Updated {counted(len(changed), 'gene symbol')}: {listing(changed)}."
            findings.append(notice("symbols_updated", message, "converted", n=len(changed)))
        for kind, reason in (("ambiguous", "several genes"), ("unknown", "no gene")):
            if names := [name for name in new if status[name] == kind]:
                message = (
                    f"Left {counted(len(names), 'symbol')} as written, for fitting {reason} of "
                    f"the HGNC table: {listing(names)}."
                )
                findings.append(notice(f"symbols_{kind}", message, n=len(names), first=names[:20]))
        looked_up = restored.symbols.map(status).astype(object).where(restored.symbols.notna())
        return GeneSymbols(
            symbols=restored.symbols.map(new).astype(object),
            status=looked_up.where(restored.status == "ok", restored.status),
            findings=restored.findings + findings,
        )


@public
@binds(*_ROLES)
def read_hgnc(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> GeneAliases:
    """Read HGNC's complete set or a custom download, which you fetch from genenames.org.

    The roles are ``symbol``, ``prev_symbol``, ``alias_symbol`` and ``status``. Withdrawn entries
    are passed over.

    Returns
    -------
    GeneAliases
        The approved symbols, and the other names that lead to them.

    Examples
    --------
    >>> table = pd.DataFrame({"symbol": ["AARS1", "SEPTIN2"], "prev_symbol": ["AARS", "SEPT2"]})
    >>> read_hgnc(table).resolve(["aars", "2-Sep", "LacZ"]).symbols.tolist()
    ['AARS1', 'SEPTIN2', 'LacZ']
    """
    table = read_table(source).bind(*_ROLES, columns=columns)
    frame = table.frame
    if "prev_symbol" not in frame and "alias_symbol" not in frame:
        raise FileFormatError(
            f"{table.source} has no column of previous or alias symbols: download it with them, "
            "or name one with columns={'alias_symbol': 'NAME'}."
        )
    state = frame["symbol"] + table.text("status") if "status" in frame else frame["symbol"]
    frame = frame[np.array(["withdrawn" not in text.lower() for text in state], dtype=bool)]
    if frame.empty:
        raise FileFormatError(f"{table.source} has no approved symbols.")
    meanings: dict[str, tuple[str, tuple[str, ...]]] = {}
    for column, kind in (("alias_symbol", "alias"), ("prev_symbol", "previous"), ("symbol", "ok")):
        genes = defaultdict(set)
        for symbol, cell in zip(frame["symbol"], frame.get(column, ()), strict=False):
            for name in re.split("[|,;]", cell) if isinstance(cell, str) else ():
                genes[name.strip(' "').upper()].add(symbol)
        meanings |= {name: (kind, tuple(sorted(fits))) for name, fits in genes.items() if name}
    approved = pd.Index(frame["symbol"].unique(), name="symbol")
    return GeneAliases(approved=approved, _meanings=meanings, findings=table.findings)


class DateSymbols(dict[str, tuple[str, ...]]):
    """The labels that are dates, each with the gene symbols that it may have been."""

    @property
    def found(self) -> bool:
        """Whether any label is a date."""
        return bool(self)

    @property
    def flagged(self) -> pd.Index:
        """The labels that are dates."""
        return pd.Index(list(self), dtype=object)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each date, with its possible ``symbols``."""
        return pd.DataFrame({"symbols": list(self.values())}, self.flagged)


@public
def find_date_symbols(symbols: Iterable[Any]) -> DateSymbols:
    """Return the labels that are dates, each with the symbols that it may have been.

    Only a date that some gene symbol turns into is reported. A five-digit number is taken for a
    spreadsheet's day number only where nearly all other labels are not numbers, so Entrez
    identifiers are left alone.

    Returns
    -------
    dict
        The symbols that each date may have been. It also has `found` and `flagged`.

    References
    ----------
    Ziemann, Eren and El-Osta (2016). Genome Biology 17, 177.

    Examples
    --------
    >>> find_date_symbols(["TP53", "2-Sep", "2024-03-01", "25-Dec"])
    {'2-Sep': ('SEPT2',), '2024-03-01': ('MARCH1', 'MARC1')}
    """
    return DateSymbols(_date_labels(_as_labels(symbols).dropna().unique().tolist()))


@public
def restore_date_symbols(symbols: Iterable[Any], *, hints: Any = None) -> GeneSymbols:
    """Turn dates back into the gene symbols that a spreadsheet made them from.

    "1-Mar" and "2-Mar" each stand for two genes. They are settled where one of the two is among
    the labels already, or where `hints`, a text for each symbol such as a guide's name, holds one
    of them. Otherwise they stay as they are, with a warning.

    Returns
    -------
    GeneSymbols
        The symbols in the order given, each with its status.

    References
    ----------
    Ziemann, Eren and El-Osta (2016). Genome Biology 17, 177.

    Examples
    --------
    >>> restore_date_symbols(["2-Sep", "1-Mar", "MARC1"]).symbols.tolist()
    ['SEPT2', 'MARCH1', 'MARC1']
    """
    labels = _as_labels(symbols)
    distinct = labels.dropna().unique().tolist()
    status = pd.Series("ok", index=labels.index, dtype=object).where(labels.notna(), "unknown")
    dates = _date_labels(distinct)
    hints = hints if hints is None or isinstance(hints, pd.Series) else list(hints)
    clues = align_series("" if hints is None else hints, labels.index, "hints").tolist()
    if not dates:
        return GeneSymbols(symbols=labels, status=status)
    present = {label.upper() for label in distinct}
    like_mouse = sum(label[0].isupper() and label[1:].islower() for label in distinct)
    spell = str.capitalize if like_mouse > (len(distinct) - len(dates)) / 2 else str.upper
    restored, unsettled = [], []
    for row in np.flatnonzero(labels.isin(dates)):
        label = labels.iloc[row]
        named = set(re.findall(r"[A-Z0-9]+", str(clues[row]).upper()))
        fits = [gene for gene in dates[label] if gene in named]
        fits = fits or [gene for gene in dates[label] if gene not in present] or list(dates[label])
        if len(fits) == 1:
            labels.iloc[row], status.iloc[row] = spell(fits[0]), "date"
            restored.append(f"{label} to {spell(fits[0])}")
        else:
            status.iloc[row] = "ambiguous"
            unsettled.append(f"{label} ({' or '.join(fits)})")
    findings = _date_findings(sorted(set(restored)), sorted(set(unsettled)))
    return GeneSymbols(symbols=labels, status=status, findings=Findings(findings))


def _as_labels(symbols: Any) -> pd.Series:
    if not pd.api.types.is_list_like(symbols):
        raise InputError(f"symbols must be a list of gene symbols, not {symbols!r}.")
    if not isinstance(symbols, pd.Series):
        symbols = pd.Series(list(symbols), dtype=object)
    cells = zip(symbols.tolist(), symbols.isna().tolist(), strict=True)
    texts = [np.nan if blank else str(cell).strip() or np.nan for cell, blank in cells]
    return pd.Series(texts, index=symbols.index, dtype=object, name="symbol")


def _date_labels(labels: list[str]) -> dict[str, tuple[str, ...]]:
    suspects = list(filter(_MAY_BE_DATE.match, labels))
    numbers = [label for label in suspects if re.fullmatch(r"\d+(\.0)?", label)]
    readings = {label: _readings(label) for label in suspects}
    if len(numbers) > len(labels) / 2 or len([n for n in numbers if not _genes(readings[n])]) > 2:
        readings |= {number: [] for number in numbers}
    # Some locales read SEPT2 as September 2002: every date is then a first, and the years differ.
    full = {label: found for label in suspects if (found := _YEAR_FIRST.fullmatch(label))}
    if len({m[1] for m in full.values()}) > 1 and all(int(m[3]) == 1 for m in full.values()):
        readings |= {label: [(int(m[2]), int(m[1]) % 100)] for label, m in full.items()}
    return {label: genes for label in suspects if (genes := _genes(readings[label]))}


def _readings(label: str) -> list[tuple[int, int]]:
    """Return each month and day that a label may stand for."""
    if found := _DAY_MONTH.fullmatch(label):
        return [(_MONTHS.get(found[2].lower(), 0), int(found[1]))]
    if found := _MONTH_DAY.fullmatch(label):
        return [(_MONTHS.get(found[1].lower(), 0), int(found[2]))]
    if found := _YEAR_FIRST.fullmatch(label):
        return [(int(found[2]), int(found[3]))]
    if found := _YEAR_LAST.fullmatch(label):
        return [(int(found[1]), int(found[2])), (int(found[2]), int(found[1]))]
    if _SERIAL.fullmatch(label):
        date = _SERIAL_ORIGIN + datetime.timedelta(days=float(label))
        return [(date.month, date.day)]
    return []


def _genes(readings: list[tuple[int, int]]) -> tuple[str, ...]:
    """Return the symbols behind these dates. Those that were once approved outrank mere aliases."""
    genes = [
        f"{stem}{day}"
        for month, day in dict.fromkeys(readings)
        for stem, days in _FAMILIES.get(month, {}).items()
        if day in days
    ]
    return tuple([gene for gene in genes if gene.startswith(("MARC", "SEP", "DEC"))] or genes)


def _date_findings(restored: list[str], unsettled: list[str]) -> list[Finding]:
    findings = []
    if restored:
        message = (
            f"Restored {counted(len(restored), 'gene symbol')} that a spreadsheet had turned into "
            f"dates: {listing(restored)}."
        )
        findings.append(notice("date_symbols", message, "converted", changes=restored))
    if unsettled:
        message = (
            f"A spreadsheet turned gene symbols into dates that fit several genes, and may pool "
            f"them: {listing(unsettled)}. They stay as written; correct them in the file."
        )
        findings.append(notice("ambiguous_date_symbols", message, doubtful=True, labels=unsettled))
    return findings
