"""Finding and repairing mirrored tracts and phase switches; relabelling whole chromosomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.admixture.data import KEYS, QUALITY, Tracts, codes, revised, starts_of
from genestats.admixture.plots import paint
from genestats.core.arguments import public
from genestats.core.checks import Array, as_positive, check_choice, check_level, counted
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.genetics import chromosome_name

_NEAR = 10
_PLACE = ["sample", "chrom", "start_cm", "end_cm"]


class Suspects(Detection):
    """Places where the calls look wrong.

    Attributes
    ----------
    table
        A row for each, with sample, chrom, start_cm, end_cm and the evidence; empty if none.
    """

    table: pd.DataFrame
    _tracts: Tracts

    def plot(self, ax: Axes | None = None) -> Axes:
        """Paint the first person who has a suspect place, and box those places."""
        sample = next(iter(self.table["sample"]), self._tracts.samples[0])
        marks = self.table[self.table["sample"] == sample]
        return paint(self._tracts.select(sample).frame, ax, marks)

    def _flagged(self) -> Any:
        return self.table.index


@public
def find_mirrored_tracts(
    tracts: Tracts, *, max_length_cm: float = 10.0, tolerance_cm: float = 0.1, alpha: float = 0.05
) -> Suspects:
    """Find short, poorly called tracts that interrupt both haplotypes at the same place.

    Two real tracts seldom share both ends. Such a pair is suspect if its posterior is lower, or its
    low-complexity fraction higher, than in all but `alpha` of the other tracts. Without those
    columns, sharing both ends is enough. Nothing is reported unless such pairs outnumber what the
    near misses imply by chance, at the false-alarm rate `alpha`. A short tract on one haplotype
    alone is never suspect.

    Parameters
    ----------
    tolerance_cm
        How closely the ends must agree.

    Returns
    -------
    Suspects
        The suspect tracts, for `relabel_tracts`.
    """
    alpha, frame = check_level(alpha, "alpha"), tracts.frame
    as_positive([max_length_cm, tolerance_cm], "max_length_cm and tolerance_cm")
    start, end, ancestry = (
        frame["start_cm"].to_numpy(),
        frame["end_cm"].to_numpy(),
        codes(frame, "ancestry"),
    )
    first = starts_of(frame, KEYS)
    before, after = np.roll(ancestry, 1), np.roll(ancestry, -1)
    island = ~first & ~np.roll(first, -1) & (ancestry != before) & (before == after)
    pairs = _opposite(frame, island & (end - start <= max_length_cm), start, tolerance_cm)
    miss = np.abs(end[pairs[:, 0]] - end[pairs[:, 1]])
    others, tests = frame.drop(index=pairs[miss <= tolerance_cm].ravel()), []
    for name, sign in zip(QUALITY, (-1, 1), strict=True):
        if name in frame and others[name].nunique() and len(pairs):
            worse = sign * frame[name].to_numpy()[pairs].mean(axis=1)
            tests.append(worse > (sign * others[name]).quantile(1 - alpha) + 1e-9)
    poor = np.any(tests, axis=0) if tests else np.ones(len(pairs), bool)
    exact, reach = poor & (miss <= tolerance_cm), tolerance_cm + tracts.window_cm / 2
    by_chance = (poor & ~exact & (miss <= (1 + _NEAR) * reach)).sum() / _NEAR
    rows = np.unique(pairs[exact & (special.gammainc(max(exact.sum(), 1), by_chance) <= alpha)])
    table = frame.iloc[rows].assign(flanks=np.array(tracts.ancestries, object)[before[rows]])
    findings = []
    if len(table):
        quality = {name: table[name].mean() for name in QUALITY if name in frame}
        against = "".join(
            f" Their mean {name} is {value:.2f}, against {others[name].mean():.2f}."
            for name, value in quality.items()
        )
        message = (
            f"{counted(len(table), 'short tract')} interrupt both haplotypes at the same place, "
            f"and add {2 * len(table)} switches.{against}"
        )
        findings.append(notice("mirrored_tracts", message, n=len(table), **quality))
    return Suspects(table=table.reset_index(drop=True), findings=Findings(findings), _tracts=tracts)


@public
def relabel_tracts(tracts: Tracts, suspects: Suspects) -> Tracts:
    """Give each tract from `find_mirrored_tracts` the ancestry of its flanks. It stays called.

    Returns
    -------
    Tracts
        The tracts, with the suspect ones merged into their flanks.
    """
    if "flanks" not in suspects.table:
        raise InputError("relabel_tracts takes the result of find_mirrored_tracts.")
    if suspects.table.empty:
        return tracts
    keys = [*KEYS, "start_cm", "end_cm", "ancestry"]
    flanks = tracts.frame[keys].merge(suspects.table[[*keys, "flanks"]], how="left")["flanks"]
    if flanks.count() != len(suspects.table):
        raise InputError("These suspects come from other tracts: find them again.")
    ancestry = tracts.frame["ancestry"].where(flanks.isna(), flanks)
    message = f"Gave {counted(flanks.count(), 'mirrored tract')} the ancestry of their flanks."
    finding = notice("tracts_relabelled", message, "adjusted", n=flanks.count())
    return revised(tracts, tracts.frame.assign(ancestry=ancestry), suspects.findings + [finding])


@public
def find_phase_switches(
    tracts: Tracts, *, tolerance_cm: float = 0.1, alpha: float = 0.01
) -> Suspects:
    """Find places where a person's two haplotypes trade ancestries.

    Independent crossovers do that only by coincidence. The places are reported if there are more
    than coincidence gives, by a Poisson test with the false-alarm rate `alpha`. A phase switch
    where both haplotypes have the same ancestry cannot be seen.

    Parameters
    ----------
    tolerance_cm
        How closely the two switches must agree.

    Returns
    -------
    Suspects
        The suspect places, for `rephase`.
    """
    alpha, frame = check_level(alpha, "alpha"), tracts.frame
    as_positive(tolerance_cm, "tolerance_cm")
    ancestry = codes(frame, "ancestry")
    before = np.roll(ancestry, 1)
    switch = ~starts_of(frame, KEYS) & (ancestry != before)
    place = (frame["start_cm"].to_numpy() + np.roll(frame["end_cm"], 1)) / 2
    one, other = _opposite(frame, switch, place, tolerance_cm).T
    traded = (ancestry[one] == before[other]) & (ancestry[other] == before[one])
    one, other = one[traded], other[traded]
    keys = {key: codes(frame, key) for key in KEYS} | {"old": before, "new": ancestry}
    counts = pd.DataFrame(keys)[switch].value_counts().reset_index(name="n")
    both = counts.merge(
        counts,
        left_on=["sample", "chrom", "old", "new"],
        right_on=["sample", "chrom", "new", "old"],
    )
    both = both[both["haplotype_x"] < both["haplotype_y"]]
    spans = tracts.lengths_cm.reindex(frame["chrom"].cat.categories).to_numpy()[both["chrom"]]
    expected = float(
        (both["n_x"] * both["n_y"] / spans).sum() * (2 * tolerance_cm + tracts.window_cm)
    )
    pvalue = float(special.gammainc(len(one), expected)) if len(one) else 1.0
    table = frame.iloc[one].assign(start_cm=place[one], end_cm=place[other])[_PLACE]
    findings = []
    if pvalue <= alpha:
        message = (
            f"The two haplotypes trade ancestries at {counted(len(one), 'place')}, where chance "
            f"gives {expected:.2g} (p = {pvalue:.2g}). Such phase switches inflate t."
        )
        findings.append(
            notice("phase_switches", message, n=len(one), expected=expected, pvalue=pvalue)
        )
    table = table[: len(table) if findings else 0].reset_index(drop=True)
    return Suspects(table=table, findings=Findings(findings), _tracts=tracts)


@public
def rephase(tracts: Tracts, suspects: Suspects) -> Tracts:
    """Exchange the haplotypes beyond each place from `find_phase_switches`.

    The start of each chromosome keeps its phase. The data cannot say that it is the right end, so
    a fit by haplotype stays in doubt; one by person or population does not depend on it.

    Returns
    -------
    Tracts
        The tracts, with the phase switches undone.
    """
    if "flanks" in suspects.table:
        raise InputError("rephase takes the result of find_phase_switches.")
    if suspects.table.empty:
        return tracts
    if not suspects._tracts.frame.equals(tracts.frame):
        raise InputError("These suspects come from other tracts: find them again.")
    frame, places = tracts.frame.copy(), suspects.table
    cuts = _along(places, (places["start_cm"] + places["end_cm"]) / 2, frame)
    order = np.argsort(cuts)
    cuts, reach = cuts[order], (places["end_cm"] - places["start_cm"]).abs().to_numpy()[order] / 2
    origin = _along(frame, 0.0, frame)
    for side in ("start_cm", "end_cm"):  # move both haplotypes' switches to their common middle
        at = origin + frame[side].to_numpy()
        near = np.searchsorted((cuts[1:] + cuts[:-1]) / 2, at)
        close = np.abs(at - cuts[near]) <= reach[near] + 1e-6
        frame[side] = np.where(close, cuts[near] - origin, frame[side])
    middle = origin + (frame["start_cm"] + frame["end_cm"]).to_numpy() / 2
    odd = (np.searchsorted(cuts, middle) - np.searchsorted(cuts, origin)) % 2 == 1
    frame = _exchanged(frame, odd)[frame["end_cm"] > frame["start_cm"]]
    message = (
        f"Exchanged the haplotypes beyond {counted(len(places), 'phase switch', 'phase switches')}."
    )
    return revised(
        tracts, frame, suspects.findings + [notice("rephased", message, "flipped", n=len(places))]
    )


@public
def invert_labels(tracts: Tracts, chrom: str, *, ancestries: Sequence[str] | None = None) -> Tracts:
    """Exchange two ancestry labels on one chromosome, in every haplotype.

    `ancestries` names the two, where there are more.

    Returns
    -------
    Tracts
        The tracts, with the two labels exchanged on that chromosome.
    """
    here, pair = _on(tracts, chrom), list(tracts.ancestries if ancestries is None else ancestries)
    if len(set(pair)) != 2 or not set(pair) <= set(tracts.ancestries):
        raise InputError(f"ancestries must name two of {', '.join(tracts.ancestries)}.")
    old = tracts.frame["ancestry"]
    new = old.mask(here & (old == pair[0]), pair[1]).mask(here & (old == pair[1]), pair[0])
    message = f"Exchanged the labels '{pair[0]}' and '{pair[1]}' on chromosome {chrom}."
    finding = notice("labels_inverted", message, "flipped", chrom=chrom, ancestries=pair)
    return revised(tracts, tracts.frame.assign(ancestry=new), [finding])


@public
def exchange_haplotypes(tracts: Tracts, chrom: str) -> Tracts:
    """Exchange each person's two haplotypes on one chromosome.

    Returns
    -------
    Tracts
        The tracts, with that chromosome's haplotypes exchanged.
    """
    message = f"Exchanged the two haplotypes on chromosome {chrom}."
    finding = notice("haplotypes_exchanged", message, "flipped", chrom=chrom)
    return revised(tracts, _exchanged(tracts.frame, _on(tracts, chrom)), [finding])


def _on(tracts: Tracts, chrom: str) -> Array:
    name = check_choice(chromosome_name(chrom), list(tracts.frame["chrom"].unique()), "chrom")
    return (tracts.frame["chrom"] == name).to_numpy()


def _exchanged(frame: pd.DataFrame, chosen: Array) -> pd.DataFrame:
    haplotype = pd.Series(codes(frame, "haplotype")).groupby(codes(frame, "sample"))
    if (haplotype.transform("nunique")[chosen] != 2).any():
        raise InputError("Haplotypes can be exchanged only in a person who has exactly two.")
    other = haplotype.transform("min") + haplotype.transform("max") - codes(frame, "haplotype")
    new = np.where(chosen, other, codes(frame, "haplotype"))
    return frame.assign(haplotype=pd.Categorical.from_codes(new, dtype=frame["haplotype"].dtype))


def _along(rows: pd.DataFrame, position: Array | float, frame: pd.DataFrame) -> Array:
    """Lay each person's chromosomes end to end, well apart, and return positions on that line."""
    stride = 2.0 ** np.ceil(np.log2(2 * frame["end_cm"].max() + 2))
    pair = codes(rows, "sample") * len(frame["chrom"].cat.categories) + codes(rows, "chrom")
    return pair * stride + np.asarray(position)


def _opposite(frame: pd.DataFrame, chosen: Array, position: Array, tolerance: float) -> Array:
    """Return pairs of chosen rows at one position on a person's two haplotypes, each row once."""
    rows = np.flatnonzero(chosen)
    line = _along(frame, position, frame)[rows]
    rows, line = rows[np.argsort(line, kind="stable")], np.sort(line)
    close = (np.diff(line) <= tolerance) & (np.diff(codes(frame, "haplotype")[rows]) != 0)
    at = np.flatnonzero(close)
    run_start = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
    at = at[(at - run_start) % 2 == 0]
    return np.c_[rows[at], rows[at + 1]]
