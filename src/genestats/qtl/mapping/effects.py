"""The effects of founders or genotypes at a QTL: by least squares, or shrunken."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import listing
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate, Result
from genestats.qtl import plots
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.fitter import Fitter, one_trait
from genestats.qtl.mapping.inputs import is_additive

_DIVERGED_SE = 100
_FEW_CARRIERS = 5
_OUTLIER_ALPHA = 0.01


class FounderEffects(Estimate[pd.Series]):
    """The effect of each founder or genotype at one position.

    An additive effect is that of carrying the founder on both copies. A state that the data cannot
    separate from the others and the covariates is NaN.

    Attributes
    ----------
    marker_id, chrom, position_cm
        The position.
    carriers
        The expected number of individuals in each state.
    covariates
        The intercept and the covariates' coefficients.
    interactions
        With `interactive`, by covariate and state: the estimate and se of the change in the effect
        for each unit of the covariate. `estimate` is then the effect where these are zero.
    residuals
        Of the individuals used: the trait less the fitted effects and covariates.
    outliers
        Those whose residual a normal sample of this size would reach less than once in 100.
    n
        The individuals used.
    """

    marker_id: str
    chrom: str
    position_cm: float
    carriers: pd.Series
    covariates: pd.Series
    residuals: pd.Series
    outliers: list[str]
    n: int
    interactions: pd.DataFrame | None = None


class EffectCurves(Result):
    """The effects of `founder_effects` along a chromosome.

    Attributes
    ----------
    estimate, se
        Positions by states.
    positions
        A row per marker or grid point: chrom, position_cm and is_marker.
    method
        The estimator.
    """

    estimate: pd.DataFrame
    se: pd.DataFrame
    positions: pd.DataFrame
    method: str

    def to_frame(self) -> pd.DataFrame:
        """Return a row per position and state, with its estimate and se."""
        rows = pd.MultiIndex.from_product([self.estimate.index, self.estimate.columns])
        blocks = {"estimate": self.estimate, "se": self.se}
        return pd.DataFrame({name: b.to_numpy().ravel() for name, b in blocks.items()}, rows)

    def plot(self, ax: Axes | None = None, *, unit: str = "cM") -> Axes:
        """Draw a curve for each state, along the map in "cM" or "Mb"."""
        return plots.curves(self.positions, self.estimate, ax, f"effect ({self.method})", unit)


@public
def founder_effects(
    probs: Probabilities,
    phenotype: Any,
    marker: str,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    method: str = "gls",
    centre: bool = True,
    family: str = "gaussian",
    interactive: Any = None,
    weights: Any = None,
    transform: str | None = None,
    within_sex: bool = True,
) -> FounderEffects:
    """Estimate each founder's effect on one trait at one position, in the model of `scan`.

    Intervals take the position as given. At a peak chosen for its height, effects are too large.

    Parameters
    ----------
    probs, covariates, kinship, model, family, interactive, weights, transform
        As in `scan`.
    phenotype
        One trait.
    marker
        A marker or grid point.
    method
        "gls" is least squares, generalised if there is a kinship. "blup" treats the effects as
        random with a variance fitted by REML, which shrinks those of rare founders most, and so
        can change their order. Its `se` is the prediction error.
    centre
        Report differences from the states' plain mean, which is then the intercept. Otherwise
        report each state's own mean, at covariates of zero.
    within_sex
        On the X, sex and direction of the cross are covariates, as in `scan`. So genotypes are
        centred within each sex, and the sexes' difference is among the `covariates`.

    Returns
    -------
    FounderEffects
        The effect of each founder or genotype, with its error.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.

    Examples
    --------
    >>> from genestats.qtl import founder_probs, simulate
    >>> simulated = simulate("riself4", n=200, n_markers=200)
    >>> noise = np.random.default_rng(0).normal(size=200)
    >>> trait = simulated.genetic_value("m1_020", [0, 0, 2, 0]) + noise
    >>> founder_effects(founder_probs(simulated.cross), trait, "m1_020").estimate.idxmax()
    'C'
    """
    additive = is_additive(probs, model)
    chrom, row = probs._locate(marker)
    inputs = one_trait(
        probs,
        phenotype,
        covariates,
        additive,
        family=family,
        interactive=interactive,
        weights=weights,
        transform=transform,
    )
    fitter = Fitter(probs, chrom, inputs, kinship, additive, method, centre, within_sex)
    fit = fitter.at(row)
    estimate, residuals, df = fit.estimate[0], fit.residuals, fit.df
    carriers = pd.Series(fitter.values[row].sum(axis=1), fitter.states, name="carriers")
    findings = fitter.findings
    if len(few := carriers.index[(carriers > 0) & (carriers < _FEW_CARRIERS)]):
        message = f"Fewer than {_FEW_CARRIERS} individuals carry {listing(few)} at '{marker}'."
        findings += [notice("few_carriers", message, carriers=carriers[few])]
    if len(lost := fitter.states[np.isnan(estimate)]):
        message = f"At '{marker}' the data do not separate the effects of {listing(lost)}."
        findings += [notice("inseparable_states", message, "masked", states=lost)]
    scaled = inputs.terms.weighted(residuals[:, None], inputs.groups[0].rows)[:, 0]
    z2 = df * scaled**2 / (scaled @ scaled)
    tails = special.fdtrc(1, df - 1, z2 * (df - 1) / np.maximum(df - z2, 1e-12))
    if outliers := list(fitter.ids[(tails * len(tails) < _OUTLIER_ALPHA) & (not inputs.is_binary)]):
        message = f"The trait is outlying in {listing(outliers)}, and errors are assumed normal."
        findings += [notice("outlying_trait", message, ids=outliers)]
    if inputs.is_binary and np.nanmax(fit.se[0], initial=0) > _DIVERGED_SE:
        message = (
            f"At '{marker}' a genotype all but separates the trait, so its effect has no bound."
        )
        findings += [notice("separated_trait", message, doubtful=True)]
    rows = pd.MultiIndex.from_product(
        [inputs.interacting, fitter.states], names=["covariate", "state"]
    )
    slopes = pd.DataFrame({"estimate": fit.estimate[1:].ravel(), "se": fit.se[1:].ravel()}, rows)
    what = "log odds" if inputs.is_binary else "mean"
    return FounderEffects(
        estimate=pd.Series(estimate, fitter.states, name="estimate"),
        se=pd.Series(fit.se[0], fitter.states, name="se"),
        df=None if inputs.is_binary else df,
        method=fitter.method,
        interactions=slopes if len(slopes) else None,
        scale=f"difference from the {what} of the states" if centre else f"{what} of the trait",
        marker_id=str(marker),
        chrom=chrom,
        position_cm=float(probs.positions.at[str(marker), "position_cm"]),
        carriers=carriers,
        covariates=pd.Series(fit.covariates, fitter.terms, name="estimate"),
        residuals=pd.Series(residuals, fitter.ids, name="residual"),
        outliers=outliers,
        n=len(fitter.ids),
        findings=findings,
    )


@public
def effect_curves(
    probs: Probabilities,
    phenotype: Any,
    chrom: Any,
    *,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    method: str = "gls",
    centre: bool = True,
    family: str = "gaussian",
    interactive: Any = None,
    weights: Any = None,
    transform: str | None = None,
    within_sex: bool = True,
) -> EffectCurves:
    """Estimate the effects of `founder_effects` at every position of a chromosome.

    Returns
    -------
    EffectCurves
        The effects and their errors, positions by founders or genotypes.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.
    """
    additive, chrom = is_additive(probs, model), probs._name(chrom)
    inputs = one_trait(
        probs,
        phenotype,
        covariates,
        additive,
        family=family,
        interactive=interactive,
        weights=weights,
        transform=transform,
    )
    fitter = Fitter(probs, chrom, inputs, kinship, additive, method, centre, within_sex)
    positions = probs.select(chrom).positions
    fits = [fitter.at(row) for row in range(len(positions))]
    return EffectCurves(
        estimate=pd.DataFrame([fit.estimate[0] for fit in fits], positions.index, fitter.states),
        se=pd.DataFrame([fit.se[0] for fit in fits], positions.index, fitter.states),
        positions=positions,
        method=fitter.method,
        findings=fitter.findings,
    )
