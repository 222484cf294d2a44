"""Places where far more individuals recombine than the map allows."""

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import check_level, listing
from genestats.core.findings import Findings, notice
from genestats.core.results import Detection
from genestats.qtl.hmm.paths import Paths

_SPAN = 6  # markers, since a path places a crossover only roughly
_LEAST_FOLD = 2.0


class MapBreaks(Detection):
    """The worst stretch of each chromosome.

    Attributes
    ----------
    table
        By chromosome: from_cm, to_cm, the crossovers observed and expected, pvalue and flagged.
    """

    table: pd.DataFrame


@public
def find_map_breaks(paths: Paths, *, alpha: float = 0.001) -> MapBreaks:
    """Find stretches with twice the crossovers that their length and markers predict, or more.

    A segment that the map reverses or misplaces does that at its ends, as do wrong founder calls.
    The counts, from `viterbi`, are tested as Poisson, with Bonferroni's correction at `alpha`.

    Returns
    -------
    MapBreaks
        Whose `flagged` has the chromosomes.

    References
    ----------
    Broman (2010). Genetic map construction with R/qtl. University of Wisconsin, report 214.
    """
    alpha, rows = check_level(alpha, "alpha"), {}
    for chrom, markers in paths.positions.groupby("chrom", sort=False):
        places = markers["position_cm"].to_numpy()
        if len(places) <= 3 * _SPAN or not np.ptp(places):
            continue
        changes = np.diff(paths.codes[markers.index].to_numpy(), axis=1) != 0
        total = np.r_[0, changes.sum(axis=0).cumsum()]
        seen, length = total[_SPAN:] - total[:-_SPAN], places[_SPAN:] - places[:-_SPAN]
        due = total[-1] * np.maximum(length / np.ptp(places), _SPAN / len(places))
        pvalue = special.gammainc(np.maximum(seen, 1e-9), 1.25 * due + 1e-9) * len(paths.positions)
        at = int(np.argmin(pvalue))
        flagged = pvalue[at] < alpha and seen[at] > _LEAST_FOLD * due[at]
        rows[chrom] = places[at], places[at + _SPAN], seen[at], due[at], min(pvalue[at], 1), flagged
    names = ["from_cm", "to_cm", "observed", "expected", "pvalue", "flagged"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="chrom"), names).astype(
        {"flagged": bool}
    )
    findings = Findings()
    if table["flagged"].any():
        stretches = listing(
            f"{row.observed} for {row.expected:.0f} on {row.Index} at {row.from_cm:.0f} cM"
            for row in table[table["flagged"]].itertuples()
        )
        message = f"There are too many crossovers ({stretches}): check the markers' order there."
        findings += [notice("map_break", message, doubtful=True)]
    return MapBreaks(table=table, findings=findings)
