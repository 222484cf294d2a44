"""The direct effects on a disease of two proteins that share a locus."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from genestats import genetics, mr
from genestats.core import Finding, Findings, InputError, counted, listing, notice, quietly
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.cis_mvmr import inputs
from genestats.solvers.case_studies.cis_mvmr.look_alike import simulate
from genestats.solvers.study import Study


def solve(
    study: Study,
    *,
    proteins: tuple[str, ...] = ("PROTA", "PROTB"),
    threshold: float = 5e-8,
    selection_phase: int = 1,
) -> Conclusion:
    """Estimate each protein's direct effect on the disease, in log odds per SD."""
    screening, holdout = (inputs.read_phase(study, proteins, phase) for phase in (1, 2))
    disease, ld = inputs.read_disease(study), inputs.read_ld(study)
    effects = holdout if study.repairs("holdout") else screening
    if not study.repairs("alleles"):
        effects = {p: inputs.relabelled(stats, ld) for p, stats in effects.items()}
        disease = inputs.relabelled(disease, ld)
    data = mr.harmonise(effects, disease, ld, palindromic="same_strand", outcome_name="disease")
    differ = int((data.status == "swapped").any(axis=1).sum()) if data.status is not None else 0
    summary = (
        f"Put the proteins, the disease and the LD on the effect alleles of {proteins[0]} at "
        f"{len(data):,} variants. The files disagreed on the counted allele at {differ:,}."
    )
    study.decide("Alleles", summary, data, plot=data.plot)

    selected_on = {1: screening, 2: holdout}.get(selection_phase)
    if selected_on is None:
        raise InputError(f"selection_phase must be 1 or 2, not {selection_phase!r}.")
    data = mr.select_instruments(data, threshold=threshold, screening=selected_on)
    with quietly():  # inflated screening effects put nothing in doubt unless they are used
        checks = [
            genetics.find_pvalue_mismatch(screening[p], name=f"{p}, phase 1") for p in proteins
        ]
    inflated = sum(int(check.table["flagged"].sum()) for check in checks)
    study.decide(
        "Instruments",
        f"Selected the {len(data):,} variants with a phase-{selection_phase} p < {threshold:g} for "
        f"either protein, unclumped. In phase 1, {inflated:,} effects disagree with their own "
        f"p-values. The effects used are from phase {2 if study.repairs('holdout') else 1}.",
        data,
        plot=checks[0].plot,
    )

    data = mr.rescale(data, _standard_deviations(study, proteins))

    if study.repairs("pleiotropy") and not study.alternative:
        outliers = mr.find_pleiotropy(data, kinds=["isolated"])
        with quietly():  # the case drops even a leading variant; the alternative keeps it
            data = mr.remove_pleiotropy(data, outliers)
        data = replace(data, findings=Findings(map(_as_note, data.findings)))
        summary = (
            f"Dropped {counted(len(outliers.flagged), 'variant')} with a disease effect that "
            "neither the proteins nor LD explain: worst first, refitting after each, and then the "
            "shoulders of their peaks."
        )
        study.decide("Local pleiotropy", summary, data, plot=outliers.plot)

    if not study.repairs("ld"):
        data = replace(data, ld=None)
    fit = mr.robust_ivw(data) if study.alternative and study.repairs("pleiotropy") else mr.ivw(data)
    values = " and ".join(f"{fit.estimate[p]:.3f} for {p}" for p in proteins)
    summary = f"{fit.method} on {fit.n:,} variants gives {values}, in log odds per SD."
    study.decide("Joint fit", summary, fit, table=fit.to_frame(), plot=fit.plot)
    estimates = {f"theta_{p}": fit.term(p) for p in proteins}
    return Conclusion({key: value.estimate for key, value in estimates.items()}, estimates)


def _as_note(finding: Finding) -> Finding:
    expected = finding.code == "dominant_instrument_removed"
    return replace(finding, doubtful=False) if expected else finding


def _standard_deviations(study: Study, proteins: Sequence[str]) -> dict[str, Any]:
    """Pool each protein's SD within the usable batches, unless its effects are already per SD."""
    rows = inputs.read_measurements(study)
    findings = []
    if study.repairs("batches") and (repeated := int(rows.duplicated().sum())):
        rows, message = (
            rows.drop_duplicates(),
            f"Dropped {counted(repeated, 'repeated measurement')}.",
        )
        findings.append(notice("duplicate_rows", message, "dropped", n=repeated))
    sds: dict[str, Any] = {}
    checks = []
    for protein, own in inputs.by_protein(rows, proteins).items():
        checks.append(mr.find_failed_batches(own["control_cv"], own["batch"]))
        usable = own[~own["batch"].isin(checks[-1].failed)]
        sds[protein] = (
            mr.within_batch_sd(usable["log10_concentration"], usable["batch"])
            if study.repairs("batches")
            else mr.within_batch_sd(own["log10_concentration"])
        )
    values = " and ".join(f"{sd.estimate:.4f} for {p}" for p, sd in sds.items())
    how = "within the usable batches" if study.repairs("batches") else "over all rows"
    summary = f"The SD of log10 concentration {how} is {values}."
    failed = sorted({batch for check in checks for batch in check.failed})
    study.set_aside("protein_measurements", rows.index[rows["batch"].isin(failed)], ["control_cv"])
    if failed and study.repairs("batches"):
        summary += f" That leaves out {listing(failed)}, with at least twice the usual control CV."
    if standardised := inputs.already_per_sd(study, proteins):
        sds |= dict.fromkeys(standardised, 1.0)
        summary += f" The effects on {listing(standardised)} are already per SD."
    shown = max(checks, key=lambda check: len(check.failed))
    study.decide("Scale", summary, *findings, *checks, plot=shown.plot)
    return sds


CASE = Case(
    name="cis-mvmr",
    question="What is each protein's direct effect on the disease, in log odds per SD?",
    method=(
        "Multivariable IVW with LD, on the holdout effects of all variants that pass the screen "
        "for either protein, per within-batch SD, after dropping outlying variants one at a time."
    ),
    solve=solve,
    repairs={
        "alleles": "Align the alleles",
        "holdout": "Take the effects from the holdout sample",
        "batches": "Pool the SD within usable batches",
        "ld": "Allow for LD in the fit",
        "pleiotropy": "Drop pleiotropic variants",
    },
    alternative="Tukey's biweight on the whitened residuals, with no variant dropped",
    simulate=simulate,
)
