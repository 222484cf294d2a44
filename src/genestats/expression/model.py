"""What every association method starts from: genes, trait, covariates and any mixed model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.batch import spans
from genestats.core.checks import Array, check_choice
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.expression.data import Cohort
from genestats.expression.preparation import find_log_scale, looks_like_counts
from genestats.expression.structure import hidden_factors
from genestats.expression.variables import Variables, resolve_variables, usable_genes
from genestats.stats.linear import standardise
from genestats.stats.mixed.linear import LMMFit, fit_lmm
from genestats.stats.penalised.lasso import Problem

_BLOCK = 1024
STRUCTURES = {
    "factors": "adjusted for hidden factors",
    "all_factors": "adjusted for hidden factors",
    "mixed": "mixed model",
    "none": "independent samples",
}


@dataclass(frozen=True)
class Model:
    """The arrays of one analysis. `genes` has the columns whose `status` is "ok"."""

    variables: Variables
    genes: Array
    trait: Array
    covariates: Array
    status: pd.Series
    mixed: LMMFit | None
    inflation: float
    findings: Findings

    def by_gene(self, values: Array, name: str) -> pd.Series:
        """Label a value for each analysed gene, with NaN for the other genes."""
        if len(values) < len(self.status):
            spread = np.full(len(self.status), np.nan)
            spread[self.status.to_numpy() == "ok"] = values
            values = spread
        return pd.Series(values, self.status.index, name=name)


def blocks(genes: Array) -> list[Array]:
    """Cut the genes into views small enough that what is made from one stays in the cache."""
    return [genes[:, span] for span in spans(genes.shape[1], _BLOCK)]


def build_model(
    cohort: Cohort, trait: str, condition: Any, structure: str, heritability: float | None = None
) -> Model:
    """Line the data up, and allow for the samples' hidden structure in the way asked."""
    check_choice(structure, STRUCTURES, "structure")
    if trait is None:
        raise InputError("Name the trait: one of the cohort's characteristics.")
    if heritability is not None and structure != "mixed":
        raise InputError("heritability belongs to the mixed model: pass structure='mixed' too.")
    variables = resolve_variables(cohort, trait, condition)
    genes, status, findings = usable_genes(cohort, variables)
    if looks_like_counts(genes):
        message = (
            "The values look like read counts, which this model does not fit: use differential."
        )
        findings.append(notice("raw_counts", message, doubtful=True))
    if not find_log_scale(cohort).found:
        message = "The values look linear, so a few large ones may drive the fit: take logs first."
        findings.append(notice("not_logged", message, doubtful=True))
    y, covariates, mixed, inflation = variables.design[:, -1], variables.covariates, None, 1.0
    if structure.endswith("factors"):
        hidden = hidden_factors(genes, variables, protect=structure == "factors")
        factors, _, finding, inflation = hidden
        covariates = np.c_[covariates, factors]
        findings.append(replace(finding, action="adjusted") if factors.size else finding)
    elif structure == "mixed":
        kinship = sum(part @ part.T for part in map(standardise, blocks(genes))) / genes.shape[1]
        mixed = fit_lmm(y, covariates, kinship, heritability=heritability)
        message = (
            f"Similarity in expression carries {mixed.heritability:.0%} of the trait's variance."
        )
        findings.append(notice("mixed_model", message, "adjusted", heritability=mixed.heritability))
    return Model(
        variables, genes, y, covariates, status, mixed, inflation, variables.findings + findings
    )


def lasso_problem(model: Model, *, adjust_genes: bool = True) -> Problem:
    """Return a model's arrays. Under a mixed model all are whitened, a row still a sample."""
    if model.mixed is None:
        return Problem(model.genes, model.trait, model.covariates, adjust_features=adjust_genes)
    vectors = model.mixed.decomposition.vectors
    whitener = vectors @ model.mixed.whiten(np.eye(len(vectors)))
    parts = standardise(model.genes), model.trait - model.trait.mean(), model.covariates
    genes, trait, covariates = (whitener @ part for part in parts)
    return Problem(genes, trait, covariates / np.linalg.norm(covariates, axis=0), rescale=False)
