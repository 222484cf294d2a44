"""An unlabelled technical grouping of donors, and its confounding with genotype."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.findings import notice
from genestats.core.intervals import wald_pvalue
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.eqtl import plots
from genestats.eqtl.donors import donor_dosage
from genestats.stats import Gap, find_gap


class TechnicalGroup(Detection):
    """Whether donors fall in two groups on a technical measure.

    Attributes
    ----------
    gap
        The gap between the groups.
    correlation, pvalue
        Of membership with genotype; NaN without a group.
    """

    gap: Gap
    correlation: float
    pvalue: float
    _dosage: pd.Series

    @property
    def in_group(self) -> pd.Series:
        """By donor, whether it is in the upper group: the covariate to adjust for."""
        return self.gap.above.rename("technical_group")

    def to_frame(self) -> pd.DataFrame:
        """Return each donor's measure, genotype and group."""
        columns = {"measure": self.gap.values, "genotype": self._dosage.to_numpy()}
        return pd.DataFrame({**columns, "technical_group": self.in_group})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the measure against genotype, with the upper group in orange."""
        return plots.technical_group(self, ax)

    def _flagged(self) -> Any:
        return self.gap.values.index[self.gap.above]


@public
def find_technical_group(
    measure: pd.Series, genotype: pd.Series, *, alpha: float = 0.05
) -> TechnicalGroup:
    """Look for two groups of donors in a technical measure, such as mean contamination.

    Such donors often differ in more than the measure, so removing ambient counts does not replace
    adjusting for `in_group`.

    Parameters
    ----------
    measure, genotype
        By donor.
    alpha
        The false-alarm rate where the measure is normal. It is generous because a needless
        covariate costs little, and a missed one biases the effect.

    Returns
    -------
    TechnicalGroup
        The two groups, if there are two, and their correlation with genotype.
    """
    dosage = donor_dosage(genotype, measure.index.astype(str))
    measure = measure.rename(measure.name or "the technical measure")
    gap = find_gap(measure, assume_normal=len(measure) <= 2000, min_size=3, alpha=alpha)
    correlation, pvalue, findings = np.nan, np.nan, gap.findings
    if gap.found and dosage.std() > 0:
        correlation, df = float(np.corrcoef(gap.above, dosage)[0, 1]), len(dosage) - 2
        pvalue = wald_pvalue(correlation, np.sqrt(max(1 - correlation**2, 0) / df), df)
        message = (
            f"{gap.above.sum()} of {len(dosage)} donors form a technical group, whose correlation "
            f"with genotype is {correlation:.2f} (p = {pvalue:.2g})."
        )
        code = "confounded_group" if pvalue < 0.05 else "technical_group"
        findings += [notice(code, message, donors=measure.index[gap.above], r=correlation)]
    return TechnicalGroup(
        gap=gap, correlation=correlation, pvalue=pvalue, findings=findings, _dosage=dosage
    )
