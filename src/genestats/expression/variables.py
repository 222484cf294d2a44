"""A trait and its conditions as numbers, lined up with the genes that can be analysed."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_floats, check_size, counted, listing, reject
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Result
from genestats.expression.data import Cohort, as_list, check_cohort
from genestats.stats.covariates import build_covariates, read_covariate
from genestats.stats.design import orthonormalise
from genestats.stats.linear import residuals

MAX_SAMPLES = 20_000
FEWEST_IN_CLASS = 5
_FEWEST_SPARE_SAMPLES = 3
_BASELINE = re.compile(
    r"\b(controls?|ctrl|normal|healthy|no|not|non|none|false|negative|untreated|unaffected|"
    r"vehicle|placebo|wild.?type|wt|female)\b",
    re.IGNORECASE,
)


class PredictedCondition(Result):
    """A condition predicted from expression. Pass it as ``condition=`` to adjust for it.

    Attributes
    ----------
    values
        For each sample, the predicted value, or the probability of a binary condition.
    coefficients, intercept
        The first-stage model, per standard deviation of each gene that it uses.
    r_squared
        The share of the condition's variance that held-out predictions explain in the cohort
        that measured it, at the best penalty.
    """

    values: pd.Series
    coefficients: pd.Series
    intercept: float
    r_squared: float

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each gene used."""
        return self.coefficients.to_frame("coefficient")


@dataclass(frozen=True)
class Variables:
    """The complete samples of an analysis. `covariates` has full rank and starts with ones."""

    samples: pd.Index
    trait: Array | None
    covariates: Array
    units: str
    findings: Findings
    predictors: list[str]

    @property
    def design(self) -> Array:
        """The covariates, then the trait if there is one."""
        return self.covariates if self.trait is None else np.c_[self.covariates, self.trait]

    @property
    def binary(self) -> bool:
        """Whether the trait has two classes."""
        return self.trait is not None and len(np.unique(self.trait)) == 2


def resolve_variables(cohort: Cohort, trait: str | None, condition: Any) -> Variables:
    """Encode the trait and the conditions, for the samples that have them all."""
    samples, findings = check_cohort(cohort).expression.index, cohort.findings
    check_size(len(samples), MAX_SAMPLES, "samples", "analyse the cohort in parts")
    columns, predictors = [], []
    for item in as_list(condition):
        if isinstance(item, PredictedCondition):
            columns.append(item.values.reindex(samples))
            predictors += list(item.coefficients.index)
            findings += item.findings
        else:
            columns.append(_named(cohort, item, "condition"))
    outcome = None if trait is None else _named(cohort, trait, "trait")
    complete = np.ones(len(samples), dtype=bool)
    for column in columns if outcome is None else [outcome, *columns]:
        if column.isna().all():
            raise InputError(f"No sample of {cohort.name} has a value of '{column.name}'.")
        complete &= column.notna().to_numpy()
    if n := int((~complete).sum()):
        message = f"Left out {counted(n, 'sample')} without the trait or a condition."
        findings += [notice("incomplete_samples", message, "dropped", samples=samples[~complete])]
    if not complete.any():
        raise InputError(f"No sample of {cohort.name} has the trait and every condition.")
    y, units, notes = (None, "", []) if outcome is None else encode(outcome[complete], "trait")
    conditions = pd.DataFrame({column.name: column for column in columns}, samples)[complete]
    terms, noticed = build_covariates(conditions, naming="{name}: {level}")
    reject(terms.isna(), terms, "The condition", "leave it blank, or correct it")
    covariates = terms.to_numpy(copy=True)
    numeric = terms.columns.isin(conditions.columns)
    covariates[:, numeric] -= covariates[:, numeric].mean(axis=0)
    covariates[:, numeric & (np.ptp(covariates, axis=0) == 0)] = 0
    kept, _, collinear = orthonormalise(covariates, terms.columns)
    notes += noticed
    variables = Variables(
        samples[complete], y, covariates[:, kept], units, findings + notes + collinear, predictors
    )
    n, width = variables.design.shape
    if n - width < _FEWEST_SPARE_SAMPLES:
        raise EstimationError(
            f"{counted(n, 'sample')} cannot support a model of {counted(width, 'term')}: "
            "use a larger cohort, or a condition with fewer levels."
        )
    if y is not None and np.std(residuals(y, variables.covariates)) < 1e-8 * np.std(y):
        raise EstimationError(
            f"The condition determines '{trait}' exactly, so their effects cannot be told apart."
        )
    return variables


def encode(column: pd.Series, role: str) -> tuple[Array, str, list[Finding]]:
    """Return a numeric or two-class column as numbers, with the words for its unit."""
    levels, name, findings = column.unique(), column.name, []
    if len(levels) == 1:
        raise InputError(
            f"The {role} '{name}' has one class, '{levels[0]}', in all "
            f"{counted(len(column), 'sample')}: there is nothing to compare. Use another cohort."
        )
    if column.dtype.kind in "biuf":
        values, units = as_floats(column, f"The {role}"), f"per unit of {name}"
        units = f"{name}, 1 against 0" if set(levels) == {0, 1} else units
    elif len(levels) == 2:
        low, high = sorted(levels, key=lambda text: (not _BASELINE.search(str(text)), str(text)))
        values, units = (column == high).to_numpy(dtype=float), f"{high} against {low}"
        message = f"Coded '{name}' as 1 for '{high}' and 0 for '{low}'."
        findings.append(notice(f"{role}_coded", message, "inferred", case=high, control=low))
    else:
        read_covariate(column.astype(object))  # names a stray word among numbers
        raise InputError(
            f"The {role} '{name}' has {len(levels)} classes, {listing(levels, 8)}: say which are "
            "cases, with --case or define_trait."
        )
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) == 2 and counts.min() < FEWEST_IN_CLASS:
        message = f"The smaller class of '{name}' has only {counted(counts.min(), 'sample')}."
        findings.append(notice("small_class", message, doubtful=True, n=counts.min()))
    return values, units, findings


def usable_genes(cohort: Cohort, variables: Variables) -> tuple[Array, pd.Series, list[Finding]]:
    """Return the values of the genes that can be analysed, and the status of every gene."""
    values, genes = cohort.expression.to_numpy(), cohort.expression.columns
    if len(variables.samples) < len(values):
        values = values[cohort.expression.index.get_indexer(variables.samples)]
    spread = np.ptp(values, axis=0)
    problems = {
        "missing": (np.isnan(spread), "with missing values; impute() fills them"),
        "constant": (spread <= 1e-12 * np.abs(values[0]), "with one value in all samples"),
    }
    if variables.predictors:
        problems["predictor"] = (genes.isin(variables.predictors), "that predict the condition")
    status, findings = np.empty(len(genes), dtype=object), []
    status.fill("ok")
    ok = np.ones(len(genes), dtype=bool)
    for name, (flags, reason) in problems.items():
        if n := int((flags & ok).sum()):
            status[flags & ok] = name
            ok &= ~flags
            message = f"Left out {counted(n, 'gene')} {reason}."
            doubtful = name == "missing"
            findings.append(notice(f"{name}_genes", message, "masked", doubtful=doubtful, n=n))
    if not ok.any():
        reasons = " ".join(finding.message for finding in findings)
        raise InputError(f"No gene of {cohort.name} can be analysed. {reasons}".strip())
    return values if ok.all() else values[:, ok], pd.Series(status, genes, dtype=object), findings


def _named(cohort: Cohort, name: Any, role: str) -> pd.Series:
    if not isinstance(name, str):
        raise InputError(f"The {role} is given by the name of a characteristic, such as 'age'.")
    return cohort.column(name)
