"""Cis scans and LD from files, beside QTLtools, tensorQTL and PLINK.

Run as ``python -m benchmarks.peers.eqtl FOLDER``. Add ``large`` for the cohort of 2 GB as well.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks.harness import figure, publish, race, run_job, run_program, run_python

N_DONORS, N_GENES, PER_GENE, N_COVARIATES = 500, 200, 2_000, 10
_WARM_UP = """
cohort = gs.eqtl.simulate_cohort(n_genes=3)
cohort[1].write_plink("small")
gs.eqtl.scan_cis(cohort[0], "small.bed", cohort[2]), gs.genetics.read_ld("small.bed")
def scan(name, genotypes="g.bed", **options):
    bulk, genes = gs.eqtl.read_expression(f"{name}.bed.gz", normalised=name == "normalised")
    covariates = gs.io.read_table("covariates.tsv").frame.set_index("id").T
    return gs.eqtl.scan_cis(bulk, genotypes, genes, covariates=covariates, **options)
gs.io.read_table("covariates.tsv")
"""
_TENSORQTL = """
import contextlib, io, json, time, pandas as pd, torch
from tensorqtl import cis, genotypeio, read_phenotype_bed
torch.set_num_threads(1)
with contextlib.redirect_stdout(io.StringIO()):
    started = time.process_time()
    values, places = read_phenotype_bed("tensor.bed.gz")
    covariates = pd.read_table("covariates.tsv", index_col=0).T
    reader = genotypeio.PlinkReader("g")
    data = reader.load_genotypes(), reader.bim.set_index("snp")[["chrom", "pos"]]
    genes = cis.map_cis(*data, values, places, covariates, nperm=1000, maf_threshold=0.01, seed=1)
    seconds = time.process_time() - started
    genes.to_csv("tensorqtl.tsv", sep="\\t")
    genes["qval"] = pd.read_table("genes.tsv", index_col=0)["qvalue"]
    signals = cis.map_independent(
        *data, genes, values, places, covariates, nperm=1000, maf_threshold=0.01, seed=1
    )
    signals.to_csv("tensorqtl_signals.tsv", sep="\\t")
