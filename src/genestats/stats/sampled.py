"""An estimate whose uncertainty is held as draws."""

from dataclasses import field

import numpy as np

from genestats.core.checks import Array
from genestats.core.intervals import Percentile
from genestats.core.results import Estimate


class SampledEstimate(Estimate[float]):
    """An estimate with posterior or bootstrap draws, and no p-value.

    Intervals are the draws' central quantiles, widened where needed to hold the estimate, as at
    a boundary. Without draws, `se` and the intervals are NaN.
    """

    se: float = field(init=False, default=np.nan)
    pvalue: float = np.nan
    _draws: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "_interval", Percentile(self._draws))
        if self._draws is not None:
            object.__setattr__(self, "se", float(np.std(self._draws)))

    @property
    def draws(self) -> Array | None:
        """The draws, for carrying the uncertainty into a further calculation."""
        return self._draws
