"""Carrier calls from assay evidence, with thresholds from gaps in the data."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier import plots
from genestats.carrier.data import Evidence
from genestats.carrier.read.evidence import MEASURES, ROLES
from genestats.core.arguments import public
from genestats.core.checks import counted, listing
from genestats.core.errors import ColumnError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection, Result
from genestats.stats import Gap, find_gap
from genestats.stats.misclassification.error_rates import NEGATIVE

_ALPHA = 0.001
_PRECEDENCE = ("sequence", "haplotype", "deletion")


class Thresholds(Detection):
    """The limits that evidence must meet. The defaults are conventions for heterozygotes.

    Attributes
    ----------
    min_vaf
        For a sequence variant or a marker.
    max_log2_ratio, min_split_reads
        For a deletion.
    max_segmental_dup_score
        A deletion that scores higher is taken for a pseudogene's mimic.
    """

    min_vaf: float = 0.2
    max_log2_ratio: float = -0.3
    min_split_reads: float = 0.0
    max_segmental_dup_score: float = np.inf

    def _flagged(self) -> Any:
        return [
            name
            for name, value in self._public_fields().items()
            if value != getattr(Thresholds, name)
        ]


class Calls(Result):
    """One call for each sample.

    Attributes
    ----------
    samples
        By sample_id: call (a class, "none", or blank where a target was not measured), lot if it
        is known, and rejected: why evidence did not count ("mimic", "one_marker", "unphased").
    thresholds
        The limits used.
    """

    samples: pd.DataFrame
    thresholds: Thresholds
    _deletions: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the number of samples with each call, and with each kind of rejected evidence."""
        return plots.call_counts(self, ax)

    def plot_deletions(self, ax: Axes | None = None) -> Axes:
        """Draw copy ratio against the duplication score at the deletion targets."""
        return plots.deletions(self, ax)


@public
def find_thresholds(evidence: Evidence) -> Thresholds:
    """Put each threshold in the gap between signal and noise, or keep its convention.

    Mimics are sought among the apparent deletions, as a separate group with a high duplication
    score. Each search has a false-alarm rate of 0.1%; see `genestats.stats.find_gap`.

    Returns
    -------
    Thresholds
        The limits for `call_carriers`. `flagged` names those that the data moved.

    Examples
    --------
    >>> from genestats.carrier import simulate
    >>> evidence, truth = simulate(2000)
    >>> 0.4 < find_thresholds(evidence).max_segmental_dup_score < 0.7
    True
    """
    rows = _with_targets(evidence)
    deletions = rows[rows["kind"] == "deletion"]
    limits: dict[str, Any] = {}
    findings: list[Finding] = []

    def place(limit: str, values: pd.Series, within: tuple[float, float]) -> Gap:
        gap = find_gap(values, within=within, alpha=_ALPHA)
        if gap.found:
            limits[limit] = gap.threshold
            findings.extend(gap.findings)
        return gap

    for limit, values, within in (
        ("min_vaf", rows["vaf"][rows["kind"] != "deletion"], (0.1, 0.4)),
        ("max_log2_ratio", deletions["log2_ratio"], (-0.8, -0.15)),
    ):
        if len(values) and not place(limit, values, within).found:
            usual = getattr(Thresholds, limit)
            message = f"No gap in {values.name}, so the threshold is the conventional {usual}."
            findings.append(notice("conventional_threshold", message, limit=limit, value=usual))
    lost = deletions["log2_ratio"] <= limits.get("max_log2_ratio", Thresholds.max_log2_ratio)
    reads, score = deletions["split_reads"], deletions["segmental_dup_score"]
    noise, signal = reads[~lost].quantile(0.99), reads[lost].quantile(0.75)
    if signal > noise and not place("min_split_reads", reads, (noise, signal)).found:
        limits["min_split_reads"] = float(np.floor(noise) + 1)
    apparent = score[lost & ~(reads < limits.get("min_split_reads", 0))].dropna()
    if len(apparent):
        ordinary = score[~lost].median() if score[~lost].notna().any() else -np.inf
        place("max_segmental_dup_score", apparent, (ordinary, np.inf))
    return Thresholds(**limits, findings=evidence.findings + findings)


