"""Donor-level inputs, matched by id."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_series, indexed_by_ids, text_labels
from genestats.core.checks import counted, listing, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice, quietly
from genestats.genetics.genotypes.data import as_dosages
from genestats.stats.covariates import build_covariates
from genestats.stats.design import orthonormalise

_DONORS_PER_POOL = 2


def donor_dosage(genotype: Any, donors: pd.Index) -> pd.Series:
    """Return the dosage of each of these donors."""
    dosage = _by_donor(genotype, donors, "genotype")
    values = as_dosages(align_series(dosage, donors, "genotype"), "genotype")
    if np.isnan(values).any():
        raise InputError(
            f"The donors {listing(donors[np.isnan(values)].unique())} have cells but no genotype. "
            "Correct their ids, or leave their cells out."
        )
    return pd.Series(values, donors)


def donor_design(covariates: Any, donors: pd.Index) -> tuple[pd.DataFrame, list[Finding]]:
    """Return an intercept and the covariates of these donors, with text as indicator columns."""
    if covariates is None or not pd.DataFrame(covariates).shape[1]:
        return build_covariates(pd.DataFrame(index=donors))
    chosen = pd.DataFrame(_by_donor(covariates, donors, "covariates")).rename(columns=str)
    design, findings = build_covariates(chosen, naming="{name}_{level}")
    rule = "fill it in, or leave that donor or covariate out"
    reject(chosen.isna(), chosen, "covariates", rule)
    reject(design.isna(), design, "covariates", rule)
    return design, findings


def with_pools(design: pd.DataFrame, pools: pd.DataFrame, findings: list[Finding]) -> pd.DataFrame:
    """Add the pools that the design does not explain already, unless they hold too few donors."""
    shares = pools.add_prefix("pool_").set_axis(design.index).iloc[:, 1:]
    both = pd.concat([design, shares], axis=1)
    with quietly():
        kept = orthonormalise(both.to_numpy(), both.columns)[0]
    if not len(added := kept[kept >= design.shape[1]]):
        return design
    if len(added) + 1 > design.index.nunique() / _DONORS_PER_POOL:
        message = (
            f"Did not adjust for the {pools.shape[1]:,} pools, which hold under {_DONORS_PER_POOL} "
            "donors each."
        )
        findings.append(notice("pools_too_small", message, n=pools.shape[1]))
        return design
    message = f"Adjusted for {counted(len(added) + 1, 'pool')}."
    findings.append(notice("pools_adjusted", message, "adjusted", n=len(added) + 1))
    return pd.concat([design, both.iloc[:, added]], axis=1)


def _by_donor(values: Any, donors: pd.Index, name: str) -> Any:
    """Match by id. The order of the donors is ours, not the user's, so position cannot serve."""
    if isinstance(values, pd.DataFrame):
        values = indexed_by_ids(values, donors)
    if not isinstance(values, pd.Series | pd.DataFrame):
        raise InputError(f"{name} must be a Series or a table indexed by donor id.")
    return align(values.set_axis(text_labels(values.index)), donors, name)