print(json.dumps(seconds))
"""


def write_expression(folder, bulk, genes, covariates):
    start = genes["position_bp"] - 1
    places = pd.DataFrame({"#chr": genes["chrom"], "start": start, "end": start + 1})
    places = places.assign(pid=genes.index, gid=genes.index, strand="+")
    values = gs.stats.rank_normal(bulk.counts.div(bulk.depth, axis=0)).round(5).T
    gs.io.write_table(places.join(bulk.counts.T).reset_index(drop=True), folder / "counts.bed.gz")
    places.join(values).to_csv(folder / "normalised.bed", sep="\t", index=False)
    places.iloc[:, :4].join(values).to_csv(folder / "tensor.bed.gz", sep="\t", index=False)
    gs.io.write_table(covariates.T.rename_axis("id"), folder / "covariates.tsv")


def write_study(folder):
    bulk, genotypes, genes = gs.eqtl.simulate_cohort(
        n_donors=N_DONORS, n_genes=N_GENES, variants_per_gene=PER_GENE, share_with_effect=0.15
    )
    rng, second = np.random.default_rng(0), np.arange(10) * PER_GENE + 200
    bulk.counts.iloc[:, :10] = rng.binomial(
        bulk.counts.iloc[:, :10], 0.75 ** genotypes.dosage[:, second]
    )
    covariates = pd.DataFrame(rng.normal(size=(N_DONORS, N_COVARIATES)), bulk.donors).add_prefix(
        "c"
    )
    write_expression(folder, bulk, genes, covariates)
    genotypes.write_plink(folder / "g")
    export = "plink2 --bfile g --export bcf id-paste=iid --out g && bcftools index -f g.bcf"
    run_program(
        ["sh", "-c", f"{export} && bgzip -f normalised.bed && tabix -Cf normalised.bed.gz"], folder
    )


def nominal(folder):
    inputs = "--vcf g.bcf --bed normalised.bed.gz --cov covariates.tsv --nominal 1 --out qtltools"
    peer = run_program(["QTLtools", "cis", *inputs.split()], folder)
    for name in ("counts", "normalised"):
        job = f"scan('{name}', n_permutations=0, sumstats_file='{name}.tsv')"
        ours, agreement = run_job(job, folder, _WARM_UP), "another model"
        if name == "normalised":
            theirs = pd.read_table(folder / "qtltools", sep=" ", header=None, index_col=[0, 7])
            tests = pd.read_table(folder / "normalised.tsv", index_col=["trait", "variant_id"])
            r = tests["neg_log10_pvalue"].corr(-np.log10(theirs[11].reindex(tests.index)))
            agreement = f"log p-values correlate {r:.4f}; it adjusts only the expression"
        yield race(f"Nominal pass, {name}", "QTLtools", ours.seconds, peer.seconds, 2, agreement)
    yield figure("Peak memory of that scan", f"{ours.gigabytes:.2f} GB", "0.6 GB")


def permutations(folder):
    jobs = {name: f"result = scan('{name}', max_pvalue=0)" for name in ("counts", "normalised")}
    seconds = {name: run_job(job, folder, _WARM_UP).seconds for name, job in jobs.items()}
    save = "result.genes.to_csv('genes.tsv', sep='\\t')\n"
    save += "gs.eqtl.independent_signals(result).table.to_csv('signals.tsv', sep='\\t')"
    run_job(f"{jobs['normalised']}\n{save}", folder, _WARM_UP)
    peer = run_python(_TENSORQTL, folder)
    ours, theirs = (pd.read_table(folder / n, index_col=0) for n in ("genes.tsv", "tensorqtl.tsv"))
    signals = [pd.read_table(folder / f"{n}signals.tsv")["variant_id"] for n in ("", "tensorqtl_")]
    ratio = np.log(ours["nominal_pvalue"] / theirs["pval_nominal"])
    agreement = (
        f"the same lead in {(ours['variant_id'] == theirs['variant_id']).mean():.0%} of genes; "
        f"slopes within {(ours['estimate'].abs() - theirs['slope'].abs()).abs().max():.0e}; "
        f"nominal log p-values within {ratio.abs().max():.0e}; "
        f"gene p-values within {(ours['pvalue'] - theirs['pval_beta']).abs().max():.2f}; "
        f"{signals[0].isin(signals[1]).sum()} of our {len(signals[0])} independent signals are "
        f"among its {len(signals[1])}"
    )
    yield race(
        "1,000 permutations, counts", "tensorQTL", seconds["counts"], peer, 3, "another model"
    )
    yield race("The same, normalised", "tensorQTL", seconds["normalised"], peer, 3, agreement)


def ld(folder):
    flags = "--bfile g --chr 1 --from-bp 0 --to-bp 7500000 --r square bin --keep-allele-order"
    peer = run_program(["plink1.9", *flags.split(), "--threads", 1], folder)
    job = "r = gs.genetics.read_ld('g.bed', region='1:0-7500000').r; r.tofile('ours.bin')"
    ours = run_job(job, folder, _WARM_UP)
    error = np.abs(np.fromfile(folder / "ours.bin") - np.fromfile(folder / "plink.ld.bin")).max()
    work = "LD of 4,000 variants"
    return race(work, "plink --r square bin", ours.seconds, peer.seconds, 1, f"within {error:.0e}")


def large(folder):
    """A block of 40,000 variants is repeated along the genome, with a gene every 4,000."""
    folder.mkdir(exist_ok=True)
    bulk, genotypes, _ = gs.eqtl.simulate_cohort(n_donors=1000, n_genes=2000, variants_per_gene=20)
    genotypes.write_plink(folder / "g")
    calls, at = (folder / "g.bed").read_bytes(), np.arange(8_000_000)
    with (folder / "g.bed").open("ab") as handle:
        handle.writelines([calls[3:]] * 199)
    sites = pd.DataFrame({"chrom": at // 400_000 + 1, "id": at, "cm": 0, "bp": at % 400_000 * 500})
    sites.assign(a="A", b="G").to_csv(folder / "g.bim", sep="\t", header=False, index=False)
    genes = sites[2000::4000].set_axis(bulk.counts.columns).rename(columns={"bp": "position_bp"})
    write_expression(folder, bulk, genes, pd.DataFrame({"c": np.arange(1000) % 2}, bulk.donors))
    used = run_job("scan('counts', n_permutations=0, sumstats_file='t.parquet')", folder, _WARM_UP)
    what = "Counts of 1,000 donors, 8 million variants and as many tests, written as Parquet"
    return figure(what, f"{used.gigabytes:.2f} GB, {used.seconds:.0f} s", "2 GB")


def main(folder, *more):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    if not (folder / "normalised.bed.gz.csi").exists():
        write_study(folder)
    rows = [*nominal(folder), *permutations(folder), ld(folder)]
    rows += [large(folder / "large")] if "large" in more else []
    notes = """500 simulated donors, 400,000 variants, 200 genes and 10 covariates, from files to
    files, after imports. QTLtools reads a BCF, and the others a .bed."""
    publish("speed", "eqtl", rows, notes)


if __name__ == "__main__":
    main(*sys.argv[1:])
