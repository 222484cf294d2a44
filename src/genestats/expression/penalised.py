"""Gene selection by the lasso, with its penalty tuned by cross-validation."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import run_chunks
from genestats.core.checks import Array, Seed, as_positive, check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.expression import plots
from genestats.expression.data import CONVENTIONS, Cohort
from genestats.expression.model import Model, build_model, lasso_problem
from genestats.stats.penalised.lasso import Path, Problem, held_out_predictions
from genestats.stats.resampling import balanced_folds

_GRID = np.geomspace(1, 0.02, 30)


class LassoFit(Result):
    """The genes that together predict a trait. The selection has no error rate.

    Attributes
    ----------
    coefficients
        The change in the trait per standard deviation of each gene; NaN for a gene left out.
    penalty
        The penalty used.
    tuning
        For each penalty tried, the held-out mean squared error and its standard error; None
        when one penalty was given.
    objective, duality_gap
        The minimised value, and a bound on its distance from the true minimum.
    status
        "ok" or "not_converged".
    n
        Samples used.
    """

    coefficients: pd.Series
    penalty: float
    tuning: pd.DataFrame | None
    objective: float
    duality_gap: float
    status: str
    n: int

    @property
    def selected(self) -> list[str]:
        """The genes with a coefficient, the largest in size first."""
        size = self.coefficients.abs()
        return list(size[size > 0].sort_values(ascending=False, kind="stable").index)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each selected gene."""
        return self.coefficients.loc[self.selected].to_frame().rename_axis("gene")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the held-out error against the penalty or, without tuning, the top coefficients."""
        return plots.lasso_tuning(self, ax)


@public
def lasso(
    cohort: Cohort,
    trait: str,
    *,
    condition: Any = None,
    structure: str = "factors",
    penalty: Any = None,
    n_folds: int = 5,
    convention: str = "genestats",
    rng: Seed = 0,
    executor: Any = None,
) -> LassoFit:
    """Select genes by minimising ``RSS / 2n + penalty * sum(abs(coefficients))`` exactly.

    Genes are standardised, and the intercept, condition and hidden factors are not penalised
    (Tibshirani 1996). A binary trait is fitted as 0 and 1. The lasso keeps one of several
    correlated genes and some by chance: for an error rate, use `associate` or
    `stability_selection`.

    Parameters
    ----------
    cohort, trait, condition, structure
        As in `associate`. The mixed model whitens the genes, the trait and the covariates alike
        (Rakitsch et al. 2013). The structure is estimated once, from all samples.
    penalty
        One penalty, or several to tune among. By default 30 are tried, from the least that
        selects nothing down to a fiftieth of it. Tuning takes the largest whose held-out error is
        within one standard error of the least.
    n_folds, rng
        The folds of the tuning, which are balanced in the trait.
    convention
        "genotex" adjusts only the trait for the condition, as that benchmark does, so that a gene
        which follows the condition is penalised for it. It needs ``structure="none"``.
    executor
        Runs the folds.

    Returns
    -------
    LassoFit
        The coefficients at the chosen penalty, and the cross-validation behind it.

    References
    ----------
    Tibshirani (1996). Journal of the Royal Statistical Society B 58, 267.

    Examples
    --------
    >>> from genestats.expression import simulate
    >>> cohort, effects = simulate(n_associated=2, effect=4)
    >>> sorted(lasso(cohort, "trait").selected[:2]) == list(effects[effects != 0].index)
    True
    """
    adjust_genes = check_choice(convention, CONVENTIONS, "convention") != "genotex"
    if not adjust_genes and structure != "none":
        raise InputError("convention='genotex' is the plain lasso: pass structure='none' too.")
    model = build_model(cohort, trait, condition, structure)
    problem, n = lasso_problem(model, adjust_genes=adjust_genes), len(model.trait)
    path = Path(problem, np.arange(n))
    grid = _GRID * path.largest_penalty if penalty is None else as_positive(penalty, "penalty")
    if not (grid.size and grid.all()):
        raise InputError("There is no penalty to try: give one, and check that the genes vary.")
    grid, tuning = np.unique(grid)[::-1], None
    chosen = float(grid[0])
    if len(grid) > 1:
        folds = balanced_folds(model.trait, n_folds, rng)
        errors = run_chunks(_fold_errors, folds, (problem, grid), executor=executor, label="Tuning")
        squared = np.concatenate(list(errors))
        error, se = squared.mean(axis=0), squared.std(axis=0, ddof=1) / np.sqrt(n)
        tuning = pd.DataFrame({"error": error, "se": se}, pd.Index(grid, name="penalty"))
        chosen = float(grid[error <= error.min() + se[error.argmin()]][0])
    path.solve(chosen)
    objective, gap = path.objective_and_gap(chosen)
    converged = gap <= 1e-9 * np.var(problem.response)
    coefficients = np.zeros(model.genes.shape[1])
    coefficients[path.active] = path.coefficients
    findings = _copies(path, model)
    if not converged:
        message = f"The lasso did not converge: its duality gap is {gap:.2g}."
        findings.append(notice("not_converged", message, doubtful=True, duality_gap=gap))
    if len(grid) > 1 and chosen == grid[-1]:
        message = f"The smallest penalty tried, {chosen:.3g}, was chosen: a smaller may do better."
        findings.append(notice("penalty_at_limit", message, penalty=chosen))
    return LassoFit(
        coefficients=model.by_gene(coefficients, "coefficient"),
        penalty=chosen,
        tuning=tuning,
        objective=objective,
        duality_gap=gap,
        status="ok" if converged else "not_converged",
        n=n,
        findings=model.findings + findings,
    )


def _fold_errors(held_out: Array, shared: tuple[Problem, Array]) -> Array:
    return (held_out_predictions(held_out, *shared) - shared[0].response[held_out, None]) ** 2


def _copies(path: Path, model: Model) -> list[Finding]:
    names = model.status.index[model.status == "ok"]
    copies = {names[gene]: list(names[others]) for gene, others in path.copies().items()}
    message = f"{listing(copies)} stand for other genes too, whose values are the same."
    return [notice("identical_genes", message, copies=copies)] if copies else []
