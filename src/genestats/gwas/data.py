"""LD scores by category."""

import pandas as pd

from genestats.core.atomic import PathLike, atomic_path
from genestats.core.results import Container
from genestats.io.write import write_table

COMMON = 0.05


class LDScores(Container):
    """LD scores by category.

    Attributes
    ----------
    scores
        Variants, in genome order, by categories.
    n_variants
        The common variants (MAF > 0.05) of each category, to which heritability refers.
    overlap
        The common variants that two categories share; None if unknown.
    """

    scores: pd.DataFrame
    n_variants: pd.Series
    overlap: pd.DataFrame | None = None

    def write(self, prefix: PathLike) -> None:
        """Write the columns SNP and L2 to PREFIX.l2.ldscore.gz, and PREFIX.l2.M_5_50."""
        names = ["L2"] if self.scores.shape[1] == 1 else [f"{name}L2" for name in self.scores]
        table = self.scores.set_axis(names, axis=1).rename_axis("SNP").reset_index()
        write_table(table, f"{prefix}.l2.ldscore.gz")
        with atomic_path(f"{prefix}.l2.M_5_50") as scratch:
            scratch.write_text("\t".join(map(str, self.n_variants)) + "\n", encoding="utf-8")
