"""A test of each gene, with false discovery rates."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, counted
from genestats.core.findings import notice
from genestats.core.intervals import wald_pvalue
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.expression import plots
from genestats.expression.data import Cohort
from genestats.expression.model import STRUCTURES, Model, blocks, build_model
from genestats.stats import moderation
from genestats.stats.multiple_testing import qvalues


class GeneTests(Estimate[pd.Series]):
    """Each gene's change in expression with the trait: on logs, a log fold change.

    Attributes
    ----------
    qvalue
        Benjamini and Hochberg's false discovery rate.
    status
        "ok", or why a gene has no test: "missing", "constant", "collinear" with the condition,
        or "predictor" of a predicted condition.
    fdr
        The rate that `selected` is held to.
    n
        Samples used.
    """

    qvalue: pd.Series
    status: pd.Series
    fdr: float
    n: int

    @property
    def selected(self) -> list[str]:
        """The genes discovered at `fdr`, the clearest first."""
        ranked = self._ranking()
        return list(ranked[self.qvalue.loc[ranked] <= self.fdr])

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each gene, the clearest first."""
        frame = super().to_frame(level).assign(qvalue=self.qvalue, status=self.status)
        return frame.loc[self._ranking()].rename_axis(frame.index.name or "gene")

    def plot(self, ax: Axes | None = None, *, genes: list[str] | None = None) -> Axes:
        """Draw a volcano plot, with `genes` in colour: by default those that are `selected`."""
        return plots.gene_volcano(self, ax, genes=genes)

    def _ranking(self) -> pd.Index:
        return (-(self.estimate / self.se).abs()).sort_values(kind="stable").index

    def _describe(self) -> str:
        top = self.to_frame().head(10).to_string(float_format="{:.3g}".format)
        return (
            f"GeneTests ({self.method}; {self.scale}, {self.units})\n"
            f"{len(self.selected):,} of {counted(self.pvalue.count(), 'gene')} at FDR "
            f"{self.fdr:g}, in {self.n:,} samples\n{top}"
        )


@public
def associate(
    cohort: Cohort,
    trait: str,
    *,
    condition: Any = None,
    structure: str = "factors",
    moderate: bool = True,
    fdr: float = 0.05,
    heritability: float | None = None,
) -> GeneTests:
    """Test each gene for association with a trait.

    The model is linear with normal errors, so expression should be on a log scale and the samples
    should come from different people.

    Parameters
    ----------
    cohort
        Samples without the trait or a condition are left out.
    trait
        The name of a characteristic: numbers, or text with two classes.
    condition
        The characteristics to adjust for, such as "age" or ``["age", "sex"]``, or the result of
        `predict_condition`.
    structure
        How to allow for batches that nobody recorded. "factors" adjusts for those that
        `find_batch_structure` finds, but for any that are a broad effect's own biology;
        "all_factors" adjusts for those too. "mixed" gives the trait a random effect whose
        covariance is the samples' similarity in standardised expression, fitted once by REML
        (Kang et al. 2010); it loses power when many genes have an effect. "none" does nothing.
    moderate
        Shrink each gene's variance towards that of genes at its level of expression, by empirical
        Bayes (Smyth 2004). This adds degrees of freedom, and matters most in small cohorts.
    fdr
        The false discovery rate of `GeneTests.selected`.
    heritability
        Fixes the random effect's share of the mixed model's variance.

    Returns
    -------
    GeneTests
        Each gene's effect, error, p-value and q-value.

    References
    ----------
    Smyth (2004). Statistical Applications in Genetics and Molecular Biology 3, article 3.
    Kang et al. (2010). Nature Genetics 42, 348.

    Examples
    --------
    >>> from genestats.expression import simulate
    >>> cohort, effects = simulate(n_associated=3, effect=3, batch_sd=1)
    >>> sorted(associate(cohort, "trait", fdr=0.001).selected) == list(effects[effects != 0].index)
    True
    """
    check_level(fdr, "fdr")
    model = build_model(cohort, trait, condition, structure, heritability)
    estimate, variance, df = _slopes(model)
    findings, status = model.findings, model.status
    if n := int(np.isnan(estimate).sum()):
        status = status.where((status != "ok") | model.by_gene(estimate, "").notna(), "collinear")
        message = f"Left out {counted(n, 'gene')} that the condition explains exactly."
        findings += [notice("collinear_genes", message, "masked", n=n)]
    if moderate:
        variance, prior_df = moderation.moderate(variance, df, model.genes.mean(axis=0))
        df += prior_df
    se = np.sqrt(variance * model.inflation)
    pvalue = wald_pvalue(estimate, se, df)
    return GeneTests(
        estimate=model.by_gene(estimate, "estimate"),
        se=model.by_gene(se, "se"),
        pvalue=model.by_gene(pvalue, "pvalue"),
        qvalue=model.by_gene(qvalues(pvalue), "qvalue"),
        df=df,
        method=f"{'moderated t' if moderate else 't'}, {STRUCTURES[structure]}",
        scale="change in expression",
        units=model.variables.units,
        status=status.rename("status"),
        fdr=fdr,
        n=len(model.trait),
        findings=findings,
    )


def _slopes(model: Model) -> tuple[Array, Array, float]:
    """Return each gene's slope on the trait, its variance and their degrees of freedom.

    Under the mixed model this is generalised least squares, whose t statistic is also that of the
    trait's slope on the gene.
    """
    design = np.c_[model.covariates, model.trait]
    n, width = design.shape
    if model.mixed is None:
        basis, triangle = np.linalg.qr(design)
        fitted = basis.T @ model.genes
        parts = (x - basis @ b for x, b in zip(blocks(model.genes), blocks(fitted), strict=True))
    else:
        whitener = model.mixed.whiten(np.eye(n))
        basis, triangle = np.linalg.qr(whitener @ design, mode="complete")
        onto_design, onto_rest = np.split(basis.T @ whitener, [width])
        fitted, parts = onto_design @ model.genes, (onto_rest @ x for x in blocks(model.genes))
    rss = np.concatenate([np.einsum("ij,ij->j", left, left) for left in parts])
    length = triangle[width - 1, -1]
    collinear = rss + fitted[-1] ** 2 <= 1e-20 * np.square(fitted).sum(axis=0)
    estimate = np.where(collinear, np.nan, fitted[-1] / length)
    return estimate, np.where(collinear, np.nan, rss) / (n - width) / length**2, n - width
