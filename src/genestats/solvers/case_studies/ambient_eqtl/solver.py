"""The effect of a variant on one gene in activated cells, under ambient RNA."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from genestats import ambient, eqtl, stats
from genestats.core import Estimate, EstimationError, InputError
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.ambient_eqtl.inputs import read_inputs
from genestats.solvers.case_studies.ambient_eqtl.look_alike import simulate
from genestats.solvers.study import Study


def solve(
    study: Study,
    *,
    target: str = "CXCL10",
    ambient_markers: Sequence[str] = ("HBB",),
    activated_markers: Sequence[str] = ("IFI6", "ISG15"),
    resting_markers: Sequence[str] = ("LST1",),
    covariates: Sequence[str] = ("sex", "age", "bmi"),
    max_contamination: float = 0.5,
) -> Conclusion:
    """Estimate the log rate ratio per allele of `target` in activated cells."""
    if target in (markers := [*ambient_markers, *activated_markers, *resting_markers]):
        raise InputError(f"{target} cannot be a marker too: that selects cells on the outcome.")
    cells, empty, donors = read_inputs(study, [target, *markers], covariates)

    profile = ambient.estimate_profile(empty, max_umis=None)
    measured = ambient.contamination_from_markers(cells, profile, ambient_markers, by="cell")
    share = measured.per_cell.clip(0, max_contamination)
    subtract = study.repairs("subtract_ambient")
    corrected = ambient.correct_counts(cells, profile, share * subtract, method="floor")
    study.decide(
        "Ambient RNA",
        f"{', '.join(ambient_markers)} put the ambient share at {share.mean():.1%} of a cell, and "
        f"{target} makes up {profile.fractions[target].item():.1%} of the empty droplets.",
        corrected,
        measured,
        plot=profile.plot,
    )

    by_donor = share.groupby(cells.cells["donor"]).mean().rename("mean ambient share")
    group = eqtl.find_technical_group(by_donor, donors["g"])
    adjustment = donors[list(covariates)]
    if adjust := group.found and study.repairs("adjust_group"):
        adjustment = adjustment.assign(technical_group=group.in_group.astype(float))
    study.decide(
        "Technical group",
        f"The {group.in_group.sum()} donors with an ambient share above {group.gap.threshold:.2f} "
        "form a technical group, which is a covariate."
        if adjust
        else "The model has no covariate for a technical group of donors.",
        group,
        plot=group.plot,
    )

    states = eqtl.call_states(corrected, high=activated_markers, low=resting_markers)
    chosen = states.in_state if study.repairs("gate_state") else None
    study.decide(
        "Cell state",
        f"The markers call {states.in_state.sum():,} of {len(share):,} cells activated.",
        states,
        evidence={"threshold": states.threshold, "separation": states.separation},
        plot=states.plot,
    )

    effect: Estimate[float]
    design = pd.get_dummies(adjustment, drop_first=True).astype(float)
    design = design.assign(intercept=1.0, g=donors["g"])
    if study.alternative:
        bulk = eqtl.pseudobulk(cells, where=chosen, profile=profile, contamination=measured)
        effect = eqtl.fit(bulk, target, donors["g"], covariates=adjustment)
    else:
        bulk = eqtl.pseudobulk(corrected, where=chosen)
        model = stats.fit_glm(
            bulk.counts[target],
            design.loc[bulk.donors],
            family="poisson",
            offset=np.log(bulk.depth),
            covariance="jackknife",
        )
        effect = replace(model.term("g"), scale="log rate ratio", units="per allele")
        if np.isnan(effect.estimate):
            raise EstimationError("Genotype is constant, or the covariates determine it.")
    rates = np.log((bulk.counts[target] + 0.5) / bulk.depth)
    study.decide(
        "Effect",
        f"Over {len(bulk.donors)} donors, each allele changes the log rate of {target} by "
        f"{effect.estimate:.3f} (standard error {effect.se:.3f}).",
        bulk,
        effect,
        stats.find_misfit(rates, design.loc[bulk.donors], "g"),
        plot=lambda ax: bulk.plot(ax, gene=target, by=donors["g"].rename("genotype")),
    )
    return Conclusion({"beta_activated": effect.estimate}, {"beta_activated": effect})


CASE = Case(
    name="ambient-eqtl",
    question="What is a variant's effect on one gene's expression in activated cells?",
    method=(
        "The case's estimator: ambient counts are subtracted cell by cell, cells are gated on "
        "corrected markers, and donor sums go into a Poisson model with total UMIs as exposure."
    ),
    solve=solve,
    repairs={
        "subtract_ambient": "Subtract ambient counts",
        "adjust_group": "Adjust for the technical group of donors",
        "gate_state": "Keep only activated cells",
    },
    alternative="Model raw counts with ambient RNA in the mean and native UMIs as exposure",
    simulate=simulate,
)
