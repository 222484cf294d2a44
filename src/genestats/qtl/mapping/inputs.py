"""Traits, covariates and kinship, lined up with the individuals of a cross."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_square, text_labels
from genestats.core.checks import Array, as_floats, check_choice, counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics import chromosome_name
from genestats.io.numbers import parse_numbers
from genestats.qtl.hmm.designs import get_design
from genestats.qtl.hmm.model import Model
from genestats.qtl.hmm.probabilities import Probabilities, check_probabilities
from genestats.qtl.read.tables import by_individual, typed
from genestats.stats import rank_normal
from genestats.stats.covariates import MISSING_CODES, build_covariates, find_missing_codes
from genestats.stats.design import orthonormalise
from genestats.stats.linear import column_basis
from genestats.stats.mixed.linear import kinship_matrix

_MIN_DF = 2
_MOST_SKEWNESS = 1.0
_BINARY_RULE = "with family='binomial' a trait is 0 or 1"
_FAILURES = {
    "constant": "constant, or explained exactly by the covariates",
    "too_few": "measured in too few individuals for this model",
}


@dataclass(frozen=True)
class Group:
    """Traits that are known in the same individuals, and so share one decomposition."""

    rows: Array
    traits: Array
    values: Array  # those rows by those traits


@dataclass(frozen=True)
class Terms:
    """How a position enters the model, besides by its probabilities. Both are by individual."""

    root: Array | None = None  # of the weights
    modifiers: Array | None = None  # a column for each covariate that interacts with the QTL

    def weighted(self, matrix: Array, rows: Array | slice = slice(None)) -> Array:
        """Scale the rows of a matrix, so that the errors have one variance."""
        return matrix if self.root is None else matrix * self.root[rows, None]


@dataclass(frozen=True)
class Inputs:
    """The data of a scan. `design` has the intercept, and NaN where a covariate is missing."""

    traits: pd.DataFrame
    design: pd.DataFrame
    groups: list[Group]
    n: pd.Series
    status: pd.Series
    findings: Findings
    terms: Terms
    interacting: list[str]  # the columns of `design` that are the modifiers
    is_binary: bool


def prepare(
    ids: pd.Index,
    phenotypes: Any,
    covariates: Any,
    extra_terms: int = 0,
    *,
    interactive: Any = None,
    weights: Any = None,
    family: str = "gaussian",
    transform: str | None = None,
) -> Inputs:
    """Join and check traits and covariates. Each trait keeps the individuals that have it."""
    findings: list[Finding] = []
    is_binary = check_choice(family, ("gaussian", "binomial"), "family") == "binomial"
    check_choice(transform, (None,) if is_binary else (None, "rank_normal"), "transform")
    traits = _traits(by_individual(phenotypes, ids, "phenotypes", findings), findings)
    design, interacting = _design(ids, covariates, interactive, findings)
    extra_terms *= 1 + len(interacting)
    root = None if weights is None else _root_weights(ids, weights, is_binary, findings)
    if root is not None:
        traits = traits.mask(np.broadcast_to(~(root > 0)[:, None], traits.shape))
    if is_binary:
        reject(~(traits.isin([0, 1]) | traits.isna()), traits, "phenotypes", _BINARY_RULE)
    elif transform:
        traits = rank_normal(traits)
    values, matrix = traits.to_numpy(), design.to_numpy()
    complete = ~np.isnan(matrix).any(axis=1)
    if len(lost := ids[~complete & ~np.isnan(values).all(axis=1)]):
        message = f"Left out {counted(len(lost), 'individual')} without every covariate: "
        findings.append(
            notice("missing_covariates", f"{message}{listing(lost)}.", "dropped", ids=lost)
        )
    modifiers = design[interacting].to_numpy() if interacting else None
    if complete.sum() > design.shape[1]:
        kept, _, collinear = orthonormalise(matrix[complete], design.columns)
        design, matrix, findings = design.iloc[:, kept], matrix[:, kept], [*findings, *collinear]
    known = ~np.isnan(values) & complete[:, None]
    pattern = pd.factorize(np.array([column.tobytes() for column in known.T], object))[0]
    status, groups = np.full(len(pattern), "too_few", object), []
    skewness = np.zeros(len(pattern))
    for which in np.split(pattern.argsort(kind="stable"), np.bincount(pattern).cumsum()[:-1]):
        rows = np.flatnonzero(known[:, which[0]])
        if len(rows) >= design.shape[1] + extra_terms + _MIN_DF:
            y, basis = values[np.ix_(rows, which)], column_basis(matrix[rows])
            residuals = y - basis @ (basis.T @ y)
            left = np.linalg.norm(residuals, axis=0)
            varies = left > 1e-12 * np.linalg.norm(y, axis=0)
            third = np.einsum("it,it,it->t", residuals, residuals, residuals)
            skewness[which[varies]] = np.sqrt(len(rows)) * third[varies] / left[varies] ** 3
            status[which] = np.where(varies, "ok", "constant")
            groups += [Group(rows, which[varies], y[:, varies])] * bool(varies.any())
    failed = {code: traits.columns[status == code] for code in _FAILURES if (status == code).any()}
    messages = {
        code: f"Cannot analyse {listing(names)}: {_FAILURES[code]}."
        for code, names in failed.items()
    }
    if not groups:
        raise InputError(" ".join([*messages.values(), "Check the column and its ids."]))
    for code, names in failed.items():
        findings.append(
            notice(f"trait_{code}", messages[code], "masked", doubtful=True, traits=names)
        )
    if not is_binary:
        findings += _not_normal(traits.loc[:, status == "ok"], skewness[status == "ok"])
    return Inputs(
        traits,
        design,
        groups,
        pd.Series(known.sum(axis=0), traits.columns, name="n"),
        pd.Series(status, traits.columns, name="status"),
        Findings(findings),
        Terms(root, modifiers),
        interacting,
        is_binary,
    )


def is_additive(probs: Probabilities, model: str) -> bool:
    """Say whether to regress on founder shares, and not on genotype states."""
    check_probabilities(probs)
    check_choice(model, ("auto", "additive", "genotype"), "model")
    return model == "additive" or (model == "auto" and len(probs.founders) > 2)


def x_classes(model: Model) -> Array:
    """Number the groups whose X chromosomes differ by design: by sex and direction of the cross."""
    design, classes = get_design(model.design), np.zeros(len(model.is_male), int)
    if model.on_x and design.info == "direction":
        classes = model.info[:, 0]
    return np.where(model.is_male & model.on_x & (not design.inbred), 2, classes)


def null_design(design: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Add the X's classes to the covariates, so that their means are not taken for linkage."""
    classes, complete = x_classes(model), design.notna().all(axis=1).to_numpy()
    for kind in np.unique(classes)[:0:-1]:
        name = "male (X)" if kind == 2 else "direction (X)"
        wider = design.assign(**{name: (classes == kind).astype(float)})
        if column_basis(wider.to_numpy()[complete]).shape[1] == wider.shape[1]:
            design = wider
    return design


