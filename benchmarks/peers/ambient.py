"""Ambient correction against SoupX and decontx-scanpy, on the PBMC counts."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

from benchmarks import harness
from benchmarks.harness import cpu_seconds, figure, race
from genestats import ambient

SOUPX = """
suppressMessages({library(SoupX); library(Matrix)})
counts <- as(readMM("counts.mtx"), "CsparseMatrix"); soup <- scan("soup.txt", quiet = TRUE)
dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0("c", seq_len(ncol(counts))))
channel <- SoupChannel(counts, counts, calcSoupProfile = FALSE)
channel <- setSoupProfile(channel, data.frame(est = soup / sum(soup), counts = soup,
                                              row.names = rownames(counts)))
channel <- setClusters(channel, setNames(readLines("clusters.txt"), colnames(counts)))
channel <- setContaminationFraction(channel, 0.062)
seconds <- cpu(out <- adjustCounts(channel, verbose = 0))
cat(jsonlite::toJSON(list(seconds = seconds, totals = unname(rowSums(out))), digits = 12))
"""
DECONTX = """
import json, time, numpy as np, scipy.io, pydecontx
counts, clusters = scipy.io.mmread("counts.mtx").T.tocsr(), np.loadtxt("clusters.txt", int)
import anndata
times = []
for _ in range(2):
    data = anndata.AnnData(counts.copy())
    started = time.process_time()
    pydecontx.decontx(data, z=clusters, compute_umap=False, verbose=False)
    times.append(time.process_time() - started)
share = data.obs.filter(like="contamination").iloc[:, 0]
print(json.dumps({"seconds": min(times), "share": share.tolist()}))
"""


def memory(cells, profile):
    rows = np.arange(100_000) % len(cells.cells)
    big = ambient.CountMatrix(
        counts=sparse.csr_array(cells.counts[:, :16000][rows]),
        cells=cells.cells.iloc[rows].reset_index(drop=True),
        genes=cells.genes[:16000],
    )
    size = big.counts.data.nbytes + big.counts.indices.nbytes + big.counts.indptr.nbytes
    peak = harness.peak_bytes(
        lambda: ambient.correct_counts(big, profile, 0.062, clusters="cluster")
    )
    what = f"Memory to correct 100,000 cells ({size / 1e6:,.0f} MB sparse), input included"
    return figure(what, f"{1 + peak / size:.2f} times the matrix", "under 3")


def main():
    harness.one_thread()
    source = harness.reference_dir() / "singlecell" / "pbmc4k"
    soup, clusters = (
        pd.read_csv(source / f"{name}.tsv.gz", sep="\t", index_col=0).iloc[:, 0]
        for name in ("soup_counts", "clusters")
    )
    cells = ambient.read_counts(source / "filtered_feature_bc_matrix.h5").annotate(cluster=clusters)
    profile = ambient.AmbientProfile(counts=soup)
    with tempfile.TemporaryDirectory() as folder:
        mmwrite(Path(folder, "counts.mtx"), cells.counts.T.astype(float))
        np.savetxt(Path(folder, "soup.txt"), soup[cells.genes])
        np.savetxt(Path(folder, "clusters.txt"), cells.cells["cluster"], fmt="%d")
        soupx, decontx = harness.run_r(SOUPX, folder), harness.run_python(DECONTX, folder)
    subtract, corrected = cpu_seconds(
        lambda: ambient.correct_counts(cells, profile, 0.062, clusters="cluster")
    )
    mix, fit = cpu_seconds(lambda: ambient.contamination_from_mixture(cells, "cluster"))
    totals = np.abs(corrected.counts.sum(axis=0) - soupx["totals"]).max()
    shares = np.abs(fit.estimate - decontx["share"]).mean()
    rows = [
        race(
            "Subtraction with clusters",
            "SoupX adjustCounts",
            subtract,
            soupx["seconds"][0],
            30,
            f"gene totals within {totals:.0e}",
        ),
        race(
            "Per-cell mixture, to convergence",
            "decontx-scanpy",
            mix,
            decontx["seconds"],
            5,
            f"mean difference {shares:.0e}, from another start",
        ),
        memory(cells, profile),
    ]
    harness.publish("speed", "ambient", rows, "10x Genomics' PBMC 4k: 2,170 cells, 33,694 genes.")


if __name__ == "__main__":
    main()
