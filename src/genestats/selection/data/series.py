"""Allele counts through time, with what is known about how they were sampled."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.core.checks import (
    Array,
    as_counts,
    as_floats,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings
from genestats.core.fingerprint import UNLESS_NONE
from genestats.core.plotting import Axes
from genestats.core.results import Container
from genestats.selection import plots
from genestats.selection.data import checks
from genestats.selection.data.times import as_generations

CHUNK_SIZE = 20_000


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
    likelihoods
        Where each sample is one diploid: samples x loci x 3, the likelihood of its reads given 0,
        1 and 2 copies, in the order of `counts`. The Wright-Fisher likelihood then uses these.
    generation_sd
        The standard deviation of each sample's date, in generations.
    ancestry
        Samples x numbers that describe their ancestry: admixture shares or principal components.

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
    likelihoods: Any = field(default=None, metadata=UNLESS_NONE)
    generation_sd: Any = field(default=None, metadata=UNLESS_NONE)
    ancestry: Any = field(default=None, metadata=UNLESS_NONE)

    def __post_init__(self) -> None:
        super().__post_init__()
        samples = {
            name: checks.aligned(getattr(self, name), self.counts, name)
            for name in ("totals", "generations", "pool_chromosomes", "replicates", "generation_sd")
        }
        # Falling generations suggest times before the present. Where labels tie the counts to the
        # generations, only the order in which the generations were given can show that.
        as_generations(self.generations, ordered=self.replicates is None)
        generations = as_generations(samples["generations"], ordered=False)
        counts, totals = checks.checked_counts(self.counts, samples["totals"], len(generations))
        order: Any = np.argsort(generations, kind="stable")
        order = slice(None) if (np.diff(order) > 0).all() else order
        rates = checks.checked_miscalls(self.error_rate, self.counts, counts.shape)
        fields = {
            "variants": checks.checked_variants(self.variants, self.counts, counts.shape[1]),
            "counts": counts[order],
            "totals": totals[order],
            "generations": generations[order],
            "error_rate": Miscalls(*(rate[order] for rate in rates)),
        }
        if self.pool_chromosomes is not None:
            pools = as_counts(samples["pool_chromosomes"], "pool_chromosomes")
            reject(pools < 1, pools, "pool_chromosomes", "a pool holds at least one chromosome")
            pools = checks.per_sample(pools, "pool_chromosomes", len(generations))
            fields["pool_chromosomes"] = pools[order].astype(np.int64)
        if self.replicates is not None:
            labels = np.asarray(samples["replicates"]).astype(str)
            fields["replicates"] = checks.per_sample(labels, "replicates", len(generations))[order]
        if self.generation_sd is not None:
            spread = as_floats(samples["generation_sd"], "generation_sd")
            reject(spread < 0, spread, "generation_sd", "it cannot be negative")
            fields["generation_sd"] = checks.per_sample(spread, "generation_sd", len(generations))[
                order
            ]
        if self.ancestry is not None:
            fields["ancestry"] = checks.checked_ancestry(self.ancestry, self.counts)[order]
        if self.likelihoods is not None:
            if self.pool_chromosomes is not None:
                raise InputError("likelihoods are of individuals: leave out pool_chromosomes.")
            fields["likelihoods"] = checks.checked_likelihoods(self.likelihoods, counts.shape)[
                order
            ]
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
            likelihoods=None if self.likelihoods is None else self.likelihoods[:, loci],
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


def as_chunks(data: TimeSeries | Iterable[TimeSeries]) -> tuple[TimeSeries, Iterator[TimeSeries]]:
    """Return the first chunk of a genome, and all of them, checked as they come."""
    parts = iter([data] if isinstance(data, TimeSeries) or not isinstance(data, Iterable) else data)
    first = _checked_chunk(next(parts, None), None)
    return first, chain([first], (_checked_chunk(part, first) for part in parts))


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
        likelihoods=None
        if parts[0].likelihoods is None
        else np.hstack([part.likelihoods for part in parts]),
        findings=Findings(finding for part in parts for finding in part.findings),
    )


def _checked_chunk(part: Any, first: TimeSeries | None) -> TimeSeries:
    if not isinstance(part, TimeSeries):
        raise InputError(
            f"A scan takes a TimeSeries or chunks of one, not {type(part).__name__}: "
            "read a file with read_counts, stream_sync or stream_vcf, or pass arrays to fit."
        )
    if first is not None and not np.array_equal(part.generations, first.generations):
        raise InputError("The chunks of a scan must all have the same generations.")
    return part
