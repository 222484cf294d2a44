"""Tables of allele counts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_choice, check_integer, check_size, counted, listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.io import Table, read_table
from genestats.io.cells import is_parquet, open_table
from genestats.io.read import typed_table
from genestats.io.roles import binds
from genestats.selection.data.series import Miscalls, TimeSeries
from genestats.selection.read.dates import generations_of
from genestats.selection.read.layouts import COUNT_ROLES, unpack

_MAX_CELLS = 1_000_000_000


@public
@binds(*COUNT_ROLES)
def read_counts(
    source: PathLike | pd.DataFrame | Table,
    *,
    columns: Mapping[str, str] | None = None,
    total: int | None = None,
    years_per_generation: float | None = None,
) -> TimeSeries:
    """Read allele counts from a long or a wide table. A large file is read in pieces.

    A long table has a row per locus and sample: ``generation``, ``count``, and ``total`` or
    ``other_count``. It may have ``replicate`` and ``pool_chromosomes``. An absent row is an empty
    sample. A wide table has a row per locus, and columns such as ``k_0``, ``n_0``, ``k_20``,
    ``n_20``, or ``k_F15_R1`` with a replicate. Both may have ``variant_id``, ``chrom``,
    ``position_bp``, ``effect_allele``, ``other_allele``, ``outgroup_allele``, and ``error_rate``
    or the pair ``focal_to_other`` and ``other_to_focal``.

    Parameters
    ----------
    source
        A path or a table.
    columns
        ``{role: name}``. In a wide table, the names for ``count``, ``total`` and ``other_count``
        are prefixes.
    total
        The size of every sample, for a table without totals.
    years_per_generation
        For a long table dated by ``year`` (calendar) or ``age`` (years ago).

    Returns
    -------
    TimeSeries
        The counts and totals, samples by loci.

    Examples
    --------
    >>> frame = pd.DataFrame({"variant_id": ["a", "b"], "k_0": [3, 5], "k_20": [9, 4]})
    >>> read_counts(frame, total=10)
    TimeSeries of 2 loci in 2 samples, from generation 0 to 20
    """
    total = None if total is None else check_integer(total, "total")
    for role in columns or {}:
        check_choice(role, [known.name for known in COUNT_ROLES], "A role in columns")
    loci, samples, parts, findings = _Numbering(), _Numbering(), [], Findings()
    for line, table in _pieces(source):
        try:
            piece = unpack(table, columns or {}, total, loci.n_rows)
        except InputError as error:
            note = f" These rows are counted from line {line + 1:,} of the file." if line else ""
            raise type(error)(f"{error}{note}") from None
        if piece.samples.columns.empty:
            generations_of(piece.samples, years_per_generation, table.source)
        locus = loci.number(piece.sites, ["variant_id"], table.source)
        sample = samples.number(piece.samples, list(piece.samples), table.source)
        if piece.cells["count"].ndim == 2:
            if len(loci) < loci.n_rows:
                repeated = piece.sites["variant_id"][
                    locus != np.arange(-len(locus), 0) + loci.n_rows
                ]
                raise InputError(
                    f"{table.source} repeats the locus '{repeated.iloc[0]}': keep one."
                )
            locus, sample = locus.repeat(len(sample)), np.tile(sample, len(locus))
        cells = {name: values.ravel() for name, values in piece.cells.items()}
        parts.append({"locus": locus, "sample": sample, **cells})
        findings += piece.findings
    times = samples.table()
    times["generation"], noticed = generations_of(times, years_per_generation, table.source)
    cells = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    return _assemble(cells, loci.table(), times, findings + noticed, table.source)


class _Numbering:
    """Numbers the distinct rows of a table that arrives in pieces, in order of appearance."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._rows: list[pd.DataFrame] = []
        self.n_rows = 0

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, frame: pd.DataFrame, key: list[str], source: str) -> Array:
        """Return the number of each row's key, on which the other columns must depend."""
        local = frame.groupby(key, sort=False, dropna=False).ngroup().to_numpy()
        firsts = np.unique(local, return_index=True)[1]
        for name in frame.columns.difference(key):
            values = pd.factorize(frame[name])[0]
            if (differs := values != values[firsts][local]).any():
                where = frame[key[0]].iloc[differs.argmax()]
                raise InputError(f"{source} gives '{where}' more than one {name}: keep one.")
        first, known = frame.iloc[firsts], len(self)
        labels = (
            first[key[0]].tolist() if len(key) == 1 else map(str, first[key].to_numpy().tolist())
        )
        numbers = np.array([self._numbers.setdefault(label, len(self)) for label in labels])
        self._rows.append(first[numbers >= known])
        self.n_rows += len(frame)
        return numbers.astype(np.int32)[local]

    def table(self) -> pd.DataFrame:
        """Return the first row of each number."""
        return pd.concat([rows for rows in self._rows if len(rows)], ignore_index=True)


