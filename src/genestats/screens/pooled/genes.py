"""From guides to a ranking of genes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, counted, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.screens import plots
from genestats.screens.data import ScreenCounts
from genestats.screens.pooled import rra
from genestats.screens.pooled.guides import GuideComparison, compare_guides
from genestats.stats.multiple_testing import qvalues

DIRECTIONS = ("depletion", "enrichment")
_RRA_PVALUE = 0.25


class GeneRanking(Result):
    """Genes, ranked for depletion and for enrichment.

    Attributes
    ----------
    table
        By gene, most depleted first: ``n_guides`` tested; ``log2_fold_change``; ``status`` ("ok",
        "one_guide" or "no_guides"); and after each of ``depletion_`` and ``enrichment_``:
        ``score``, ``pvalue``, ``qvalue`` and ``rank``. A lower score is stronger.
    guides
        The guide-level results behind it, controls included.
    """

    table: pd.DataFrame
    guides: GuideComparison
    method: str

    def hits(self, direction: str = "depletion", *, fdr: float = 0.05) -> pd.Index:
        """Return the genes that pass a false discovery rate in one direction, strongest first."""
        check_choice(direction, DIRECTIONS, "direction")
        table = self.table.sort_values(f"{direction}_rank")
        return table.index[table[f"{direction}_qvalue"] <= check_level(fdr, "fdr")]

    def plot(self, ax: Axes | None = None, *, fdr: float = 0.05, n_labels: int = 6) -> Axes:
        """Draw the volcano plot, naming the strongest genes."""
        return plots.volcano(self.table, check_level(fdr, "fdr"), n_labels, ax)

    def plot_ranks(self, ax: Axes | None = None, *, fdr: float = 0.05, n_labels: int = 6) -> Axes:
        """Draw the genes in order of fold change."""
        return plots.ranks(self.table, check_level(fdr, "fdr"), n_labels, ax)

    def plot_guides(self, genes: Iterable[Any] | None = None, ax: Axes | None = None) -> Axes:
        """Draw each guide of these genes; by default, of the five strongest in each direction."""
        if genes is None:
            top = [self.table[f"{direction}_rank"].nsmallest(5).index for direction in DIRECTIONS]
            genes = dict.fromkeys([*top[0], *top[1][::-1]])
        return plots.guides(
            self.guides.table, [genes] if isinstance(genes, str) else list(genes), ax
        )

    def _describe(self) -> str:
        depleted, enriched = (len(self.hits(direction)) for direction in DIRECTIONS)
        shown = self.table[
            ["n_guides", "log2_fold_change", "depletion_pvalue", "enrichment_pvalue"]
        ]
        return (
            f"GeneRanking ({self.method}): {counted(len(shown), 'gene')}; at FDR 0.05, "
            f"{depleted:,} depleted and {enriched:,} enriched\n"
            + shown.to_string(float_format="{:.3g}".format, max_rows=10)
        )


@public
def rank_genes(
    screen: ScreenCounts,
    *,
    control: Any,
    treatment: Any,
    method: str = "stouffer",
    normalisation: str = "median",
    normalisation_controls: Iterable[Any] | None = None,
    null: str | Iterable[Any] = "siblings",
) -> GeneRanking:
    """Rank genes by their guides, for depletion and for enrichment.

    Every method takes the guides of a gene without an effect to be independent. Control guides
    are never reported as genes. No method draws random numbers. False discovery rates are
    Benjamini and Hochberg's, within each direction.

    Parameters
    ----------
    method
        "stouffer" turns each guide's rank among null guides into a normal score, and sums them,
        weighted by precision. A rank bounds what one stray guide can do. "rra" combines the same
        ranks by robust rank aggregation (Kolde et al. 2012), which asks less of a gene's weaker
        guides. "mageck" reproduces the scores of ``mageck2 test`` (Li et al. 2014): its own guide
        test, then rank aggregation among all guides. The p-values of rank aggregation are exact.
    control, treatment, normalisation, normalisation_controls, null
        As in `compare_guides`.

    Returns
    -------
    GeneRanking
        A gene's fold change is its guides' weighted mean under "stouffer", and otherwise their
        median.

    References
    ----------
    Kolde et al. (2012). Bioinformatics 28, 573.
    Li et al. (2014). Genome Biology 15, 554.

    Examples
    --------
    >>> from genestats.screens import simulate
    >>> example = simulate(n_genes=500)
    >>> ranking = rank_genes(example.screen, control=["T0"], treatment=["T1_1", "T1_2", "T1_3"])
    >>> bool((example.effects[ranking.hits("depletion")] < 0).mean() > 0.9)
    True
    """
    check_choice(method, ("stouffer", "rra", "mageck"), "method")
    guides = compare_guides(
        screen,
        control=control,
        treatment=treatment,
        method="mageck" if method == "mageck" else "empirical",
        normalisation=normalisation,
        normalisation_controls=normalisation_controls,
        null=null,
    )
    tested = guides.table[guides.table["status"] == "ok"]
    targeting = ~tested["is_control"].to_numpy()
    if not targeting.any():
        raise EstimationError("Every guide with reads is a control, so there is no gene to rank.")
    own = tested[targeting]
    codes, genes = pd.factorize(own["gene"])
    table = pd.DataFrame({"n_guides": np.bincount(codes)}, index=pd.Index(genes, name="gene"))
    change = own["log2_fold_change"].to_numpy()
    if method == "stouffer":
        weight = 1 / own["null_sd"].to_numpy()
        precision = np.bincount(codes, weight**2)
        table["log2_fold_change"] = np.bincount(codes, weight**2 * change) / precision
        scores = special.ndtri(own["depletion_pvalue"].to_numpy())
        z = np.bincount(codes, weight * scores) / np.sqrt(precision)
        results = [(sign * z, special.ndtr(sign * z)) for sign in (1, -1)]
    else:
        table["log2_fold_change"] = pd.Series(change).groupby(codes).median().to_numpy()
        ranked = [_guide_ranks(tested, direction, method) for direction in DIRECTIONS]
        results = [rra.aggregate(u[targeting], codes, alpha) for u, alpha in ranked]
    table["status"] = np.where(table["n_guides"] > 1, "ok", "one_guide")
    for direction, sign, (score, pvalue) in zip(DIRECTIONS, (1, -1), results, strict=True):
        order = np.lexsort((genes.astype(str), sign * table["log2_fold_change"], score, pvalue))
        table[f"{direction}_score"], table[f"{direction}_pvalue"] = score, pvalue
        table[f"{direction}_qvalue"] = qvalues(pvalue)
        table[f"{direction}_rank"] = pd.array(np.argsort(order) + 1, dtype="Int64")
    table = _with_untested(table.sort_values("depletion_rank"), screen)
    findings = []
    notes = {
        "one_guide": "on one guide, which cannot be told from an off-target effect",
        "no_guides": "on no guide with reads, and so untested",
    }
    for status, text in notes.items():
        if len(names := table.index[table["status"] == status]):
            message = f"{counted(len(names), 'gene rests', 'genes rest')} {text}: {listing(names)}."
            findings.append(notice(f"genes_with_{status}", message, n=len(names)))
    return GeneRanking(
        table=table, guides=guides, method=method, findings=guides.findings + findings
    )


def _guide_ranks(tested: pd.DataFrame, direction: str, method: str) -> tuple[Array, float]:
    """Return the guides' ranks as shares, and the share up to which a rank counts."""
    pvalue = tested[f"{direction}_pvalue"].to_numpy()
    if method == "rra":
        return pvalue, _RRA_PVALUE
    rank = tested["z"].rank(ascending=direction == "depletion").to_numpy()
    return (rank - 0.5) / len(rank), float((pvalue <= _RRA_PVALUE).mean())


def _with_untested(table: pd.DataFrame, screen: ScreenCounts) -> pd.DataFrame:
    genes = pd.Index(screen.genes[~screen.is_control].unique())
    if len(genes) == len(table):
        return table
    table = table.reindex(table.index.append(genes.difference(table.index)).rename("gene"))
    return table.fillna({"n_guides": 0, "status": "no_guides"}).astype({"n_guides": int})
