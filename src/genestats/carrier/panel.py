"""Residual risk for every gene and ancestry of a screening panel."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.carrier.plots import plot_residual
from genestats.carrier.rates import Rate, Sampler, as_rate, one_in
from genestats.carrier.screening import Risk
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, Seed, check_choice, check_unique, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.core.intervals import Percentile
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.io import Role, Table, read_table
from genestats.io.numbers import standard_form
from genestats.io.roles import binds, name_key
from genestats.io.units import is_percentage

_QUANTILES = np.linspace(0, 1, 401)
_ROUNDING = 0.02
_PERCENT = re.compile(r"percent(age)?|pct", re.IGNORECASE)
_INHERITANCE = dict.fromkeys(["recessive", "ar", "autosomalrecessive"], "recessive")
_INHERITANCE |= dict.fromkeys(["xlinked", "xl", "xlr", "x", "xlinkedrecessive"], "x-linked")
_SYNONYMS = {
    "gene": ["gene_symbol", "gene_name", "condition", "disease", "disorder"],
    "ancestry": ["group", "population", "ethnicity"],
    "inheritance": ["mode"],
    "prior": ["carrier_frequency", "carrier_rate", "prior_risk"],
    "prior_one_in": ["carrier_frequency_one_in"],
    "carriers": ["n_carriers"],
    "tested": ["n_tested", "screened"],
    "detection_rate": ["sensitivity", "detection"],
    "detected": ["n_detected"],
    "controls": ["n_controls"],
    "stated_risk": ["residual_risk", "residual"],
    "stated_one_in": ["residual_one_in", "printed_residual_one_in", "residual_risk_one_in"],
}
_ROLES = [
    Role(name, "text", also, required=False, missing=True) for name, also in _SYNONYMS.items()
]


class PanelRisk(Estimate[pd.Series]):
    """The carrier risk after a negative screen, by gene and ancestry.

    Attributes
    ----------
    prior, detection_rate, inheritance
        As read. A rate from counts is its posterior mean.
    """

    prior: pd.Series
    detection_rate: pd.Series
    inheritance: pd.Series
    _rates: Mapping[tuple[str, str], tuple[Rate, Rate]]
    _sampler: Sampler

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Return prior, detection_rate, estimate, se, lower, upper and risk ("1 in N")."""
        frame = super().to_frame(level).drop(columns="pvalue")
        frame.insert(0, "prior", self.prior)
        frame.insert(1, "detection_rate", self.detection_rate)
        return frame.assign(risk=self.estimate.map(one_in))

    def couple(
        self,
        mother: str,
        father: str,
        *,
        father_tested: bool = True,
        mother_tested: bool = True,
        mother_carries: Sequence[str] = (),
        father_carries: Sequence[str] = (),
    ) -> Risk:
        """Return the chance of a child affected at any gene, for parents of these ancestries.

        A parent who was tested is negative at every gene but those that they carry.
        """
        genes = self.estimate.index.unique("gene")
        for ancestry in (mother, father):
            check_choice(ancestry, self.estimate.index.unique("ancestry"), "The ancestry")
            if absent := [gene for gene in genes if (gene, ancestry) not in self._rates]:
                raise InputError(f"The panel has no row for {listing(absent)} in '{ancestry}'.")
        carried = [
            [own] if isinstance(own, str) else own for own in (mother_carries, father_carries)
        ]
        for gene in (*carried[0], *carried[1]):
            check_choice(gene, genes, "The gene")

        def carrier(gene: str, ancestry: str, tested: bool, own: Sequence[str]) -> tuple[Any, Any]:
            p, d = self._rates[gene, ancestry]
            return (
                (1, 1) if gene in own else _risk(gene, p, d if tested else Rate(0), self._sampler)
            )

        clear: Any = 1.0
        clear_draws: Any = 1.0
        for gene in genes:
            risk, draws = carrier(gene, mother, mother_tested, carried[0])
            if self.inheritance[gene, mother] == "recessive":
                his = carrier(gene, father, father_tested, carried[1])
                risk, draws = risk * his[0], draws * his[1]
            clear, clear_draws = clear * (1 - risk / 4), clear_draws * (1 - draws / 4)
        return Risk(
            estimate=1 - clear,
            method="child affected at any gene",
            findings=self.findings,
            _draws=1 - clear_draws if np.ndim(clear_draws) else None,
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the prior against the residual risk of each row."""
        return plot_residual(self.to_frame(), ax)


@public
@binds(*_ROLES)
def panel_risk(
    source: PathLike | pd.DataFrame | Table,
    *,
    columns: Mapping[str, str] | None = None,
    n_draws: int = 10_000,
    rng: Seed = 0,
) -> PanelRisk:
    """Apply `residual_risk` to each row of a panel's table, and check any risk that it states.

    Parameters
    ----------
    source
        A row per ``gene`` and ``ancestry``; either column may be absent. The prior is in ``prior``
        (in any written form), ``prior_one_in``, or the counts ``carriers`` and ``tested``. The
        detection rate is in ``detection_rate``, or the counts ``detected`` and ``controls``.
        Counts come first where a row has both. Optional: ``inheritance``, and the table's own
        residual risk as ``stated_risk`` or ``stated_one_in``.
    columns
        ``{role: name}``, for columns with other names.

    Returns
    -------
    PanelRisk
        The residual risk of each gene and ancestry.

    References
    ----------
    Ogino and Wilson (2004). Journal of Molecular Diagnostics 6, 1.

    Examples
    --------
    >>> table = {"gene": ["CFTR"], "prior": ["1 in 25"], "detection_rate": ["90%"]}
    >>> panel_risk(pd.DataFrame(table)).to_frame()["risk"].tolist()
    ['1 in 241']
    """
    table = read_table(source)
    named = {name_key(_PERCENT.sub("", name)) for name in (*table.frame.columns, *(columns or ()))}
    # A similar name will not do: "prior" is part of "other_lab_prior_one_in".
    roles = [role for role in _ROLES if named & set(map(name_key, (role.name, *role.synonyms)))]
    table = table.bind(*roles, columns=columns)
    frame = table.frame
    if frame.empty:
        raise InputError(f"{table.source} has a header but no rows.")
    labels = frame.reindex(columns=["gene", "ancestry"], fill_value="all")
    if labels.isna().any(axis=None):
        raise InputError(f"{table.source} has a row without its gene or ancestry: fill it in.")
    index = pd.MultiIndex.from_frame(labels)
    check_unique([", ".join(key) for key in index], f"{table.source}: the gene and ancestry")
    priors = _read_rates(table, "prior", "prior_one_in", "carriers", "tested")
    found = _read_rates(table, "detection_rate", None, "detected", "controls")
    rates = dict(zip(index, zip(priors, found, strict=True), strict=True))
    sampler = Sampler(n_draws, rng)
    ranks = np.rint(_QUANTILES * (sampler.n_draws - 1)).astype(int)
    estimate, se = np.full((2, len(index)), np.nan)
    quantiles = np.full((len(index), len(ranks)), np.nan)
    for row, ((gene, _), (p, d)) in enumerate(rates.items()):
        if p.mean * d.mean == 1:
            raise InputError(f"{table.source}, data row {row + 1}: nobody tests negative.")
        estimate[row], draws = _risk(gene, p, d, sampler)
        if np.ndim(draws):
            draws.sort()
            se[row], quantiles[row] = draws.std(), draws[ranks]
    return PanelRisk(
        estimate=pd.Series(estimate, index),
        se=pd.Series(se, index),
        pvalue=pd.Series(np.nan, index),
        prior=pd.Series([rate.mean for rate in priors], index),
        detection_rate=pd.Series([rate.mean for rate in found], index),
        inheritance=pd.Series(_inheritance(table), index),
        method="carrier after a negative screen",
        scale="probability",
        findings=table.findings + _check_stated(table, index, estimate),
        _rates=rates,
        _interval=Percentile(quantiles),
        _sampler=sampler,
    )


def _risk(gene: str, prior: Rate, found: Rate, sampler: Sampler) -> tuple[float, Any]:
    def bayes(p: Any, d: Any) -> Any:
        hit = p * d
        return (p - hit) / (1 - hit)

    drawn = sampler.draw(prior, f"prior {gene}"), sampler.draw(found, f"detection {gene}")
    return bayes(prior.mean, found.mean), bayes(*drawn)


def _cells(table: Table, name: str | None, *, numbers: bool = False) -> list[Any]:
    """Return a column's cells, with None for blanks and for an absent column."""
    if name is None or name not in table.frame:
        return [None] * len(table.frame)
    column = table.numbers(name) if numbers else table.frame[name]
    return column.astype(object).where(column.notna(), None).tolist()


def _written(table: Table, name: str, inverse: str | None) -> list[Any]:
    """Return each row's probability, from its own column or from that of the N in "1 in N"."""
    cells = _cells(table, name)
    if is_percentage(table._original_names.get(name, "")):
        cells = [f"{c}%" if c and "%" not in c and _is_number(c) else c for c in cells]
    for row, n in enumerate(_cells(table, inverse, numbers=True)):
        if n is not None and cells[row] is None:
            if not n >= 1:
                raise InputError(f"{table.source}, data row {row + 1}: {inverse} is below 1.")
            cells[row] = 1 / n
    return cells


def _is_number(cell: str) -> bool:
    return bool(standard_form(cell) or standard_form(cell, ","))


def _read_rates(table: Table, name: str, inverse: str | None, top: str, bottom: str) -> list[Rate]:
    if not {name, inverse, top} & set(table.frame):
        raise ColumnError(
            f"{table.source} has no column for '{name}', nor '{top}' and '{bottom}', among "
            f"{listing(table.frame.columns, 15)}. Name it with --column {name}=NAME."
        )
    counts = zip(*(_cells(table, column, numbers=True) for column in (top, bottom)), strict=True)
    rates = []
    for row, (cell, pair) in enumerate(zip(_written(table, name, inverse), counts, strict=True)):
        where = f"{table.source}, data row {row + 1}: {name}"
        if cell is None and None in pair:
            raise InputError(f"{where} is missing; give it, or both '{top}' and '{bottom}'.")
        rates.append(as_rate(cell if None in pair else pair, where))
    return rates


def _inheritance(table: Table) -> list[str]:
    cells = _cells(table, "inheritance")
    modes = [_INHERITANCE.get(name_key(cell or "recessive"), cell) for cell in cells]
    name = f"{table.source}: inheritance"
    return [check_choice(mode, ("recessive", "x-linked"), name) for mode in modes]


def _check_stated(table: Table, index: pd.MultiIndex, estimate: Array) -> list[Finding]:
    """Report stated risks further from ours than rounding explains."""
    rows = {}
    for key, cell, ours in zip(
        index, _written(table, "stated_risk", "stated_one_in"), estimate, strict=True
    ):
        try:
            stated = as_rate(cell, "stated_risk").mean
        except InputError:  # blank, or words such as "reduced" and "<1 in 500"
            continue
        digits = (standard_form(str(cell)) or "0.000").lower().partition("e")[0].partition(".")[2]
        coarse = isinstance(cell, str) and 0 < len(digits.lstrip("0")) < 3
        slack = 0.5 / int(digits) if coarse else _ROUNDING
        if abs(stated - ours) > max(slack, _ROUNDING) * max(stated, ours):
            label = ", ".join(part for part in key if part != "all") or "all"
            rows[label] = {"stated": one_in(stated), "computed": one_in(ours)}
    if not rows:
        return []
    label, first = next(iter(rows.items()))
    message = (
        f"In {len(rows):,} of {len(index):,} rows the stated residual risk does not follow from "
        f"the prior and detection rate: '{label}' has {first['stated']}, not {first['computed']}."
    )
    return [notice("stated_risk_differs", message, doubtful=True, rows=rows)]
