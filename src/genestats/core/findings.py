"""What a step noticed in the data, the evidence, and what it did about it."""

import contextlib
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from genestats.core.checks import counted
from genestats.core.errors import GenestatsWarning
from genestats.core.plain import to_plain

Action = Literal[
    "nothing", "dropped", "flipped", "masked", "adjusted", "converted", "inferred", "imputed"
]
# Findings that say how a file was read, and that nearly every file has.
ROUTINE = frozenset(["column_inferred", "decimal_comma", "dialect", "encoding"])
_QUIET = ContextVar("quiet", default=False)


@dataclass(frozen=True)
class Finding:
    """One thing noticed in the data.

    Attributes
    ----------
    code
        A stable snake_case name for scripts to test.
    message
        One or two full sentences, with the numbers that matter.
    action
        What was done about it.
    evidence
        The numbers and labels behind the message, as plain values.
    doubtful
        Whether it puts the answer in doubt.
    """

    code: str
    message: str
    action: Action = "nothing"
    evidence: Mapping[str, Any] = field(default_factory=dict, hash=False)
    doubtful: bool = False

    @property
    def routine(self) -> bool:
        """Whether it only says how a file was read, as for a column bound by a synonym."""
        return self.code in ROUTINE and not self.doubtful

    def __str__(self) -> str:
        return f"{self.code} ({self.action}): {self.message}"


class Findings(tuple[Finding, ...]):
    """An ordered set of findings. ``+`` joins two without repeats; ``in`` also takes a code.

    >>> findings = Findings([notice("duplicate_rows", "2 rows repeat.", "dropped", n=2)])
    >>> "duplicate_rows" in findings, findings.get("duplicate_rows").evidence
    (True, {'n': 2})
    """

    __slots__ = ()

    def __new__(cls, findings: Iterable[Finding] = ()) -> Self:
        """Keep the first of each repeated finding."""
        return super().__new__(cls, dict.fromkeys(findings))

    def __add__(self, other: Iterable[Finding]) -> "Findings":  # type: ignore[override]
        return Findings((*self, *other))

    def __contains__(self, item: object) -> bool:
        return item in self.codes if isinstance(item, str) else super().__contains__(item)

    def __repr__(self) -> str:
        return _listed(self) or "No findings."

    def summary(self) -> str:
        """Return the printed view of a result: doubts first, and the routine ones as a count."""
        routine = [finding.code for finding in self if finding.routine]
        lines = [_listed(finding for finding in self if not finding.routine)]
        if routine:
            kinds = ", ".join(dict.fromkeys(routine))
            lines.append(f"- {counted(len(routine), 'routine finding')} ({kinds}): see .findings")
        return "\n".join(filter(None, lines))

    @property
    def codes(self) -> list[str]:
        """The code of each finding, in order."""
        return [finding.code for finding in self]

    def get(self, code: str) -> Finding | None:
        """Return the first finding with this code, or None."""
        return next((finding for finding in self if finding.code == code), None)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each finding."""
        columns = ["code", "message", "action", "evidence", "doubtful"]
        return pd.DataFrame([vars(finding) for finding in self], columns=columns)


def notice(
    code: str,
    message: str,
    action: Action = "nothing",
    /,
    *,
    doubtful: bool = False,
    **evidence: Any,
) -> Finding:
    """Make a finding from keyword evidence, and warn if it is `doubtful`.

    Returns
    -------
    Finding
        The finding, to be kept on a result.
    """
    if doubtful and not _QUIET.get():
        warnings.warn(message, GenestatsWarning, stacklevel=_caller_level())
    return Finding(code, message, action, to_plain(evidence), doubtful)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Record findings without warning, for inner fits. Unlike a warnings filter, thread-safe.

    Returns
    -------
    context manager
        Within it, a doubtful finding is kept but does not warn.
    """
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def repeated(findings: Iterable[Finding]) -> list[Finding]:
    """Notice again what an inner fit noticed `quietly`, so that its doubts warn."""
    return [
        notice(f.code, f.message, f.action, doubtful=f.doubtful, **f.evidence) for f in findings
    ]


def _listed(findings: Iterable[Finding]) -> str:
    ordered = sorted(findings, key=lambda finding: not finding.doubtful)
    return "\n".join(f"{'!' if finding.doubtful else '-'} {finding}" for finding in ordered)


def _caller_level() -> int:
    """Count the frames up to the user's own code, so that a warning points at their line."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("genestats."):
        frame, level = frame.f_back, level + 1
    return level
