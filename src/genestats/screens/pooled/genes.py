"""From guides to a ranking of genes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.screens import plots
from genestats.screens.data import ScreenCounts
from genestats.screens.pooled import rra
from genestats.screens.pooled.designs import Sides, sides_by_design, sides_of
from genestats.screens.pooled.guides import GuideComparison, guide_tests
from genestats.screens.pooled.regions import gene_positions
from genestats.stats.multiple_testing import qvalues

DIRECTIONS = ("depletion", "enrichment")
_RRA_PVALUE = 0.25
_FEWEST_GENES, _SHARED_DF = 100, 5
_SHARES = np.array([0.5, 0.7, 0.9])


class GeneRanking(Result):
    """Genes, ranked for depletion and for enrichment.

    Attributes
    ----------
    table
        By gene, most depleted first: ``n_guides`` tested; ``log2_fold_change``; ``status`` ("ok",
        "one_guide" or "no_guides"); and after each of ``depletion_`` and ``enrichment_``:
        ``score``, ``pvalue``, ``qvalue`` and ``rank``. A lower score is stronger. Under "stouffer",
        ``se``, ``lower`` and ``upper`` belong to the fold change; with positions, there is the
        ``regional_bias`` that was taken out of it.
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
    paired: bool = False,
    positions: Any = None,
    gene_variance: bool = True,
) -> GeneRanking:
    """Rank genes by their guides, for depletion and for enrichment.

    For a drug, `control` is the vehicle. Control guides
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
    paired
        The samples are pairs, in order. A guide that one lacks is then left out of the other.
    positions
        A table of gene, chrom and start, by gene or by guide. The shift that neighbouring genes
        share, as in an amplified region, is then taken out, without any copy numbers.
    gene_variance
        Under "stouffer", allow that an inert gene's guides agree, as copy number makes them. That
        is measured on the side with fewer hits. The other methods take guides as independent.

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
    sides = sides_of(screen, control, treatment, paired)
    options = method, normalisation, normalisation_controls, null
    return _ranking(screen, sides, *options, positions, gene_variance)


@public
def rank_by_design(
    screen: ScreenCounts,
    formula: str,
    *,
    data: Any,
    term: str | None = None,
    contrast: Any = None,
    normalisation: str = "median",
    null: str | Iterable[Any] = "siblings",
    positions: Any = None,
) -> GeneRanking:
    """Rank genes by one coefficient of a linear model of each guide's log2 counts.

    `data` has a row for each sample to use. `term` and `contrast` are as in
    `expression.differential`: ``"line * drug"`` with ``term="line:drug"`` asks which genes change
    the drug's effect in one line only. The other options are those of `rank_genes`.

    Returns
    -------
    GeneRanking
        Whose fold change is that coefficient.

    References
    ----------
    Li et al. (2015). Genome Biology 16, 281.
    """
    sides = sides_by_design(screen, formula, data, term, contrast)
    return _ranking(screen, sides, "stouffer", normalisation, None, null, positions, True)


def _ranking(
    screen: ScreenCounts,
    sides: Sides,
    method: str,
    normalisation: str,
    normalisation_controls: Iterable[Any] | None,
    null: str | Iterable[Any],
    positions: Any,
    gene_variance: bool,
) -> GeneRanking:
    places, findings = None, []
    if positions is not None:
        if method == "mageck":
            raise InputError("MAGeCK's test works on counts, so it takes no positions.")
        places = gene_positions(positions, pd.Index(screen.genes[~screen.is_control].unique()))
    test = "mageck" if method == "mageck" else "empirical"
    guides = guide_tests(screen, sides, test, normalisation, normalisation_controls, null, places)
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
        shared = _shared_variance(z, table["n_guides"].to_numpy()) if gene_variance else 0.0
        inflation = 1 + shared * (table["n_guides"].to_numpy() - 1)
        z = z / np.sqrt(inflation)
        if shared:
            message = f"The guides of a gene without an effect correlate by {shared:.2f}."
            findings.append(notice("gene_variance", message, "adjusted", correlation=shared))
        # What genes share has heavy tails, as a few lie in amplified regions.
        df = _SHARED_DF / np.maximum(1 - 1 / inflation, 1e-3) ** 2
        tail = partial(special.stdtr, df) if shared else special.ndtr
        results = [(sign * z, tail(sign * z)) for sign in (1, -1)]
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
    if method == "stouffer":
        table = table.assign(**_intervals(table, codes, change, weight**2, inflation))
    if places is not None:
        table["regional_bias"] = own["regional_bias"].groupby(codes).first().to_numpy()
        low, high = table["regional_bias"].agg(["min", "max"])
        message = f"Took out the shifts that neighbouring genes share, {low:.2f} to {high:+.2f}."
        findings.append(notice("regional_bias", message, "adjusted"))
    table = _with_untested(table.sort_values("depletion_rank"), screen)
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


def _shared_variance(z: Array, n_guides: Array) -> float:
    """Return the correlation between an inert gene's guides, from the narrower half of z."""
    halves = z[z > 0], -z[z < 0]
    if min(map(len, halves)) < _FEWEST_GENES or np.median(n_guides) < 2:
        return 0.0
    sd = min(
        np.mean(np.quantile(half, _SHARES) / special.ndtri(0.5 + _SHARES / 2)) for half in halves
    )
    if sd < 1.03 + 2 / np.sqrt(min(map(len, halves))):
        return 0.0
    return float(min((sd**2 - 1) / (np.median(n_guides) - 1), 1))


def _intervals(
    table: pd.DataFrame, codes: Array, change: Array, weights: Array, inflation: Array
) -> dict[str, Array]:
    """Return 95% limits from the null's spread or, if that is more, from the gene's own guides."""
    mean, n = table["log2_fold_change"].to_numpy(), table["n_guides"].to_numpy()
    df, precision = np.maximum(n - 1, 1), np.bincount(codes, weights)
    scatter = np.bincount(codes, weights * (change - mean[codes]) ** 2) / df
    se = np.sqrt((np.maximum(scatter, 1) + inflation - 1) / precision)
    margin = special.stdtrit(np.where(scatter > 2, df + 4, 1e6), 0.975) * se
    return {"se": se, "lower": mean - margin, "upper": mean + margin}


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
