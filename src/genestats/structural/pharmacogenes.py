"""Activity scores from star alleles, for research. An uncertain call stays uncertain."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_series, labels_of
from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_unique, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.io.numbers import MISSING
from genestats.stats.thresholds.gates import Gate, find_failures
from genestats.structural import plots

_ALTERNATIVES = re.compile(r"\s+or\s+|;", re.IGNORECASE)
_COPIES = re.compile(r"(.+?)\s*[x\u00d7]\s*(n|(?:>=|\u2265)?\d{1,3})", re.IGNORECASE)
_NO_CALL = MISSING | {"no_call", "no call", "nocall", "indeterminate", "unknown"}
_STATUSES = ("ok", "ambiguous", "low_confidence", "unknown_allele", "no_call")
_PROBLEMS = {
    "ambiguous": "allow more than one score",
    "low_confidence": "have low confidence",
    "unknown_allele": "have an allele without a known activity",
    "no_call": "are missing",
}
_ROUNDING = 1e-9


class ActivityScores(Result):
    """Each person's activity score, or the range that it may lie in.

    Attributes
    ----------
    score
        The sum of the alleles' activities; NaN unless the status is "ok".
    lower, upper
        The range. A call that cannot be trusted spans every pair of alleles in the table.
    called
        The score that the call names, trusted or not; NaN if it names several or none.
    status
        "ok", "ambiguous", "low_confidence", "unknown_allele" or "no_call".
    """

    score: pd.Series
    lower: pd.Series
    upper: pd.Series
    called: pd.Series
    status: pd.Series

    def at_most(self, limit: float) -> pd.Series:
        """Say whether each score is at most `limit`: True, False, or NA where it may be either."""
        surely, surely_not = self.upper <= limit + _ROUNDING, self.lower > limit + _ROUNDING
        return surely.astype("boolean").where(surely | surely_not).rename("at_most")

    def phenotype(self, limits: Sequence[float] = (0, 1, 2.25)) -> pd.Series:
        """Return the metaboliser class, or "indeterminate" where the range spans two.

        `limits` are the highest poor, intermediate and normal scores. The default is the consensus
        for CYP2D6 (Caudle and others 2020); other genes have their own.
        """
        edges = as_floats(limits, "limits", ndim=1) + _ROUNDING
        if len(edges) != 3 or (np.diff(edges) <= 0).any():
            raise InputError(f"limits must be three rising scores, not {limits}.")
        names = np.array(["poor", "intermediate", "normal", "ultrarapid"], dtype=object)
        least, most = (np.searchsorted(edges, ends) for ends in (self.lower, self.upper))
        classes = np.where(least == most, names[least], "indeterminate")
        return pd.Series(classes, self.score.index, name="phenotype")

    def to_frame(self) -> pd.DataFrame:
        """Return a row per person: score, lower, upper, called and status."""
        names = ("score", "lower", "upper", "called", "status")
        return pd.DataFrame({name: getattr(self, name) for name in names})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how many calls name each score, with the untrusted ones in orange."""
        return plots.activity_scores(self, ax)


@public
def activity_scores(
    diplotypes: Any,
    activities: Mapping[str, float] | pd.Series,
    *,
    confidence: Any = None,
    min_confidence: float | None = None,
) -> ActivityScores:
    """Add up the activities of each person's star alleles (Gaedigk and others 2008).

    Parameters
    ----------
    diplotypes
        Text such as ``"*1/*4"``, or a frame with a column for each haplotype. ``*1x2`` is a
        duplication, ``*1xN`` one of unknown size, ``*36+*10`` a tandem, and ``"*1/*4 or *2/*10"``
        an ambiguous call. A gene prefix is ignored, and a suballele such as ``*4.001`` or ``*2A``
        takes the value of its core allele unless it is listed.
    activities
        By allele; NaN for one of unknown function.
    confidence, min_confidence
        The caller's confidence in each call, and the least to trust. By default that is the middle
        of a gap in the confidences, and without a gap every call is trusted.

    Returns
    -------
    ActivityScores
        Each person's score or its range, and the status of the call.

    References
    ----------
    Gaedigk et al. (2008). Clinical Pharmacology and Therapeutics 83, 234.

    Examples
    --------
    >>> scores = activity_scores(["*1/*4", "*1x2/*10", "*1/*99"], {"*1": 1, "*4": 0, "*10": 0.25})
    >>> scores.score.tolist(), scores.phenotype().tolist()
    ([1.0, 2.25, nan], ['intermediate', 'normal', 'indeterminate'])
    """
    table = _activity_table(activities)
    calls = _as_calls(diplotypes)
    span = min(table.values()), max(table.values())
    unknown: set[str] = set()
    codes, distinct = pd.factorize(calls)
    parsed = [_diplotype(call, table, span, unknown) for call in distinct]
    lower, upper, state = np.array(parsed, float).reshape(-1, 3)[codes].T
    called, findings = np.where(state == 0, lower, np.nan), Findings()
    if confidence is not None:
        values = as_floats(
            align(confidence, calls.index, "confidence"), "confidence", ndim=1, allow_nan=True
        )
        gate = Gate("confidence", "high", threshold=min_confidence)
        flow = find_failures(pd.DataFrame({"confidence": values}), [gate])
        doubtful, findings = ~flow.passed.to_numpy(), flow.findings
        lower = np.where(doubtful, np.minimum(lower, 2 * span[0]), lower)
        upper = np.where(doubtful, np.maximum(upper, 2 * span[1]), upper)
        state = np.where(doubtful, np.maximum(state, _STATUSES.index("low_confidence")), state)
    elif min_confidence is not None:
        raise InputError("min_confidence needs confidence=.")
    status = np.array(_STATUSES, dtype=object)[state.astype(int)]
    for code, problem in _PROBLEMS.items():
        if n := int((status == code).sum()):
            detail = f" ({listing(sorted(unknown))})" if code == "unknown_allele" else ""
            message = f"{n:,} of {counted(len(calls), 'call')} {problem}{detail}: no single score."
            findings += [notice(code, message, "masked", doubtful=bool(detail), n=n)]
    columns = {"lower": lower, "upper": upper, "called": called, "status": status}
    return ActivityScores(
        score=pd.Series(np.where(state == 0, lower, np.nan), calls.index, name="score"),
        findings=findings,
        **{name: pd.Series(values, calls.index, name=name) for name, values in columns.items()},
    )


