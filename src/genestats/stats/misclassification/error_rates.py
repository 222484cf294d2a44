"""The sensitivity and false-positive rate of a test with several classes, from its controls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import as_counts, as_fractions, check_level, listing
from genestats.core.errors import InputError
from genestats.core.plotting import Axes, forest
from genestats.core.results import Result
from genestats.stats.binomial import binomial_interval

NEGATIVE = "none"
_KNOWN = 1e14  # a rate known exactly is held as a count among this many controls


def rate_and_size(value: Any, name: str) -> tuple[float, int | None]:
    """Return a rate and its number of trials from ``(successes, n)``; a bare rate has None."""
    if not isinstance(value, tuple | list):
        return float(as_fractions(value, name, ndim=0)), None
    counts = as_counts(value, name, ndim=1)
    if len(counts) != 2 or counts[0] > counts[1] or counts[1] == 0:
        raise InputError(
            f"{name} has the counts {value}: give (successes, n), with n at least 1 and no "
            "smaller than the successes."
        )
    return float(counts[0] / counts[1]), int(counts[1])


def stratum_label(key: Any) -> str:
    """Write the key of a stratum or cell."""
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


class ErrorRates(Result):
    """How a test did on controls of known class, stratum by stratum.

    Attributes
    ----------
    detected, positive_controls
        Strata by classes: the controls of each class that were called so, and all of them.
    false_calls
        Strata by classes: the negative controls that were called as each class.
    negative_controls
        Their number, by stratum. The names of this index are the columns that define a stratum.
    """

    detected: pd.DataFrame
    positive_controls: pd.DataFrame
    false_calls: pd.DataFrame
    negative_controls: pd.Series

    @classmethod
    def from_rates(
        cls, sensitivity: Mapping[str, Any], false_positive_rate: Mapping[str, Any] | None = None
    ) -> "ErrorRates":
        """Describe one stratum. Each rate is a known probability, or counts ``(calls, controls)``.

        A class absent from `false_positive_rate` had no false calls.

        >>> rates = ErrorRates.from_rates({"snv": (118, 130), "del": 0.5}, {"del": (9, 180)})
        >>> rates.false_positive_rate
             snv   del
        all  0.0  0.05
        """
        false_positive_rate = {} if false_positive_rate is None else false_positive_rate
        if stray := [name for name in false_positive_rate.keys() if name not in sensitivity]:  # noqa: SIM118
            raise InputError(f"The class {listing(stray)} has false positives but no sensitivity.")
        if not len(sensitivity) or NEGATIVE in sensitivity:
            raise InputError(f"sensitivity needs a class or more, none of them named '{NEGATIVE}'.")
        true = {k: rate_and_size(v, f"sensitivity of '{k}'") for k, v in sensitivity.items()}
        false = {
            k: rate_and_size(v, f"false rate of '{k}'") for k, v in false_positive_rate.items()
        }
        sizes = {n or _KNOWN for _, n in false.values()} or {_KNOWN}
        if len(sizes) > 1:
            raise InputError("False-positive rates must all be known, or share their controls.")
        negatives = sizes.pop()
        controls = pd.DataFrame({k: n or _KNOWN for k, (_, n) in true.items()}, index=["all"])
        calls = {k: round(false.get(k, (0, 0))[0] * negatives) for k in true}
        return cls(
            detected=(controls * [rate for rate, _ in true.values()]).round(),
            positive_controls=controls,
            false_calls=pd.DataFrame(calls, index=["all"]),
            negative_controls=pd.Series([negatives], index=["all"]),
        )

    @property
    def sensitivity(self) -> pd.DataFrame:
        """Strata by classes."""
        return self.detected / self.positive_controls

    @property
    def false_positive_rate(self) -> pd.DataFrame:
        """Strata by classes."""
        return self.false_calls.div(self.negative_controls, axis=0)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per stratum, class and rate: calls, n, estimate and Wilson's limits."""
        level, rows = check_level(level), []
        for at, stratum in enumerate(self.detected.index):
            for column, name in enumerate(self.detected.columns):
                true = self.detected.iat[at, column], self.positive_controls.iat[at, column]
                false = self.false_calls.iat[at, column], self.negative_controls.iat[at]
                for rate, (calls, n) in (("sensitivity", true), ("false_positive_rate", false)):
                    known = [calls / n, *binomial_interval(calls, n, level)] if n else [np.nan] * 3
                    rows.append([stratum_label(stratum), name, rate, calls, n, *known])
        names = ["stratum", "class", "rate", "calls", "n", "estimate", "lower", "upper"]
        return pd.DataFrame(rows, columns=names).set_index(names[:3])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each sensitivity, and each false-positive rate above zero, with its interval."""
        table = self.to_frame()
        sensitivity = table.index.get_level_values("rate") == "sensitivity"
        table = pd.concat([table[sensitivity], table[~sensitivity & (table["calls"] > 0)]])
        table.index = [
            f"{stratum}: {'' if rate == 'sensitivity' else 'false '}{name}"
            for stratum, name, rate in table.index
        ]
        return forest(table, ax, label="share of controls called", null=None)

    def _describe(self) -> str:
        return f"ErrorRates\n{self.to_frame().to_string(float_format='{:.3g}'.format, max_rows=30)}"
