"""Several QTL of one trait, fitted together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_unique
from genestats.core.errors import InputError
from genestats.core.plotting import BLUE, Axes, axes, literal
from genestats.core.results import Result
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.binary.logistic import fit_logits
from genestats.qtl.mapping.fitter import Fitter, one_trait, whiten
from genestats.qtl.mapping.inputs import is_additive, null_design
from genestats.stats.linear import column_basis


class QTLModel(Result):
    """An additive model of several QTL.

    Attributes
    ----------
    loci
        By marker: its place, and what the model loses without it, as lod, df, pvalue and
        variance_explained. Linked QTL share variance that neither is credited with.
    effects
        By marker and state: the estimate and se, given the other QTL.
    lod, variance_explained
        Of all together. Variance is a share of what the covariates leave; of deviance, if binary.
    n
        The individuals used.
    """

    loci: pd.DataFrame
    effects: pd.DataFrame
    lod: float
    variance_explained: float
    n: int

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each QTL's share of the variance."""
        ax, loci = axes(ax), self.loci.iloc[::-1]
        names = [literal(f"{name} (chr {chrom})") for name, chrom in loci["chrom"].items()]
        ax.barh(names, 100 * loci["variance_explained"], color=BLUE)
        ax.set_xlabel("variance explained (%)")
        return ax


@public
def fit_qtl(
    probs: Probabilities,
    phenotype: Any,
    markers: Any,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    family: str = "gaussian",
    weights: Any = None,
    transform: str | None = None,
) -> QTLModel:
    """Fit QTL at several `markers` at once, and drop each in turn. The rest is as in `scan`.

    The p-values and shares take the positions as given, so they flatter peaks that a scan chose.

    Returns
    -------
    QTLModel
        Each QTL's evidence, effects and share of the variance, given the others.

    References
    ----------
    Broman and Sen (2009). A Guide to QTL Mapping with R/qtl, chapter 9. Springer.
    """
    additive = is_additive(probs, model)
    names = check_unique([str(name) for name in np.atleast_1d(markers)], "markers")
    if names.empty:
        raise InputError("markers is empty: name at least one.")
    if isinstance(kinship, Mapping):
        raise InputError("fit_qtl needs the overall kinship: compute it with loco=False.")
    options = {"family": family, "weights": weights, "transform": transform}
    inputs, places = (
        one_trait(probs, phenotype, covariates, additive, **options),
        [*map(probs._locate, names)],
    )
    for chrom, _ in places:
        inputs = replace(inputs, design=null_design(inputs.design, probs._chromosomes[chrom].model))
    fitters = [Fitter(probs, chrom, inputs, kinship, additive) for chrom, _ in places]
    columns = [fitter.values[row].T for fitter, (_, row) in zip(fitters, places, strict=True)]
    design, rows, y = fitters[0].covariates, fitters[0].whitener, inputs.groups[0].values

    def deviance(loci: list[Array]) -> tuple[float, int]:
        matrix = np.hstack([design, *loci])
        basis = column_basis(whiten(rows, matrix))
        if inputs.is_binary:
            logits = fit_logits(matrix, y[:, 0], rows**2)
            return 2 * rows**2 @ (np.logaddexp(0, logits) - y[:, 0] * logits), basis.shape[1]
        white = whiten(rows, y)
        return float(np.square(white - basis @ (basis.T @ white)).sum()), basis.shape[1]

    def lod(without: Any) -> Any:
        return (without - full if inputs.is_binary else n * np.log(without / full)) / np.log(100)

    (full, rank), null, n = deviance(columns), deviance([])[0], len(y)
    if n - rank < 2:
        raise InputError(f"{n} individuals are too few for {rank} coefficients: fit fewer QTL.")
    others = [columns[:at] + columns[at + 1 :] for at in range(len(names))]
    without, ranks = np.transpose([deviance(rest) for rest in others])
    df, gain = (rank - ranks).astype(int), np.maximum(without - full, 0)
    ratio = gain / np.maximum(df, 1) / (full / (n - rank))
    pvalue = special.chdtrc(df, gain) if inputs.is_binary else special.fdtrc(df, n - rank, ratio)
    effects = {}
    for name, fitter, (_, row), rest in zip(names, fitters, places, others, strict=True):
        fitter.covariates = np.hstack([design, *rest])
        fit = fitter.at(row)
        effects[name] = pd.DataFrame({"estimate": fit.estimate[0], "se": fit.se[0]}, fitter.states)
    loci = probs.positions.loc[names].drop(columns="is_marker").rename_axis("marker_id")
    return QTLModel(
        loci=loci.assign(lod=lod(without), df=df, pvalue=pvalue, variance_explained=gain / null),
        effects=pd.concat(effects, names=["marker_id"]),
        lod=float(lod(null)),
        variance_explained=1 - full / null,
        n=n,
        findings=fitters[0].findings,
    )
