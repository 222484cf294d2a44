"""Penetrance and phenocopies that grow with age."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_floats, as_fractions, listing
from genestats.core.errors import InputError

Curves = dict[str | None, tuple[Array, Array]]
"""Ages and the cumulative risk at each, by sex, or under None for everyone."""


def is_curve(value: Any) -> bool:
    """Say whether a risk is given by age."""
    return isinstance(value, Mapping | pd.Series | pd.DataFrame)


def as_curves(value: Any, name: str) -> Curves:
    """Check ``{age: cumulative risk}``, or a table by age with the columns male and female."""
    table = value if isinstance(value, pd.DataFrame) else pd.Series(value).to_frame("all")
    if set(table) not in ({"all"}, {"male", "female"}):
        raise InputError(f"{name} by sex needs age as its index, and the columns male and female.")
    ages = as_floats(table.index.to_series(), f"The ages of {name}")
    curves: Curves = {}
    for sex in table:
        risks = as_fractions(table[sex], name)[np.argsort(ages)]
        if not len(ages) or (np.diff(risks) < 0).any() or ages.min() < 0:
            raise InputError(f"{name} must be the cumulative risk by age, which cannot fall.")
        birth = [0.0] * bool(ages.min() > 0)
        curves[None if sex == "all" else sex] = np.r_[birth, np.sort(ages)], np.r_[birth, risks]
    return curves


class Onset:
    """Each person's chance of onset at their age, or of none by then.

    Without curves of its own, the genotype multiplies the phenocopies' hazard, by as much as
    brings the highest of their risks to the penetrance.
    """

    def __init__(
        self, people: pd.DataFrame, penetrance: Curves | None, phenocopies: Curves | None
    ) -> None:
        seen = people["phenotype"].notna()
        written = people.get("age", pd.Series(None, people.index)).where(seen)
        self._ages = as_floats(written, "age", allow_nan=True)
        if len(lacking := people.index[seen & np.isnan(self._ages)]):
            raise InputError(
                f"Risk by age needs the age of {listing(lacking)}: at onset if affected, or else "
                "when last seen. Give the pedigree a column 'age'."
            )
        by_sex = any(curves and None not in curves for curves in (penetrance, phenocopies))
        if by_sex and len(lacking := people.index[seen & people["sex"].isna()]):
            raise InputError(f"Risk by sex needs the sex of {listing(lacking)}.")
        self._sexes, self._penetrance = people["sex"].tolist(), penetrance
        self._phenocopies = phenocopies

    def chances(
        self, person: int, affected: bool, penetrance: Array, phenocopy_rate: Array
    ) -> tuple[Array, Array]:
        """Return the chance with the genotype and without it, by draw."""
        if self._phenocopies is None:  # they have the carriers' ages of onset
            assert self._penetrance is not None
            own = self._risks(self._penetrance, person)
            other = phenocopy_rate * own / max(_highest(self._penetrance), 1e-300)
        elif self._penetrance is None:
            other = self._risks(self._phenocopies, person)
            with np.errstate(divide="ignore"):
                ratio = np.log1p(-penetrance) / np.log1p(-_highest(self._phenocopies))
            own = 1 - (1 - other) ** ratio
        else:
            own, other = (self._risks(c, person) for c in (self._penetrance, self._phenocopies))
        if affected:
            return own[..., 2:] - own[..., 1:2], other[..., 2:] - other[..., 1:2]
        return 1 - own[..., :1], 1 - other[..., :1]

    def _risks(self, curves: Curves, person: int) -> Array:
        """Return the risk by the person's age, and at both ends of the year around it."""
        ages, risks = curves.get(None) or curves[self._sexes[person]]
        age = self._ages[person]
        end = min(age + 0.5, ages[-1])
        return np.interp([age, end - 1, end], ages, risks, left=0)


def _highest(curves: Curves) -> float:
    return max(float(risks[-1]) for _, risks in curves.values())
