"""Quality control of a screen's samples and replicates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_unique, listing
from genestats.core.findings import Finding, notice, quietly
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.screens import plots
from genestats.screens.data import ScreenCounts
from genestats.stats import find_odd_replicates

_MIN_READS_PER_GUIDE = 50
_MIN_CORRELATION = 0.5
_MISLABEL_RATIO = 2.0
_MIN_GUIDES = 100


class ReplicateQC(Result):
    """How well each sample was sequenced, and how well it agrees with its replicates.

    Attributes
    ----------
    samples
        By sample: ``group``, ``reads``, ``reads_per_guide``, ``zero_share``, ``gini`` (of log
        counts, as MAGeCK reports it), ``replicate_correlation`` (with its closest replicate) and
        ``status``: "ok", "shallow", "discordant" or "mislabelled".
    correlation
        Pearson's, of log2(count + 1), samples by samples.
    """

    samples: pd.DataFrame
    correlation: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the correlations between samples."""
        return plots.correlations(self, ax)


@public
def replicate_qc(screen: ScreenCounts, groups: Mapping[str, Any]) -> ReplicateQC:
    """Check each sample's depth, and its agreement with the others of its group.

    `groups` gives the samples of each condition. The rules are conventions, not tests. A sample
    is shallow under 50 reads per guide. In a library of 100 guides or more, it is discordant if
    it correlates under 0.5 with every replicate or `stats.find_odd_replicates` finds it failed,
    and mislabelled if 1 - correlation with its
    closest replicate is over twice that with a sample of another group. Nothing is removed.

    Returns
    -------
    ReplicateQC
        Each sample's depth, agreement and status, and the correlations.

    Examples
    --------
    >>> from genestats.screens import simulate
    >>> qc = replicate_qc(simulate().screen, {"start": ["T0"], "end": ["T1_1", "T1_2"]})
    >>> qc.samples["status"].tolist()
    ['ok', 'ok', 'ok']
    """
    pairs = [(s, name) for name, given in groups.items() for s in screen.samples(given, str(name))]
    names = check_unique([sample for sample, _ in pairs], "Samples", "put each in one group")
    group = np.array([name for _, name in pairs], dtype=object)
    counts = screen.counts[screen.samples(names)].astype(float)
    logs = np.log2(counts + 1)
    if screen.pools is not None:  # or else differences in depth between pools would pass for signal
        logs = logs - logs.groupby(screen.pools).transform("mean")
    correlation = logs.corr()
    others = correlation.mask(np.eye(len(names), dtype=bool))
    same = group[:, None] == group
    within, across = others.where(same).max(axis=1), others.where(~same).max(axis=1)
    judged = len(counts) >= _MIN_GUIDES
    with quietly():
        odd = find_odd_replicates(counts, group).findings.get("failed_replicate")
    failed = names.isin(odd.evidence["labels"] if odd else []) & (same.sum(axis=1) > 2)
    problems = {
        "mislabelled": judged & (1 - within > _MISLABEL_RATIO * (1 - across)),
        "discordant": judged & ((within < _MIN_CORRELATION) | failed),
        "shallow": counts.mean() < _MIN_READS_PER_GUIDE,
    }
    samples = pd.DataFrame(
        {
            "group": group,
            "reads": counts.sum(),
            "reads_per_guide": counts.mean(),
            "zero_share": (counts == 0).sum() / counts.count(),
            "gini": [_gini(np.log1p(counts[name].dropna().to_numpy())) for name in names],
            "replicate_correlation": within,
            "status": np.select(list(problems.values()), list(problems), "ok"),
        },
        index=names.rename("sample"),
    )
    return ReplicateQC(
        samples=samples, correlation=correlation, findings=screen.findings + _findings(samples)
    )


def _gini(values: Array) -> float:
    if not values.sum():
        return np.nan
    n = len(values)
    return float((2 * np.arange(1, n + 1) - n - 1) @ np.sort(values) / (n * values.sum()))


def _findings(samples: pd.DataFrame) -> list[Finding]:
    texts = {
        "mislabelled": "Maybe mislabelled, being much closer to another group than to their own",
        "discordant": "In poor agreement with every replicate",
        "shallow": f"Sequenced to under {_MIN_READS_PER_GUIDE} reads per guide",
    }
    findings = []
    for status, text in texts.items():
        if len(rows := samples[samples["status"] == status]):
            evidence = {name: rows[name] for name in ("reads_per_guide", "replicate_correlation")}
            message, doubtful = f"{text}: {listing(rows.index)}.", status != "shallow"
            findings.append(notice(f"{status}_samples", message, doubtful=doubtful, **evidence))
    return findings
