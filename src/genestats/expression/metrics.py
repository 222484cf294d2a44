"""GenoTEX's scores for a gene list and for a preprocessed table (Liu et al. 2024)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_integer,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.results import Result
from genestats.expression.data import CONVENTIONS


class SelectionScore(Result):
    """How well a ranked gene list recovers a reference set.

    Attributes
    ----------
    precision, recall, f1
        Fractions, or percentages under GenoTEX's convention. Two empty lists score in full.
    auroc
        The chance that a reference gene outranks another gene, with unlisted genes tied last.
    enrichment
        The peak of a running sum down the ranking that rises by 1 in all over the reference genes
        and falls by 1 in all over the others.
    convention
        The one used.
    """

    precision: float
    recall: float
    f1: float
    auroc: float
    enrichment: float
    convention: str

    def to_frame(self) -> pd.DataFrame:
        """Return the five scores as one row."""
        names = ("precision", "recall", "f1", "auroc", "enrichment")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


@public
def score_selection(
    predicted: Iterable[str],
    reference: Iterable[str],
    *,
    universe: Iterable[str] | int = 20_000,
    convention: str = "genestats",
) -> SelectionScore:
    """Score a ranked list of genes, best first, against the genes that should be found.

    `universe` is the genes that could have been named, or their number. By default a repeated gene
    counts once, reference genes outside a listed universe are left out, and missed reference genes
    lower the AUROC.

    GenoTEX's `convention` reproduces that benchmark. It counts repeats. Given only a number, its
    AUROC forgets the missed genes; given the genes, its enrichment depends on their order.

    Returns
    -------
    SelectionScore
        Precision, recall, F1 and the scores of the ranking.

    Examples
    --------
    >>> reference = [f"G{n}" for n in range(20)]
    >>> score_selection(["G0"], reference).auroc
    0.525
    >>> score_selection(["G0"], reference, convention="genotex").auroc
    1.0
    """
    benchmark = check_choice(convention, CONVENTIONS, "convention") == "genotex"
    listed, wanted = _genes(predicted, "predicted"), _genes(reference, "reference")
    everything, findings = None, []
    if isinstance(universe, Iterable):
        everything = dict.fromkeys(_genes(universe, "universe"))
        if strangers := [gene for gene in listed if gene not in everything]:
            raise InputError(f"predicted has {listing(strangers)}, which the universe lacks.")
    total = len(everything) if everything is not None else check_integer(universe, "universe")
    reachable = {gene for gene in wanted if everything is None or gene in everything}
    if not benchmark:
        if n := len(set(wanted) - reachable):
            message = f"Left out {counted(n, 'reference gene')} that the universe lacks."
            findings.append(notice("outside_universe", message, "dropped", n=n))
        listed, wanted = list(dict.fromkeys(listed)), list(reachable)
    named, true = set(listed), set(wanted)
    if everything is None and total < len(listed) + len(true - named):
        raise InputError(f"The two lists hold more genes than the universe of {total:,}: raise it.")
    precision = np.mean([gene in true for gene in listed]) if listed else float(not wanted)
    recall = np.mean([gene in named for gene in wanted]) if wanted else float(not listed)
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0

    if benchmark and everything is not None:
        listed = list(dict.fromkeys(listed[::-1]))[::-1]  # a repeat takes its last rank
    hits = np.array([gene in reachable for gene in listed], dtype=bool)
    forgetful = benchmark and everything is None
    auroc = _auroc(hits, int(hits.sum()) if forgetful else len(reachable), total)
    if benchmark:
        tail = [gene in reachable for gene in everything or () if gene not in named]
        padding = np.zeros(total - len(hits), dtype=bool)
        hits = np.r_[hits, padding if everything is None else np.array(tail, dtype=bool)]
    enrichment = np.nan
    if 0 < len(reachable) < total:
        steps = np.where(hits, 1 / len(reachable), -1 / (total - len(reachable)))
        enrichment = steps.cumsum().max(initial=-np.inf if benchmark else 0.0)
    scale = 100 if benchmark else 1
    return SelectionScore(
        precision=float(scale * precision),
        recall=float(scale * recall),
        f1=float(scale * f1),
        auroc=auroc,
        enrichment=float(enrichment),
        convention=convention,
        findings=Findings(findings),
    )


def _genes(genes: Any, name: str) -> list[Any]:
    if isinstance(genes, str | pd.DataFrame) or not isinstance(genes, Iterable):
        raise InputError(f"{name} must be a list of genes, such as a result's .selected.")
    if name == "predicted" and isinstance(genes, set | frozenset):
        raise InputError("predicted is a set, which has no ranking: pass a list, best first.")
    return list(genes)


def _auroc(hits: Array, positives: int, total: int) -> float:
    negatives = total - positives
    if not (positives and negatives):
        return np.nan
    listed_pairs = (negatives - np.cumsum(~hits)[hits]).sum()
    tied_pairs = (positives - hits.sum()) * (negatives - (~hits).sum())
    return float((listed_pairs + tied_pairs / 2) / (positives * negatives))


class TableSimilarity(Result):
    """How alike two preprocessed tables are.

    Attributes
    ----------
    column_jaccard, row_jaccard
        The shares of all column and row labels that both tables have.
    correlation
        The mean Pearson correlation of the shared columns that vary; 0 if there is none.
    similarity
        The product of the three.
    """

    column_jaccard: float
    row_jaccard: float
    correlation: float
    similarity: float


@public
def table_similarity(table: pd.DataFrame, reference: pd.DataFrame) -> TableSimilarity:
    """Compare two tables of samples by variables, by label. Holes count as the column's mean.

    Returns
    -------
    TableSimilarity
        The overlap of rows and of columns, the correlation, and their product.

    Examples
    --------
    >>> table = pd.DataFrame({"A": [1, 2, 4], "B": [3, 1, 2]})
    >>> round(table_similarity(table[["A"]] * 2, table).similarity, 3)
    0.5
    """
    frames = {"table": table, "reference": reference}
    for name, frame in frames.items():
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{name} must be a DataFrame, such as a cohort's .to_frame().")
        check_unique(frame.index, f"The rows of {name}")
        check_unique(frame.columns, f"The columns of {name}")
    rows, columns = (a.intersection(b) for a, b in zip(table.axes, reference.axes, strict=True))
    shared = [
        pd.DataFrame(as_floats(frame.loc[rows, columns], name, allow_nan=True))
        for name, frame in frames.items()
    ]
    varying = np.logical_and(*((frame.max() > frame.min()).to_numpy() for frame in shared))
    a, b = (np.nan_to_num((frame - frame.mean()).to_numpy()[:, varying]) for frame in shared)
    correlations = (a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    correlation = float(correlations.mean()) if varying.any() else 0.0
    row_share, column_share = (
        len(both) / max(len(first) + len(second) - len(both), 1)
        for both, first, second in zip((rows, columns), table.axes, reference.axes, strict=True)
    )
    return TableSimilarity(
        column_jaccard=column_share,
        row_jaccard=row_share,
        correlation=correlation,
        similarity=column_share * row_share * correlation,
    )
