"""A gene's carrier frequency, from a population's counts of its pathogenic variants."""

import re
from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.carrier.rates import one_in
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_counts, counted, reject
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import IntervalRule, Limits
from genestats.core.results import Estimate
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds

_CLASSES = ["clinvar_germline_classification", "clinvar_clinical_significance", "clnsig"]
_ROLES = (
    Role("gene", "text", ["gene_symbol", "symbol"], required=False),
    Role("ancestry", "text", ["population", "pop"], required=False),
    Role("classification", "text", _CLASSES, required=False, missing=True),
)
_COUNTS = {
    "alleles": "ac|allele[ _]count",
    "total": "an|allele[ _]number",
    "homozygotes": "nhomalt|homozygote[ _]count",
}
_PATHOGENIC = r"(?i)(likely[ _])?pathogenic|l?p\b"
_COMMON = 0.05  # where the ACMG guidelines call a variant benign


def _jeffreys(fit: "CarrierFrequency", level: float) -> Limits:
    k, n = fit.estimate * fit.tested, fit.tested
    lower, upper = (special.betaincinv(k + 0.5, n - k + 0.5, 0.5 + s * level / 2) for s in (-1, 1))
    return lower.where(k > 0, 0.0), upper


class CarrierFrequency(Estimate[pd.Series]):
    """The share of people with one pathogenic allele, by gene and ancestry; Jeffreys' interval.

    Attributes
    ----------
    carriers, tested
        The heterozygotes seen, and the number of people that they are in effect out of.
    """

    carriers: pd.Series
    tested: pd.Series
    _interval: IntervalRule = field(default=_jeffreys)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return estimate, se, lower, upper, risk ("1 in N"), carriers and tested."""
        frame = super().to_frame(level).drop(columns="pvalue")
        counts = {"carriers": self.carriers, "tested": self.tested}
        return frame.assign(risk=self.estimate.map(one_in), **counts)

    def panel(self, detection_rate: Any) -> pd.DataFrame:
        """Return the table that `panel_risk` takes. The rate is one, or one for each gene."""
        table = self.to_frame()[["carriers", "tested"]].reset_index()
        by_gene = isinstance(detection_rate, Mapping | pd.Series)
        rates = table["gene"].map(detection_rate) if by_gene else detection_rate
        return table.assign(detection_rate=rates)


@public
@binds(*_ROLES)
def carrier_frequency(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> CarrierFrequency:
    """Add up a table of variants, as gnomAD's browser or VCF gives it, by gene and ancestry.

    The counts are ``AC``, ``AN`` and ``nhomalt``, or "Allele Count", "Allele Number" and
    "Homozygote Count"; an ancestry follows the name, or has a column. With a ClinVar column, only
    pathogenic and likely pathogenic variants count. Variants are taken to be on different
    haplotypes. Without homozygotes, or where there are hemizygotes, the frequency is 2q(1 - q).

    Returns
    -------
    CarrierFrequency
        With the ancestry "all" for counts that name none.

    References
    ----------
    Guo and Gregg (2019). Genetics in Medicine 21, 1940.
    """
    table = read_table(source).bind(*_ROLES, columns=columns)
    frame, findings = table.frame, table.findings
    kept = np.ones(len(frame), bool)
    if "classification" in frame:
        kept = frame["classification"].fillna("").str.match(_PATHOGENIC).to_numpy(bool)
        message = f"Left out {counted(int((~kept).sum()), 'variant')} not classed as pathogenic."
        findings += [notice("not_pathogenic", message, "dropped")] if not kept.all() else []
    if not kept.any():
        raise InputError(f"{table.source} has no pathogenic variant.")
    rows = pd.concat([part[kept] for part in _by_ancestry(table)]).query("total > 0")
    q = rows["alleles"] / rows["total"]
    rows["rate"] = (2 * (rows["alleles"] - 2 * rows["homozygotes"]) / rows["total"]).fillna(
        2 * q * (1 - q)
    )
    rows["carriers"] = rows["rate"] * rows["total"] / 2
    groups = rows.groupby(["gene", "ancestry"], sort=False)
    rate, carriers = groups["rate"].sum(), groups["carriers"].sum().round()
    findings += _find_common(q.to_numpy(), rows)
    tested = (carriers / rate).where(carriers > 0, groups["total"].median() / 2).round()
    return CarrierFrequency(
        estimate=rate,
        se=np.sqrt(rate * (1 - rate) / tested),
        pvalue=rate * np.nan,
        carriers=carriers.astype(int),
        tested=tested.astype(int),
        method="sum over variants",
        scale="carrier frequency",
        findings=findings,
    )


def _by_ancestry(table: Table) -> list[pd.DataFrame]:
    found: dict[str, dict[str, Array]] = {}
    frame = table.frame
    for name in frame:
        for kind, start in _COUNTS.items():
            if match := re.fullmatch(rf"(?:{start})(?:[ _](.+))?", name, re.IGNORECASE):
                counts = as_counts(table.numbers(name), name, allow_nan=True)
                found.setdefault(match[1] or "all", {})[kind] = counts
    hemizygotes = frame.filter(regex="(?i)^hemizygote.count$")
    on_x = any(table.numbers(name).sum() > 0 for name in hemizygotes)
    parts = []
    for ancestry, columns in found.items():
        if {"alleles", "total"} <= set(columns):
            part = pd.DataFrame({"homozygotes": np.nan, **columns}, frame.index)
            bad = (part["alleles"] > part["total"]) | (2 * part["homozygotes"] > part["alleles"])
            rule = "there are more than alleles read, or fewer than the homozygotes have"
            reject(bad, part["alleles"], f"{table.source}: the allele count ({ancestry})", rule)
            labels = {"gene": frame.get("gene", "all"), "ancestry": ancestry}
            labels |= {"ancestry": frame.get("ancestry", "all")} if ancestry == "all" else {}
            parts.append(part.assign(**labels, **({"homozygotes": np.nan} if on_x else {})))
    if not parts:
        raise ColumnError(f"{table.source} needs AC and AN, or Allele Count and Allele Number.")
    return parts


def _find_common(frequency: Array, rows: pd.DataFrame) -> list[Finding]:
    if not (common := (frequency > _COMMON) & (rows["total"] >= 2000)).any():
        return []
    gene, ancestry = rows.loc[common, ["gene", "ancestry"]].iloc[0]
    message = (
        f"A variant of {gene} has a frequency of {frequency[common][0]:.1%} ({ancestry}), which "
        "few pathogenic ones reach. Check that the table holds no benign variants."
    )
    return [notice("common_variant", message, doubtful=True)]
