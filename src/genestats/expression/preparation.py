"""The scale of the values, and the filtering and filling of a cohort."""

from dataclasses import field, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, as_fractions, check_choice, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.expression import plots
from genestats.expression.data import CONVENTIONS, Cohort, as_list, check_cohort

_LARGEST_LOG = 30.0
_PROBES_EXAMINED = 1000


class LogScale(Detection):
    """Whether a cohort's values are logarithms.

    Attributes
    ----------
    found
        True for logarithms, False for a linear scale.
    offset
        What `log_transform` should add first: 1 for intensities and counts, 0 for ratios.
    quantiles
        Of the values examined.
    """

    found: bool = field()
    offset: float
    quantiles: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """Return the quantiles of the values."""
        return self.quantiles.to_frame("value")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the quantiles of the values."""
        return plots.quantiles(self, ax)

    def _flagged(self) -> Any:
        return []


@public
def find_log_scale(cohort: Cohort) -> LogScale:
    """Judge from the values whether they are logarithms, since files do not say so reliably.

    They are linear if their 99th percentile is over 30, which no logarithm of an intensity or a
    count reaches, or if they are positive ratios with quartiles on both sides of 1 and below 2.
    Samples that disagree are reported.

    Returns
    -------
    LogScale
        `found` is True for logarithms.

    Examples
    --------
    >>> find_log_scale(Cohort(expression=pd.DataFrame([[12.0, 480.0, 9100.0]]))).found
    False
    """
    values = check_cohort(cohort).expression.to_numpy()
    values = values[:, :: max(values.shape[1] // _PROBES_EXAMINED, 1)]
    known = ~np.isnan(values)
    if not known.any():
        raise InputError(f"There are no expression values in {cohort.name}.")
    ordered, percent = np.sort(values[known]), np.arange(101)
    quantiles = ordered[np.ceil(percent / 100 * (len(ordered) - 1)).astype(int)]
    ratios = bool(quantiles[0] > 0 and quantiles[25] < 1 < quantiles[75] < 2)
    found = bool(quantiles[99] <= _LARGEST_LOG) and not ratios
    scale = "logarithms" if found else "linear ratios" if ratios else "on a linear scale"
    message = (
        f"The values are {scale}: median {quantiles[50]:.5g}, 99th percentile {quantiles[99]:.5g}."
    )
    findings = [notice("log_scale" if found else "linear_scale", message, top=quantiles[99])]
    logged = known.any(axis=1) & ~(values > _LARGEST_LOG).any(axis=1)
    if logged.any() and ((values > 10 * _LARGEST_LOG).mean(axis=1) > 0.01).any():
        samples = cohort.expression.index[logged]
        message = f"{listing(samples)} look like logarithms, while other samples look linear."
        findings.append(notice("mixed_scales", message, doubtful=True, samples=samples))
    return LogScale(
        found=found,
        offset=0.0 if ratios else 1.0,
        quantiles=pd.Series(quantiles, percent / 100),
        findings=Findings(findings),
    )


@public
def log_transform(cohort: Cohort, *, offset: float = 1.0) -> Cohort:
    """Take ``log2(value + offset)``.

    Negative values, which background subtraction leaves, count as zero. With no offset, zeros
    become missing.

    Returns
    -------
    Cohort
        The cohort, on the log2 scale.

    Examples
    --------
    >>> log_transform(Cohort(expression=pd.DataFrame([[-2.0, 1023.0]]))).expression.values
    array([[ 0., 10.]])
    """
    if as_floats(offset, "offset", ndim=0) < 0:
        raise InputError(f"offset cannot be negative, as {offset} is.")
    scale, values = find_log_scale(cohort), cohort.expression
    findings = [finding for finding in scale.findings if finding.doubtful]
    if scale.found:
        message = "The values look like logarithms already, and were logged again."
        findings.append(notice("logged_twice", message, doubtful=True))
    if looks_like_counts(values.to_numpy()):
        message = (
            "The values look like read counts, whose logs still differ by depth: use differential."
        )
        findings.append(notice("raw_counts", message, doubtful=True))
    shifted = values.clip(lower=0) + offset
    n = int((values < 0).to_numpy().sum())
    message = f"Took log2(value + {offset:g})"
    message += f", with {counted(n, 'negative value')} as zero." if n else "."
    findings.append(notice("log_transformed", message, "converted", offset=offset, n_negative=n))
    logs = np.log2(shifted.where(shifted > 0))
    return replace(cohort, expression=logs, findings=cohort.findings + findings)


@public
def filter_genes(
    cohort: Cohort, *, min_level: float | None = None, min_share: float = 0.2
) -> Cohort:
    """Keep the genes that vary, and that are measured above `min_level` in `min_share` of samples.

    The filter does not look at the trait, so it leaves the tests valid.

    Returns
    -------
    Cohort
        The cohort, without the other genes.

    Examples
    --------
    >>> genes = pd.DataFrame({"flat": [5, 5, 5], "off": [0, 1, 0], "on": [0, 6, 7]})
    >>> list(filter_genes(Cohort(expression=genes), min_level=2).expression)
    ['on']
    """
    values = check_cohort(cohort).expression
    floor = -np.inf if min_level is None else float(as_floats(min_level, "min_level", ndim=0))
    expressed = (values > floor).mean() >= as_fractions(min_share, "min_share", ndim=0)
    kept = expressed & (values.max() > values.min())
    if not kept.any():
        raise InputError(
            f"No gene of {cohort.name} passes the filter: lower min_level or min_share."
        )
    findings = _dropped("genes_filtered", ~kept, "gene", "as constant or too seldom expressed")
    return replace(cohort, expression=values.loc[:, kept], findings=cohort.findings + findings)


@public
def impute(
    cohort: Cohort,
    *,
    trait: str | None = None,
    condition: Any = None,
    max_gene_missing: float = 0.2,
    max_sample_missing: float = 0.05,
    convention: str = "genestats",
) -> Cohort:
    """Drop what is mostly missing, and fill the remaining holes with each gene's mean.

    In order: samples without the `trait` or a `condition` go, then genes with over
    `max_gene_missing` of their values missing, then samples with over `max_sample_missing`.
    The fill ignores the trait, so it can weaken an association but not make one up.

    With ``convention="genotex"``, a sample without a condition stays and gets the mean, or the
    commonest value if the condition is binary or text. That leaves some confounding in place.

    Returns
    -------
    Cohort
        The cohort, with no missing expression.

    Examples
    --------
    >>> genes = pd.DataFrame({"A": [1, 2, np.nan, 4, 5], "B": [1, np.nan, np.nan, 4, 5]})
    >>> impute(Cohort(expression=genes), max_sample_missing=1).expression.to_dict("list")
    {'A': [1.0, 2.0, 3.0, 4.0, 5.0]}
    """
    fill_conditions = check_choice(convention, CONVENTIONS, "convention") == "genotex"
    gene_limit = as_fractions(max_gene_missing, "max_gene_missing", ndim=0)
    sample_limit = as_fractions(max_sample_missing, "max_sample_missing", ndim=0)
    values, findings = check_cohort(cohort).expression, []
    for name in as_list(trait) + ([] if fill_conditions else as_list(condition)):
        lacking = cohort.column(name).loc[values.index].isna()
        values = values[~lacking]
        findings += _dropped("samples_lacking_variable", lacking, "sample", f"without '{name}'")
    share = values.isna().mean()
    patchy = (share > gene_limit) | (share == 1)
    values = values.loc[:, ~patchy]
    findings += _dropped("genes_missing", patchy, "gene", f"over {gene_limit:.0%} missing")
    patchy = values.isna().mean(axis=1) > sample_limit
    values = values[~patchy]
    findings += _dropped("samples_missing", patchy, "sample", f"over {sample_limit:.0%} missing")
    values = values.dropna(axis=1, how="all")
    if values.empty:
        raise InputError(
            f"Nothing is left of {cohort.name}. {' '.join(f.message for f in findings)} "
            "Raise max_gene_missing or max_sample_missing, or check the trait."
        )
    holes = values.isna().to_numpy()
    if n := int(holes.sum()):
        filled = np.where(holes, values.mean().to_numpy(), values.to_numpy())
        values = pd.DataFrame(filled, values.index, values.columns)
        message = f"Filled {counted(n, 'missing value')} with the gene's mean."
        findings.append(notice("values_imputed", message, "imputed", n=n))
    characteristics = cohort.characteristics.loc[values.index].copy()
    for name in as_list(condition) if fill_conditions else []:
        column = cohort.column(name).loc[values.index]
        if 0 < (n := int(column.isna().sum())) < len(column):
            continuous = column.dtype.kind == "f" and column.nunique() > 2
            fill = column.mean() if continuous else column.mode().iloc[0]
            characteristics[column.name] = column.where(column.notna(), fill)
            message = f"Filled {counted(n, 'missing value')} of '{name}' with {fill}."
            findings.append(notice("condition_imputed", message, "imputed", n=n))
    return replace(
        cohort,
        expression=values,
        characteristics=characteristics,
        findings=cohort.findings + findings,
    )


def _dropped(code: str, flags: pd.Series, noun: str, reason: str) -> list[Finding]:
    names = flags.index[flags]
    message = f"Left out {counted(len(names), noun)} {reason}: {listing(names, 3)}."
    return [notice(code, message, "dropped", n=len(names), first=names[:20])] if len(names) else []


def looks_like_counts(values: Array) -> bool:
    """Say whether samples x genes are whole numbers, with the zeros and the range of reads."""
    some = values[:, :: max(values.shape[1] // _PROBES_EXAMINED, 1)]
    some = some[~np.isnan(some)]
    return bool(len(some) and some.min() == 0 and some.max() > 30 and (some % 1 == 0).all())
