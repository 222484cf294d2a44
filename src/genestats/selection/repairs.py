"""Counting the derived allele, and giving miscalls their direction."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_fractions,
    check_choice,
    check_columns,
    check_unique,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.selection.data.series import Miscalls, TimeSeries, with_last_findings

Data = TypeVar("Data", TimeSeries, Iterable[TimeSeries])

_UNKNOWN = ("", ".", "-", "?", "N", "NA", "NAN", "NONE", "<NA>")
_DEAMINATION = (("C", "T"), ("G", "A"))


class _Loci:
    """The number of loci of one kind, and the first few, over all chunks."""

    def __init__(self) -> None:
        self.n = 0
        self._first: list[Any] = []

    def add(self, data: TimeSeries, chosen: Array) -> None:
        self.n += int(chosen.sum())
        self._first = [*self._first, *data.variants.index[chosen][:3]][:3]

    def __str__(self) -> str:
        more = self.n - len(self._first)
        return listing(self._first) + (f" and {more:,} more" if more else "")


@public
def polarise(data: Data, outgroup: Any = None, *, unmatched: str = "error") -> Data:
    """Count the derived allele at every locus, taking the outgroup's allele as ancestral.

    Counts, allele names and directional error rates are swapped together.

    Parameters
    ----------
    data
        A `TimeSeries` whose `variants` have ``effect_allele`` and ``other_allele``, or chunks of
        one, which come back as chunks.
    outgroup
        One allele, one for each locus, or a mapping by ``variant_id``. By default the column
        ``outgroup_allele`` of `variants`.
    unmatched
        For a locus whose outgroup allele is unknown or a third one: "error" or "drop".

    Returns
    -------
    TimeSeries, or chunks of one
        The data, counting the derived allele.

    Examples
    --------
    >>> site = pd.DataFrame({"effect_allele": ["T"], "other_allele": ["C"]})
    >>> data = TimeSeries(counts=[36, 20], totals=40, generations=[0, 6], variants=site)
    >>> derived = polarise(data, "T")
    >>> derived.variants["effect_allele"].item(), derived.counts.ravel().tolist()
    ('C', [4, 20])
    """
    check_choice(unmatched, ("error", "drop"), "unmatched")
    flipped, dropped = _Loci(), _Loci()

    def repair(chunk: TimeSeries) -> TimeSeries | None:
        focal, other = _alleles(chunk)
        ancestral = _outgroup(chunk, outgroup)
        flip, lost = ancestral == focal, (ancestral != focal) & (ancestral != other)
        if lost.any() and unmatched == "error":
            at = int(lost.argmax())
            problem = f"is '{ancestral[at]}', which matches neither {focal[at]} nor {other[at]}"
            raise InputError(
                f"The outgroup allele of '{chunk.variants.index[at]}' "
                f"{'is unknown' if ancestral[at] in _UNKNOWN else problem}, so the derived allele "
                "cannot be told. Check its strand and genome build, or use unmatched='drop'."
            )
        flipped.add(chunk, flip)
        dropped.add(chunk, lost)
        rates = chunk.error_rate
        if not np.array_equal(*rates):
            rates = Miscalls(np.where(flip, *rates[::-1]), np.where(flip, *rates))
        derived = replace(
            chunk,
            counts=np.where(flip, chunk.totals - chunk.counts, chunk.counts),
            error_rate=rates,
            likelihoods=None
            if chunk.likelihoods is None
            else np.where(flip[:, None], chunk.likelihoods[..., ::-1], chunk.likelihoods),
            variants=chunk.variants.assign(
                effect_allele=np.where(flip, other, focal),
                other_allele=np.where(flip, focal, other),
                outgroup_allele=ancestral,
            ),
        )
        return None if lost.all() else derived._take(~lost)

    def findings() -> Iterator[Finding]:
        if dropped.n:
            message = (
                f"Left out {dropped}: the outgroup allele is unknown or matches neither allele."
            )
            yield notice("outgroup_unmatched", message, "dropped", n=dropped.n)
        if flipped.n:
            message = (
                f"The counted allele is the outgroup's, and so ancestral, at {flipped}: "
                "counted the other allele instead."
            )
            yield notice("polarised", message, "flipped", n=flipped.n)

    return _apply(data, repair, findings)


@public
def split_error_rate(data: Data, *, instrument_error: float) -> Data:
    """Split each mean error rate into the instrument's rate and that of damaged DNA.

    Deamination makes C read as T, and G as A. The reverse happens at `instrument_error` only, so
    the damaged direction has twice the mean less that. Other allele pairs, and means at or under
    the instrument's rate, stay symmetric. `data` is as for `polarise`.

    Returns
    -------
    TimeSeries, or chunks of one
        The data, with a rate for each direction.

    References
    ----------
    Briggs et al. (2007). PNAS 104, 14616.

    Examples
    --------
    >>> site = pd.DataFrame({"effect_allele": ["C"], "other_allele": ["T"]})
    >>> data = TimeSeries(counts=[4], totals=40, generations=[0], variants=site, error_rate=0.16)
    >>> [rate.item() for rate in split_error_rate(data, instrument_error=0.01).error_rate]
    [0.31, 0.01]
    """
    floor = float(as_fractions(instrument_error, "instrument_error", ndim=0))
    split, kept, highest = _Loci(), _Loci(), 0.0

    def repair(chunk: TimeSeries) -> TimeSeries:
        nonlocal highest
        focal, other = _alleles(chunk)
        if not np.array_equal(*chunk.error_rate):
            raise InputError("The error rates already differ by direction: there is none to split.")
        mean = chunk._miscalls()[0]
        excess = np.maximum(mean - floor, 0)
        sign = sum(
            ((focal == base) & (other == read)) * 1 - ((other == base) & (focal == read))
            for base, read in _DEAMINATION
        )
        rates = Miscalls(*(np.round(mean + side * sign * excess, 15) for side in (1, -1)))
        damaged = excess.max(axis=0) > 1e-12
        split.add(chunk, damaged & (sign != 0))
        kept.add(chunk, damaged & (sign == 0))
        highest = np.maximum(*rates)[:, sign != 0].max(initial=highest)
        return replace(chunk, error_rate=rates)

    def findings() -> Iterator[Finding]:
        if split.n:
            message = (
                f"Split the mean error rate at {split}: up to {highest:.3g} for C read as T or "
                f"G read as A, and {floor:g} for the reverse."
            )
            yield notice("error_split", message, "adjusted", n=split.n, highest=highest)
        if kept.n:
            message = (
                f"Deamination does not turn one allele into the other at {kept}, so the error "
                "rate stays symmetric there, though it is above the instrument's."
            )
            yield notice("error_not_split", message, doubtful=not split.n, n=kept.n)
        if not (split.n or kept.n):
            yield notice("no_damage", f"No error rate is above the instrument's, {floor:g}.")

    return _apply(data, repair, findings)


def _apply(
    data: Any,
    repair: Callable[[TimeSeries], TimeSeries | None],
    findings: Callable[[], Iterable[Finding]],
) -> Any:
    """Repair a series or its chunks, with one set of findings for them all."""
    whole = isinstance(data, TimeSeries) or not isinstance(data, Iterable)
    earlier: list[Finding] = []

    def chunks() -> Iterator[TimeSeries]:
        for chunk in [data] if whole else data:
            if not isinstance(chunk, TimeSeries):
                raise InputError(f"data must be a TimeSeries, not {type(chunk).__name__}.")
            earlier.extend(chunk.findings)
            if (repaired := repair(chunk)) is not None:
                yield repaired

    nothing = "No locus has an outgroup allele that matches either of its alleles: check them."
    stream = with_last_findings(chunks(), lambda: [*earlier, *findings()], nothing)
    return next(stream) if whole else stream


def _bases(values: Any) -> Array:
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    return np.array([*(str(base).strip().upper() for base in distinct), ""], object)[codes]


def _alleles(data: TimeSeries) -> tuple[Array, Array]:
    check_columns(data.variants, ("effect_allele", "other_allele"), "The table of variants")
    focal, other = _bases(data.variants["effect_allele"]), _bases(data.variants["other_allele"])
    if (bad := (focal == other) | (focal == "") | (other == "")).any():
        raise InputError(
            f"Two different alleles are needed at {listing(data.variants.index[bad])}."
        )
    return focal, other


def _outgroup(data: TimeSeries, outgroup: Any) -> Array:
    if outgroup is None:
        check_columns(data.variants, ["outgroup_allele"], "The table of variants")
        return _bases(data.variants["outgroup_allele"])
    if isinstance(outgroup, Mapping | pd.Series):  # a locus that it lacks has no known outgroup
        outgroup = pd.Series(outgroup)
        check_unique(outgroup.index, "The loci of outgroup")
        return _bases(outgroup.reindex(data.variants.index))
    if np.shape(outgroup) not in ((), (data.n_loci,)):
        raise InputError(f"outgroup needs one allele, or one for each of {data.n_loci:,} loci.")
    return _bases(np.broadcast_to(outgroup, data.n_loci))
