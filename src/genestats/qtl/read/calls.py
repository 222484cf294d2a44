"""From genotype calls as people write them to copies of the second allele."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import text_labels
from genestats.core.checks import check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.io.numbers import MISSING as BLANK
from genestats.io.roles import name_key
from genestats.qtl.hmm.emissions import MISSING
from genestats.qtl.read.tables import distinct_cells

GENOTYPES = {"AA": 0, "AB": 1, "BB": 2, "not BB": 3, "not AA": 4, "missing": MISSING}
_USUAL = {"A": 0, "AA": 0, "H": 1, "AB": 1, "BA": 1, "B": 2, "BB": 2, "0": 0, "1": 1, "2": 2}
_USUAL |= {"0/0": 0, "0/1": 1, "1/0": 1, "1/1": 2, "FALSE": 0, "TRUE": 1}
_USUAL |= dict.fromkeys(["-1", "-9", "N", "./.", *map(str.upper, BLANK)], MISSING)
_ANNOTATION = {"chr", "chrom", "chromosome", "pos", "position", "cm", "poscm", "positioncm", "bp"}
_ANNOTATION |= {"comment", "comments", "note", "notes"}
_UNKNOWN = -2


def encode(
    cells: pd.DataFrame,
    codes: Mapping[Any, str] | None,
    name: str,
    findings: list[Finding],
    *,
    inbred: bool,
) -> pd.DataFrame:
    """Return int8 calls, markers by individuals. Columns of annotation are left out."""
    notes = [column for column in cells if name_key(column) in _ANNOTATION]
    cells = cells.drop(columns=notes) if notes else cells
    numbers, distinct = distinct_cells(cells.to_numpy())
    if codes is None:
        keys = [text.upper().removesuffix(".0").removesuffix(",0") for text in distinct]
        meanings = np.array([_USUAL.get(key, _UNKNOWN) for key in keys], np.int8)
    else:
        known = dict.fromkeys(distinct[distinct.str.lower().isin(BLANK)], MISSING)
        for key, value in zip(text_labels(codes), codes.values(), strict=True):
            known[key] = GENOTYPES[check_choice(value, GENOTYPES, f"The meaning of code '{key}'")]
        meanings = np.array([known.get(text, _UNKNOWN) for text in distinct], np.int8)
    calls = meanings[numbers]
    unknown = calls == _UNKNOWN
    if unknown.any():
        foreign = unknown.any(axis=0) & (unknown.sum(axis=0) > (calls >= 0).sum(axis=0))
        if foreign.mean() >= 0.5 or unknown[:, ~foreign].any():
            _refuse(cells, numbers, distinct, unknown, name)
        lost = cells.columns[foreign]
        message = f"{name}: left out {listing(lost)}, where the cells are not genotype codes."
        findings.append(notice("not_calls", message, "dropped", doubtful=True, columns=lost))
        calls, cells, numbers = calls[:, ~foreign], cells.loc[:, ~foreign], numbers[:, ~foreign]
    if notes:
        message = f"{name}: left out the annotation in "
        findings.append(
            notice("annotation_columns", f"{message}{listing(notes)}.", "dropped", columns=notes)
        )
    if codes is None and inbred and not (calls == 2).any():
        ones = np.array([key in ("1", "TRUE") for key in keys])
        calls = np.where(ones, 2, meanings).astype(np.int8)[numbers]  # 0 and 1 are the two alleles
    return pd.DataFrame(calls, cells.index, cells.columns, copy=False)


def _refuse(cells: pd.DataFrame, numbers: Any, distinct: pd.Index, unknown: Any, name: str) -> None:
    row, column = np.argwhere(unknown)[0]
    raise InputError(
        f"{name} has unknown genotype codes: {listing(distinct[np.unique(numbers[unknown])])}, "
        f"first at marker '{cells.index[row]}' of '{cells.columns[column]}'. Say what each code "
        "means, with codes={code: 'AA', 'AB', 'BB' or 'missing'} or in the control file."
    )
