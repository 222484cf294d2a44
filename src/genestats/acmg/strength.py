"""The strength of a kind of evidence, measured on variants whose class is known."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.acmg import plots
from genestats.acmg.bayes import log_odds_per_point
from genestats.acmg.data import DEFAULT_STRENGTH, POINTS, STRENGTHS, Code, parse_codes
from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_integer, check_level, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import IntervalRule, Limits, critical_value
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.stats.search import crossing

_RESULTS = pd.Index(["positive", "negative"], name="result")
_FEWEST_CONTROLS = 11
_SEARCH_RANGE = 50.0

Counts = tuple[int, int, int, int]
"""Pathogenic controls with a result and in all, then the same for benign controls."""


def _koopman_limits(fit: "OddsPath", level: float) -> Limits:
    """Return the score limits of both likelihood ratios."""
    totals = fit.counts.sum()
    ends = [
        _score_interval((a, totals["pathogenic"], b, totals["benign"]), level)
        for a, b in fit.counts.to_numpy()
    ]
    lower, upper = np.transpose(ends)
    return pd.Series(lower, _RESULTS), pd.Series(upper, _RESULTS)


class OddsPath(Estimate[pd.Series]):
    """The likelihood ratios of a positive and of a negative result.

    Intervals and p-values (against a ratio of 1) are from the score test, and `se` is that of the
    ratio's natural log.

    Attributes
    ----------
    counts
        The controls, by result and class.
    odds_very_strong
        The ratio that counts as very strong evidence.
    """

    counts: pd.DataFrame
    odds_very_strong: float
    _interval: IntervalRule = _koopman_limits

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return each ratio with its interval and the evidence that it amounts to.

        ``strength`` is that of the estimate, such as "pathogenic_moderate" or "indeterminate".
        ``assured_strength`` is that of the interval's end nearest to 1.
        """
        frame = super().to_frame(level)
        nearest = np.clip(1.0, frame["lower"], frame["upper"])
        for name, ratios in (("strength", frame["estimate"]), ("assured_strength", nearest)):
            frame[name] = [_strength(ratio, self.odds_very_strong) for ratio in ratios]
        return frame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw both ratios, with a dotted line where each strength begins."""
        return plots.odds_path(self, ax)


@public
def odds_path(
    *,
    true_positives: int,
    false_negatives: int,
    false_positives: int,
    true_negatives: int,
    odds_very_strong: float = 350,
) -> OddsPath:
    """Measure the odds of pathogenicity of an assay or a criterion, from control variants.

    OddsPath (Brnich et al. 2019) is the odds of being pathogenic among controls with a result,
    over those odds among all controls. That is the result's likelihood ratio. Intervals are
    Koopman's (1984) score intervals, which hold with few controls and with empty cells. Where no
    control contradicts a result, the estimate assumes that the next one would, as Brnich et al.
    advise, but never crosses 1 by it. The interval uses the counts as they are.

    Parameters
    ----------
    true_positives, false_negatives
        Pathogenic controls with an abnormal (positive) result, and with a normal one.
    false_positives, true_negatives
        The same for benign controls.
    odds_very_strong
        Sets where the strengths begin: at this ratio, and at its square, fourth and eighth roots.

    Returns
    -------
    OddsPath
        The likelihood ratios of a positive and of a negative result.

    References
    ----------
    Brnich et al. (2019). Genome Medicine 12, 3.
    Koopman (1984). Biometrics 40, 513.

    Examples
    --------
    >>> assay = odds_path(
    ...     true_positives=18, false_negatives=2, false_positives=1, true_negatives=19
    ... )
    >>> assay.to_frame()[["estimate", "lower", "upper", "strength"]].round(2)
              estimate  lower   upper             strength
    result
    positive     18.00   3.77  101.72  pathogenic_moderate
    negative      0.11   0.03    0.32      benign_moderate
    """
    log_odds_per_point(odds_very_strong)
    tp = check_integer(true_positives, "true_positives", minimum=0)
    fn = check_integer(false_negatives, "false_negatives", minimum=0)
    fp = check_integer(false_positives, "false_positives", minimum=0)
    tn = check_integer(true_negatives, "true_negatives", minimum=0)
    if not (tp + fn and fp + tn):
        raise EstimationError("A likelihood ratio needs both pathogenic and benign controls.")
    tables = [(tp, tp + fn, fp, fp + tn), (fn, tp + fn, tn, fp + tn)]
    findings = []
    if 0 in (tp, fn, fp, tn):
        message = "A cell is empty, so its ratio assumes one contrary control."
        findings.append(notice("empty_cell", message, "adjusted"))
    if (n := tp + fn + fp + tn) < _FEWEST_CONTROLS:
        message = f"{n} controls are too few: moderate evidence needs {_FEWEST_CONTROLS}."
        findings.append(notice("few_controls", message, doubtful=True, n=n))
    estimate, se = zip(*map(_ratio, tables), strict=True)
    return OddsPath(
        estimate=pd.Series(estimate, _RESULTS),
        se=pd.Series(se, _RESULTS),
        pvalue=pd.Series([2 * special.ndtr(-abs(_score(0.0, t))) for t in tables], _RESULTS),
        method="OddsPath with score intervals",
        scale="likelihood ratio",
        counts=pd.DataFrame([[tp, fp], [fn, tn]], _RESULTS, ["pathogenic", "benign"]),
        odds_very_strong=float(odds_very_strong),
        findings=Findings(findings),
    )


@public
def code_strengths(
    codes: Any, pathogenic: Any, *, level: float = 0.95, odds_very_strong: float = 350
) -> pd.DataFrame:
    """Return the `odds_path` of meeting each code at its strength or above, as a row per code.

    `codes` has the met codes of each variant, and `pathogenic` is 1 or 0 for each (NaN leaves a
    variant out). If those classes were themselves derived from the codes, the ratios are too far
    from 1.

    Returns
    -------
    DataFrame
        A row per code: its counts, likelihood ratio, limits and strength.

    References
    ----------
    Brnich et al. (2019). Genome Medicine 12, 3.
    Koopman (1984). Biometrics 40, 513.

    Examples
    --------
    >>> table = code_strengths(["PS3", "PS3, PM2", "PM2", "PM2", ""], [1, 1, 1, 0, 0])
    >>> table["n_pathogenic"].to_dict()
    {'PS3': 2, 'PM2': 2}
    """
    check_level(level)
    log_odds_per_point(odds_very_strong)
    variants = codes if isinstance(codes, pd.Series) else pd.Series(list(codes), dtype=object)
    labels = align(pathogenic, variants.index, "pathogenic")
    labels = as_floats(labels, "pathogenic", ndim=1, allow_nan=True)
    reject(~np.isin(labels, (0, 1)) & ~np.isnan(labels), labels, "pathogenic", "use 1, 0 or NaN")
    totals = int((labels == 1).sum()), int((labels == 0).sum())
    if not all(totals):
        raise EstimationError("A likelihood ratio needs both pathogenic and benign controls.")
    met: Counter[tuple[Code, float]] = Counter()
    for (row, text), label in zip(variants.items(), labels, strict=True):
        try:
            met.update((code, label) for code in parse_codes(text) if not np.isnan(label))
        except InputError as error:
            raise InputError(f"codes, row '{row}': {error}") from None
    criteria, ladder = list(DEFAULT_STRENGTH), list(POINTS)
    seen = sorted(
        {code for code, _ in met},
        key=lambda code: (criteria.index(code.criterion), ladder.index(code.strength)),
    )
    rows = {}
    for at, code in enumerate(seen):
        reaching = [other for other in seen[at:] if other.criterion == code.criterion]
        a, b = (sum(met[other, label] for other in reaching) for label in (1, 0))
        counts = (a, totals[0], b, totals[1])
        ratio, ends = _ratio(counts)[0], _score_interval(counts, level)
        strengths = [_strength(x, odds_very_strong) for x in (ratio, np.clip(1.0, *ends))]
        rows[str(code)] = [a, b, ratio, *ends, *strengths]
    names = ["n_pathogenic", "n_benign", "estimate", "lower", "upper"]
    names += ["strength", "assured_strength"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="code"), names)


@public
def evidence_code(
    likelihood_ratio: float,
    *,
    pathogenic: str = "PP1",
    benign: str = "BS4",
    odds_very_strong: float = 350,
) -> str | None:
    """Turn a likelihood ratio into a criterion at the strength that it reaches.

    The default criteria are those of segregation, for the ratio of `carrier.cosegregation`.

    Returns
    -------
    str or None
        A code that `classify` takes, or None if the ratio is too near 1.

    References
    ----------
    Tavtigian et al. (2018). Genetics in Medicine 20, 1054.

    Examples
    --------
    >>> [evidence_code(ratio) for ratio in (20, 5, 1.5, 0.4)]
    ['PP1_Strong', 'PP1_Moderate', None, 'BS4_Supporting']
    """
    ratio = as_floats(likelihood_ratio, "likelihood_ratio", ndim=0)
    reject(ratio < 0, ratio, "likelihood_ratio", "give the ratio, not its log")
    side, _, strength = _strength(max(float(ratio), 1e-300), odds_very_strong).partition("_")
    return str(Code(pathogenic if side == "pathogenic" else benign, strength)) if strength else None


def _ratio(counts: Counts) -> tuple[float, float]:
    """Return the likelihood ratio, and the standard error of its log."""
    a, m, b, n = counts
    if not (a or b):
        return math.nan, math.nan
    filled_a, filled_b = max(a, 1), max(b, 1)
    ratio = (filled_a / m) / (filled_b / n)
    if not (a and b):
        ratio = max(ratio, 1.0) if a else min(ratio, 1.0)
    return ratio, math.sqrt(1 / filled_a - 1 / m + 1 / filled_b - 1 / n)


def _score(log_ratio: float, counts: Counts) -> float:
    """Return the score statistic for a ratio of two proportions, which falls as the ratio rises."""
    a, m, b, n = map(float, counts)
    if not (a or b):
        return 0.0
    ratio = math.exp(log_ratio)
    linear = ratio * (m + b) + a + n
    root = math.sqrt(max(linear**2 - 4 * ratio * (m + n) * (a + b), 0.0))
    benign = 2 * (a + b) / (linear + root)
    variance = ratio * benign * ((1 - ratio * benign) / m + ratio * (1 - benign) / n)
    return (a / m - ratio * b / n) / math.sqrt(max(variance, 1e-300))


def _score_interval(counts: Counts, level: float) -> tuple[float, float]:

    def end(z: float) -> float:
        return math.exp(crossing(lambda x: z - _score(x, counts), -_SEARCH_RANGE, _SEARCH_RANGE))

    z = critical_value(level)
    return end(z) if counts[0] else 0.0, end(-z) if counts[2] else math.inf


def _strength(ratio: float, odds_very_strong: float) -> str:
    points = math.log(ratio) / log_odds_per_point(odds_very_strong)
    reached = [name for name in STRENGTHS if abs(points) >= POINTS[name] - 1e-9]
    return (
        f"{'pathogenic' if points > 0 else 'benign'}_{reached[0]}" if reached else "indeterminate"
    )
