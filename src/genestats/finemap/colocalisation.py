"""Whether two traits share a causal variant."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, as_positive, check_level, counted
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.finemap import plots
from genestats.finemap.single_effects import SusieFit
from genestats.genetics.matching import match_variants
from genestats.genetics.sumstats.checks import find_pvalue_mismatch
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import Statistics, as_sumstats
from genestats.io.roles import name_key

HYPOTHESES = ("neither", "first_only", "second_only", "distinct", "shared")

_LEAST_FOR_LOG_ODDS = 0.7
_SIZE_COLUMNS = {
    "n_cases": ("ncases", "ncase", "cases", "nca", "ncas", "numcases"),
    "n_controls": ("ncontrols", "ncontrol", "controls", "nco", "ncon", "nctrl", "numcontrols"),
    "n": ("n",),
}
_NAMES = ("the first trait", "the second trait")
_COLUMNS = ["lead_first", "lead_second", *HYPOTHESES, "lead_shared"]


class Colocalisation(Result):
    """The posterior probabilities of five hypotheses, for each pair of signals.

    Attributes
    ----------
    table
        A row for each pair, with each signal's lead variant; the probabilities of a causal variant
        for ``neither`` trait, the ``first_only``, the ``second_only``, two ``distinct`` ones, and
        a ``shared`` one (H0 to H4); and the likeliest shared variant.
    variant_probability
        Variants by rows of `table`: the probability of being the shared variant, if there is one.
    z
        Both traits' z-scores at the variants that they share, unsigned.
    method
        "one signal" or "several signals".
    """

    table: pd.DataFrame
    variant_probability: pd.DataFrame
    z: pd.DataFrame
    method: str
    _prior_shared: float = 1e-5

    @property
    def shared(self) -> float:
        """The largest probability that a pair of signals shares its variant."""
        return float(self.table["shared"].max())

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw one trait's significance against the other's, naming the likely shared variants."""
        return plots.trait_against_trait(self, ax)

    def by_prior(self, priors: Iterable[float] = tuple(np.logspace(-8, -4, 41))) -> pd.DataFrame:
        """Return the likeliest pair's five probabilities under each value of ``prior_shared``."""
        values = as_positive(list(priors), "priors")
        weights = np.tile(
            self.table.loc[self.table["shared"].idxmax(), list(HYPOTHESES)], (len(values), 1)
        ).astype(float)
        weights[:, -1] *= values / self._prior_shared
        index = pd.Index(values, name="prior_shared")
        return pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), index, HYPOTHESES)

    def plot_sensitivity(self, ax: Axes | None = None) -> Axes:
        """Draw `by_prior`, with a line at the prior that was used."""
        return plots.by_prior(self.by_prior(), self._prior_shared, ax)

    def _describe(self) -> str:
        table = self.table.to_string(float_format="{:.3f}".format, max_rows=20)
        return f"Colocalisation ({self.method}; {counted(len(self.z), 'variant')})\n{table}"


