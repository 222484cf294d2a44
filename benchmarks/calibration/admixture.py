"""Bias and coverage of t and of sex bias, the size of the two-pulse test, and the detectors."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.harness import accuracy, figure, one_thread, publish
from genestats import admixture

RUNS = 1000
SHARES = {"A": 0.2, "B": 0.8}
SHORT_GENOME = {"1": 340, "2": 290, "3": 270, "4": 260}


def t_of(tracts, **options):
    fit = admixture.fit(tracts, n_bootstrap=300, **options)
    return fit.estimate["t"], *fit.conf_int().loc["t"]


def mean_length(tracts):
    """Invert the mean lengths of the tracts, as if no chromosome end cut any short."""
    frame = tracts.frame
    means = (frame["end_cm"] - frame["start_cm"]).groupby(frame["ancestry"], observed=True).mean()
    return ((100 / means).sum(),)


def population(seed):
    tracts = admixture.simulate(10, t=8, fractions=SHARES, pedigrees=True, rng=seed)
    return {
        "likelihood": t_of(tracts),
        "likelihood of tracts over 11 cM": t_of(tracts, min_length_cm=11),
        "naive: mean tract lengths": mean_length(tracts),
    }


def hidden(seed):
    frame = admixture.simulate(10, t=8, fractions=SHARES, pedigrees=True, rng=seed).frame
    copies = [frame[key] for key in ("sample", "haplotype", "chrom")]
    seen = frame["ancestry"].mask(frame["end_cm"] - frame["start_cm"] < 3)
    tracts = admixture.read_tracts(
        frame.assign(ancestry=seen.groupby(copies, observed=True).ffill())
    )
    return {
        "absorbed": t_of(tracts, method="absorbed", min_length_cm=3),
        "naive: switch count": t_of(tracts, method="switches"),
    }


def haplotype(seed):
    tracts = admixture.simulate(
        1, t=6, fractions={"A": 0.3, "B": 0.7}, lengths_cm=SHORT_GENOME, rng=seed
    )
    tracts = replace(tracts, frame=tracts.frame[tracts.frame["haplotype"] == "1"])
    return {"likelihood": t_of(tracts), "switch count": t_of(tracts, method="switches")}


def two_pulses(seed):
    tracts = admixture.simulate(
        10, t=12, fractions=SHARES, second_pulse=("A", 3, 0.1), lengths_cm=SHORT_GENOME, rng=seed
    )
    fit = admixture.fit_two_pulses(tracts, source="A")
    return {
        "two pulses": (fit.estimate["t"], *fit.conf_int().loc["t"]),
        "naive: one pulse": (admixture.fit(tracts, n_bootstrap=0).estimate["t"],),
    }


def one_pulse_tested(seed):
    tracts = admixture.simulate(
        5, t=8, fractions=SHARES, lengths_cm=SHORT_GENOME, pedigrees=True, rng=seed
    )
    test = admixture.fit_two_pulses(tracts, source="A", n_bootstrap=19).test
    return test.pvalue <= 0.05, test.statistic > 5.99


def no_sex_bias(seed):
    tracts = admixture.simulate(
        60, t=8, fractions=SHARES, x_fractions=SHARES, lengths_cm=SHORT_GENOME, rng=seed
    )
    row = admixture.sex_bias(tracts, "A", n_bootstrap=400).to_frame().loc["difference"]
    return {"X against autosomes": tuple(row[["estimate", "lower", "upper", "pvalue"]])}


def alarms(seed):
    tracts = admixture.simulate(1, t=6, fractions={"A": 0.25, "B": 0.75}, rng=seed)
    old = tracts.frame["ancestry"]
    new = old.where(tracts.frame["haplotype"] == "1", old.map({"A": "B", "B": "A"}).astype(object))
    tracts = replace(tracts, frame=tracts.frame.assign(ancestry=new))
    return (
        len(admixture.find_mirrored_tracts(tracts).table) > 0,
        len(admixture.find_phase_switches(tracts).table) > 0,
        admixture.find_inverted_labels(tracts).chrom is not None,
        admixture.find_inverted_labels(admixture.invert_labels(tracts, "1")).chrom == "1",
    )


def summarise(setting, truth, simulate):
    results = defaultdict(list)
    for seed in range(RUNS):
        for method, values in simulate(seed).items():
            results[method].append(values)
    columns = {method: np.transpose(runs) for method, runs in results.items()}
    return [accuracy(setting, method, x[0], truth, *x[1:]) for method, x in columns.items()]


def rates(simulate, labels):
    shares = np.mean([simulate(seed) for seed in range(RUNS)], axis=0)
    return [
        figure(what, f"{share:.1%}", labels[what])
        for what, share in zip(labels, shares, strict=True)
    ]


def main():
    one_thread()
    rows = summarise("t, 10 people with pedigrees", 8, population)
    rows += summarise("t, the same with tracts under 3 cM undetected", 8, hidden)
    rows += summarise("t, one haplotype of 11.6 Morgans", 6, haplotype)
    rows += summarise("t before a second pulse, 10 people of 11.6 Morgans", 12, two_pulses)
    rows += summarise("Female less male fraction, 60 people", 0, no_sex_bias)
    rows += rates(
        one_pulse_tested,
        {
            "One pulse wrongly rejected": "5%",
            "The same by chi-square with 2 degrees of freedom": "",
        },
    )
    rows += rates(
        alarms,
        {
            "False alarms of mirrored tracts, one person": "at most 5%",
            "False alarms of phase switches, one person": "at most 1%",
            "False alarms of inverted labels, one person": "at most 1%",
            "Inverted chromosome 1 found, parents 25% and 75% A": "",
        },
    )
    notes = """Fits assume a Markov chain. Rows with pedigrees, and the test of one pulse, are
    simulated without that assumption. No simulation has drift."""
    publish("calibration", "admixture", rows, notes)


if __name__ == "__main__":
    main()