def _pieces(source: PathLike | pd.DataFrame | Table) -> Iterator[tuple[int, Table]]:
    """Yield the table in pieces, each with the number of lines before it if it is not the first."""
    if isinstance(source, pd.DataFrame | Table) or is_parquet(source):
        yield 0, read_table(source)
        return
    for number, cells in enumerate(open_table(source).stream()):
        if len(cells.table) or not number:
            yield cells.above if number else 0, typed_table(cells, counts=True)


def _assemble(
    cells: dict[str, Array],
    sites: pd.DataFrame,
    times: pd.DataFrame,
    findings: Findings,
    source: str,
) -> TimeSeries:
    """Spread cells over samples x loci. Further rows of one locus and date are further samples."""
    locus, sample = cells.pop("locus"), cells.pop("sample")
    advice = "group the samples into fewer dates, or split the loci"
    check_size(len(times) * len(sites), _MAX_CELLS, "counts", advice)
    filled = np.zeros((len(times), len(sites)), bool)
    filled[sample, locus] = True
    if filled.sum() < len(locus):
        rank = pd.Series(sample).groupby([sample, locus]).cumcount().to_numpy()
        findings += [_shared_dates(sites["variant_id"].to_numpy()[locus[rank > 0]], source)]
        pairs, sample = np.unique(rank * len(times) + sample, return_inverse=True)
        times = times.iloc[pairs % len(times)]
        check_size(len(times) * len(sites), _MAX_CELLS, "counts", advice)
    order = np.lexsort([times[name].to_numpy(str) for name in times] + [times["generation"]])
    times, sample = times.iloc[order], np.argsort(order).astype(np.int32)[sample]

    def spread(values: Array) -> Array:
        matrix = np.zeros((len(times), len(sites)), values.dtype)
        matrix[sample, locus] = values
        return matrix

    def rate(name: str) -> Any:
        if (blank := np.isnan(cells[name]) & (cells["total"] > 0)).any():
            where = sites["variant_id"].iloc[locus[blank.argmax()]]
            raise InputError(f"{source}: {name} is missing for a sample of '{where}'; fill it in.")
        lowest = np.nanmin(cells[name], initial=1)
        same = not (cells[name] > lowest).any() and cells["total"].any()
        return lowest if same else spread(np.nan_to_num(cells[name]))

    directions = [name for name in Miscalls._fields if name in cells]
    if len(directions) == 1 or (directions and "error_rate" in cells):
        raise ColumnError(f"{source} needs error_rate, or else both {listing(Miscalls._fields)}.")
    error_rate = rate("error_rate") if "error_rate" in cells else 0.0
    return TimeSeries(
        counts=spread(cells["count"]),
        totals=spread(cells["total"]),
        generations=times["generation"],
        variants=sites,
        error_rate=Miscalls(*map(rate, directions)) if directions else error_rate,
        pool_chromosomes=times.get("pool_chromosomes"),
        replicates=times.get("replicate"),
        findings=findings,
    )


def _shared_dates(loci: Array, source: str) -> Finding:
    message = (
        f"{source}: {counted(len(loci), 'row')} with the locus and date of an earlier one, at "
        f"{listing(pd.unique(loci))}, counted as separate samples. Remove any that are copies."
    )
    return notice("shared_dates", message, doubtful=True, n=len(loci))
