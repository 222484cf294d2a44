"""ClinGen's score for the validity of a gene-disease relationship."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from genestats.acmg import plots
from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_choice, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result

_SEGREGATION_CAP = {4: 7.0, 5: 3.0}
_CAPS = {
    "de_novo": 12.0,
    "null_variant": 10.0,
    "other_variant": 7.0,
    "recessive": 12.0,
    "segregation": np.nan,
    "case_control": 12.0,
    "function": 2.0,
    "functional_alteration": 2.0,
    "models_rescue": 4.0,
}
_EXPERIMENTAL = ["function", "functional_alteration", "models_rescue"]
_GROUP_OF = {name: name for name in _CAPS} | {
    "recessive_null_or_de_novo": "recessive",
    "recessive_other": "recessive",
    "case_control_single": "case_control",
    "case_control_aggregate": "case_control",
}
_GENETIC_CAP, _EXPERIMENTAL_CAP = 12.0, 6.0
_MODERATE_FROM, _STRONG_FROM = 6.5, 11.5


class GeneValidity(Result):
    """The calculated validity of a gene-disease relationship.

    Attributes
    ----------
    classification
        "no_reported_evidence", "limited", "moderate", "strong" or "definitive".
    procedure
        The version of ClinGen's procedure.
    genetic, experimental, total
        The points that count, after the caps.
    categories
        A row for each category: its points, its cap and the points counted.
    """

    classification: str
    procedure: str
    genetic: float
    experimental: float
    total: float
    categories: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each category's points, the part that counts, and its cap."""
        return plots.validity(self, ax)


@public
def gene_validity(
    points: Mapping[str, float] | pd.Series,
    *,
    sop: int,
    replicated: bool = False,
    contradictory: bool = False,
) -> GeneValidity:
    """Add up a gene curation's points under the caps of Strande et al. (2017), and class it.

    Genetic evidence counts up to 12 points and experimental evidence up to 6. Any points make the
    relationship limited, 6.5 moderate and 11.5 strong.

    Parameters
    ----------
    points
        Points by category; an absent or missing one is zero. The categories, with their caps, are
        ``de_novo`` (12), ``null_variant`` (10), ``other_variant`` (7), ``recessive`` (12),
        ``segregation``, ``case_control`` (12), ``function`` (2), ``functional_alteration`` (2)
        and ``models_rescue`` (4). Two may be given in parts: ``recessive_null_or_de_novo`` and
        ``recessive_other``, ``case_control_single`` and ``case_control_aggregate``.
    sop
        The version of ClinGen's standard operating procedure: 4, which caps segregation at 7, or
        5, which caps it at 3. The present procedure scores variants differently.
    replicated
        Whether the evidence has been replicated over time, which makes strong definitive.
    contradictory
        Whether there is valid contradictory evidence. It is flagged: only a panel's review can
        make a relationship disputed or refuted.

    Returns
    -------
    GeneValidity
        The class, and the points that count in each category.

    References
    ----------
    Strande et al. (2017). American Journal of Human Genetics 100, 895.

    Examples
    --------
    >>> curation = gene_validity({"null_variant": 6, "segregation": 5, "function": 1}, sop=5)
    >>> curation.total, curation.classification
    (10.0, 'moderate')
    """
    check_choice(sop, _SEGREGATION_CAP, "sop")
    check_choice(replicated, (True, False), "replicated")
    check_choice(contradictory, (True, False), "contradictory")
    if not isinstance(points, Mapping | pd.Series):
        raise InputError("points must map each category to its points, such as {'de_novo': 4}.")
    given = pd.Series(points, dtype=object)
    if unknown := [name for name in given.index if name not in _GROUP_OF]:
        raise InputError(f"Unknown category {listing(unknown)}: use {listing(_GROUP_OF, 20)}.")
    values = as_floats(given, "points", allow_nan=True)
    reject(values < 0, given, "points", "points cannot be negative")
    summed = pd.Series(values).groupby([_GROUP_OF[name] for name in given.index]).sum()
    table = pd.DataFrame({"cap": _CAPS | {"segregation": _SEGREGATION_CAP[sop]}})
    table.insert(0, "points", summed.reindex(table.index, fill_value=0.0))
    table["counted"] = np.minimum(table["points"], table["cap"])
    genetic = min(float(table["counted"].drop(_EXPERIMENTAL).sum()), _GENETIC_CAP)
    experimental = min(float(table["counted"][_EXPERIMENTAL].sum()), _EXPERIMENTAL_CAP)
    total = round(genetic + experimental, 9)

    findings = []
    if (lost := table["points"].sum() - total) > 1e-8:
        message = f"The caps leave {lost:g} of {table['points'].sum():g} points uncounted."
        findings.append(notice("points_capped", message, "dropped", points=lost))
    if experimental and not genetic:
        message = "All the evidence is experimental: no variant in people has been scored."
        findings.append(notice("no_genetic_evidence", message, doubtful=True))
    if contradictory:
        message = "There is contradictory evidence, so the calculated class needs a review."
        findings.append(notice("contradictory_evidence", message, doubtful=True))
    return GeneValidity(
        classification=_band(total, replicated),
        procedure=f"ClinGen gene-disease validity SOP {int(sop)}",
        genetic=genetic,
        experimental=experimental,
        total=total,
        categories=table.rename_axis("category"),
        findings=Findings(findings),
    )


def _band(total: float, replicated: bool) -> str:
    if total >= _STRONG_FROM:
        return "definitive" if replicated else "strong"
    if total >= _MODERATE_FROM:
        return "moderate"
    return "limited" if total > 0 else "no_reported_evidence"
