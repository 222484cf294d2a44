"""The columns that date a sample, in a table of counts or of samples."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from genestats.core.checks import Array, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.io import Role
from genestats.io.roles import name_words
from genestats.selection.data.times import CONVERT, as_generations, to_generations

_LATEST_YEAR = 2100

DATE_ROLES = (
    Role("generation", "number", ["gen", "generations", "time", "timepoint", "t"], required=False),
    Role(
        "age",
        "number",
        ["years_bp", "year_bp", "date_bp", "ybp", "years_ago", "years_bce", "year_bce", "cal_bp"],
        required=False,
        missing=True,
    ),
    Role("year", "number", ["years", "sample_year", "date"], required=False, missing=True),
)


def check_time_column(findings: Iterable[Finding], source: str) -> None:
    """Refuse a column, inferred to hold generations, whose name says that it counts backward."""
    for finding in findings:
        if finding.code == "column_inferred" and finding.evidence["role"] == "generation":
            name = finding.evidence["column"]
            if {"ago", "before", "bp"} & set(name_words(name)):
                raise InputError(
                    f"Time runs the wrong way in {source}: '{name}' counts back from the present. "
                    "Add a column 'generation' with its largest value minus each."
                )
            if {"year", "years"} & set(name_words(name)) and "time" in name_words(name):
                raise InputError(
                    f"{source}: '{name}' holds years, not generations. Name it as the role 'year' "
                    "or 'age', and give years_per_generation."
                )


def generations_of(
    samples: pd.DataFrame, years_per_generation: float | None, source: str
) -> tuple[Array, list[Finding]]:
    """Return each row's generation: from its dates if `years_per_generation` is given."""
    dated = next((name for name in ("age", "year") if name in samples), None)
    if years_per_generation is None and "generation" in samples:
        if dated:
            _check_against_dates(samples["generation"], samples[dated], source)
        return as_generations(samples["generation"], ordered=False), []
    if dated is None:
        role = "generation" if years_per_generation is None else "age"
        raise ColumnError(
            f"{source} has no column for '{role}'. Name it with --column {role}=NAME, or "
            f"columns={{'{role}': 'NAME'}}; the roles for time are "
            f"{listing(role.name for role in DATE_ROLES)}."
        )
    if years_per_generation is None:
        raise InputError(f"{source} gives years, not generations: give years_per_generation too.")
    backward = _counts_back(samples[dated])
    generations = to_generations(
        samples[dated],
        years_per_generation=years_per_generation,
        direction="backward" if backward else "forward",
    )
    message = (
        f"{source}: read the dates as {'years ago' if backward else 'calendar years'}, which make "
        f"{generations.max():,} generations of {years_per_generation:g} years."
    )
    return generations, [notice("dates_converted", message, "converted", backward=backward)]


def _counts_back(dates: pd.Series) -> bool:
    return bool(dates.name == "age" or dates.max() > _LATEST_YEAR)


def _check_against_dates(generations: pd.Series, dates: pd.Series, source: str) -> None:
    known = dates.notna()
    generations, years = generations[known], dates[known]
    if generations.nunique() < 2 or years.nunique() < 2:
        return
    if (generations == years).all() and years.abs().max() > 500:
        raise InputError(f"{source} has the same years as generations and as dates: {CONVERT}.")
    if dates.name == "year" and years.min() >= 0 and years.max() > _LATEST_YEAR:
        return  # years BP, or a count from the first sample: they could run either way
    if np.corrcoef(generations, -years if dates.name == "age" else years)[0, 1] < -0.5:
        raise InputError(
            f"Time runs the wrong way in {source}: by their dates, the samples of higher "
            "generations are older. Generations count forward: give the largest minus each."
        )
