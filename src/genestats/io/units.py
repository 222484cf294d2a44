"""The unit that a column's name states: per cent, kilobases or megabases, or a logarithm."""

import re

from genestats.io.roles import Role, name_words

_BASES = {"kb": 1e3, "kbp": 1e3, "mb": 1e6, "mbp": 1e6}
_LOG10 = re.compile(r"log[ _.]?10|\bl10|mlogp|\blp\b", re.IGNORECASE)


def is_percentage(column: str) -> bool:
    """Say whether a column's name gives it in per cent.

    >>> is_percentage("Frequency (%)"), is_percentage("upper 95% limit")
    (True, False)
    """
    sign = re.search(r"(?<![\d\s])\s*%|^\s*%", column)
    return bool(sign) or not {"percent", "percentage", "pct"}.isdisjoint(name_words(column))


def bases_per_unit(column: str, role: Role) -> float:
    """Return what turns the column into base pairs, for a role that is in base pairs."""
    if not any(name.endswith("_bp") for name in (role.name, *role.synonyms)):
        return 1
    words = name_words(column)
    return 1 if "cm" in words else next((_BASES[word] for word in words if word in _BASES), 1)


def logarithm_in(column: str) -> str | None:
    """Return "log10" if a name says so, "log" for a logarithm of unstated base, or None.

    >>> [logarithm_in(name) for name in ("-log10(P)", "log(p)", "logistic_p", "logrank_p")]
    ['log10', 'log', None, None]
    """
    if _LOG10.search(column):
        return "log10"
    words = name_words(column)
    stated = not {"log", "ln", "logp", "neglog"}.isdisjoint(words) and "rank" not in words
    return "log" if stated else None
