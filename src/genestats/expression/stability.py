"""Stability selection: the genes that the lasso keeps choosing."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import run_chunks
from genestats.core.checks import Array, Seed, as_positive, check_integer
from genestats.core.errors import EstimationError, InputError
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.expression import plots
from genestats.expression.data import Cohort
from genestats.expression.model import build_model, lasso_problem
from genestats.stats.penalised.lasso import Path, Problem
from genestats.stats.resampling import balanced_folds

_STEPS = np.geomspace(0.9, 0.001, 66)


class StabilitySelection(Result):
    """How often the lasso chose each gene.

    Attributes
    ----------
    frequency
        The share of half-samples that chose it; NaN for a gene left out.
    threshold
        The frequency from which a gene is selected.
    n_per_fit
        The most genes that one fit chose.
    expected_false
        The bound on the expected number of selected genes without an effect.
    n
        Samples used.
    """

    frequency: pd.Series
    threshold: float
    n_per_fit: int
    expected_false: float
    n: int

    @property
    def selected(self) -> list[str]:
        """The stable genes, the most often chosen first."""
        frame = self.to_frame()
        return list(frame.index[frame["selected"]])

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each gene, the most often chosen first."""
        frame = self.frequency.sort_values(ascending=False, kind="stable").to_frame()
        return frame.assign(selected=frame["frequency"] >= self.threshold).rename_axis("gene")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the 20 most often chosen genes and the threshold."""
        return plots.selection_frequencies(self, ax)


@public
def stability_selection(
    cohort: Cohort,
    trait: str,
    *,
    condition: Any = None,
    structure: str = "factors",
    expected_false: float = 1.0,
    threshold: float = 0.6,
    n_pairs: int = 50,
    rng: Seed = 0,
    executor: Any = None,
) -> StabilitySelection:
    """Select the genes that the lasso chooses in most half-samples.

    Each of `n_pairs` random splits gives two halves (Shah and Samworth 2013), and each half
    chooses its first q genes. Of p genes, at most ``q**2 / ((2 * threshold - 1) * p)`` without an
    effect are then expected to reach `threshold` (Meinshausen and Bühlmann 2010), provided that
    they are all equally likely to be chosen. q is the largest number that keeps this within
    `expected_false` and that half the samples can fit. Genes that share a signal split its
    frequency, and may all be missed. The other arguments are those of `lasso`.

    Returns
    -------
    StabilitySelection
        How often each gene was chosen, and the bound on false selections.

    References
    ----------
    Meinshausen and Bühlmann (2010). Journal of the Royal Statistical Society B 72, 417.
    Shah and Samworth (2013). Journal of the Royal Statistical Society B 75, 55.

    Examples
    --------
    >>> from genestats.expression import simulate
    >>> cohort, effects = simulate(n_genes=500, n_associated=2, effect=4)
    >>> stable = stability_selection(cohort, "trait", n_pairs=10)
    >>> sorted(stable.selected) == list(effects[effects != 0].index)
    True
    """
    if not 0.5 < threshold <= 1:
        raise InputError(f"threshold must be above 0.5 and at most 1, not {threshold}.")
    allowed = float(as_positive(expected_false, "expected_false", ndim=0))
    n_pairs, generator = check_integer(n_pairs, "n_pairs"), np.random.default_rng(rng)
    model = build_model(cohort, trait, condition, structure)
    n, p = model.genes.shape
    room = n // 2 - model.covariates.shape[1] - 1
    q = min(int(np.sqrt(allowed * (2 * threshold - 1) * p)), room, p)
    if q < 1:
        raise EstimationError(
            f"{n:,} samples and {p:,} genes are too few to keep false selections to {allowed:g}: "
            "raise expected_false or threshold, or use associate()."
        )
    halves = [half for _ in range(n_pairs) for half in balanced_folds(model.trait, 2, generator)]
    chosen = run_chunks(
        _first_genes, halves, (lasso_problem(model), q), executor=executor, label="Fitting"
    )
    counts = np.bincount(np.concatenate(list(chosen)), minlength=p)
    return StabilitySelection(
        frequency=model.by_gene(counts / len(halves), "frequency"),
        threshold=threshold,
        n_per_fit=q,
        expected_false=q**2 / ((2 * threshold - 1) * p),
        n=n,
        findings=model.findings,
    )


def _first_genes(rows: Array, shared: tuple[Problem, int]) -> Array:
    problem, q = shared
    path = Path(problem, rows)
    if path.largest_penalty > 1e-10 * np.std(problem.response):  # the half may have one class
        for penalty in path.largest_penalty * _STEPS:
            path.solve(penalty)
            if len(path.active) >= q:
                break
    return path.active[:q].copy()
