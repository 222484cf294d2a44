"""Tables of variants, such as an export of ClinGen's Evidence Repository."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.acmg import plots
from genestats.acmg.bayes import posterior_probability
from genestats.acmg.data import parse_codes
from genestats.acmg.read import read_evidence_repository
from genestats.acmg.rules import CLASSES, RuleSet, by_side
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.io import Table
from genestats.io.roles import name_key

_CLASS_OF = {name_key(name): key for key, label in CLASSES.items() for name in (key, label)}
_CLASS_OF |= dict.fromkeys(["uncertain", "vous", "variantofuncertainsignificance"], "VUS")
_OUTPUT = ["classification", "points", "posterior", "rule", "conflict", "status"]


class ClassifiedTable(Result):
    """The class of each variant in a table.

    Attributes
    ----------
    rules
        The rule set.
    table
        The input's columns, then classification, points, posterior, rule, conflict and status.
        The status is "ok", "no_codes", or "invalid" with the reason under rule.
    """

    rules: str
    table: pd.DataFrame

    def confusion(self) -> pd.DataFrame:
        """Count the variants with codes by the class on record (rows) and by ours (columns)."""
        if "assertion" not in self.table:
            raise ColumnError("The table has no class on record: name its 'assertion' column.")
        return _confusion(self.table)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the number of variants in each class."""
        return plots.classes(self, ax)

    def _describe(self) -> str:
        counts = self.table["classification"].value_counts()
        shown = ", ".join(f"{counts.get(name, 0):,} {name}" for name in CLASSES)
        return f"{counted(len(self.table), 'variant')} by {self.rules}: {shown}"


@public
def classify_table(
    source: PathLike | pd.DataFrame | Table,
    *,
    rules: str = "points",
    on_conflict: str | None = None,
    stand_alone_decides: bool = True,
    prior: float = 0.1,
    odds_very_strong: float = 350,
    columns: Mapping[str, str] | None = None,
) -> ClassifiedTable:
    """Apply `classify` to each row of a table that `read_evidence_repository` can read.

    A row with an unknown or repeated code gets no class, and spoils no other. An input column
    named like an output column is kept, with ``_input`` added.

    Returns
    -------
    ClassifiedTable
        The input's rows, each with its class, points and status.

    References
    ----------
    Richards et al. (2015). Genetics in Medicine 17, 405.
    Tavtigian et al. (2020). Human Mutation 41, 1734.

    Examples
    --------
    >>> table = pd.DataFrame({"variant": ["a", "b"], "codes": ["PVS1, PS3", "BS1, BP4"]})
    >>> classify_table(table).table[["variant_id", "classification", "points"]]
      variant_id classification  points
    0          a              P      12
    1          b             LB      -5
    """
    rule_set = RuleSet.named(rules, on_conflict, stand_alone_decides)
    table = read_evidence_repository(source, columns=columns)
    position, distinct = pd.factorize(table.frame["codes"].fillna(""))
    found = pd.DataFrame([_row(text, rule_set) for text in distinct], columns=_OUTPUT)
    found["posterior"] = posterior_probability(
        found["points"].astype(float).fillna(0), prior=prior, odds_very_strong=odds_very_strong
    ).where(found["status"] != "invalid")
    found = found.astype({"points": "Int64", "conflict": "boolean"}).iloc[position]
    kept = table.frame
    for name in _OUTPUT:
        free = name
        while free in kept:
            free += "_input"
        kept = kept.rename(columns={name: free})
    frame = pd.concat([kept, found.set_axis(kept.index)], axis=1)
    findings = table.findings + _summarise(frame, table.source)
    return ClassifiedTable(rules=rule_set.title, table=frame, findings=findings)


def _row(text: str, rule_set: RuleSet) -> tuple[Any, ...]:
    try:
        codes = parse_codes(text)
    except InputError as error:
        return None, None, None, str(error), None, "invalid"
    name, rule = rule_set.decide(codes)
    points = sum(code.points for code in codes)
    return name, points, None, rule, all(by_side(codes)), "ok" if codes else "no_codes"


def _confusion(frame: pd.DataFrame) -> pd.DataFrame:
    used = frame[frame["status"] == "ok"]
    classes = {text: _CLASS_OF.get(name_key(text)) for text in used["assertion"].unique()}
    counts = used.groupby([used["assertion"].map(classes), "classification"]).size()
    order = pd.MultiIndex.from_product([CLASSES, CLASSES])
    square = counts.reindex(order, fill_value=0).to_numpy().reshape(len(CLASSES), -1)
    return pd.DataFrame(
        square, pd.Index(CLASSES, name="assertion"), pd.Index(CLASSES, name="classification")
    )


def _summarise(frame: pd.DataFrame, source: str) -> list[Finding]:
    findings = []
    if len(bad := np.flatnonzero(frame["status"] == "invalid")):
        reason = f"{source}, data row {bad[0] + 1}: {frame['rule'].iloc[bad[0]]}"
        if len(bad) == len(frame):
            raise InputError(reason)
        message = f"Left {counted(len(bad), 'variant')} unclassified. {reason}"
        findings.append(notice("invalid_codes", message, "masked", doubtful=True, rows=bad + 1))
    flags = {
        "no_evidence": (frame["status"] == "no_codes", "No code is met"),
        "conflicting_evidence": (frame["conflict"], "There is evidence on both sides"),
        "retracted": (frame.get("retracted", pd.Series([0])), "The record is retracted"),
    }
    for code, (flag, what) in flags.items():
        if n := int(flag.sum()):
            findings.append(notice(code, f"{what} for {counted(n, 'variant')}.", n=n))
    if "assertion" in frame:
        counts = _confusion(frame).to_numpy()
        if n := int(counts.sum()):
            agree = int(counts.trace())
            message = (
                f"The class agrees with the one on record for {agree:,} of "
                f"{counted(n, 'variant')} with codes ({agree / n:.1%})."
            )
            findings.append(notice("agreement", message, n=n, n_agree=agree))
        if other := [
            a for a in frame["assertion"].dropna().unique() if name_key(a) not in _CLASS_OF
        ]:
            message = f"Left {listing(other)} out of the comparison: not among the five classes."
            findings.append(notice("unknown_assertions", message, "masked", assertions=other))
    return findings
