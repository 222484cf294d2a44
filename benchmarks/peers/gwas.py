"""Whole jobs from PLINK files, against plink2 and GEMMA."""

import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks import harness

PLINK = ["plink2", "--threads", "1", "--bfile", "c", "--out", "peer"]
COVARIATES = [f"x{k}" for k in range(10)]


def write_cohort(folder, n, m, missing=0.01):
    """Write c.bed with some calls missing, and tables of covariates and traits."""
    dummy = ["plink2", "--dummy", n, m, missing, "acgt", "--seed", 1, "--make-bed", "--out", "c"]
    harness.run_program(dummy, folder)
    rng = np.random.default_rng(0)
    ids = gs.genetics.open_genotypes(Path(folder, "c.bed")).samples.rename("IID")
    tables = {
        "x": pd.DataFrame(rng.normal(size=(n, 10)), ids, COVARIATES),
        "y": pd.DataFrame({"y": rng.normal(size=n)}, ids),
        "cc": pd.DataFrame({"cc": 1 + rng.binomial(1, 0.2, n)}, ids),
        "many": pd.DataFrame(rng.normal(size=(n, 100)), ids).add_prefix("y"),
    }
    for name, table in tables.items():
        table.to_csv(Path(folder, f"{name}.tsv"), sep="\t", float_format="%.6g")
    return tables["x"]


def scan_race(folder, what, trait, answer, target, m):
    def job():
        files = {"covariates": folder / "x.tsv", "output": folder / "ours.tsv"}
        return gs.gwas.scan(folder / "c.bed", folder / f"{trait}.tsv", **files)

    ours = harness.cpu_seconds(job, 1)[0]
    flags = ["--pheno", f"{trait}.tsv", "--covar", "x.tsv", "--glm", "omit-ref", "hide-covar"]
    theirs = harness.run_program([*PLINK, *flags], folder).seconds
    peer = pd.read_csv(folder / f"peer.{answer}", sep="\t")
    own = pd.read_csv(folder / "ours.tsv", sep="\t").query(f"trait == '{answer.partition('.')[0]}'")
    gap = np.nanmedian(np.abs(np.log10(own["pvalue"].to_numpy() / peer["P"])))
    work = f"{what}: 10,000 people, {m:,} variants, 10 covariates"
    return harness.race(
        work, "plink2 --glm", ours, theirs, target, f"log10 p differs by a median {gap:.0e}"
    )


def scans(folder):
    write_cohort(folder, 10_000, 100_000, 0)
    yield scan_race(folder, "Linear scan, no call missing", "y", "y.glm.linear", 2, 100_000)
    write_cohort(folder, 10_000, 100_000)
    yield scan_race(folder, "Linear scan", "y", "y.glm.linear", 2, 100_000)
    write_cohort(folder, 10_000, 20_000)
    yield scan_race(folder, "Logistic scan", "cc", "cc.glm.logistic.hybrid", 5, 20_000)
    yield scan_race(folder, "Linear scan of 100 traits", "many", "y0.glm.linear", 20, 20_000)


def structure(folder):
    write_cohort(folder, 3000, 30_000)
    size, bed = ": 3,000 people, 30,000 variants", folder / "c.bed"
    ours, found = harness.cpu_seconds(lambda: gs.gwas.find_relatives(bed, min_kinship=0.02), 1)
    theirs = harness.run_program([*PLINK, "--make-king-table", "--king-table-filter", 0.02], folder)
    pairs = f"{len(found.pairs)} pairs, for {len(pd.read_csv(folder / 'peer.kin0'))}"
    yield harness.race(f"KING kinship{size}", "plink2", ours, theirs.seconds, 1, pairs)
    ours, found = harness.cpu_seconds(lambda: gs.gwas.pca(bed), 1)
    theirs = harness.run_program([*PLINK, "--pca", 10], folder)
    gap = np.abs(found.eigenvalues / np.loadtxt(folder / "peer.eigenval") - 1).max()
    yield harness.race(
        f"PCA{size}", "plink2", ours, theirs.seconds, 1, f"eigenvalues within {gap:.0e}"
    )


def mixed(folder):
    harness.unpacked("gwas/mouse", folder)

    def job():
        bed, people = folder / "mouse_hs1940.bed", pd.read_csv(folder / "samples.tsv", sep="\t")
        file = gs.genetics.open_genotypes(bed, min_maf=0.01)
        kinship = gs.gwas.kinship(file, scale="none")
        return gs.gwas.scan(file, people[["IID", "CD8"]], kinship=kinship).to_frame()

    ours, table = harness.cpu_seconds(job, 1)
    gemma = ["gemma", "-bfile", "mouse_hs1940", "-o", "peer"]
    steps = ["-gk", 1], ["-k", "output/peer.cXX.txt", "-lmm", 1]
    theirs = sum(harness.run_program([*gemma, *step], folder).seconds for step in steps)
    both = table.merge(
        pd.read_csv(folder / "output/peer.assoc.txt", sep="\t"), left_on="variant_id", right_on="rs"
    )
    gap = np.abs(np.log10(both["pvalue"] / both["p_wald"])).max()
    work = "Kinship and mixed-model scan: 1,410 mice, 10,768 variants"
    return harness.race(work, "GEMMA", ours, theirs, 5, f"log10 p within {gap:.2f}")


def ld_score_regression(folder):
    harness.unpacked("gwas/eur22", folder)
    files = folder / "height.sumstats", folder / "ld"
    ours, fit = harness.cpu_seconds(lambda: gs.gwas.ld_score_regression(*files))
    flags = ["--h2", "height.sumstats", "--ref-ld", "ld", "--w-ld", "ld", "--out", "peer"]
    program = os.environ.get("GENESTATS_LDSC", "ldsc.py")
    imports = harness.run_program([program, "--help"], folder).seconds
    theirs = harness.run_program([program, *flags], folder)
    found = re.search(r"scale h2: (\S+)", theirs.output)[1]
    agreement = f"heritability {fit.estimate['heritability']:.4f}, for {found}"
    work = "LD score regression: 14,954 variants"
    return harness.race(
        work, "LDSC, less its imports", ours, theirs.seconds - imports, 10, agreement
    )


def main():
    harness.one_thread()
    with tempfile.TemporaryDirectory() as name:
        rows = [
            *scans(Path(name)),
            *structure(Path(name)),
            mixed(Path(name)),
            ld_score_regression(Path(name)),
        ]
    notes = """Scans go from a .bed, with 1% of calls missing unless stated, to a table of text.
        Ours are timed after the imports, with the kernels compiled. The logistic scan is a score
        test with a full fit below p = 0.001, where plink2 fits every variant."""
    harness.publish("speed", "gwas", rows, notes)


if __name__ == "__main__":
    main()
