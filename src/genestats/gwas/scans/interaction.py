"""Each variant's interaction with an exposure, given both main effects."""

from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array
from genestats.genetics.association.linear import slices
from genestats.genetics.association.scanning import status_of
from genestats.genetics.genotypes.block import Block
from genestats.gwas.scans.logistic import Logistic
from genestats.stats.linear import column_basis
from genestats.stats.tails import neg_log10_from_t


@dataclass(eq=False)
class Interaction:
    """One trait. `basis` spans the exposure, and `binary` is the null model of a binary trait.

    The errors are the sandwich's (HC3), since a trait's variance often changes with the exposure.
    Their degrees of freedom are Satterthwaite's.
    """

    traits: list[str]
    samples: Array
    basis: Array
    y: Array
    exposure: Array
    binary: Logistic | None

    def test(self, block: Block) -> dict[str, Array]:
        """Return what `Model.test` does."""
        root, y = np.ones(len(self.y)), self.y
        if self.binary:
            root = np.sqrt(np.maximum(self.binary.mean * (1 - self.binary.mean), 1e-24))
            y = (y - self.binary.mean) / root
        basis, exposure = column_basis(self.basis * root[:, None]), self.exposure
        y, exposure = y - basis @ (basis.T @ y), exposure - exposure.mean()
        beta, se, df = np.empty((3, len(block)))
        for span in slices(block, basis.shape[1]):
            g = block.centred(span) * root
            beta[span], se[span], df[span] = self._fit(g, g * exposure, y, basis)
        found = {"beta": beta, "se": se, "neg_log10_pvalue": neg_log10_from_t(beta / se, df)}
        found["n"] = np.full(len(block), block.n_samples)
        found["status"] = status_of(block, se, "score" if self.binary else "ok")
        if self.binary:
            for row in np.flatnonzero(10 ** -found["neg_log10_pvalue"] <= self.binary.refit_below):
                g = block.dosages([row]).T - block.mean[row]
                terms = np.column_stack([g, g[:, 0] * exposure])
                for name, value in self.binary.refit(terms, block.maf[row] < 0.05).items():
                    found[name][row] = value
        return found

    def _fit(self, g: Array, product: Array, y: Array, basis: Array) -> tuple[Array, Array, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):
            whole = np.linalg.norm(product, axis=1)
            g, product = g - g @ basis @ basis.T, product - product @ basis @ basis.T
            g /= np.linalg.norm(g, axis=1)[:, None]
            product -= g * np.einsum("ij,ij->i", g, product)[:, None]
            length = np.linalg.norm(product, axis=1)
            length[~(length > 1e-5 * whole)] = np.nan
            product /= length[:, None]
            slope = product @ y
            if self.binary:
                return slope / length, 1 / length, np.full(len(g), 1e9)
            left = y - g * (g @ y)[:, None] - product * slope[:, None]
            free = np.maximum(1 - (basis**2).sum(axis=1) - g**2 - product**2, 1e-12)
            se = np.linalg.norm(product * left / free, axis=1)
            se[free.min(axis=1) < 1e-8] = np.nan  # one carrier decides the fit
            return (
                np.where(np.isnan(se), np.nan, slope / length),
                se / length,
                1 / (product**4).sum(axis=1),
            )
