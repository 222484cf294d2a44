"""Probabilities as laboratories write them, and their posterior draws."""

import hashlib
import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from genestats.core.checks import Array, Seed, check_integer, check_size
from genestats.core.errors import InputError
from genestats.io.numbers import standard_form
from genestats.stats.misclassification.error_rates import rate_and_size
from genestats.stats.sampled import SampledEstimate

MAX_DRAWS = 10_000_000
_RATIO = re.compile(r"(.+?)\s*(out of|of|in|/|:)\s*(.+)", re.IGNORECASE)
_FORMS = "write 0.04, '4%', '1 in 25', or counts as '12 of 300'"


@dataclass(frozen=True)
class Rate:
    """A probability: known, counted among `n`, or with the draws of an earlier result."""

    mean: float
    successes: int = 0
    n: int = 0
    draws: Array | None = None

    @property
    def uncertain(self) -> bool:
        """Whether it has a posterior."""
        return self.n > 0 or self.draws is not None


def as_rate(value: Any, name: str) -> Rate:
    """Read a probability. Counts get Jeffreys' prior, and so a mean that is never 0 or 1.

    >>> [as_rate(value, "prior").mean for value in (0.04, "4%", "1 in 25", "1/25", "1 of 9")]
    [0.04, 0.04, 0.04, 0.04, 0.15]
    """
    if isinstance(value, SampledEstimate):
        return Rate(value.estimate, draws=value.draws)
    given = _from_text(value, name) if isinstance(value, str) else value
    if isinstance(given, tuple):
        n = rate_and_size(given, name)[1] or 0
        return Rate((given[0] + 0.5) / (n + 1), int(given[0]), n)
    if not isinstance(given, Real) or math.isnan(given):
        raise InputError(f"{name} is {value!r}, which is not a probability: {_FORMS}.")
    number = float(given)
    if number > 1 and (not isinstance(value, str) or _number(value.replace("%", "?")) is not None):
        raise InputError(
            f"{name} is {number:g}, but a probability is at most 1. If you mean a percentage, "
            f"write '{number:g}%'; if odds, '1 in {number:g}'."
        )
    if not 0 <= number <= 1:
        raise InputError(f"{name} is {value!r}, outside 0 to 1: {_FORMS}.")
    return Rate(number)


def _from_text(text: str, name: str) -> Any:
    if (ratio := _RATIO.fullmatch(text.strip())) is None:
        return _number(text)
    top, bottom = _number(ratio[1]), _number(ratio[3])
    if top is None or not bottom or "%" in text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", ratio[3]):
        raise InputError(f"{name} is '{text}', whose point may mark thousands: write it without.")
    return (top, bottom) if ratio[2].lower().endswith("of") else top / bottom


def _number(text: str) -> float | None:
    """Read a comma as a thousands separator where it can be one, and otherwise as a decimal."""
    form = standard_form(text, ".") or standard_form(text, ",")
    return None if form in (None, "nan") else float(form or "")


def one_in(probability: float) -> str:
    """Write a probability as "1 in N".

    >>> one_in(0.0039), one_in(2 / 3), one_in(3.8e-6), one_in(0)
    ('1 in 256', '1 in 1.5', '1 in 263,158', '0')
    """
    if not probability > 0:
        return "0" if probability == 0 else "unknown"
    return f"1 in {1 / probability:{',.0f' if probability < 0.1 else '.3g'}}"


class Sampler:
    """Draws rates. The same counts under the same name give the same draws, and others do not.

    So two partners whose risks rest on one study share its uncertainty, and a row of a panel
    does not depend on the other rows.
    """

    def __init__(self, n_draws: int, rng: Seed) -> None:
        self.n_draws = check_integer(n_draws, "n_draws", minimum=2)
        check_size(self.n_draws, MAX_DRAWS, "draws", "fewer give the same interval")
        self._seed = int(np.random.default_rng(rng).integers(2**63))

    def draw(self, rate: Rate, name: str) -> Any:
        """Return the draws of a rate, or its value if it is known."""
        if rate.draws is not None:
            same = len(rate.draws) == self.n_draws
            return rate.draws if same else self._stream(name).choice(rate.draws, self.n_draws)
        if not rate.n:
            return rate.mean
        stream = self._stream(name, rate.successes, rate.n)
        return stream.beta(rate.successes + 0.5, rate.n - rate.successes + 0.5, self.n_draws)

    def shares(self, counts: Array, name: str) -> Array:
        """Return Dirichlet draws, a row for each count. The counts include their prior."""
        return self._stream(name, *counts.tolist()).dirichlet(counts, self.n_draws).T

    def _stream(self, *key: Any) -> np.random.Generator:
        digest = hashlib.blake2b(repr((self._seed, *key)).encode(), digest_size=16).digest()
        return np.random.default_rng(int.from_bytes(digest))
