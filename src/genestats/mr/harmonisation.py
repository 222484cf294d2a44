"""From summary statistics and LD, in any coding and order, to one aligned set."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.alleles import DROPPED, Alignment, align_variants
from genestats.genetics.ld.data import doubt_signs, submatrix
from genestats.genetics.ld.locus import (
    panel_at,
    panel_size_findings,
    sample_size_findings,
    sign_findings,
)
from genestats.genetics.ld.read import LDSource, as_ld
from genestats.genetics.sumstats.checks import find_pvalue_mismatch
from genestats.genetics.sumstats.data import COLUMNS, SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats
from genestats.mr.data import MRData
from genestats.stats.tails import neg_log10_from_z

SIGNIFICANT = -np.log10(5e-8)
_LD = "LD"


@public
def harmonise(
    exposures: Mapping[str, Statistics] | Statistics,
    outcome: Statistics,
    ld: LDSource | None = None,
    *,
    palindromic: str = "infer",
    on: str = "variant_id",
    exposure_correlation: Any = None,
    outcome_name: str = "outcome",
) -> MRData:
    """Put all exposures, the outcome and the LD on the effect alleles of the first exposure.

    A variant is kept if it can be aligned in every source, and ``status`` of the result says what
    became of each. Disagreements between beta, se and p, and signs that contradict the LD, are
    reported. Other columns of the sources are kept in ``variants``, as ``<column>_<trait>``.

    Parameters
    ----------
    exposures
        By name: `SummaryStats`, tables or files. From a table of several traits, such as an eQTL
        scan, the trait with that name is taken. One single-trait table may be passed by itself.
    outcome
        Likewise.
    ld
        An `LDMatrix`, or anything that `read_ld` reads by itself. Without it the variants are
        taken as independent.
    palindromic
        "infer", "same_strand" or "drop"; see `genetics.align_variants`.
    on
        Match by "variant_id", or by "position" and alleles.
    exposure_correlation
        See `MRData`.
    outcome_name
        The outcome's name, which is also its trait in a table of several.

    Returns
    -------
    MRData
        The aligned effects and LD, with what became of each variant.

    References
    ----------
    Hartwig et al. (2016). International Journal of Epidemiology 45, 1717.

    Examples
    --------
    >>> x = {"variant_id": ["rs1"], "effect_allele": "A", "other_allele": "G", "beta": 0.3}
    >>> y = {"variant_id": ["rs1"], "effect_allele": "G", "other_allele": "A", "beta": 0.1}
    >>> data = harmonise({"LDL": pd.DataFrame(x | {"se": 0.01})}, pd.DataFrame(y | {"se": 0.02}))
    >>> data.beta_y, data.status.loc["rs1", "outcome"]
    (array([-0.1]), 'swapped')
    """
    traits = as_exposures(exposures)
    names = list(traits)
    if len({*names, outcome_name, _LD}) < len(names) + 2:
        raise InputError(f"An exposure may not be named '{outcome_name}' or '{_LD}': rename it.")
    traits[outcome_name] = as_sumstats(outcome, "The outcome", outcome_name)
    tables = {name: stats.table for name, stats in traits.items()}
    builds = {name: stats.build for name, stats in traits.items()}
    findings = Findings(finding for stats in traits.values() for finding in stats.findings)
    if ld is not None:
        ld = panel_at(ld, tables[names[0]]["variant_id"]) if on == "variant_id" else as_ld(ld)
        unsigned, about_ld = doubt_signs(ld)
        about_ld += panel_size_findings(ld.n_samples)
        tables[_LD], builds[_LD], findings = ld.variants, ld.build, findings + about_ld
    aligned = align_variants(tables, palindromic=palindromic, on=on, builds=builds)
    findings += aligned.findings
    variants, ids = aligned.variants, aligned.variants.index
    parts = {name: tables[name].iloc[aligned.rows[name]] for name in traits}
    r = None if ld is None else submatrix(ld.r, aligned.rows[_LD], aligned.signs[_LD])
    beta, se = (_stack(parts, column) for column in ("beta", "se"))
    beta = beta * np.column_stack([aligned.signs[name] for name in traits])
    n, height = _stack(parts, "n"), _stack(parts, "neg_log10_pvalue")
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(se > 0, beta / se, 0.0)
    for at, (name, part) in enumerate(parts.items()):
        findings += find_pvalue_mismatch(SummaryStats(table=part), name=name).findings
        if r is not None:
            findings += sign_findings(r, z[:, at], ids, name, unsigned=unsigned)
            findings += sample_size_findings(n[:, at], name)
        extra = {f"{column}_{name}": part[column].array for column in part if column not in COLUMNS}
        variants = variants.assign(**extra)
    return MRData(
        beta_x=beta[:, :-1],
        se_x=se[:, :-1],
        beta_y=beta[:, -1],
        se_y=se[:, -1],
        ld=r,
        n_x=n[:, :-1],
        n_y=n[:, -1],
        neg_log10_pvalue_x=np.where(np.isfinite(height), height, neg_log10_from_z(z))[:, :-1],
        exposures=names,
        outcome=outcome_name,
        variants=variants,
        exposure_correlation=exposure_correlation,
        scale=traits[outcome_name].scale,
        status=aligned.table,
        panel_size=None if ld is None else ld.n_samples,
        findings=findings + _loss_findings(tables[names[0]], aligned),
        _steps=_steps(aligned.table, names[0]),
    )


def as_exposures(exposures: Mapping[str, Statistics] | Statistics) -> dict[str, SummaryStats]:
    """Return each exposure's own statistics, by name."""
    if not isinstance(exposures, Mapping):
        stats = as_sumstats(exposures, "The table of exposures")
        return {str(next(iter(stats.traits), "exposure")): stats}
    if not exposures:
        raise InputError("exposures is empty: give at least one.")
    return {
        str(name): as_sumstats(source, f"The table for {name}", name)
        for name, source in exposures.items()
    }


