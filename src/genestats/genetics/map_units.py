"""The unit of positions along a chromosome: from a column's name, checked against its values."""

import re
from typing import Any

import numpy as np

from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.io.roles import name_words

CM_PER_UNIT = {"morgan": 100.0, "cm": 1.0}
_MAX_MORGANS = 20
_MAX_CM = 10_000
_NAMES = {"bp": "base pairs", "cm": "centimorgans", "morgan": "Morgans"}


def named_unit(name: str) -> str | None:
    """Return "bp", "cm" or "morgan" if a column's name says so, or "other" for another unit.

    >>> [named_unit(n) for n in ("Map(cM)", "end_morgans", "Rate(cM/Mb)", "spos_bp", "x", "C M")]
    ['cm', 'morgan', 'other', 'bp', None, 'cm']
    """
    parts = set(name_words(re.sub(r"cM|(?i:\bc m\b)", "_cm_", name)))
    if parts & {"rate", "mb", "mbp", "kb"}:
        return "other"
    if parts & {"cm", "centimorgan", "centimorgans"}:
        return "cm"
    if parts & {"m", "morgan", "morgans"}:
        return "morgan"
    return "bp" if parts & {"bp", "physical", "basepair", "basepairs"} else None


def find_unit(values: Any, name: str, source: str, unit: str | None) -> tuple[str, list[Finding]]:
    """Return the unit that was given, or named, or that the size of the values implies."""
    check_choice(unit, (None, *_NAMES), "unit")
    largest = float(np.asarray(values).max(initial=0))
    implied = "bp" if largest > _MAX_CM else "cm" if largest > _MAX_MORGANS else "morgan"
    unit = unit or named_unit(name)
    if unit is None:
        message = f"{source}: read '{name}' as {_NAMES[implied]}, since it reaches {largest:g}."
        return implied, [notice("unit_inferred", message, "inferred", column=name, unit=implied)]
    if unit == "other":
        raise InputError(f"{source}: give '{name}' in base pairs, centimorgans or Morgans.")
    if unit != implied and (unit == "morgan" or implied == "bp"):
        raise InputError(
            f"{source}: '{name}' is labelled {_NAMES[unit]} but reaches {largest:g}, longer than "
            f"any chromosome. These look like {_NAMES[implied]}: rename the column, or pass "
            f"unit='{implied}'."
        )
    if unit == "cm" and 0 < largest < _MAX_MORGANS / 2:
        message = f"{source}: '{name}' is read as centimorgans but only reaches {largest:g}."
        return unit, [notice("unit_doubtful", f"{message} Is it in Morgans?", doubtful=True)]
    return unit, []
