"""Meta-analysis of cohorts' summary statistics."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align_square
from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_choice, check_columns, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.genetics.alleles import PALINDROMIC_RULES, orient, signs_of
from genestats.genetics.association.scanning import (
    NULL_MEDIAN,
    Scan,
    inflation_findings,
    inflation_of,
)
from genestats.genetics.genotypes.block import SITE_COLUMNS
from genestats.genetics.sumstats.data import adopt_sumstats
from genestats.genetics.sumstats.read import as_sumstats

_FREQUENCY = "effect_allele_frequency"
_FEWEST_SHARED, _STRONG = 500, 4


@public
def meta_analyse(
    cohorts: Mapping[str, Any],
    *,
    method: str = "fixed",
    palindromic: str = "infer",
    overlap: Any = None,
) -> Scan:
    """Pool each variant over the cohorts that have it, on the alleles of the first of them.

    A cohort with reversed signs or other units, and cohorts that share samples, draw warnings.

    Parameters
    ----------
    cohorts
        By name, summary statistics or their files. Variants are matched by id.
    method
        "fixed", or random effects by "dersimonian_laird" or "reml".
    palindromic
        The rule for A/T and C/G variants, as for `genetics.align_variants`.
    overlap
        For fixed effects: the correlation between the cohorts' errors, or "estimate" to take it
        from how closely their effects agree, which shared signal does not bias.

    Returns
    -------
    Scan
        Its `sumstats` also have n_cohorts, direction, q, q_pvalue, i2 and tau2.

    References
    ----------
    DerSimonian and Laird (1986). Controlled Clinical Trials 7, 177.
    Lin and Sullivan (2009). American Journal of Human Genetics 85, 862.
    """
    check_choice(method, ("fixed", "dersimonian_laird", "reml"), "method")
    check_choice(palindromic, PALINDROMIC_RULES, "palindromic")
    if not isinstance(cohorts, Mapping) or len(cohorts) < 2:
        raise InputError("Give two cohorts or more, as a mapping from their names.")
    stats = {name: as_sumstats(source, name) for name, source in cohorts.items()}
    if len(scales := {s.scale for s in stats.values() if s.scale}) > 1:
        raise InputError(f"The cohorts are on different scales: {listing(sorted(scales))}.")
    sites, (beta, se, n, frequency), findings = _stacked(stats, palindromic)
    names, shared = pd.Index(list(stats)), _error_correlations(beta, se)
    findings += _find_odd_cohorts(names, beta, se, n, frequency)
    weights = np.nan_to_num(se**-2)
    known, values = weights > 0, np.nan_to_num(beta)
    k, pooled = known.sum(axis=1), _mean(values, weights)
    q, tau2 = (weights * (values - pooled[:, None]) ** 2).sum(axis=1), np.zeros(len(k))
    if overlap is None:
        findings += _find_overlap(names, shared)
    elif method != "fixed":
        raise InputError("overlap= is for method='fixed'.")
    else:
        if isinstance(overlap, str):
            check_choice(overlap, ("estimate",), "overlap")
        else:
            shared = as_floats(align_square(overlap, names, "overlap"), "overlap", ndim=2)
        weights, q = _correlated(values, se, shared)
    if method != "fixed":
        tau2 = _between_variance(values, weights, q, method == "reml")
        weights = weights / (1 + weights * tau2[:, None])
    arrows = np.where(known, np.where(values < 0, "-", "+"), "?")
    with np.errstate(divide="ignore", invalid="ignore"):
        table = sites.assign(
            effect_allele_frequency=_mean(
                np.nan_to_num(frequency), known * ~np.isnan(frequency) * np.nan_to_num(n, nan=1)
            ),
            beta=_mean(values, weights),
            se=weights.sum(axis=1) ** -0.5,
            n=np.where(known, n, 0).sum(axis=1),
            n_cohorts=k,
            direction=np.ascontiguousarray(arrows).view(f"U{len(names)}")[:, 0],
            q=q,
            q_pvalue=np.where(k > 1, special.chdtrc(k - 1, q), np.nan),
            i2=np.where(k > 1, np.maximum(1 - (k - 1) / q, 0), np.nan),
            tau2=tau2,
        )
    found = adopt_sumstats(table.reset_index(), scale=next(iter(scales), ""), findings=findings)
    heights = found.table["neg_log10_pvalue"].to_numpy()
    inflation = inflation_of(heights)
    return Scan(
        sumstats=found,
        inflation=pd.Series({"pooled": inflation}),
        findings=findings + inflation_findings("pooled", inflation, len(heights)),
        _heights={"pooled": heights},
    )


def _stacked(stats: Mapping[str, Any], palindromic: str) -> tuple[pd.DataFrame, Array, Findings]:
    """Return the variants, and beta, se, n and frequency by variant and cohort."""
    tables, findings = {}, Findings()
    for name, own in stats.items():
        check_columns(own.table, ["effect_allele"], name)
        table, findings = own.by_variant(name), findings + own.findings
        tables[name] = table[table["beta"].notna() & (table["se"] > 0)]
    sites = pd.concat([t.filter([*SITE_COLUMNS, _FREQUENCY]) for t in tables.values()])
    sites = sites[~sites.index.duplicated()]
    out, seen = np.full((4, len(sites), len(tables)), np.nan), np.zeros(len(sites), bool)
    for column, (name, table) in enumerate(tables.items()):
        at = sites.index.get_indexer(table.index)
        again, signs = seen[at], np.ones(len(at))
        codes = orient(sites.iloc[at[again]], table[again], palindromic)
        signs[again], seen[at] = signs_of(codes), True
        values = table.reindex(columns=["beta", "se", "n", _FREQUENCY]).to_numpy(float, copy=True).T
        values[0], values[3] = values[0] * signs, 0.5 + (values[3] - 0.5) * signs
        out[:, at[signs != 0], column] = values[:, signs != 0]
        if lost := int((signs == 0).sum()):
            why = listing(pd.unique(codes[signs[again] == 0]))
            message = f"{name}: left out {counted(lost, 'variant')}, as {why}."
            doubtful = lost > len(at) / 5
            findings += [notice("alleles_unaligned", message, "dropped", doubtful=doubtful, n=lost)]
        if column and again.sum() < min(len(at), seen.sum() - (~again).sum()) / 10:
            message = f"{name} shares only {again.sum():,} ids with the cohorts before it."
            findings += [notice("few_shared_variants", message, doubtful=True, n=again.sum())]
    return sites, out, findings


def _mean(values: Array, weights: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return (values * weights).sum(axis=1) / weights.sum(axis=1)


def _between_variance(values: Array, weights: Array, q: Array, reml: bool) -> Array:
    several = (df := (weights > 0).sum(axis=1) - 1) > 0
    tau2, values, weights = np.zeros(len(q)), values[several], weights[several]
    own = np.maximum((q - df)[several] / (weights.sum(axis=1) - _mean(weights, weights)), 0)
    rows = np.arange(len(own) * reml)
    for _ in range(1000):  # Fisher scoring, at half steps so that it cannot cycle
        w = weights[rows] / (1 + weights[rows] * own[rows, None])
        total, squares = w.sum(axis=1), (w**2).sum(axis=1)
        left = w * (values[rows] - _mean(values[rows], w)[:, None])
        information = squares - 2 * (w**3).sum(axis=1) / total + (squares / total) ** 2
        step = ((left**2).sum(axis=1) - total + squares / total) / information / 2
        step = np.maximum(step, -own[rows])
        own[rows] += step
        if not len(rows := rows[np.abs(step) * total > 1e-10]):
            break
    tau2[several] = own
    return tau2


def _correlated(values: Array, se: Array, correlation: Array) -> tuple[Array, Array]:
    """Return the weights of generalised least squares, and its heterogeneity statistic."""
    if np.linalg.eigvalsh(correlation)[0] < 0.01:
        raise InputError("By their overlap, some cohorts are the same people: keep one of them.")
    weights, q = np.zeros(se.shape), np.zeros(len(se))
    patterns, codes = np.unique(~np.isnan(se), axis=0, return_inverse=True)
    for code, known in enumerate(patterns):
        at = np.ix_(rows := codes.ravel() == code, known)
        inverse = np.linalg.inv(correlation[np.ix_(known, known)])
        weights[at] = (1 / se[at]) @ inverse / se[at]
        left = (values[at] - _mean(values[at], weights[at])[:, None]) / se[at]
        q[rows] = (left @ inverse * left).sum(axis=1)
    return weights, q


def _error_correlations(beta: Array, se: Array) -> Array:
    """Return each pair's, from the variance of their differences; 0 unless it is clearly above."""
    found = np.eye(beta.shape[1])
    for a, b in combinations(range(len(found)), 2):
        both = ~np.isnan(beta[:, a] + beta[:, b])
        if both.sum() >= _FEWEST_SHARED:
            apart = se[both, a] ** 2 + se[both, b] ** 2
            lack = 1 - np.median((beta[both, a] - beta[both, b]) ** 2 / apart) / NULL_MEDIAN
            if lack > max(10 / np.sqrt(both.sum()), 0.03):
                reach = np.median(2 * se[both, a] * se[both, b] / apart)
                found[a, b] = found[b, a] = min(lack / reach, 1)
    return found


