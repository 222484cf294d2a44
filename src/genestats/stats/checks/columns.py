"""What a column is, by its name and its content."""

import re
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


TECHNICAL = _words("batch|plate|site|cent(?:re|er)|clinic|lot|run|lane|wave|period|operator")
REPLICATE = _words("rep|replicate|library")
CONDITION = _words("condition|group|treatment")
FEATURE = _words("gene|protein|target|analyte|assay_?id")
DEPTH = _words("depth|coverage|total|totals|umis?|library_?size")
FRACTION = _words("frac|fraction|vaf|maf|purity|posterior|p|pval|pvalue|confidence|probability")
LABEL = _words("allele|a1|a2|ref|alt|base|strand|rep|replicate|condition")
AGE = _words("age")
PLACE = _words("pos|position|coord|start|end|bin|bin\\d|dist|distance|chr|chrom|id|generation|year")


def named(frame: pd.DataFrame, pattern: re.Pattern[str]) -> list[str]:
    """Return the columns whose name has one of these words."""
    return [name for name in frame.columns if pattern.search(str(name))]


def groups_of(frame: pd.DataFrame, pattern: re.Pattern[str] = TECHNICAL) -> list[str]:
    """Return the columns of that name that put the rows into a few groups."""
    return [
        name
        for name in named(frame, pattern)
        if 1 < frame[name].nunique() <= min(len(frame) / 3, 200)
        and (frame[name].dtype.kind not in "f" or (frame[name].dropna() % 1 == 0).all())
    ]


def measurements(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the numbers that are neither places nor labels of groups."""
    numbers = frame.select_dtypes(["number", "bool"])
    labels = {*named(numbers, PLACE), *groups_of(numbers), *groups_of(numbers, REPLICATE)}
    return numbers[[name for name in numbers if name not in labels]].astype(float)


def centre_and_spread(values: Array) -> tuple[Any, Any]:
    """Return the median, and the standard deviation that the median absolute deviation implies."""
    centre = np.median(values, axis=0)
    return centre, 1.4826 * np.median(np.abs(values - centre), axis=0)
