"""Copy dosage for a whole cohort, from tag markers and a directly measured validation panel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_series
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_positive,
    check_columns,
    check_size,
    check_unique,
    counted,
    listing,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.genetics.genotypes.data import as_dosages
from genestats.stats.penalised.ridge import Ridge, fit_ridge
from genestats.structural import plots
from genestats.structural.data import Tags

_MIN_PANEL = 10
_MAX_MARKERS = 20_000
_POOR_R2 = 0.3
_INSEPARABLE = 0.95  # correlation between two calibrated dosages
_EVERYONE = "all"


@dataclass(frozen=True)
class Part:
    """One variant's fit in one ancestry group: positions among the samples and the markers."""

    variant: str
    group: Any
    rows: Array
    panel: Array
    markers: Array
    ridge: Ridge


class DosageCalibration(Result):
    """Calibrated dosages, and how well the tags predict them.

    Attributes
    ----------
    dosage
        Samples by variants: expected copies given the tags. Panel members get predictions too, so
        that everyone's dosage has the same meaning.
    accuracy
        By variant and ancestry: the panel's ``n``, the ``penalty``, and the leave-one-out ``r2``
        and ``rmse``.
    measured, held_out
        Panel samples by variants: the measurement, and its prediction from the other samples.
    markers
        By variant, the markers used.
    """

    dosage: pd.DataFrame
    accuracy: pd.DataFrame
    measured: pd.DataFrame
    held_out: pd.DataFrame
    markers: Mapping[str, list[str]]
    _tags: pd.DataFrame
    _parts: tuple[Part, ...]
    _max_copies: float

    def predict(self, tags: Tags | pd.DataFrame, *, ancestry: Any = None) -> pd.DataFrame:
        """Return the dosages of new samples, whose tags count the same alleles."""
        frame = _as_tags(tags)[0]
        groups = _groups(ancestry, frame.index)
        if new := set(groups) - {part.group for part in self._parts}:
            known = self.accuracy.index.unique("ancestry")
            raise InputError(f"There is no calibration for {listing(new)}, only {listing(known)}.")
        dosage = pd.DataFrame(np.nan, frame.index, self.dosage.columns)
        for part in self._parts:
            check_columns(frame, self.markers[part.variant], "tags")
            values = frame.loc[groups == part.group, self.markers[part.variant]].to_numpy()
            dosage.loc[groups == part.group, part.variant] = part.ridge.predict(values)
        return dosage.clip(0, self._max_copies)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the first variant's measurements against their held-out predictions."""
        return plots.held_out_dosages(self, ax)

    def _describe(self) -> str:
        table = self.accuracy.to_string(float_format="{:.3g}".format)
        return f"DosageCalibration of {counted(len(self.dosage), 'sample')}\n{table}"


@public
def calibrate_dosage(
    tags: Tags | pd.DataFrame,
    measured: pd.Series | pd.DataFrame,
    *,
    ancestry: Any = None,
    markers: Mapping[str, Any] | None = None,
    max_copies: float = 2,
) -> DosageCalibration:
    """Predict everyone's copy number from tag markers, within each ancestry.

    Each fit is a ridge regression of the measurement on standardised markers, at the best of 61
    penalties by leave-one-out error. Predictions stay continuous and are clipped to 0 and
    `max_copies`. The panel may be chosen on the tags and ancestry, but not on the measurement.

    Parameters
    ----------
    tags
        Samples by markers, indexed by sample. A missing dosage counts as the panel's mean.
    measured
        Copies in the validation panel, by sample; a frame has a column per variant. Noise that
        is unrelated to the tags does no harm, so do not round them.
    ancestry
        A label for each sample of `tags`. Linkage differs between groups, and a pooled fit
        ignores that.
    markers
        By variant, the markers to use. By default each uses all.

    Returns
    -------
    DosageCalibration
        Everyone's dosage, and the held-out accuracy in each ancestry.

    References
    ----------
    Hoerl and Kennard (1970). Technometrics 12, 55.

    Examples
    --------
    >>> from genestats.structural import simulate
    >>> cohort, tags = simulate(1500)
    >>> fit = calibrate_dosage(tags, cohort["measured_segment"], ancestry=cohort["ancestry"])
    >>> bool((fit.accuracy["r2"] > 0.6).all())
    True
    """
    frame, findings = _as_tags(tags)
    max_copies = float(as_positive(max_copies, "max_copies", ndim=0))
    panel, noticed = _panel(measured, frame.index, max_copies)
    groups, matrix = _groups(ancestry, frame.index), frame.to_numpy()
    if extra := set(markers or {}) - set(panel.columns):
        raise InputError(f"markers names {listing(extra)}; the variants are {listing(panel)}.")
    chosen = {name: list((markers or {}).get(name, frame.columns)) for name in panel.columns}
    parts, rows = [], {}
    dosage, held_out = (np.full(panel.shape, np.nan) for _ in range(2))
    for at, (variant, names) in enumerate(chosen.items()):
        check_columns(frame, names, "tags")
        if not names:
            raise InputError(f"markers lists no marker for '{variant}'.")
        check_size(len(names), _MAX_MARKERS, "tag markers", "keep those near the variant")
        y, columns = panel[variant].to_numpy(), frame.columns.get_indexer(names)
        for part in _fit(variant, matrix, columns, y, groups):
            errors, known = part.ridge.residuals, y[part.panel]
            dosage[part.rows, at] = part.ridge.predict(matrix[np.ix_(part.rows, columns)])
            held_out[part.panel, at] = known - errors
            r2 = 1 - np.mean(errors**2) / known.var() if np.ptp(known) else np.nan
            rmse = np.sqrt(np.mean(errors**2))
            rows[variant, part.group] = len(known), part.ridge.penalty, r2, rmse
            parts.append(part)
    index = pd.MultiIndex.from_tuples(list(rows), names=["variant", "ancestry"])
    accuracy = pd.DataFrame(list(rows.values()), index, ["n", "penalty", "r2", "rmse"])
    dosages = pd.DataFrame(dosage.clip(0, max_copies), frame.index, panel.columns)
    in_panel = panel.notna().any(axis=1)
    return DosageCalibration(
        dosage=dosages,
        accuracy=accuracy,
        measured=panel[in_panel],
        held_out=pd.DataFrame(held_out, frame.index, panel.columns)[in_panel],
        markers=chosen,
        findings=findings + noticed + _diagnose(accuracy, dosages),
        _tags=frame,
        _parts=tuple(parts),
        _max_copies=max_copies,
    )


