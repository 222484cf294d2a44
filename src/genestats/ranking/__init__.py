"""Ranking genes for a screen before it is run: metrics, comparisons and rankers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from genestats.ranking.data import Predictions, Relevance
from genestats.ranking.read.predictions import read_predictions
from genestats.ranking.read.relevance import read_relevance
from genestats.ranking.scoring.lists import (
    ListScores,
    RankerComparison,
    compare_rankers,
    score_lists,
)
from genestats.ranking.scoring.metrics import adjusted_ndcg, directional_fdr, ndcg, precision
from genestats.ranking.scoring.relevance import relevance_from_scores, rescale_hits
from genestats.ranking.simulation import SimulatedTask, simulate

if TYPE_CHECKING:
    from genestats.ranking.rankers.fusion import FusionRanker, fuse_lists
    from genestats.ranking.rankers.learners import CombinedRanker, FrequencyRanker, NeighbourRanker

__all__ = [
    "CombinedRanker",
    "FrequencyRanker",
    "FusionRanker",
    "ListScores",
    "NeighbourRanker",
    "Predictions",
    "RankerComparison",
    "Relevance",
    "SimulatedTask",
    "adjusted_ndcg",
    "compare_rankers",
    "directional_fdr",
    "fuse_lists",
    "ndcg",
    "precision",
    "read_predictions",
    "read_relevance",
    "relevance_from_scores",
    "rescale_hits",
    "score_lists",
    "simulate",
]


def __getattr__(name: str) -> Any:
    """Load the rankers on first use, so that scoring does not wait for scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "fusion" if name in ("FusionRanker", "fuse_lists") else "learners"
    return getattr(import_module(f"{__name__}.rankers.{module}"), name)
