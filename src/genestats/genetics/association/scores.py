"""Score tests of variants against a fitted binary or counting model."""

import numpy as np

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.genetics.association.linear import score_block
from genestats.genetics.association.scanning import STATUSES, status_of
from genestats.genetics.genotypes.block import Block
from genestats.stats.linear import column_basis
from genestats.stats.saddlepoint import NORMAL_WITHIN, saddlepoint_log_pvalues
from genestats.stats.tails import neg_log10_from_z, z_from_neg_log10


class ScoreTest:
    """A null model: outcomes, their means, the design, and `saddlepoint`'s dispersion."""

    def __init__(self, y: Array, mean: Array, design: Array, dispersion: float) -> None:
        self.y, self.mean, self.dispersion = y, mean, dispersion
        self.root = np.sqrt(np.maximum(mean * (1 + dispersion * mean), 1e-24))
        self.basis = column_basis(design * self.root[:, None])
        left = (y - mean) / self.root
        self.residuals = (left - self.basis @ (self.basis.T @ left))[:, None]

    def __call__(self, block: Block) -> dict[str, Array]:
        """Return what `Model.test` does. A missing call takes its variant's mean."""
        scores = score_block(block, self.basis, self.residuals, self.root)
        beta, se = scores.products[:, 0] / scores.information, scores.information**-0.5
        height, status = neg_log10_from_z(beta / se), status_of(block, se, "score")
        far, unweighted = (
            np.flatnonzero(np.abs(beta) > NORMAL_WITHIN * se),
            self.basis.T / self.root,
        )
        for rows in (far[span] for span in spans(len(far), 64)):
            weights = block.centred(rows) - scores.projections[rows] @ unweighted
            logs = saddlepoint_log_pvalues(weights, self.y, self.mean, self.dispersion)
            height[rows], status[rows] = -logs / np.log(10), STATUSES.index("saddlepoint")
        se[far] = np.abs(beta[far]) / np.maximum(z_from_neg_log10(height[far]), 1e-6)
        n = np.full(len(block), block.n_samples)
        return {"beta": beta, "se": se, "neg_log10_pvalue": height, "n": n, "status": status}
