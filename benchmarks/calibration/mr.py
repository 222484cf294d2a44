"""Bias, coverage and false alarms of the MR estimators, on real LD with simulated associations."""

import re
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import harness
from genestats import genetics, mr
from genestats.core import GenestatsError

EFFECTS = [0.3, 0.0, -0.2]
CORRELATION = [[1, 0.4, 0.2], [0.4, 1, -0.1], [0.2, -0.1, 1]]


def real_ld():
    """Return the LD of 120 adjacent variants, and of 30 with r squared under 0.3."""
    folder = harness.reference_dir() / "mr" / "cis"
    ld = np.loadtxt(folder / "ld.tsv.gz")
    pruned = pd.read_csv(folder / "data.tsv", sep="\t")["pruned"].to_numpy(bool)
    return ld[:120, :120].copy(), ld[np.ix_(pruned, pruned)]


def summary(result):
    """Return the first effect's estimate and bounds, and the p-value of the second, which is 0."""
    pvalue = result.pvalue.iloc[1] if len(result.pvalue) > 1 else np.nan
    if isinstance(result, mr.ConfidenceSets):
        covered = result.contains("x1", EFFECTS[0])
        return result.estimate.iloc[0], -np.inf, np.inf if covered else -np.inf, pvalue
    return result.estimate.iloc[0], *result.conf_int().iloc[0], pvalue


def compare(setting, draw, methods, runs):
    methods = methods | {"mr.fit (the default)": mr.fit}
    results, strengths = np.full((len(methods), runs, 4), np.nan), []
    for seed in range(runs):
        data = draw(rng=seed)
        strengths.append(mr.conditional_f(data).iloc[0])
        for at, method in enumerate(methods.values()):
            try:
                results[at, seed] = summary(method(data))
            except GenestatsError:
                continue
    setting += f" (median F {np.median(strengths):.1f})"
    return [
        harness.accuracy(setting, name, e, EFFECTS[0], lo, hi, p if np.isfinite(p).any() else None)
        for name, (e, lo, hi, p) in zip(methods, results.transpose(0, 2, 1), strict=True)
    ]


def without_ld(data):
    return mr.ivw(replace(data, ld=None))


def pruned_ivw(data):
    return mr.ivw(mr.remove_pleiotropy(data, mr.find_pleiotropy(data)))


def many_weak(estimator):
    return partial(estimator, covariance="many_weak")


def modest_signals(rng):
    """Draw 400 independent variants whose true z-scores have a spread of 3.5."""
    generator, se = np.random.default_rng(rng), np.full(400, 0.01)
    effects = generator.normal(0, 0.035, 400)
    x, y = generator.normal([effects, EFFECTS[0] * effects], 0.01)
    return mr.MRData(beta_x=x, se_x=se, beta_y=y, se_y=se), effects


PLURALITY = {
    "Weighted median": partial(mr.weighted_median, n_bootstrap=200),
    "Weighted mode": partial(mr.weighted_mode, n_bootstrap=100),
    "Contamination mixture": mr.contamination_mixture,
}


def polygenic(rng, share, mean, sd):
    generator, se = np.random.default_rng(rng), np.full(100, 0.01)
    effects = 0.06 + generator.exponential(0.05, 100)
    direct = generator.normal(mean, sd, 100) * (np.arange(100) < 100 * share)
    x, y = generator.normal([effects, EFFECTS[0] * effects + direct], 0.01)
    return mr.MRData(beta_x=x, se_x=se, beta_y=y, se_y=se)


def with_panel(rng, ld):
    people = np.random.default_rng([rng, 1]).normal(size=(300, len(ld))) @ np.linalg.cholesky(ld).T
    data = mr.simulate(effects=EFFECTS[:1], ld=ld, rng=rng)
    return mr.select_instruments(replace(data, ld=np.corrcoef(people.T), panel_size=300))


def winners_curse(runs):
    def draw(rng):
        return mr.select_instruments(modest_signals(rng)[0])

    def holdout(rng):
        data, effects = modest_signals(rng)
        again = np.random.default_rng([rng, 1]).normal(effects, 0.01)
        return replace(data, beta_x=again, neg_log10_pvalue_x=None).select(draw(rng).variants.index)

    methods = {"IVW (naive)": mr.ivw}
    methods["IVW, conditional likelihood"] = lambda data: mr.ivw(mr.correct_winners_curse(data))
    rows = compare("Independent variants selected at p < 5e-8", draw, methods, runs)
    methods = {"IVW": mr.ivw, "Maximum likelihood": mr.max_likelihood}
    return rows + compare("The same, with effects from a holdout sample", holdout, methods, runs)


