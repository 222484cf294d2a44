"""Conditions, read from the names of replicates."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from genestats.core.checks import check_unique, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.io.roles import name_words

_FILLER = {"count", "counts", "contact", "contacts", "n", "raw", "reads", "obs", "observed"}
_MARKED = re.compile(r"(?:^| )(?:r|rep|replicate|br|biorep) ?(?:\d+|(?<= )[a-z])(?= |$)")
_TRAILING = re.compile(r"(?<=\D)(?:rep)? ?\d{1,2}$| (?:\d{1,2}|[a-z])$")
_CONTROLS = {
    *("control", "controls", "ctrl", "ctl", "ctr", "con", "wt", "wildtype", "wild", "normal"),
    *("untreated", "healthy", "reference", "ref", "vehicle", "dmso", "mock", "baseline"),
    *("unaffected", "parental"),
}
_CASES = {
    *("case", "cases", "treated", "treatment", "mutant", "mut", "ko", "knockout", "tumour"),
    *("tumor", "disease", "patient", "affected"),
}


def _stem(name: str) -> tuple[str, bool]:
    """Return a name without its replicate number, and whether it had one."""
    text = " ".join(word for word in name_words(name) if word not in _FILLER)
    for mark in (_MARKED, _TRAILING):
        if mark.search(text):
            return "_".join(mark.sub("", text, count=1).split()), True
    return text.replace(" ", "_"), False


def has_replicate_mark(name: str) -> bool:
    """Say whether a name is numbered like a replicate."""
    return _stem(name)[1]


def find_control(conditions: Iterable[str]) -> str | None:
    """Return the one of two conditions whose name, or whose partner's, marks it as the control."""
    scores = {
        name: bool(_CONTROLS & set(name_words(name))) - bool(_CASES & set(name_words(name)))
        for name in conditions
    }
    if {name.lower() for name in scores} in ({"0", "1"}, {"false", "true"}, {"no", "yes"}):
        return min(scores, key=str.lower)
    if len(scores) != 2 or len(set(scores.values())) != 2:
        return None
    return max(scores, key=scores.__getitem__)


def names_two_arms(labels: Iterable[str]) -> bool:
    """Say whether the labels are those of a case and a control."""
    labels = [str(label) for label in labels]
    named = any(set(name_words(label)) & (_CONTROLS | _CASES) for label in labels)
    return named and find_control(labels) is not None


def assign_conditions(
    replicates: Sequence[str], given: Mapping[str, str] | None
) -> tuple[pd.Series, list[Finding]]:
    """Return the condition of each replicate: as given, or else its name without the number."""
    index = check_unique(replicates, "The replicates' names", "name each one").rename("replicate")
    if given is not None:
        given = {str(name): str(condition) for name, condition in dict(given).items()}
        if set(given) != set(replicates):
            raise InputError(
                f"conditions must name each of the replicates {listing(replicates, 12)}, "
                f"not {listing(given, 12)}."
            )
        return pd.Series([given[name] for name in replicates], index, object, "condition"), []
    stems = pd.Series([_stem(name)[0] or "all" for name in replicates], index, object, "condition")
    if stems.is_unique:
        return pd.Series(replicates, index, object, "condition"), []
    groups = {name: list(members) for name, members in stems.groupby(stems).groups.items()}
    shown = "; ".join(f"{name} ({', '.join(members)})" for name, members in groups.items())
    message = f"Grouped the replicates into conditions by their names: {shown}."
    return stems, [notice("conditions_inferred", message, "inferred", conditions=groups)]
