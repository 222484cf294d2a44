"""CGBench's scores for predicted curations (Queen et al. 2025)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.acmg.data import split_codes
from genestats.core.alignment import align, align_series, labels_of
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, as_floats, check_integer, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import IntervalRule, Limits, wilson_limits
from genestats.core.results import Estimate, Result
from genestats.io.roles import name_key
from genestats.stats.resampling import bootstrap_totals

_LENGTH_AT_LEVEL = {1: 1, 2: 2, 3: 3, 4: None}
_RATES = pd.Index(["true_positive_rate", "true_negative_rate", "f1"])
_VERDICTS = {"1": 1, "1.0": 1, "true": 1, "met": 1}
_VERDICTS |= {"0": 0, "0.0": 0, "false": 0, "notmet": 0, "unmet": 0}
_DEFAULT_AND_MAXIMUM = {
    "Biochemical Function A": (0.5, 2),
    "Biochemical Function B": (0.5, 2),
    "Protein Interaction": (0.5, 2),
    "Expression A": (0.5, 2),
    "Expression B": (0.5, 2),
    "Functional Alteration Patient cells": (1, 2),
    "Functional Alteration Non-patient cells": (0.5, 1),
    "Model Systems Non-human model organism": (2, 4),
    "Model Systems Cell culture model": (1, 2),
    "Rescue Human": (2, 4),
    "Rescue Patient Cells": (1, 2),
    "Rescue Non-human model organism": (2, 4),
    "Rescue Cell culture model": (1, 2),
}
_CATEGORY_OF = {name_key(name): name for name in _DEFAULT_AND_MAXIMUM}


@public
def score_codes(guesses: Iterable[Any], truth: Any, *, k: int | None = None) -> pd.DataFrame:
    """Return precision and recall of the first `k` guesses at one variant's codes, at each level.

    Levels 1 to 3 compare that many leading characters, and level 4 the whole code with its
    strength. Precision is the share of the `k` guesses that are true, with repeats counted; a
    guess that is absent or is not one code is wrong. Recall is the share of the distinct true
    codes that were guessed. By default `k` is the number of guesses.

    Returns
    -------
    DataFrame
        Precision and recall, by level.

    Examples
    --------
    >>> score_codes(["PS3", "PM1", None, "BP4"], ["PS3_Supporting", "PM2"])
           precision  recall
    level
    1           0.50     1.0
    2           0.50     1.0
    3           0.25     0.5
    4           0.00     0.0
    """
    if isinstance(guesses, str) or not isinstance(guesses, Iterable):
        raise InputError("guesses must be a list with one code in each item.")
    guessed = [_one_code(guess) for guess in guesses]
    k = max(len(guessed), 1) if k is None else check_integer(k, "k")
    if not (true := [str(code) for code in split_codes(truth)]):
        raise InputError("truth has no codes, so recall is undefined: leave the variant out.")
    rows = []
    for length in _LENGTH_AT_LEVEL.values():
        wanted = {code[:length] for code in true}
        hits = [guess[:length] for guess in guessed[:k] if guess[:length] in wanted]
        rows.append((len(hits) / k, len(set(hits)) / len(wanted)))
    return pd.DataFrame(rows, pd.Index(_LENGTH_AT_LEVEL, name="level"), ["precision", "recall"])


def _one_code(guess: Any) -> str:
    try:
        codes = split_codes(guess)
    except InputError:
        return ""
    return str(codes[0]) if len(codes) == 1 else ""


def _wilson_scores(fit: "VerificationScore", level: float) -> Limits:
    """Return Wilson's limits of the two rates, and of F1 through the Jaccard index."""
    hits, trials = _proportions(fit.counts.to_numpy())
    with np.errstate(divide="ignore", invalid="ignore"):
        lower, upper = wilson_limits(hits / trials, trials, level)
    return pd.Series(_as_scores(lower), _RATES), pd.Series(_as_scores(upper), _RATES)


