"""Bias, coverage and false alarms of genestats.qtl: ``python -m benchmarks.calibration.qtl``."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import accuracy, figure, one_thread, publish
from genestats import qtl

RUNS = 1000
DAMAGED_RUNS = 334  # with three flips in each
TRAITS_PER_CROSS = 20
ERROR_RATE = 0.01
CHECKED = {"n": 120, "n_markers": 220, "n_chromosomes": 2, "error_rate": ERROR_RATE}
NAIVE_DISAGREEMENT = 0.25


def with_calls(cross, calls):
    return replace(cross, genotypes=pd.DataFrame(calls, cross.ids, cross.markers.index))


def rate(what, hits, target=""):
    return figure(what, f"{np.mean(hits):.1%} of {np.size(hits):,}", target)


def related_lines(rng):
    """160 lines in 20 families. Each chromosome is the family's own with chance 0.7."""
    cross = qtl.simulate(n=160, n_markers=200, n_chromosomes=10, length_cm=60, rng=rng).cross
    calls, eldest = cross.genotypes.to_numpy().copy(), np.arange(160) // 8 * 8
    for columns in np.split(np.arange(200), 10):
        source = np.where(rng.random(160) < 0.7, eldest, np.arange(160))
        calls[:, columns] = calls[source][:, columns]
    return qtl.founder_probs(with_calls(cross, calls))


def polygenic(kinship, h, rng):
    covariance = h * 2 * kinship.to_numpy() + (1 - h) * np.eye(len(kinship))
    return np.linalg.cholesky(covariance) @ rng.normal(size=(len(kinship), TRAITS_PER_CROSS))


