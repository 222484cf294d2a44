"""Jobs that start from counts of reads."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

import genestats as gs
from benchmarks import harness
from benchmarks.peers import hic, screens
from benchmarks.peers.jobs import Job, column, python, r, within
from benchmarks.peers.stats import overdispersed_counts
from genestats.cli.examples import example


def ambient_rna():
    """The real cells, among 50,000 droplets drawn from their real ambient profile."""
    source, rng = harness.reference_dir() / "singlecell" / "pbmc4k", np.random.default_rng(0)
    cells = gs.ambient.read_counts(source / "filtered_feature_bc_matrix.h5")
    soup = pd.read_table(source / "soup_counts.tsv.gz", index_col=0).iloc[:, 0][cells.genes]
    genes = rng.choice(len(soup), 50_000 * 30, p=soup / soup.sum())
    places = np.arange(len(genes)) // 30, genes
    empty = sparse.csr_array((np.ones(len(genes), int), places), (50_000, len(soup)))
    Path("raw").mkdir()
    io.mmwrite("raw/matrix.mtx", sparse.vstack([cells.counts, empty]).T, field="integer")
    Path("raw/barcodes.tsv").write_text("\n".join([*cells.cells.index, *map(str, range(50_000))]))
    Path("raw/features.tsv").write_text("\n".join(f"{gene}\t{gene}" for gene in cells.genes))
    labels = pd.read_table(source / "clusters.tsv.gz").iloc[:, :2]
    labels.set_axis(["barcode", "cell_type"], axis=1).to_csv("labels.tsv", sep="\t", index=False)
    soupx = """
    library(SoupX); d <- fread("raw/matrix.mtx", skip = 2, header = FALSE)
    names <- lapply(c("raw/features.tsv", "raw/barcodes.tsv"), \\(f) fread(f, header = FALSE)[[1]])
    raw <- Matrix::sparseMatrix(d$V1[-1], d$V2[-1], x = d$V3[-1], dims = lengths(names),
                                dimnames = names)
    labels <- fread("labels.tsv"); x <- SoupChannel(raw, raw[, labels$barcode])
    x <- autoEstCont(setClusters(x, setNames(labels$cell_type, labels$barcode)), doPlot = FALSE)
    saveRDS(adjustCounts(x), "peer.rds", compress = FALSE)
    fwrite(list(estimate = x$fit$rhoEst), "peer.tsv")"""
    return Job(
        "ambient",
        "Estimating and removing ambient RNA in 2,170 PBMCs",
        "genestats ambient raw --labels labels.tsv --method clusters --anndata x.h5ad -o ours.tsv",
        "SoupX",
        r(soupx),
        lambda: within("shares", column("ours.tsv", "estimate"), column("peer.tsv", "estimate")),
    )


def _contact_job(work, ours, name, theirs):
    hic.write_map("map.cool", hic.SIZES, np.random.default_rng(0))
    hic.store_weights("map.cool")
    code = f"import cooler, cooltools; c = cooler.Cooler('map.cool')\n{theirs}"
    return Job(
        "hic",
        f"{work} of a balanced map of 12.6 million pixels",
        f"genestats hic {ours} -o ours.tsv",
        "cooltools",
        python(f"{code}.to_csv('peer.tsv', sep='\\t')", "GENESTATS_COOLTOOLS_PYTHON"),
        lambda: within(
            "scores", column("ours.tsv", name[0]).abs(), column("peer.tsv", name[1]).abs()
        ),
    )


def insulation():
    names = "log2_insulation", "log2_insulation_score_200000"
    theirs = "cooltools.insulation(c, [200_000], ignore_diags=2)"
    return _contact_job("Insulation", "insulation map.cool --window-bp 200000", names, theirs)


def compartments():
    theirs = "cooltools.eigs_cis(c, ignore_diags=2)[1]"
    return _contact_job("Compartments", "compartments map.cool", ("E1", "E1"), theirs)


def pooled_sequencing():
    example("pools", Path(), scale=200)
    script = """
