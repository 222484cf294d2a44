"""Batches, sites, plates and runs of rows that disagree with the rest, in levels or in slopes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_columns, check_level, counted, listing
from genestats.core.findings import Finding
from genestats.stats.checks import columns
from genestats.stats.checks.results import Check, alarm, gathered

_FEWEST, _FEWEST_FOR_SLOPES = 8, 40
_SHIFT_SDS, _SPREAD_FOLD, _SLOPE_FOLD = 4.0, 2.0, 2.5
_PREDICTORS, _PARTS = 8, 4
_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


@public
def find_odd_groups(
    table: pd.DataFrame, groups: Sequence[str] | None = None, *, alpha: float = 0.001
) -> Check:
    """Compare each batch, site or plate with the other rows, in every measurement.

    A group is odd if it lies four standard deviations from the rest, spreads twice or half as
    widely, has the mirror image of their rate, or loses or reverses the relation between a column
    and the others. Quarters of the table are checked for that last too, and a column for fitting
    the next row better than its own. `alpha` bounds the chance of any false alarm where the groups
    are alike, and smaller differences are left alone however significant.

    Parameters
    ----------
    table
        A row per sample.
    groups
        By default the columns with names such as batch, plate, site, lot or period.

    Returns
    -------
    Check
        Whose `flagged` has the groups.

    References
    ----------
    Leek et al. (2010). Nature Reviews Genetics 11, 733.
    """
    if groups is None:
        groups = columns.groups_of(table)
    names = [groups] if isinstance(groups, str) else list(groups)
    check_columns(table, names, "table")
    numbers = as_numbers(table, names)
    return compare_groups(
        numbers, table[names], numbers[[]], table[[]], check_level(alpha, "alpha")
    )


def compare_groups(
    numbers: pd.DataFrame,
    groups: pd.DataFrame,
    other_numbers: pd.DataFrame,
    other_groups: pd.DataFrame,
    alpha: float = 0.001,
) -> Check:
    """Check one file's numbers. Other files' columns for the same rows serve for the slopes."""
    own = _members(groups)
    members = _members(other_groups) | own
    z = -special.ndtri(alpha / max(3 * numbers.shape[1] * (len(members) + _PARTS), 1) / 2)
    alarms = [*_odd_levels(numbers, own, z), *_odd_slopes(numbers, other_numbers, members, z)]
    within = f" between {counted(len(own), 'group')} of {listing(groups)}" if own else ""
    return gathered(alarms, f"levels, spreads and slopes{within}", "rows out of step")


def as_numbers(whole: pd.DataFrame, groups: list[str]) -> pd.DataFrame:
    """Return the measurements that vary within groups, and indicators of a few classes."""
    table = whole.drop(columns=groups)
    parts = {name: values.to_numpy() for name, values in columns.measurements(table).items()}
    texts = table.select_dtypes(exclude=["number", "bool"])
    for name, values in texts.drop(columns=columns.named(texts, columns.LABEL)).items():
        codes, levels = pd.factorize(values)
        if 1 < len(levels) <= 6:
            for k in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[1:]:
                parts[f"{name} = {levels[k]}"] = np.where(codes < 0, np.nan, codes == k)
    numbers = pd.DataFrame(parts, table.index, dtype=float)
    varied = numbers.max() > numbers.min()
    for name in groups:
        varied &= (numbers.groupby(pd.factorize(whole[name])[0]).std() > 1e-9 * numbers.std()).any()
    return numbers.loc[:, varied]


def _members(groups: pd.DataFrame) -> dict[str, Array]:
    members: dict[str, Array] = {}
    for name, values in groups.items():
        codes, levels = pd.factorize(values)
        members |= {f"{name} '{level}'": codes == k for k, level in enumerate(levels)}
    return members


def _odd_levels(numbers: pd.DataFrame, members: Mapping[str, Array], z: float) -> Iterator[Finding]:
    """Yield the oddest group of each column, if it passes `z` and the least size."""
    for name, values in numbers.items() if members else ():
        order = np.argsort(values.to_numpy())[: values.count()]
        x, found = values.to_numpy()[order], []
        n_distinct = np.count_nonzero(np.diff(x)) + 1
        compare = _rates if n_distinct == 2 else _levels if n_distinct >= _FEWEST else None
        for label, member in members.items():
            own, rest = x[member[order]], x[~member[order]]
            if compare and min(len(own), len(rest)) >= _FEWEST and (odd := compare(own, rest, z)):
                found.append((odd[0] * np.sqrt(len(rest)), label, odd[1]))
        if found and " = " not in str(name):
            _, label, problem = max(found)
            yield alarm("odd_group", f"In {label}, '{name}' {problem}.", name, [label])


def _rates(own: Array, rest: Array, z: float) -> tuple[float, str] | None:
    top = max(own.max(), rest.max())
    p, q = (own == top).mean(), (rest == top).mean()
    se = np.sqrt(q * (1 - q) * (1 / len(own) + 1 / len(rest))) + 1 / len(own)
    if abs(p - q) > max(z * se, 0.25) and (abs(p - (1 - q)) < abs(p - q) / 2 or p in (0, 1)):
        return abs(p - q), f"has a rate of {p:.2f} against {q:.2f} elsewhere: check its coding"
    return None


def _levels(own: Array, rest: Array, z: float) -> tuple[float, str] | None:
    """Compare sorted values. Both of two spreads must differ, as a mixture's shares move one."""
    a, b = (v[(_QUANTILES * (len(v) - 1)).round().astype(int)] for v in (own, rest))
    s, t = (np.array([(v[4] - v[0]) / 2.56, (v[3] - v[1]) / 1.35]) for v in (a, b))
    error, shift = np.sqrt(1 / len(own) + 1 / len(rest)), abs(a[2] - b[2])
    if not t.all():
        return None
    if shift > max((_SHIFT_SDS + z * error) * t.max(), s.max()):
        return min(shift / t.max(), 100), f"is about {a[2]:.3g}, against {b[2]:.3g} elsewhere"
    folds = np.log(np.maximum(s / t, 1e-3))
    plain = abs(np.log(max(own.std() / rest.std(), 1e-3)))
    if min(*np.abs(folds), plain) > max(np.log(_SPREAD_FOLD), z * error) and folds.prod() > 0:
        return plain, f"spreads by {s[0]:.3g}, against {t[0]:.3g} elsewhere: check its unit"
    return None


