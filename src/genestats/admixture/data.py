"""Local-ancestry tracts, sorted, checked and merged."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from genestats.admixture.plots import paint
from genestats.core.checks import Array, check_choice, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.genetics.chromosomes import chromosome_order
from genestats.genetics.maps import CHROM_BY_CONTENT
from genestats.io import Role
from genestats.io.roles import optional_role

KEYS = ["sample", "haplotype", "chrom"]
QUALITY = ["posterior", "low_complexity"]
TOUCHING_CM = 1e-3
NOT_AUTOSOMES = ("X", "Y", "XY", "MT", "Z", "W")
ROLES = (
    CHROM_BY_CONTENT,
    Role("ancestry", "text", ["anc", "label", "call", "population", "pop", "state"], missing=True),
    optional_role("sample", "text", "sample_id individual person iid ind subject"),
    optional_role("haplotype", "text", "hap haplo phase copy homolog parent"),
    Role("start", "number", ["begin", "from", "left"]),
    Role("end", "number", ["stop", "to", "right"]),
    optional_role("posterior", "number", "confidence prob probability post", missing=True),
    optional_role("low_complexity", "number", "low_complexity_frac repeat_fraction", missing=True),
)


class Tracts(Result):
    """Stretches of one ancestry along haplotypes. Make them with `read_tracts` or `simulate`.

    Attributes
    ----------
    frame
        A sorted row per tract: sample, haplotype, chrom, start_cm, end_cm, ancestry, and posterior
        and low_complexity where known. What no row covers is uncalled.
    lengths_cm
        By chromosome: from the genetic map, or else the span of all tracts.
    window_cm
        The mean length of the windows that were merged; 0 if the input held tracts.
    """

    frame: pd.DataFrame
    lengths_cm: pd.Series
    window_cm: float = 0.0

    @property
    def ancestries(self) -> list[str]:
        """The labels, sorted."""
        return list(self.frame["ancestry"].cat.categories)

    @property
    def samples(self) -> list[str]:
        """The people, sorted."""
        return list(self.frame["sample"].cat.categories)

    def select(self, samples: str | Iterable[str]) -> "Tracts":
        """Return the tracts of one person or several."""
        samples = [samples] if isinstance(samples, str) else list(samples)
        if not samples or (absent := sorted(set(samples) - set(self.samples))):
            raise InputError(f"There is no sample {listing(samples and absent) or 'to select'}.")
        frame = self.frame[self.frame["sample"].isin(samples)].reset_index(drop=True)
        people = frame["sample"].cat.remove_unused_categories()
        return replace(self, frame=frame.assign(sample=people))

    def plot(self, ax: Axes | None = None, *, sample: str | None = None) -> Axes:
        """Paint the chromosomes of one person, by default the first."""
        sample = self.samples[0] if sample is None else check_choice(sample, self.samples, "sample")
        return paint(self.frame[self.frame["sample"] == sample], ax)

    def _describe(self) -> str:
        return (
            f"Tracts: {len(self.frame):,} of {listing(self.ancestries, 10)}, in "
            f"{counted(len(self.samples), 'person', 'people')} on "
            f"{counted(self.frame['chrom'].nunique(), 'chromosome')}"
        )


def codes(frame: pd.DataFrame, column: str) -> Array:
    """Return the integer codes of a column of labels."""
    return frame[column].cat.codes.to_numpy().astype(np.int64)


def starts_of(frame: pd.DataFrame, keys: list[str]) -> Array:
    """Mark each sorted row whose keys differ from those of the row before."""
    first = np.arange(len(frame)) == 0
    for key in keys:
        first |= np.diff(codes(frame, key), prepend=-1) != 0
    return first


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Sort rows along each haplotype, with the labels as categories."""
    labels = {}
    for name in (*KEYS, "ancestry"):
        column = frame[name].astype("category")
        order = sorted(column.cat.categories, key=chromosome_order if name == "chrom" else str)
        labels[name] = column.cat.reorder_categories(order)
    names = [*KEYS, "start_cm", "end_cm", "ancestry", *(q for q in QUALITY if q in frame)]
    frame = frame.assign(**labels)[names]
    copy = np.zeros(len(frame), np.int64)
    for key in KEYS:
        copy = copy * len(labels[key].cat.categories) + codes(frame, key)
    return frame.iloc[np.lexsort((frame["start_cm"], copy))].reset_index(drop=True)


def merged(frame: pd.DataFrame, max_gap_cm: float = 0.0) -> pd.DataFrame:
    """Join sorted neighbours of one ancestry, averaging their quality by length."""
    start, end = frame["start_cm"].to_numpy(), frame["end_cm"].to_numpy()
    apart = start - np.roll(end, 1) > max(max_gap_cm, TOUCHING_CM)
    first = np.flatnonzero(starts_of(frame, [*KEYS, "ancestry"]) | apart)
    if len(first) == len(frame):
        return frame
    joined = {"end_cm": np.maximum.reduceat(end, first)}
    for name in frame.columns.intersection(QUALITY):
        values = frame[name].to_numpy()
        weight = (end - start) * ~np.isnan(values)
        total = np.add.reduceat(weight * np.nan_to_num(values), first)
        with np.errstate(invalid="ignore"):
            joined[name] = (total / np.add.reduceat(weight, first)).round(12)
    return frame.iloc[first].assign(**joined).reset_index(drop=True)


def revised(tracts: Tracts, frame: pd.DataFrame, findings: Iterable[Finding]) -> Tracts:
    """Return tracts with these rows, sorted and merged again."""
    return replace(tracts, frame=merged(in_order(frame)), findings=tracts.findings + findings)


def autosomal(tracts: Tracts) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the rows on autosomes, which alone recombine in every meiosis."""
    if not isinstance(tracts, Tracts):
        raise InputError("tracts must come from read_tracts or simulate.")
    other = tracts.frame["chrom"].isin(NOT_AUTOSOMES)
    if other.all():
        raise InputError("There are no tracts on autosomes.")
    if not other.any():
        return tracts.frame, []
    names = sorted(tracts.frame["chrom"][other].unique())
    message = f"Left out chromosome {listing(names)}, which does not recombine in both sexes."
    return tracts.frame[~other], [notice("sex_chromosomes", message, "dropped", chromosomes=names)]
