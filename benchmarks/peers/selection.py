"""The likelihood against diplo-locus's method: ``python -m benchmarks.peers.selection``.

diplo-locus is on no package registry, so the baseline is its method, written here.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import genestats as gs
from benchmarks import harness

GENERATIONS = np.arange(0, 201, 20)
GRID = np.arange(-4, 9) / 100
MODEL = {"population_size": 10_000, "ploidy": 2}
DEPTH = 50
FLOOR = 1e-150  # smaller numbers are zeroed, since subnormal products would slow the baseline
MILLION = """
import resource, sys
from genestats.cli import main
try:
    main(sys.argv[1:])
except SystemExit as stop:
    assert not stop.code
usage = resource.getrusage(resource.RUSAGE_SELF)
print(usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)
"""


def dense_baseline(counts):
    """A forward pass on 1,001 equally spaced frequencies, with a Gaussian step per generation.

    All loci share each matrix, which is raised to the 20 generations between samples first.
    """
    p = np.linspace(0, 1, 1001)
    edges = np.r_[-np.inf, (p[1:] + p[:-1]) / 2, np.inf]
    emission = stats.binom.pmf(np.arange(DEPTH + 1)[:, None], DEPTH, p)
    emission[emission < FLOOR] = 0
    start = np.diff(edges.clip(0, 1))
    spread = np.sqrt(p * (1 - p) / (2 * MODEL["population_size"])) + 1e-300
    loglik = np.zeros((len(GRID), counts.shape[1]))
    for row, s in enumerate(GRID):
        mean = p + p * (1 - p) * s / 2
        step = np.diff(special.ndtr((edges - mean[:, None]) / spread[:, None]), axis=1)
        gap = step = np.where(step < FLOOR, 0, step)
        for bit in f"{GENERATIONS[1]:b}"[1:]:
            for factor in (gap, step)[: 1 + int(bit)]:
                gap = gap @ factor
                gap[gap < FLOOR] = 0
        forward = start
        for at, k in enumerate(counts):
            forward = (forward @ gap if at else forward) * emission[k]
            total = forward.sum(axis=1)
            loglik[row] += np.log(total)
            forward /= total[:, None]
            forward[forward < FLOOR] = 0
    return loglik


def million_loci():
    """Scan a sync file from the command line, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        cells = np.array([f"{DEPTH - k}:{k}:0:0:0:0" for k in range(DEPTH + 1)], object)
        with Path(folder, "loci.sync").open("w") as handle:
            for chrom in range(1, 11):
                design = {"generations": GENERATIONS, "totals": DEPTH, "n_loci": 100_000}
                counts = gs.selection.simulate(s=0, **design, **MODEL, rng=chrom).counts
                for position, row in enumerate(cells[counts.T], 1):
                    print(chrom, position, "A", "\t".join(row), sep="\t", file=handle)
        options = ["--generations", ",".join(map(str, GENERATIONS)), "-o", "scan.tsv"]
        options += ["--population-size", "10000", "--ploidy", "2"]
        command = [sys.executable, "-c", MILLION, "selection", "scan", "loci.sync", *options]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        with Path(folder, "scan.tsv").open() as handle:
            assert sum(1 for _ in handle) == 1_000_001
        path = Path(folder, "loci.sync")
        parsing, testing = (
            harness.cpu_seconds(lambda f=f: f(gs.selection.stream_sync(path, GENERATIONS)), 1)[0]
            for f in (list, gs.selection.cmh)
        )
        text = harness.cpu_seconds(lambda: pd.read_csv(path, sep="\t", header=None), 1)[0]
    what = "CMH test of that file; reading it; pandas reading its cells as text, unsplit"
    times = f"{testing:.1f} s; {parsing:.1f} s; {text:.1f} s"
    cmh = harness.figure(what, times, "at most twice the reading")
    peak, seconds = map(float, done.stdout.split())
    what = "Selection scan of a million loci from a sync file, 11 samples: peak memory, CPU time"
    return harness.figure(what, f"{peak / 1e9:.2f} GB, {seconds:.0f} s", "under 2 GB"), cmh


def main():
    harness.one_thread()
    folder = harness.reference_dir() / "selection"
    panel = pd.read_csv(folder / "sim_panel.csv.gz")
    counts = panel[[f"k_{generation}" for generation in GENERATIONS]].to_numpy().T
    ours, values = harness.cpu_seconds(
        lambda: gs.selection.loglik(counts, DEPTH, GENERATIONS, s=GRID, **MODEL), repeats=5
    )
    started = time.process_time()
    baseline = dense_baseline(counts)
    theirs = time.process_time() - started
    peer = pd.read_csv(folder / "sim_panel_diplolocus_loglik.csv.gz", index_col=0).to_numpy().T
    near = values > values.max(axis=0) - 5
    from_peer, from_ours = (np.abs(baseline - other)[near] for other in (peer, values))
    agreement = (
        f"within 5 units of the maximum, the baseline is within {from_peer.max():.1g} of "
        f"diplo-locus's output, and a median {np.median(from_ours):.2f} from ours"
    )
    work = "Wright-Fisher likelihood: 2,000 loci, 11 samples, 13 values of s"
    rows = [harness.race(work, "diplo-locus's method, in BLAS", ours, theirs, 25, agreement)]
    notes = """diplo-locus is on no package registry. The baseline is its method: a dense forward
        pass on 1,001 equally spaced frequencies, with each gap's matrix formed once and shared by
        all loci. Our distance from the full chain is on the calibration page."""
    harness.publish("speed", "selection", [*rows, *million_loci()], notes)


if __name__ == "__main__":
    main()
