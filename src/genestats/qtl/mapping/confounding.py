"""Peaks that go away once covariates are in the model."""

from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.qtl import plots
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.peaks import find_peaks, thresholds_of
from genestats.qtl.mapping.scanning import Scan, scan
from genestats.qtl.read.tables import by_individual


class ConfoundedPeaks(Detection):
    """The peaks of an unadjusted scan, and what the covariates do to them.

    Attributes
    ----------
    peaks
        A row per unadjusted peak: trait, chrom, marker_id, position_cm, lod, adjusted_lod (the
        highest within its drop interval), confounded, and for a confounded peak the covariate that
        alone lowers it most.
    unadjusted, adjusted
        The two scans, of the same individuals.
    """

    peaks: pd.DataFrame
    unadjusted: Scan
    adjusted: Scan

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw both scans of the trait whose LOD falls most."""
        trait = (self.unadjusted.lod - self.adjusted.lod).max().idxmax()
        both = {"adjusted": self.adjusted.lod[trait], "unadjusted": self.unadjusted.lod[trait]}
        return plots.curves(self.adjusted.positions, pd.DataFrame(both), ax, f"LOD of {trait}")

    def _flagged(self) -> Any:
        return self.peaks["marker_id"][self.peaks["confounded"]]


@public
def find_confounded_peaks(
    probs: Probabilities,
    phenotypes: Any,
    covariates: Any,
    *,
    kinship: Any = None,
    model: str = "auto",
    family: str = "gaussian",
    weights: Any = None,
    transform: str | None = None,
    threshold: Any = 3.0,
    executor: Any = None,
) -> ConfoundedPeaks:
    """Scan without and with covariates, and say which peaks go away.

    A peak goes away if, all through its drop interval, the adjusted LOD is below the threshold
    and below half of the peak. That happens where a batch follows ancestry. It also happens where
    the QTL acts through the covariate, which the data cannot tell apart. The arguments are those
    of `scan` and `find_peaks`.

    Returns
    -------
    ConfoundedPeaks
        The unadjusted peaks, whether each survives, and both scans.
    """
    options = {"kinship": kinship, "model": model, "executor": executor}
    options |= {"family": family, "weights": weights, "transform": transform}
    adjusted = scan(probs, phenotypes, covariates=covariates, **options)
    others = by_individual(covariates, probs.ids, "covariates", [])
    traits = by_individual(phenotypes, probs.ids, "phenotypes", [])
    traits = traits.loc[others.notna().all(axis=1), adjusted.status.index[adjusted.status == "ok"]]
    traits = traits.reindex(probs.ids)
    unadjusted = scan(probs, traits, **options)
    peaks, limits = (
        find_peaks(unadjusted, threshold=threshold),
        thresholds_of(threshold, unadjusted.status),
    )
    findings: list[Finding] = []
    outcomes = []
    for peak in peaks.itertuples():
        left = _highest(adjusted, peak)
        gone, cause = (
            bool(
                left
                < min(
                    limits.loc[peak.trait, "X" if peak.chrom == probs.x_chrom else "autosomes"],
                    peak.lod / 2,
                )
            ),
            None,
        )
        if gone:
            part, y = probs.select(peak.chrom), traits[[peak.trait]]
            alone = {
                name: _highest(scan(part, y, covariates=others[[name]], **options), peak)
                for name in (others if others.shape[1] > 1 else [])
            }
            cause = min(others, key=lambda name: alone.get(name, 0))
            message = (
                f"The peak of '{peak.trait}' on chromosome {peak.chrom} at "
                f"{peak.position_cm:.1f} cM falls from LOD {peak.lod:.1f} to {left:.1f} once "
                f"'{cause}' is a covariate."
            )
            evidence = {"trait": peak.trait, "marker_id": peak.marker_id, "covariate": cause}
            findings.append(notice("confounded_peak", message, "adjusted", **evidence))
        outcomes.append((left, gone, cause))
    verdicts = pd.DataFrame(outcomes, columns=["adjusted_lod", "confounded", "covariate"])
    return ConfoundedPeaks(
        peaks=peaks.iloc[:, :5].join(verdicts.astype({"adjusted_lod": float, "confounded": bool})),
        unadjusted=unadjusted,
        adjusted=adjusted,
        findings=adjusted.findings + findings,
    )


def _highest(result: Scan, peak: Any) -> float:
    inside = result.positions["position_cm"].between(peak.drop_lower_cm, peak.drop_upper_cm)
    return float(
        result.lod.loc[inside & (result.positions["chrom"] == peak.chrom), peak.trait].max()
    )
