"""What every test along a genome offers: calibration, windows and plots."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array, check_integer
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes, qq
from genestats.core.results import Result
from genestats.selection import plots
from genestats.selection.data.series import TimeSeries
from genestats.selection.genome import calibration
from genestats.stats import qvalues


class AlongGenome:
    """The methods of a result that has a chi-squared statistic for each locus."""

    statistic: pd.Series
    pvalue: pd.Series
    qvalue: pd.Series
    variants: pd.DataFrame
    findings: Findings

    def calibrated(self, neutral: Any = None) -> "LocusTests":
        """Divide each statistic by the inflation among neutral loci of its frequency class.

        `neutral` is a mask or ids; by default the whole genome, most of which should be neutral.
        """
        statistic = self.statistic.to_numpy()
        chosen = calibration.neutral_mask(neutral, self.statistic.index)
        frequency = self.variants["effect_allele_frequency"].to_numpy()
        factor = calibration.inflation_by_frequency(statistic, frequency, chosen)
        message = f"Divided the statistics by {factor.min():.2f} to {factor.max():.2f}."
        findings = [finding for finding in self.findings if finding.code != "inflated_scan"]
        return LocusTests(
            **tested(self.statistic / factor),
            variants=self.variants,
            details=pd.DataFrame({"inflation": factor}, self.statistic.index),
            inflation=calibration.inflation_of((statistic / factor)[chosen]),
            method="genomic control by frequency class",
            findings=Findings([*findings, notice("genomic_control", message, "adjusted")]),
        )

    def windows(self, size_bp: int, step_bp: int | None = None) -> pd.DataFrame:
        """Summarise the loci in windows, which start every `step_bp` and include both ends.

        Linked loci are not independent, so a window has no p-value. Its ``rank`` is the share of
        windows whose ``mean_statistic`` is as high; ``n_significant`` counts q-values under 0.05.
        """
        size = check_integer(size_bp, "size_bp")
        step = size if step_bp is None else check_integer(step_bp, "step_bp")
        if not {"chrom", "position_bp"} <= set(self.variants):
            raise InputError("Windows need the columns chrom and position_bp for the loci.")
        loci = self.variants[["chrom", "position_bp"]].assign(
            statistic=self.statistic, pvalue=self.pvalue, significant=self.qvalue < 0.05
        )
        loci = loci.dropna().sort_values("statistic", ascending=False).reset_index(names="locus")
        last = (loci["position_bp"].astype(np.int64) - 1) // step
        loci = pd.concat(
            [loci.assign(start=(last - k) * step + 1) for k in range(-(-size // step))]
        )
        loci = loci[(loci["start"] > 0) & (loci["position_bp"] < loci["start"] + size)]
        table = (
            loci.sort_index()
            .groupby(["chrom", "start"], as_index=False)
            .agg(
                n_loci=("statistic", "size"),
                n_significant=("significant", "sum"),
                mean_statistic=("statistic", "mean"),
                top_variant=("locus", "first"),
                top_pvalue=("pvalue", "first"),
            )
        )
        table.insert(2, "end", table["start"] + size - 1)
        rank = table["mean_statistic"].rank(ascending=False, method="max", pct=True)
        return table.assign(rank=rank)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw -log10 p along the genome, with the line of a 5% false discovery rate."""
        return plots.scan(self.variants, self.pvalue, self.qvalue, ax)

    def plot_qq(self, ax: Axes | None = None) -> Axes:
        """Draw the p-values against the uniform, beside the calibrated ones if they differ."""
        sets = {"as tested": self.pvalue}
        if calibration.inflation_of(self.statistic.to_numpy()) > 1.05:
            sets["calibrated"] = self.calibrated().pvalue
        return qq(sets, ax)


class LocusTests(AlongGenome, Result):
    """A test of each locus, NaN where it has no variation.

    Attributes
    ----------
    statistic, pvalue, qvalue
        Chi-squared on one degree of freedom, its tail, and the false discovery rate.
    variants
        What is known of each locus, and ``effect_allele_frequency`` over all its samples.
    details
        The test's own columns.
    inflation
        The statistics of the neutral loci over what chance should give; NaN under 100 loci.
    """

    statistic: pd.Series
    pvalue: pd.Series
    qvalue: pd.Series
    variants: pd.DataFrame
    details: pd.DataFrame
    inflation: float
    method: str

    def to_frame(self) -> pd.DataFrame:
        """Return a row per locus: its description, the details and the test."""
        numbers = pd.concat([self.details, self.statistic, self.pvalue, self.qvalue], axis=1)
        return pd.concat([self.variants.drop(columns=numbers, errors="ignore"), numbers], axis=1)

    def _describe(self) -> str:
        rows = self.to_frame().to_string(float_format="{:.4g}".format, max_rows=10)
        return f"LocusTests ({self.method}; inflation {self.inflation:.2f})\n{rows}"


def tested(statistic: pd.Series) -> dict[str, Any]:
    """Return chi-squared statistics with their p-values and q-values."""
    pvalue = special.erfc(np.sqrt(statistic / 2)).rename("pvalue")
    return {"statistic": statistic.rename("statistic"), "pvalue": pvalue, "qvalue": qvalues(pvalue)}


def run_tests(
    test: Callable[[TimeSeries], dict[str, Array]],
    chunks: Iterable[TimeSeries],
    neutral: Any,
    method: str,
    cause: str,
) -> LocusTests:
    """Test each chunk, and check the whole for inflation, whose likely `cause` is a sentence."""
    variants, tables, findings = [], [], Findings()
    for chunk in chunks:
        with np.errstate(divide="ignore", invalid="ignore"):
            frequency = chunk.counts.sum(axis=0) / chunk.totals.sum(axis=0)
            tables.append(pd.DataFrame(test(chunk)))
        variants.append(chunk.variants.assign(effect_allele_frequency=frequency))
        findings += chunk.findings
    described = pd.concat(variants)
    table = pd.concat(tables).set_axis(described.index)
    inflation, inflated = calibration.find_inflation(table["statistic"], neutral, cause)
    return LocusTests(
        **tested(table["statistic"]),
        variants=described,
        details=table.drop(columns="statistic"),
        inflation=inflation,
        method=method,
        findings=findings + inflated,
    )
