"""Which of many measured traits could carry a QTL's effect."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.qtl import plots
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.fitter import one_trait, whiten, whitener
from genestats.qtl.mapping.inputs import Group, covariance_of, is_additive, null_design, prepare
from genestats.qtl.mapping.null import lod_of
from genestats.qtl.mapping.scanning import locus_terms
from genestats.stats import qvalues
from genestats.stats.linear import column_basis

_COLUMNS = ["n", "lod", "lod_given", "lod_drop", "mediator_lod", "pvalue"]


class Mediation(Result):
    """What each candidate does to a peak.

    Attributes
    ----------
    mediators
        Largest drop first: n; the peak's lod in those individuals, lod_given the candidate, and
        lod_drop; the candidate's own mediator_lod there; pvalue and qvalue; and status.
    marker_id
        The peak.
    """

    mediators: pd.DataFrame
    marker_id: str

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw what is left of the peak against each candidate's own LOD, and name q < 0.05."""
        table = self.mediators
        x = table["mediator_lod"].rename(f"candidate's LOD at {self.marker_id}")
        y = table["lod_given"].rename("trait's LOD, given the candidate")
        return plots.labelled_points(x, y, (table["qvalue"] < 0.05).to_numpy(), ax)


@public
def mediate(
    probs: Probabilities,
    phenotype: Any,
    mediators: Any,
    marker: str,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    transform: str | None = None,
) -> Mediation:
    """Add each of the `mediators`, such as transcripts, as a covariate, and see the peak fall.

    The p-value is the larger of two: that the QTL affects the candidate, and that the candidate
    predicts the trait given the QTL. A bystander with a QTL nearby passes the first alone, though
    it lowers the peak. A candidate that the trait itself affects passes both. The other arguments
    are those of `scan`, and the heritability is the trait's.

    Returns
    -------
    Mediation
        A row for each candidate.

    References
    ----------
    Chick et al. (2016). Nature 534, 500.
    MacKinnon et al. (2002). Psychological Methods 7, 83.
    """
    additive, (chrom, row) = is_additive(probs, model), probs._locate(marker)
    inputs = one_trait(probs, phenotype, covariates, additive, transform=transform)
    terms = locus_terms(probs, additive) + 1
    candidates = prepare(probs.ids, mediators, covariates, terms, transform=transform)
    chromosome, y = probs._chromosomes[chrom], inputs.traits.to_numpy()
    design = null_design(inputs.design, chromosome.model).to_numpy()
    states = chromosome.values(additive=additive)[row].T
    covariance = covariance_of(kinship, probs.ids, chrom)
    table, status = (
        np.full((len(candidates.status), len(_COLUMNS)), np.nan),
        candidates.status.copy(),
    )
    for group in candidates.groups:
        known = np.isin(group.rows, inputs.groups[0].rows)
        rows = group.rows[known]
        if len(rows) < design.shape[1] + terms + 2:
            status.iloc[group.traits] = "too_few"
            continue
        own = replace(inputs, groups=[Group(rows, np.zeros(1, int), y[rows])])
        root = whitener(own, design, covariance)
        data = design[rows], states[rows], y[rows], group.values[known]
        table[group.traits] = _condition(*(whiten(root, part) for part in data))
    frame = pd.DataFrame(table, status.index.rename("mediator"), _COLUMNS)
    frame = frame.assign(qvalue=qvalues(frame["pvalue"]), status=status)
    return Mediation(
        mediators=frame.sort_values("lod_drop", ascending=False, kind="stable"),
        marker_id=str(marker),
        findings=probs.findings + inputs.findings + candidates.findings,
    )


def _condition(design: Array, states: Array, y: Array, candidates: Array) -> Array:
    n, sums, ranks = len(y), [], []
    for matrix in (design, np.hstack([design, states])):
        basis = column_basis(matrix)
        trait, others = (part - basis @ (basis.T @ part) for part in (y[:, 0], candidates))
        own = np.square(others).sum(axis=0)
        sums.append((trait @ trait, own, trait @ trait - (trait @ others) ** 2 / own))
        ranks.append(basis.shape[1])
    (plain0, own0, given0), (plain, own, given) = sums
    df, left = ranks[1] - ranks[0], n - ranks[1]
    with np.errstate(divide="ignore", invalid="ignore"):  # a candidate may be the trait itself
        affected = special.fdtrc(df, left, (own0 / own - 1) * left / df)
        predicts = special.fdtrc(1, left - 1, (plain / given.clip(min=0) - 1) * (left - 1))
        share = np.where(given0 > 1e-12 * plain0, 1 - given / given0, 0)
    before, after = lod_of(1 - plain / plain0, n), lod_of(share, n)
    columns = (
        n,
        before,
        after,
        before - after,
        lod_of(1 - own / own0, n),
        np.fmax(affected, predicts),
    )
    return np.column_stack(np.broadcast_arrays(*columns))
