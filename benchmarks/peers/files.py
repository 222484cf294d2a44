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

N_ROWS, N_SAMPLES, N_SITES = 5_000_000, 2_000, 50_000
_TIMER = """
import re, time, pandas as pd, pyarrow as pa, pyarrow.csv, genestats as gs
pa.set_cpu_count(1)
gs.genetics.read_sumstats("small.tsv"), gs.genetics.read_genotypes("small.vcf")
{setup}
start = time.process_time()
{job}
seconds, status = time.process_time() - start, open("/proc/self/status").read()
print(seconds, int(re.search(r"VmHWM:\\s*(\\d+)", status)[1]) / 1e6)
"""
_READ = "stats = gs.genetics.read_sumstats('gwas.tsv')"
_REGION = "gs.genetics.read_sumstats('{}', region='6:30000000-31000000')"
JOBS = {
    "pandas.read_table": ("", "pd.read_table('gwas.tsv')"),
    "read_sumstats": ("", _READ),
    "pandas.read_table, bgzip": ("", "pd.read_table('gwas.tsv.gz')"),
    "read_sumstats, bgzip": ("", "gs.genetics.read_sumstats('gwas.tsv.gz')"),
    "a region, by index": ("", _REGION.format("gwas.tsv.gz")),
    "a region, streamed": ("", _REGION.format("gwas.tsv")),
    "pyarrow's write_csv": (_READ, "pa.csv.write_csv(pa.Table.from_pandas(stats.table), 'o.csv')"),
    "SummaryStats.write": (_READ, "stats.write('o.tsv')"),
    "write Parquet": (_READ, "stats.write('gwas.parquet')"),
    "a region of Parquet": ("", _REGION.format("gwas.parquet")),
    "read_genotypes, VCF": ("", "gs.genetics.read_genotypes('calls.vcf')"),
    "read_genotypes, bgzip": ("", "gs.genetics.read_genotypes('calls.vcf.gz')"),
    "a region of VCF": ("", "gs.genetics.read_genotypes('calls.vcf.gz', region='1:1-50000')"),
}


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
    names = "CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()
    with path.open("wb") as handle:
        handle.write(b"##fileformat=VCFv4.2\n##contig=<ID=1>\n")
        handle.write(b'##FORMAT=<ID=GT,Number=1,Type=String,Description="call">\n#')
        handle.write("\t".join(names + [f"s{k}" for k in range(N_SAMPLES)]).encode() + b"\n")
        for site in range(1, n_sites + 1):
            alleles = rng.random((N_SAMPLES, 2)) < rng.beta(0.5, 2)
            handle.write(f"1\t{100 * site}\trs{site}\tA\tG\t.\tPASS\t.\tGT\t".encode())
            handle.write(b"\t".join(calls[alleles @ [2, 1]].tolist()) + b"\n")


def main(folder, *only):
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
    for name, (setup, job) in JOBS.items():
        if not only or any(word in name for word in only):
            code = [sys.executable, "-c", _TIMER.format(setup=setup, job=job)]
            seconds, peak = map(float, subprocess.check_output(code, cwd=folder).split())
            print(f"{name:28} {seconds:7.2f} s {peak:5.2f} GB")
    for name in ("calls.vcf", "calls.vcf.gz"):
        command = f"TIMEFORMAT='%U %S'; time plink2 --vcf {name} --make-pgen --threads 1 --silent"
        said = subprocess.run(["bash", "-c", command], cwd=folder, check=True, capture_output=True)
        print(f"{'plink2, ' + name:28} {sum(map(float, said.stderr.split())):7.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
