"""The linear mixed model, in the eigenvectors of the kinship."""

from dataclasses import dataclass

import numpy as np

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.core.errors import InputError
from genestats.genetics.association.linear import least_squares
from genestats.genetics.association.scanning import STATUSES, status_of
from genestats.genetics.genotypes.block import Block
from genestats.stats.mixed.likelihood import Profile, variances
from genestats.stats.tails import neg_log10_from_t


def eigenvectors(kinship: Array) -> tuple[Array, Array]:
    """Decompose a kinship. Pairs' own denominators can make an eigenvalue slightly negative."""
    values, vectors = np.linalg.eigh(kinship)
    if values[0] < -0.05 * values[-1] or not values[-1] > 0:
        raise InputError("kinship has large negative eigenvalues, so it is not a covariance.")
    return np.maximum(values, 0) / values.mean(), vectors


@dataclass(eq=False)
class Mixed:
    """Traits that are known for the same samples. `design` and `y` are rotated."""

    traits: list[str]
    samples: Array
    values: Array
    vectors: Array
    design: Array
    y: Array
    heritability: Array
    refit_below: float

    def test(self, block: Block) -> dict[str, Array]:
        """Test at the null model's heritability, and estimate it again for the best variants."""
        df = len(self.y) - self.design.shape[1] - 1
        beta, se = np.empty((2, len(block), len(self.traits)))
        refitted = np.zeros(beta.shape, bool)
        for span in spans(len(block), 1024):
            rotated = block.centred(span) @ self.vectors
            for t, (y, share) in enumerate(zip(self.y.T, self.heritability, strict=True)):
                b, s = self._fit(rotated, y, share)
                best = 10 ** -neg_log10_from_t(b / s, df) <= self.refit_below
                for row in np.flatnonzero(best):
                    design = np.column_stack([self.design, rotated[row]])
                    own = Profile(self.values, design, y[:, None], reml=True).minimise()[0]
                    (b[row],), (s[row],) = self._fit(rotated[[row]], y, own)
                beta[span, t], se[span, t], refitted[span, t] = b, s, best
        status = status_of(block, se[:, 0], "score")[:, None]
        return {
            "beta": beta,
            "se": se,
            "neg_log10_pvalue": neg_log10_from_t(beta / se, df),
            "n": np.full(len(block), block.n_samples),
            "status": np.where(refitted, STATUSES.index("ok"), status),
        }

    def _fit(self, rotated: Array, y: Array, heritability: float) -> tuple[Array, Array]:
        root = variances(self.values, heritability) ** -0.5
        basis = np.linalg.qr(self.design * root[:, None])[0]
        left = y * root - basis @ (basis.T @ (y * root))
        products = rotated @ (np.column_stack([left, basis]) * root[:, None])
        squares = np.square(rotated) @ root**2
        information = squares - np.square(products[:, 1:]).sum(axis=1)
        information[~(information > 1e-9 * squares) | (squares < 1e-12)] = np.nan
        return least_squares(products[:, 0], information, left @ left, len(y) - basis.shape[1] - 1)
