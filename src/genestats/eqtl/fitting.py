"""One variant's effect on one gene, fitted to raw counts with ambient RNA inside the mean."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice, quietly, repeated
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.eqtl.data import Pseudobulk
from genestats.eqtl.donors import donor_design, donor_dosage, with_pools
from genestats.stats import GLMFit, fit_glm
from genestats.stats.search import crossing

_EFFECT = "genotype"
_SENSITIVITY_FACTORS = (0.0, 0.8, 0.9, 1.0, 1.1, 1.2)
_MAX_REWEIGHTINGS = 50


class EQTLFit(Estimate[float]):
    """The effect of a variant on a gene's native expression.

    Attributes
    ----------
    se_counts
        The standard error if the ambient counts were known exactly.
    sensitivity
        The estimate with contamination multiplied by each factor; 0 ignores ambient RNA.
    dispersion
        The squared coefficient of variation of native expression between donors.
    coefficients
        All terms of the model.
    n, gene
        The number of donors, and the gene.
    """

    se_counts: float
    sensitivity: pd.Series
    dispersion: float
    coefficients: pd.Series
    n: int
    gene: str
    _bulk: Pseudobulk
    _genotype: pd.Series

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each donor's expression by genotype, raw and less its ambient part."""
        return self._bulk.plot(ax, gene=self.gene, by=self._genotype.rename(_EFFECT))


@public
def fit(
    bulk: Pseudobulk,
    gene: str,
    genotype: pd.Series,
    *,
    covariates: pd.DataFrame | None = None,
    effect_allele: str | None = None,
    adjust_pools: bool = True,
) -> EQTLFit:
    """Estimate the log rate ratio per allele.

    A donor's count has mean ``ambient + native``, where ``native`` is the donor's native depth
    times ``exp(genotype * beta + covariates)``. Its variance is the mean, plus
    ``dispersion * native**2``, plus the error of the ambient estimate. The fit is by
    quasi-likelihood, with Student's t on the donors. Errors that donors share, in a library's
    contamination or ambient profile, reach the interval by the delta method.

    Parameters
    ----------
    bulk
        Raw counts by donor, from `pseudobulk` with ``profile=`` and ``contamination=``.
    gene
        Its column.
    genotype, covariates
        By donor. Text covariates become indicators.
    effect_allele
        The allele that `genotype` counts, to label the result.
    adjust_pools
        Where the cells came from several pools, give each its own level of expression.

    Returns
    -------
    EQTLFit
        The log rate ratio per allele, with its sensitivity to the contamination.

    References
    ----------
    Wedderburn (1974). Biometrika 61, 439.
    """
    if bulk.counts.index.nlevels > 1:
        raise InputError("bulk has a row per donor and state: use fit_interaction, or where=.")
    dosage = donor_dosage(genotype, bulk.donors)
    design, noticed = donor_design(covariates, bulk.donors)
    if adjust_pools and bulk.pools is not None:
        design = with_pools(design, bulk.pools, noticed)
    design[_EFFECT] = dosage.to_numpy()
    model = _Model(bulk, gene, design, [_EFFECT], clusters=None)
    estimate, se = model.fit.estimate[_EFFECT], float(np.sqrt(model.variance[_EFFECT]))
    findings = bulk.findings + noticed + model.findings()
    factors = _SENSITIVITY_FACTORS if model.ambient.any() else (1.0,)
    sensitivity = pd.Series({factor: model.rescaled(factor) for factor in factors})
    if model.ambient.any():
        shift = (sensitivity[[0.9, 1.1]] - estimate).abs().max(skipna=False)
        moved = (
            f"moves the estimate by up to {shift:.2g}" if shift < np.inf else "leaves no estimate"
        )
        message = (
            f"Ambient RNA is {model.ambient.sum() / model.y.sum():.0%} of the counts of {gene}. "
            f"A 10% error in it {moved}, against a standard error of {se:.2g}."
        )
        fragile = not shift < 2 * se
        findings += [notice("ambient_modelled", message, "adjusted", doubtful=fragile, shift=shift)]
    return EQTLFit(
        estimate=float(estimate),
        se=se,
        df=model.df,
        method="quasi-likelihood on raw counts",
        scale="log rate ratio",
        units="per allele",
        effect_allele=effect_allele,
        se_counts=float(np.sqrt(model.count_variance[_EFFECT])),
        sensitivity=sensitivity.rename_axis("contamination_factor"),
        dispersion=model.dispersion,
        coefficients=model.fit.estimate,
        n=len(design),
        findings=findings,
        gene=gene,
        _bulk=bulk,
        _genotype=dosage,
    )


@public
def fit_interaction(
    bulk: Pseudobulk,
    gene: str,
    genotype: pd.Series,
    *,
    covariates: pd.DataFrame | None = None,
    effect_allele: str | None = None,
    adjust_pools: bool = True,
) -> Estimate[pd.Series]:
    """Estimate how the effect of genotype differs between cell states.

    The model is that of `fit`, on ``pseudobulk(..., state=...)``. Errors come from leaving out
    one donor at a time, so they hold when donors respond to the state differently. A donor
    intercept alone does not allow for that.

    Returns
    -------
    Estimate
        "genotype" is the effect in the first state, in sorted order. Each "genotype:state[s]" is
        the difference from it in state s.

    References
    ----------
    Wedderburn (1974). Biometrika 61, 439.
    """
    if bulk.counts.index.nlevels < 2 or bulk.counts.index.unique(1).size < 2:
        raise InputError("bulk needs two or more states: make it with pseudobulk(..., state=...).")
    dosage = donor_dosage(genotype, bulk.donors).to_numpy()
    states = bulk.counts.index.get_level_values(1)
    indicators = {f"state[{s}]": 1.0 * (states == s) for s in states.unique().sort_values()[1:]}
    effects = {_EFFECT: dosage} | {f"{_EFFECT}:{k}": dosage * v for k, v in indicators.items()}
    design, noticed = donor_design(covariates, bulk.donors)
    if adjust_pools and bulk.pools is not None:
        design = with_pools(design, bulk.pools, noticed)
    design = design.assign(**indicators, **effects)
    model = _Model(bulk, gene, design, list(effects), clusters=bulk.donors.to_numpy())
    return Estimate(
        estimate=model.fit.estimate[list(effects)],
        se=np.sqrt(model.variance[list(effects)]),
        df=model.df,
        method="quasi-likelihood on raw counts, donor jackknife",
        scale="log rate ratio",
        units="per allele",
        effect_allele=effect_allele,
        findings=bulk.findings + noticed + model.findings(),
    )


