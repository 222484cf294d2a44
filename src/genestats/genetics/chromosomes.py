"""Chromosome names, however a file spells them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array
from genestats.io.roles import Role, name_key

# How each format numbers the human chromosomes past 22.
PLINK_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
SSF_CODES = {"23": "X", "24": "Y", "25": "MT"}
REGENIE_CODES = {"23": "X"}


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
        return PLINK_CODES.get(number[1], number[1]) if human else number[1]
    upper = text.upper()
    return "MT" if upper == "M" else upper if upper in ("X", "Y", "XY", "MT", "Z", "W") else text


def chromosome_names(
    names: Iterable[Any], *, human: bool = False, codes: Mapping[str, str] | None = None
) -> Array:
    """Apply `chromosome_name` to each name, and then `codes`; a missing one stays missing.

    With `human`, PLINK's codes apply, unless the names show another species.
    """
    at, distinct = pd.factorize(pd.Series(names, dtype=object))
    plain = [chromosome_name(name) for name in distinct]
    codes = human_codes(plain) if human else codes or {}
    return np.array([*(codes.get(name, name) for name in plain), None], object)[at]


def human_codes(names: Iterable[str], codes: Mapping[str, str] = PLINK_CODES) -> Mapping[str, str]:
    """Return a format's codes, or none if these chromosomes cannot be a human's in that format.

    >>> bool(human_codes(["1", "23"])), bool(human_codes(["23", "29"])), human_codes(["23", "X"])
    (True, False, {})
    """
    names = set(names) - {None}  # type: ignore[arg-type]
    beyond = any(n.isdecimal() and int(n) > 22 and n not in codes for n in names)
    both = any(number in names and letter in names for number, letter in codes.items())
    return {} if beyond or both or names & {"Z", "W"} else codes


def chromosome_order(name: object) -> tuple[int, int, str]:
    """Return a sort key that puts numbered chromosomes first, in order.

    >>> sorted(["chrX", "chr10", "chr2"], key=chromosome_order)
    ['chr2', 'chr10', 'chrX']
    """
    text = chromosome_name(name)
    return (0, int(text), "") if text.isdecimal() else (1 + (text == "MT"), 0, text)
