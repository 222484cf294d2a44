"""Loop strength in cases and controls, against a background that is free of artefacts."""

from dataclasses import replace

import numpy as np

from genestats import hic
from genestats.core import EstimationError, forest, listing, notice
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.hic_loop.inputs import read_inputs
from genestats.solvers.case_studies.hic_loop.look_alike import simulate
from genestats.solvers.study import Study


def solve(
    study: Study,
    *,
    bin1: int = 8,
    bin2: int = 17,
    resolution_kb: int = 20,
    case: str | None = None,
    control: str | None = None,
    distance_term: str = "log_distance",
    sites_term: str = "sites",
    dispersion: float | None = None,
    pseudocount: float = 0.0,
    mappability_threshold: float | None = None,
) -> Conclusion:
    """Estimate log2 observed over expected at the pixel that joins two bin ids."""
    contacts, target = read_inputs(study, resolution_kb), [(bin1, bin2)]

    low = hic.find_low_mappability(contacts, threshold=mappability_threshold)
    # The defaults suit a genome, where compartments and loops abound. This map has a few dozen bins
    # and one known loop, so a stripe is short and shallow, and missing one costs more than masking
    # a few sound pixels: hence the lower fold, the shorter length and the higher alpha.
    stripes = hic.find_stripes(
        contacts.masked(low), ignore=target, min_fold=1.5, min_length=3, alpha=0.1
    )
    if study.repairs("mappability"):
        contacts = contacts.masked(low)
    study.decide(
        "Low mappability",
        _messages(low),
        low,
        contacts,
        plot=contacts.plot_mappability,
    )
    if study.repairs("stripe"):
        contacts = contacts.masked(stripes)
    study.decide(
        "Structural variants",
        _messages(stripes),
        stripes,
        contacts,
        table=stripes.to_frame() if len(stripes.blocks) else None,
        plot=lambda ax: contacts.plot(ax, pixels=target),
    )

    terms = ["distance_spline" if study.alternative else distance_term, "gc"]
    own = terms if study.repairs("conditions") else []
    shared = [term for term in [*terms, sites_term] if term not in own]
    result = hic.enrichment(
        contacts,
        target,
        background=hic.BackgroundModel(by_condition=own, shared=shared, dispersion=dispersion),
        ignore_diags=1,  # the case fits its background to every pixel off the diagonal
        average="likelihood" if study.alternative else "log_mean",
        pseudocount=0 if study.alternative else pseudocount,
    )
    (background,) = result.backgrounds.values()
    study.decide(
        "The background",
        f"The background is fitted to {background.n_pixels:,} pixels at {resolution_kb} kb, "
        f"without the target; its dispersion is {background.fit.dispersion:.3f}.",
        background,
        table=background.to_frame(),
        plot=background.plot,
    )

    delta = result.compare(case, control)
    rows = result.to_frame().set_index("condition")
    if len(others := rows.index.difference([delta.case, delta.control])):
        message = (
            f"The replicates of {listing(others)} are in neither condition: check their names."
        )
        delta = replace(
            delta, findings=delta.findings + [notice("unused_replicates", message, doubtful=True)]
        )
    rows = rows.loc[[delta.case, delta.control]]
    if not np.isfinite(rows["estimate"]).all():
        raise EstimationError("The target has a count of zero, so no log ratio: set pseudocount.")
    estimates = {
        "case_loop_strength": result.term((0, delta.case)),
        "control_loop_strength": result.term((0, delta.control)),
        "delta_loop_strength": delta.term(0),
    }
    rows.loc["difference"] = delta.to_frame().iloc[0]
    study.decide(
        "Loop strength",
        f"Log2 observed over expected is {rows['estimate'].iloc[0]:.3f} in '{delta.case}' and "
        f"{rows['estimate'].iloc[1]:.3f} in '{delta.control}'; they differ by "
        f"{delta.estimate[0]:.3f} (p = {delta.pvalue[0]:.2g}).",
        delta,
        table=result.observed.T.assign(expected=result.expected.T[0]).rename(
            columns={0: "observed"}
        ),
        plot=lambda ax: forest(rows, ax, label=result.scale),
    )
    return Conclusion({key: fit.estimate for key, fit in estimates.items()}, estimates)


def _messages(mask: hic.Mask) -> str:
    return " ".join(finding.message for finding in mask.findings)


CASE = Case(
    name="hic-loop",
    question="How strong is a Hi-C loop in cases and in controls, and how do they differ?",
    method=(
        "A condition's strength is the mean over its replicates of log2 observed over expected. "
        "Expected counts come from one negative-binomial regression with replicate intercepts, "
        "distance and GC terms for each condition and a restriction-site term, fitted without "
        "artefacts and without the target."
    ),
    solve=solve,
    repairs={
        "mappability": "Mask bins of low mappability",
        "stripe": "Mask stripes and blocks from structural variants",
        "conditions": "Fit distance and GC effects for each condition",
    },
    alternative="A spline in distance, with the replicates combined by maximum likelihood",
    simulate=simulate,
)
