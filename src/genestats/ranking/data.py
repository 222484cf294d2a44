"""Ranked lists of genes, and the relevance of the genes in screens."""

from collections.abc import Mapping

import pandas as pd

from genestats.core.results import Result

ONLY_RANKER = "predictions"
"""The name of a ranker that has none."""


class Predictions(Result):
    """Ranked gene lists.

    Attributes
    ----------
    lists
        ``{ranker: {screen: genes}}``, best gene first.
    """

    lists: Mapping[str, Mapping[str, list[str]]]

    def to_frame(self) -> pd.DataFrame:
        """Return the lists, screens by rankers, as `FusionRanker` takes them."""
        columns = {ranker: pd.Series(lists, dtype=object) for ranker, lists in self.lists.items()}
        return pd.DataFrame(columns).rename_axis("screen")


class Relevance(Result):
    """The relevance of each assayed gene, in one screen or several.

    Attributes
    ----------
    screens
        By screen, a Series by gene.
    """

    screens: Mapping[str, pd.Series]

    def to_frame(self) -> pd.DataFrame:
        """Return genes by screens, with NaN where a gene was not assayed."""
        return pd.DataFrame(dict(self.screens))
