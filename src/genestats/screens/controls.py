"""Telling control guides from those that aim at a gene."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from genestats.core.arguments import public

_WORD = (
    r"non?.?target(ing|ed)?|no.?(target|site|gene)|neg(ative)?.?(control|ctrl|ctl)|controls?"
    r"|scrambled?|safe(.?(harbou?r|targeting))?|intergenic|olfactory.?control"
)
_WHOLE = r"ntc?|ntg|neg(ative)?|none|lacz|e?gfp|luc(iferase)?|luciferase\d|renilla|aavs1|chr10rand"
_CONTROL = re.compile(
    rf"(?<![a-z])(sg|g)?({_WORD})(?![a-z])|non?.?targeting"
    rf"|^(sg)?({_WHOLE})([-_ .]\w*)?$|^(sg)?(ntc|ctrl[-_ .]?)\d+$",
    re.IGNORECASE,
)
_POSITIVE = re.compile(r"pos(itive)?.?(control|ctrl)|essential", re.IGNORECASE)


@public
def find_controls(labels: Iterable[Any]) -> pd.Series:
    """Say which gene labels mark negative controls, such as "NTC", "non-targeting" or "LacZ".

    Positive controls are not among them. Neither is a bare "CTRL", which is a human gene.

    Returns
    -------
    Series
        True for each label that marks a control.

    Examples
    --------
    >>> find_controls(["TP53", "Non-Targeting_007", "LacZ", "NT5E", "CTRL"]).tolist()
    [False, True, True, False, False]
    """
    series: pd.Series = (
        labels if isinstance(labels, pd.Series) else pd.Series(list(labels), dtype=object)
    )
    found = [
        label
        for label in series.dropna().unique()
        if _CONTROL.search(str(label)) and not _POSITIVE.search(str(label))
    ]
    return series.isin(found).rename("is_control")
