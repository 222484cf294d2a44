"""Allele fractions in a tumour: the share of cancer cells with a variant, and its expression."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_counts,
    as_floats,
    as_fractions,
    as_positive,
    check_level,
    counted,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.intervals import Widened, Wilson
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.stats import qvalues
from genestats.stats.allelic import FEWEST_SITES, fit_overdispersion, two_sided
from genestats.structural import plots


class CancerCellFraction(Estimate[pd.Series]):
    """The share of cancer cells that carry each variant. The p-value is against 1, clonality.

    It is not capped: a value well above 1 means that each cell has more copies than assumed.
    """

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the estimates in order, with 95% intervals; orange ones exclude 1."""
        return plots.cell_fractions(self, ax)


@public
def cancer_cell_fraction(
    alt_fraction: Any,
    purity: Any,
    copy_number: Any,
    *,
    depth: Any = None,
    multiplicity: Any = 1,
    normal_copy_number: Any = 2,
    purity_se: Any = 0.0,
) -> CancerCellFraction:
    """Convert allele fractions to fractions of cancer cells (Dentro, Wedge and Van Loo 2017).

    The estimate is ``alt_fraction * (purity * copy_number + (1 - purity) * normal_copy_number)``
    over ``purity * multiplicity``. Its interval is Wilson's for the molecule counts, widened by
    the error in purity; copy number and multiplicity are taken as known.

    Parameters
    ----------
    alt_fraction
        The share of molecules with the variant. Every other argument is one number, or a value
        per variant, and Series are matched by label. NaN gives NaN.
    purity, purity_se
        The share of cells that are cancer cells, as a fraction, and its standard error.
    copy_number, normal_copy_number
        Total copies of the locus in a cancer cell and in a normal one.
    depth
        Molecules covering the locus. Without it there is no interval.
    multiplicity
        Copies of the variant in a cell that has it.

    Returns
    -------
    CancerCellFraction
        Each variant's fraction, with its interval and a test of clonality.

    References
    ----------
    Dentro, Wedge and Van Loo (2017). Cold Spring Harbor Perspectives in Medicine 7, a026625.

    Examples
    --------
    >>> cancer_cell_fraction([0.2], 0.5, 3, depth=100).to_frame().round(2)
       estimate   se  lower  upper  pvalue
    0       1.0  0.2   0.67   1.44     1.0
    """
    rows = _rows(alt_fraction)
    fraction = _by_row(alt_fraction, rows, "alt_fraction", as_fractions)
    given, pure = align(purity, rows, "purity"), _by_row(purity, rows, "purity", as_floats)
    shown = given if np.ndim(given) else pure
    reject(pure > 1, shown, "purity", "it looks like a percentage; divide it by 100")
    reject(
        pure <= 0, shown, "purity", "a specimen without cancer cells has no cancer-cell fraction"
    )
    copies, normal, spread, molecules = (
        _by_row(values, rows, name, _not_negative)
        for values, name in (
            (copy_number, "copy_number"),
            (normal_copy_number, "normal_copy_number"),
            (purity_se, "purity_se"),
            (np.nan if depth is None else depth, "depth"),
        )
    )
    each = as_positive(_by_row(multiplicity, rows, "multiplicity", as_floats), "multiplicity")
    factor = (pure * copies + (1 - pure) * normal) / (pure * each)
    factor_se = normal * spread / (pure**2 * each)
    molecules = np.where(molecules > 0, molecules, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        clonal = np.minimum(1 / factor, 1)
        null_variance = factor**2 * clonal * (1 - clonal) / molecules + (clonal * factor_se) ** 2
        pvalue = 2 * special.ndtr(-np.abs(fraction * factor - 1) / np.sqrt(null_variance))
    variance = factor**2 * fraction * (1 - fraction) / molecules + (fraction * factor_se) ** 2
    findings = []
    if n := int(np.isnan(fraction * factor).sum()):
        message = f"No cancer-cell fraction for {counted(n, 'variant')} with a missing input."
        findings.append(notice("missing_input", message, n=n))
    if n := int(((fraction * factor > 1) & (pvalue < 0.01 / max(len(rows), 1))).sum()):
        message = (
            f"The fraction is clearly above 1 for {counted(n, 'variant')}: the multiplicity is "
            "higher than assumed, or the variant is also in normal cells."
        )
        findings.append(notice("fraction_above_one", message, n=n))
    return CancerCellFraction(
        estimate=pd.Series(fraction * factor, rows, name="estimate"),
        se=pd.Series(np.sqrt(variance), rows, name="se"),
        pvalue=pd.Series(pvalue, rows, name="pvalue"),
        method="Wilson interval",
        scale="cancer-cell fraction",
        findings=Findings(findings),
        _interval=Widened(Wilson(molecules, factor), fraction * factor_se),
    )


class AllelicImbalance(Estimate[pd.Series]):
    """The share of reads from one allele at each site, tested against the share expected.

    Attributes
    ----------
    qvalue, imbalanced
        By site: the false discovery rate, and whether it is within the chosen one.
    overdispersion
        The correlation between two reads of a balanced site.
    """

    qvalue: pd.Series
    imbalanced: pd.Series
    overdispersion: float
    _depth: Array

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per site: the usual columns, then qvalue and imbalanced."""
        return super().to_frame(level).assign(qvalue=self.qvalue, imbalanced=self.imbalanced)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the allelic fraction against depth, with the imbalanced sites in orange."""
        return plots.allelic_fractions(self, ax)


@public
def allelic_imbalance(
    alt_count: Any,
    depth: Any,
    *,
    expected: Any = 0.5,
    overdispersion: float | None = None,
    fdr: float = 0.05,
) -> AllelicImbalance:
    """Test each heterozygous site for more reads from one allele than expected.

    Counts are beta-binomial, and the p-value is twice the smaller tail. For RNA from a tumour,
    give the allele's share of the DNA as `expected`, so that a copy-number gain is not read as
    regulation. Without `overdispersion`, it is fitted to the sites as a mixture of balanced ones,
    nearly monoallelic ones and others with any fraction; under 20 sites it is 0.

    Returns
    -------
    AllelicImbalance
        Each site's allelic fraction, test and q-value.

    References
    ----------
    Castel et al. (2015). Genome Biology 16, 195.

    Examples
    --------
    >>> fit = allelic_imbalance([26, 45], [50, 50], overdispersion=0.01)
    >>> fit.estimate.tolist(), fit.imbalanced.tolist()
    ([0.52, 0.9], [False, True])
    """
    rows, fdr = _rows(alt_count), check_level(fdr, "fdr")
    alt = _by_row(alt_count, rows, "alt_count", as_counts)
    total = _by_row(depth, rows, "depth", as_counts)
    reject(alt > total, pd.Series(alt, rows), "alt_count", "it cannot exceed the depth")
    null = _by_row(expected, rows, "expected", as_fractions)
    reject((null == 0) | (null == 1), null, "expected", "a heterozygous site has both alleles")
    known = (total > 0) & ~np.isnan(alt + null)
    findings = []
    if n := int((~known).sum()):
        message = f"No test for {counted(n, 'site')} without reads, or with a missing input."
        findings.append(notice("missing_input", message, n=n))
    if overdispersion is None and known.sum() < FEWEST_SITES:
        message = "Too few sites to estimate overdispersion, so the tests are binomial: give it."
        findings.append(notice("overdispersion_assumed", message, doubtful=True))
        overdispersion = 0.0
    elif overdispersion is None:
        overdispersion = fit_overdispersion(alt[known], total[known], null[known])
    elif not 0 <= as_floats(overdispersion, "overdispersion", ndim=0) < 1:
        raise InputError(f"overdispersion must be at least 0 and under 1, not {overdispersion}.")
    pvalue, total = np.full(len(rows), np.nan), np.where(known, total, np.nan)
    pvalue[known] = two_sided(alt[known], total[known], null[known], overdispersion)
    qvalue, fraction = pd.Series(np.nan, rows, name="qvalue"), alt / total
    if known.any():
        qvalue[known] = np.asarray(qvalues(pvalue[known]))
    variance = fraction * (1 - fraction) * (1 + (total - 1) * overdispersion) / total
    return AllelicImbalance(
        estimate=pd.Series(fraction, rows, name="estimate"),
        se=pd.Series(np.sqrt(variance), rows, name="se"),
        pvalue=pd.Series(pvalue, rows, name="pvalue"),
        qvalue=qvalue,
        imbalanced=(qvalue <= fdr).rename("imbalanced"),
        overdispersion=float(overdispersion),
        method="beta-binomial test",
        scale="allelic fraction",
        findings=Findings(findings),
        _depth=total,
        _interval=Wilson(total / (1 + (total - 1) * overdispersion)),
    )


def _rows(values: Any) -> pd.Index:
    return values.index if isinstance(values, pd.Series) else pd.RangeIndex(np.size(values))


def _by_row(values: Any, rows: pd.Index, name: str, check: Any) -> Array:
    array = check(align(values, rows, name), name, allow_nan=True)
    if array.ndim > 1:
        raise InputError(f"{name} must be one number or a value per row, not shape {array.shape}.")
    return np.broadcast_to(array, len(rows))


def _not_negative(values: Any, name: str, *, allow_nan: bool) -> Array:
    array = as_floats(values, name, allow_nan=allow_nan)
    reject(array < 0, values, name, "it cannot be negative; give an absolute number, not a log")
    return array
