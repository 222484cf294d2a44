"""Finding bins of low mappability, and the stripes and blocks of structural variants."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.batch import run_chunks
from genestats.core.checks import (
    Array,
    as_floats,
    as_fractions,
    check_integer,
    check_level,
    check_size,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.hic import _scan_kernels as kernels
from genestats.hic import _windows
from genestats.hic._windows import Window
from genestats.hic.contacts import Contacts, check_contacts
from genestats.hic.locate import describe_bins, find_regions, locate_pixels
from genestats.hic.masks import EDGES, Mask
from genestats.stats import find_gap

MAX_WINDOW = 3_000
_WINDOW = 400
_FOLDS = (2.0, 3.0, 5.0)
_HEIGHTS = np.array([1, 2, 3, 4, 6, 10, 16, 32, 64])
_ROUNDS = 4
_MAX_REPORTED = 10
_COLUMNS = [*EDGES, "condition", "n_pixels", "fold", "pvalue"]


def find_artefacts(
    contacts: Contacts, *, regions: Any = None, ignore: Any = None, executor: Any = None
) -> Mask:
    """Run `find_low_mappability`, if the bins have mappability, and then `find_stripes`.

    Both run with their defaults. Apply the result with `Contacts.masked`.
    """
    check_contacts(contacts)
    mask = Mask.of(len(contacts.bins))
    if "mappability" in contacts.bins:
        mask = find_low_mappability(contacts, regions=regions)
    clean = contacts.masked(Mask(bins=mask.bins))
    return mask | find_stripes(clean, regions=regions, ignore=ignore, executor=executor)


def find_low_mappability(
    contacts: Contacts, *, threshold: float | None = None, regions: Any = None, alpha: float = 0.01
) -> Mask:
    """Find the bins whose mappability is too low to trust.

    The cut-off is where the contacts put it. Going up from the lowest mappability, it follows the
    run of bins whose coverage, in every condition, is far from what distance, GC content and
    restriction sites predict. Without such a run, a clear gap in mappability sets it
    (`genestats.stats.find_gap`). Bins of unknown mappability are always in the mask.

    Parameters
    ----------
    threshold
        Take the bins below this mappability instead.
    regions
        Where to look at the contacts; see `expected_cis`.
    alpha
        The false-alarm rate for the whole map, at most.
    """
    check_contacts(contacts)
    if "mappability" not in contacts.bins:
        raise InputError("The bins have no mappability: give read_contacts a bins= table with it.")
    values, alpha = contacts.bins["mappability"], check_level(alpha, "alpha")
    if threshold is not None:
        threshold = float(as_fractions(threshold, "threshold", ndim=0))
        reason = "the given threshold"
    else:
        threshold, reason = _mappability_threshold(contacts, regions, alpha)
    low, unknown = (
        (v & ~contacts.mask.bins).to_numpy() for v in (values < threshold, values.isna())
    )
    message = "No bin stands apart by low mappability."
    findings = [notice("no_low_mappability", message)]
    if low.any():
        labels = contacts.bins.get("bin_id", contacts.bins.index.to_series())[low]
        message = (
            f"Mappability is below {threshold:.3g} in {counted(int(low.sum()), 'bin')} "
            f"({listing(labels)}); the cut-off comes from {reason}."
        )
        findings = [
            notice(
                "low_mappability", message, threshold=threshold, n=low.sum(), bins=[*labels[:50]]
            )
        ]
    if unknown.any():
        message = f"Mappability is unknown in {counted(int(unknown.sum()), 'bin')}."
        findings.append(notice("unknown_mappability", message, n=unknown.sum()))
    return Mask(bins=low | unknown, findings=Findings(findings))


def _mappability_threshold(contacts: Contacts, regions: Any, alpha: float) -> tuple[float, str]:
    values = contacts.bins["mappability"].to_numpy(float)
    known = np.flatnonzero(~np.isnan(values) & ~contacts.mask.bins)
    if len(known) < 2:
        return 0.0, ""
    trusted = values >= np.quantile(values[known], 0.25)
    effect, score, best = np.zeros((3, len(values)))
    spans = _windows.window_spans(contacts, find_regions(contacts.bins, regions), _WINDOW)
    for window in _windows.windows(contacts, spans, contacts.mask):
        own = slice(window.first, window.first + window.size)
        fit = _windows.bin_effects(window, np.ones(window.counts.shape, bool), trusted[own])
        variance = fit.variance.max(axis=0) + max(fit.spread(trusted[own]), 0.11) ** 2
        better = np.flatnonzero(1 / variance > best[own])
        at = window.first + better
        effect[at], best[at] = fit.least()[better], 1 / variance[better]
        # A bin counts for the run from 2.8 standard deviations, and one alone can be decisive.
        score[at] = np.minimum(effect[at] ** 2 * best[at] / 2 - 4, 2 - np.log(alpha))
    order = known[np.argsort(values[known], kind="stable")]
    totals = np.where(np.diff(values[order]) > 0, score[order].cumsum()[:-1], -np.inf)
    last = int(totals[: len(order) // 2].argmax())
    if totals[last] > -np.log(alpha):
        run = order[: last + 1]
        fold = np.exp(np.median(effect[run][best[run] > 0]))
        reason = f"their coverage, which is {fold:.2g} times the prediction"
        return float(values[order[last : last + 2]].mean()), reason
    gap = find_gap(values[known], side="low", alpha=alpha / 2)
    return (gap.threshold, "a gap in mappability") if gap.found else (0.0, "")


@dataclass(frozen=True)
class _Rule:
    conditions: list[str]
    log_tests: float
    threshold: float
    min_fold: float
    min_length: int


def find_stripes(
    contacts: Contacts,
    *,
    regions: Any = None,
    ignore: Any = None,
    min_fold: float = 1.8,
    min_length: int = 8,
    window: int = _WINDOW,
    alpha: float = 0.01,
    executor: Any = None,
) -> Mask:
    """Find stripes and blocks of raised contacts, in one condition or in all.

    A scan statistic (Kulldorff 1997) adds negative-binomial log-likelihood ratios over rectangles,
    against a background of distance decay and bin effects that is refitted without them. A
    rearrangement has sharp edges and an even interior; domains, compartments and loops, which do
    not, are left alone.

    Parameters
    ----------
    regions
        Where to look; see `expected_cis`.
    ignore
        Pixels that are no evidence either way, such as the loops to be tested.
    min_fold
        The least step in contacts across the edges.
    min_length
        The least length of the longer side, in bins. Keep it above the width of a loop.
    window
        The side of the squares that are scanned along the diagonal, in bins. They overlap by half,
        so everything within half a window of the diagonal is seen.
    alpha
        The approximate false-alarm rate for the whole map.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> contacts = simulate(60, replicates={"wt": 2, "ko": 2}, blocks=[(10, 11, 20, 39, {"ko": 3})])
    >>> find_stripes(contacts).blocks.to_numpy()[0, :5].tolist()
    [10, 11, 20, 39, 'ko']
    """
    check_contacts(contacts)
    contacts._require_counts("The search for stripes")
    reject(
        as_floats(min_fold, "min_fold", ndim=0) < 1, min_fold, "min_fold", "it must be 1 or more"
    )
    window = check_integer(window, "window", minimum=_windows.MIN_BINS)
    check_size(window, MAX_WINDOW, "bins in a window", "scan a map with wider bins")
    n, skipped = len(contacts.bins), contacts.mask
    if ignore is not None:
        found = locate_pixels(contacts.bins, ignore)
        skipped |= Mask(bins=np.zeros(n, bool), _keys=(found.i * n + found.j)[found.i >= 0])
    spans = _windows.window_spans(contacts, find_regions(contacts.bins, regions), window)
    conditions = list(contacts._members)
    n_tests = sum((b - a) ** 2 / 2 for a, b in spans) * (len(conditions) + (len(conditions) > 1))
    rule = _Rule(
        conditions,
        np.log(max(n_tests, 1)),
        np.log(max(n_tests, 1) / check_level(alpha, "alpha")),
        min_fold,
        check_integer(min_length, "min_length"),
    )
    chunks = _windows.windows(contacts, spans, skipped)
    scanned = list(run_chunks(_scan, chunks, rule, executor=executor, label="Finding stripes"))
    blocks = _distinct(pd.DataFrame([row for rows in scanned for row in rows], columns=_COLUMNS))
    findings = [_report(contacts, row) for row in blocks.head(_MAX_REPORTED).itertuples()]
    if len(blocks) > _MAX_REPORTED:
        message = f"Found {len(blocks):,} stripes and blocks in all; the mask lists them."
        findings.append(notice("more_stripes", message, n=len(blocks)))
    elif not scanned:
        message = "The map has too few bins or contacts to be searched for stripes."
        findings.append(notice("stripes_not_searched", message))
    elif blocks.empty:
        findings.append(notice("no_stripes", "No stripe or block stands out in any condition."))
    return Mask(bins=np.zeros(n, bool), blocks=blocks, findings=Findings(findings))


def _report(contacts: Contacts, block: Any) -> Finding:
    sides = [(block.first1, block.last1), (block.first2, block.last2)]
    where = " x ".join(describe_bins(contacts.bins, *side) for side in sides)
    who = "every replicate" if block.condition == "all" else f"{block.condition} only"
    message = (
        f"A stripe or block of {counted(block.n_pixels, 'pixel')} at {where} has "
        f"{block.fold:.1f} times the expected contacts, in {who}."
    )
    return notice("stripe", message, **{name: getattr(block, name) for name in _COLUMNS})


def _distinct(blocks: pd.DataFrame) -> pd.DataFrame:
    """Drop a block that lies within a larger one, as seen from another window."""
    blocks = blocks.astype(dict.fromkeys(EDGES, int)).drop_duplicates(EDGES)
    edges = blocks[EDGES].to_numpy() * [-1, 1, -1, 1]
    inside = np.array([(edges >= own).all(axis=1).sum() > 1 for own in edges], bool)
    return blocks[~inside].sort_values("pvalue", kind="stable", ignore_index=True)


@dataclass(frozen=True)
class _Hypothesis:
    """That the conditions `raised` have a block. The arrays hold just those, by pixel."""

    raised: list[int]
    counts: Array
    means: Array
    dispersion: Array

    def scores(self, fold: float) -> Array:
        size = 1 / self.dispersion
        loss = np.log1p((fold - 1) * self.means / (size + self.means))
        return (self.counts * np.log(fold) - (self.counts + size) * loss).sum(axis=0)

    def level(self, pixels: Array) -> tuple[float, float]:
        """Return log observed over expected among these pixels, and its variance."""
        means = self.means[:, pixels]
        weight = 1 / (1 + self.dispersion[:, pixels] * means)
        seen, due = (self.counts[:, pixels] * weight).sum() + 0.5, (means * weight).sum() + 0.5
        return np.log(seen / due), 1 / seen + (1 - weight.mean()) / due


def _hypotheses(window: Window, use: Array) -> list[_Hypothesis]:
    """Return one for all conditions; and one for each, given what the others show at a pixel."""
    counts, means = window.counts, _windows.background(window, use)
    covariance, n = _windows.scatter(counts, means, use), len(counts)
    own = np.diag(covariance).clip(1e-3)
    common = np.clip((covariance.sum() - covariance.trace()) / max(n * (n - 1), 1), 0, own.min())
    share = means / means.sum(axis=0)
    pooled = common + ((own - common)[:, None] * share**2).sum(axis=0, keepdims=True)
    total, expected = counts.sum(axis=0, keepdims=True), means.sum(axis=0, keepdims=True)
    hypotheses = [_Hypothesis(list(range(n)), total, expected, pooled)]
    for c in range(n if n > 1 else 0):
        weight = (use / (1 + (own - common)[:, None] * means))[np.arange(n) != c]
        seen, due = (
            1 + common * (np.delete(v, c, 0) * weight).sum(axis=0) for v in (counts, means)
        )
        dispersion = np.maximum(own[c] - common + common / seen, 1e-3)
        hypotheses.append(_Hypothesis([c], counts[[c]], means[[c]] * seen / due, dispersion[None]))
    return hypotheses


def _scan(window: Window, rule: _Rule) -> list[tuple[Any, ...]]:
    """Find a window's blocks, refit the background without them, and repeat until they hold.

    The first round is lenient, since a large block inflates the background and its dispersion.
    """
    use, rows, before = np.ones(window.counts.shape, bool), [], None
    for turn in range(_ROUNDS):
        hypotheses, taken = _hypotheses(window, use), np.zeros(len(window.i), bool)
        use, rows = np.ones_like(use), []
        candidates = _candidates(window, hypotheses, rule.threshold * (1 if turn else 0.5))
        for rank, (total, edges, which) in enumerate(candidates):
            inside, hypothesis = _inside(window, *edges), hypotheses[which]
            new = inside & ~taken
            if new.sum() < inside.sum():  # what is left of it must pass on its own
                total = max(hypothesis.scores(fold)[new].sum() for fold in _FOLDS)
            if total < rule.threshold * (1 if turn else 0.5) or 2 * new.sum() <= inside.sum():
                continue
            if turn == rank == 0 or _is_sharp_and_even(window, hypothesis, edges, taken, rule):
                taken |= inside
                use[hypothesis.raised] &= ~inside
                name = "all" if which == 0 else rule.conditions[which - 1]
                fold, pvalue = np.exp(hypothesis.level(new)[0]), np.exp(rule.log_tests - total)
                place = [edge + window.first for edge in edges]
                rows.append((*place, name, int(inside.sum()), fold, min(pvalue, 1.0)))
        if not rows or (turn and np.array_equal(use, before)):
            break
        before = use
    return rows


def _candidates(
    window: Window, hypotheses: list[_Hypothesis], floor: float
) -> list[tuple[float, tuple[int, ...], int]]:
    """Return the best rectangle from each row, under each hypothesis and fold, best first."""
    best: dict[tuple[int, ...], tuple[float, int]] = {}
    for which, hypothesis in enumerate(hypotheses):
        for fold in _FOLDS:
            table = kernels.summed_area(window.square(hypothesis.scores(fold)))
            totals, edges = np.zeros(window.size), np.zeros((window.size, 4), np.int64)
            kernels.best_rectangles(table, _HEIGHTS, floor / 2, totals, edges)
            passed = totals > floor
            for total, (a, b, c, d) in zip(totals[passed], edges[passed].tolist(), strict=True):
                key = min((a, b, c, d), (c, d, a, b))
                best[key] = max(best.get(key, (0.0, 0)), (total, which))
    return sorted(((total, key, which) for key, (total, which) in best.items()), reverse=True)


def _inside(window: Window, a: int, b: int, c: int, d: int) -> Array:
    rows, columns = np.zeros((2, window.size), bool)
    rows[max(a, 0) : max(b + 1, 0)] = columns[max(c, 0) : max(d + 1, 0)] = True
    return (rows[window.i] & columns[window.j]) | (rows[window.j] & columns[window.i])


def _is_sharp_and_even(
    window: Window, hypothesis: _Hypothesis, edges: tuple[int, ...], taken: Array, rule: _Rule
) -> bool:
    """Say whether contacts step down by `min_fold` at each side, and stay up along the block."""
    a, b, c, d = edges if edges[1] - edges[0] <= edges[3] - edges[2] else (*edges[2:], *edges[:2])
    if d - c + 1 < rule.min_length:
        return False
    inside, step = _inside(window, a, b, c, d), np.log(rule.min_fold)
    sides = [
        ((a, a, c, d), (a - 1, a - 1, c, d)),
        ((b, b, c, d), (b + 1, b + 1, c, d)),
        ((a, b, c, c), (a, b, c - 1, c - 1)),
        ((a, b, d, d), (a, b, d + 1, d + 1)),
    ]
    pairs = [(_inside(window, *rim), _inside(window, *flank) & ~inside) for rim, flank in sides]
    flanks = np.any([flank for _, flank in pairs], axis=0)
    for third in np.array_split(np.arange(c, d + 1), min(3, d - c + 1)):
        pairs.append((_inside(window, a, b, third[0], third[-1]), flanks))
    for within, without in [*pairs, (inside, flanks)]:
        if (within & ~taken).any() and (without & ~taken).any():
            (high, v1), (low, v2) = (hypothesis.level(part & ~taken) for part in (within, without))
            if high - low + (1 if within is inside else 2.5) * np.sqrt(v1 + v2) < step:
                return False
    return True
