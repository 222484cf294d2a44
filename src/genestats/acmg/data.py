"""Evidence codes, and their parsing as curators write them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_choice
from genestats.core.errors import InputError

STRENGTHS = ("very_strong", "strong", "moderate", "supporting")
POINTS = {"supporting": 1, "moderate": 2, "strong": 4, "very_strong": 8, "stand_alone": 8}

_GROUPS = {
    "PVS": (1, "very_strong"),
    "PS": (4, "strong"),
    "PM": (6, "moderate"),
    "PP": (5, "supporting"),
    "BA": (1, "stand_alone"),
    "BS": (4, "strong"),
    "BP": (7, "supporting"),
}
DEFAULT_STRENGTH = {
    f"{prefix}{number}": strength
    for prefix, (count, strength) in _GROUPS.items()
    for number in range(1, count + 1)
}
_SPELLINGS = {
    "supporting": ("supporting", "supportive", "support", "supp", "sup", "p"),
    "moderate": ("moderate", "mod", "m"),
    "strong": ("strong", "str", "st"),
    "very_strong": ("verystrong", "vstrong", "vstr", "vs"),
    "stand_alone": ("standalone", "sa"),
}
_STRENGTH_OF = {word: strength for strength, words in _SPELLINGS.items() for word in words}
_CRITERION = re.compile(r"(?<![A-Z0-9])(PVS|PS|PM|PP|BA|BS|BP)[ _-]?([0-9]+)", re.IGNORECASE)
_FILLER = re.compile(r"\band\b|\(\s*RNA\s*\)", re.IGNORECASE)
_NO_CODES = ("", "na", "nan", "none")


@dataclass(frozen=True)
class Code:
    """One of the 28 criteria of Richards et al. (2015), applied at some strength.

    Attributes
    ----------
    criterion
        Such as "PM3".
    strength
        "supporting", "moderate", "strong", "very_strong" or, for benign evidence, "stand_alone".

    Examples
    --------
    >>> code = Code("BS1", "supporting")
    >>> str(code), code.side, code.points
    ('BS1_Supporting', 'benign', -1)
    """

    criterion: str
    strength: str

    def __post_init__(self) -> None:
        check_choice(self.criterion, DEFAULT_STRENGTH, "criterion")
        check_choice(self.strength, POINTS, "strength")
        if self.strength == "stand_alone" and self.side == "pathogenic":
            raise InputError(
                f"{self.criterion} cannot stand alone: only benign evidence does. "
                "The greatest pathogenic strength is Very Strong."
            )

    @property
    def side(self) -> str:
        """Either "pathogenic" or "benign". A change of strength never changes it."""
        return "pathogenic" if self.criterion[0] == "P" else "benign"

    @property
    def points(self) -> int:
        """Its points on the scale of Tavtigian et al. (2020); benign ones are negative."""
        return POINTS[self.strength] * (1 if self.criterion[0] == "P" else -1)

    def __str__(self) -> str:
        if self.strength == DEFAULT_STRENGTH[self.criterion]:
            return self.criterion
        return f"{self.criterion}_{self.strength.title().replace('_', '')}"


@public
def parse_codes(codes: Any) -> tuple[Code, ...]:
    """Parse the codes that one variant meets, from a string or a list of strings.

    Case and separators do not matter, between codes or before a strength. Strengths may be
    shortened (``Sup`` or ``P``, ``Mod`` or ``M``, ``Str``, ``VS``, ``SA``), but a bare ``S`` is
    refused, because it may mean either strong or supporting. An unknown code is an error, and so
    is a criterion that is given twice. A missing value means no codes.

    Returns
    -------
    tuple of Code
        The codes, each with its criterion and strength.

    References
    ----------
    Richards et al. (2015). Genetics in Medicine 17, 405.

    Examples
    --------
    >>> [str(code) for code in parse_codes("pvs1; PM3_Very Strong  PM2 (supporting)")]
    ['PVS1', 'PM3_VeryStrong', 'PM2_Supporting']
    """
    parsed = split_codes(codes)
    seen: dict[str, Code] = {}
    for code in parsed:
        if code.criterion in seen:
            raise InputError(
                f"{code.criterion} is repeated ({seen[code.criterion]} and {code}): a criterion "
                "counts once, so keep the one strength that its evidence reaches together."
            )
        seen[code.criterion] = code
    return parsed


def split_codes(codes: Any) -> tuple[Code, ...]:
    """Parse codes, allowing repeats."""
    if isinstance(codes, str):
        return _split_text(codes)
    if isinstance(codes, Code):
        return (codes,)
    if isinstance(codes, Iterable) and not isinstance(codes, bytes | Mapping | pd.DataFrame):
        items = sorted(codes, key=str) if isinstance(codes, set | frozenset) else codes
        return tuple(code for item in items for code in split_codes(item))
    if pd.isna(codes) is True:
        return ()
    raise InputError(
        f"Evidence codes are text such as 'PM2_Supporting', not {type(codes).__name__}: "
        "pass a string or a list of the codes that are met."
    )


@lru_cache(maxsize=1 << 14)
def _split_text(text: str) -> tuple[Code, ...]:
    lead, *parts = _CRITERION.split(_FILLER.sub(",", unicodedata.normalize("NFKC", text)))
    if _letters(lead) not in (("",) if parts else _NO_CODES):
        raise _unknown_code(lead)
    return tuple(map(_code, parts[0::3], parts[1::3], parts[2::3]))


@lru_cache(maxsize=1 << 12)
def _code(prefix: str, number: str, rest: str) -> Code:
    criterion, suffix = prefix.upper() + number, _letters(rest)
    if criterion not in DEFAULT_STRENGTH:
        raise _unknown_code(prefix + number)
    if not suffix or suffix in _STRENGTH_OF:
        return Code(criterion, _STRENGTH_OF.get(suffix, DEFAULT_STRENGTH[criterion]))
    own, *others = re.split(r"[,;|+\n]|\s(?=\S*[0-9])", rest)
    if others and _letters(own) in ("", *_STRENGTH_OF):
        raise _unknown_code(next(filter(_letters, others)))
    raise InputError(
        f"Unknown strength in '{prefix}{number}{own.rstrip()}': "
        "write Supporting, Moderate, Strong, Very Strong or Stand Alone."
    )


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def _unknown_code(text: str) -> InputError:
    return InputError(
        f"Unknown evidence code '{text.strip(' ,;')}': the criteria are PVS1, PS1-4, PM1-6, PP1-5, "
        "BA1, BS1-4 and BP1-7."
    )