def _find_overlap(names: pd.Index, correlations: Array) -> Findings:
    pairs = [
        f"{names[a]} and {names[b]}"
        for a, b in zip(*np.nonzero(np.triu(correlations, 1)), strict=True)
    ]
    message = f"{listing(pairs)} agree too well to be separate samples: use overlap='estimate'."
    return Findings([notice("sample_overlap", message, doubtful=True)] if pairs else [])


def _find_odd_cohorts(
    names: pd.Index, beta: Array, se: Array, n: Array, frequency: Array
) -> Findings:
    """Compare each cohort's signs with the others' strong effects, and its errors with theirs."""
    weights, values, findings = np.nan_to_num(se**-2), np.nan_to_num(beta), Findings()
    deviation = pd.DataFrame(se * np.sqrt(n * 2 * frequency * (1 - frequency))).median()
    if deviation.isna().any():
        relative = pd.DataFrame(se * np.sqrt(n))
        deviation = relative.div(relative.median(axis=1), axis=0).median()
    for at, name in enumerate(names):
        others = weights * (np.arange(len(names)) != at)
        rest = np.nan_to_num(_mean(values, others))
        strong = (rest**2 * others.sum(axis=1) > _STRONG**2) & (weights[:, at] > 0)
        z = (values[:, at] * np.sqrt(weights[:, at]) * np.sign(rest))[strong]
        if len(z) and z.mean() < -1 and z.sum() < -3 * np.sqrt(len(z)) and (z < 0).mean() > 0.7:
            message = (
                f"{name} has the opposite sign at {(z < 0).sum()} of the others' {len(z)} strong "
                "effects. Check which allele it counts, and how it codes the trait."
            )
            findings += [notice("signs_reversed", message, doubtful=True, cohort=name)]
        if abs(np.log(ratio := deviation[at] / deviation.drop(at).median())) > np.log(2):
            message = (
                f"For its size, {name} has errors {ratio:.2g} times the others'. Check its units, "
                "or its share of cases."
            )
            findings += [notice("units_differ", message, doubtful=True, cohort=name)]
    return findings
