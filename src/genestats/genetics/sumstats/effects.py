"""Working out beta, its standard error and the p-value from what a file has instead."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.checks import listing, reject
from genestats.core.errors import ColumnError
from genestats.core.findings import Finding, notice
from genestats.io.roles import name_key
from genestats.stats.tails import neg_log10_from_z, z_from_neg_log10

_RATIOS = {"odds_ratio": "log odds", "hazard_ratio": "log hazard"}
_LIMITS = [
    re.compile(rf"(or|hr|beta)?(95)?(ci)?(95)?({side})(95)?(ci|cl|limit)?(95)?(or|hr|effect)?")
    for side in ("l|lower|low|lo", "u|upper|high|up|hi")
]
_WIDTH_95 = 2 * special.ndtri(0.975)


def fill_effects(frame: pd.DataFrame, source: str, findings: list[Finding]) -> str:
    """Fill in beta, se and the p-value's logarithm, and return the scale if the file shows it."""

    def has(name: str) -> bool:
        return name in frame and (frame.empty or bool(frame[name].notna().any()))

    if "_height" in frame:  # a logarithmic column comes first, and then the p-value's digits
        height = frame.pop("_height")
        given = frame.get("neg_log10_pvalue")
        frame["neg_log10_pvalue"] = height if given is None else given.fillna(height)
    ratio = next((name for name in _RATIOS if has(name)), None)
    scale, limits = _RATIOS.get(ratio or "", ""), _limits(frame)
    if not has("beta") and ratio:
        labelled = frame[ratio].set_axis(frame["variant_id"])
        reject(labelled < 0, labelled, f"{source}: {ratio}", "a ratio cannot be negative")
        frame["beta"] = _log(frame[ratio])
        message = f"{source}: took the logarithm of the {ratio.replace('_', ' ')}."
        findings.append(notice("log_ratio", message, "converted"))
    elif not has("beta") and has("z") and (has("se") or has("n")):
        if not has("se"):
            frame["se"], scale = frame["n"].where(frame["n"] > 0) ** -0.5, "correlation"
            message = f"{source} has only z-scores: beta is z / sqrt(n), a correlation."
            findings.append(notice("effects_from_z", message, "imputed"))
        frame["beta"] = frame["z"] * frame["se"]
    if has("beta") and not has("se") and (has("z") or has("neg_log10_pvalue")):
        z: Any = frame["z"] if has("z") else z_from_neg_log10(frame["neg_log10_pvalue"])
        frame["se"] = (frame["beta"] / z).abs().where(lambda se: np.isfinite(se) & (se > 0))
        message = f"{source} has no standard errors: worked them out from beta and its test."
        findings.append(notice("se_from_pvalue", message, "imputed"))
    elif has("beta") and not has("se") and limits:
        frame["se"] = _se_from_limits(frame, limits, source)
        message = f"{source} has no standard errors: took {listing(limits)} as 95% limits."
        findings.append(notice("se_from_interval", message, "imputed", columns=limits))
    for name in ("beta", "se"):
        if not has(name):
            empty = f"the column for '{name}' is empty" if name in frame else f"none for '{name}'"
            raise ColumnError(
                f"{source} has no values for '{name}': it has {listing(frame.columns, 15)}, and "
                f"{empty}. Name another with --column {name}=NAME, or columns={{'{name}': 'NAME'}}."
            )
    _fill_pvalues(frame)
    return scale


def convert_htp(frame: pd.DataFrame, source: str, findings: list[Finding]) -> str:
    """Put REGENIE's ``--htp`` output on one scale: a trait with controls has odds ratios."""
    binary = frame["n_controls"].notna()
    if binary.any():
        frame["beta"] = _log(frame["beta"]).where(binary, frame["beta"])
        message = f"{source}: took the logarithm of the odds ratio."
        findings.append(notice("log_ratio", message, "converted"))
    frame["se"] = _se_from_limits(frame, _limits(frame), source)
    frame["n"] = frame["n_cases"] + frame["n_controls"].fillna(0)
    return "log odds" if binary.all() else ""


def _log(ratios: pd.Series) -> pd.Series:
    return np.log(ratios.where(ratios > 0))


def _limits(frame: pd.DataFrame) -> list[str]:
    """Return the columns of the lower and upper confidence limits, if there is one pair."""
    numeric = [name for name in frame if frame[name].dtype.kind in "if" and len(name) > 2]
    sides = [[name for name in numeric if side.fullmatch(name_key(name))] for side in _LIMITS]
    return [names[0] for names in sides] if all(len(names) == 1 for names in sides) else []


def _se_from_limits(frame: pd.DataFrame, limits: list[str], source: str) -> pd.Series:
    """Use the limits on whichever scale, beta's or its exponential, centres them on beta."""
    if not limits:
        raise ColumnError(f"{source} has lost its confidence limits, which give its errors.")
    (lower, upper), beta = (frame[name].astype(float) for name in limits), frame["beta"]
    off_centre = ((lower + upper) / 2 - beta).abs()
    logged = ((_log(lower) + _log(upper)) / 2 - beta).abs() < off_centre
    se = (_log(upper) - _log(lower)).where(logged, upper - lower) / _WIDTH_95
    return se.where(np.isfinite(se) & (se > 0))


def _fill_pvalues(frame: pd.DataFrame) -> None:
    """Take a p-value that is missing, zero or only a bound from beta and se."""
    if "neg_log10_pvalue" not in frame:
        return
    height = frame["neg_log10_pvalue"].to_numpy(float, copy=True)
    lacking = ~np.isfinite(height)
    if lacking.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            z = frame["beta"].to_numpy()[lacking] / frame["se"].to_numpy()[lacking]
        height[lacking] = neg_log10_from_z(z)
    if "_least_height" in frame:
        least = frame.pop("_least_height")
        height = np.fmax(height, least.to_numpy())
        frame["pvalue"] = frame["pvalue"].where(least.isna(), 10.0**-height)
    frame["neg_log10_pvalue"] = height
