"""Traits and covariates as PLINK's users write them."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_floats, check_choice, check_unique, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.genetics.association.people import by_sample
from genestats.stats.covariates import build_covariates, find_missing_codes
from genestats.stats.design import orthonormalise

_WORDS = {"case": 1, "control": 0, "yes": 1, "no": 0, "true": 1, "false": 0}


def read_traits(
    source: Any, samples: pd.Index, family: str | None
) -> tuple[pd.DataFrame, str, Findings]:
    """Return the traits as floats, and their family: binomial if each has just two values."""
    check_choice(family, (None, "gaussian", "binomial"), "family")
    frame, findings = by_sample(source, samples, "phenotypes")
    columns, binary = {}, []
    for name in check_unique(frame.columns, "The traits' names"):
        y, noticed = _without_codes(_numbers(frame[name]), name)
        levels, findings = set(np.unique(y[~np.isnan(y)])), findings + noticed
        if len(levels) < 2:
            raise EstimationError(f"'{name}' does not vary among the genotyped samples.")
        if levels == {1, 2} or (levels == {0, 1, 2} and family == "binomial"):
            message = f"Read 1 in '{name}' as a control and 2 as a case"
            message += ", and 0 as missing." if 0 in levels else "."
            findings += [notice("trait_coding", message, "converted", doubtful=0 in levels)]
            y, levels = np.where(y == 0, np.nan, y - 1), {0, 1}
        elif levels == {0, 1, 2} and family is None:
            raise InputError(
                f"'{name}' holds 0, 1 and 2. Say family='binomial' if they are missing, control "
                "and case, or else family='gaussian'."
            )
        if levels == {0, 1}:
            binary.append(name)
        elif family == "binomial":
            raise InputError(f"'{name}' holds {listing(sorted(levels))}: write 0 or 1, or 1 or 2.")
        columns[str(name)] = y
    if not columns:
        raise InputError("phenotypes has no column besides the ids.")
    if family is None and 0 < len(binary) < len(columns):
        raise InputError(f"{listing(binary)} are binary and the others are not: scan them apart.")
    if family == "gaussian" and binary:
        message = f"{listing(binary)} is binary, so a linear model misleads at rare alleles."
        findings += [notice("binary_trait", message, doubtful=True)]
    return (
        pd.DataFrame(columns, samples),
        family or ("binomial" if binary else "gaussian"),
        findings,
    )


def read_covariates(source: Any, samples: pd.Index) -> tuple[pd.DataFrame, Findings]:
    """Return an intercept and the covariates, with NaN where one is missing."""
    frame, findings = pd.DataFrame(index=samples), Findings()
    if source is not None:
        frame, findings = by_sample(source, samples, "covariates")
    for name in frame.select_dtypes("number"):
        values, noticed = _without_codes(frame[name].to_numpy(float), name, warn=False)
        frame, findings = frame.copy(), findings + noticed
        frame[name] = values
    design, noticed_too = build_covariates(frame)
    if n := int(design.isna().any(axis=1).sum()):
        message = f"Left out {counted(n, 'sample')} without every covariate."
        findings += [
            notice("incomplete_rows", message, "dropped", doubtful=n > len(frame) / 5, n=n)
        ]
    return design, findings + noticed_too


def complete(traits: pd.DataFrame, design: pd.DataFrame) -> tuple[Array, Array, Findings]:
    """Return the samples with every value, and an orthonormal basis of their covariates."""
    rows = np.flatnonzero(traits.notna().all(axis=1) & design.notna().all(axis=1))
    if len(rows) < design.shape[1] + 3:
        raise EstimationError(
            f"{listing(traits.columns)} and the covariates are known for only "
            f"{counted(len(rows), 'sample')}."
        )
    x, y = design.to_numpy(float)[rows], traits.to_numpy()[rows]
    kept, _, findings = orthonormalise(x, design.columns)
    basis, y = np.linalg.qr(x[:, kept])[0], y - y.mean(axis=0)
    left = y - basis @ (basis.T @ y)
    if (explained := (left**2).sum(axis=0) <= 1e-12 * (y**2).sum(axis=0)).any():
        raise EstimationError(
            f"The covariates explain all of {listing(traits.columns[explained])}: is it among them?"
        )
    return rows, basis, Findings(findings)


def _numbers(column: pd.Series) -> Array:
    if column.dtype.kind == "O":
        column = column.astype(object).map(lambda cell: _WORDS.get(str(cell).lower(), cell))
    return as_floats(column, f"The trait '{column.name}'", allow_nan=True)


def _without_codes(values: Array, name: Any, warn: bool = True) -> tuple[Array, Findings]:
    """Take -9 as missing, as PLINK does, unless it is one of a run of whole numbers."""
    coded, findings = values == -9, Findings()
    if coded.any() and not np.isin(values, (-10, -8, -7)).any():
        message = f"Read -9 in '{name}' as missing, in {counted(int(coded.sum()), 'row')}."
        findings += [notice("missing_value_code", message, "masked", n=coded.sum())]
        values = np.where(coded, np.nan, values)
    return values, findings + (find_missing_codes(values, name) if warn else [])
