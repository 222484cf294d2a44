"""Association with calibrated dosages, with the calibration's uncertainty in the interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    as_floats,
    as_positive,
    check_choice,
    check_columns,
    check_integer,
    check_level,
    check_unique,
    counted,
    listing,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes, forest
from genestats.core.results import Estimate, Result
from genestats.stats import fit_glm
from genestats.stats.design import evaluate_formula
from genestats.structural.dosage.calibration import DosageCalibration
from genestats.structural.dosage.propagation import as_shown, recalibrated

_SCALES = {"gaussian": "difference", "binomial": "log odds ratio", "poisson": "log rate ratio"}
_MAX_LEVERAGE = 0.99


class DosageAssociation(Estimate[pd.Series]):
    """The effect of a copy of each variant, adjusted for the others.

    Attributes
    ----------
    se_fixed_dosage
        The standard error had the calibration been exact, for comparison with `se`.
    n
        The samples used.
    """

    se_fixed_dosage: pd.Series
    n: int


class DosageScan(Result):
    """One variant's association with each of several traits.

    Attributes
    ----------
    table
        By trait: estimate, se, lower and upper (95%), pvalue, n, status, and whether it is
        ``significant`` after Bonferroni's correction. The status is "ok", "too_few" or "failed".
    best
        The trait with the least p-value.
    fits
        By trait that could be fitted, its association with every variant.
    """

    table: pd.DataFrame
    best: Any
    fits: dict[Any, DosageAssociation]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each fitted trait's estimate with its 95% interval."""
        fit = self.fits[self.best]
        return forest(self.table.loc[list(self.fits)], ax, label=f"{fit.scale} {fit.units}")


@public
def associate(
    calibration: DosageCalibration,
    data: pd.DataFrame,
    *,
    outcome: str,
    covariates: str = "1",
    family: str = "gaussian",
    weights: Any = None,
    variants: Sequence[str] | None = None,
    recalibrate: bool = True,
) -> DosageAssociation:
    """Regress an outcome on calibrated dosages: regression calibration (Carroll and others 2006).

    The variance sums each sample's squared influence, through the outcome model and, for a panel
    member, through everyone's dosage. Both parts use leave-one-out residuals. The estimate is
    consistent for a linear model, and nearly so for odds and rate ratios of moderate size, if the
    tags bear on the outcome only through the variants.

    Parameters
    ----------
    calibration
        From `calibrate_dosage` or `calibrate_nested`.
    data
        Indexed by sample, with the outcome and covariates complete. It may be part of the cohort.
    covariates
        The right-hand side of a formula. Include the ancestry that the calibration used.
    family
        "gaussian", "binomial" or "poisson".
    weights
        Sampling weights: a column name, or a value per row.
    variants
        The dosages to put in the model; by default all.
    recalibrate
        Rescale the dosages by regressing the panel's measurements on their held-out predictions.
        Without this the dosages are used as shown, and their shrinkage and clipping inflate the
        estimate.

    Returns
    -------
    DosageAssociation
        The effect of one copy of each variant.

    References
    ----------
    Carroll et al. (2006). Measurement Error in Nonlinear Models, 2nd edition. Chapman & Hall.

    Examples
    --------
    >>> from genestats.structural import calibrate_nested, simulate
    >>> cohort, tags = simulate(3000, segment_effect=0.5)
    >>> fit = calibrate_nested(
    ...     tags, segment=cohort["measured_segment"], outer=cohort["measured_outer"],
    ...     ancestry=cohort["ancestry"],
    ... )
    >>> trait = associate(fit, cohort, outcome="trait", covariates="ancestry").term("segment")
    >>> trait.conf_int().lower < 0.5 < trait.conf_int().upper
    True
    """
    check_choice(family, _SCALES, "family")
    names = _variants(calibration, variants)
    at = _positions(calibration, data, [outcome])
    check_unique(data.index, "The samples of data", "keep one row of each, or use scan")
    if isinstance(weights, str):
        check_columns(data, [weights], "data")
        weights = data[weights]
    w = np.ones(len(data))
    if weights is not None:
        w = as_positive(align(weights, data.index, "weights"), "weights", ndim=1)
        w = w / w.mean()
    design, _, noticed = evaluate_formula(covariates, data)
    if clash := set(names) & set(design.columns):
        raise InputError(f"{listing(clash)} is both a dosage and a covariate: rename the column.")
    dosages = [(recalibrated if recalibrate else as_shown)(calibration, name) for name in names]
    design[names] = np.column_stack([dosage.values[at] for dosage in dosages])
    fit = fit_glm(data[outcome], design, family=family, weights=w, covariance="quasi")
    beta = fit.estimate[names]
    if beta.isna().any() or not fit.df >= 1:
        causes = " ".join(finding.message for finding in fit.findings if finding.doubtful)
        raise EstimationError(f"The data do not give the effect of {listing(names)}. {causes}")
    matrix, mean = design.loc[:, fit.estimate.notna()].to_numpy(), fit.fitted.to_numpy()
    variance = {"gaussian": 1.0, "binomial": mean * (1 - mean), "poisson": mean}[family]
    root = np.sqrt(w * variance)[:, None]
    basis, triangle = np.linalg.qr(matrix * root)
    reach = matrix @ np.linalg.solve(triangle, np.linalg.inv(triangle)[-len(names) :].T)
    leverage = np.minimum((basis**2).sum(axis=1), _MAX_LEVERAGE)
    direct = reach * (w * (as_floats(data[outcome], outcome) - mean) / (1 - leverage))[:, None]
    sensitivity = np.zeros((len(calibration.dosage), len(names)))
    sensitivity[at] = -reach * root**2  # of the estimates to each sample's linear predictor
    total = np.sum(
        [b * dosage.pull(sensitivity) for b, dosage in zip(beta, dosages, strict=True)], 0
    )
    total[at] += direct
    return DosageAssociation(
        estimate=beta,
        se=pd.Series(np.sqrt((total**2).sum(axis=0)), names, name="se"),
        se_fixed_dosage=pd.Series(np.sqrt((direct**2).sum(axis=0)), names, name="se"),
        df=fit.df,
        n=len(data),
        method="regression calibration",
        scale=_SCALES[family],
        units="per copy",
        findings=calibration.findings + noticed + fit.findings,
    )


