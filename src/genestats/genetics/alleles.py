"""Matching variants between tables, and putting them on one effect allele."""

import re
from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_unique, counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Result
from genestats.genetics.chromosomes import chromosome_names, chromosome_order

__all__ = ["Alignment", "align_variants"]

PALINDROMIC_RULES = ("infer", "same_strand", "drop")
SIGNS = {"same": 1, "swapped": -1, "other_strand": 1, "other_strand_swapped": -1}

_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}
_AMBIGUOUS_WITHIN = 0.08 - 1e-12  # of a frequency of one half
_BUILDS = {"hg18": "36", "hg19": "37", "hg38": "38"}
_DROPPED = {
    "absent": "not in every table",
    "no_estimate": "without an estimate",
    "allele_mismatch": "whose alleles match on neither strand",
    "indel_code": "with I/D codes that cannot be matched to the other alleles",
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
        "allele_mismatch", "indel_code", "palindromic" or "ambiguous". ``status`` is "ok", or the
        first of those reasons to drop it.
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
    tables: Mapping[str, pd.DataFrame], *, palindromic: str = "infer", on: str = "variant_id"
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
    keys, shared, rows = match_variants(tables, on=on)
    parts = {name: table.iloc[rows[name]] for name, table in tables.items()}
    first = next(iter(parts.values()))
    codes = {name: orient(first, part, palindromic) for name, part in parts.items()}
    status = np.full(len(shared), "ok", object)
    for code in reversed(codes.values()):
        status = np.where(np.isin(code, list(SIGNS)), status, code)
    variants = _describe(parts)
    kept = np.flatnonzero(status == "ok")
    kept = kept[genome_order(variants.iloc[kept])]
    report = _report(keys, shared, codes, status)
    findings = _findings(report, list(tables))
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


def match_variants(
    tables: Mapping[str, pd.DataFrame], *, on: str = "variant_id"
) -> tuple[dict[str, pd.Index], pd.Index, dict[str, Array]]:
    """Return each table's keys, the keys that all share, and the row of those in each table."""
    check_choice(on, ("variant_id", "position"), "on")
    keys = {name: variant_keys(table, on, name) for name, table in tables.items()}
    shared = reduce(lambda kept, other: kept[kept.isin(other)], keys.values()).unique().dropna()
    if shared.empty:
        looks = "; ".join(f"{name} has {listing(ids[:2])}" for name, ids in keys.items())
        remedy = "match with on='position'" if on == "variant_id" else "check the genome builds"
        raise InputError(f"The tables share no variants: {looks}. Check the region, or {remedy}.")
    rows = {}
    for name, ids in keys.items():
        here = np.flatnonzero(ids.isin(shared))
        remedy = "keep one row of each, split the table by gene, or match with on='position'"
        rows[name] = here[
            check_unique(ids[here], f"Variant ids in {name}", remedy).get_indexer(shared)
        ]
    _check_positions({name: table.iloc[rows[name]] for name, table in tables.items()})
    return keys, shared, rows


def variant_keys(table: pd.DataFrame, on: str, name: str) -> pd.Index:
    """Return the label by which each row is matched."""
    needed = ["variant_id"] if on == "variant_id" else ["chrom", "position_bp"]
    if absent := [column for column in needed if column not in table]:
        raise ColumnError(f"{name} has no column {listing(absent)} to match variants on.")
    if on == "variant_id":
        return pd.Index(table["variant_id"].to_numpy(object), dtype=object).map(str, "ignore")
    chroms = chromosome_names(table["chrom"], human=True)
    places = zip(chroms, table["position_bp"], *_alleles(table), strict=True)
    labels = [f"{c}:{at:.0f}:{_pair(a, b)}" if pd.notna(at) else None for c, at, a, b in places]
    return pd.Index(labels, dtype=object)


def check_builds(builds: Mapping[str, str | None]) -> str | None:
    """Return the genome build that the sources declare, if they agree."""
    declared = {name: build for name, build in builds.items() if build}
    lower = (str(build).lower() for build in declared.values())
    if len({re.sub(r"^(grch|ncbi|b|build ?)|\.p\d+$", "", _BUILDS.get(b, b)) for b in lower}) > 1:
        which = ", ".join(f"{name} is on {build}" for name, build in declared.items())
        raise InputError(f"The genome builds differ: {which}. Lift them over to one build.")
    return next(iter(declared.values()), None)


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
    pairs = [_compare(*four) for four in zip(*_alleles(reference), *_alleles(table), strict=True)]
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


def _alleles(table: pd.DataFrame) -> list[list[str]]:
    return [
        ["" if pd.isna(a) else str(a).strip().upper() for a in table[column].to_numpy(object)]
        if column in table
        else [""] * len(table)
        for column in ("effect_allele", "other_allele")
    ]


def _frequency(table: pd.DataFrame) -> Array:
    if "effect_allele_frequency" not in table:
        return np.full(len(table), np.nan)
    return table["effect_allele_frequency"].to_numpy(float, na_value=np.nan)


def _pair(a: str, b: str) -> str:
    """Spell two alleles the same way in either order and on either strand."""
    other = (_COMPLEMENT[a], _COMPLEMENT[b]) if {a, b} <= _COMPLEMENT.keys() else (a, b)
    return ":".join(min(sorted((a, b)), sorted(other)))


@lru_cache(maxsize=4096)
def _compare(a1: str, a2: str, b1: str, b2: str) -> tuple[str, bool]:
    """Return how the alleles b relate to the alleles a, and whether they are palindromic."""
    coded = [{"I", "D"} & {x, y} != set() for x, y in ((a1, a2), (b1, b2))]
    if coded[0] != coded[1]:
        (x, y), codes = ((b1, b2), {a1, a2}) if coded[0] else ((a1, a2), {b1, b2})
        if codes != {"I", "D"} or not (x and y) or len(x.strip("-")) == len(y.strip("-")):
            return "indel_code", False
        as_codes = ("I", "D") if len(x.strip("-")) > len(y.strip("-")) else ("D", "I")
        return _compare(a1, a2, *as_codes) if coded[0] else _compare(*as_codes, b1, b2)
    symmetric = _COMPLEMENT.get(a1) == a2 or _COMPLEMENT.get(b1) == b2
    if not (a1 and b1) or a1 == a2 or b1 == b2:
        return "allele_mismatch", False
    if a1 == b1 and (a2 == b2 or not (a2 and b2)):
        return "same", symmetric
    if (a1 == b2 and a2 in (b1, "")) or (a2 == b1 and not b2):
        return "swapped", symmetric
    turned = (_COMPLEMENT.get(b1), _COMPLEMENT.get(b2))
    strands = {(a1, a2): "other_strand", (a2, a1): "other_strand_swapped"}
    return strands.get(turned, "allele_mismatch"), False  # type: ignore[arg-type]


def _check_positions(parts: Mapping[str, pd.DataFrame]) -> None:
    placed = {
        name: part["position_bp"].to_numpy(float, na_value=np.nan)
        for name, part in parts.items()
        if "position_bp" in part and part["position_bp"].notna().any()
    }
    for name, positions in list(placed.items())[1:]:
        first, ours = next(iter(placed.items()))
        distance = np.abs(positions - ours)
        moved = distance > 10  # the ends of an indel are placed in several ways
        if moved.sum() > 0.2 * np.isfinite(distance).sum():
            at = moved.argmax()
            raise InputError(
                f"{first} and {name} look like different genome builds: "
                f"{counted(moved.sum(), 'shared variant')} of {len(moved):,} moved, such as "
                f"'{parts[name]['variant_id'].iloc[at]}' from {ours[at]:,.0f} to "
                f"{positions[at]:,.0f}. Lift them over to one build."
            )


def _describe(parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    first = next(iter(parts.values()))
    columns: dict[str, Any] = {}
    for column in ("chrom", "position_bp"):
        known = [part[column] for part in parts.values() if column in part]
        if known:
            columns[column] = max(known, key=pd.Series.count).to_numpy()
    effect, other = _alleles(first)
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
    for reason, what in _DROPPED.items():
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
