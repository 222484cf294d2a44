"""Substitutions in their 96 trinucleotide channels, and clusters of them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import (
    Array,
    check_columns,
    check_integer,
    check_unique,
    listing,
)
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes, axes, literal
from genestats.core.results import Detection, Result
from genestats.genetics.chromosomes import chromosome_names
from genestats.io import Table
from genestats.mixtures.read import BASES, read_substitutions, sequences

CHANGES = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
CHANNELS = pd.Index(
    [f"{a}[{change}]{b}" for change in CHANGES for a in BASES for b in BASES], name="channel"
)
_COLOURS = (
    "#03bcee",
    "#010101",
    "#e32926",
    "#cac9c9",
    "#a1ce63",
    "#ebc6c4",
)  # as the field has them
_OTHER_STRAND = str.maketrans("ACGT", "TGCA")
_MOST_MISMATCHED, _LOW_VAF = 0.05, 0.1


class Catalogue(Result):
    """Counts of substitutions.

    Attributes
    ----------
    counts
        Samples by the 96 channels, named on the pyrimidine's strand.
    """

    counts: pd.DataFrame

    def plot(self, ax: Axes | None = None, *, sample: Any = None) -> Axes:
        """Draw one sample's spectrum, or that of all together."""
        ax, counts = axes(ax), self.counts.sum() if sample is None else self.counts.loc[sample]
        ax.bar(range(96), counts, color=np.repeat(_COLOURS, 16))
        ax.set_xticks(np.arange(6) * 16 + 7.5, CHANGES)
        ax.set(ylabel="substitutions", xlabel=literal(sample or "all samples"), xlim=(-1, 96))
        return ax


class Kataegis(Detection):
    """Clusters of substitutions. `flagged` are the samples that have any.

    Attributes
    ----------
    loci
        sample, chrom, start, end and n.
    """

    loci: pd.DataFrame

    def _flagged(self) -> Any:
        return self.loci["sample"].unique()


@public
def catalogue(substitutions: Any, fasta: PathLike) -> Catalogue:
    """Count what `read_substitutions` takes by channel, with the flanks from a FASTA file.

    Returns
    -------
    Catalogue
        Reference bases that contradict the genome, in over 5% of calls, are an error: the build
        is wrong. Kataegis and formalin damage draw findings.

    References
    ----------
    Alexandrov et al. (2013). Nature 500, 415.
    """
    table = _as_table(substitutions)
    frame, findings = table.frame, table.findings
    ref, alt = (pd.Index(list(BASES)).get_indexer(frame[name]) for name in ("ref", "alt"))
    context, at = np.full((len(frame), 3), 4), frame["position_bp"].to_numpy() - 1
    rows_of = frame.groupby("chrom").indices
    for name, bases in sequences(fasta):
        rows = rows_of.get(name, at[:0])
        rows = rows[(at[rows] > 0) & (at[rows] < len(bases) - 1)]
        context[rows] = bases[at[rows, None] + [-1, 0, 1]]
    keep = (context[:, 1] == ref) & (context < 4).all(axis=1)
    where = listing(frame["chrom"][~keep] + ":" + (at[~keep] + 1).astype(str).astype(object), 2)
    message = f"The FASTA lacks the reference base of {(~keep).sum():,} calls ({where})."
    if (~keep).mean() > _MOST_MISMATCHED:
        raise InputError(f"{message} Is it the same genome build, with the same chromosomes?")
    if not keep.all():
        findings += [notice("reference_mismatch", message, "dropped", n=(~keep).sum())]
    purine = ref % 2 == 0
    context[purine], alt[purine] = 3 - context[purine, ::-1], 3 - alt[purine]
    change = 3 * (context[:, 1] == 3) + alt - (alt > context[:, 1])
    frame = frame.assign(channel=16 * change + 4 * context[:, 0] + context[:, 2])[keep]
    counts = pd.crosstab(frame["sample"], frame["channel"]).reindex(columns=range(96), fill_value=0)
    findings += _find_formalin(frame) + find_kataegis(Table(frame=frame)).findings
    return Catalogue(counts=counts.set_axis(CHANNELS, axis=1), findings=findings)


@public
def find_kataegis(
    substitutions: Any, *, min_mutations: int = 6, spacing_bp: int = 1000
) -> Kataegis:
    """Find runs of at least `min_mutations` whose mean spacing is at most `spacing_bp`.

    Returns
    -------
    Kataegis
        The loci.

    References
    ----------
    Nik-Zainal et al. (2012). Cell 149, 979.
    """
    fewest = check_integer(min_mutations, "min_mutations", minimum=2)
    spacing, loci = check_integer(spacing_bp, "spacing_bp"), []
    for key, own in _as_table(substitutions).frame.groupby(["sample", "chrom"]):
        at, stop = np.unique(own["position_bp"]), 0
        for start in np.flatnonzero(at[fewest - 1 :] - at[: 1 - fewest] <= spacing * (fewest - 1)):
            if start >= stop:
                stop = int(start) + fewest
                while stop < len(at) and at[stop] - at[start] <= spacing * (stop - start):
                    stop += 1
                loci.append((*key, at[start], at[stop - 1], stop - start))
    table = pd.DataFrame(loci, columns=["sample", "chrom", "start", "end", "n"])
    message = f"Kataegis, at {len(loci):,} loci, in {listing(table['sample'].unique())}."
    return Kataegis(
        loci=table, findings=Findings([notice("kataegis", message, n=len(loci))] if loci else [])
    )


