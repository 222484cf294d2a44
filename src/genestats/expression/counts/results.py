"""The table of a differential analysis, and its pictures."""

import numpy as np
import pandas as pd

from genestats.core.plotting import Axes
from genestats.expression import plots
from genestats.expression.association import GeneTests


class Differential(GeneTests):
    """Each gene's log2 fold change. A joint test of several columns has a p-value and no estimate.

    `status` is "ok", "filtered" for too few reads, "missing" or "constant".

    Attributes
    ----------
    statistic
        The moderated F, which for one contrast is the square of t.
    mean
        The mean log2 expression, per million for counts.
    samples
        Each library's ``size`` and scale ``factor``, and its first two principal components.
    """

    statistic: pd.Series
    mean: pd.Series
    samples: pd.DataFrame
    _spread: pd.DataFrame
    _shares: tuple[float, ...]
    _colours: pd.Series

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each gene, the clearest first."""
        return super().to_frame(level).assign(statistic=self.statistic, mean=self.mean)

    def plot(self, ax: Axes | None = None, *, genes: list[str] | None = None) -> Axes:
        """Draw a volcano plot; for a joint test, the mean-variance plot."""
        if np.isnan(self.estimate).all():
            return self.plot_variance(ax)
        return super().plot(ax, genes=genes)

    def plot_ma(self, ax: Axes | None = None) -> Axes:
        """Draw the fold change against mean expression."""
        return plots.mean_difference(self.mean, self.estimate, self.qvalue <= self.fdr, ax)

    def plot_variance(self, ax: Axes | None = None) -> Axes:
        """Draw each gene's spread against its mean, with the fitted trend."""
        return plots.mean_variance(self._spread, ax)

    def plot_samples(self, ax: Axes | None = None) -> Axes:
        """Draw the samples on the principal components of the 500 most variable genes."""
        return plots.components(self.samples, self._shares, self._colours, ax)

    def _ranking(self) -> pd.Index:
        return (-self.statistic).sort_values(kind="stable").index