def _odd_slopes(
    own: pd.DataFrame, others: pd.DataFrame, members: Mapping[str, Array], z: float
) -> Iterator[Finding]:
    """Predict each column from its file's others and from the other files, and compare slopes."""
    (n, width), names = own.shape, own.columns.append(others.columns)
    if n < _FEWEST_FOR_SLOPES or len(names) < 2 or not width:
        return
    values = np.hstack([own.to_numpy(), others.to_numpy()])
    known, x = ~np.isnan(values), _standardised(values)
    pairs = np.sqrt(np.maximum(known.T.astype(float) @ known, 1))
    score, lagged = x.T @ x / pairs, x[1:].T @ x[:-1] / pairs
    yield from _out_of_step(names, width, score, lagged, z)
    parts = {
        f"the rows from {own.index[a]} to {own.index[b - 1]}": (np.arange(n) - a) % n < b - a
        for a, b in pairwise(np.arange(_PARTS + 1) * n // _PARTS)
    }
    labels, inside = [*members, *parts], np.array([*members.values(), *parts.values()], float)
    origins, reported = np.array([str(name).partition(" = ")[0] for name in names]), set()
    for at, same in product(range(width), (True, False)):
        among = ((np.arange(len(names)) < width) == same) & (origins != origins[at])
        strength = np.abs(score[at]) * among
        best = [k for k in np.argsort(-strength)[:_PREDICTORS] if strength[k] > z]
        if not best or (rows := known[:, at] & known[:, best[0]]).sum() < _FEWEST_FOR_SLOPES:
            continue
        design = x[:, best] * rows[:, None]
        fitted = design @ np.linalg.lstsq(design.T @ design, design.T @ x[:, at])[0]
        slope, rest, evidence = _slopes(fitted, x[:, at], rows, inside)
        evidence *= slope < rest / _SLOPE_FOLD
        if evidence.max() > z and labels[worst := int(evidence.argmax())] not in reported:
            reported.add(labels[worst])
            how = "runs against" if slope[worst] < -0.3 * rest[worst] else "has lost its link to"
            message = (
                f"In {labels[worst]}, '{names[at]}' {how} '{names[best[0]]}', which it follows "
                "elsewhere: check for a reversed coding, or samples mixed up."
            )
            yield alarm("odd_slope", message, names[at], [labels[worst]])


def _standardised(values: Array) -> Array:
    """Centre and scale each column, with gaps at 0 and tails held to three deviations."""
    known = ~np.isnan(values)
    x, n = np.where(known, values, 0), np.maximum(known.sum(axis=0), 1)
    for _ in range(2):
        x = (x - x.sum(axis=0) / n) * known
        x = (x / np.maximum(np.sqrt(np.einsum("ij,ij->j", x, x) / n), 1e-300)).clip(-3, 3)
    return np.asfortranarray(x)


def _slopes(x: Array, y: Array, used: Array, inside: Array) -> tuple[Array, Array, Array]:
    """Return the slope within each group and outside it, and the z of the second less the first.

    Its variances are the larger of the usual and White's, all from sums of x^a y^b.
    """
    powers = np.cumprod([used * 1.0, x, x, x, x], axis=0)
    terms = np.vstack([powers, powers[:4] * y, powers[:3] * y**2])
    within = terms @ inside.T
    sums = np.stack([within, terms.sum(axis=1, keepdims=True) - within], axis=1)
    plain, once, twice = sums[:5], sums[5:9], sums[9:]
    with np.errstate(divide="ignore", invalid="ignore"):
        n, mean = plain[0], plain[1] / plain[0]
        spread = plain[2] - n * mean**2
        b = (once[1] - mean * once[0]) / spread
        a = once[0] / n - b * mean
        squares = twice - 2 * (a * once[:3] + b * once[1:]) + a**2 * plain[:3]
        squares += 2 * a * b * plain[1:4] + b**2 * plain[2:]
        robust = (squares[2] - 2 * mean * squares[1] + mean**2 * squares[0]) / spread**2
        variance = np.maximum(robust, np.maximum(squares[0] / n, 0.2) / spread)
        varied = (
            (n >= 0.75 * _FEWEST_FOR_SLOPES)
            & (twice[0] - once[0] ** 2 / n > 1e-6 * n)
            & (spread > 1e-9)
        )
        evidence = (b[1] - b[0]) / np.sqrt(variance.sum(axis=0))
    return b[0], b[1], np.where(varied.all(axis=0), evidence, 0)


def _out_of_step(
    names: pd.Index, width: int, score: Array, lagged: Array, z: float
) -> Iterator[Finding]:
    """Find a column that goes with another one row on, though neither goes with itself."""
    smooth = np.abs(np.diag(lagged)) > 3
    evidence = (
        np.abs(lagged) * ~(smooth[:, None] & smooth) * (np.abs(lagged) > 0.25 * np.abs(score))
    )
    evidence *= np.abs(lagged) > 2 * np.maximum.outer(*[np.abs(np.diag(lagged))] * 2)
    evidence[width:, width:] = 0
    a, b = np.unravel_index(evidence.argmax(), evidence.shape)
    if evidence[a, b] > z + 1:
        message = f"'{names[a]}' goes with the previous row's '{names[b]}': rows have slipped."
        yield alarm("shifted_rows", message, names[min(a, b)], [])