@public
def colocalise(
    first: Statistics | SusieFit,
    second: Statistics | SusieFit,
    *,
    trait: str | tuple[str | None, str | None] | None = None,
    prior_first: float = 1e-4,
    prior_second: float = 1e-4,
    prior_shared: float | None = None,
    prior_sd: float | tuple[float, float] | None = None,
    on: str = "variant_id",
    case_fraction: float | tuple[float | None, float | None] | None = None,
) -> Colocalisation:
    """Weigh a shared causal variant against two distinct ones.

    Summary statistics are assumed to hold at most one signal each, and need no LD (Giambartolomei
    and others 2014). For several signals pass two `susie` fits, whose credible sets are then
    compared in pairs (Wallace 2021). The traits should come from separate samples of one
    population, with all the region's variants and not just the significant ones.

    Parameters
    ----------
    first, second
        Both summary statistics, or both fits.
    trait
        The trait to take from a table of several, such as the gene of an eQTL scan; or a pair.
    prior_first, prior_second, prior_shared
        The prior probability that a given variant is causal for one trait alone, or for both.
        The last is by default 1e-5 for summary statistics, and 5e-6 for fitted signals.
    prior_sd
        For summary statistics: the prior spread of a causal effect, or a pair. By default 0.2 on
        the scale of log odds or log hazard, and otherwise 0.15 of the trait's SD. That SD is
        estimated from se, ``n`` and the allele frequencies, or else taken as 1.
    on
        Match variants by "variant_id", or by "position" and alleles.
    case_fraction
        For summary statistics of a binary trait: the share of cases, or a pair with None for a
        quantitative trait. By default it comes from the columns ``n_cases`` and ``n_controls``. The
        prior is then 0.2 in log odds, converted if the effects are those of a linear model.

    Returns
    -------
    Colocalisation
        The probabilities of the five hypotheses, for each pair of signals.

    References
    ----------
    Giambartolomei et al. (2014). PLoS Genetics 10, e1004383.
    Wallace (2021). PLoS Genetics 17, e1009440.

    Examples
    --------
    >>> table = pd.DataFrame({"variant_id": ["a", "b", "c"], "beta": [0.1, 0.4, 0.0], "se": 0.05})
    >>> round(colocalise(table, table).shared, 3)
    1.0
    """
    if prior_shared is None:
        prior_shared = 5e-6 if isinstance(first, SusieFit) else 1e-5
    given = {"prior_first": prior_first, "prior_second": prior_second, "prior_shared": prior_shared}
    priors = np.log([check_level(value, name) for name, value in given.items()])
    if isinstance(first, SusieFit) and isinstance(second, SusieFit):
        if (trait, prior_sd, case_fraction) != (None, None, None):
            raise InputError("trait, prior_sd and case_fraction are not for SuSiE fits.")
        signals = [
            _fitted_signals(fit, name) for fit, name in zip((first, second), _NAMES, strict=True)
        ]
        method = "several signals"
    elif isinstance(first, SusieFit) or isinstance(second, SusieFit):
        raise InputError("Pass two SuSiE fits, or two sets of summary statistics, not one of each.")
    else:
        sources = zip(
            (first, second),
            _pair(trait, "trait"),
            _pair(prior_sd, "prior_sd"),
            _pair(case_fraction, "case_fraction"),
            _NAMES,
            strict=True,
        )
        signals = [
            _single_signal(as_sumstats(s, f"The table of {name}", t), sd, cases, name)
            for s, t, sd, cases, name in sources
        ]
        method = "one signal"
    named = dict(zip(_NAMES, signals, strict=True))
    builds, noticed = {name: signal.build for name, signal in named.items()}, list[Finding]()
    tables = {name: signal.variants for name, signal in named.items()}
    rows = match_variants(tables, on=on, builds=builds, findings=noticed)[2]
    ids = pd.Index(signals[0].variants["variant_id"].iloc[rows[_NAMES[0]]])
    factors = [signal.log_factors[rows[name]] for name, signal in named.items()]
    results, shares = [], []
    for a in factors[0].T:
        for b in factors[1].T:
            leads = ids[a.argmax()], ids[b.argmax()]
            results.append([*leads, *_posterior(a, b, priors), ids[(a + b).argmax()]])
            shares.append(special.softmax(a + b))
    z = [np.abs(signal.z[rows[name]]) for name, signal in named.items()]
    return Colocalisation(
        table=pd.DataFrame(results, columns=_COLUMNS),
        variant_probability=pd.DataFrame(np.transpose(shares), ids),
        z=pd.DataFrame({"first": z[0], "second": z[1]}, ids),
        method=method,
        _prior_shared=prior_shared,
        findings=signals[0].findings
        + signals[1].findings
        + noticed
        + _coverage_findings(named, rows),
    )


@dataclass(frozen=True)
class _Signals:
    """One trait's variants, with a column of log Bayes factors for each signal."""

    variants: pd.DataFrame
    z: Array
    log_factors: Array
    build: str | None
    findings: Findings


def _pair(value: Any, name: str) -> tuple[Any, ...]:
    pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2:
        raise InputError(f"{name} takes one value, or one for each of the two traits.")
    return pair


def _fitted_signals(fit: SusieFit, name: str) -> _Signals:
    if fit.credible_sets.empty:
        raise EstimationError(
            f"SuSiE found no credible set for {name}: colocalise the summary statistics instead."
        )
    factors = fit.log_bayes_factors[fit.credible_sets.index].to_numpy()
    return _Signals(fit.variants.reset_index(), fit.z.to_numpy(), factors, fit.build, fit.findings)


