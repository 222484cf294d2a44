"""The lasso on some of a model's samples, from one penalty to the next."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import kernel_array
from genestats.expression import _kernels
from genestats.expression.model import Model
from genestats.expression.variables import spread_of, standardise

_MOST_ROUNDS = 200
_ENTRANTS = 100


@dataclass(frozen=True)
class Problem:
    """Samples by genes, the trait and unpenalised covariates.

    `rescale` standardises the genes within the samples fitted. Without `adjust_genes`, only the
    trait is adjusted for the covariates, and the genes are merely centred.
    """

    genes: Array
    trait: Array
    covariates: Array
    rescale: bool = True
    adjust_genes: bool = True

    @classmethod
    def of(cls, model: Model, *, adjust_genes: bool = True) -> "Problem":
        """Take a model's arrays. Under a mixed model all are whitened, a row still a sample."""
        if model.mixed is None:
            return cls(model.genes, model.trait, model.covariates, adjust_genes=adjust_genes)
        vectors = model.mixed.decomposition.vectors
        whitener = vectors @ model.mixed.whiten(np.eye(len(vectors)))
        parts = standardise(model.genes), model.trait - model.trait.mean(), model.covariates
        genes, trait, covariates = (whitener @ part for part in parts)
        return cls(genes, trait, covariates / np.linalg.norm(covariates, axis=0), rescale=False)


class Path:
    """Solves for falling penalties, each from the last solution.

    The kernel works on the genes most likely to enter, and one product over all genes then
    confirms the solution or names more.
    """

    def __init__(self, problem: Problem, rows: Array) -> None:
        self._problem, self._root_n = problem, np.sqrt(len(rows))
        genes, covariates = problem.genes[rows], problem.covariates[rows]
        self._spread = np.ones(genes.shape[1])
        if problem.rescale:
            self._spread = spread_of(genes - genes.mean(axis=0))
        inverse = np.linalg.pinv(covariates, rcond=1e-10)
        self._trait_slopes = inverse @ problem.trait[rows]
        self._width = covariates.shape[1] if problem.adjust_genes else 1
        self._gene_slopes = inverse @ genes if problem.adjust_genes else genes.mean(axis=0)[None]
        genes -= covariates[:, : self._width] @ self._gene_slopes
        genes /= self._spread * self._root_n
        self._x = kernel_array(genes.T)
        self._y = (problem.trait[rows] - covariates @ self._trait_slopes) / self._root_n
        room = min(genes.shape)
        self._factor, self._active = np.zeros((room, room)), np.zeros(room, dtype=np.int64)
        self._signs, self._beta, self._k = np.zeros(room), np.zeros(room), 0
        self._residual = self._y.copy()
        self._correlations = np.abs(self._x @ self._y)
        self.largest_penalty = float(self._correlations.max())

    @property
    def active(self) -> Array:
        """The genes in the solution, in their order of entry."""
        return self._active[: self._k]

    @property
    def coefficients(self) -> Array:
        """Those genes' coefficients."""
        return self._beta[: self._k]

    def solve(self, penalty: float) -> None:
        """Move to the minimum for this penalty."""
        limit = penalty * (1 + 1e-10) + 1e-14 * self.largest_penalty
        candidates, entrants = self.active, max(_ENTRANTS, len(self._y))
        for _ in range(_MOST_ROUNDS):
            # Genes that tie, such as copies, all come in, so that the first of them always wins.
            cut = np.partition(self._correlations, at := max(len(self._x) - entrants - self._k, 0))
            likely = np.flatnonzero(self._correlations >= cut[at] * (1 - 1e-9))
            candidates = np.union1d(candidates, likely).astype(np.int64)
            state = self._factor, self._active, self._signs, self._beta, self._k, self._residual
            self._k = _kernels.descend(self._x, self._y, float(penalty), limit, candidates, *state)
            self._correlations = np.abs(self._x @ self._residual)
            if np.isin(np.flatnonzero(self._correlations > limit), candidates).all():
                break

    def objective_and_gap(self, penalty: float) -> tuple[float, float]:
        """Return the objective, and the duality gap that bounds its distance from the minimum."""
        residual = self._y - self.coefficients @ self._x[self.active]
        objective = residual @ residual / 2 + penalty * np.abs(self.coefficients).sum()
        dual = residual * penalty / max(penalty, np.abs(self._x @ residual).max())
        return float(objective), float(max(objective - dual @ self._y + dual @ dual / 2, 0))

    def predict(self, rows: Array) -> Array:
        """Predict the trait of any samples."""
        problem, active = self._problem, self.active
        covariates = problem.covariates[rows]
        genes = problem.genes[np.ix_(rows, active)]
        genes -= covariates[:, : self._width] @ self._gene_slopes[:, active]
        return covariates @ self._trait_slopes + genes @ (self.coefficients / self._spread[active])

    def copies(self) -> dict[int, Array]:
        """Return, for each active gene that has some, the genes that are the same as it."""
        tied = np.flatnonzero(self._correlations >= self._correlations.max() * (1 - 1e-6))
        rows, found = self._x[tied], {}
        for gene in self.active:
            own = self._x[gene]
            same = np.abs(rows @ own) >= (1 - 1e-12) * np.linalg.norm(
                rows, axis=1
            ) * np.linalg.norm(own)
            if len(others := tied[same & (tied != gene)]):
                found[int(gene)] = others
        return found
