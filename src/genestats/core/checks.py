"""Argument checks. Each returns its input in one canonical form, or names what is wrong."""

from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genestats.core.errors import ColumnError, InputError, SizeLimitError

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None
T = TypeVar("T")


def listing(items: Iterable[Any], limit: int = 5) -> str:
    """Quote the first few items for a message.

    Returns
    -------
    str
        The items in quotes, and how many more there are.

    Examples
    --------
    >>> listing("abcd", limit=2)
    "'a', 'b' and 2 more"
    """
    items = list(items)
    shown = ", ".join(f"'{item}'" for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """Write a number with its noun.

    Returns
    -------
    str
        The number with thousands separators, and the noun.

    Examples
    --------
    >>> counted(1, "row"), counted(1200, "locus", "loci")
    ('1 row', '1,200 loci')
    """
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def reject(bad: Any, values: Any, name: str, rule: str) -> None:
    """Raise if any of `bad` is set, naming the first such item of `values` and the `rule`."""
    bad = np.asarray(bad)
    if not bad.any():
        return
    at = tuple(int(i) for i in np.argwhere(np.atleast_1d(bad))[0])
    if isinstance(values, pd.DataFrame):
        where = f" in row '{values.index[at[0]]}', column '{values.columns[at[1]]}'"
    elif isinstance(values, pd.Series):
        where = f" at '{values.index[at[0]]}'"
    else:
        where = f" at position {at[0] if len(at) == 1 else at}" if bad.ndim else ""
    others = f" (and {bad.sum() - 1:,} more)" if bad.sum() > 1 else ""
    raise InputError(f"{name} has {np.atleast_1d(values)[at]}{where}{others}: {rule}.")


def as_floats(values: Any, name: str, *, ndim: int | None = None, allow_nan: bool = False) -> Array:
    """Return finite float64 values. The array may be the caller's own: never write to it."""
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            array = values.to_numpy(dtype=float, na_value=np.nan)
        else:
            array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}).") from None
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must have {counted(ndim, 'dimension')}, not shape {array.shape}.")
    bad = np.isinf(array) if allow_nan else ~np.isfinite(array)
    reject(bad, values, name, "values must be finite; remove or fill in such entries")
    return array


def as_counts(values: Any, name: str, *, ndim: int | None = None, allow_nan: bool = False) -> Array:
    """Return non-negative whole numbers, as float64."""
    array = as_floats(values, name, ndim=ndim, allow_nan=allow_nan)
    reject(array < 0, values, name, "counts cannot be negative; pass raw, unscaled counts")
    rule = "counts are whole numbers, and these look normalised or corrected; pass raw counts"
    reject(np.abs(array - np.rint(array)) > 1e-8, values, name, rule)
    return array


def as_positive(values: Any, name: str, *, ndim: int | None = None) -> Array:
    """Return values above zero."""
    array = as_floats(values, name, ndim=ndim)
    reject(array <= 0, values, name, "values must be above zero")
    return array


def as_fractions(
    values: Any, name: str, *, ndim: int | None = None, allow_nan: bool = False
) -> Array:
    """Return values between 0 and 1, ends included."""
    array = as_floats(values, name, ndim=ndim, allow_nan=allow_nan)
    rule = "values must lie between 0 and 1; divide percentages by 100"
    reject((array < 0) | (array > 1), values, name, rule)
    return array


def as_mask(values: Any, name: str) -> Array:
    """Return booleans, from booleans or from ones and zeros. Text is never read as true."""
    rule = "a mask holds True and False, or 1 and 0"
    cells = np.asarray(values)
    if cells.dtype.kind not in "biuf":
        cells = np.where(pd.isna(cells), np.nan, cells.astype(object))
    reject(np.asarray((cells != 0) & (cells != 1)), values, name, rule)
    return np.asarray(cells == 1)


def check_level(level: float, name: str = "level") -> float:
    """Return a probability strictly between 0 and 1."""
    if not 0 < level < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {level}.")
    return float(level)


def check_integer(value: Any, name: str, *, minimum: int = 1) -> int:
    """Return a whole number of at least `minimum`."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (number >= minimum and number % 1 == 0):
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_choice(value: T, choices: Collection[Any], name: str) -> T:
    """Return `value` if it is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(choices, 30)}, not {value!r}.")
    return value


def check_unique(labels: Iterable[Any], name: str, remedy: str = "keep one of each") -> pd.Index:
    """Return the labels as an Index, if none repeats."""
    index = pd.Index(labels)
    if not index.is_unique:
        raise InputError(f"{name} repeat: {listing(index[index.duplicated()].unique())}; {remedy}.")
    return index


def check_columns(frame: pd.DataFrame, columns: Iterable[str], name: str) -> None:
    """Raise unless the frame has all these columns."""
    if absent := [column for column in columns if column not in frame.columns]:
        raise ColumnError(
            f"{name} has no column {listing(absent)}; its columns are {listing(frame.columns, 15)}."
        )


def check_size(size: int, limit: int, what: str, alternative: str) -> None:
    """Refuse a dense step before it allocates, and name the alternative."""
    if size > limit:
        raise SizeLimitError(f"{size:,} {what} are past the limit of {limit:,}: {alternative}.")
