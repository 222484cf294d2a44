"""A gene's model without the variant under test, and its tests of a block of variants."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import Array
from genestats.core.findings import quietly
from genestats.eqtl.study import Cohort, Gene
from genestats.genetics.association.linear import least_squares, score_block
from genestats.genetics.genotypes.block import Block
from genestats.stats.design import Design
from genestats.stats.glm.engine import Fits, fit_additions, fit_many
from genestats.stats.linear import column_basis
from genestats.stats.saddlepoint import NORMAL_WITHIN, saddlepoint_log_pvalues
from genestats.stats.tails import neg_log10_from_t, neg_log10_from_z

_REFIT_PAST = 3.0  # the score of any variant whose p-value can be under 0.001


class Tests(NamedTuple):
    """The tests of those `rows` of a block that could be tested.

    Attributes
    ----------
    score, information
        The score's z, and the variance that it was divided by.
    height
        -log10 p.
    """

    rows: Array
    score: Array
    information: Array
    beta: Array
    se: Array
    height: Array

    @property
    def lead(self) -> int:
        """The place of the most significant test; the first, among equals."""
        return int(self.height.round(9).argmax())


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Least squares on normalised expression, in the rows that are `measured`."""

    cohort: Cohort
    measured: Array
    y: Array
    design: Array

    @cached_property
    def root(self) -> Array:
        """The square root of each row's weight."""
        return np.ones(len(self.y))

    @cached_property
    def basis(self) -> Array:
        """An orthonormal basis of the weighted covariates."""
        return column_basis(self.root[:, None] * self.design)

    @cached_property
    def residual(self) -> Array:
        """The weighted residuals."""
        return self.adjusted(self.y)

    @property
    def df(self) -> int:
        """The degrees of freedom left once a variant is added."""
        return len(self.y) - self.basis.shape[1] - 1

    def adjusted(self, values: Array) -> Array:
        """Return a vector or rows by sample, weighted and less the covariates."""
        weighted = values * self.root
        return weighted - weighted @ self.basis @ self.basis.T

    def by_row(self, block: Block) -> Block:
        """Return the calls of each row's donor."""
        return block.of_samples(self.cohort.donor[self.measured])

    def tests(self, block: Block, refit_past: float | None = None) -> Tests:
        """Test the variants of a block from `by_row`."""
        rows, products, information = self._scores(block, None)
        beta, se = least_squares(products, information, self.residual @ self.residual, self.df)
        height = neg_log10_from_t(beta / se, self.df)
        return Tests(rows, products / np.sqrt(information), information, beta, se, height)

    def correlation_height(self, score: Array) -> Array:
        """Return -log10 p of scores, taken as partial correlations with the residuals."""
        squared = np.minimum(score**2 / (self.residual @ self.residual), 1 - 1e-14)
        return neg_log10_from_t(np.sqrt(self.df * squared / (1 - squared)), self.df)

    def _scores(self, block: Block, root: Array | None) -> tuple[Array, Array, Array]:
        products, information, _ = score_block(block, self.basis, self.residual, root)
        rows = np.flatnonzero((information > 0) & (block.maf >= self.cohort.min_maf))
        return rows, products[rows, 0], information[rows]


@dataclass(frozen=True, eq=False)
class WeightedModel(LinearModel):
    """Least squares with known weights, whose square roots are `scale`."""

    scale: Array

    @cached_property
    def root(self) -> Array:
        """The square root of each row's weight."""
        return self.scale


