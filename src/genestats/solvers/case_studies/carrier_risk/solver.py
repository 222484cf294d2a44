"""Residual carrier risk and a couple's risk, from an imperfect screen with a pseudogene."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from genestats import carrier, stats
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.carrier_risk import inputs
from genestats.solvers.case_studies.carrier_risk.look_alike import simulate
from genestats.solvers.study import Study


def solve(study: Study, *, ancestry: str = "AFR", other_ancestry: str = "EUR") -> Conclusion:
    """Estimate carrier frequencies, and the risk for a negative adult of `ancestry`."""
    evidence = inputs.read_evidence(study)
    limits = carrier.find_thresholds(evidence)
    if not study.repairs("mimics"):
        limits = replace(limits, max_segmental_dup_score=np.inf)
    calls = carrier.call_carriers(evidence, limits, require_phase=study.repairs("phase"))
    mimics = (calls.samples["rejected"] == "mimic").sum()
    study.decide(
        "Deletions and the pseudogene",
        f"A deletion needs a log2 ratio of at most {limits.max_log2_ratio:.2f} and "
        f"{np.ceil(limits.min_split_reads):.0f} split reads. {mimics} such signals stand apart in "
        "their duplication score and are read as the pseudogene.",
        limits,
        plot=calls.plot_deletions,
    )
    study.decide(
        "Calls",
        f"A sequence variant or a founder marker needs an allele fraction of {limits.min_vaf:.2f}.",
        calls,
        plot=calls.plot,
    )

    ancestries = [ancestry, other_ancestry]
    controls = inputs.read_controls(study, calls, ancestries)
    strata = ["ancestry", "lot"] if controls["lot"].nunique() > 1 else ["ancestry"]
    rates = carrier.calibrate(controls, by=strata if study.repairs("strata") else [])
    if not study.repairs("false_positives"):
        rates = replace(rates, false_calls=rates.false_calls * 0)
    study.decide(
        "Calibration",
        f"In {len(controls):,} controls, the lowest sensitivity of a class in a stratum is "
        f"{rates.sensitivity.min(axis=None):.2f}, and up to "
        f"{rates.false_positive_rate.max(axis=None):.1%} of non-carriers are called.",
        rates,
        table=rates.to_frame(),
        plot=rates.plot,
    )

    method = "posterior" if study.alternative else "moments"
    prevalence = partial(stats.class_prevalence, rates=rates, method=method, rng=study.rng)
    cohort = inputs.read_cohort(study, calls, ancestries)
    fits = {name: prevalence(adults) for name, adults in cohort.items()}
    residual = carrier.residual_risk(fits[ancestry])
    study.decide(
        "Carrier frequency and residual risk",
        "Solving the classes together gives carrier frequencies of "
        + " and ".join(f"{fit.estimate:.4f} in {name}" for name, fit in fits.items())
        + f". A negative screen lowers the {ancestry} risk to {residual.estimate:.4f}.",
        *fits.values(),
        table=pd.DataFrame({name: fit.by_class for name, fit in fits.items()}).rename_axis("class"),
        plot=residual.plot,
    )

    partners, cells = inputs.read_partners(study, calls, ancestries)
    partner = prevalence(partners, by=cells if study.repairs("standardise") else [])
    couple = carrier.couple_risk(residual, partner)
    study.decide(
        "Partners and the couple",
        f"{partners['call'].count()} of {len(partners)} partners were tested. Solving inside "
        f"{len(partner.cells)} cells and weighting by the whole roster gives a carrier frequency "
        f"of {partner.estimate:.4f}, and a risk of an affected child of {couple.estimate:.3g}.",
        partner,
        table=partner.cells,
        plot=partner.plot,
    )
    estimates = {
        **{f"carrier_frequency_{name.lower()}": fit for name, fit in fits.items()},
        f"residual_carrier_risk_{ancestry.lower()}_negative": residual,
        "partner_carrier_frequency_full_roster": partner,
        "couple_reproductive_risk": couple,
    }
    return Conclusion({key: fit.estimate for key, fit in estimates.items()}, estimates)


CASE = Case(
    name="carrier-risk",
    question="What are the carrier frequencies, the risk left by a negative screen, and the "
    "risk of an affected child with a partner drawn from the whole roster?",
    method="Three exclusive carrier classes are solved together from their call rates, held "
    "non-negative, with sensitivity and false positives from controls of the same ancestry and "
    "lot. Partners are solved cell by cell and weighted to their whole roster.",
    solve=solve,
    repairs={
        "mimics": "Reject deletion signals from the pseudogene",
        "phase": "Count founder markers only when phased together",
        "false_positives": "Correct for false deletion calls",
        "strata": "Calibrate by ancestry and lot",
        "standardise": "Weight tested partners to the whole roster",
    },
    alternative="The posterior mean of the same model, fitted jointly with its calibration",
    simulate=simulate,
    # Who is tested differs between the cells, and the pseudogene's signal between the lots.
    handled=("odd_slope partner_roster.*", "odd_slope assay_observations.*dup*"),
    caution="For research, not clinical advice.",
)
