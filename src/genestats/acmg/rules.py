"""The rule sets, as data, and the decision that each makes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from genestats.acmg.data import Code
from genestats.core.checks import check_choice
from genestats.core.errors import InputError

CLASSES = {
    "B": "Benign",
    "LB": "Likely benign",
    "VUS": "Uncertain significance",
    "LP": "Likely pathogenic",
    "P": "Pathogenic",
}
BANDS = (
    (10, "P", "10 points or more"),
    (6, "LP", "6 to 9 points"),
    (0, "VUS", "0 to 5 points"),
    (-6, "LB", "-6 to -1 points"),
    (-float("inf"), "B", "-7 points or fewer"),
)
_RANKS = ("very_strong", "strong", "moderate", "supporting")
_BENIGN_RANK = {"very_strong": "strong", "moderate": "supporting"}


class Combination(NamedTuple):
    """A row of the 2015 table: the least very strong, strong, moderate and supporting codes."""

    name: str
    side: str
    needs: tuple[int, int, int, int]


class Decision(NamedTuple):
    """A class, and the rule that gave it."""

    classification: str
    rule: str


_TABLE_2015 = (
    Combination("P(ia)", "pathogenic", (1, 1, 0, 0)),
    Combination("P(ib)", "pathogenic", (1, 0, 2, 0)),
    Combination("P(ic)", "pathogenic", (1, 0, 1, 1)),
    Combination("P(id)", "pathogenic", (1, 0, 0, 2)),
    Combination("P(ii)", "pathogenic", (0, 2, 0, 0)),
    Combination("P(iiia)", "pathogenic", (0, 1, 3, 0)),
    Combination("P(iiib)", "pathogenic", (0, 1, 2, 2)),
    Combination("P(iiic)", "pathogenic", (0, 1, 1, 4)),
    Combination("LP(i)", "pathogenic", (1, 0, 1, 0)),
    Combination("LP(ii)", "pathogenic", (0, 1, 1, 0)),
    Combination("LP(iii)", "pathogenic", (0, 1, 0, 2)),
    Combination("LP(iv)", "pathogenic", (0, 0, 3, 0)),
    Combination("LP(v)", "pathogenic", (0, 0, 2, 2)),
    Combination("LP(vi)", "pathogenic", (0, 0, 1, 4)),
    Combination("B(ii)", "benign", (0, 2, 0, 0)),
    Combination("LB(i)", "benign", (0, 1, 0, 1)),
    Combination("LB(ii)", "benign", (0, 0, 0, 2)),
)
_TWO_VERY_STRONG = Combination("P(ClinGen)", "pathogenic", (2, 0, 0, 0))
_RULE_SETS = {
    "points": ("points (Tavtigian et al. 2020)", (), "net"),
    "acmg2015": ("ACMG/AMP 2015 (Richards et al.)", _TABLE_2015, "classes"),
    "clingen": ("ClinGen curation interface (2021)", (_TWO_VERY_STRONG, *_TABLE_2015), "any"),
}


@dataclass(frozen=True)
class RuleSet:
    """A table of combinations, or none for points, and a policy for evidence on both sides."""

    title: str
    table: tuple[Combination, ...]
    on_conflict: str
    stand_alone_decides: bool

    @classmethod
    def named(cls, rules: str, on_conflict: str | None, stand_alone_decides: bool) -> "RuleSet":
        """Look a rule set up, with its own policy unless another is given."""
        title, table, own = _RULE_SETS[check_choice(rules, _RULE_SETS, "rules")]
        policy = check_choice(on_conflict or own, ("net", "classes", "any"), "on_conflict")
        if table and policy == "net":
            raise InputError("on_conflict='net' adds points up, so it needs rules='points'.")
        if table and not stand_alone_decides:
            raise InputError("Stand-alone evidence can count as points only under rules='points'.")
        title += "" if policy == own else f", on_conflict={policy}"
        title += "" if stand_alone_decides else ", stand-alone as points only"
        return cls(title, table, policy, stand_alone_decides)

    def decide(self, codes: Sequence[Code]) -> Decision:
        """Classify one variant."""
        pathogenic, benign = by_side(codes)
        if pathogenic and benign and self.on_conflict == "any":
            return Decision("VUS", "conflict: evidence on both sides")
        if self.stand_alone_decides and any(code.strength == "stand_alone" for code in benign):
            return Decision("B", "B(i): stand-alone")
        if self.on_conflict == "net":
            return self.alone(codes)
        up, down = self.alone(pathogenic), self.alone(benign)
        if up.classification != "VUS" and down.classification != "VUS":
            return Decision("VUS", f"conflict: {up.rule} against {down.rule}")
        if not self.table:
            return self.alone(codes)
        return up if down.classification == "VUS" else down

    def alone(self, codes: Sequence[Code]) -> Decision:
        """Classify without regard to conflict or stand-alone evidence."""
        if not self.table:
            points = sum(code.points for code in codes)
            return next(Decision(name, rule) for least, name, rule in BANDS if points >= least)
        counts = Counter((code.side, table_rank(code)) for code in codes)
        for name, side, needs in self.table:
            terms = [(n, rank) for n, rank in zip(needs, _RANKS, strict=True) if n]
            if all(counts[side, rank] >= n for n, rank in terms):
                words = " + ".join(f"{n} {rank.replace('_', ' ')}" for n, rank in terms)
                return Decision(name.partition("(")[0], f"{name}: {words}")
        return Decision("VUS", "no combination is met")


def by_side(codes: Sequence[Code]) -> tuple[list[Code], list[Code]]:
    """Return the pathogenic codes and the benign ones."""
    return [c for c in codes if c.side == "pathogenic"], [c for c in codes if c.side == "benign"]


def table_rank(code: Code) -> str:
    """Return a code's strength in the 2015 table, where a benign one it lacks is rounded down."""
    benign = code.side == "benign"
    return _BENIGN_RANK.get(code.strength, code.strength) if benign else code.strength
