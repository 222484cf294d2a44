"""The base classes of everything that an estimator returns."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, TypeVar, cast, dataclass_transform

import numpy as np
import pandas as pd

from genestats.core.checks import check_choice, check_level
from genestats.core.dtypes import plain_dtypes
from genestats.core.errors import InputError
from genestats.core.findings import Findings
from genestats.core.intervals import Interval, IntervalRule, Limits, Wald, wald_pvalue
from genestats.core.plain import to_plain
from genestats.core.plotting import Axes, forest

V = TypeVar("V")
_WALD = Wald()


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class _Frozen:
    """Makes each of the library's subclasses a frozen dataclass with keyword arguments."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A user's subclass carries its own decorator, and a class cannot be frozen twice.
        if cls.__module__.startswith("genestats."):
            dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


class Result(_Frozen):
    """A frozen result with its findings.

    Declare your own subclass with ``@dataclass(frozen=True, kw_only=True, eq=False, repr=False)``.
    Fields that start with an underscore stay out of its repr, `to_frame` and `to_dict`.

    Attributes
    ----------
    findings
        What this step and the steps before it noticed.
    """

    findings: Findings = field(default_factory=Findings)

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", Findings(self.findings))

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the first table among the fields, or else a row of the single values."""
        values = self._public_fields()
        tables = [value for value in values.values() if isinstance(value, pd.DataFrame)]
        return tables[0].copy() if tables else pd.DataFrame([values])

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, and any 95% limits, as plain values that JSON can hold."""
        values = {"findings": self.findings, **self._public_fields(), **self._derived()}
        return to_plain(values)

    def __repr__(self) -> str:
        lines = [self._describe()]
        if self.findings:
            lines += ["Findings:", self.findings.summary()]
        return "\n".join(lines)

    def _public_fields(self) -> dict[str, Any]:
        names = [item.name for item in dataclasses.fields(self)]
        return {
            name: getattr(self, name) for name in names if name != "findings" and name[0] != "_"
        }

    def _derived(self) -> dict[str, Any]:
        """Return what `to_dict` holds besides the fields."""
        return {}

    def _describe(self) -> str:
        rows = [f"  {name}: {_brief(value)}" for name, value in self._public_fields().items()]
        return "\n".join([type(self).__name__, *rows])


class Container(Result):
    """Data that users may build themselves, from tables of any library and dtype."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for item in dataclasses.fields(self):
            if item.name[0] != "_":
                value = plain_dtypes(getattr(self, item.name))
                if item.type == pd.DataFrame and not isinstance(value, pd.DataFrame):
                    raise InputError(
                        f"{item.name} must be a DataFrame, not {type(value).__name__}."
                    )
                object.__setattr__(self, item.name, value)


class Detection(Result):
    """What a detector returns. Every one has `found`, `flagged` and `to_frame`."""

    # These are cached properties so that a subclass can hold either as a field.
    @cached_property
    def found(self) -> bool:
        """Whether anything was found."""
        return len(self.flagged) > 0

    @cached_property
    def flagged(self) -> pd.Index:
        """The labels of what was found: variants, samples, batches and so on."""
        return pd.Index(self._flagged())

    def _flagged(self) -> Any:
        table = self.to_frame()
        return table.index[table["flagged"]]

    def _derived(self) -> dict[str, Any]:
        return {"found": self.found, "flagged": self.flagged}


class Estimate(Result, Generic[V]):
    """An estimate with its uncertainty: floats, or Series by term.

    Intervals and p-values are Wald's, from one distribution: Student's t with `df` degrees of
    freedom, or the normal. Another kind of interval is a rule in the field ``_interval``.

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
    _interval: IntervalRule = _WALD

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
        about = {label: getattr(self, label) for label in labels}
        return Estimate(**numbers, **about, _interval=partial(_term_limits, self, at))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each term with its 95% interval."""
        return forest(self.to_frame(), ax, label=" ".join(filter(None, [self.scale, self.units])))

    def _bounds(self, level: float) -> Limits:
        return self._interval(self, level)

    def _derived(self) -> dict[str, Any]:
        limits = self.conf_int()
        return {"lower": limits.lower, "upper": limits.upper, "level": 0.95}

    def _describe(self) -> str:
        allele = self.effect_allele and f"effect allele {self.effect_allele}"
        about = "; ".join(filter(None, [self.method, self.scale, self.units, allele]))
        title = _public_name(self) + (f" ({about})" if about else "")
        return f"{title}\n{self.to_frame().to_string(float_format='{:.4g}'.format, max_rows=20)}"


def _term_limits(whole: Estimate[Any], at: int, _: Any, level: float) -> Limits:
    lower, upper = whole._bounds(level)
    return np.asarray(lower)[at], np.asarray(upper)[at]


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
