"""Counting the derived allele, and giving miscalls their direction."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import (
    Array,
    as_fractions,
    check_choice,
    check_columns,
    check_unique,
    counted,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.selection.series import Miscalls, TimeSeries

_UNKNOWN = ("", ".", "-", "?", "N", "NA", "NAN", "NONE", "<NA>")
_DEAMINATION = (("C", "T"), ("G", "A"))


def polarise(data: TimeSeries, outgroup: Any = None, *, unmatched: str = "error") -> TimeSeries:
    """Count the derived allele at every locus, taking the outgroup's allele as ancestral.

    Counts, allele names and directional error rates are swapped together.

    Parameters
    ----------
    data
        Its `variants` need ``effect_allele`` and ``other_allele``.
    outgroup
        One allele, one for each locus, or a mapping by ``variant_id``. By default the column
        ``outgroup_allele`` of `variants`.
    unmatched
        For a locus whose outgroup allele is unknown or a third one: "error" or "drop".

    Examples
    --------
    >>> site = pd.DataFrame({"effect_allele": ["T"], "other_allele": ["C"]})
    >>> data = TimeSeries(counts=[36, 20], totals=40, generations=[0, 6], variants=site)
    >>> derived = polarise(data, "T")
    >>> derived.variants["effect_allele"].item(), derived.counts.ravel().tolist()
    ('C', [4, 20])
    """
    check_choice(unmatched, ("error", "drop"), "unmatched")
    focal, other = _alleles(data)
    ancestral = _outgroup(data, outgroup)
    ids, findings = data.variants.index, []
    flip, lost = ancestral == focal, (ancestral != focal) & (ancestral != other)
    if lost.any() and (unmatched == "error" or lost.all()):
        at = int(lost.argmax())
        problem = f"is '{ancestral[at]}', which matches neither {focal[at]} nor {other[at]}"
        others = f" ({lost.sum() - 1:,} more loci are unmatched)" if lost.sum() > 1 else ""
        raise InputError(
            f"The outgroup allele of '{ids[at]}' "
            f"{'is unknown' if ancestral[at] in _UNKNOWN else problem}{others}, so the derived "
            "allele cannot be told. Check its strand and genome build, or drop such loci with "
            "unmatched='drop'."
        )
    if lost.any():
        message = (
            f"Left out {counted(int(lost.sum()), 'locus', 'loci')} whose outgroup allele is "
            f"unknown or matches neither allele: {listing(ids[lost])}."
        )
        findings.append(notice("outgroup_unmatched", message, "dropped", n=lost.sum()))
    if flip.any():
        message = (
            f"The counted allele is the outgroup's, and so ancestral, at {listing(ids[flip])}: "
            "counted the other allele instead."
        )
        findings.append(notice("polarised", message, "flipped", n=flip.sum()))
    rates = data.error_rate
    if not np.array_equal(*rates):
        rates = Miscalls(np.where(flip, *rates[::-1]), np.where(flip, *rates))
    derived = replace(
        data,
        counts=np.where(flip, data.totals - data.counts, data.counts),
        error_rate=rates,
        variants=data.variants.assign(
            effect_allele=np.where(flip, other, focal),
            other_allele=np.where(flip, focal, other),
            outgroup_allele=ancestral,
        ),
        findings=data.findings + findings,
    )
    return derived._take(~lost) if lost.any() else derived


def split_error_rate(data: TimeSeries, *, instrument_error: float) -> TimeSeries:
    """Split each mean error rate into the instrument's rate and that of damaged DNA.

    Deamination makes C read as T, and G as A. The reverse happens at `instrument_error` only, so
    the damaged direction has twice the mean less that. Other allele pairs, and means at or under
    the instrument's rate, stay symmetric.

    Examples
    --------
    >>> site = pd.DataFrame({"effect_allele": ["C"], "other_allele": ["T"]})
    >>> data = TimeSeries(counts=[4], totals=40, generations=[0], variants=site, error_rate=0.16)
    >>> [rate.item() for rate in split_error_rate(data, instrument_error=0.01).error_rate]
    [0.31, 0.01]
    """
    floor = float(as_fractions(instrument_error, "instrument_error", ndim=0))
    if not np.array_equal(*data.error_rate):
        raise InputError("The error rates already differ by direction: there is no mean to split.")
    focal, other = _alleles(data)
    mean = data._miscalls()[0]
    excess = np.maximum(mean - floor, 0)
    sign = sum(
        ((focal == base) & (other == read)) * 1 - ((other == base) & (focal == read))
        for base, read in _DEAMINATION
    )
    rates = Miscalls(*(np.round(mean + side * sign * excess, 15) for side in (1, -1)))
    ids, damaged, findings = data.variants.index, excess.max(axis=0) > 1e-12, []
    if (split := damaged & (sign != 0)).any():
        highest = float(np.maximum(*rates)[:, split].max())
        message = (
            f"Split the mean error rate at {listing(ids[split])}: up to {highest:.3g} for C read "
            f"as T or G read as A, and {floor:g} for the reverse."
        )
        findings.append(notice("error_split", message, "adjusted", n=split.sum(), highest=highest))
    if (kept := damaged & (sign == 0)).any():
        message = (
            f"Deamination does not turn one allele into the other at {listing(ids[kept])}, so the "
            "error rate stays symmetric there, though it is above the instrument's."
        )
        findings.append(notice("error_not_split", message, doubtful=not split.any(), n=kept.sum()))
    return replace(data, error_rate=rates, findings=data.findings + findings)


def _bases(values: Any) -> Array:
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    return np.array([*(str(base).strip().upper() for base in distinct), ""], object)[codes]


def _alleles(data: TimeSeries) -> tuple[Array, Array]:
    if not isinstance(data, TimeSeries):
        raise InputError(f"data must be a TimeSeries, not {type(data).__name__}.")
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
    if isinstance(outgroup, Mapping | pd.Series):
        outgroup = pd.Series(outgroup)
        check_unique(outgroup.index, "The loci of outgroup")
        return _bases(outgroup.reindex(data.variants.index))
    if np.shape(outgroup) not in ((), (data.n_loci,)):
        raise InputError(f"outgroup needs one allele, or one for each of {data.n_loci:,} loci.")
    return _bases(np.broadcast_to(outgroup, data.n_loci))
