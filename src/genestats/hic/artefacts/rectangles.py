"""The scan of one window for stripes and blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from genestats.core.checks import Array
from genestats.hic.artefacts import kernels, windows
from genestats.hic.artefacts.windows import Window

_FOLDS = (2.0, 3.0, 5.0)
_MAX_FOLD = 30
_HEIGHTS = np.array([1, 2, 3, 4, 6, 10, 16, 32, 64])
_ROUNDS = 4
_TILE, _FEWEST_TILES = 5, 100
_END_COST = 3.0  # the log-likelihood ratio that justifies an end short of the whole row


@dataclass(frozen=True)
class Rule:
    """What counts as a block. `threshold` is a log-likelihood ratio."""

    conditions: list[str]
    log_tests: float
    threshold: float
    min_fold: float
    min_shared_fold: float
    min_length: int
    structure_sds: float


@dataclass(frozen=True)
class _Hypothesis:
    """That the conditions `raised` have a block. The arrays hold just those, by pixel."""

    raised: list[int]
    counts: Array
    means: Array
    dispersion: Array
    contrast: tuple["_Hypothesis", ...] = ()  # these conditions and the others, each on its own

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
    """Return one for all conditions; and one for each, given what the others show.

    Structure that the conditions share is a gamma factor, updated first by the pixel's
    surroundings and then by the pixel itself.
    """
    means = windows.background(window, use)
    counts = np.minimum(window.counts, _MAX_FOLD * means + 2)  # a few hot pixels make no block
    covariance, n = windows.scatter(counts, means, use), len(counts)
    own = np.diag(covariance).clip(1e-3)
    common = np.clip((covariance.sum() - covariance.trace()) / max(n * (n - 1), 1), 0, own.min())
    share = means / means.sum(axis=0)
    pooled = common + ((own - common)[:, None] * share**2).sum(axis=0, keepdims=True)
    total, expected = counts.sum(axis=0, keepdims=True), means.sum(axis=0, keepdims=True)
    hypotheses = [_Hypothesis(list(range(n)), total, expected, pooled)]
    for c in range(n if n > 1 else 0):
        weight = use / (1 + (own - common)[:, None] * means) * (np.arange(n) != c)[:, None]
        seen, due = (common * (values * weight).sum(axis=0) for values in (counts, means))
        around = (1 + window.nearby(seen)) / (1 + window.nearby(due))
        factor = around * (1 + seen) / (1 + due * around)
        dispersion = np.maximum(own[c] - common + common / (1 + seen), 1e-3)
        spread = np.broadcast_to((own - common)[:, None], means.shape)
        sides = [c], [other for other in range(n) if other != c]
        contrast = tuple(_Hypothesis(k, counts[k], means[k], spread[k]) for k in sides)
        hypotheses.append(
            _Hypothesis([c], counts[[c]], means[[c]] * factor, dispersion[None], contrast)
        )
    return hypotheses


def scan(window: Window, rule: Rule) -> list[tuple[Any, ...]]:
    """Find a window's blocks, refit the background without them, and repeat until they hold.

    The first round is lenient, since a large block inflates the background and its dispersion.
    """
    use = before = np.ones(window.counts.shape, bool)
    rows: list[tuple[Any, ...]] = []
    for turn in range(_ROUNDS):
        hypotheses, taken = _hypotheses(window, use), np.zeros(len(window.i), bool)
        structure = [_structure(window, each, np.asarray(use.all(axis=0))) for each in hypotheses]
        use, rows = np.ones_like(use), []
        candidates = _candidates(window, hypotheses, rule.threshold * (1 if turn else 0.5))
        for rank, (total, edges, which) in enumerate(candidates):
            inside, hypothesis = _inside(window, *edges), hypotheses[which]
            new = inside & ~taken
            if 2 * new.sum() <= inside.sum():
                continue
            shared = which > 0 and _is_shared(hypothesis, new, rule)
            which, hypothesis = (0, hypotheses[0]) if shared else (which, hypothesis)
            if shared or new.sum() < inside.sum():  # what is left of it must pass on its own
                total = max(hypothesis.scores(fold)[new].sum() for fold in _FOLDS)
            if total < rule.threshold * (1 if turn else 0.5):
                continue
            if turn and which and hypothesis.level(new)[0] < rule.structure_sds * structure[which]:
                continue
            edges, inside = _whole_rows(window, hypothesis, edges, inside)
            if turn == rank == 0 or _is_sharp(window, hypothesis, edges, ~taken, rule, which == 0):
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


def _structure(window: Window, hypothesis: _Hypothesis, use: Array) -> float:
    """Return the robust standard deviation of the log fold among tiles, beyond their noise.

    Cell types differ in their compartments and domains all over the map. That sets how large a
    block's fold must be before it says anything about a rearrangement.
    """
    tile = (window.i // _TILE * window.size + window.j // _TILE)[use]
    counts, means = hypothesis.counts.sum(axis=0), hypothesis.means.sum(axis=0)
    seen, due, size = (np.bincount(tile, v[use]) for v in (counts, means, np.ones(len(use))))
    kept = (due >= 20) & (size > _TILE**2 / 2)
    if kept.sum() < _FEWEST_TILES:
        return 0.0
    logs = np.log((seen[kept] + 0.5) / (due[kept] + 0.5))
    noise = 1 / due[kept] + hypothesis.dispersion.mean() / size[kept]
    spread = np.subtract(*np.quantile(logs, [0.84, 0.16])) / 2
    return float(np.sqrt(max(spread**2 - np.median(noise), 0)))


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
    """Say which pixels join the bins a to b with the bins c to d."""
    inside = np.zeros(len(window.i), bool)
    for top, bottom, left, right in ((a, b, c, d), (c, d, a, b)):
        rows = slice(*np.searchsorted(window.i, [top, bottom + 1]))
        inside[rows] |= (window.j[rows] >= left) & (window.j[rows] <= right)
    return inside


def _whole_rows(
    window: Window, hypothesis: _Hypothesis, edges: tuple[int, ...], inside: Array
) -> tuple[tuple[int, ...], Array]:
    """Extend a stripe that nearly fills its rows, unless the rest is clearly not raised."""
    a, b, c, d = _across_then_along(edges)
    if d - c + 1 >= 0.75 * window.size:
        whole, fold = _inside(window, a, b, 0, window.size), np.exp(hypothesis.level(inside)[0])
        if hypothesis.scores(fold)[whole & ~inside].sum() > -_END_COST:
            return (0, window.size - 1, a, b), whole
    return edges, inside


def _across_then_along(edges: tuple[int, ...]) -> tuple[int, ...]:
    return edges if edges[1] - edges[0] <= edges[3] - edges[2] else (*edges[2:], *edges[:2])


def _is_shared(hypothesis: _Hypothesis, pixels: Array, rule: Rule) -> bool:
    """Say whether the other conditions are raised too, and not clearly less."""
    (own, v1), (others, v2) = (side.level(pixels) for side in hypothesis.contrast)
    return others > 2 * np.sqrt(v2) and own - others < np.sqrt(2 * rule.threshold * (v1 + v2))


def _is_sharp(
    window: Window,
    hypothesis: _Hypothesis,
    edges: tuple[int, ...],
    free: Array,
    rule: Rule,
    shared: bool,
) -> bool:
    """Say whether a block is long, steps down at each side, and stays up along its length."""
    a, b, c, d = _across_then_along(edges)
    inside = _inside(window, a, b, c, d)
    if min(d - c + 1, inside.sum()) < rule.min_length:
        return False
    least = np.log(rule.min_shared_fold if shared else rule.min_fold)

    def steps_down(within: Array, without: Array, errors: float) -> bool:
        within, without = within & free, without & free & ~inside
        if not (within.any() and without.any()):
            return errors > 0
        (high, v1), (low, v2) = hypothesis.level(within), hypothesis.level(without)
        return high - low + errors * np.sqrt(v1 + v2) >= least

    rims, flanks = (
        [
            _inside(window, a - out, a - out, c, d),
            _inside(window, b + out, b + out, c, d),
            _inside(window, a, b, c - out, c - out),
            _inside(window, a, b, d + out, d + out),
        ]
        for out in (0, 1)
    )
    rim, flank = np.any(rims, axis=0), np.any(flanks, axis=0)
    thirds = np.array_split(np.arange(c, d + 1), min(3, d - c + 1))
    return (
        steps_down(rim, flank, -2 if shared else 1)
        and all(steps_down(*side, 2.5) for side in zip(rims, flanks, strict=True))
        and all(steps_down(_inside(window, a, b, t[0], t[-1]), flank, 2.5) for t in thirds)
    )