def relatedness():
    """Genome-wide false positives, and heritability, among related lines."""
    hits, fits = {}, []
    for seed in range(RUNS // TRAITS_PER_CROSS):
        rng = np.random.default_rng([1, seed])
        probs = related_lines(rng)
        overall, scanned = qtl.kinship(probs), probs.select(1, 2, 3)
        everywhere = polygenic(overall, 0.4, rng)
        elsewhere = polygenic(qtl.kinship(probs.select(*range(4, 11))), 0.4, rng)
        analyses = {
            "polygenes everywhere, overall kinship": (probs, everywhere, overall),
            "polygenes everywhere, no kinship (naive)": (probs, everywhere, None),
            "polygenes on unscanned chromosomes, leave-one-out kinship": (
                scanned,
                elsewhere,
                qtl.kinship(probs, loco=True),
            ),
            "polygenes on unscanned chromosomes, no kinship (naive)": (scanned, elsewhere, None),
        }
        for name, (part, traits, kinship) in analyses.items():
            chance = qtl.permute(part, traits, kinship=kinship, n_permutations=99, rng=rng)
            highest = qtl.scan(part, traits, kinship=kinship).lod.max()
            hits.setdefault(name, []).append(highest > chance.threshold(0.05))
        fits.append(qtl.heritability(everywhere, overall).to_frame())
    fit = pd.concat(fits)
    rows = [
        rate(f"False positives at the 5% permutation threshold, related lines: {name}", found, "5%")
        for name, found in hits.items()
    ]
    setting = "Heritability 0.4, 160 related lines"
    return [*rows, accuracy(setting, "REML", fit["estimate"], 0.4, fit["lower"], fit["upper"])]


def effects():
    """One founder's effect at a given marker, and the position of a QTL between markers."""
    frames, peaks = {}, []
    for seed in range(RUNS // TRAITS_PER_CROSS):
        rng = np.random.default_rng([2, seed])
        probs = related_lines(rng)
        kinship, share = qtl.kinship(probs), probs.at("m1_010")
        dense = qtl.simulate(n=200, n_markers=401, n_chromosomes=1, rng=rng)
        markers = dense.cross.markers
        typed = qtl.founder_probs(dense.cross.select(markers=markers.index[::4]))
        for y in polygenic(kinship, 0.4, rng).T:
            y = y + share["A"] - share["B"]
            for name, matrix in {"mixed model": kinship, "least squares (naive)": None}.items():
                fit = qtl.founder_effects(probs, y, "m1_010", kinship=matrix)
                frames.setdefault(name, []).append(fit.to_frame())
        loci = rng.choice(markers.index, TRAITS_PER_CROSS)
        traits = [
            dense.genetic_value(at, [1.0] * 4 + [0] * 4) + rng.normal(size=200) for at in loci
        ]
        result = qtl.scan(typed, np.column_stack(traits))
        found = qtl.find_peaks(result, threshold=0)
        padded = [qtl.locate_peak(result, 1, trait=trait).conf_int() for trait in result.lod]
        found[["padded_lower_cm", "padded_upper_cm"]] = np.array(padded)
        peaks.append(found.assign(truth=markers.loc[loci, "position_cm"].to_numpy()))
    rows = []
    for founder, truth in (("A", 1), ("C", 0)):
        for name, tables in frames.items():
            fit = pd.concat(tables).loc[founder]
            ends = fit["lower"], fit["upper"], None if truth else fit["pvalue"]
            setting = f"Founder effect of {truth}, 160 related lines"
            rows.append(accuracy(setting, name, fit["estimate"], truth, *ends))
    peak = pd.concat(peaks)
    setting = "Position (cM) of a QTL with 20% of the variance, 200 8-way RILs, 1 cM map"
    intervals = {
        "padded": "locate_peak, 95% interval",
        "bayes": "find_peaks, R/qtl2's 95% Bayes interval",
        "drop": "find_peaks, 1.5-LOD interval",
    }
    for kind, name in intervals.items():
        ends = peak[f"{kind}_lower_cm"], peak[f"{kind}_upper_cm"]
        rows.append(accuracy(setting, name, peak["position_cm"], peak["truth"].to_numpy(), *ends))
    return rows


def disagreement(cross):
    """Which calls differ from the founder of the Viterbi path; NaN where missing."""
    path = qtl.viterbi(cross, error_rate=ERROR_RATE).codes.to_numpy()
    calls, fitted = (
        cross.genotypes.to_numpy(),
        np.take_along_axis(cross.founders.to_numpy(), path, 0),
    )
    return np.where(calls < 0, np.nan, calls != fitted)


def checks():
    """The detectors, on clean crosses and on the same with planted faults."""
    seen, rates, naive = {}, [], []

    def record(name, target, values):
        seen.setdefault((name, target), []).extend(np.atleast_1d(values))

    for seed in range(RUNS):
        rng = np.random.default_rng([3, seed])
        clean = qtl.simulate("general", missing_rate=0.05, rng=rng, **CHECKED).cross
        alarms = {
            "flipped or unreliable marker": qtl.find_flipped_markers(clean),
            "duplicate": qtl.find_duplicate_lines(clean),
            "mismatched line": qtl.find_mismatched_lines(clean),
        }
        for name, found in alarms.items():
            record(f"Clean crosses with any {name}", "at most 1%", len(found.findings) > 0)
        fit, differs = qtl.estimate_error_rate(clean), disagreement(clean)
        rates.append((fit.estimate, *fit.conf_int()))
        wrong, total = np.nansum(differs), np.isfinite(differs).sum()
        naive.append((wrong / total, *stats.beta.interval(0.95, wrong + 0.5, total - wrong + 0.5)))
        if seed >= DAMAGED_RUNS:
            continue

        near = clean.markers.index[rng.integers(105) :][:6]
        planted = rng.choice(near, 3, replace=False)
        damaged = qtl.flip_markers(clean, planted).select(chromosomes=1)
        found = qtl.find_flipped_markers(damaged, alpha=0.005).markers
        blamed = damaged.markers.index[np.nanmean(disagreement(damaged), 0) > NAIVE_DISAGREEMENT]
        record("Flipped markers found, 3 among 6 neighbours", "", np.isin(planted, found))
        record("Crosses where a sound marker is then flipped", "", not set(found) <= set(planted))
        name = (
            f"Flipped markers found by {NAIVE_DISAGREEMENT:.0%} disagreement with the fit (naive)"
        )
        record(name, "", np.isin(planted, blamed))

        calls = clean.genotypes.to_numpy().copy()
        retyped = (rng.random(220) < 2 * ERROR_RATE) & (calls[0] >= 0)
        calls[1] = np.where(retyped, 2 - calls[0], calls[0])
        calls[2] = 2 * (rng.random(220) < clean.founders.mean() / 2)
        calls[3] = np.where(rng.random(220) < 0.5, calls[3], calls[4])
        damaged = with_calls(clean, calls)
        pairs = qtl.find_duplicate_lines(damaged).pairs
        record(
            "Duplicates found", "", ((pairs["first"] == "id1") & (pairs["second"] == "id2")).any()
        )
        misfits = qtl.find_mismatched_lines(damaged.select(ids=clean.ids[:5]), alpha=0.01 * 5 / 120)
        record("Lines from other founders found", "", "id3" in misfits.ids)
        record("Even mixtures of two lines found", "", "id4" in misfits.ids)
    rows = [rate(name, values, target) for (name, target), values in seen.items()]
    for name, table in {"maximum likelihood": rates, "Viterbi mismatches (naive)": naive}.items():
        estimate, lower, upper = np.transpose(table)
        rows.append(
            accuracy("Genotyping error rate 0.01", name, estimate, ERROR_RATE, lower, upper)
        )
    return rows


def main():
    one_thread()
    notes = f"""Related lines are 160 8-way RILs in 20 families that share whole chromosomes; each
    of {RUNS // TRAITS_PER_CROSS} crosses has {TRAITS_PER_CROSS} independent traits, and each
    threshold 99 permutations. With leave-one-out kinship, polygenes on the scanned chromosome are
    real signal, so its null puts them on other chromosomes. The detectors see {RUNS:,} crosses of
    120 lines from 8 founders, with 220 markers on two chromosomes, 1% errors and 5% missing;
    {DAMAGED_RUNS} of them are checked again with planted faults."""
    publish("calibration", "qtl", relatedness() + effects() + checks(), notes)


if __name__ == "__main__":
    main()
