"""Values that are not measurements: missing-value codes, impossible and wild values, repeats."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, counted, listing
from genestats.core.findings import Finding
from genestats.stats.checks import columns
from genestats.stats.checks.results import Check, alarm, gathered

CODES = (-9999, -999, -99, -9, 99, 999, 9999, 99999)
_FEWEST = 8
_COPIED_RUN, _WILD_FOLD = 6, 10


@public
def find_odd_values(table: pd.DataFrame) -> Check:
    """Find missing-value codes, impossible and wild values, and rows or runs that are repeated.

    A code such as -9 must lie clear of the other values. A wild value lies beyond a gap twice as
    wide as all the others' range, and ten times theirs if none is negative. Fractions and ages are
    known by their names. Normal or lognormal columns of 20 values give an alarm in under 0.1%.

    Returns
    -------
    Check
        Whose `flagged` has the rows.

    References
    ----------
    Pearson (2006). SIGKDD Explorations 8, 83.

    Examples
    --------
    >>> import warnings
    >>> wells = pd.DataFrame({"level": [1.2, 0.9, -9, 1.4, 1.1, 0.8, -9, 1.3, 1.0, 1.5]})
    >>> with warnings.catch_warnings(action="ignore"):
    ...     find_odd_values(wells).flagged.tolist()
    [2, 6]
    """
    numbers = columns.measurements(table)
    alarms = [*_repeats(numbers)]
    for name, values in numbers.items():
        alarms += _in_column(str(name), values.dropna(), numbers)
    what = f"codes, impossible and wild values in {counted(numbers.shape[1], 'column')}"
    return gathered(alarms, what, "repeated rows")


def missing_codes(values: Array) -> list[float]:
    """Return the conventional codes for "missing" that lie clear of the other values."""
    rest = values[~np.isin(values, CODES)]
    if len(rest) < _FEWEST or len(rest) == len(values):
        return []
    low, high = rest.min(), rest.max()
    clear = (high - low) / 2
    present = (code for code in CODES if (values == code).any())
    return [
        code for code in present if code < low - clear or code > high + clear or code < 0 <= low
    ]


def _in_column(name: str, values: pd.Series, numbers: pd.DataFrame) -> list[Finding]:
    x = values.to_numpy()
    if len(x) < 3:
        return []

    def report(code: str, odd: Array, what: str) -> list[Finding]:
        rows = values.index[odd]
        message = f"'{name}' has {what} in {counted(len(rows), 'row')}: {listing(rows)}."
        return [alarm(code, message, name, rows)]

    if codes := missing_codes(x):
        return report("missing_code", np.isin(x, codes), f"{listing(codes)}, a code for missing,")
    for pattern, most in (columns.FRACTION, 1), (columns.AGE, 125):
        odd = (x < 0) | (x > most * 1.05)
        if name in columns.named(numbers, pattern) and 0 < odd.mean() < 0.75:
            return report("impossible_values", odd, f"a value outside 0 to {most}")
    distinct, counts = np.unique(x, return_counts=True)
    if len(distinct) < 3:
        return []
    if len(distinct) >= _FEWEST and (heap := _heap(distinct, counts)) is not None:
        return report("heaped_value", x == heap, f"exactly {heap:g}, apart from its other values,")
    odd = _beyond_gap(x, 2 if len(x) >= 20 else 6)
    if name in columns.named(numbers, columns.FRACTION):
        return []
    if odd.any() and x.min() >= 0:  # on a scale of ratios, a class or a tail can stand apart too
        lone = odd.mean() < 0.03 and x.max() > 2 and (x % 1 != 0).any() and x[~odd].min() > 0
        fold = 3 if lone else _WILD_FOLD
        odd &= ((x > fold * x[~odd].max()) | (x < x[~odd].min() / fold))[odd].all() and x.max() > 2
    if odd.any() and len(np.unique(x[~odd])) >= min(_FEWEST, len(x) // 2):
        usual = f"{x[~odd].min():.3g} to {x[~odd].max():.3g}"
        return report("wild_values", odd, f"values far from its usual {usual}")
    return []


def _heap(distinct: Array, counts: Array) -> float | None:
    """Return an end value that repeats, and that no continuous tail leads up to."""
    for step in 1, -1:
        (end, *rest), n = distinct[::step], counts[::step]
        if 2 <= n[0] < 0.4 * n.sum() and n[0] > 1.5 * np.median(n):
            others = np.repeat(rest, n[1:])
            near = np.abs(others[min(n[0], len(others) // 4)] - others[0])
            gap = abs(others[0] - end)
            if (
                gap > np.ptp(others) / 8
                and (n[0] >= 5 or gap > np.ptp(others) / 2)
                and gap > max(near / 2, 2.5 * np.median(np.diff(distinct)))
            ):
                return float(end)
    return None


def _beyond_gap(x: Array, factor: float) -> Array:
    """Flag a minority at either end that lies `factor` times the others' range from them."""
    ordered, n = np.sort(x), len(x)
    gaps, at = np.diff(ordered), np.arange(1, n)
    high = (at > 0.55 * n) & (gaps > factor * (ordered[:-1] - ordered[0]))
    low = (at < 0.45 * n) & (gaps > factor * (ordered[-1] - ordered[1:]))
    top = ordered[high.argmax()] if high.any() else np.inf
    bottom = ordered[n - 1 - low[::-1].argmax()] if low.any() else -np.inf
    return (x > top) | (x < bottom)


def _repeats(numbers: pd.DataFrame) -> Iterator[Finding]:
    """Find rows whose measurements recur though chance would hardly repeat them."""
    numbers = numbers.loc[:, numbers.nunique() > _FEWEST].dropna()
    if len(numbers) < _FEWEST or not numbers.shape[1]:
        return
    again = numbers.duplicated()
    if not again.any():
        return
    # The same columns, each shuffled on its own, show how often rows agree by chance.
    shuffled = np.random.default_rng(0).permuted(numbers.to_numpy(), axis=0)
    chance = pd.DataFrame(shuffled).duplicated().sum()
    fine = numbers.shape[1] > 1 and (
        (numbers % 1 != 0).any(axis=None) or numbers.stack().median() > 500
    )
    if fine and again.sum() > 30 * chance + 3 + 0.01 * len(numbers):
        rows = numbers.index[again]
        message = f"{counted(len(rows), 'row')} repeat others' measurements: {listing(rows)}."
        yield alarm("repeated_rows", message, "", rows)
    elif len(numbers) > 4 * _COPIED_RUN:
        runs = np.lib.stride_tricks.sliding_window_view(
            pd.util.hash_pandas_object(numbers, index=False).to_numpy(), _COPIED_RUN
        )
        varied = (np.diff(np.sort(runs, axis=1)) != 0).all(axis=1)
        copied = pd.DataFrame(runs).duplicated().to_numpy() & varied
        if copied.any() and (~again).sum() ** 3 > 1e3 * len(numbers):
            rows = numbers.index[: len(runs)][copied]
            message = f"A run of rows repeats an earlier run's measurements, from {rows[0]}."
            yield alarm("repeated_rows", message, "", rows)