@public
def scan(
    calibration: DosageCalibration,
    data: pd.DataFrame,
    *,
    outcome: str,
    by: str,
    variant: str | None = None,
    min_samples: int = 100,
    alpha: float = 0.05,
    **options: Any,
) -> DosageScan:
    """Run `associate` on each trait of a long table, such as the expression of nearby genes.

    `data` is indexed by sample, and `by` names its column of traits. `variant` is the dosage to
    report, by default the first. A trait with under `min_samples` rows is not tested, and one that
    cannot be fitted spoils no other. `options` go to `associate`.

    Returns
    -------
    DosageScan
        A row for each trait, and the trait with the strongest association.

    References
    ----------
    Carroll et al. (2006). Measurement Error in Nonlinear Models, 2nd edition. Chapman & Hall.

    Examples
    --------
    >>> from genestats.structural import calibrate_dosage, simulate
    >>> cohort, tags = simulate(1000, segment_effect=0.5, outer_effect=0)
    >>> fit = calibrate_dosage(tags, cohort["measured_segment"], ancestry=cohort["ancestry"])
    >>> long = cohort.melt("ancestry", ["trait", "age"], ignore_index=False)
    >>> scan(fit, long, outcome="value", by="variable", covariates="ancestry").best
    'trait'
    """
    names = _variants(calibration, options.get("variants"))
    variant = check_choice(variant or names[0], names, "variant")
    min_samples, alpha = check_integer(min_samples, "min_samples"), check_level(alpha, "alpha")
    _positions(calibration, data, [outcome, by])
    reject(data[by].isna(), data[by], f"'{by}'", "every row needs a trait")
    if not isinstance(options.get("weights"), str | None):
        raise InputError("In a scan, weights must be the name of a column.")
    fits, rows, findings = {}, {}, Findings(calibration.findings)
    for trait, part in data.groupby(by, observed=True):
        rows[trait] = {"n": len(part), "status": "too_few"}
        message = f"'{trait}' was not tested: it has {counted(len(part), 'sample')}."
        if len(part) >= min_samples:
            try:
                fits[trait] = associate(calibration, part, outcome=outcome, **options)
            except EstimationError as error:
                rows[trait]["status"], message = "failed", f"'{trait}' was not tested: {error}"
            else:
                rows[trait] |= {**fits[trait].to_frame().loc[variant], "status": "ok"}
                findings += fits[trait].findings
                continue
        findings += [notice(str(rows[trait]["status"]), message, "dropped", trait=trait)]
    if not fits:
        causes = " ".join(finding.message for finding in findings[-3:])
        raise EstimationError(f"No trait could be tested. {causes}")
    columns = ["estimate", "se", "lower", "upper", "pvalue", "n", "status"]
    table = pd.DataFrame.from_dict(rows, orient="index")[columns].rename_axis(by).sort_index()
    table["significant"] = table["pvalue"] < alpha / len(fits)
    best = (table["estimate"] / table["se"]).abs().idxmax()
    return DosageScan(table=table, best=best, fits=fits, findings=findings)


def _variants(calibration: DosageCalibration, variants: Sequence[str] | None) -> list[str]:
    if not isinstance(calibration, DosageCalibration):
        raise InputError("calibration must come from calibrate_dosage or calibrate_nested.")
    known = calibration.dosage.columns
    names = (
        list(known) if variants is None else [variants] if isinstance(variants, str) else variants
    )
    if not len(names):
        raise InputError("variants must name at least one dosage.")
    return [check_choice(name, known, "A variant") for name in dict.fromkeys(names)]


def _positions(calibration: DosageCalibration, data: pd.DataFrame, columns: list[str]) -> Array:
    if not isinstance(data, pd.DataFrame) or not len(data):
        raise InputError("data must be a DataFrame with rows, indexed by sample.")
    check_columns(data, columns, "data")
    at = calibration.dosage.index.get_indexer(data.index)
    if (at < 0).any():
        raise InputError(
            f"The samples {listing(data.index[at < 0].unique())} have no dosage. Index data by the "
            f"ids of the tags, such as {listing(calibration.dosage.index[:2])}, or leave them out."
        )
    return at