def _key(allele: object) -> str:
    """Spell an allele without its gene, its star, spaces or case."""
    parts = re.sub(r"\s", "", str(allele)).replace("\u00d7", "x").casefold().split("+")
    return "+".join(part.rpartition("*")[2] for part in parts)


def _activity_table(activities: Mapping[str, float] | pd.Series) -> dict[str, float]:
    if not isinstance(activities, Mapping | pd.Series):
        raise InputError("activities must be a dict or a Series of numbers by allele.")
    series = pd.Series(activities)
    values = as_floats(series, "activities", allow_nan=True)
    reject(values < 0, series, "activities", "an activity cannot be negative")
    keys = check_unique([_key(allele) for allele in series.index], "The alleles of the table")
    if np.isnan(values).all():
        raise InputError("activities has no allele with a value.")
    return {key: float(value) for key, value in zip(keys, values, strict=True) if value >= 0}


def _as_calls(diplotypes: Any) -> pd.Series:
    def text(column: pd.Series) -> pd.Series:
        return column.astype(object).where(column.notna(), "").map(str).astype(object)

    if isinstance(diplotypes, str | Mapping | Iterator):
        diplotypes = pd.Series(diplotypes, dtype=object)
    if not isinstance(diplotypes, pd.DataFrame):
        calls = text(align_series(diplotypes, labels_of(diplotypes, "diplotypes"), "diplotypes"))
    elif diplotypes.shape[1] == 2:
        calls = text(diplotypes.iloc[:, 0]) + "/" + text(diplotypes.iloc[:, 1])
    else:
        raise InputError(f"diplotypes needs a column per haplotype, not {diplotypes.shape[1]}.")
    if not len(calls):
        raise InputError("diplotypes is empty.")
    return calls


def _diplotype(
    call: str, table: dict[str, float], span: tuple[float, float], unknown: set[str]
) -> tuple[float, float, int]:
    """Return the least and the most that a call may score, and its status."""
    if call.strip().casefold() in _NO_CALL:
        return 2 * span[0], 2 * span[1], _STATUSES.index("no_call")
    options = []
    for option in _ALTERNATIVES.split(call):
        haplotypes = re.split(r"[/|]", re.sub(r"(?i)\bn/a\b", "", option))
        if len(haplotypes) != 2:
            raise InputError(f"The diplotype '{call}' must be two alleles, as in '*1/*4'.")
        first, second = (_haplotype(text, table, span, unknown) for text in haplotypes)
        options.append((first[0] + second[0], first[1] + second[1], max(first[2], second[2])))
    lowers, uppers, states = zip(*options, strict=True)
    return min(lowers), max(uppers), max(*states, int(max(uppers) - min(lowers) > _ROUNDING))


def _haplotype(
    text: str, table: dict[str, float], span: tuple[float, float], unknown: set[str]
) -> tuple[float, float, int]:
    if text.strip().casefold() in _NO_CALL:
        return *span, _STATUSES.index("no_call")
    if (whole := _key(text)) in table:
        return table[whole], table[whole], 0
    lower, upper, state = 0.0, 0.0, 0
    for part in whole.split("+"):
        least, most = 1.0, 1.0
        if part not in table and (copies := _COPIES.fullmatch(part)):
            part, count = copies[1], copies[2]
            least = 2.0 if count == "n" else float(count.lstrip(">=\u2265"))
            most = least if count.isdigit() else np.inf
        core = re.sub(r"(?<=\d)(\.\d+|[a-z])$", "", part)
        value = table.get(part, table.get(core))
        if value is None:
            unknown.add(f"*{part}")
            state = _STATUSES.index("unknown_allele")
        low, high = span if value is None else (value, value)
        lower, upper = lower + least * low, upper + (most * high if high else 0.0)
    return lower, upper, state
