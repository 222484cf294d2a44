"""A binary trait: the score test for every variant, and a full fit of the best."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from genestats.core.checks import Array
from genestats.core.errors import EstimationError
from genestats.genetics.association.scanning import STATUSES
from genestats.genetics.association.scores import ScoreTest
from genestats.genetics.genotypes.block import Block
from genestats.stats.firth import logistic
from genestats.stats.saddlepoint import BINARY
from genestats.stats.tails import neg_log10_from_z

_FEW_ALLELES = 50  # expected in the smaller group; with fewer, Wald's test is not trusted
_ENDLESS = 12  # log odds


def fit_null(y: Array, basis: Array, trait: str) -> tuple[Array, Array]:
    """Return the covariates' coefficients, and each sample's chance of being a case."""
    beta = logistic(basis, y, np.zeros(basis.shape[1]), penalised=False)[0]
    mean = special.expit(basis @ beta)
    if np.abs(y - mean).max() < 1e-3:
        raise EstimationError(f"The covariates separate the cases of '{trait}' from the controls.")
    return beta, mean


@dataclass(eq=False)
class Logistic:
    """One trait, and its null model."""

    traits: list[str]
    samples: Array
    basis: Array
    y: Array
    beta: Array
    mean: Array
    refit_below: float
    firth: bool | None

    def test(self, block: Block) -> dict[str, Array]:
        """Return what `Model.test` does."""
        found = ScoreTest(self.y, self.mean, self.basis, BINARY)(block)
        smaller = min(self.y.sum(), (1 - self.y).sum())
        for row in np.flatnonzero(10 ** -found["neg_log10_pvalue"] <= self.refit_below):
            rare = 2 * block.maf[row] * smaller < _FEW_ALLELES
            terms = block.dosages([row]).T - block.mean[row]
            for name, value in self.refit(terms, rare).items():
                found[name][row] = value
        return found

    def refit(self, terms: Array, rare: bool) -> dict[str, float]:
        """Fit more terms, among the samples that have them, and test the last."""
        called = ~np.isnan(terms[:, 0])
        x, y = np.column_stack([self.basis, terms])[called], self.y[called]
        start = np.r_[self.beta, np.zeros(terms.shape[1])]
        penalised = rare if self.firth is None else self.firth
        beta, top, se = logistic(x, y, start, penalised=penalised)
        height, status = neg_log10_from_z(beta[-1] / se[-1]), "ok"
        if not penalised and abs(beta[-1]) * np.ptp(x[:, -1]) > _ENDLESS:
            if self.firth is None:
                return self.refit(terms, True)
            beta[-1], se[-1], height, status = np.nan, np.nan, np.array(np.nan), "no_maximum"
        if penalised:
            drop = top - logistic(x, y, start, penalised=True, fixed=len(start) - 1)[1]
            height, status = neg_log10_from_z(np.sqrt(2 * max(drop, 0))), "firth"
        numbers = {"beta": beta[-1], "se": se[-1], "neg_log10_pvalue": float(height)}
        return {**numbers, "n": len(y), "status": STATUSES.index(status)}
