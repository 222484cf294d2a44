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
from genestats.stats.covariates import MISSING_CODES, build_covariates, find_missing_codes
from genestats.stats.design import orthonormalise
from genestats.stats.linear import column_basis
from genestats.stats.mixed.linear import kinship_matrix

_MIN_DF = 2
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
class Inputs:
    """The data of a scan. `design` has the intercept, and NaN where a covariate is missing."""

    traits: pd.DataFrame
    design: pd.DataFrame
    groups: list[Group]
    n: pd.Series
    status: pd.Series
    findings: Findings


def prepare(ids: pd.Index, phenotypes: Any, covariates: Any, extra_terms: int = 0) -> Inputs:
    """Join and check traits and covariates. Each trait keeps the individuals that have it."""
    findings: list[Finding] = []
    traits = _traits(by_individual(phenotypes, ids, "phenotypes", findings), findings)
    others = pd.DataFrame(index=ids)
    if covariates is not None:
        others = by_individual(covariates, ids, "covariates", findings)
    design, noticed = build_covariates(others)
    findings += noticed
    values, matrix = traits.to_numpy(), design.to_numpy()
    complete = ~np.isnan(matrix).any(axis=1)
    if len(lost := ids[~complete & ~np.isnan(values).all(axis=1)]):
        message = f"Left out {counted(len(lost), 'individual')} without every covariate: "
        findings.append(
            notice("missing_covariates", f"{message}{listing(lost)}.", "dropped", ids=lost)
        )
    if complete.sum() > design.shape[1]:
        kept, _, collinear = orthonormalise(matrix[complete], design.columns)
        design, matrix, findings = design.iloc[:, kept], matrix[:, kept], [*findings, *collinear]
    known = ~np.isnan(values) & complete[:, None]
    pattern = pd.factorize(np.array([column.tobytes() for column in known.T], object))[0]
    status, groups = np.full(len(pattern), "too_few", object), []
    for number in range(pattern.max() + 1):
        which = np.flatnonzero(pattern == number)
        rows = np.flatnonzero(known[:, which[0]])
        if len(rows) >= design.shape[1] + extra_terms + _MIN_DF:
            y, basis = values[np.ix_(rows, which)], column_basis(matrix[rows])
            left = np.linalg.norm(y - basis @ (basis.T @ y), axis=0)
            varies = left > 1e-12 * np.linalg.norm(y, axis=0)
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
    return Inputs(
        traits,
        design,
        groups,
        pd.Series(known.sum(axis=0), traits.columns, name="n"),
        pd.Series(status, traits.columns, name="status"),
        Findings(findings),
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


def null_design(design: pd.DataFrame, model: Model) -> Array:
    """Add the X's classes to the covariates, so that their means are not taken for linkage."""
    classes, matrix = x_classes(model), design.to_numpy()
    complete = ~np.isnan(matrix).any(axis=1)
    for kind in np.unique(classes)[:0:-1]:
        wider = np.column_stack([matrix, classes == kind])
        if column_basis(wider[complete]).shape[1] == wider.shape[1]:
            matrix = wider
    return matrix


def covariance_of(kinship: Any, ids: pd.Index, chrom: str | None = None) -> Array | None:
    """Return twice the kinship, in the order of `ids`; from a dict, that of this chromosome."""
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
    return 2 * np.asarray(align_square(matrix, ids, "kinship"))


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
