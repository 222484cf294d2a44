"""The report of a Mendelian randomization."""

from functools import partial

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Seed
from genestats.core.errors import GenestatsError
from genestats.core.findings import quietly
from genestats.mr import MRFit, Sensitivity, leave_one_out, sensitivity
from genestats.report.sections import Section, write_page

_ESTIMATES = ["method", "exposure", "estimate", "lower", "upper", "pvalue", "n", "q", "q_pvalue"]


@public
def write_mr_report(fit: MRFit, path: PathLike, *, rng: Seed = 0) -> None:
    """Write a fit with its flow of variants, its sensitivity table, and the diagnostic plots."""
    data, chosen = fit.data, fit.findings.get("method_chosen")
    with quietly():
        checks = sensitivity(data, rng=rng)
    about = "; ".join(filter(None, [fit.scale, fit.units]))
    lead = [chosen.message if chosen else f"By {fit.method}.", f"Effects are {about}."]
    scatters = [partial(fit.plot_scatter, exposure=name) for name in data.exposures]
    forests = [partial(checks.plot, exposure=name) for name in data.exposures]
    skipped = [f"{name} does not apply. {why}" for name, why in checks.skipped.items()]
    sections = [
        Section("Estimate", lead, fit.to_frame().reset_index(), scatters),
        Section("Instruments", (), data.flow().reset_index()),
        Section("Other estimators", skipped, checks.table[_ESTIMATES], forests),
        Section("Pleiotropy", _tests(checks), None, _diagnostics(fit)),
        Section("Variants", (), data.to_frame().dropna(axis=1, how="all").reset_index()),
    ]
    title = f"{', '.join(data.exposures)} on {data.outcome}"
    write_page(path, title, sections, fit.findings + checks.findings)


def _tests(checks: Sensitivity) -> list[str]:
    lines, ivw, egger = [], checks.fits.get("IVW"), checks.fits.get("Egger")
    if ivw and ivw.q_df:
        lines.append(f"Cochran's Q is {ivw.q:.4g} on {ivw.q_df} df (p = {ivw.q_pvalue:.2g}).")
    if egger and (intercept := egger.intercept):
        lines.append(
            f"Egger's intercept is {intercept.estimate:.3g}, with a standard error of "
            f"{intercept.se:.2g} (p = {intercept.pvalue:.2g})."
        )
    if presso := checks.presso:
        outliers = ", ".join(map(str, presso.flagged)) or "none"
        lines.append(
            f"MR-PRESSO's global test has p = {presso.global_pvalue:.2g}. Outliers: {outliers}."
        )
        for name, share in presso.distortion.dropna().items():
            pvalue = presso.distortion_pvalue[name]
            lines.append(f"They distort the effect of {name} by {share:.0%} (p = {pvalue:.2g}).")
    return lines or ["There are too few instruments to test for it."]


def _diagnostics(fit: MRFit) -> list:
    plots: list = [fit.plot_variants, fit.plot_funnel] * (len(fit.estimate) == 1 and fit.n > 1)
    try:
        with quietly():
            return [*plots, leave_one_out(fit.data).plot]
    except GenestatsError:  # too few variants, or LD that cannot be inverted
        return plots
