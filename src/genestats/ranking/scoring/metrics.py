"""AssayBench's metrics (De Brouwer et al. 2026) of one ranked list against one screen."""

import math
from collections.abc import Iterable
from typing import Any

from genestats.core.arguments import public
from genestats.core.checks import check_choice, check_integer
from genestats.core.findings import notice
from genestats.ranking.scoring.screen import Lists, Screen, clean

DEFINITIONS = ("package", "normalised", "website", "paper")


@public
def adjusted_ndcg(ranked_genes: Iterable[Any], relevance: Any, *, k: int = 100) -> float:
    """Return AnDCG@k: nDCG rescaled so that a random list scores 0 and the best list 1.

    Symbols are trimmed and upper-cased, and repeats dropped. The list is cut at `k`, and then
    unassayed genes are removed; genes below rank `k` do not move up. With r the nDCG expected of
    a random list, the result is ``max(0, (ndcg - r) / (1 - r))``.

    Parameters
    ----------
    ranked_genes
        Best first. It may be shorter than `k`.
    relevance
        A Series by gene, over all assayed genes: above 0 for a hit, below 0 for a hit in the
        opposite direction, and otherwise 0. NaN is a gene that was not assayed.

    Returns
    -------
    float
        0 for a list with no assayed gene. With a warning, 0 for a screen without hits, and NaN
        for one whose genes are all equally relevant hits.

    References
    ----------
    Järvelin and Kekäläinen (2002). ACM Transactions on Information Systems 20, 422.

    Examples
    --------
    >>> relevance = {"TP53": 1.0, "MYC": 0.5, "A1BG": 0.0, "OR4F5": 0.0}
    >>> adjusted_ndcg(["TP53", "MYC"], relevance, k=2)
    1.0
    >>> round(adjusted_ndcg(["myc", "unassayed", "TP53"], relevance, k=3), 3)
    0.643
    """
    lists = _one(ranked_genes, relevance, k)
    return _checked(lists.adjusted_ndcg()[0], "AnDCG", "every gene is an equally relevant hit")


@public
def ndcg(ranked_genes: Iterable[Any], relevance: Any, *, k: int = 100) -> float:
    """Return the sum of ``relevance / log2(place + 1)``, over that of the best possible list.

    The inputs are those of `adjusted_ndcg`. Opposite hits can make it negative.

    Returns
    -------
    float
        The normalised gain, at most 1.

    References
    ----------
    Järvelin and Kekäläinen (2002). ACM Transactions on Information Systems 20, 422.

    Examples
    --------
    >>> round(ndcg(["A1BG", "TP53"], {"TP53": 1.0, "A1BG": 0.0}), 3)
    0.631
    """
    return float(_one(ranked_genes, relevance, k).ndcg()[0])


@public
def precision(
    ranked_genes: Iterable[Any], relevance: Any, *, k: int = 100, definition: str = "package"
) -> float:
    """Return Precision@k. The inputs are those of `adjusted_ndcg`.

    With m assayed genes among the first `k`, h hits among them, and P hits in the screen:

    - "package" is h / m, as in the ``assaybench`` package, and 0 where m is 0.
    - "normalised" is h / min(P, m), the package's ``normalized_precision``.
    - "website" is "package" with unassayed genes removed before the cut at `k`.
    - "paper" is h / min(P, k).

    Where P is 0, the two that divide by it are NaN, with a warning.

    Returns
    -------
    float
        The share of hits, by the chosen definition.

    Examples
    --------
    >>> genes, relevance = ["TP53", "?", "A1BG", "MYC"], {"TP53": 1, "MYC": 1, "A1BG": 0}
    >>> [round(precision(genes, relevance, k=3, definition=d), 2) for d in ("package", "website")]
    [0.5, 0.67]
    """
    check_choice(definition, DEFINITIONS, "definition")
    value = _one(ranked_genes, relevance, k).share(1, definition)[0]
    return _checked(value, "This precision", "the screen has no hit")


@public
def directional_fdr(
    ranked_genes: Iterable[Any], relevance: Any, *, k: int = 100, definition: str = "package"
) -> float:
    """Return dFDR@k: `precision`, counting hits in the opposite direction. Lower is better.

    Returns
    -------
    float
        The share of the list that are hits in the opposite direction.

    Examples
    --------
    >>> directional_fdr(["TP53", "MDM2"], {"TP53": 1.0, "MDM2": -0.8, "A1BG": 0.0})
    0.5
    """
    check_choice(definition, DEFINITIONS, "definition")
    value = _one(ranked_genes, relevance, k).share(-1, definition)[0]
    return _checked(value, "This dFDR", "the screen has no hit in the opposite direction")


def _one(ranked_genes: Iterable[Any], relevance: Any, k: int) -> Lists:
    screen = Screen(relevance, check_integer(k, "k"))
    if not screen.n_hits:
        notice("no_hits", "The screen has no hit, so no list can score above 0.", doubtful=True)
    return Lists([clean(ranked_genes)], screen)


def _checked(value: float, metric: str, reason: str) -> float:
    if math.isnan(value):
        notice("degenerate_screen", f"{metric} is undefined, because {reason}.", doubtful=True)
    return float(value)