def detectors(ld, draw, runs):
    alarms = {name: [] for name in ("pleiotropy", "overlap", "ld", "flip")}
    for seed in range(runs):
        data = draw(ld=ld, rng=seed)
        alarms["pleiotropy"].append(len(mr.find_pleiotropy(data).flagged) > 0)
        alarms["overlap"].append(mr.find_overlap(data).found)
        z = data.beta_x[:100, 0] / data.se_x[:100, 0]
        check = partial(genetics.find_ld_mismatch, ld=ld[:100, :100], n=30_000)
        alarms["ld"].append(len(check(z).flagged) > 0)
        if len(clear := np.flatnonzero(np.abs(z) > 3)):
            at = np.random.default_rng(seed).choice(clear)
            z[at] *= -1
            alarms["flip"].append(check(z).flagged.tolist() == [at])
    about = {
        "pleiotropy": ("find_pleiotropy: regions with a false alarm", "at most 5%"),
        "overlap": ("find_overlap: regions with a false alarm", "at most 1%"),
        "ld": ("find_ld_mismatch: regions of 100 variants with a false alarm", ""),
        "flip": ("find_ld_mismatch: one reversed sign with |z| > 3 named, and no other", ""),
    }
    return [
        harness.figure(what, f"{np.mean(alarms[name]):.1%} of {len(alarms[name]):,}", target)
        for name, (what, target) in about.items()
    ]


def main(runs=1000, only=""):
    harness.one_thread()
    ld, pruned = real_ld()
    draw = partial(mr.simulate, effects=EFFECTS, exposure_correlation=CORRELATION)
    basic = {"IVW": mr.ivw, "Maximum likelihood": mr.max_likelihood}
    sandwich = {"Maximum likelihood, many_weak": many_weak(mr.max_likelihood)}
    robust = {"IVW (naive)": mr.ivw, "Robust IVW": mr.robust_ivw, "IVW after pruning": pruned_ivw}
    settings = {
        "30 variants, strong": (
            partial(draw, ld=pruned),
            {"IVW without LD (naive)": without_ld, **basic, "Egger": mr.egger, "GMM": mr.gmm},
        ),
        "120 variants, not pruned": (
            partial(draw, ld=ld),
            {"IVW without LD (naive)": without_ld, "IVW": mr.ivw, **sandwich, "PC-GMM": mr.pc_gmm},
        ),
        "30 variants, weak": (
            partial(draw, ld=pruned, variance_explained=0.002),
            basic | sandwich | {"Conditional likelihood-ratio set": mr.confidence_sets},
        ),
        "30 variants, 3 with direct effects of 8 standard errors": (
            partial(draw, ld=pruned, n_pleiotropic=3),
            robust | {"GMM": mr.gmm, "Constrained ML": mr.constrained_ml},
        ),
        "120 variants, 3 with direct effects, those with p < 5e-8 used": (
            lambda rng: mr.select_instruments(draw(ld=ld, n_pleiotropic=3, rng=rng)),
            {"IVW (naive)": mr.ivw, "IVW after pruning": pruned_ivw, "PC-GMM": mr.pc_gmm},
        ),
        "30 variants, one exposure, error correlation 0.5 from overlap": (
            partial(
                mr.simulate,
                effects=[0.3],
                ld=pruned,
                variance_explained=0.004,
                n_y=30_000,
                overlap=0.5,
            ),
            {
                "Maximum likelihood, overlap ignored (naive)": lambda d: mr.max_likelihood(
                    replace(d, overlap=0)
                ),
                "Maximum likelihood": mr.max_likelihood,
            },
        ),
        "20 independent variants, one exposure, 4 with direct effects": (
            partial(mr.simulate, effects=[0.3], ld=np.eye(20), n_signals=20, n_pleiotropic=4),
            {
                "IVW (naive)": mr.ivw,
                "Weighted median": partial(mr.weighted_median, n_bootstrap=200),
            },
        ),
        "100 independent variants, one exposure, 30 with direct effects in one direction": (
            partial(polygenic, share=0.3, mean=0.04, sd=0.02),
            {"IVW (naive)": mr.ivw, "Constrained ML": mr.constrained_ml} | PLURALITY,
        ),
        "100 independent variants, one exposure, all with small balanced direct effects": (
            partial(polygenic, share=1, mean=0, sd=0.015),
            {"IVW": mr.ivw, "Debiased IVW": mr.debiased_ivw} | PLURALITY,
        ),
        "120 variants, one exposure, those with p < 5e-8 used, LD from 300 other people": (
            partial(with_panel, ld=ld),
            {"IVW": mr.ivw, "PC-GMM": mr.pc_gmm},
        ),
    }
    settings = {name: each for name, each in settings.items() if re.search(only, name)}
    rows = [
        row for name, (d, methods) in settings.items() for row in compare(name, d, methods, runs)
    ]
    rows += winners_curse(runs) + detectors(ld, draw, runs)
    notes = """LD is real (574 people, chromosome 19) and known exactly; associations are simulated.
    Unless stated there are three correlated exposures with effects 0.3, 0 and -0.2, each with three
    causal variants, 30,000 people for the exposures and 100,000 for the outcome. Bias, coverage and
    F are for the first exposure, and the rejection rate for the second. The bias beside a
    confidence set is that of the maximum-likelihood estimate."""
    harness.publish("calibration", "mr", rows, notes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