@dataclass(frozen=True, eq=False)
class CountModel(LinearModel):
    """A negative binomial with ambient counts in its mean, as a weighted linear model."""

    offset: Array
    ambient: Array
    native: Array
    dispersion: float

    @cached_property
    def spread(self) -> Array:
        """Each count's standard deviation."""
        mean = self.native + self.ambient
        return np.sqrt(mean * (1 + self.dispersion * mean))

    @cached_property
    def root(self) -> Array:
        """The square root of each row's weight."""
        return self.native / self.spread

    @cached_property
    def residual(self) -> Array:
        """Pearson's residuals."""
        pearson = (self.y - self.native - self.ambient) / self.spread
        return pearson - self.basis @ (pearson @ self.basis)

    def score_tests(self, block: Block) -> Tests:
        """Return plain score tests, with the first Newton step for each effect."""
        rows, products, information = self._scores(block, self.root)
        se = information**-0.5
        z = products * se
        return Tests(rows, z, information, z * se, se, neg_log10_from_z(z))

    def tests(self, block: Block, refit_past: float | None = None) -> Tests:
        """Return score tests that hold in the tail, with the full fit of each that matters.

        That is the lead and any near p < 0.001, or those whose -log10 p reaches `refit_past`.
        """
        tests = self.score_tests(block)
        if not len(tests.rows):
            return tests
        z = np.abs(tests.score)
        far = np.flatnonzero(z > NORMAL_WITHIN)
        weights = self.adjusted(block.centred(tests.rows[far])) / self.spread
        mean = self.native + self.ambient
        log_pvalues = saddlepoint_log_pvalues(weights, self.y, mean, self.dispersion)
        most = np.maximum(z[far], np.sqrt(self.residual @ self.residual / 2))
        z[far] = np.minimum(-special.ndtri_exp(log_pvalues - np.log(2)), most)
        # An estimated dispersion scales the residuals, which makes the score a correlation.
        height = self.correlation_height(z) if self.dispersion else neg_log10_from_z(z)
        tests = tests._replace(height=height)
        refit = np.maximum(z, np.abs(tests.score)) > _REFIT_PAST
        refit[tests.lead] = True
        refit = refit if refit_past is None else height >= refit_past
        beta, se = self.refitted(block.centred(tests.rows[refit]))
        tests.beta[refit] = np.where(np.isnan(beta), tests.beta[refit], beta)
        tests.se[refit] = np.where(np.isnan(beta), tests.se[refit], se)
        return tests

    def linearised_with(self, gene: Gene, dosage: Array) -> LinearModel:
        """Return weighted least squares on the working response of the fit with one more variant.

        A large effect changes the means, and so the weights, too much for the null fit to serve.
        """
        full = fit_null(gene, self.cohort, dosage[:, None])
        full = full if isinstance(full, CountModel) and full.root.min() > 1e-4 else self
        working = np.log(full.native) - full.offset + (full.y - full.ambient) / full.native - 1
        return WeightedModel(self.cohort, self.measured, working, self.design, full.root)

    def refitted(self, dosages: Array) -> tuple[Array, Array]:
        """Return each row's effect and error in the full model; NaN where it has no maximum."""
        beta, se = np.full((2, len(dosages)), np.nan)
        if self.dispersion:
            scaled = self.basis / self.root[:, None]
            eta = np.log(self.native)
            beta, se = fit_additions(
                "negbin", scaled, dosages, self.y, eta, self.ambient, self.dispersion
            )
        for at in np.flatnonzero(np.isnan(beta)):  # the dispersion is at or near zero
            fit = _fit(
                self.y, np.column_stack([self.design, dosages[at]]), self.offset, self.ambient
            )
            beta[at], se[at] = fit.estimate[0, -1], np.sqrt(fit.covariance[0, -1, -1])
        return beta, se


def fit_null(
    gene: Gene,
    cohort: Cohort,
    more: Array | None = None,
    *,
    known: tuple[Array, float] | None = None,
) -> LinearModel | str:
    """Return a gene's model, with `more` covariates by measured row; or why it has none.

    `known` holds the native means and the dispersion of an earlier fit.
    """
    measured = ~np.isnan(gene.values)
    y, design = gene.values[measured], cohort.design[measured]
    design = design if more is None else np.column_stack([design, more])
    if cohort.log_depth is None:
        if len(y) <= design.shape[1] + 2:
            return "too_few_donors"
        model = LinearModel(cohort, measured, y, design)
        return model if model.residual @ model.residual > 1e-20 * (y @ y) else "constant"
    if (y > 0).sum() < max(cohort.min_expressing, 1) or len(y) <= design.shape[1] + 2:
        return "low_count" if y.any() else "all_zero"
    offset, ambient = cohort.log_depth[measured], gene.ambient[measured]
    if known is not None:
        return CountModel(cohort, measured, y, design, offset, ambient, *known)
    fit = _fit(y, design, offset, ambient)
    # Under separation, as when a pool has no counts, those rows end with no weight.
    if fit.status[0] not in ("ok", "separated"):
        return str(fit.status[0])
    native = np.exp(np.maximum(design @ fit.raw[0] + offset, -200))
    if (native > 1e-4 * (ambient + 1e-3)).sum() <= design.shape[1] + 2:
        return "separated"
    return CountModel(
        cohort, measured, y, design, offset, ambient, native, float(fit.dispersion[0])
    )


def _fit(y: Array, design: Array, offset: Array, ambient: Array) -> Fits:
    rows, terms = map(pd.RangeIndex, design.shape)
    options = dict.fromkeys(["weights", "dispersion", "covariance", "clusters"])
    with quietly():
        model = Design(design, terms, rows)
        return fit_many(
            y[None], model, family="negbin", offset=offset, background=ambient, **options
        )
