"""Covariates as people hold them, as numbers or as factors. Every model's covariates pass here."""

import numpy as np
import pandas as pd

from genestats.core.alignment import text_labels
from genestats.core.checks import Array, as_floats, check_unique, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.io.numbers import parse_numbers

MISSING_CODES = (-9999, -999, -99, -9, 99, 999, 9999)
_MOST_CODED_LEVELS = 5
_MOST_GROUPS = 30
_RARE_SHARE = 0.05
_AS_FACTOR = "make it categorical, or write C(name) in a formula"


def build_covariates(
    frame: pd.DataFrame, *, naming: str = "{name}[T.{level}]"
) -> tuple[pd.DataFrame, list[Finding]]:
    """Return an intercept and the covariates as floats, with NaN where one is missing.

    A factor becomes an indicator of each level but the first, named by the pattern `naming`.

    >>> list(build_covariates(pd.DataFrame({"age": ["31.5", "47"], "sex": ["m", "f"]}))[0])
    ['Intercept', 'age', 'sex[T.m]']
    """
    check_unique(frame.columns, "The covariates' names")
    columns, findings = {"Intercept": np.ones(len(frame))}, []
    for name, given in frame.items():
        column, noticed = read_covariate(given)
        findings += noticed
        if column.dtype.kind in "biuf":
            columns[name] = as_floats(column, f"The covariate '{name}'", allow_nan=True)
            continue
        labels, known = text_labels(column), column.notna().to_numpy()
        levels = sorted(set(labels[known]))
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = [level for level in text_labels(column.cat.categories) if level in levels]
        if len(levels) > max(known.sum() - 2, 2):
            raise InputError(
                f"The covariate '{name}' has {len(levels):,} different labels, such as "
                f"{listing(levels[::-1], 3)}: pass numbers as numbers, or merge labels into groups."
            )
        for level in levels[1:] or levels:
            columns[naming.format(name=name, level=level)] = np.where(
                known, labels == level, np.nan
            )
    return pd.DataFrame(columns, frame.index), findings


def read_covariate(column: pd.Series) -> tuple[pd.Series, list[Finding]]:
    """Return a column as numbers if it holds numbers, even as text, and otherwise as it is.

    A categorical column is always a factor. Numbers with a few words among them are an error.
    """
    if column.dtype.kind in "biuf":
        return column, find_missing_codes(column.to_numpy(float), column.name)
    if column.dtype.kind != "O":
        raise InputError(f"The covariate '{column.name}' holds dates or times: give numbers.")
    codes, distinct = pd.factorize(column)
    labels = text_labels(distinct)
    numbers, is_word = parse_numbers(labels)
    n_cells = np.bincount(codes[codes >= 0], minlength=len(labels))
    n_words, n_numbers = n_cells[is_word].sum(), n_cells[~np.isnan(numbers)].sum()
    if isinstance(column.dtype, pd.CategoricalDtype) or n_words >= n_numbers:
        return column, _find_respellings(distinct, column.name)
    levels = numbers[~np.isnan(numbers)]
    if n_words:
        if len(levels) > _MOST_CODED_LEVELS or n_words <= max(_RARE_SHARE * n_numbers, 1):
            rule = (
                f"the rest are numbers, so correct it or leave it blank; for groups, {_AS_FACTOR}"
            )
            reject(np.r_[is_word, False][codes], column, f"The covariate '{column.name}'", rule)
        message = (
            f"'{column.name}' holds numbers and {listing(labels[is_word])}, and is taken as a "
            "factor. If those mean missing, leave them blank."
        )
        return column, [notice("numbers_among_labels", message, doubtful=True, column=column.name)]
    if len(padded := labels[labels.str.fullmatch(r"0\d+")]):
        raise InputError(
            f"The covariate '{column.name}' has {listing(padded, 2)}, which may be numbers or "
            f"labels. Convert it to numbers or, for groups, {_AS_FACTOR}."
        )
    values = np.r_[numbers, np.nan][codes]
    like_codes = 2 < len(levels) <= min(_MOST_GROUPS, n_numbers / 2) and not (levels % 1).any()
    message = f"'{column.name}' holds numbers as text, and is taken as numbers."
    message += bool(like_codes) * f" If they stand for groups, {_AS_FACTOR}."
    finding = notice(
        "numbers_as_text", message, "converted", doubtful=like_codes, column=column.name
    )
    converted = pd.Series(values, column.index, name=column.name)
    return converted, [finding, *find_missing_codes(values, column.name)]


def find_missing_codes(values: Array, name: object) -> list[Finding]:
    """Warn of a value such as -9 or 999 that lies far outside all the others."""
    coded = np.isin(values, MISSING_CODES)
    rest = values[~coded & ~np.isnan(values)]
    if not (coded.any() and len(rest)):
        return []
    low, high = rest.min(), rest.max()
    codes = [
        code
        for code in np.unique(values[coded])
        if code < 0 <= low or code < low - (high - low) / 2 or code > 2 * high - low > 0
    ]
    if not codes:
        return []
    n = int(np.isin(values, codes).sum())
    message = (
        f"'{name}' is {' or '.join(f'{code:g}' for code in codes)} in {counted(n, 'row')}, and "
        f"{low:.3g} to {high:.3g} in the others. If that means missing, write NaN or a blank."
    )
    return [notice("missing_value_code", message, doubtful=True, column=name, codes=codes, n=n)]


def _find_respellings(levels: pd.Index, name: object) -> list[Finding]:
    """Warn of labels that differ only in case, spacing, Unicode form or a final stop."""
    labels = pd.Index([str(level) for level in levels], dtype=object)
    keys = labels.str.normalize("NFKC").str.casefold().str.replace(r"[\s_]|\.$", "", regex=True)
    if not len(twice := labels[keys.duplicated(keep=False)]):
        return []
    message = f"'{name}' has the labels {listing(twice)}, which may be one spelt in several ways."
    return [notice("label_spellings", message, doubtful=True, column=name, labels=twice)]
