"""Jobs that start from genotypes or summary statistics."""

from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks import harness
from benchmarks.peers import eqtl, gwas
from benchmarks.peers.jobs import Job, column, python, r, within
from genestats.cli.examples import example


def _linear_scan(missing, work):
    covariates = gwas.write_cohort(".", 10_000, 100_000, missing)
    people = covariates.join(pd.read_table("y.tsv", index_col=0))
    people.to_csv("people.tsv", sep="\t", float_format="%.6g")
    named = " ".join(f"--covariate {name}" for name in covariates)
    return Job(
        "gwas",
        f"Linear scan of 10,000 people and 100,000 variants, {work}",
        f"genestats gwas scan c.bed people.tsv --trait y {named} -o ours.tsv",
        "plink2",
        " ".join(gwas.PLINK) + " --pheno y.tsv --covar x.tsv --glm omit-ref hide-covar",
        lambda: within("effects", column("ours.tsv", "beta"), column("peer.y.glm.linear", "BETA")),
    )


def complete_scan():
    """With every call present, one projection serves all variants, and NumPy beats plink2."""
    script = """
import numpy as np, pandas as pd
from bed_reader import open_bed
from scipy.special import stdtr
people, bed = pd.read_table("people.tsv", index_col=0), open_bed("c.bed", num_threads=1)
y = people.pop("y").to_numpy()
q = np.linalg.qr(people.assign(one=1).to_numpy())[0]
y, df, parts = y - q @ (q.T @ y), len(y) - q.shape[1] - 1, []
sides = np.c_[y, q].astype(np.float32)
for start in range(0, bed.sid_count, 500):
    g = bed.read(np.s_[:, start : start + 500])
    g -= g[0].copy()  # or single precision loses the rare variants
    products = sides.T @ g
    squares = np.einsum("ij,ij->j", g, g) - (products[1:] ** 2).sum(axis=0)
    beta = products[0] / squares
    parts.append(np.c_[beta, np.sqrt((y @ y / squares - beta**2) / df)])
found = pd.DataFrame(np.vstack(parts), bed.sid, ["beta", "se"])
found.assign(p=2 * stdtr(df, -abs(found.beta / found.se))).to_csv("peer.tsv", sep="\\t")"""
    return _linear_scan(0, "no call missing")._replace(
        peer="bed-reader and NumPy",
        theirs=python(script),
        compare=lambda: within("effects", column("ours.tsv", "beta"), column("peer.tsv", "beta")),
    )


def scan():
    return _linear_scan(0.01, "1% of calls missing")


def cis_scan():
    eqtl.write_study(Path())

    def compare():
        theirs = pd.read_table("qtltools", sep=" ", header=None, index_col=[0, 7])[11]
        ours = column("ours.tsv", "neg_log10_pvalue", ["trait", "variant_id"])
        return f"log p-values correlate {ours.corr(-np.log10(theirs.reindex(ours.index))):.4f}"

    return Job(
        "eqtl",
        "Nominal cis scan of 500 donors, 200 genes and 400,000 variants",
        "genestats eqtl scan normalised.bed.gz g.bed --normalised --covariates covariates.tsv "
        "--n-permutations 0 --sumstats ours.tsv -o genes.tsv",
        "QTLtools",
        "QTLtools cis --vcf g.bcf --bed normalised.bed.gz --cov covariates.tsv --nominal 1 "
        "--out qtltools",
        compare,
    )


