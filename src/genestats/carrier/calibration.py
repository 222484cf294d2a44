"""Sensitivity and false-positive rates from control samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import check_columns, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.io.roles import name_key
from genestats.stats.misclassification.error_rates import NEGATIVE, ErrorRates, stratum_label

_NON_CARRIER = {"none", "negative", "neg", "noncarrier", "wildtype", "wt", "normal"}


@public
def calibrate(controls: pd.DataFrame, *, by: str | Sequence[str] = ()) -> ErrorRates:
    """Count how often controls of known class are called, with no smoothing.

    Parameters
    ----------
    controls
        A row per control: its true class in ``reference`` ("none" or "negative" for a
        non-carrier), and its ``call``.
    by
        The columns that define a stratum, such as ancestry and lot.

    Returns
    -------
    ErrorRates
        Each class's sensitivity and false-positive rate, by stratum.

    Examples
    --------
    >>> truth, calls = ["del"] * 4 + ["none"] * 2, ["del"] * 3 + ["none"] * 3
    >>> calibrate(pd.DataFrame({"reference": truth, "call": calls})).sensitivity["del"].item()
    0.75
    """
    by = [by] if isinstance(by, str) else list(by)
    check_columns(controls, ["reference", "call", *by], "controls")
    findings = []
    for column in ("reference", *by):
        if blank := int(controls[column].isna().sum()):
            raise InputError(f"controls has no '{column}' in {counted(blank, 'row')}: fill it in.")
    if blank := int(controls["call"].isna().sum()):
        message = f"Left out {counted(blank, 'control')} with no call."
        findings.append(notice("controls_without_call", message, "dropped", n=blank))
    frame = controls[controls["call"].notna()].reset_index(drop=True)
    truth, call = (_with_negative(frame[column]) for column in ("reference", "call"))
    classes = sorted({*truth, *call} - {NEGATIVE}, key=str)
    if not classes or not (truth == NEGATIVE).any():
        raise InputError(
            f"controls needs carriers, and non-carriers labelled '{NEGATIVE}', with calls; "
            f"it has {listing(truth.unique()) or 'no rows'}."
        )
    strata = [frame[column] for column in by] or np.full(len(frame), "all")

    def tally(labels: pd.Series) -> pd.DataFrame:
        return pd.DataFrame({name: labels == name for name in classes}).groupby(strata).sum()

    negatives, positives = (truth == NEGATIVE).groupby(strata).sum().rename(None), tally(truth)
    if n := int(((truth != call) & (truth != NEGATIVE) & (call != NEGATIVE)).sum()):
        message = (
            f"{counted(n, 'carrier control')} got the call of another class. They count as missed, "
            "as the model has no calls across classes."
        )
        findings.append(notice("calls_across_classes", message, n=n))
    if len(lacking := positives.index[(positives == 0).any(axis=1) | (negatives == 0)]):
        names = list(map(stratum_label, lacking))
        message = f"The stratum {listing(names)} lacks controls of some class, and cannot be used."
        findings.append(notice("stratum_without_controls", message, doubtful=True, strata=names))
    return ErrorRates(
        detected=tally(truth.where(truth == call, NEGATIVE)),
        positive_controls=positives,
        false_calls=tally(call.where(truth == NEGATIVE, NEGATIVE)),
        negative_controls=negatives,
        findings=Findings(findings),
    )


def _with_negative(labels: pd.Series) -> pd.Series:
    spelt = [label for label in labels.unique() if name_key(label) in _NON_CARRIER]
    return labels.astype(object).where(~labels.isin(spelt), NEGATIVE)
