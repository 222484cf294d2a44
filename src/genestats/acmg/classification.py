"""The class of one variant."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from genestats.acmg import plots
from genestats.acmg.bayes import posterior_probability
from genestats.acmg.data import Code, parse_codes
from genestats.acmg.rules import CLASSES, RuleSet, by_side, table_rank
from genestats.core.arguments import public
from genestats.core.checks import listing
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result

_SHARED_OBSERVATIONS = {
    "population frequency": {"BA1", "BS1", "PM2"},
    "computational prediction": {"PP3", "BP4"},
    "change in protein length": {"PVS1", "PM4"},
}
_SECOND_HAND = {"PP5", "BP6"}


class Classification(Result):
    """A variant's class, and how it was reached.

    Attributes
    ----------
    classification
        "P", "LP", "VUS", "LB" or "B".
    rules, rule
        The rule set, and the rule of it that fired.
    points, posterior
        The total of the points, and the probability of pathogenicity that it implies. Neither
        depends on the rule set.
    conflict
        Whether there is evidence on both sides.
    codes
        The evidence.
    """

    classification: str
    rules: str
    rule: str
    points: int
    posterior: float
    conflict: bool
    codes: tuple[Code, ...]

    @property
    def label(self) -> str:
        """The class in words, such as "Likely pathogenic"."""
        return CLASSES[self.classification]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each code: criterion, side, strength and points."""
        columns = ["criterion", "side", "strength", "points"]
        rows = [[getattr(code, column) for column in columns] for code in self.codes]
        return pd.DataFrame(rows, pd.Index(map(str, self.codes), name="code"), columns)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the running total of the points over the bands of the classes."""
        return plots.points(self, ax)

    def _describe(self) -> str:
        return (
            f"{self.label}, by {self.rules}\n  rule: {self.rule}\n"
            f"  codes: {', '.join(map(str, self.codes)) or 'none'}\n"
            f"  points: {self.points}\n  posterior: {self.posterior:.4g}"
        )


@public
def classify(
    codes: Any,
    *,
    rules: str = "points",
    on_conflict: str | None = None,
    stand_alone_decides: bool = True,
    prior: float = 0.1,
    odds_very_strong: float = 350,
) -> Classification:
    """Classify a variant from the ACMG/AMP evidence codes that it meets.

    Stand-alone benign evidence counts -8 points and also decides the class. Under points, more
    pathogenic evidence never lowers the class; the 2015 table has gaps in which it can.

    Parameters
    ----------
    codes
        A string or a list, as `parse_codes` reads them.
    rules
        "points" (Tavtigian et al. 2020), "acmg2015" (the combining table of Richards et al.
        2015), or "clingen": that table as in ClinGen's curation interface, where two very strong
        codes are also pathogenic.
    on_conflict
        What evidence on both sides does. With "net" the points cancel. With "classes" the variant
        is uncertain when each side alone reaches a class. With "any" it is uncertain after any
        mix, even against stand-alone evidence. These are the defaults of the three rule sets, in
        that order.
    stand_alone_decides
        With False, stand-alone evidence is only its -8 points, as in Scout's points class.
    prior, odds_very_strong
        As in `posterior_probability`. They do not change the class.

    Returns
    -------
    Classification
        The class, its points and probability, and the rule that decided it.

    References
    ----------
    Richards et al. (2015). Genetics in Medicine 17, 405.
    Tavtigian et al. (2020). Human Mutation 41, 1734.

    Examples
    --------
    >>> classify(["PVS1", "PM2_Supporting"])
    Likely pathogenic, by points (Tavtigian et al. 2020)
      rule: 6 to 9 points
      codes: PVS1, PM2_Supporting
      points: 9
      posterior: 0.9878
    >>> classify("PS3, PM2, PP3", rules="acmg2015").rule
    'LP(ii): 1 strong + 1 moderate'
    """
    rule_set, parsed = RuleSet.named(rules, on_conflict, stand_alone_decides), parse_codes(codes)
    points = sum(code.points for code in parsed)
    decision = rule_set.decide(parsed)
    return Classification(
        classification=decision.classification,
        rules=rule_set.title,
        rule=decision.rule,
        points=points,
        posterior=posterior_probability(points, prior=prior, odds_very_strong=odds_very_strong),
        conflict=all(by_side(parsed)),
        codes=parsed,
        findings=Findings([*_conflicts(parsed, rule_set), *_remarks(parsed, rule_set)]),
    )


def _conflicts(codes: Sequence[Code], rule_set: RuleSet) -> list[Finding]:
    pathogenic, benign = by_side(codes)
    if not (pathogenic and benign):
        return []
    points_for, points_against = (sum(c.points for c in side) for side in (pathogenic, benign))
    up, down = (rule_set.decide(side).classification for side in (pathogenic, benign))
    message = (
        f"The evidence conflicts: {listing(pathogenic, 28)} alone would give {up}, and "
        f"{listing(benign, 28)} alone {down}."
    )
    finding = notice(
        "conflicting_evidence",
        message,
        doubtful=points_for >= 4 and points_against <= -2,
        pathogenic_points=points_for,
        benign_points=points_against,
    )
    return [finding]


def _remarks(codes: Sequence[Code], rule_set: RuleSet) -> list[Finding]:
    findings = []
    criteria = {code.criterion for code in codes}
    if not codes:
        findings.append(notice("no_evidence", "No code is met."))
    for observation, group in _SHARED_OBSERVATIONS.items():
        if len(both := sorted(criteria & group)) > 1:
            message = f"{listing(both)} rest on the same {observation}; usually one applies."
            findings.append(notice("overlapping_codes", message, criteria=both))
    if cited := sorted(criteria & _SECOND_HAND):
        message = f"Counted {listing(cited)}, though ClinGen advises against second-hand evidence."
        findings.append(notice("second_hand_codes", message, criteria=cited))
    if rule_set.table and (lowered := [str(c) for c in codes if table_rank(c) != c.strength]):
        message = f"The 2015 table lacks the strength of {listing(lowered)}: used the next lower."
        findings.append(notice("strength_lowered", message, "converted", codes=lowered))
    return findings
