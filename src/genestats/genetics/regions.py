"""Regions such as "22:1000-2000", and the rows that lie in them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.core.errors import InputError
from genestats.genetics.chromosomes import chromosome_name, chromosome_names, human_codes


class Region(NamedTuple):
    """A chromosome and a range on it: 1-based, with both ends included."""

    chrom: str
    start: float
    end: float

    def __str__(self) -> str:
        return self.chrom + (f":{self.start}-{self.end}" if np.isfinite(self.end) else "")

    def is_on(self, names: Iterable[Any], codes: Mapping[str, str] | None = None) -> Array:
        """Mark the names of this chromosome. X is also 23 where the names could be a human's."""
        at, distinct = pd.factorize(pd.Series(chromosome_names(names), dtype=object))
        codes = human_codes(distinct) if codes is None else codes
        wanted = codes.get(self.chrom, self.chrom)
        return np.array([*(codes.get(name, name) == wanted for name in distinct), False])[at]

    def holds(self, variants: pd.DataFrame, codes: Mapping[str, str] | None = None) -> Array:
        """Mark the rows whose ``chrom`` and ``position_bp`` lie in the region."""
        positions = variants["position_bp"].to_numpy(float, na_value=np.nan)
        inside = (positions >= self.start) & (positions <= self.end)
        return inside & self.is_on(variants["chrom"], codes)


def parse_region(region: str) -> Region:
    """Split "chr22:1,000-2,000" into chromosome, start and end.

    >>> tuple(parse_region("chr22:1,000-2,000")), tuple(parse_region("X"))
    (('22', 1000, 2000), ('X', 0, inf))
    """
    match = re.fullmatch(r"([^:]+)(?::(\d+)-(\d+))?", re.sub(r"[,\s]", "", str(region)))
    if not match or (match[2] and int(match[2]) > int(match[3])):
        raise InputError(f"region must look like 'chr22:1000-2000' or '22', not '{region}'.")
    end = int(match[3]) if match[3] else np.inf
    return Region(chromosome_name(match[1]), int(match[2] or 0), end)