@public
def count_trinucleotides(fasta: PathLike, regions: pd.DataFrame | None = None) -> pd.Series:
    """Count the 32 trinucleotides of a genome, or of `regions` with chrom, start and end (BED's).

    Returns
    -------
    Series
        An exome's counts over the genome's are the `opportunities` of `fit_signatures`.
    """
    counts, chroms = np.zeros(125, np.int64), None
    if regions is not None:
        check_columns(regions, ["chrom", "start", "end"], "regions")
        regions = regions.dropna(subset=["chrom", "start", "end"])
        chroms = chromosome_names(regions["chrom"])
    for name, bases in sequences(fasta):
        inside = np.full(len(bases), regions is None)
        if regions is not None:
            for start, end in regions.loc[chroms == name, ["start", "end"]].to_numpy(int):
                inside[start:end] = True
        codes = (25 * bases[:-2] + 5 * bases[1:-1] + bases[2:])[inside[1:-1]]
        counts += sum(np.bincount(part, minlength=125) for part in np.array_split(codes, 64))
    cube: Array = counts.reshape(5, 5, 5)[:4, :4, :4]
    both = pd.Series(
        (cube + cube[::-1, ::-1, ::-1].T).ravel(),
        [a + b + c for a in BASES for b in BASES for c in BASES],
    )
    return both[both.index.str[1].isin(["C", "T"])]


def by_channel(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Put the channels in columns and in order, whichever way they lie and are spelt."""
    options = [
        (own, pd.Index([_channel(label) for label in own.columns])) for own in (table, table.T)
    ]
    table, labels = max(options, key=lambda option: option[1].isin(CHANNELS).sum())
    if not labels.isin(CHANNELS).all():
        unknown = listing(table.columns[~labels.isin(CHANNELS)], 3)
        raise InputError(f"{name} needs channels named like 'A[C>T]G' or 'ACG>T', not {unknown}.")
    table = table.set_axis(check_unique(labels, f"The channels of {name}"), axis=1)
    if len(labels) < len(CHANNELS):
        raise InputError(f"{name} lacks the channels {listing(CHANNELS.difference(labels))}.")
    return table[CHANNELS]


def _channel(label: Any) -> str:
    """Read A[C>T]G, ACG>ATG, ACG>T, ACGT, or C>T with ACG before or after it."""
    text = str(label).upper()
    bases = "".join(re.findall("[ACGT]", text))
    for pattern in (
        r"(?P<l>\w)[\[(](?P<r>\w)>(?P<a>\w)[\])](?P<n>\w)",
        r"(?P<l>\w)(?P<r>\w)(?P<n>\w)\W(?P=l)(?P<a>\w)(?P=n)",
        r"(?P<r>\w)>?(?P<a>\w)[\W_](?P<l>\w)(?:(?P=r)|\.)(?P<n>\w)",
        r"(?P<l>\w)(?P<r>\w)(?P<n>\w)(?:[\W_](?P=r))?>?(?P<a>\w)",
    ):
        if bases and (found := re.fullmatch(pattern, text)):
            left, ref, alt, right = found.group("l", "r", "a", "n")
            if ref in "AG":
                right, ref, alt, left = list((left + ref + alt + right).translate(_OTHER_STRAND))
            return f"{left}[{ref}>{alt}]{right}"
    return text


def _as_table(source: Any) -> Table:
    ready = isinstance(source, Table) and {"sample", "chrom", "position_bp", "ref", "alt"} <= {
        *source.frame
    }
    return source if ready else read_substitutions(source)


def _find_formalin(frame: pd.DataFrame) -> Findings:
    """Formalin turns C to T in any context and in few reads; age, APOBEC and UV prefer contexts."""
    channel, damaged = frame["channel"], []
    frame = frame.assign(
        c_to_t=(channel // 16 == 2) & (channel % 4 != 2), purine=channel // 4 % 2 == 0
    )
    for name, own in frame.groupby("sample"):
        suspect = len(own) >= 50 and (own["c_to_t"] & own["purine"]).mean() > 0.3
        if "vaf" in own:
            low, high = own["c_to_t"][own["vaf"] < _LOW_VAF], own["c_to_t"][own["vaf"] >= _LOW_VAF]
            suspect |= min(len(low), len(high)) >= 30 and low.mean() > high.mean() + 0.3
        damaged += [name] * bool(suspect)
    message = f"{listing(damaged)} have the excess of C>T that formalin makes: filter such calls."
    return Findings([notice("formalin_damage", message, doubtful=True)] if damaged else [])
