"""The table of estimators that reviewers ask for."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Seed, check_choice
from genestats.core.errors import GenestatsError
from genestats.core.findings import Findings, notice, quietly
from genestats.core.plotting import Axes, forest
from genestats.core.results import Result
from genestats.mr.choice import fit
from genestats.mr.data import MRData
from genestats.mr.estimators.constrained import constrained_ml
from genestats.mr.estimators.debiased import debiased_ivw
from genestats.mr.estimators.likelihood import max_likelihood, pc_gmm
from genestats.mr.estimators.linear import egger, ivw
from genestats.mr.estimators.median import multivariable_median, weighted_median
from genestats.mr.estimators.plurality import contamination_mixture, weighted_mode
from genestats.mr.estimators.results import MRFit
from genestats.mr.instruments import is_independent
from genestats.mr.outliers import Presso, find_reversed, presso, remove_reversed

_MOST_DRAWS = 20_000


class Sensitivity(Result):
    """The estimates of every method that applies.

    Attributes
    ----------
    table
        A row per ``method`` and ``exposure``: the estimate with its interval, the variants ``n``,
        ``conditional_f``, heterogeneity (``q``, ``q_df``, ``q_pvalue``, ``i_squared``), Egger's
        ``intercept`` with its error and p-value, and the codes of the method's ``doubts``.
    fits
        By method. The first, "default", is that of `fit`.
    skipped
        By method, why it does not apply.
    presso
        MR-PRESSO's tests, where it applies.
    """

    table: pd.DataFrame
    fits: Mapping[str, MRFit]
    skipped: Mapping[str, str]
    presso: Presso | None

    def plot(self, ax: Axes | None = None, *, exposure: str | None = None) -> Axes:
        """Draw one exposure's estimate by each method."""
        names = self.table["exposure"].unique()
        name = check_choice(exposure or names[0], names, "exposure")
        rows = self.table[self.table["exposure"] == name].set_index("method")
        return forest(rows.replace([-np.inf, np.inf], np.nan), ax, label=f"effect of {name}")

    def _describe(self) -> str:
        shown = self.table[["method", "exposure", "estimate", "lower", "upper", "pvalue", "n"]]
        return f"Sensitivity\n{shown.to_string(index=False, float_format='{:.4g}'.format)}"


@public
def sensitivity(data: MRData, *, rng: Seed = 0) -> Sensitivity:
    """Fit every estimator that applies to these instruments, as STROBE-MR asks.

    Those are the default of `fit`, IVW, maximum likelihood, Egger and constrained likelihood; with
    LD, principal-component GMM; for independent variants, the medians, MR-PRESSO and, with one
    exposure, the debiased IVW, the mode and the contamination mixture; and with sample sizes, IVW
    after Steiger filtering. Only the default's doubts warn.

    Returns
    -------
    Sensitivity
        A row for each method and exposure.

    References
    ----------
    Skrivankova et al. (2021). JAMA 326, 1614.
    """
    tests: list[Presso] = []

    def without_outliers(data: MRData) -> MRFit:
        tests.append(presso(data, n_draws=int(np.clip(40 * len(data), 1000, _MOST_DRAWS)), rng=rng))
        return tests[0].corrected or tests[0].fit

    methods: dict[str, Callable[[MRData], MRFit]] = {
        "IVW": ivw,
        "IVW, fixed effect": partial(ivw, model="fixed"),
        "maximum likelihood": partial(max_likelihood, covariance="many_weak"),
        "Egger": egger,
        "constrained maximum likelihood": partial(constrained_ml, rng=rng),
    }
    if not is_independent(data):
        methods["principal-component GMM"] = pc_gmm
    if len(data.exposures) > 1:
        methods["multivariable median"] = partial(multivariable_median, rng=rng)
    else:
        methods["debiased IVW"] = debiased_ivw
        methods["weighted median"] = partial(weighted_median, rng=rng)
        methods["weighted mode"] = partial(weighted_mode, rng=rng)
        methods["contamination mixture"] = contamination_mixture
    methods["MR-PRESSO"] = without_outliers
    methods["IVW after Steiger filtering"] = lambda d: ivw(remove_reversed(d, find_reversed(d)))
    fits, skipped = {"default": fit(data, rng=rng)}, {}
    for name, method in methods.items():
        try:
            with quietly():
                fits[name] = method(data)
        except GenestatsError as error:
            skipped[name] = str(error)
    table = pd.concat([_rows(name, each) for name, each in fits.items()], ignore_index=True)
    findings = fits["default"].findings + _disagreements(table)
    outliers = tests[0] if tests else None
    return Sensitivity(table=table, fits=fits, skipped=skipped, presso=outliers, findings=findings)


def _rows(method: str, result: MRFit) -> pd.DataFrame:
    about: dict[str, Any] = {name: getattr(result, name) for name in ("n", "q", "q_df", "q_pvalue")}
    about["i_squared"] = np.clip(1 - result.q_df / max(result.q, 1e-300), 0, 1)
    for name, part in (
        ("intercept", "estimate"),
        ("intercept_se", "se"),
        ("intercept_pvalue", "pvalue"),
    ):
        about[name] = getattr(result.intercept, part, np.nan)
    about["doubts"] = ",".join(
        dict.fromkeys(each.code for each in result.findings if each.doubtful)
    )
    rows = result.to_frame().rename_axis("exposure").reset_index().assign(**about)
    rows.insert(0, "method", method)
    return rows


def _disagreements(table: pd.DataFrame) -> Findings:
    clear = table[table["pvalue"] < 0.05].groupby("exposure")["estimate"]
    if not len(names := clear.min().index[clear.min() * clear.max() < 0]):
        return Findings()
    message = f"The methods find significant effects of opposite signs for {', '.join(names)}."
    return Findings([notice("methods_disagree", message, doubtful=True, exposures=names)])