def _single_signal(
    stats: SummaryStats, prior_sd: float | None, cases: float | None, name: str
) -> _Signals:
    """Return Wakefield's approximate Bayes factors."""
    table, findings = stats.table.dropna(subset=["beta", "se"]), stats.findings
    if absent := len(stats) - len(table):
        message = f"Dropped {counted(absent, 'variant')} of {name} without an estimate."
        findings += [notice("variants_no_estimate", message, "dropped", n=absent)]
    se = as_positive(table["se"].set_axis(table["variant_id"]), f"The se of {name}")
    findings += find_pvalue_mismatch(stats, name=name.capitalize()).findings
    if prior_sd is None and (cases := _case_fraction(table, cases)) is not None:
        # Log odds imply a trait with the SD 1 / sqrt(f (1 - f)); other scales, in proportion.
        ratio = (_trait_sd(table) or np.nan) * np.sqrt(cases * (1 - cases))
        prior_sd = 0.2 * ratio if ratio < _LEAST_FOR_LOG_ODDS else 0.2
        scale = "log odds" if prior_sd == 0.2 else "those of a linear model"
        message = (
            f"{name.capitalize()} has {cases:.1%} cases, and its effects are taken as {scale}."
        )
        findings += [notice("case_fraction", message, "inferred", cases=cases, prior_sd=prior_sd)]
    elif prior_sd is None and stats.scale in ("log odds", "log hazard"):
        prior_sd = 0.2
    elif prior_sd is None:
        sd = _trait_sd(table)
        how = "Took 1 as" if sd is None else f"Estimated {sd:.3g} as"
        message = f"{how} the SD of {name}, for the prior on its effects."
        findings += [notice("trait_sd", message, "inferred", sd=sd)]
        prior_sd = 0.15 * (sd or 1.0)
    ratio, z = (as_positive(prior_sd, "prior_sd") / se) ** 2, table["beta"].to_numpy() / se
    factors = (z**2 * ratio / (1 + ratio) - np.log1p(ratio)) / 2
    return _Signals(table, z, factors[:, None], stats.build, findings)


def _case_fraction(table: pd.DataFrame, given: float | None) -> float | None:
    if given is not None:
        return check_level(given, "case_fraction")
    keys = {name_key(str(name).removesuffix("_unused")): name for name in table}
    names = (
        next((keys[key] for key in each if key in keys), None) for each in _SIZE_COLUMNS.values()
    )
    columns = (
        np.nan if name is None else pd.to_numeric(table[name], errors="coerce") for name in names
    )
    sizes = pd.DataFrame(dict(zip(_SIZE_COLUMNS, columns, strict=True)), table.index)
    share = (
        sizes["n_cases"] / (sizes["n_cases"] + sizes["n_controls"]).fillna(sizes["n"])
    ).dropna()
    return float(share.median()) if len(share) and 0 < share.median() < 1 else None


def _trait_sd(table: pd.DataFrame) -> float | None:
    """Fit 2 n f (1 - f) = variance / se squared, through the origin."""
    parts = table.reindex(columns=["n", "effect_allele_frequency", "se"]).astype(float).dropna()
    n, frequency, se = parts.to_numpy().T
    information = 2 * n * frequency * (1 - frequency) @ se**-2
    return float(np.sqrt(information / np.sum(se**-4))) if information > 0 else None


def _posterior(a: Array, b: Array, log_priors: Array) -> Array:
    # Summing b over the other variants directly avoids subtracting two nearly equal numbers.
    before = np.r_[-np.inf, np.logaddexp.accumulate(b)[:-1]]
    after = np.r_[np.logaddexp.accumulate(b[::-1])[-2::-1], -np.inf]
    total = np.logaddexp.reduce
    first, second, shared = log_priors
    distinct = first + second + total(a + np.logaddexp(before, after))
    return special.softmax(
        [0, first + total(a), second + total(b), distinct, shared + total(a + b)]
    )


def _coverage_findings(
    signals: Mapping[str, _Signals], rows: Mapping[str, Array]
) -> Iterable[Finding]:
    for name, signal in signals.items():
        if left_out := len(signal.z) - len(rows[name]):
            kept = special.softmax(signal.log_factors, axis=0)[rows[name]].sum(axis=0).min()
            message = (
                f"Left out {counted(left_out, 'variant')} of {name} that the other lacks; "
                f"they hold up to {1 - kept:.0%} of a signal's probability."
            )
            yield notice(
                "variants_absent", message, "dropped", doubtful=bool(kept < 0.5), n=left_out
            )
