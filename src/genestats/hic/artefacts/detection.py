"""Finding bins of low mappability, and the stripes and blocks of structural variants."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import run_chunks
from genestats.core.checks import (
    as_floats,
    as_fractions,
    check_integer,
    check_level,
    check_size,
    counted,
    listing,
    reject,
)
from genestats.core.errors import InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.hic.artefacts import windows
from genestats.hic.artefacts.coverage import find_failed_bins
from genestats.hic.artefacts.rectangles import Rule, scan
from genestats.hic.artefacts.translocations import find_translocations
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.masks import EDGES, Mask
from genestats.hic.data.regions import describe_bins, find_regions, locate_pixels
from genestats.stats import find_gap

MAX_WINDOW = 3_000
_WINDOW = 400
_MAX_REPORTED = 10
_COLUMNS = [*EDGES, "condition", "n_pixels", "fold", "pvalue"]


@public
def find_artefacts(
    contacts: Contacts, *, regions: Any = None, ignore: Any = None, executor: Any = None
) -> Mask:
    """Run `find_low_mappability` if the bins have it, `find_failed_bins` and `find_stripes`.

    The findings also name what `find_translocations` sees, which lies between chromosomes and is
    not masked. All run with their defaults. Apply the result with `Contacts.masked`.

    Returns
    -------
    Mask
        The bins and blocks to leave out.

    References
    ----------
    Kulldorff (1997). Communications in Statistics: Theory and Methods 26, 1481.
    """
    check_contacts(contacts)
    mask = Mask.of(len(contacts.bins))
    if "mappability" in contacts.bins:
        mask = find_low_mappability(contacts, regions=regions)
    mask |= find_failed_bins(contacts.masked(Mask(bins=mask.bins)))
    if contacts.resolution and contacts.bins["chrom"].nunique() > 1:
        mask = replace(mask, findings=mask.findings + find_translocations(contacts).findings)
    clean = contacts.masked(Mask(bins=mask.bins))
    return mask | find_stripes(clean, regions=regions, ignore=ignore, executor=executor)


@public
def find_low_mappability(
    contacts: Contacts, *, threshold: float | None = None, regions: Any = None, alpha: float = 0.01
) -> Mask:
    """Find the bins whose mappability is too low to trust.

    The cut-off is where the contacts put it. Going up from the lowest mappability, it follows the
    run of bins whose coverage, in every condition, is far from what distance, GC content and
    restriction sites predict. Without such a run, a clear gap in mappability sets it
    (`genestats.stats.find_gap`). Bins of unknown mappability are always in the mask.

    Parameters
    ----------
    threshold
        Take the bins below this mappability instead.
    regions
        Where to look at the contacts; see `expected_cis`.
    alpha
        The false-alarm rate for the whole map, at most.

    Returns
    -------
    Mask
        The bins to leave out.
    """
    check_contacts(contacts)
    if "mappability" not in contacts.bins:
        raise InputError("The bins have no mappability: give read_contacts a bins= table with it.")
    values, alpha = contacts.bins["mappability"], check_level(alpha, "alpha")
    if threshold is not None:
        threshold = float(as_fractions(threshold, "threshold", ndim=0))
        reason = "the given threshold"
    else:
        threshold, reason = _mappability_threshold(contacts, regions, alpha)
    low, unknown = (
        (v & ~contacts.mask.bins).to_numpy() for v in (values < threshold, values.isna())
    )
    message = "No bin stands apart by low mappability."
    findings = [notice("no_low_mappability", message)]
    if low.any():
        labels = contacts.bins.get("bin_id", contacts.bins.index.to_series())[low]
        message = (
            f"Mappability is below {threshold:.3g} in {counted(int(low.sum()), 'bin')} "
            f"({listing(labels)}); the cut-off comes from {reason}."
        )
        findings = [
            notice(
                "low_mappability", message, threshold=threshold, n=low.sum(), bins=[*labels[:50]]
            )
        ]
    if unknown.any():
        message = f"Mappability is unknown in {counted(int(unknown.sum()), 'bin')}."
        findings.append(notice("unknown_mappability", message, n=unknown.sum()))
    return Mask(bins=low | unknown, findings=Findings(findings))


def _mappability_threshold(contacts: Contacts, regions: Any, alpha: float) -> tuple[float, str]:
    values = contacts.bins["mappability"].to_numpy(float)
    known = np.flatnonzero(~np.isnan(values) & ~contacts.mask.bins)
    if len(known) < 2:
        return 0.0, ""
    trusted = values >= np.quantile(values[known], 0.25)
    effect, score, best = np.zeros((3, len(values)))
    spans = windows.window_spans(contacts, find_regions(contacts.bins, regions), _WINDOW)
    for window in windows.windows(contacts, spans, contacts.mask):
        own = slice(window.first, window.first + window.size)
        fit = windows.bin_effects(window, np.ones(window.counts.shape, bool), trusted[own])
        variance = fit.variance.max(axis=0) + max(fit.spread(trusted[own]), 0.11) ** 2
        better = np.flatnonzero(1 / variance > best[own])
        at = window.first + better
        effect[at], best[at] = fit.least()[better], 1 / variance[better]
        # A bin counts for the run from 2.8 standard deviations, and one alone can be decisive.
        score[at] = np.minimum(effect[at] ** 2 * best[at] / 2 - 4, 2 - np.log(alpha))
    order = known[np.argsort(values[known], kind="stable")]
    totals = np.where(np.diff(values[order]) > 0, score[order].cumsum()[:-1], -np.inf)
    last = int(totals[: len(order) // 2].argmax())
    if totals[last] > -np.log(alpha):
        run = order[: last + 1]
        fold = np.exp(np.median(effect[run][best[run] > 0]))
        reason = f"their coverage, which is {fold:.2g} times the prediction"
        return float(values[order[last : last + 2]].mean()), reason
    gap = find_gap(values[known], side="low", alpha=alpha / 2)
    return (gap.threshold, "a gap in mappability") if gap.found else (0.0, "")


@public
def find_stripes(
    contacts: Contacts,
    *,
    regions: Any = None,
    ignore: Any = None,
    min_fold: float = 1.8,
    min_shared_fold: float = 2.5,
    min_length: int = 8,
    structure_sds: float = 5.0,
    window: int = _WINDOW,
    alpha: float = 0.01,
    executor: Any = None,
) -> Mask:
    """Find stripes and blocks of raised contacts, in one condition or in all.

    A scan statistic (Kulldorff 1997) adds negative-binomial log-likelihood ratios over rectangles,
    against a background of distance decay and bin effects that is refitted without them. A
    rearrangement has sharp edges and an even interior; domains, compartments and loops seldom do.
    Only gains within a region are sought.

    Parameters
    ----------
    regions
        Where to look; see `expected_cis`.
    ignore
        Pixels that are no evidence either way, such as the loops to be tested.
    min_fold
        For a block in one condition: the step in contacts across its edges must not be clearly
        below this.
    min_shared_fold
        For a block in every condition, or in the only one: the step must be clearly above this,
        since nothing else tells it from the edge of a domain.
    min_length
        The least length of the longer side, in bins. Keep it above the width of a loop.
    structure_sds
        For a block in one condition: its log fold must pass so many standard deviations of the
        differences between the conditions nearby, which in real maps are compartments and domains.
    window
        The side of the squares that are scanned along the diagonal, in bins. They overlap by half,
        so everything within half a window of the diagonal is seen.
    alpha
        The approximate false-alarm rate for the whole map.

    Returns
    -------
    Mask
        The blocks to leave out, each with its evidence.

    References
    ----------
    Kulldorff (1997). Communications in Statistics: Theory and Methods 26, 1481.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> contacts = simulate(60, replicates={"wt": 2, "ko": 2}, blocks=[(10, 11, 20, 39, {"ko": 3})])
    >>> find_stripes(contacts).blocks.to_numpy()[0, :5].tolist()
    [10, 11, 20, 39, 'ko']
    """
    check_contacts(contacts)
    contacts._require_counts("The search for stripes")
    for name, fold in (("min_fold", min_fold), ("min_shared_fold", min_shared_fold)):
        reject(as_floats(fold, name, ndim=0) < 1, fold, name, "it must be 1 or more")
    window = check_integer(window, "window", minimum=windows.MIN_BINS)
    check_size(window, MAX_WINDOW, "bins in a window", "scan a map with wider bins")
    n, skipped = len(contacts.bins), contacts.mask
    if ignore is not None:
        found = locate_pixels(contacts.bins, ignore)
        skipped |= Mask(bins=np.zeros(n, bool), _keys=(found.i * n + found.j)[found.i >= 0])
    spans = windows.window_spans(contacts, find_regions(contacts.bins, regions), window)
    conditions = list(contacts._members)
    n_tests = sum((b - a) ** 2 / 2 for a, b in spans) * (len(conditions) + (len(conditions) > 1))
    rule = Rule(
        conditions,
        np.log(max(n_tests, 1)),
        np.log(max(n_tests, 1) / check_level(alpha, "alpha")),
        min_fold,
        min_shared_fold,
        check_integer(min_length, "min_length"),
        float(as_floats(structure_sds, "structure_sds", ndim=0)),
    )
    chunks = windows.windows(contacts, spans, skipped)
    scanned = list(run_chunks(scan, chunks, rule, executor=executor, label="Finding stripes"))
    blocks = _distinct(pd.DataFrame([row for rows in scanned for row in rows], columns=_COLUMNS))
    findings = [_report(contacts, row) for row in blocks.head(_MAX_REPORTED).itertuples()]
    if len(blocks) > _MAX_REPORTED:
        message = f"Found {len(blocks):,} stripes and blocks in all; the mask lists them."
        findings.append(notice("more_stripes", message, n=len(blocks)))
    elif not scanned:
        message = "The map has too few bins or contacts to be searched for stripes."
        findings.append(notice("stripes_not_searched", message))
    elif blocks.empty:
        findings.append(notice("no_stripes", "No stripe or block stands out in any condition."))
    return Mask(bins=np.zeros(n, bool), blocks=blocks, findings=Findings(findings))


def _report(contacts: Contacts, block: Any) -> Finding:
    sides = [(block.first1, block.last1), (block.first2, block.last2)]
    where = " x ".join(describe_bins(contacts.bins, *side) for side in sides)
    who = "every replicate" if block.condition == "all" else f"{block.condition} only"
    message = (
        f"A stripe or block of {counted(block.n_pixels, 'pixel')} at {where} has "
        f"{block.fold:.1f} times the expected contacts, in {who}."
    )
    return notice("stripe", message, **{name: getattr(block, name) for name in _COLUMNS})


def _distinct(blocks: pd.DataFrame) -> pd.DataFrame:
    """Drop a block that lies within a larger one, as seen from another window."""
    blocks = blocks.astype(dict.fromkeys(EDGES, int)).drop_duplicates(EDGES)
    edges = blocks[EDGES].to_numpy() * [-1, 1, -1, 1]
    inside = np.array([(edges >= own).all(axis=1).sum() > 1 for own in edges], bool)
    return blocks[~inside].sort_values("pvalue", kind="stable", ignore_index=True)