def mendelian_randomization():
    example("sumstats", Path(), scale=125)
    clump = (
        "plink1.9 --bfile panel --threads 1 --clump ldl.tsv.gz --clump-snp-field rsid "
        "--clump-field p_value --clump-p1 5e-8 --clump-r2 0.01 --clump-kb 10000\n"
    )
    fit = """
    x <- fread(cmd = "zcat ldl.tsv.gz")[rsid %in% fread("plink.clumped")$SNP]
    d <- merge(x, fread("cad.glm.logistic"), by.x = "rsid", by.y = "ID")
    d[, y := ifelse(A1 == effect_allele, 1, -1) * log(OR)]
    fit <- lm(y ~ 0 + beta, d, weights = `LOG(OR)_SE`^-2)
    fwrite(list(estimate = coef(fit)), "peer.tsv")"""
    return Job(
        "mr",
        "Clumping, harmonising and IVW from two files of a million variants",
        "genestats mr fit --exposure LDL=ldl.tsv.gz --outcome cad.glm.logistic --ld panel.bed "
        "--method ivw --clump --r2 0.01 -o ours.tsv",
        "PLINK and R",
        clump + r(fit),
        lambda: within("estimates", column("ours.tsv", "estimate"), column("peer.tsv", "estimate")),
    )


def fine_mapping():
    cohort = gs.gwas.simulate(5000, n_variants=12_000, n_causal=16, fst=0)
    genotypes = cohort.genotypes.select(variants=cohort.effects.index[:3000])
    genotypes.write_plink("panel")
    found = gs.gwas.scan(genotypes, cohort.people["height"])
    gs.io.write_table(found.to_frame(), "height.tsv")
    fit = """
    d <- fread("height.tsv"); ld <- matrix(readBin("plink.ld.bin", "double", 9e6), 3000)
    fit <- susieR::susie_rss(d$beta / d$se, ld, n = 5000)
    fwrite(list(variant_id = d$variant_id, pip = fit$pip), "peer.tsv", sep = "\\t")"""
    return Job(
        "finemap",
        "SuSiE on 3,000 variants, with LD from 5,000 people",
        "genestats finemap susie height.tsv --ld panel.bed --exact-ld -o ours.tsv",
        "PLINK and susieR",
        "plink1.9 --bfile panel --threads 1 --r square bin --keep-allele-order\n" + r(fit),
        lambda: within(
            "probabilities", *(column(f"{s}.tsv", "pip", "variant_id") for s in ("ours", "peer"))
        ),
    )


_WRITE_LOD = 'fwrite(list(marker_id = rownames(lod), lod = lod[, 1]), "peer.tsv", sep = "\\t")'


def _compare_lod():
    ours, theirs = (pd.read_table(f"{s}.tsv", index_col="marker_id") for s in ("ours", "peer"))
    return within("LOD", ours.iloc[:, -1], theirs["lod"])


def intercross():
    example("cross", Path(), scale=10)
    return Job(
        "qtl",
        "Scan and 1,000 permutations of an F2 of 300 mice and 5,000 markers",
        "genestats qtl scan cross.yaml --kinship none --model genotype --lod ours.tsv -o peaks.tsv",
        "R/qtl2",
        r(f"""
        library(qtl2); x <- read_cross2("cross.yaml"); p <- calc_genoprob(x, error_prob = 0.002)
        lod <- scan1(p, x$pheno); limit <- summary(scan1perm(p, x$pheno, n_perm = 1000))
        fwrite(find_peaks(lod, x$gmap, limit, drop = 1.5), "peaks.csv"); {_WRITE_LOD}"""),
        _compare_lod,
    )


def multiparent():
    harness.unpacked("qtl/arabmagic", ".")
    return Job(
        "qtl",
        "Mixed-model scan of the Arabidopsis MAGIC lines, with 19 founders",
        "genestats qtl scan arabmagic_tair9.json --trait bolting_days --threshold 10 "
        "--lod ours.tsv -o peaks.tsv",
        "R/qtl2",
        r(f"""
        library(qtl2); x <- read_cross2("arabmagic_tair9.json")
        p <- calc_genoprob(x, error_prob = 0.002)
        lod <- scan1(p, x$pheno[, "bolting_days", drop = FALSE], calc_kinship(p, "loco"))
        fwrite(find_peaks(lod, x$gmap, 10, drop = 1.5), "peaks.csv"); {_WRITE_LOD}"""),
        _compare_lod,
    )


JOBS = [
    complete_scan,
    scan,
    cis_scan,
    mendelian_randomization,
    fine_mapping,
    intercross,
    multiparent,
]
