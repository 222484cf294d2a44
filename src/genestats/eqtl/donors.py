"""Donor-level inputs, matched by id."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import check_unique, listing, reject
from genestats.core.errors import InputError
from genestats.genetics.genotypes import as_dosages


def donor_dosage(genotype: Any, donors: pd.Index) -> pd.Series:
    """Return the dosage of each of these donors."""
    if not isinstance(genotype, pd.Series):
        raise InputError("genotype must be a Series indexed by donor id.")
    dosage = pd.Series(as_dosages(genotype, "genotype"), _ids(genotype, "genotype")).reindex(donors)
    if dosage.isna().any():
        raise InputError(
            f"The donors {listing(donors[dosage.isna()].unique())} have cells but no genotype. "
            "Correct their ids, or leave their cells out."
        )
    return dosage


def donor_design(covariates: pd.DataFrame | pd.Series | None, donors: pd.Index) -> pd.DataFrame:
    """Return an intercept and the covariates of these donors, with text as indicator columns."""
    design = pd.DataFrame({"Intercept": np.ones(len(donors))}, donors)
    if covariates is None or not pd.DataFrame(covariates).shape[1]:
        return design
    covariates = pd.DataFrame(covariates).set_axis(_ids(covariates, "covariates"))
    if len(absent := donors.difference(covariates.index)):
        raise InputError(f"The donors {listing(absent)} have no covariates: add or correct them.")
    chosen = covariates.loc[donors]
    reject(chosen.isna(), chosen, "covariates", "fill it in, or leave that donor or covariate out")
    coded = pd.get_dummies(chosen, drop_first=True).astype(float)
    return design.assign(**{str(name): column.to_numpy() for name, column in coded.items()})


def _ids(values: Any, name: str) -> pd.Index:
    return check_unique(values.index.astype(str), f"The donors of {name}")