@public
def calibrate_nested(
    tags: Tags | pd.DataFrame,
    *,
    segment: pd.Series,
    outer: pd.Series,
    ancestry: Any = None,
    blocks: Mapping[str, Any] | pd.Series | None = None,
) -> DosageCalibration:
    """Calibrate a nested segment and the orientation of the inversion around it, side by side.

    The result has the variants "segment" and "outer", and `associate` adjusts each for the other.

    `segment` and `outer` are the panel's measured copies. With `blocks`, a label by marker, each
    uses only the block that predicts it best. For the segment that is judged on the part that the
    measured orientation does not explain, so that the outer tags cannot stand in for it.

    Returns
    -------
    DosageCalibration
        The dosages ``segment`` and ``outer``, with their accuracy.

    References
    ----------
    Hoerl and Kennard (1970). Technometrics 12, 55.

    Examples
    --------
    >>> from genestats.structural import simulate
    >>> cohort, tags = simulate(1500)
    >>> fit = calibrate_nested(
    ...     tags, segment=cohort["measured_segment"], outer=cohort["measured_outer"],
    ...     ancestry=cohort["ancestry"], blocks={name: name[0] for name in tags},
    ... )
    >>> fit.findings.get("tagging_block").evidence["block"]
    's'
    """
    frame, findings = _as_tags(tags)
    measured = pd.concat(
        {"segment": _one(segment, "segment"), "outer": _one(outer, "outer")}, axis=1
    )
    markers = None
    if blocks is not None:
        markers, noticed = _tagging_blocks(frame, measured, ancestry, pd.Series(blocks))
        findings += noticed
    fit = calibrate_dosage(frame, measured, ancestry=ancestry, markers=markers)
    return replace(fit, findings=findings + fit.findings)


def _tagging_blocks(
    tags: pd.DataFrame, measured: pd.DataFrame, ancestry: Any, blocks: pd.Series
) -> tuple[dict[str, list[str]], list[Finding]]:
    check_unique(blocks.index, "The markers of blocks")
    blocks = blocks.reindex(tags.columns)
    if blocks.isna().any():
        raise InputError(f"blocks has no label for {listing(blocks.index[blocks.isna()])}.")
    groups, matrix = _groups(ancestry, tags.index), tags.to_numpy()
    segment, outer = _panel(measured, tags.index, 2)[0].to_numpy().T
    both, own = ~np.isnan(segment + outer), np.full(len(segment), np.nan)
    for group in np.unique(groups[both]):
        rows = both & (groups == group)
        design = np.column_stack([np.ones(rows.sum()), outer[rows]])
        own[rows] = segment[rows] - design @ np.linalg.lstsq(design, segment[rows])[0]
    markers, findings = {}, []
    for variant, y in (("segment", own), ("outer", outer)):
        r2 = {}
        for block in sorted(blocks.unique(), key=str):
            parts = _fit(variant, matrix, np.flatnonzero(blocks == block), y, groups)
            total = sum(len(part.panel) * y[part.panel].var() for part in parts)
            r2[block] = 1 - sum((p.ridge.residuals**2).sum() for p in parts) / max(total, 1e-300)
        best = max(r2, key=r2.__getitem__)
        markers[variant] = list(blocks.index[blocks == best])
        message = f"Block '{best}' tags the {variant} dosage best (held-out r2 {r2[best]:.2f})."
        findings.append(notice("tagging_block", message, "inferred", block=best, r2=r2))
    return markers, findings


