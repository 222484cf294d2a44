"""Allele counts through time, with what is known about how they were sampled."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.alignment import align, align_columns
from genestats.core.checks import (
    Array,
    as_counts,
    as_floats,
    as_fractions,
    check_unique,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings
from genestats.core.plotting import Axes
from genestats.core.results import Container
from genestats.selection import plots
from genestats.selection.data.times import as_generations

CHUNK_SIZE = 20_000

_MAX_COUNT = 2**31 - 1


class Miscalls(NamedTuple):
    """Error rates by direction. Each is a number, a value per sample, or samples x loci.

    Attributes
    ----------
    focal_to_other
        The chance that a copy of the counted allele is read as the other allele.
    other_to_focal
        The chance of the reverse.
    """

    focal_to_other: Any
    other_to_focal: Any


class TimeSeries(Container):
    """Counts of one allele at each locus, in samples taken through time.

    Attributes
    ----------
    counts, totals
        Samples x loci: copies of the focal (effect) allele, and all copies seen. A copy is a read,
        a pseudo-haploid call, or one chromosome of a genotype. `totals` may be one number or one
        per sample. A total of 0, or a NaN, is an empty sample. Rows are put in order of time.
    generations
        Of each sample, counted forward. Several samples may share one.
    variants
        A row per locus, indexed by ``variant_id``. It may have ``chrom``, ``position_bp``,
        ``effect_allele``, ``other_allele`` and ``outgroup_allele``.
    error_rate
        The chance that a copy is read as the other allele: a number, a value per sample, or
        samples x loci. A `Miscalls`, or any tuple of two, gives the two directions.
    pool_chromosomes
        For pool-seq, the chromosomes in each pool: ploidy times the individuals.
    replicates
        A label per sample, for populations that drift apart under the same selection.

    Examples
    --------
    >>> data = TimeSeries(counts=[3, 0, 9], totals=[20, 0, 20], generations=[0, 10, 20])
    >>> data.frequencies().iloc[:, 0].tolist()
    [0.15, nan, 0.45]
    """

    counts: Any
    totals: Any
    generations: Any
    variants: pd.DataFrame = field(default_factory=pd.DataFrame)
    error_rate: Any = 0.0
    pool_chromosomes: Any = None
    replicates: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        samples = {
            name: _aligned(getattr(self, name), self.counts, name)
            for name in ("totals", "generations", "pool_chromosomes", "replicates")
        }
        # Falling generations suggest times before the present. Where labels tie the counts to the
        # generations, only the order in which the generations were given can show that.
        as_generations(self.generations, ordered=self.replicates is None)
        generations = as_generations(samples["generations"], ordered=False)
        counts, totals = _checked_counts(self.counts, samples["totals"], len(generations))
        order: Any = np.argsort(generations, kind="stable")
        order = slice(None) if (np.diff(order) > 0).all() else order
        rates = _checked_miscalls(self.error_rate, self.counts, counts.shape)
        fields = {
            "variants": _checked_variants(self.variants, self.counts, counts.shape[1]),
            "counts": counts[order],
            "totals": totals[order],
            "generations": generations[order],
            "error_rate": Miscalls(*(rate[order] for rate in rates)),
        }
        if self.pool_chromosomes is not None:
            pools = as_counts(samples["pool_chromosomes"], "pool_chromosomes")
            reject(pools < 1, pools, "pool_chromosomes", "a pool holds at least one chromosome")
            pools = _per_sample(pools, "pool_chromosomes", len(generations))
            fields["pool_chromosomes"] = pools[order].astype(np.int64)
        if self.replicates is not None:
            labels = np.asarray(samples["replicates"]).astype(str)
            fields["replicates"] = _per_sample(labels, "replicates", len(generations))[order]
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def n_loci(self) -> int:
        """The number of loci."""
        return self.counts.shape[1]

    def select(self, loci: Any) -> "TimeSeries":
        """Return the loci with this ``variant_id``, or these."""
        ids = [loci] if np.ndim(loci) == 0 else list(loci)
        positions = self.variants.index.get_indexer(ids)
        if (positions < 0).any():
            absent = listing(name for name, at in zip(ids, positions, strict=True) if at < 0)
            raise InputError(f"There is no locus {absent} among {listing(self.variants.index)}.")
        return self._take(positions)

    def frequencies(self) -> pd.DataFrame:
        """Return each sample's frequency, corrected for miscalls and held within 0 and 1."""
        lost, gained = self._miscalls()
        seen = self.counts / np.where(self.totals > 0, self.totals, np.nan)
        corrected = np.clip((seen - gained) / (1 - lost - gained), 0, 1)
        index = pd.Index(self.generations, name="generation")
        return pd.DataFrame(corrected, index, self.variants.index)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per locus and sample, which `read_counts` reads back."""
        n_samples = len(self.generations)
        frame = self.variants.iloc[np.arange(self.n_loci).repeat(n_samples)].reset_index()
        by_sample = {
            "generation": self.generations,
            "replicate": self.replicates,
            "pool_chromosomes": self.pool_chromosomes,
        }
        by_cell = {"count": self.counts, "total": self.totals, **self._miscalls()._asdict()}
        return frame.assign(
            **{name: np.tile(v, self.n_loci) for name, v in by_sample.items() if v is not None},
            **{name: values.T.ravel() for name, values in by_cell.items()},
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the corrected sample frequencies of the first loci through time."""
        return plots.samples(self._take(slice(0, plots.MAX_LOCI)), ax)

    def _take(self, loci: Any) -> "TimeSeries":
        return replace(
            self,
            counts=self.counts[:, loci],
            totals=self.totals[:, loci],
            variants=self.variants.iloc[loci],
            error_rate=Miscalls(*(r[:, loci] if r.shape[1] > 1 else r for r in self.error_rate)),
        )

    def _miscalls(self) -> Miscalls:
        return Miscalls(*(np.broadcast_to(rate, self.counts.shape) for rate in self.error_rate))

    def _replicate_rows(self) -> list[Array]:
        if self.replicates is None:
            return [np.arange(len(self.generations))]
        return [np.flatnonzero(self.replicates == label) for label in np.unique(self.replicates)]

    def _describe(self) -> str:
        return (
            f"TimeSeries of {counted(self.n_loci, 'locus', 'loci')} in "
            f"{counted(len(self.generations), 'sample')}, from generation "
            f"{self.generations[0]} to {self.generations[-1]}"
        )


