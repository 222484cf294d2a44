"""Reading and writing large files, beside pandas, pyarrow and PLINK 2, on one thread.

Run as ``python -m benchmarks.peers.files FOLDER``. It needs plink2, bgzip and tabix on the path.
Each job runs in a process of its own, after its imports and a warm-up on a small file.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import genestats as gs
from benchmarks.harness import figure, publish, race, run_job, run_program

N_ROWS, N_SAMPLES, N_SITES = 5_000_000, 2_000, 50_000
_WARM_UP = 'gs.genetics.read_sumstats("small.tsv"), gs.genetics.read_genotypes("small.vcf")\n'
_READ = "stats = gs.genetics.read_sumstats('gwas.tsv')"
_REGION = "gs.genetics.read_sumstats('{}', region='6:30000000-31000000')"
JOBS = {
    "pandas.read_table": ("", "pd.read_table('gwas.tsv')"),
    "read_sumstats": ("", _READ),
    "pandas.read_table, bgzip": ("", "pd.read_table('gwas.tsv.gz')"),
    "read_sumstats, bgzip": ("", "gs.genetics.read_sumstats('gwas.tsv.gz')"),
    "a region, by index": ("", _REGION.format("gwas.tsv.gz")),
    "pyarrow's write_csv": (_READ, "pyarrow.csv.write_csv(pyarrow.table(stats.table), 'o.csv')"),
    "SummaryStats.write": (_READ, "stats.write('o.tsv')"),
    "read_genotypes, VCF": ("", "gs.genetics.read_genotypes('calls.vcf')"),
    "read_genotypes, bgzip": ("", "gs.genetics.read_genotypes('calls.vcf.gz')"),
    "a region of VCF": ("", "gs.genetics.read_genotypes('calls.vcf.gz', region='1:1-50000')"),
}
_PANDAS, _BGZIP, _WHOLE = "pandas.read_table", "read_sumstats, bgzip", "reading the whole file"
RACES = [  # the work, our job, the peer, its job, and the target
    ("Read summary statistics", "read_sumstats", _PANDAS, _PANDAS, 0.67),
    ("The same, bgzipped", _BGZIP, _PANDAS, f"{_PANDAS}, bgzip", 0.67),
    ("Write them", "SummaryStats.write", "pyarrow's write_csv", "pyarrow's write_csv", 0.5),
    ("VCF to dosages", "read_genotypes, VCF", "plink2 --make-pgen", "calls.vcf", 0.33),
    ("The same, bgzipped", "read_genotypes, bgzip", "plink2 --make-pgen", "calls.vcf.gz", 0.33),
    ("1 Mb of statistics, by index", "a region, by index", _WHOLE, _BGZIP, 20),
    ("1% of a VCF, by index", "a region of VCF", _WHOLE, "read_genotypes, bgzip", 20),
]


def write_sumstats(path, n):
    rng = np.random.default_rng(0)
    z, se = rng.normal(size=n), rng.uniform(0.005, 0.05, n).round(5)
    frame = {
        "chromosome": np.arange(n) * 22 // n + 1,
        "base_pair_location": np.arange(n) % (n // 22 + 1) * 600 + 10_000,
        "effect_allele": rng.choice(["A", "C"], n),
        "other_allele": rng.choice(["G", "T"], n),
        "beta": (z * se).round(6),
        "standard_error": se,
        "effect_allele_frequency": rng.uniform(0.01, 0.99, n).round(4),
        "p_value": (2 * special.ndtr(-np.abs(z))).round(8),
        "rsid": [f"rs{k}" for k in rng.permutation(n) * 17],
        "n": rng.integers(300_000, 400_000, n),
    }
    frame = pd.DataFrame(frame).sort_values(["chromosome", "base_pair_location"])
    gs.io.write_table(frame, path)


def write_vcf(path, n_sites):
    rng, calls = np.random.default_rng(0), np.array([b"0|0", b"0|1", b"1|0", b"1|1"])
    names = ["CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    with path.open("wb") as handle:
        handle.write(b"##fileformat=VCFv4.2\n##contig=<ID=1>\n")
        handle.write(b'##FORMAT=<ID=GT,Number=1,Type=String,Description="call">\n#')
        handle.write("\t".join(names + [f"s{k}" for k in range(N_SAMPLES)]).encode() + b"\n")
        for site in range(1, n_sites + 1):
            alleles = rng.random((N_SAMPLES, 2)) < rng.beta(0.5, 2)
            handle.write(f"1\t{100 * site}\trs{site}\tA\tG\t.\tPASS\t.\tGT\t".encode())
            handle.write(b"\t".join(calls[alleles @ [2, 1]].tolist()) + b"\n")


def main(folder):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    if not (folder / "calls.vcf.gz.tbi").exists():
        write_sumstats(folder / "small.tsv", 1_000)
        write_sumstats(folder / "gwas.tsv", N_ROWS)
        write_vcf(folder / "small.vcf", 10)
        write_vcf(folder / "calls.vcf", N_SITES)
        index = "tabix -S 1 -s 1 -b 2 -e 2 gwas.tsv.gz && tabix calls.vcf.gz"
        command = f"bgzip -fk gwas.tsv && bgzip -fk calls.vcf && {index}"
        subprocess.run(command, shell=True, cwd=folder, check=True)
    seconds, peaks = {}, {}
    for name, (setup, job) in JOBS.items():
        seconds[name], peaks[name], _ = run_job(job, folder, _WARM_UP + setup)
    for name in ("calls.vcf", "calls.vcf.gz"):
        command = ["plink2", "--vcf", name, "--make-pgen", "--threads", "1", "--silent"]
        seconds[name] = run_program(command, folder).seconds
    rows = [
        race(work, peer, seconds[ours], seconds[theirs], target, "")
        for work, ours, peer, theirs, target in RACES
    ]
    rows.append(
        figure("Peak memory of read_sumstats", f"{peaks['read_sumstats']:.2f} GB", "1.5 GB")
    )
    notes = """Summary statistics of 5 million rows, and a VCF of 2,000 samples by 50,000 sites.
    We also check and label what we read, so the targets of the first rows are under 1."""
    publish("speed", "files", rows, notes)


if __name__ == "__main__":
    main(*sys.argv[1:])