class VerificationScore(Estimate[pd.Series]):
    """The true positive rate, the true negative rate and F1.

    `se` is the bootstrap's standard deviation. Intervals are Wilson's, which for F1 applies to the
    proportion TP / (TP + FP + FN) that determines it. No hypothesis is tested.

    Attributes
    ----------
    bootstrap_mean
        The mean over the resamples, which is what CGBench reports.
    counts
        True positives, false negatives, false positives and true negatives.
    """

    bootstrap_mean: pd.Series
    counts: pd.Series
    _interval: IntervalRule = _wilson_scores

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each score: estimate, se, lower, upper and bootstrap_mean."""
        frame = super().to_frame(level).drop(columns="pvalue")
        return frame.assign(bootstrap_mean=self.bootstrap_mean)


@public
def score_verification(
    predictions: Any, truth: Any, *, n_bootstrap: int = 1000, rng: Seed = 0
) -> VerificationScore:
    """Score verdicts on whether codes are met.

    A verdict is 1, True or "met", or else 0, False or "not met". Any other prediction is
    unreadable and counts as wrong. A whole-number `rng` draws the resamples that CGBench draws
    with that seed.

    Returns
    -------
    VerificationScore
        The true positive rate, the true negative rate and F1, with intervals.

    Examples
    --------
    >>> score_verification([1, 1, "?", 0], [1, 0, 1, 0]).estimate.to_dict()
    {'true_positive_rate': 0.5, 'true_negative_rate': 0.5, 'f1': 0.5}
    """
    n_bootstrap = check_integer(n_bootstrap, "n_bootstrap", minimum=2)
    truth = truth if hasattr(truth, "shape") else list(truth)
    truth = align_series(truth, labels_of(truth, "truth"), "truth")
    labels = _verdicts(truth)
    if not len(labels):
        raise InputError("truth is empty: give a verdict for each case.")
    if (labels < 0).any():
        raise InputError(f"truth has {listing(truth[labels < 0].unique())}: use met or not met.")
    if not isinstance(predictions, pd.Series):
        predictions = np.fromiter(predictions, dtype=object)
    said = _verdicts(align(predictions, truth.index, "predictions"))
    cells = 2 * (1 - labels) + np.where(said < 0, labels, 1 - said)
    if rng is None or isinstance(rng, np.random.Generator):
        generator: Any = np.random.default_rng(rng)
    else:
        generator = np.random.RandomState(check_integer(rng, "rng", minimum=0))
    resampled = bootstrap_totals(generator, np.eye(4)[cells], n_bootstrap)
    counts = np.bincount(cells, minlength=4)
    with np.errstate(invalid="ignore"):
        estimate = _as_scores(np.divide(*_proportions(counts)))
        draws = pd.DataFrame(_as_scores(np.divide(*_proportions(np.transpose(resampled)))), _RATES)
    findings = []
    if unreadable := int((said < 0).sum()):
        message = f"Counted {counted(unreadable, 'unreadable prediction')} as wrong."
        findings.append(notice("unreadable_predictions", message, "converted", n=unreadable))
    if labels.min() == labels.max():
        message = "The truth has one class, so the other's rate is undefined."
        findings.append(notice("one_class", message, doubtful=True))
    return VerificationScore(
        estimate=pd.Series(estimate, _RATES),
        se=draws.std(axis=1),
        pvalue=pd.Series(np.nan, _RATES),
        scale="proportion",
        bootstrap_mean=draws.mean(axis=1),
        counts=pd.Series(
            counts, ["true_positives", "false_negatives", "false_positives", "true_negatives"]
        ),
        findings=Findings(findings),
    )


def _verdicts(values: Iterable[Any]) -> Array:
    keys = ("".join(str(value).lower().replace("_", " ").split()) for value in values)
    return np.array([_VERDICTS.get(key, -1) for key in keys], dtype=int)


def _proportions(counts: Array) -> tuple[Array, Array]:
    """Return the hits and trials behind the two rates and the Jaccard index."""
    tp, fn, fp, tn = counts.astype(float)
    return np.array([tp, tn, tp]), np.array([tp + fn, tn + fp, tp + fn + fp])


def _as_scores(proportions: Array) -> Array:
    positive, negative, jaccard = proportions
    return np.array([positive, negative, 2 * jaccard / (1 + jaccard)]).clip(0, 1)


class ExtractionScore(Result):
    """How well the experimental evidence of one paper was extracted.

    Attributes
    ----------
    precision, recall
        The shares of predicted and of true items whose category occurs in the other list.
    error, direction_agreement
        The means of those columns of `matches`; NaN if it is empty.
    matches
        A row for each prediction that matches exactly one true item: category, predicted, truth,
        error (their difference over the category's range) and direction_agreement (whether both
        lie on the same side of the category's default score, or on it).
    """

    precision: float
    recall: float
    error: float
    direction_agreement: float
    matches: pd.DataFrame


@public
def score_extraction(predicted: Any, truth: Any) -> ExtractionScore:
    """Score the experimental evidence extracted from one paper.

    Each list holds ``(category, score)`` pairs or mappings with those keys, or is a frame with
    those columns. A predicted category that ClinGen's matrix lacks matches nothing.

    Returns
    -------
    ExtractionScore
        Precision, recall and the error of the scores, with the matched items.

    Examples
    --------
    >>> truth = [("Expression A", 1)]
    >>> score = score_extraction([("Expression A", 1.5), ("Rescue Human", 2)], truth)
    >>> score.precision, score.recall, score.error
    (0.5, 1.0, 0.25)
    """
    guessed, true = _items(predicted, "predicted"), _items(truth, "truth")
    if not true:
        raise InputError("truth has no evidence, so recall is undefined: leave the paper out.")
    if unknown := [name for name, _ in true if name not in _DEFAULT_AND_MAXIMUM]:
        raise InputError(
            f"truth has the category {listing(unknown)}: use {listing(_DEFAULT_AND_MAXIMUM, 13)}."
        )
    rows, found = [], 0
    for category, score in guessed:
        partners = [value for name, value in true if name == category]
        found += bool(partners)
        if len(partners) == 1:
            (default, maximum), value = _DEFAULT_AND_MAXIMUM[category], partners[0]
            same_side = bool(np.sign(score - default) == np.sign(value - default))
            rows.append((category, score, value, abs(score - value) / maximum, same_side))
    columns = ["category", "predicted", "truth", "error", "direction_agreement"]
    matches = pd.DataFrame(rows, columns=columns)
    return ExtractionScore(
        precision=found / max(len(guessed), 1),
        recall=sum(name in dict(guessed) for name, _ in true) / len(true),
        error=float(matches["error"].mean()),
        direction_agreement=float(matches["direction_agreement"].mean()),
        matches=matches,
    )


def _items(items: Any, name: str) -> list[tuple[str, float]]:
    try:
        records = items.to_dict("records") if isinstance(items, pd.DataFrame) else items
        pairs = [(r["category"], r["score"]) if isinstance(r, Mapping) else r for r in records]
        categories = [_CATEGORY_OF.get(name_key(label), str(label)) for label, _ in pairs]
    except (KeyError, TypeError, ValueError):
        raise InputError(f"Each item of {name} needs a category and a score.") from None
    scores = as_floats([score for _, score in pairs], f"The score of {name}", ndim=1)
    return list(zip(categories, scores.tolist(), strict=True))
