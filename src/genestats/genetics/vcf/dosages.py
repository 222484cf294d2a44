"""The ALT dosages of VCF records, from DS, GT or GP."""

import numpy as np

from genestats.core.checks import Array
from genestats.genetics.vcf import kernels
from genestats.genetics.vcf.records import Records


def dosages(records: Records, haploid_dosage: int = 2) -> tuple[Array, int]:
    """Return records x samples as float32, and the number of haploid calls.

    Each sample takes DS where it has one, else GT, and in a record with neither, GP.
    """
    calls = records.calls()
    values = np.empty(calls.alt.shape, np.float32)
    kernels.call_dosages(*(counts.ravel() for counts in calls), haploid_dosage, values.ravel())
    haploid = None if calls.ploidy.min() > 1 else (calls.ploidy == 1) & (calls.called == 1)
    if records.has("DS").any():
        given = records.numbers("DS", dtype=np.float32)[..., 0]
        if haploid is not None:  # some programs already put a haploid's DS on the scale 0 to 2
            doubled = (haploid & (given > 1)).any(axis=1, keepdims=True)
            given[haploid & ~doubled] *= haploid_dosage
        np.copyto(values, given, where=~np.isnan(given))
    if (bare := records.has("GP") & ~records.has("GT") & ~records.has("DS")).any():
        values[bare] = _expected(records.take(bare).numbers("GP", 3), haploid_dosage)
    return values, 0 if haploid is None else int(haploid.sum())


def _expected(probabilities: Array, haploid_dosage: int) -> Array:
    """Return the mean dosage. VCF 4.2 has GP on the Phred scale, and 4.3 from 0 to 1."""
    phred = (probabilities > 1).any(axis=2, keepdims=True)
    none, one, two = np.moveaxis(np.where(phred, 10 ** (-probabilities / 10), probabilities), 2, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        diploid = (one + 2 * two) / (none + one + two)
        return np.where(np.isnan(two), haploid_dosage * one / (none + one), diploid)
