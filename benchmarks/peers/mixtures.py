"""Sparse exposures against MutationalPatterns, and the time of clones and deconvolution."""

import tempfile

import pandas as pd

from benchmarks import harness
from genestats import mixtures


def main():
    harness.one_thread()
    data = harness.reference_dir() / "mixtures"
    counts, known = data / "sbs96_breast560.tsv.gz", data / "signatures_pcawg_sa.tsv.gz"
    ours, found = harness.cpu_seconds(lambda: mixtures.fit_signatures(counts, known), 1)
    with tempfile.TemporaryDirectory() as folder:
        seconds, kept = harness.run_r(
            "suppressMessages(library(MutationalPatterns))\n"
            f"read <- function(path) as.matrix(read.delim(path, row.names = 1))\n"
            f"counts <- read('{counts}')[, seq(1, 560, 28)]\n"
            f"t <- cpu(f <- fit_to_signatures_strict(counts, read('{known}')))\n"
            "cat('[', t, ',', sum(f$fit_res$contribution > 0) / 20, ']')",
            folder,
        )
    mean = (found.estimate[::28] > 0).sum(axis=1).mean()
    work, agreement = (
        "Sparse exposures: 560 genomes, 60 signatures",
        f"we keep {mean:.1f} a genome, it {kept:.1f}",
    )
    rows = [harness.race(work, "MutationalPatterns, strict", ours, 28 * seconds, 50, agreement)]
    seconds = harness.cpu_seconds(
        lambda: mixtures.cluster_clones(pd.read_csv(data / "clones_tracerx.tsv.gz", sep="\t")),
        1,
        False,
    )[0]
    rows.append(
        harness.figure("Clones of 2,458 mutations in 3 regions, 10 starts", f"{seconds:.1f} s")
    )
    for n in 1000, 10_000:
        study = mixtures.simulate(n, n_types=10)
        seconds = harness.cpu_seconds(lambda s=study: mixtures.deconvolve(s.mixed, s.reference), 1)[
            0
        ]
        rows.append(
            harness.figure(f"Deconvolution of {n:,} samples into 10 types", f"{seconds:.2f} s")
        )
    notes = (
        """MutationalPatterns' time is scaled from every 28th genome. PyClone-VI is not timed."""
    )
    harness.publish("speed", "mixtures", rows, notes)


if __name__ == "__main__":
    main()
