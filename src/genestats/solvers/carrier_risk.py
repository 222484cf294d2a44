"""Residual carrier risk and a couple's risk, from an imperfect screen with a pseudogene."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from genestats import carrier, stats
from genestats.core import InputError
from genestats.io import Role
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.lookalikes.carrier_risk import simulate
from genestats.solvers.study import Study

ANCESTRY = Role("ancestry", "text", ["partner_ancestry", "population", "pop", "ethnicity"])
CONTROLS = (
    ANCESTRY,
    Role("reference", "text", ["reference_category", "truth", "true_class", "known_class"]),
    Role("lot", "text", ["source_batch", "batch", "reagent_lot"], required=False),
)
COLLECTION = Role("collection", "text", ["cohort"], required=False)
CELLS = (
    ANCESTRY,
    Role("tier", "text", ["family_history_tier", "family_history"], required=False),
    Role("site", "text", ["intake_site", "centre", "center", "clinic"], required=False),
    Role("wave", "text", ["collection_wave", "period", "round"], required=False),
)
STATUS = Role("status", "text", ["testing_status", "tested"], required=False, missing=True)
TESTED = "completed?|tested|done|resulted|yes|true|1"


def solve(study: Study, *, ancestry: str = "AFR", other_ancestry: str = "EUR") -> Conclusion:
    """Estimate carrier frequencies, and the risk for a negative adult of `ancestry`."""
    targets = study.table("target_metadata", *carrier.Evidence.TARGET_ROLES)
    reader = partial(carrier.read_evidence, targets=targets)
    evidence = study.read("assay_observations", reader, carrier.Evidence.ROLES)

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

    roster = partial(_roster, study, calls, [ancestry, other_ancestry])
    controls = roster("calibration_controls", *CONTROLS)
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
    cohort = roster("cohort_roster", ANCESTRY, COLLECTION)
    if "collection" in cohort and (screen := cohort["collection"].str.contains("(?i)screen")).any():
        cohort = cohort[screen]
    fits = {name: prevalence(_members(cohort, name)) for name in (ancestry, other_ancestry)}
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

    partners = roster("partner_roster", *CELLS, STATUS)
    status = partners.get("status", pd.Series(dtype=object)).dropna().astype(str)
    if (done := status.str.fullmatch(TESTED, case=False)).any():
        partners["call"] = partners["call"][done.index[done]]
    cells = [role.name for role in CELLS if role.name in partners]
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


def _roster(
    study: Study, calls: carrier.Calls, ancestries: list[str], stem: str, *roles: Role
) -> pd.DataFrame:
    """Read a list of people and add their calls. Its id column is the one that names samples."""
    samples = calls.samples

    def names_samples(column: pd.Series) -> bool:
        return column.is_unique and column.astype(str).isin(samples.index).any()

    people = study.table(stem, Role("sample_id", "id", content=names_samples, missing=True), *roles)
    for name in ancestries:  # "afr" and "African" are both AFR
        people.loc[people["ancestry"].str.upper().str.startswith(name.upper()), "ancestry"] = name
    people["call"] = people["sample_id"].map(samples["call"])
    if "lot" in samples:
        people["lot"] = people["sample_id"].map(samples["lot"])
    elif "lot" not in people:
        people["lot"] = "unknown"
    return people


def _members(cohort: pd.DataFrame, ancestry: str) -> pd.DataFrame:
    if not (chosen := cohort["ancestry"] == ancestry).any():
        present = ", ".join(sorted(cohort["ancestry"].unique()))
        raise InputError(f"cohort_roster has nobody of ancestry '{ancestry}'; it has {present}.")
    return cohort[chosen]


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
    caution="For research, not clinical advice.",
)
