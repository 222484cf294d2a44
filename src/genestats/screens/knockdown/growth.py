"""Each guide's fold change over a growth assay."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import as_counts, as_positive, counted
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Estimate
from genestats.screens import plots
from genestats.screens.data import TimeCourse


class GuideGrowth(Estimate[pd.Series]):
    """Each guide's log2 fold change, with the error of the mean over replicates.

    Attributes
    ----------
    replicates
        The fold changes of each replicate, guides by replicates.
    """

    replicates: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the guides in order of growth, with their replicates."""
        return plots.replicate_growth(self, ax)


@public
def guide_growth(
    course: TimeCourse, *, controls: Iterable[Any] | None = None, pseudocount: float = 0.5
) -> GuideGrowth:
    """Return each guide's log2(end / start), averaged over replicates.

    Each replicate is centred on its median over `controls`, or over all guides without them,
    which also removes differences in depth.

    Returns
    -------
    GuideGrowth
        Each guide's log2 fold change, with its error over replicates.

    Examples
    --------
    >>> start, end = pd.DataFrame({"r": [64, 64, 64]}), pd.DataFrame({"r": [128, 128, 32]})
    >>> guide_growth(TimeCourse(start=start, end=end), controls=[0, 1]).estimate.round(1).tolist()
    [0.0, 0.0, -2.0]
    """
    pseudocount = float(as_positive(pseudocount, "pseudocount", ndim=0))
    as_counts(course.start, "start", allow_nan=True)
    as_counts(course.end, "end", allow_nan=True)
    ratios = np.log2((course.end + pseudocount) / (course.start + pseudocount))
    baseline = ratios if controls is None else ratios[ratios.index.isin(list(controls))]
    if baseline.empty or not baseline.notna().any().all():
        raise InputError("No control guide has counts in every replicate: check their names.")
    ratios = ratios - baseline.median()
    n, findings = ratios.count(axis=1), []
    if len(partial := n.index[n < ratios.shape[1]]):
        message = f"Averaged {counted(len(partial), 'guide')} over the replicates with counts."
        findings.append(notice("missing_counts", message, "masked", first=partial[:20]))
    return GuideGrowth(
        estimate=ratios.mean(axis=1).rename("growth"),
        se=ratios.std(axis=1) / np.sqrt(n),
        df=(n - 1).where(n > 1),
        method="mean over replicates",
        scale="log2 fold change",
        replicates=ratios,
        findings=course.findings + findings,
    )
