"""Ancestry fraction and time since a pulse, for each parent of one admixed person."""

from dataclasses import replace

from genestats import admixture
from genestats.core import notice
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.admixture_pulse.inputs import read_person
from genestats.solvers.case_studies.admixture_pulse.look_alike import simulate
from genestats.solvers.study import Study


def solve(study: Study, *, ancestry: str = "A", inversion_prior: float = 0.8) -> Conclusion:
    """Date each haplotype. `inversion_prior` is the chance that a chromosome is mislabelled."""
    tracts = read_person(study, ancestry)
    mirrored = admixture.find_mirrored_tracts(tracts)
    if study.repairs("mirrored"):
        tracts = admixture.relabel_tracts(tracts, mirrored)
    traded = admixture.find_phase_switches(tracts, tolerance_cm=0.01)
    study.decide(
        "False tracts",
        f"{len(mirrored.table)} short tracts of low quality lie at the same place on both "
        "haplotypes. Short tracts of good quality are kept.",
        mirrored,
        tracts,
        [notice(f.code, f.message, doubtful=True, **f.evidence) for f in traded.findings],
        table=mirrored.table.drop(columns="sample") if len(mirrored.table) else None,
        plot=mirrored.plot,
    )

    labels = admixture.find_inverted_labels(tracts, prior=inversion_prior, phased_by_parent=True)
    summary = "No chromosome is likelier inverted than not, so the labels stand."
    if labels.chrom is not None:
        summary = (
            f"Chromosome {labels.chrom} reverses the contrast between the parents. A haplotype's "
            "name means the same parent throughout this study, so it is the labels that are wrong."
        )
        if study.repairs("labels"):
            tracts = admixture.invert_labels(tracts, labels.chrom, ancestries=labels.ancestries)
    table = labels.answers if labels.chrom else labels.table
    study.decide("Inverted labels", summary, labels, tracts, table=table, plot=labels.plot)

    method = "likelihood" if study.alternative else "switches"
    fit = admixture.fit(tracts, by="haplotype", method=method, rng=study.rng)
    fraction = f"fraction_{ancestry}"
    parents = fit.estimate.xs(fraction, level="term").sort_values(kind="stable").index
    estimates = {}
    for number, key in enumerate(parents, start=1):
        share, time = fit.term((*key, fraction)), fit.term((*key, "t"))
        estimates[f"parent{number}_{ancestry}_fraction"] = replace(share, scale="fraction")
        estimates[f"parent{number}_t"] = replace(time, scale="generations")
    switches = fit.groups["switches"][parents].tolist()
    study.decide(
        "Fractions and times",
        f"Parent 1 is haplotype {parents[0][1]}, which has less of {ancestry}. The parents have "
        f"{switches[0]} and {switches[1]} switches, those across gaps included, on a map of "
        f"{tracts.lengths_cm.sum() / 100:.4g} Morgans. {fit.convention}",
        fit,
        table=fit.to_frame().droplevel("sample"),
        plot=fit.plot,
    )
    return Conclusion({key: value.estimate for key, value in estimates.items()}, estimates)


CASE = Case(
    name="admixture-pulse",
    question="For each parental haplotype of one person, what is the fraction of ancestry A, and "
    "how many generations ago was the pulse of admixture?",
    method="After repairs, m is a haplotype's fraction over its called length, and "
    "t = J / (2 m (1 - m) L), with J its switches and L the whole map in Morgans. Intervals are "
    "from a bootstrap, and take the repairs as right.",
    solve=solve,
    repairs={
        "mirrored": "Give mirrored false tracts the ancestry of their flanks",
        "labels": "Invert the labels of a chromosome that disagrees",
    },
    alternative="The likelihood of the Markov chain, over the called span",
    simulate=simulate,
)
