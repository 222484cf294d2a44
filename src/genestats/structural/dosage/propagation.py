"""The dosage that an association uses, and how each panel member's measurement moves it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from genestats.core.checks import Array
from genestats.stats.equations.engine import carried
from genestats.structural.dosage.calibration import DosageCalibration, Part


@dataclass(frozen=True)
class Dosage:
    """One variant's dosage in every tagged sample.

    `pull` takes the sensitivity of some estimates to each sample's dosage, samples by estimates,
    and returns each sample's influence on them through the calibration.
    """

    values: Array
    pull: Callable[[Array], Array]


def as_shown(calibration: DosageCalibration, variant: str) -> Dosage:
    """Return the clipped ridge predictions. A clipped one does not move with the panel."""
    values, tags = calibration.dosage[variant].to_numpy(), calibration._tags.to_numpy()
    free = (values > 0) & (values < calibration._max_copies)

    def pull(sensitivity: Array) -> Array:
        total = np.zeros(sensitivity.shape)
        for part in _parts(calibration, variant):
            rows = part.rows[free[part.rows]]
            total[part.panel] = part.ridge.pull(tags[np.ix_(rows, part.markers)], sensitivity[rows])
        return total

    return Dosage(values, pull)


def recalibrated(calibration: DosageCalibration, variant: str) -> Dosage:
    """Regress the measured copies on ancestry and on the held-out predictions of every variant.

    The errors of the result are uncorrelated with it, whatever the shrinkage and the markers of
    the ridge fits. Those fits then only decide the precision, and this one carries the uncertainty.
    """
    tags, parts = calibration._tags.to_numpy(), _parts(calibration, variant)
    variants = calibration.dosage.columns
    design = np.zeros((len(tags), len(variants) + len(parts)))
    for at, part in enumerate(parts):
        design[part.rows, len(variants) + at] = 1
    measured = calibration.measured.reindex(calibration.dosage.index)
    for part in calibration._parts:
        column, ridge = design[:, variants.get_loc(part.variant)], part.ridge
        column[part.rows] = ridge.predict(tags[np.ix_(part.rows, part.markers)])
        # Held out from the slopes only: a mean without the sample would run against its value.
        kept = ridge.residuals * (1 - 1 / len(part.panel))
        column[part.panel] = measured[part.variant].to_numpy()[part.panel] - kept
    panel = np.concatenate([part.panel for part in parts])
    y, solver = measured[variant].to_numpy()[panel], np.linalg.pinv(design[panel], rcond=1e-10)
    values = design @ (solver @ y)
    leverage = np.einsum("ij,ji->i", design[panel], solver)
    residuals = (y - values[panel]) / np.maximum(1 - leverage, 0.01)

    def pull(sensitivity: Array) -> Array:
        total = np.zeros(sensitivity.shape)
        x = design[panel]
        total[panel] = carried(residuals[:, None] * x, x.T @ x, design.T @ sensitivity)
        return total

    return Dosage(values, pull)


def _parts(calibration: DosageCalibration, variant: str) -> list[Part]:
    return [part for part in calibration._parts if part.variant == variant]
