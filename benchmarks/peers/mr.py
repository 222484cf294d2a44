"""IVW and PC-GMM beside MendelianRandomization, and the memory of reading a region."""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.phenome import simulate_phenome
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


def clumping(folder):
    """Chromosome 22 of 378 Europeans, repeated as 22 chromosomes, with UK Biobank's height."""
    source = harness.reference_dir() / "gwas" / "eur22"
    calls, people = (
        gzip.decompress((source / f"eur22.{s}.gz").read_bytes()) for s in ("bed", "fam")
    )
    (folder / "g.bed").write_bytes(calls + 21 * calls[3:])
    (folder / "g.fam").write_bytes(people)
    sites = pd.read_table(source / "eur22.bim.gz", header=None).set_axis(
        ["CHR", "SNP", *"abcd"], axis=1
    )
    for name, table in (("g.bim", sites), ("x.tsv", pd.read_table(source / "ukb_height.tsv.gz"))):
        copies = [table.assign(CHR=k, SNP=table["SNP"] + f"{k:02}") for k in range(1, 23)]
        pd.concat(copies).to_csv(folder / name, sep="\t", index=False, header=name != "g.bim")
    flags = "--bfile g --clump x.tsv --clump-p1 5e-8 --clump-r2 0.01 --clump-kb 10000 --threads 1"
    peer = harness.run_program(["plink1.9", *flags.split()], folder)
    job = "leads = gs.genetics.clump('x.tsv', 'g.bed').table['variant_id']"
    ours = harness.run_job(f"{job}; print(*leads)", folder, job)
    theirs = set(pd.read_csv(folder / "plink.clumped", sep=r"\s+")["SNP"])
    agreement = f"{len(theirs & set(ours.output.split()))} of its {len(theirs)} leads, and no other"
    assert set(ours.output.split()) <= theirs
    work = "Clumping 350,000 variants from files"
    return harness.race(work, "plink --clump", ours.seconds, peer.seconds, 1, agreement)


def phenome(folder):
    import statsmodels.api as sm

    tables, outcome = simulate_phenome(2000)
    regions = {name: mr.Region({name: table}, ld) for name, (table, ld) in tables.items()}
    seconds = harness.cpu_seconds(lambda: mr.scan(regions, outcome), repeats=2)[0]
    yield harness.figure(
        "Regions of 12 variants, with LD", f"{2000 / seconds:,.0f} a second", "1,000"
    )
    for name, (table, _) in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    outcome.to_csv(folder / "y.csv", index=False)
    plan = pd.DataFrame({"region": list(tables), "exposure": list(tables)})
    plan.assign(file=plan["region"] + ".csv").to_csv(folder / "plan.csv", index=False)
    warm_up = "import glob, genestats.cli, genestats.mr; gs.stats.qvalues([0.1])"
    reading = "[gs.genetics.read_sumstats(name) for name in ['y.csv', *glob.glob('protein*')]]"
    command = (
        "gs.cli.app('mr scan plan.csv --outcome y.csv -o out.tsv'.split(), standalone_mode=False)"
    )
    ours, read = (harness.run_job(job, folder, warm_up).seconds for job in (command, reading))
    yield harness.race(
        "2,000 proteins' files against one outcome", "reading the files", ours, read, 0.5, ""
    )
    x, y, se = (
        outcome["beta"].to_numpy()[:20] + 0.1,
        outcome["beta"].to_numpy()[20:40],
        np.full(20, 0.01),
    )
    fits = (
        lambda: mr.ivw(mr.MRData(beta_x=x, se_x=se, beta_y=y, se_y=se)).pvalue,
        lambda: sm.WLS(y, x, weights=se**-2).fit().pvalues,
    )
    ours, theirs = (
        harness.cpu_seconds(lambda f=f: [f() for _ in range(300)])[0] / 300 for f in fits
    )
    yield harness.race(
        "One IVW fit of 20 variants, checks included", "statsmodels WLS", ours, theirs, 0.33, ""
    )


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
        more = [clumping(Path(folder)), *phenome(Path(folder))]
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
    harness.publish("speed", "mr", rows + more, notes)


if __name__ == "__main__":
    main()
