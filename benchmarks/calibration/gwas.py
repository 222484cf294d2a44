"""Null rates on real genotypes, and coverage of effects and heritability."""

import tempfile

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks.harness import accuracy, figure, one_thread, publish, unpacked


def null_scans(genotypes, rng):
    def draw(values):
        return pd.DataFrame(values, genotypes.samples)

    n, exposure = (
        len(genotypes.samples),
        draw(rng.normal(size=len(genotypes.samples)))[0].rename("e"),
    )
    uneven = draw(rng.normal(size=(n, 20))).mul(np.exp(exposure / 2), axis=0)
    for name, y, options in [
        ("a normal trait", draw(rng.normal(size=(n, 100))), {}),
        ("5% cases", draw(rng.binomial(1, 0.05, (n, 30))), {}),
        (
            "an interaction, where the variance follows the exposure",
            uneven,
            {"covariates": exposure, "interaction": "e"},
        ),
    ]:
        p = gs.gwas.scan(genotypes, y, **options).to_frame()["pvalue"].dropna()
        rates = ", ".join(f"{(p < level).mean():.2g}" for level in (0.05, 1e-3, 1e-4))
        yield figure(f"Real chromosome 22, {name}: p under 0.05, 0.001, 0.0001", rates)


def null_sets(genotypes, sets, rng):
    for share in 0.5, 0.08:
        traits = rng.binomial(1, share, (30, len(genotypes.samples)))
        p = pd.concat([gs.gwas.scan_sets(genotypes, y, sets).table for y in traits]).filter(
            like="pvalue"
        )
        what = f"Real sets, {share:.0%} cases: burden, SKAT and SKAT-O under 0.01"
        yield figure(what, ", ".join(f"{rate:.3f}" for rate in (p < 0.01).mean()))


def coverage(rng):
    cohort = gs.gwas.simulate(500, n_variants=1000, fst=0.05)
    g, people = cohort.genotypes, cohort.people
    kinship = gs.gwas.kinship(g)
    values, vectors = np.linalg.eigh(kinship / np.diag(kinship).mean())
    traits = vectors * np.sqrt(0.4 * values + 0.6) @ rng.normal(size=(500, 1000))
    fits = pd.concat([gs.gwas.reml(pd.Series(y, g.samples), kinship).to_frame() for y in traits.T])
    yield accuracy(
        "Heritability 0.4, 500 people", "reml", fits["estimate"], 0.4, fits["lower"], fits["upper"]
    )
    for method, covariates in (
        ("scan, with a component", gs.gwas.pca(g, 1).scores),
        ("scan, unadjusted", None),
    ):
        t = gs.gwas.scan(
            g, rng.normal(size=500) + (people["population"] == "north"), covariates=covariates
        ).to_frame()
        limits = t["beta"] - 1.96 * t["se"], t["beta"] + 1.96 * t["se"]
        yield accuracy("Two populations, no effect", method, t["beta"], 0, *limits, t["pvalue"])


def main():
    one_thread()
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        folder = unpacked("gwas/eur22", folder)
        genotypes = gs.genetics.read_genotypes(folder / "eur22.bed")
        rows = [
            *coverage(rng),
            *null_scans(genotypes, rng),
            *null_sets(genotypes, folder / "sets.tsv", rng),
        ]
    publish(
        "calibration", "gwas", rows, "Real genotypes are those of 378 Europeans of 1000 Genomes."
    )


if __name__ == "__main__":
    main()