def _fit(variant: str, tags: Array, markers: Array, y: Array, groups: Array) -> list[Part]:
    parts = []
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        panel = rows[~np.isnan(y[rows])]
        if len(panel) < _MIN_PANEL:
            raise EstimationError(
                f"Ancestry '{group}' has {counted(len(panel), 'panel sample')} for '{variant}', "
                f"and needs {_MIN_PANEL}: merge it with another group, or leave its samples out."
            )
        ridge = fit_ridge(tags[np.ix_(panel, markers)], y[panel])
        parts.append(Part(variant, group, rows, panel, markers, ridge))
    return parts


def _as_tags(tags: Tags | pd.DataFrame) -> tuple[pd.DataFrame, Findings]:
    frame, findings = (tags.dosage, tags.findings) if isinstance(tags, Tags) else (tags, Findings())
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError("tags must be a DataFrame of samples by markers, indexed by sample.")
    samples = check_unique(frame.index, "The samples of tags")
    values = as_dosages(frame, "tags")
    missing = np.isnan(values)
    if (blank := missing.all(axis=1)).any():
        raise InputError(f"{listing(samples[blank])} have no tag dosage at all: leave them out.")
    if n := int(missing.sum()):
        message = f"Filled in {counted(n, 'missing tag dosage')} with the panel's mean."
        serious = n > 0.1 * missing.size
        findings += [notice("missing_tags", message, "imputed", doubtful=serious, n=n)]
    return pd.DataFrame(values, samples, check_unique(frame.columns, "The markers")), findings


def _one(values: Any, name: str) -> pd.Series:
    if not isinstance(values, pd.Series):
        raise InputError(f"{name} must be a Series of copies by sample.")
    check_unique(values.index, f"The samples of {name}")
    return values


def _panel(measured: Any, samples: pd.Index, most: float) -> tuple[pd.DataFrame, list[Finding]]:
    """Return the measurements for every tagged sample, NaN outside the panel."""
    if not isinstance(measured, pd.DataFrame):
        measured = _one(measured, "measured").to_frame(measured.name or "dosage")
    check_unique(measured.index, "The samples of measured")
    names = check_unique(measured.columns.map(str), "The variants of measured")
    values = as_floats(measured, "measured", allow_nan=True)
    rule = f"copies lie near 0 to {most:g}; write missing codes as NaN, or raise max_copies"
    reject((values <= -1) | (values > most + 1.5), measured, "measured", rule)
    panel = pd.DataFrame(values, measured.index, names).dropna(how="all")
    untagged, findings = panel.index[~panel.index.isin(samples)], []
    if len(untagged) == len(panel):
        raise InputError(
            f"No measured sample has tags: the panel's ids look like {listing(panel.index[:2])}, "
            f"and those of tags like {listing(samples[:2])}."
        )
    if n := len(untagged):
        message = f"Left out {counted(n, 'panel sample')} without tags: {listing(untagged)}."
        findings.append(notice("untagged_samples", message, "dropped", doubtful=True, n=n))
    return panel.reindex(samples), findings


def _groups(ancestry: Any, samples: pd.Index) -> Array:
    if ancestry is None:
        return np.full(len(samples), _EVERYONE)
    if np.ndim(ancestry) != 1:
        raise InputError("ancestry must hold a label for each sample.")
    labels = align_series(ancestry, samples, "ancestry").astype(object)
    reject(labels.isna(), labels, "ancestry", "every sample needs a group")
    return labels.to_numpy().astype(str)


def _diagnose(accuracy: pd.DataFrame, dosage: pd.DataFrame) -> list[Finding]:
    findings = []
    for (variant, group), r2 in accuracy["r2"].items():
        if np.isnan(r2):
            message = f"'{variant}' does not vary in the panel of ancestry '{group}'."
            findings.append(notice("constant_in_panel", message, variant=variant, ancestry=group))
        elif r2 < _POOR_R2:
            message = (
                f"The tags predict '{variant}' poorly in ancestry '{group}' (held-out r2 "
                f"{r2:.2f}), so its dosage there carries little information."
            )
            findings.append(notice("poor_calibration", message, doubtful=True, r2=r2))
    correlation = dosage.corr().abs().to_numpy()
    for first, second in np.argwhere(np.triu(correlation > _INSEPARABLE, 1)):
        names, r = dosage.columns[[first, second]], correlation[first, second]
        message = f"The dosages of {listing(names)} correlate at {r:.3f}: too close to tell apart."
        findings.append(notice("inseparable", message, doubtful=True, correlation=r))
    return findings