import numpy as np, polars as pl
from scipy.special import chdtrc
d = pl.read_csv("flies.sync", separator="\\t", has_header=False)
cells = [d[name].str.split_exact(":", 5).struct.unnest().cast(int) for name in d.columns[3:]]
counts = np.stack([cell.to_numpy()[:, :4] for cell in cells], axis=2)
two = np.argsort(-counts.sum(axis=2), axis=1)[:, :2, None]
k, rest = np.take_along_axis(counts, two, 1).transpose(1, 0, 2).astype(float)
n = k + rest
n0, n1, m = n[:, ::2], n[:, 1::2], k[:, ::2] + k[:, 1::2]
total = n0 + n1
variance = (n0 * n1 * m * (total - m) / total**2 / (total - 1)).sum(axis=1)
statistic = (k[:, ::2] - n0 * m / total).sum(axis=1) ** 2 / variance
found = d[:, :2].with_columns(statistic=statistic, pvalue=chdtrc(1, statistic))
found.write_csv("peer.tsv", separator="\\t")"""
    return Job(
        "selection",
        "Cochran-Mantel-Haenszel tests of a million loci in a sync file",
        "genestats selection cmh flies.sync --generations 0,40,0,40,0,40 "
        "--replicates a,a,b,b,c,c -o ours.tsv",
        "polars and NumPy",
        python(script),
        lambda: within("p-values", column("ours.tsv", "pvalue"), column("peer.tsv", "pvalue")),
    )


def differential_expression():
    example("rna-seq", Path(), scale=25)
    limma = """
    library(edgeR); x <- as.matrix(fread("counts.tsv"), rownames = 1)
    design <- model.matrix(~ treated, fread("samples.tsv"))
    x <- calcNormFactors(DGEList(x[filterByExpr(x, design), ]))
    table <- topTable(eBayes(lmFit(voom(x, design), design)), "treated", Inf)
    fwrite(data.table(table, keep.rownames = "gene"), "peer.tsv", sep = "\\t")"""
    return Job(
        "expression",
        "Differential expression of 20,000 genes in 200 samples",
        "genestats expression differential counts.tsv --samples samples.tsv --formula treated "
        "--term treated -o ours.tsv",
        "limma-voom",
        r(limma, "Rscript"),
        lambda: within(
            "effects", column("ours.tsv", "estimate", 0), column("peer.tsv", "logFC", 0)
        ),
    )


def knockout_screen():
    harness.unpacked("screens", ".")
    sides = f"-c {','.join(screens.CONTROL)} -t {','.join(screens.TREATMENT)}"
    programs = Path(os.environ["GENESTATS_PEER_PYTHON"]).parent

    def compare():
        theirs = column("peer.gene_summary.txt", "neg|fdr", 0).loc[lambda q: q <= 0.05]
        shared = (column("ours.tsv", "depletion_qvalue", 0).reindex(theirs.index) <= 0.05).sum()
        return f"we call {shared} of its {len(theirs)} genes"

    return Job(
        "screens",
        "Ranking the genes of the HAP1 screen, of 71,090 guides",
        f"genestats screens rank hap1_counts.tsv {sides} -o ours.tsv",
        "mageck2",
        f"PATH={programs}:$PATH mageck2 test -k hap1_counts.tsv {sides} -n peer",
        compare,
    )


def signatures():
    for name in "sbs96_breast560.tsv", "signatures_pcawg_sa.tsv":
        table = pd.read_table(harness.reference_dir() / "mixtures" / f"{name}.gz", index_col=0)
        table.sort_index().to_csv(name, sep="\t")  # the peer fits wrongly in any other order
    script = """
from SigProfilerAssignment import Analyzer
Analyzer.cosmic_fit("sbs96_breast560.tsv", "peer", signature_database="signatures_pcawg_sa.tsv",
                    make_plots=False, export_probabilities=False, cpu=1)"""

    def compare():
        theirs = pd.read_table(next(Path("peer").rglob("*_Activities.txt")), index_col=0)
        ours = pd.read_table("ours.tsv", index_col=0).reindex_like(theirs).to_numpy().ravel()
        return f"exposures correlate {np.corrcoef(ours, theirs.to_numpy().ravel())[0, 1]:.3f}"

    return Job(
        "mixtures",
        "Sparse exposures of 560 breast cancers to 60 signatures",
        "genestats mixtures signatures sbs96_breast560.tsv signatures_pcawg_sa.tsv -o ours.tsv",
        "SigProfilerAssignment",
        python(script, "GENESTATS_PEER_PYTHON"),
        compare,
    )


def cell_types():
    example("bulk", Path(), scale=100)
    script = """
import numpy as np, pandas as pd
from scipy.optimize import nnls
mixed, reference = (pd.read_table(f"{name}.tsv", index_col=0) for name in ("mixed", "reference"))
shares = mixed.apply(lambda y: pd.Series(nnls(reference, y)[0], reference.columns))
(shares / shares.sum()).unstack().to_csv("peer.tsv", sep="\\t", header=["estimate"])"""

    def compare():
        truth = pd.read_table("truth.tsv", index_col=0).to_numpy().ravel()
        errors = [(column(f"{side}.tsv", "estimate") - truth).std() for side in ("ours", "peer")]
        return "our error is {:.3f}, and its {:.3f} without intervals".format(*errors)

    return Job(
        "mixtures",
        "Shares of 4 cell types in 1,200 samples",
        "genestats mixtures deconvolve mixed.tsv reference.tsv -o ours.tsv",
        "SciPy's nnls",
        python(script),
        compare,
    )


def negative_binomial():
    counts, design, offset = overdispersed_counts(1000, 5000)
    np.savez("data.npz", counts=counts, design=design, offset=offset)
    start = "import numpy as np\nd = np.load('data.npz')\n"
    ours = """import genestats as gs
fits = gs.stats.fit_glm_batch(d["counts"], d["design"], family="negbin", offset=d["offset"])
np.save("ours.npy", fits.estimate)"""
    theirs = """import jax; jax.config.update("jax_enable_x64", True)
import equinox, jax.numpy as jnp
from jaxqtl.distribution import NegativeBinomial
from jaxqtl.infer import GeneralizedLinearModel
fit = equinox.filter_jit(GeneralizedLinearModel(NegativeBinomial()).fit)
x, offset = jnp.asarray(d["design"]), jnp.asarray(d["offset"])
np.save("peer.npy", [fit(x, jnp.asarray(y, float), offset).beta for y in d["counts"].T])"""
    return Job(
        "stats",
        "5,000 negative-binomial fits of 1,000 samples, in a Python script",
        python(start + ours),
        "jaxqtl",
        python(start + theirs, "GENESTATS_PEER_PYTHON"),
        lambda: within("coefficients", np.load("ours.npy"), np.load("peer.npy")),
    )


JOBS = [
    ambient_rna,
    insulation,
    compartments,
    pooled_sequencing,
    differential_expression,
    knockout_screen,
    signatures,
    cell_types,
    negative_binomial,
]
