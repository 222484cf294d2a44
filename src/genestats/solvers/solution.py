"""A solver's answer with everything needed to audit it, and its JSON form."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from genestats.core.atomic import PathLike, write_text
from genestats.core.errors import FileFormatError
from genestats.core.findings import Finding, Findings
from genestats.core.plain import to_plain
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.io.text import read_text

FORMAT = "genestats-solution"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Decision:
    """One step of an analysis: what was decided, on what evidence."""

    title: str
    summary: str
    findings: Findings = field(default_factory=Findings)
    evidence: Mapping[str, Any] = field(default_factory=dict)
    table: pd.DataFrame | None = field(default=None, repr=False)
    plot: Callable[[Axes], Any] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the plot out of a pickle, as it is left out of the audit record."""
        return {**vars(self), "plot": None}


@dataclass(frozen=True)
class Counterfactual:
    """The answer under another analysis, or the error that stopped it.

    `kind` is "without" (the repair `name` is skipped), "naive" (all are) or "alternative".
    """

    kind: str
    name: str
    description: str
    answer: Mapping[str, Any] | None
    error: str | None = None


class Solution(Result):
    """A solved case.

    Attributes
    ----------
    answer
        Plain numbers and strings, by the task's keys.
    estimates
        By answer key: estimate, se, lower and upper (95%), pvalue, method, scale and units.
    decisions
        The steps, in order.
    counterfactuals
        The answer without each repair, and under the alternative estimator. Empty unless audited.
    provenance
        The SHA-256 of each input, package versions, the seed and all options.
    """

    case: str
    question: str
    method: str
    caution: str | None
    answer: dict[str, Any]
    estimates: Mapping[str, Mapping[str, Any]]
    decisions: tuple[Decision, ...]
    counterfactuals: tuple[Counterfactual, ...]
    provenance: Mapping[str, Any]

    @property
    def reasoning(self) -> str:
        """The method, then each decision with the findings that changed or question the data."""
        sentences = [self.method]
        for decision in self.decisions:
            acted = [f for f in decision.findings if f.doubtful or f.action != "nothing"]
            notable = [f for f in acted if f.evidence.get("basis") != "synonym"]
            sentences += [decision.summary, *(finding.message for finding in notable)]
        return " ".join(dict.fromkeys(filter(None, [*sentences, self.caution])))

    @property
    def doubts(self) -> list[str]:
        """What puts the answer in doubt. It is empty if nothing does."""
        return list(dict.fromkeys(finding.message for finding in self.findings if finding.doubtful))

    def to_frame(self) -> pd.DataFrame:
        """Return a row per answer, with its standard error and 95% interval where it has them."""
        frame = pd.DataFrame({"answer": pd.Series(self.answer, dtype=object)})
        for column in ("se", "lower", "upper"):
            frame[column] = pd.Series(
                {k: e[column] for k, e in self.estimates.items()}, dtype=float
            )
        return frame

    def to_dict(self) -> dict[str, Any]:
        """Return the versioned audit record. It holds everything but the plots."""
        plain = ("case", "question", "method", "caution", "answer", "reasoning", "estimates")
        return to_plain(
            {
                "format": FORMAT,
                "version": VERSION,
                **{name: getattr(self, name) for name in plain},
                **({"doubtful": True} if self.doubts else {}),
                "decisions": [_decision_record(decision) for decision in self.decisions],
                "counterfactuals": self.counterfactuals,
                "provenance": self.provenance,
            }
        )

    def write_json(self, path: PathLike) -> None:
        """Write `to_dict` as JSON."""
        write_text(path, json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")

    @classmethod
    def read_json(cls, path: PathLike) -> "Solution":
        """Read what `write_json` wrote."""
        text = read_text(path)
        try:
            record = json.loads(text)
            if record["format"] != FORMAT:
                raise KeyError("format")
            if record["version"] <= VERSION:
                decisions = tuple(_decision(item) for item in record["decisions"])
                plain = ("case", "question", "method", "caution", "answer", "estimates")
                return cls(
                    **{name: record[name] for name in (*plain, "provenance")},
                    decisions=decisions,
                    counterfactuals=tuple(Counterfactual(**c) for c in record["counterfactuals"]),
                    findings=Findings(f for decision in decisions for f in decision.findings),
                )
        except (ValueError, KeyError, TypeError) as error:
            raise FileFormatError(f"{path} is not a genestats solution ({error!r}).") from None
        raise FileFormatError(f"{path} has format version {record['version']}: upgrade genestats.")

    def _describe(self) -> str:
        return f"Solution of {self.case}\n{self.to_frame().to_string(na_rep='')}"


def _decision_record(decision: Decision) -> dict[str, Any]:
    record = {
        name: getattr(decision, name) for name in ("title", "summary", "findings", "evidence")
    }
    if decision.table is None:
        return {**record, "table": None}
    unlabelled = decision.table.index.names == [None] and decision.table.index.dtype.kind == "i"
    table = decision.table.reset_index(drop=unlabelled, allow_duplicates=True)
    rows = table.astype(object).to_numpy()
    return {**record, "table": {"columns": [str(name) for name in table.columns], "rows": rows}}


def _decision(record: Mapping[str, Any]) -> Decision:
    table = record["table"]
    return Decision(
        record["title"],
        record["summary"],
        Findings(Finding(**finding) for finding in record["findings"]),
        record["evidence"],
        None if table is None else pd.DataFrame(table["rows"], None, table["columns"], object),
    )
