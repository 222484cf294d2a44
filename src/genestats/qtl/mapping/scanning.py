"""Genome scans by Haley-Knott regression and by the linear mixed model."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_choice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.genetics import chromosome_name
from genestats.qtl import plots
from genestats.qtl.hmm.model import chromosome_rows
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.inputs import Inputs, is_additive, prepare
from genestats.qtl.mapping.lod import scan_chromosomes

_MOST_CURVES = 8


class Scan(Result):
    """The evidence for a QTL at each position.

    Attributes
    ----------
    lod
        Positions by traits: log10 of the likelihood ratio.
    positions
        A row per marker or grid point: chrom, position_cm, is_marker and any position_mb.
    heritability
        Chromosomes by traits, as fitted without a QTL; 0 without kinship.
    n, status
        By trait: the individuals used, and "ok", "constant" or "too_few".
    method
        The regression.
    """

    lod: pd.DataFrame
    positions: pd.DataFrame
    heritability: pd.DataFrame
    n: pd.Series
    status: pd.Series
    method: str
    _x_chrom: str | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return a row per trait and position: trait, marker_id, chrom, the position and lod."""
        places = self.positions.drop(columns="is_marker").reset_index()
        frame = places.iloc[np.tile(places.index, self.lod.shape[1])].reset_index(drop=True)
        frame.insert(0, "trait", self.lod.columns.repeat(len(places)))
        return frame.assign(lod=self.lod.to_numpy().T.ravel())

    def plot(
        self,
        ax: Axes | None = None,
        *,
        traits: Any = None,
        chrom: Any = None,
        threshold: float | None = None,
        x_threshold: float | None = None,
        unit: str = "cM",
    ) -> Axes:
        """Draw LOD curves; by default those of the eight traits with the highest peaks.

        `unit` is "cM" or "Mb". The X chromosome may have a threshold of its own.
        """
        if traits is None:
            highest = self.lod.max().nlargest(_MOST_CURVES).index
            traits = list(self.lod.columns[self.lod.columns.isin(highest)])
        names = [check_choice(t, self.lod.columns, "The trait") for t in np.atleast_1d(traits)]
        rows, known = slice(None), chromosome_rows(self.positions)
        if chrom is not None:
            rows = known[check_choice(chromosome_name(chrom), known, "The chromosome")]
        ax = plots.curves(self.positions.iloc[rows], self.lod[names].iloc[rows], ax, unit=unit)
        if threshold is not None:
            plots.thresholds(
                ax, self.positions.iloc[rows], unit, threshold, x_threshold, self._x_chrom
            )
        ax.set_ylim(bottom=0)
        return ax

    def _describe(self) -> str:
        scanned = self.lod.loc[:, self.status == "ok"]
        top = self.positions.loc[scanned.idxmax(), ["chrom", "position_cm"]].reset_index()
        top = top.set_axis(scanned.columns).assign(lod=scanned.max(), n=self.n)
        table = top.to_string(float_format="{:.2f}".format, max_rows=20)
        return f"Scan ({self.method}) of {len(self.lod):,} positions; the highest:\n{table}"


@public
def scan(
    probs: Probabilities,
    phenotypes: Any,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    family: str = "gaussian",
    interactive: Any = None,
    weights: Any = None,
    transform: str | None = None,
    executor: Any = None,
) -> Scan:
    """Test each position for a QTL of each trait.

    The LOD is ``n / 2 * log10(RSS0 / RSS1)``, from regressions without and with the position's
    probabilities (Haley and Knott 1992). With kinship K they are generalised least squares under
    the covariance ``h * 2K + (1 - h) * I``, with h fitted by REML without the QTL. Errors are
    assumed normal. On the X, sex and the direction of the cross are covariates of both models.

    Parameters
    ----------
    probs
        From `founder_probs`.
    phenotypes, covariates
        A row per individual, joined by id; arrays follow ``probs.ids``. Each trait uses the
        individuals that have it and every covariate. Text and categorical covariates become
        indicators.
    kinship
        From `kinship`: one matrix, or one for each chromosome.
    model
        "genotype" gives each state its own mean. "additive" regresses on the founders' shares.
        "auto" is the first for two founders and the second for more.
    family
        "binomial" is logistic regression of traits that are 0 or 1. It takes no kinship.
    interactive
        Covariates with which the QTL's effect may change. They join `covariates`, and the LOD is
        against the covariates alone. Less that of the plain scan, it tests the interaction.
    weights
        By individual: inversely as its residual variance, such as the animals behind a line's mean.
    transform
        "rank_normal" replaces each trait by the normal quantiles of its ranks.
    executor
        Runs the chromosomes: a ``concurrent.futures.Executor`` or a Dask client.

    Returns
    -------
    Scan
        The LOD, positions by traits.

    References
    ----------
    Haley and Knott (1992). Heredity 69, 315.
    Broman et al. (2019). Genetics 211, 495.

    Examples
    --------
    >>> from genestats.qtl import founder_probs, simulate
    >>> simulated = simulate("f2", n=200, n_markers=50)
    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> trait = simulated.genetic_value("m2_004", [0, 2]) + noise
    >>> scan(founder_probs(simulated.cross), trait).lod["trait"].idxmax()
    'm2_004'
    """
    additive = is_additive(probs, model)
    inputs = prepare(
        probs.ids,
        phenotypes,
        covariates,
        locus_terms(probs, additive),
        family=family,
        interactive=interactive,
        weights=weights,
        transform=transform,
    )
    traits, rows = inputs.traits.columns, chromosome_rows(probs.positions)
    lod = np.full((len(probs.positions), len(traits)), np.nan)
    heritability = np.full((len(rows), len(traits)), np.nan)
    for chrom, curves in scan_chromosomes(probs, inputs, kinship, additive, executor):
        for found in curves:
            lod[rows[chrom], found.traits] = found.lod
            heritability[list(rows).index(chrom), found.traits] = found.heritability
    return Scan(
        lod=pd.DataFrame(lod, probs.positions.index, traits, copy=False),
        positions=probs.positions,
        heritability=pd.DataFrame(heritability, pd.Index(rows, name="chrom"), traits),
        n=inputs.n,
        status=inputs.status,
        method=method_of(inputs, kinship),
        findings=probs.findings + inputs.findings,
        _x_chrom=probs.x_chrom,
    )


def locus_terms(probs: Probabilities, additive: bool) -> int:
    """Return the most terms that a position adds to the model."""
    if additive:
        return len(probs.founders) - 1
    widest = max(probs.chromosomes, key=lambda chrom: probs._chromosomes[chrom].model.on_x)
    return len(probs.states(widest)) - 1


def method_of(inputs: Inputs, kinship: Any) -> str:
    """Name the regression."""
    if inputs.is_binary:
        return "logistic regression"
    return "Haley-Knott regression" if kinship is None else "linear mixed model"
