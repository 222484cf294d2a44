"""The container for one study's expression and what is known of its samples."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import as_floats, check_unique, counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import notice
from genestats.core.results import Container
from genestats.io.roles import find_column

CONVENTIONS = ("genestats", "genotex")


class Cohort(Container):
    """Expression and sample characteristics. Each preparing step returns a new cohort.

    Attributes
    ----------
    expression
        Samples by probes or genes, with NaN for missing values.
    characteristics
        Samples by characteristics, matched to `expression` by label: numbers or text.
    sample_metadata
        GEO's other sample fields, such as ``title``. They too can be a trait or a condition.
    metadata
        The fields of the whole series, each with its list of values.
    name, platform
        The accessions, where known.

    Examples
    --------
    >>> Cohort(
    ...     expression=pd.DataFrame({"TP53": [7.1, 8.4]}, index=["a", "b"]),
    ...     characteristics=pd.DataFrame({"age": [61, 47]}, index=["b", "a"]),
    ... ).column("Age").tolist()
    [47, 61]
    """

    expression: pd.DataFrame
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)
    sample_metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    metadata: Mapping[str, list[str]] = field(default_factory=dict)
    name: str = "the cohort"
    platform: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in ("expression", "characteristics", "sample_metadata"):
            if not isinstance(frame := getattr(self, part), pd.DataFrame):
                raise InputError(f"{part} must be a DataFrame with a row for each sample.")
            check_unique(frame.index, f"{self.name}: the samples of {part}")
            check_unique(frame.columns, f"{self.name}: the columns of {part}")
        samples, features = self.expression.axes
        values = np.ascontiguousarray(as_floats(self.expression, "expression", allow_nan=True))
        object.__setattr__(self, "expression", pd.DataFrame(values, samples, features, copy=False))
        for part in ("characteristics", "sample_metadata"):
            frame = getattr(self, part)
            if frame.size and len(samples) and not samples.isin(frame.index).any():
                raise InputError(
                    f"{self.name}: no sample of expression ({listing(samples, 2)}) is in {part} "
                    f"({listing(frame.index, 2)}). Both need samples as rows, with the same labels."
                )
            object.__setattr__(self, part, frame.reindex(samples))

    def column(self, name: str) -> pd.Series:
        """Return a characteristic or a sample field, whatever the case and punctuation."""
        for frame in (self.characteristics, self.sample_metadata):
            if (found := find_column(frame, name)) is not None:
                return frame[found]
        raise ColumnError(
            f"No characteristic '{name}' in {self.name}; "
            f"it has {listing(self.characteristics.columns, 30) or 'none'}."
        )

    def to_frame(self) -> pd.DataFrame:
        """Return the characteristics and the expression side by side."""
        return pd.concat([self.characteristics, self.expression], axis=1)

    def _describe(self) -> str:
        n, p = self.expression.shape
        return (
            f"Cohort ({self.name}): {n:,} samples by {p:,} probes or genes\n"
            f"  characteristics: {listing(self.characteristics.columns, 12) or 'none'}"
        )


@public
def define_trait(
    cohort: Cohort, column: str, *, cases: Any, controls: Any = None, name: str = "trait"
) -> Cohort:
    """Add a characteristic that is 1 for cases and 0 for controls.

    `cases` and `controls` are values of `column`, in any case, where ``*`` stands for any text.
    Without `controls` every other value is a control; with them, other samples have no trait.

    Returns
    -------
    Cohort
        The cohort, with the new characteristic.

    Examples
    --------
    >>> status = pd.DataFrame({"status": ["Osteoarthritis", "osteoarthritic joint", "healthy"]})
    >>> cohort = Cohort(expression=pd.DataFrame({"A": [1, 2, 3]}), characteristics=status)
    >>> define_trait(cohort, "status", cases="osteoarth*").column("trait").tolist()
    [1.0, 1.0, 0.0]
    """
    values = check_cohort(cohort).column(column)
    if name in cohort.characteristics:
        raise InputError(f"There is a characteristic '{name}' already: choose another name=.")
    is_case = _matching(values, cases)
    is_control = values.notna() & ~is_case if controls is None else _matching(values, controls)
    if (both := is_case & is_control).any():
        raise InputError(f"{listing(values[both].unique())} is among both cases and controls.")
    if not is_control.any():
        raise InputError(
            f"The trait has one class: every value of '{values.name}' is a case. "
            "Name fewer cases, or use a cohort with controls."
        )
    message = (
        f"From '{values.name}', {counted(is_case.sum(), 'case')} "
        f"({listing(values[is_case].unique())}) and {counted(is_control.sum(), 'control')} "
        f"({listing(values[is_control].unique())})."
    )
    finding = notice(
        "trait_defined", message, "converted", n_cases=is_case.sum(), n_controls=is_control.sum()
    )
    characteristics = cohort.characteristics.copy()
    characteristics[name] = np.select([is_case, is_control], [1.0, 0.0], np.nan)
    return replace(cohort, characteristics=characteristics, findings=cohort.findings + [finding])


def check_cohort(cohort: Any) -> Cohort:
    """Return the argument if it is a Cohort."""
    if not isinstance(cohort, Cohort):
        raise InputError(
            f"Expected a Cohort, not {type(cohort).__name__}: read one, or build it with "
            "Cohort(expression=..., characteristics=...)."
        )
    return cohort


def as_list(items: Any) -> list[Any]:
    """Return None, one item or several as a list."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _matching(values: pd.Series, patterns: Any) -> pd.Series:
    def spelled(value: Any) -> str:
        return " ".join(str(value).casefold().split()).removesuffix(".0")

    levels = values.dropna().unique()
    chosen = []
    for pattern in as_list(patterns) or [""]:
        wanted = ".*".join(map(re.escape, spelled(pattern).split("*")))
        if not (hits := [level for level in levels if re.fullmatch(wanted, spelled(level))]):
            raise InputError(
                f"No sample has '{pattern}' for '{values.name}'; "
                f"the values are {listing(levels, 12)}."
            )
        chosen += hits
    return values.isin(chosen)