def most_were_lost(n_wanted: Any, n_kept: Any) -> Any:
    """Say whether harmonising lost so many of the instruments that something is probably wrong."""
    return (2 * n_kept < n_wanted) & (n_wanted - n_kept >= 3)


def _loss_findings(table: pd.DataFrame, aligned: Alignment) -> list[Finding]:
    kept = np.zeros(len(table), bool)
    kept[next(iter(aligned.rows.values()))] = True
    wanted = (table["neg_log10_pvalue"] > SIGNIFICANT).to_numpy()
    wanted = wanted if wanted.any() else np.ones(len(table), bool)
    reasons = aligned.table["status"].reindex(table["variant_id"][wanted & ~kept]).dropna()
    return lost_findings(wanted.sum(), (kept & wanted).sum(), next(iter(reasons.mode()), None))


def lost_findings(n_wanted: int, n_kept: int, reason: str | None = None) -> list[Finding]:
    """Warn if most instruments were lost, mostly for this `reason`."""
    if not most_were_lost(n_wanted, n_kept):
        return []
    why = f", mostly variants {DROPPED[reason]}" if reason in DROPPED else ""
    message = (
        f"Harmonising lost {n_wanted - n_kept:,} of {counted(n_wanted, 'instrument')}{why}. Check "
        "that the files have the same kind of ids, build and coverage, or use genetics.add_proxies."
    )
    return [notice("instruments_lost", message, doubtful=True, n=n_wanted - n_kept)]


def _steps(status: pd.DataFrame, first: str) -> tuple[tuple[str, int], ...]:
    own = status["status"][status.iloc[:, 1] != "absent"]
    steps, counts = [(f"variants of {first}", len(own))], own.value_counts()
    for reason, what in DROPPED.items():
        if reason in counts:
            steps.append((f"variants {what}", steps[-1][1] - int(counts[reason])))
    return tuple(steps)


def _stack(parts: Mapping[str, pd.DataFrame], column: str) -> Array:
    columns = [part.reindex(columns=[column])[column] for part in parts.values()]
    return np.column_stack([values.to_numpy(float, na_value=np.nan) for values in columns])