def as_series(counts: Any, totals: Any, generations: Any, **sampling: Any) -> TimeSeries:
    """Return the data of a call that takes three arrays or one `TimeSeries`."""
    given = {name: value for name, value in sampling.items() if value is not None}
    if not isinstance(counts, TimeSeries):
        if totals is None or generations is None:
            raise InputError("Give counts, totals and generations, or one TimeSeries.")
        return TimeSeries(counts=counts, totals=totals, generations=generations, **given)
    if totals is not None or generations is not None:
        raise InputError("A TimeSeries holds its own totals and generations: leave those out.")
    return replace(counts, **given) if given else counts


def with_last_findings(
    chunks: Iterator[TimeSeries], findings: Callable[[], Iterable[Finding]], if_empty: str
) -> Iterator[TimeSeries]:
    """Yield chunks, the last with the findings that need them all; `if_empty` is an error."""
    held = next(chunks, None)
    if held is None:
        raise InputError(if_empty)
    for chunk in chunks:
        yield held
        held = chunk
    yield replace(held, findings=held.findings + findings())


def side_by_side(chunks: Iterable[TimeSeries]) -> TimeSeries:
    """Join chunks of loci that have the same samples and error rates."""
    parts = list(chunks)
    return replace(
        parts[0],
        counts=np.hstack([part.counts for part in parts]),
        totals=np.hstack([part.totals for part in parts]),
        variants=pd.concat([part.variants for part in parts]),
        findings=Findings(finding for part in parts for finding in part.findings),
    )


def _aligned(values: Any, counts: Any, name: str) -> Any:
    """Put a labelled argument in the order of labelled counts."""
    if not all(isinstance(part, pd.Series | pd.DataFrame) for part in (values, counts)):
        return values
    values = align(values, counts.index, name)
    return align_columns(values, counts.columns, name) if counts.ndim == 2 else values


