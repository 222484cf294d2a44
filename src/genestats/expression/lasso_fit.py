"""Gene selection by the lasso, with its penalty tuned by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.batch import run_chunks
from genestats.core.checks import Array, Seed, as_positive, check_choice, check_integer, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import BLUE, GREY, ORANGE, Axes, axes, literal
from genestats.core.results import Result
from genestats.expression.cohort import CONVENTIONS, Cohort
from genestats.expression.lasso_path import Path, Problem
from genestats.expression.model import Model, build_model

_GRID = np.geomspace(1, 0.02, 30)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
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
        ax = axes(ax)
        if self.tuning is None:
            top = self.coefficients.loc[self.selected[:25][::-1]]
            ax.barh([literal(gene) for gene in top.index], top, color=BLUE)
            ax.set(xlabel="coefficient")
            return ax
        error, se = self.tuning["error"], self.tuning["se"]
        ax.errorbar(error.index, error, se, fmt="o", color=BLUE, ecolor=GREY, markersize=4)
        ax.axvline(self.penalty, color=ORANGE, label=f"chosen: {len(self.selected)} genes")
        ax.set(xscale="log", xlabel="penalty", ylabel="held-out mean squared error")
        ax.legend(frameon=False, loc="upper left")
        return ax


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
    problem, n = Problem.of(model, adjust_genes=adjust_genes), len(model.trait)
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
    converged = gap <= 1e-9 * np.var(problem.trait)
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


def balanced_folds(trait: Array, n_folds: int, rng: Seed) -> list[Array]:
    """Deal the samples, in order of the trait, to the folds. Each is held out exactly once."""
    n_folds = check_integer(n_folds, "n_folds", minimum=2)
    if n_folds > len(trait):
        raise InputError(f"n_folds is {n_folds}, but there are only {len(trait)} samples.")
    generator = np.random.default_rng(rng)
    order = np.lexsort((generator.random(len(trait)), trait))
    rounds = [generator.permutation(n_folds) for _ in range(0, len(trait), n_folds)]
    fold = np.concatenate(rounds)[: len(trait)]
    return [order[fold == number] for number in range(n_folds)]


def held_out_predictions(held_out: Array, problem: Problem, grid: Array) -> Array:
    """Fit the other samples, and return these samples' predictions by penalty."""
    path = Path(problem, np.setdiff1d(np.arange(len(problem.trait)), held_out))
    predictions = np.empty((len(held_out), len(grid)))
    for at, penalty in enumerate(grid):
        path.solve(penalty)
        predictions[:, at] = path.predict(held_out)
    return predictions


def _fold_errors(held_out: Array, shared: tuple[Problem, Array]) -> Array:
    return (held_out_predictions(held_out, *shared) - shared[0].trait[held_out, None]) ** 2


def _copies(path: Path, model: Model) -> list[Finding]:
    names = model.status.index[model.status == "ok"]
    copies = {names[gene]: list(names[others]) for gene, others in path.copies().items()}
    message = f"{listing(copies)} stand for other genes too, whose values are the same."
    return [notice("identical_genes", message, copies=copies)] if copies else []
