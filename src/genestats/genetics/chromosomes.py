"""Chromosome names, however a file spells them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.io.roles import Role, name_key

_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}


CHROM = Role(
    "chrom",
    "text",
    [
        "chr",
        "chromosome",
        "chr_name",
        "chm",
        "contig",
        "seqname",
        "seqnames",
        "linkage_group",
        "lg",
    ],
)
"""The column of chromosomes, in any table."""


def is_chromosome_column(name: object) -> bool:
    """Say whether a column's name is one of those of `CHROM`."""
    return name_key(name) in map(name_key, (CHROM.name, *CHROM.synonyms))


def chromosome_name(name: object, *, human: bool = False) -> str:
    """Return the name without a "chr" prefix. PLINK's 23 to 26 are X, Y, XY and MT if `human`.

    Returns
    -------
    str
        The name, such as "1", "X" or "MT".

    Examples
    --------
    >>> chromosome_name("chr01"), chromosome_name("chrM"), chromosome_name(23, human=True)
    ('1', 'MT', 'X')
    """
    text = re.sub(r"^chr(om(osome)?)?[_ ]?(?=.)", "", str(name).strip(), flags=re.IGNORECASE)
    if number := re.fullmatch(r"0*(\d+)(\.0)?", text):
        return _HUMAN_CODES.get(number[1], number[1]) if human else number[1]
    upper = text.upper()
    return "MT" if upper == "M" else upper if upper in ("X", "Y", "XY", "MT", "Z", "W") else text


def chromosome_names(names: Iterable[Any], *, human: bool = False) -> Array:
    """Apply `chromosome_name` to each name; a missing one stays missing."""
    codes, distinct = pd.factorize(pd.Series(names, dtype=object))
    return np.array([*(chromosome_name(n, human=human) for n in distinct), None], object)[codes]


def chromosome_order(name: object) -> tuple[int, int, str]:
    """Return a sort key that puts numbered chromosomes first, in order.

    >>> sorted(["chrX", "chr10", "chr2"], key=chromosome_order)
    ['chr2', 'chr10', 'chrX']
    """
    text = chromosome_name(name)
    return (0, int(text), "") if text.isdecimal() else (1 + (text == "MT"), 0, text)