def covariance_of(
    kinship: Any, ids: pd.Index, chrom: str | None = None, inputs: Inputs | None = None
) -> Array | None:
    """Return twice the kinship, in the order of `ids`; from a dict, that of this chromosome.

    With the `inputs` of a scan, it is that of the weighted traits.
    """
    if kinship is not None and inputs is not None and inputs.is_binary:
        raise InputError(
            "family='binomial' has no mixed model: leave out kinship, or scan the trait as normal."
        )
    if isinstance(kinship, Mapping):
        matrices = {chromosome_name(name): matrix for name, matrix in kinship.items()}
        if chrom not in matrices:
            raise InputError(
                f"kinship has no matrix for chromosome '{chrom}', only for {listing(matrices)}."
            )
        kinship = matrices[chrom]
    if kinship is None:
        return None
    matrix, labels = kinship_matrix(kinship)
    if labels is not None:
        matrix = pd.DataFrame(matrix, text_labels(labels), text_labels(labels), copy=False)
    covariance = 2 * np.asarray(align_square(matrix, ids, "kinship"))
    root = None if inputs is None else inputs.terms.root
    return covariance if root is None else covariance * np.outer(root, root)


def _design(
    ids: pd.Index, covariates: Any, interactive: Any, findings: list[Finding]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the design, which always holds the interacting covariates, and their columns."""
    others = pd.DataFrame(index=ids)
    if covariates is not None:
        others = by_individual(covariates, ids, "covariates", findings)
    design, noticed = build_covariates(others)
    findings += noticed
    if interactive is None:
        return design, []
    modifiers, noticed = build_covariates(by_individual(interactive, ids, "interactive", findings))
    findings += [finding for finding in noticed if finding not in findings]
    names = []
    for name, column in modifiers.iloc[:, 1:].items():
        same = [other for other in design if design[other].equals(column)]
        if not same and name in design:
            raise InputError(f"'{name}' differs between covariates and interactive: rename one.")
        names.append(same[0] if same else name)
        design = design if same else design.join(column)
    if constant := [name for name in names if design[name].nunique() < 2] or not names:
        which = "" if constant is True else f" in {listing(constant)}"
        raise InputError(f"interactive does not vary{which}, so there is no interaction to test.")
    return design, names


def _root_weights(ids: pd.Index, weights: Any, is_binary: bool, findings: list[Finding]) -> Array:
    """An individual whose weight is 0 or missing is left out."""
    table = by_individual(weights, ids, "weights", findings)
    if table.shape[1] != 1:
        raise InputError(f"weights must be one column, not {listing(table.columns)}.")
    values = as_floats(table.iloc[:, 0], "weights", allow_nan=True)
    reject(values < 0, table.iloc[:, 0], "weights", "a weight cannot be negative")
    if not (used := values > 0).any():
        raise InputError("weights are all 0 or missing.")
    if len(lost := ids[~used]):
        message = f"Left out {counted(len(lost), 'individual')} without a weight: {listing(lost)}."
        findings.append(notice("missing_weights", message, "dropped", ids=lost))
    return np.sqrt(np.where(used, values, 0) / (1 if is_binary else values[used].mean()))


def _not_normal(traits: pd.DataFrame, skewness: Array) -> list[Finding]:
    values, findings = traits.to_numpy(), []
    between = (values > np.nanmin(values, axis=0)) & (values < np.nanmax(values, axis=0))
    if len(names := traits.columns[two_valued := ~between.any(axis=0)]):
        message = (
            f"Only two values occur in {listing(names)}, and the normal model can then overstate "
            "the LOD. Code them 0 and 1, and pass family='binomial' (--family binomial)."
        )
        findings.append(notice("binary_trait", message, doubtful=True, traits=names))
    limit = _MOST_SKEWNESS + 2 * np.sqrt(6 / traits.count().to_numpy())
    if len(names := traits.columns[skewed := ~two_valued & (np.abs(skewness) > limit)]):
        message = (
            f"The skewness of {listing(names)} is up to {np.abs(skewness[skewed]).max():.1f}, "
            "which costs power. Pass transform='rank_normal' (--transform rank_normal)."
        )
        findings.append(notice("skewed_trait", message, doubtful=True, traits=names))
    return findings


def _traits(frame: pd.DataFrame, findings: list[Finding]) -> pd.DataFrame:
    """Leave out columns of labels, but refuse a column of numbers with a stray word."""
    frame = typed(frame, {})
    text = [name for name, column in frame.items() if column.dtype.kind not in "biuf"]
    for name in text:
        _refuse_stray_words(frame[name], f"The trait '{name}'")
    if len(text) == frame.shape[1]:
        raise InputError(f"phenotypes has no column of numbers, only {listing(text) or 'ids'}.")
    if text:
        message = f"Left out {listing(text)}: not numbers, so not traits."
        findings.append(notice("not_traits", message, "dropped", columns=text))
    frame = frame.drop(columns=text)
    values = as_floats(frame, "phenotypes", allow_nan=True)
    for at in np.flatnonzero(np.isin(values, MISSING_CODES).any(axis=0)):
        findings += find_missing_codes(values[:, at], frame.columns[at])
    return pd.DataFrame(values, frame.index, frame.columns)


def _refuse_stray_words(column: pd.Series, name: str) -> None:
    cells = column.dropna()
    wrong = parse_numbers(text_labels(cells).tolist())[1]
    if wrong.sum() < len(wrong) / 2:
        reject(wrong, cells, name, "the rest are numbers, so correct it or leave it blank")
