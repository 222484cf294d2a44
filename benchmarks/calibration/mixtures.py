"""Error against real designed mixtures, and coverage in simulations."""

from functools import cache

import numpy as np
import pandas as pd

from benchmarks.harness import accuracy, figure, one_thread, publish, reference_dir
from genestats import mixtures


def read(name):
    return pd.read_csv(reference_dir() / f"mixtures/{name}.tsv.gz", sep="\t", index_col=0)


@cache
def real_mixtures():
    """Return each study's mixtures, reference and true shares."""

    def from_pure(levels, truth):
        pure = truth == 1
        reference = pd.DataFrame(
            {name: levels[pure.index[pure[name]]].mean(axis=1) for name in truth}
        )
        return levels[truth.index[~pure.any(axis=1)]].T, reference.T, truth

    rat, truth = read("rat_4000_linear").T, read("rat_truth")
    return {
        "rat_600": from_pure(2 ** read("rat_600_log2"), truth),
        "rat_4000": (rat[3:], rat[:3], truth),
        "pbmc": (read("pbmc_tpm").T, read("pbmc_reference").T, read("pbmc_flow")),
        "titration": from_pure(read("titration_beta"), read("titration_truth")),
    }


def rmse(found, truth):
    return float(np.sqrt(np.nanmean((found.estimate - truth) ** 2)))


def simulate_clones(rng, n=300, shares=((1, 1), (0.6, 0.1), (0.2, 0.7))):
    truth = np.array(shares)[rng.integers(len(shares), size=n)].ravel()
    alt = rng.binomial(150, np.clip(0.7 * truth / 2, 1e-3, 1))
    names = {"mutation": np.arange(n).repeat(2), "sample": ["a", "b"] * n}
    return pd.DataFrame(
        {
            **names,
            "ref_count": 150 - alt,
            "alt_count": alt,
            "major_cn": 1,
            "minor_cn": 1,
            "purity": 0.7,
        }
    )


def rows(rng):
    for name, (mixed, reference, truth) in real_mixtures().items():
        errors = [
            rmse(mixtures.deconvolve(mixed, reference, method=m), truth)
            for m in ("robust", "least_squares")
        ]
        yield figure(
            f"{name}: RMSE of the default; of least squares on the same features",
            "{:.4f}; {:.4f}".format(*errors),
        )
        found = mixtures.deconvolve(mixed, reference)
        t, known = (
            found.to_frame(),
            truth.loc[found.estimate.index, found.estimate.columns].to_numpy().ravel(),
        )
        yield accuracy(
            f"Real mixtures, {name}", "deconvolve", t["estimate"], known, t["lower"], t["upper"]
        )
    study = mixtures.simulate(500)
    for method in "robust", "least_squares":
        t = mixtures.deconvolve(study.mixed, study.reference, method=method).to_frame()
        yield accuracy(
            "Simulated expression",
            method,
            t["estimate"],
            study.shares.to_numpy().ravel(),
            t["lower"],
            t["upper"],
        )
    known, truth = (
        read("signatures_pcawg_sa"),
        pd.Series({"SBS1_P": 0.2, "SBS2_P": 0.2, "SBS3_P": 0.3, "SBS5_P": 0.3}),
    )
    for n in 100, 3000:
        p = known[truth.index] @ truth
        found = mixtures.fit_signatures(
            pd.DataFrame(rng.multinomial(n, p / p.sum(), 60), columns=known.index), known
        )
        t = found.conf_int(signatures=list(truth.index)) / n
        yield accuracy(
            f"4 of 60 signatures, {n} mutations",
            "fit_signatures",
            t["estimate"],
            np.tile(truth, 60),
            t["lower"],
            t["upper"],
        )
    fits = [mixtures.cluster_clones(simulate_clones(rng), restarts=3).clones for _ in range(60)]
    yield figure(
        "Three simulated clones: runs of 60 that find three", str(sum(len(f) == 6 for f in fits))
    )
    t = pd.concat([fit for fit in fits if len(fit) == 6])
    yield accuracy(
        "Three clones",
        "cluster_clones",
        t["estimate"],
        np.tile([1, 1, 0.2, 0.7, 0.6, 0.1], len(t) // 6),
        t["lower"],
        t["upper"],
    )


def main():
    one_thread()
    notes = """The default of deconvolve was chosen among 15 settings on these four studies. Their
        reference is biased, which no interval from the residuals covers."""
    publish("calibration", "mixtures", list(rows(np.random.default_rng(0))), notes)


if __name__ == "__main__":
    main()