@public
def call_carriers(
    evidence: Evidence, thresholds: Thresholds | None = None, *, require_phase: bool = True
) -> Calls:
    """Call each sample as one class, or as "none".

    A sequence variant needs its allele fraction. A deletion needs a loss of copy ratio and split
    reads, and must not score as a pseudogene's mimic. A founder haplotype needs all its markers,
    on one named phase set. Of several classes, a sample gets the first in the order sequence,
    haplotype, deletion, and is reported.

    Parameters
    ----------
    thresholds
        By default those of `find_thresholds`. Overrule one with ``dataclasses.replace``.
    require_phase
        If False, all the markers are enough, whatever their phase.

    Returns
    -------
    Calls
        Each sample's call, with the reason for any rejected signal.

    Examples
    --------
    >>> from genestats.carrier import simulate
    >>> evidence, truth = simulate(2000)
    >>> calls = call_carriers(evidence)
    >>> calls.samples["call"].equals(truth["call"]), "pseudogene_mimics" in calls.findings
    (True, True)
    """
    limits = find_thresholds(evidence) if thresholds is None else thresholds
    rows = _with_targets(evidence)
    deletion = rows["kind"] == "deletion"
    lost = (rows["log2_ratio"] <= limits.max_log2_ratio) & deletion
    lost &= ~(rows["split_reads"] < limits.min_split_reads)
    mimic = lost & (rows["segmental_dup_score"] > limits.max_segmental_dup_score)
    present = (lost & ~mimic) | (~deletion & (rows["vaf"] >= limits.min_vaf))
    sample, names = pd.factorize(rows["sample_id"], sort=True)

    def count(chosen: pd.Series) -> Any:
        return np.bincount(sample[chosen.to_numpy()], minlength=len(names))

    call, rejected = np.full(len(names), NEGATIVE, object), np.full(len(names), None)
    n_classes = np.zeros(len(names), int)
    for kind in reversed(_PRECEDENCE):
        chosen = evidence.targets[evidence.targets["kind"] == kind]
        for name, targets in chosen.groupby("carrier_class"):
            here = present & rows["target_id"].isin(targets.index)
            found = count(here) > 0
            if kind == "haplotype":
                complete = count(here) == len(targets)
                rejected[found & ~complete], found = "one_marker", complete
                if require_phase and len(targets) > 1:
                    found = _in_cis(evidence, sample[here], rows[here], len(targets), len(names))
                    rejected[complete & ~found] = "unphased"
            n_classes += found & (call != name)
            call[found] = name
    rejected[count(mimic) > 0] = "mimic"
    measured = sum(count((rows["kind"] == k) & rows[m].notna()) for k, m in MEASURES.items())
    uncalled = (measured < len(evidence.targets)) & (call == NEGATIVE)
    call[uncalled] = None
    samples = pd.DataFrame({"call": call, "rejected": rejected}, names.rename("sample_id"))
    findings = _call_findings(samples, n_classes > 1)
    if "lot" in evidence.observations:
        lots = rows.drop_duplicates(["sample_id", "lot"])
        samples["lot"] = lots.drop_duplicates("sample_id", keep=False).set_index("sample_id")["lot"]
    state = np.select([mimic, lost], ["mimic", "deletion"], "no deletion")
    return Calls(
        samples=samples,
        thresholds=limits,
        findings=evidence.findings + limits.findings + findings,
        _deletions=rows[["log2_ratio", "segmental_dup_score"]].assign(state=state)[deletion],
    )


def _with_targets(evidence: Evidence) -> pd.DataFrame:
    """Return the observations with each target's kind, and blanks for absent measures."""
    rows = evidence.observations.reindex(columns=[role.name for role in ROLES])
    return rows.assign(kind=rows["target_id"].map(evidence.targets["kind"]))


def _in_cis(evidence: Evidence, sample: Any, markers: pd.DataFrame, size: int, n: int) -> Any:
    if "phase_set" not in evidence.observations:
        raise ColumnError(
            "A founder haplotype needs the column 'phase_set': name it with "
            "--column phase_set=NAME, or call with require_phase=False."
        )
    together = markers.groupby([sample, markers["phase_set"].to_numpy()]).size()
    return np.isin(np.arange(n), together.index[together == size].get_level_values(0))


def _call_findings(samples: pd.DataFrame, several: Any) -> Findings:
    findings: list[Finding] = []
    for reason, code, text in (
        ("mimic", "pseudogene_mimics", "a deletion signal that scores as the pseudogene's"),
        ("one_marker", "incomplete_haplotypes", "only some markers of a founder haplotype"),
        ("unphased", "unphased_haplotypes", "all founder markers, but not on one phase set"),
    ):
        if n := int((samples["rejected"] == reason).sum()):
            message = f"{counted(n, 'sample')} had {text}, which does not count as a call."
            findings.append(notice(code, message, "masked", n=n))
    for chosen, code, text in (
        (several, "several_classes", "evidence of several classes, and got one call"),
        (samples["call"].isna(), "incomplete_samples", "a target unmeasured, and got no call"),
    ):
        if len(names := samples.index[chosen]):
            message = f"{counted(len(names), 'sample')} ({listing(names, 3)}) had {text}."
            findings.append(notice(code, message, doubtful=True, n=len(names), samples=names[:20]))
    return Findings(findings)
