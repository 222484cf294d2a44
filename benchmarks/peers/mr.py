"""IVW and PC-GMM beside MendelianRandomization, and the memory of reading a region."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.test_mr import write_genome
from genestats import mr

R = """
suppressMessages(library(MendelianRandomization))
read <- function(name, columns) matrix(readBin(name, "double", 2e6), ncol = columns, byrow = TRUE)
ld <- read("ld", 1000); b <- read("effects", 8)
input <- function() mr_mvinput(bx = b[, 1:3], bxse = b[, 4:6], by = b[, 7], byse = b[, 8],
                               correlation = ld)
ivw_s <- min(replicate(3, cpu(ivw <<- mr_mvivw(input(), correl = TRUE))))
gmm_s <- cpu(gmm <- mr_mvpcgmm(input(), nx = rep(30000, 3), ny = 1e5, robust = FALSE))
cat(jsonlite::toJSON(list(ivw_s = ivw_s, ivw = ivw@Estimate, gmm_s = gmm_s, gmm = gmm@Estimate,
    q = gmm@Heter.Stat[1],
    version = format(packageVersion("MendelianRandomization"))), digits = NA))
"""
READ = """
import json, re, time
import genestats as gs
started = time.process_time()
n = len(gs.genetics.read_sumstats("genome.gz", region="7:1000001-2000000"))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps({"n": n, "seconds": time.process_time() - started, "peak": peak}))
"""


def main():
    harness.one_thread()
    region = mr.simulate(effects=[0.3, 0, -0.2], ld=1000)
    arrays = {name: getattr(region, name) for name in ("beta_x", "se_x", "beta_y", "se_y")}

    def data():
        return mr.MRData(**arrays, ld=region.ld, n_x=30_000, n_y=100_000)

    with tempfile.TemporaryDirectory() as folder:
        region.ld.tofile(Path(folder, "ld"))
        np.column_stack(list(arrays.values())).tofile(Path(folder, "effects"))
        peer = harness.run_r(R, folder)
        write_genome(Path(folder, "genome.gz"), 10_000_000)
        read = harness._run([sys.executable], "read.py", READ, folder)
    package = f"MendelianRandomization {peer['version'][0]}"
    ivw_s, ivw = harness.cpu_seconds(lambda: mr.ivw(data()), repeats=7)
    gmm_s, _ = harness.cpu_seconds(lambda: mr.pc_gmm(data()))
    same = mr.pc_gmm(data(), centred=True, extra_variance=0)
    distance = np.abs((same.estimate - np.ravel(peer["gmm"])) / same.se).max()
    rows = [
        harness.race(
            "Multivariable IVW with LD: 1,000 variants, 3 exposures",
            f"{package}, mr_mvivw(correl = TRUE)",
            ivw_s,
            peer["ivw_s"][0],
            20,
            f"estimates within {np.abs(ivw.estimate - peer['ivw']).max():.0e}",
        ),
        harness.race(
            "Principal-component GMM: 1,000 variants, 3 exposures",
            f"{package}, mr_mvpcgmm(robust = FALSE)",
            gmm_s,
            peer["gmm_s"][0],
            10,
            f"with its definitions, within {distance:.2f} standard errors, and Q is "
            f"{same.q:.3f} against its {peer['q'][0]:.3f}",
        ),
        harness.figure(
            f"Peak memory to read {read['n']:,} variants from a gzipped file of 10 million rows",
            f"{read['peak'] / 1e6:.0f} MB, in {read['seconds']:.0f} s",
            "under 500 MB",
        ),
    ]
    notes = """Our times include building and checking the data, and the conditional F. Our PC-GMM
    is timed with its defaults, which include overdispersion. The memory is the whole process's."""
    harness.publish("speed", "mr", rows, notes)


if __name__ == "__main__":
    main()
