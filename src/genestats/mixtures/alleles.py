"""Allele-specific expression, by site and by gene."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import as_fractions, check_integer, check_level, reject
from genestats.core.errors import EstimationError
from genestats.core.findings import notice
from genestats.core.plotting import GREY, ORANGE, Axes, axes, log_x
from genestats.core.results import Result
from genestats.io import Role, read_table
from genestats.io.roles import binds
from genestats.stats.allelic import FEWEST_SITES, fit_overdispersion, two_sided
from genestats.stats.multiple_testing import acat, qvalues

ROLES = (
    Role("ref_count", "count", ["refCount", "ref", "ref_counts"]),
    Role("alt_count", "count", ["altCount", "alt", "alt_counts"]),
    Role("gene", "text", ["gene_id"], required=False, missing=True),
    Role("ref_copies", "number", required=False),
    Role("alt_copies", "number", required=False),
)


class AllelicExpression(Result):
    """Tests of the reference allele's share of reads.

    Attributes
    ----------
    sites
        The rows that are deep enough, with depth, fraction, se, expected, pvalue and qvalue.
    genes
        n_sites, the Cauchy combination of their p-values, which needs no phase, and its qvalue.
    overdispersion
        The correlation between two reads of a balanced site.
    reference_fraction
        What a balanced site shows, since reference reads map more easily.
    """

    sites: pd.DataFrame
    genes: pd.DataFrame
    overdispersion: float
    reference_fraction: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each site's fraction against its depth, in colour where q < 0.05."""
        ax, colours = axes(ax), np.where(self.sites["qvalue"] < 0.05, ORANGE, GREY)
        ax.scatter(self.sites["depth"], self.sites["fraction"], s=6, c=colours, rasterized=True)
        log_x(ax).set(xlabel="reads", ylabel="share of the reference allele")
        return ax


@public
@binds(*ROLES)
def allelic_expression(
    sites: Any,
    *,
    min_depth: int = 10,
    purity: float = 1.0,
    overdispersion: float | None = None,
    reference_fraction: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> AllelicExpression:
    """Test one sample's heterozygous sites by the beta-binomial.

    Parameters
    ----------
    sites
        A table or its file, such as ASEReadCounter's: ref_count and alt_count, and perhaps gene.
        With a tumour's ref_copies and alt_copies, the expectation follows those and `purity`.
    overdispersion, reference_fraction
        By default they are estimated, in a way that imbalanced sites do not sway.

    Returns
    -------
    AllelicExpression
        Tests by site and by gene.

    References
    ----------
    Castel et al. (2015). Genome Biology 16, 195.
    """
    table, share = read_table(sites).bind(*ROLES, columns=columns), as_fractions(purity, "purity")
    frame = table.frame.assign(depth=table.frame["ref_count"] + table.frame["alt_count"])
    frame, findings = frame[frame["depth"] >= check_integer(min_depth, "min_depth")], table.findings
    if len(frame) < (1 if None not in (overdispersion, reference_fraction) else FEWEST_SITES):
        raise EstimationError(
            f"{len(frame)} sites have {min_depth} reads: "
            "give overdispersion and reference_fraction."
        )
    ref, depth = frame["ref_count"].to_numpy(float), frame["depth"].to_numpy(float)
    copies = frame.reindex(columns=["ref_copies", "alt_copies"], fill_value=1)
    reject((copies < 0).to_numpy(), copies, "The copies", "they cannot be negative")
    # A lost allele still gets the odd misread base.
    logits = np.log(np.maximum(share * copies.to_numpy(float) + 1 - share, 0.01)) @ [1, -1]
    if reference_fraction is None:
        shift = special.logit((ref + 0.5) / (depth + 1)) - logits
        bias = float(np.mean(np.clip(shift, *np.quantile(shift, [0.2, 0.8]))))
        message = f"Balanced sites show {special.expit(bias):.3f} reference reads."
        findings += [notice("reference_bias", message, "adjusted", doubtful=abs(bias) > 0.25)]
    else:
        bias = special.logit(check_level(reference_fraction, "reference_fraction"))
    expected, fraction = special.expit(logits + bias), ref / depth
    rho = (
        fit_overdispersion(ref, depth, expected)
        if overdispersion is None
        else float(as_fractions(overdispersion, "overdispersion"))
    )
    pvalue, shrunk = two_sided(ref, depth, expected, rho), (ref + 1) / (depth + 2)
    se = np.sqrt(shrunk * (1 - shrunk) * (1 + (depth - 1) * rho) / depth)
    frame = frame.assign(
        fraction=fraction, se=se, expected=expected, pvalue=pvalue, qvalue=qvalues(pvalue)
    )
    genes = pd.DataFrame(columns=["n_sites", "pvalue", "qvalue"])
    if "gene" in frame and frame["gene"].notna().any():
        genes = frame.groupby("gene")["pvalue"].agg(n_sites="size", pvalue=acat)
        genes["qvalue"] = qvalues(genes["pvalue"])
    return AllelicExpression(
        sites=frame,
        genes=genes,
        overdispersion=rho,
        reference_fraction=float(special.expit(bias)),
        findings=findings,
    )
