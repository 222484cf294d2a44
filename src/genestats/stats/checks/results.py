"""What the general detectors return."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Detection

_MOST_LABELS = 50


class Check(Detection):
    """What a general detector found. Each alarm is a doubtful finding.

    Attributes
    ----------
    table
        A row per alarm: its ``code``, the ``column`` concerned, and the ``message``.
    checked
        What was looked at, in words.
    """

    table: pd.DataFrame
    checked: tuple[str, ...]

    def _flagged(self) -> Any:
        return list(dict.fromkeys(label for f in self.findings for label in f.evidence["labels"]))


def alarm(code: str, message: str, column: Any, labels: Iterable[Any] = (), **more: Any) -> Finding:
    """Warn of something in a column, at these rows or groups."""
    labels = list(labels)[:_MOST_LABELS]
    return notice(code, message, doubtful=True, column=str(column), labels=labels, **more)


def gathered(alarms: Iterable[Finding], *checked: str) -> Check:
    """Return the alarms as a result."""
    findings = Findings(alarms)
    rows = [(f.code, f.evidence["column"], f.message) for f in findings]
    table = pd.DataFrame(rows, columns=["code", "column", "message"])
    return Check(table=table, checked=checked, findings=findings)