class _Model:
    """A Poisson fit with a background, reweighted until its variances match the residuals."""

    def __init__(
        self, bulk: Pseudobulk, gene: str, design: pd.DataFrame, effects: list[str], clusters: Any
    ) -> None:
        if bulk.corrected:
            raise InputError(
                "These counts are already corrected. Pass the raw cells to pseudobulk, with "
                "profile= and contamination=."
            )
        counts = bulk.counts[check_choice(gene, bulk.counts.columns, "gene")]
        reject(counts.isna(), counts, gene, "leave that donor out")
        if (n_donors := bulk.donors.nunique()) <= design.shape[1]:
            raise EstimationError(f"{n_donors} donors are too few for {design.shape[1]} terms.")
        self.gene, self.design, self.effects = gene, design.reset_index(drop=True), effects
        self.y, self.depth, self.load = counts.to_numpy(float), bulk.depth.to_numpy(), bulk._load
        self.ambient = bulk.ambient([gene])[gene].to_numpy()
        self.native_depth = bulk.native_depth.to_numpy()
        self.weights = np.ones(len(self.y))
        self.fit = self._checked(self._refit(1.0))
        for _ in range(_MAX_REWEIGHTINGS):
            previous = self.fit.estimate
            self._reweigh()
            self.fit = self._checked(self._refit(1.0, clusters))
            self.moved = (self.fit.estimate - previous).abs().max()
            if self.moved < 1e-7:
                break
        self.df = self.fit.df or float(len(self.y) - self.fit.estimate.count())
        self._propagate(clustered=clusters is not None)

    def rescaled(self, factor: float) -> float:
        """Return the effect with all contamination multiplied by `factor`."""
        if (factor * (self.depth - self.native_depth) >= self.depth).any():
            return np.nan
        return float(self._refit(factor).estimate[_EFFECT])

    def findings(self) -> list[Any]:
        """Repeat the final fit's findings, which were made quietly."""
        found = repeated(f for f in self.fit.findings if f.code in ("collinear_terms", "separated"))
        if self.moved > 1e-4:
            message = f"The weights did not settle: the estimates still move by {self.moved:.2g}."
            found.append(notice("not_converged", message, doubtful=True))
        return found

    def _refit(self, factor: float, clusters: Any = None) -> GLMFit:
        with quietly():
            return fit_glm(
                self.y,
                self.design,
                family="poisson",
                offset=np.log(self.depth - factor * (self.depth - self.native_depth)),
                background=factor * self.ambient,
                weights=self.weights,
                covariance="model" if clusters is None else "jackknife",
                clusters=clusters,
            )

    def _checked(self, fit: GLMFit) -> GLMFit:
        if fit.estimate[self.effects].notna().all():
            return fit
        cause = "genotype is constant, or the covariates determine it"
        if not fit.converged:
            cause = "in some donors or all, there are no counts beyond the ambient ones"
        raise EstimationError(f"The effect on {self.gene} cannot be estimated: {cause}.")

    def _reweigh(self) -> None:
        self.mean = self.fit.fitted.to_numpy()
        self.native = np.maximum(self.mean - self.ambient, 0)
        umis = np.maximum(self.depth - self.native_depth, 1e-12)
        # One more ambient UMI adds the gene's ambient fraction, and takes away its native one.
        self.leverage = self.ambient / umis - self.native / self.native_depth
        self.own = self.leverage**2 * (self.load.own_variance if self.load else 0)
        df, squares = len(self.y) - self.fit.estimate.count(), (self.y - self.mean) ** 2

        def shortfall(dispersion: float) -> float:
            return df - (squares / (self.mean + self.own + dispersion * self.native**2)).sum()

        self.dispersion = crossing(shortfall, 0, 1e3)
        self.noise = self.mean + self.dispersion * self.native**2
        self.weights = self.mean / (self.noise + self.own)

    def _propagate(self, *, clustered: bool) -> None:
        terms = self.design.columns[self.fit.estimate.notna()]
        slope = self.design[terms].to_numpy() * self.native[:, None]
        weighted = slope.T / (self.noise + self.own)
        pull = np.linalg.solve(weighted @ slope, weighted)  # on the estimates, per count
        self.count_variance = pd.Series(pull**2 @ self.noise, terms)
        variance = (
            self.fit.se[terms] ** 2 if clustered else self.count_variance + pull**2 @ self.own
        )
        self.variance = variance + ((pull @ self._shared_shifts()) ** 2).sum(axis=1)

    def _shared_shifts(self) -> Array:
        """Return the change in each row's mean from one standard error of each shared estimate."""
        if self.load is None:
            return np.zeros((len(self.y), 0))
        profile = self.load.profile
        gene_error = profile.fractions[self.gene] * profile.relative_error([self.gene])
        from_shares = self.leverage[:, None] * self.load.shared_errors
        return np.hstack([from_shares, self.load.by_library * gene_error.to_numpy()])