def _checked_counts(counts: Any, totals: Any, n_samples: int) -> tuple[Array, Array]:
    k, n = _whole(counts, "counts"), _whole(totals, "totals")
    if k.ndim not in (1, 2) or len(k) != n_samples or not k.size:
        raise InputError(
            f"counts has shape {k.shape}, but needs a row for each of the {n_samples} generations "
            "and a column for each locus; transpose it if loci are the rows."
        )
    if n.shape not in (k.shape, (), (n_samples,), (n_samples, 1)):
        raise InputError(f"totals has shape {n.shape}, which does not match counts, {k.shape}.")
    shape = k.shape
    k, n = k.reshape(n_samples, -1), n.reshape(n_samples, -1) if n.ndim else n
    reject(
        (k > n).reshape(shape),
        counts,
        "counts",
        "a count is above its total; totals count both alleles, so check the order of the two",
    )
    if k.dtype.kind == "f" or n.dtype.kind == "f":
        empty = np.isnan(k) | np.isnan(n)
        k, n = np.where(empty, 0, k), np.where(empty, 0, n)
    return k.astype(np.int32), np.broadcast_to(n, k.shape).astype(np.int32)


def _whole(values: Any, name: str) -> Array:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        array = values
        reject(array < 0, values, name, "counts cannot be negative")
    else:
        array = np.rint(as_counts(values, name, allow_nan=True))
    reject(array > _MAX_COUNT, values, name, "no sample is so deep; check the column")
    return array


def _per_sample(values: Array, name: str, n_samples: int) -> Array:
    if values.shape not in ((), (n_samples,)):
        raise InputError(f"{name} needs one value, or one for each of the {n_samples} samples.")
    return np.broadcast_to(values, n_samples)


def _checked_miscalls(error_rate: Any, counts: Any, shape: tuple[int, ...]) -> list[Array]:
    directional = isinstance(error_rate, tuple) and len(error_rate) == 2
    rates = []
    for given in error_rate if directional else [error_rate]:
        rate = as_fractions(_aligned(given, counts, "error_rate"), "error_rate")
        rate = rate[:, None] if rate.ndim == 1 else np.atleast_2d(rate)
        if (
            rate.ndim > 2
            or rate.shape[0] not in (1, shape[0])
            or rate.shape[1] not in (1, shape[1])
        ):
            raise InputError(
                f"error_rate has shape {np.shape(given)}: give one rate, one for each of the "
                f"{shape[0]} samples, samples x loci, or Miscalls(focal_to_other, other_to_focal)."
            )
        rates.append(np.broadcast_to(rate, (shape[0], rate.shape[1])))
    lost, gained = np.broadcast_arrays(rates[0], rates[-1])
    if (bad := lost + gained >= 1 - 1e-9).any():
        at = tuple(np.argwhere(bad)[0])
        raise InputError(
            f"error_rate leaves the allele unidentifiable: in sample {at[0]} the two directions, "
            f"{lost[at]:g} and {gained[at]:g}, add up to 1 or more, so a call says nothing about "
            "the allele or says the opposite. Give the chance of a wrong call, as a fraction."
        )
    return [rates[0], rates[-1]]


def _checked_variants(variants: pd.DataFrame, counts: Any, n_loci: int) -> pd.DataFrame:
    if not isinstance(variants, pd.DataFrame):
        raise InputError(f"variants must be a DataFrame, not {type(variants).__name__}.")
    if variants.shape == (0, 0):
        labelled = isinstance(counts, pd.DataFrame)
        variants = pd.DataFrame(index=counts.columns if labelled else pd.RangeIndex(n_loci))
    elif "variant_id" in variants:
        variants = variants.set_index("variant_id")
    if isinstance(counts, pd.DataFrame) and counts.columns.isin(variants.index).all():
        variants = align(variants, counts.columns, "variants")
    if len(variants) != n_loci:
        raise InputError(f"variants has {len(variants):,} rows for {n_loci:,} loci.")
    check_unique(variants.index, "Loci", "give each its own variant_id")
    if "position_bp" in variants:
        as_floats(variants["position_bp"], "position_bp", allow_nan=True)
    return variants.rename_axis("variant_id")
