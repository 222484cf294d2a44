"""The base classes of everything that an estimator returns."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import check_choice, check_level
from genestats.core.errors import InputError
from genestats.core.findings import Findings
from genestats.core.plain import to_plain
from genestats.core.plotting import Axes, forest

V = TypeVar("V")


class Interval(NamedTuple):
    """The two ends of an interval."""

    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """A frozen result with its findings.

    Declare a subclass with ``@dataclass(frozen=True, kw_only=True, eq=False, repr=False)``.
    Fields that start with an underscore stay out of its repr and of `to_dict`.

    Attributes
    ----------
    findings
        What this step and the steps before it noticed.
    """

    findings: Findings = field(default_factory=Findings)

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", Findings(self.findings))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain values that JSON can hold."""
        return to_plain(self)

    def __repr__(self) -> str:
        lines = [self._describe()]
        if self.findings:
            lines += ["Findings:", repr(self.findings)]
        return "\n".join(lines)

    def _describe(self) -> str:
        names = [item.name for item in dataclasses.fields(self)]
        shown = [name for name in names if name != "findings" and name[0] != "_"]
        rows = [f"  {name}: {_brief(getattr(self, name))}" for name in shown]
        return "\n".join([type(self).__name__, *rows])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimate(Result, Generic[V]):
    """An estimate with its uncertainty: floats, or Series by term.

    Intervals and p-values are Wald's, from one distribution: Student's t with `df` degrees of
    freedom, or the normal. A subclass with another kind of interval overrides ``_bounds``.

    Attributes
    ----------
    estimate, se
        The point estimate and its standard error.
    pvalue
        Two-sided, against zero, unless the method says otherwise.
    df
        Degrees of freedom of the t distribution; None for the normal.
    method
        The estimator.
    scale
        What the number is, such as "log odds ratio".
    units
        What it is per, such as "per allele".
    effect_allele
        The allele that is counted, where there is one.

    Examples
    --------
    >>> fit = Estimate(estimate=0.5, se=0.2, scale="log rate ratio")
    >>> round(fit.pvalue, 4), round(fit.conf_int(0.95).lower, 3)
    (0.0124, 0.108)
    """

    estimate: V
    se: V
    pvalue: V = field(default=cast(Any, None))
    df: Any = None
    method: str = ""
    scale: str = ""
    units: str = ""
    effect_allele: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pvalue is None:
            object.__setattr__(self, "pvalue", wald_pvalue(self.estimate, self.se, self.df))

    def conf_int(self, level: float = 0.95) -> Any:
        """Return an `Interval`, or for several terms a frame with columns lower and upper."""
        lower, upper = self._bounds(check_level(level))
        if isinstance(self.estimate, pd.Series):
            return pd.DataFrame({"lower": lower, "upper": upper}, index=self.estimate.index)
        return Interval(float(lower), float(upper))

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each term: estimate, se, lower, upper and pvalue."""
        lower, upper = self._bounds(check_level(level))
        index = self.estimate.index if isinstance(self.estimate, pd.Series) else ["estimate"]
        columns = {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}
        return pd.DataFrame({**columns, "pvalue": self.pvalue}, index=index)

    def term(self, name: Any) -> "Estimate[float]":
        """Return one term as an estimate of its own, with the same interval and findings."""
        if not isinstance(self.estimate, pd.Series):
            raise InputError(f"This {type(self).__name__} is a single number: it has no terms.")
        at = self.estimate.index.get_loc(check_choice(name, self.estimate.index, "The term"))
        numbers: Any = {
            part: float(np.broadcast_to(value, len(self.estimate))[at])
            for part in ("estimate", "se", "pvalue", "df")
            if (value := getattr(self, part)) is not None
        }
        labels = ("method", "scale", "units", "effect_allele", "findings")
        return _Term(**numbers, **{k: getattr(self, k) for k in labels}, _whole=self, _position=at)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each term with its 95% interval."""
        return forest(self.to_frame(), ax, label=" ".join(filter(None, [self.scale, self.units])))

    def _bounds(self, level: float) -> tuple[Any, Any]:
        half_width = critical_value(level, self.df) * self.se
        return self.estimate - half_width, self.estimate + half_width

    def _describe(self) -> str:
        allele = self.effect_allele and f"effect allele {self.effect_allele}"
        about = "; ".join(filter(None, [self.method, self.scale, self.units, allele]))
        title = _public_name(self) + (f" ({about})" if about else "")
        return f"{title}\n{self.to_frame().to_string(float_format='{:.4g}'.format, max_rows=20)}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Term(Estimate[float]):
    _whole: Estimate[Any]
    _position: int

    def _bounds(self, level: float) -> tuple[Any, Any]:
        lower, upper = self._whole._bounds(level)
        return np.asarray(lower)[self._position], np.asarray(upper)[self._position]


def critical_value(level: float, df: Any = None) -> Any:
    """Return the two-sided quantile of Student's t, or of the normal when `df` is None."""
    return special.ndtri(0.5 + level / 2) if df is None else special.stdtrit(df, 0.5 + level / 2)


def wald_pvalue(estimate: Any, se: Any, df: Any = None) -> Any:
    """Return the two-sided p-value of ``estimate / se``, with the labels of `estimate`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        lower_tail = -np.abs(np.divide(estimate, se))
    pvalue = 2 * (special.ndtr(lower_tail) if df is None else special.stdtr(df, lower_tail))
    return float(pvalue) if np.ndim(pvalue) == 0 else pvalue


def _public_name(result: Result) -> str:
    return next(cls.__name__ for cls in type(result).__mro__ if cls.__name__[0] != "_")


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if getattr(value, "shape", ()):
        return f"{type(value).__name__} {' x '.join(map(str, value.shape))}"
    if isinstance(value, Result):
        return type(value).__name__
    text = " ".join(repr(value).split())
    return text if len(text) <= 70 else f"{text[:67]}..."
