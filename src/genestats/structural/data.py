"""Dosages of tag markers."""

import pandas as pd

from genestats.core.results import Result


class Tags(Result):
    """Dosages of tag markers.

    Attributes
    ----------
    dosage
        Samples by markers, from 0 to 2; NaN where missing.
    """

    dosage: pd.DataFrame
