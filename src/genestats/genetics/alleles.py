"""Putting the variants that tables share on one effect allele."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Result
from genestats.genetics.chromosomes import chromosome_order
from genestats.genetics.matching import alleles_of, compare_alleles, match_variants

__all__ = ["Alignment", "align_variants"]

PALINDROMIC_RULES = ("infer", "same_strand", "drop")
SIGNS = {"same": 1, "swapped": -1, "other_strand": 1, "other_strand_swapped": -1}

_AMBIGUOUS_WITHIN = 0.08 - 1e-12  # of a frequency of one half
DROPPED = {
    "absent": "not in every table",
    "no_estimate": "without an estimate",
    "allele_mismatch": "whose alleles match on neither strand",
    "indel_code": "with I/D codes that cannot be matched to the other alleles",
    "mirror_indel": "that are an insertion in one table and a deletion in another",
    "palindromic": "with A/T or C/G alleles",
    "ambiguous": "with A/T or C/G alleles and a frequency that is missing or near one half",
}


class Alignment(Result):
    """How several tables line up with the first.

    Attributes
    ----------
    table
        A row for each variant of any table. A column for each table says "same", "swapped",
        "other_strand" or "other_strand_swapped", or else "absent", "no_estimate",
        "allele_mismatch", "indel_code", "mirror_indel", "palindromic" or "ambiguous". ``status`` is
        "ok", or the first of those reasons to drop it.
    variants
        The kept variants in genome order, with the first table's ids and alleles.
    rows, signs
        By table: the row of each kept variant, and the 1 or -1 that multiplies its effect.
    """

    table: pd.DataFrame
    variants: pd.DataFrame
    rows: Mapping[str, Array]
    signs: Mapping[str, Array]


@public
def align_variants(
    tables: Mapping[str, pd.DataFrame],
    *,
    palindromic: str = "infer",
    on: str = "variant_id",
    builds: Mapping[str, str | None] | None = None,
) -> Alignment:
    """Match the variants of several tables, and orient each table to the first one's alleles.

    Parameters
    ----------
    tables
        By name. Each has ``variant_id`` and ``effect_allele``, and may have ``other_allele``,
        ``effect_allele_frequency``, ``chrom``, ``position_bp``, ``beta`` and ``se``.
    palindromic
        The rule for A/T and C/G variants, whose labels do not show their strand. "infer" orients
        them by frequency, and drops those with a frequency that is missing, or between 0.42 and
        0.58, in any table. "same_strand" trusts the labels, and "drop" drops them all.
    on
        Match by "variant_id", or by "position" and the pair of alleles.
    builds
        Each table's genome build, where known. Tables on different builds, declared or shown by
        their positions, are matched by id and alleles, with a finding.

    Returns
    -------
    Alignment
        The shared variants, each table's rows and signs, and what became of the rest.

    References
    ----------
    Hartwig et al. (2016). International Journal of Epidemiology 45, 1717.

    Examples
    --------
    >>> a = pd.DataFrame({"variant_id": ["rs1"], "effect_allele": "A", "other_allele": "G"})
    >>> b = pd.DataFrame({"variant_id": ["rs1"], "effect_allele": "C", "other_allele": "T"})
    >>> align_variants({"a": a, "b": b}).table.loc["rs1", "b"]
    'other_strand_swapped'
    """
    check_choice(palindromic, PALINDROMIC_RULES, "palindromic")
    for name, table in tables.items():
        if "effect_allele" not in table or table["effect_allele"].isna().all():
            raise ColumnError(
                f"{name} has no effect alleles, so its signs cannot be aligned: "
                "add the column effect_allele."
            )
    _refuse_numeric_alleles(tables)
    noticed: list[Finding] = []
    keys, shared, rows = match_variants(tables, on=on, builds=builds, findings=noticed)
    parts = {name: table.iloc[rows[name]] for name, table in tables.items()}
    first = next(iter(parts.values()))
    codes = {name: orient(first, part, palindromic) for name, part in parts.items()}
    if on == "position":
        noticed += _mark_mirror_indels(parts, codes)
    status = np.full(len(shared), "ok", object)
    for code in reversed(codes.values()):
        status = np.where(np.isin(code, list(SIGNS)), status, code)
    variants = _describe(parts)
    kept = np.flatnonzero(status == "ok")
    kept = kept[genome_order(variants.iloc[kept])]
    report = _report(keys, shared, codes, status)
    findings = noticed + _findings(report, list(tables))
    if not len(kept):
        reasons = " ".join(finding.message for finding in findings if finding.action == "dropped")
        raise InputError(f"No variant is left after aligning the alleles. {reasons}")
    signs = {name: signs_of(code[kept]) for name, code in codes.items()}
    findings += _frequency_findings({name: part.iloc[kept] for name, part in parts.items()}, signs)
    return Alignment(
        table=report,
        variants=variants.iloc[kept],
        rows={name: at[kept] for name, at in rows.items()},
        signs=signs,
        findings=Findings(findings),
    )


def genome_order(variants: pd.DataFrame) -> Array:
    """Return the order by chromosome, position and id, of variants indexed by id."""
    keys: list[Any] = [variants.index.to_numpy(str)]
    if "position_bp" in variants:
        keys.append(variants["position_bp"].to_numpy(float, na_value=np.nan))
    if "chrom" in variants:
        codes, names = pd.factorize(variants["chrom"].to_numpy(object), use_na_sentinel=False)
        ranked = sorted(names, key=chromosome_order)
        keys.append(np.array([ranked.index(name) for name in names], int)[codes])
    return np.lexsort(keys)


def orient(reference: pd.DataFrame, table: pd.DataFrame, palindromic: str) -> Array:
    """Return how each row of `table` relates to the same row of `reference`."""
    pairs = [
        compare_alleles(*four)
        for four in zip(*alleles_of(reference), *alleles_of(table), strict=True)
    ]
    codes = np.array([code for code, _ in pairs], object)
    symmetric = np.array([flag for _, flag in pairs], bool)
    if palindromic == "drop":
        codes[symmetric] = "palindromic"
    elif palindromic == "infer" and symmetric.any():
        ours, theirs = _frequency(reference) - 0.5, _frequency(table) - 0.5
        swapped = codes == "swapped"
        turned = symmetric & ((ours * theirs < 0) != swapped)
        codes[turned] = np.where(swapped[turned], "other_strand", "other_strand_swapped")
        clear = (np.abs(ours) >= _AMBIGUOUS_WITHIN) & (np.abs(theirs) >= _AMBIGUOUS_WITHIN)
        codes[symmetric & ~clear] = "ambiguous"
    if "beta" in table and "se" in table:
        codes[(table["beta"].isna() | table["se"].isna()).to_numpy()] = "no_estimate"
    return codes


def signs_of(codes: Array) -> Array:
    """Return 1 or -1 for each code of `orient`, and 0 for a variant to drop."""
    return np.array([SIGNS.get(code, 0) for code in codes], float)


def _refuse_numeric_alleles(tables: Mapping[str, pd.DataFrame]) -> None:
    numeric = [
        name
        for name, table in tables.items()
        if all(allele.removesuffix(".0").isdecimal() for allele in _some_alleles(table))
    ]
    if numeric and len(numeric) < len(tables):
        raise InputError(
            f"The alleles of {numeric[0]} are numbers, and the others' are letters. If 1, 2, 3, 4 "
            "stand for A, C, G, T, as after plink --allele1234, recode them so."
        )


def _some_alleles(table: pd.DataFrame) -> list[str]:
    return table["effect_allele"].dropna().iloc[:1_000].astype(str).tolist()


def _mark_mirror_indels(
    parts: Mapping[str, pd.DataFrame], codes: Mapping[str, Array]
) -> list[Finding]:
    """Check indels that match by position with their alleles swapped.

    A to AT and AT to A may be one variant or two. Different rsids say two, and those are dropped.
    The same rsid, or frequencies that agree only when swapped, say one. The rest get a warning.
    """
    first, findings = next(iter(parts.values())), []
    indel = np.array(
        [len(a) != len(b) and bool(b) for a, b in zip(*alleles_of(first), strict=True)]
    )
    ours = first["variant_id"].to_numpy(str)
    for name, part in parts.items():
        swapped, theirs = indel & (codes[name] == "swapped"), part["variant_id"].to_numpy(str)
        named = np.char.startswith(ours, "rs") & np.char.startswith(theirs, "rs")
        codes[name][swapped & named & (ours != theirs)] = "mirror_indel"
        p, q = _frequency(first), 1 - _frequency(part)
        confirmed = (np.abs(p - q) < 0.1) & (np.abs(p - 0.5) > 0.1)
        if len(ids := ours[swapped & ~named & ~confirmed]):
            message = (
                f"{name}: took {counted(len(ids), 'indel')} with swapped alleles as the same "
                f"variant ({listing(ids, 3)}). An insertion and a deletion at one site look alike: "
                "add rsids or frequencies, or leave them out."
            )
            findings.append(notice("indels_swapped", message, doubtful=True, n=len(ids)))
    return findings


def _frequency(table: pd.DataFrame) -> Array:
    if "effect_allele_frequency" not in table:
        return np.full(len(table), np.nan)
    return table["effect_allele_frequency"].to_numpy(float, na_value=np.nan)


def _describe(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    first = next(iter(parts.values()))
    columns: dict[str, Any] = {}
    for column in ("chrom", "position_bp"):
        known = [part[column] for part in parts.values() if column in part]
        if known:
            columns[column] = max(known, key=pd.Series.count).to_numpy()
    effect, other = alleles_of(first)
    columns |= {"effect_allele": effect, "other_allele": [allele or None for allele in other]}
    columns["effect_allele_frequency"] = _frequency(first)
    return pd.DataFrame(columns, pd.Index(first["variant_id"].astype(str), name="variant_id"))


def _report(
    keys: Mapping[str, pd.Index], shared: pd.Index, codes: Mapping[str, Array], status: Array
) -> pd.DataFrame:
    every = shared.append(list(keys.values())).unique().dropna().rename("variant_id")
    rest = every[len(shared) :]
    columns = {"status": np.r_[status, np.full(len(rest), "absent", object)]}
    for name, code in codes.items():
        label = f"{name}_table" if name == "status" else name
        columns[label] = np.r_[code, np.where(rest.isin(keys[name]), "present", "absent")]
    return pd.DataFrame(columns, every)


def _findings(report: pd.DataFrame, names: list[str]) -> list[Finding]:
    findings, status = [], report["status"].to_numpy(object)
    for reason, what in DROPPED.items():
        ids = report.index[status == reason].sort_values()
        if len(ids):
            message = f"Dropped {counted(len(ids), 'variant')} {what}: {listing(ids, 3)}."
            findings.append(
                notice(f"variants_{reason}", message, "dropped", n=len(ids), variants=ids[:20])
            )
    for name, column in zip(names, report.columns[1:], strict=True):
        codes = report[column].to_numpy(object)[status == "ok"]
        flipped = int((signs_of(codes) < 0).sum())
        turned = sum(code.startswith("other_strand") for code in codes)
        if flipped or turned:
            message = f"{name}: reversed the sign of {counted(flipped, 'variant')}"
            message += f", and found {turned:,} on the other strand." if turned else "."
            evidence: dict[str, Any] = {"table": name, "n": flipped, "n_other_strand": turned}
            findings.append(notice("alleles_flipped", message, "flipped", **evidence))
    return findings


def _frequency_findings(
    parts: Mapping[str, pd.DataFrame], signs: Mapping[str, Array]
) -> list[Finding]:
    (first, ours), *others = ((n, signs[n] * (_frequency(p) - 0.5)) for n, p in parts.items())
    findings = []
    for name, theirs in others:
        distance = np.abs(ours - theirs)
        if far := int((distance > 0.3).sum()):
            message = (
                f"{name}: {counted(far, 'allele frequency', 'allele frequencies')} differ from "
                f"those of {first} by over 0.3. The ancestry may differ, or the effect allele "
                "may be mislabelled."
            )
            doubtful = bool(far > 0.1 * np.isfinite(distance).sum())
            findings.append(notice("frequency_mismatch", message, doubtful=doubtful, n=far))
    return findings
