"""Hi-C jobs beside cooler, cooltools, chromosight and SciPy, on 13 million simulated pixels.

The peers run in the environment that GENESTATS_COOLTOOLS_PYTHON names.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.harness import cpu_seconds, figure, one_thread, publish, race, run_job, run_python
from genestats import hic

WIDTH = 10_000
PEER_ITERATIONS, PEER_FILTER_PASSES = 8, 2
SIZES = {f"chr{k + 1}": size for k, size in enumerate([4500, 4000, 3500, 3000, 2700, 2300])}

PEER = f"""
import json, time, cooler, cooltools, numpy as np, pandas as pd
seconds = dict()
def timed(name, work):
    started = time.process_time()
    result = work(cooler.Cooler("map.cool"))
    seconds[name] = time.process_time() - started
    return result
loops = pd.read_csv("loops.bedpe", sep="\\t")
weights, _ = timed("balance", lambda c: cooler.balance_cooler(c, max_iters={PEER_ITERATIONS}))
first = pd.DataFrame(dict(chrom=["chr6"], start=[0], end=[1_000_000], name=["first"]))
cooltools.expected_cis(cooler.Cooler("map.cool"), view_df=first)  # compiles its smoother
expected = timed("expected", cooltools.expected_cis)
pile = lambda c, **options: np.nanmean(cooltools.pileup(c, loops, flank=100_000, **options), axis=0)
plain = timed("plain", pile)
divided = timed("divided", lambda c: pile(c, expected_df=expected))
cooltools.insulation(cooler.Cooler("small.cool"), [200_000], ignore_diags=2)
score = timed("insulation", lambda c: cooltools.insulation(c, [200_000], ignore_diags=2))
vectors = timed("compartments", lambda c: cooltools.eigs_cis(c, ignore_diags=2))[1]
from chromosight.cli.chromosight import main
import sys
sys.argv = ["chromosight", "detect", "--threads=1", "--max-dist=2000000", "--no-plotting"]
sys.argv += ["map.cool", "out"]
timed("loops", lambda c: main())
more = dict(score=score["log2_insulation_score_200000"], first=vectors["E1"].abs())
more |= dict(weights=weights)
np.savez("peer.npz", **more, mean=expected["balanced.avg"], plain=plain, divided=divided)
print(json.dumps(seconds))
"""

MEMORY = """
import json, re
from genestats import hic
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
def work(path, **options):
    contacts = hic.read_contacts(path, **options)
    weights = hic.balance(contacts, max_iterations=2)
    hic.expected_cis(contacts, weights=weights)
    hic.pileup(contacts, "loops.bedpe", weights=weights)
work("small.cool")
before = peak()
work("map.cool", memory_gb=0.01)
streamed = peak() - before
work("map.cool")
print(json.dumps([peak() - before, streamed]))
"""


def write_map(path, sizes, rng, depth=230, trans_per_bin=150):
    """Write a cooler: power-law decay, uniform trans contacts, compartments and biased bins."""
    import cooler

    bins = cooler.binnify(pd.Series(sizes) * WIDTH, WIDTH)
    n, stops = len(bins), np.cumsum([*sizes.values()]).repeat([*sizes.values()])
    bias = np.where(rng.random(n) < 0.02, 0.01, rng.lognormal(0, 0.25, n))
    kind = np.sin(np.cumsum(rng.exponential(0.03, n)))

    def pixels():
        for low in range(0, n, 250):
            i, j = np.ogrid[low : min(low + 250, n), low:n]
            mean = np.where(j < stops[i], depth / (np.abs(j - i) + 1.0), 2 * trans_per_bin / n)
            mean = mean * (1 + 0.5 * kind[i] * kind[j])
            counts = rng.poisson(mean * bias[i] * bias[j] * (j >= i))
            a, b = np.nonzero(counts)
            yield pd.DataFrame({"bin1_id": a + low, "bin2_id": b + low, "count": counts[a, b]})

    cooler.create_cooler(str(path), bins, pixels(), ordered=True, dupcheck=False)
    return cooler.Cooler(str(path)).info["nnz"]


def store_weights(path):
    import h5py

    weights = hic.balance(hic.read_contacts(path)).weights
    with h5py.File(path, "r+") as file:
        file["bins/weight"] = weights


def write_loops(path, rng, n=10_000):
    chrom = rng.choice([*SIZES], n)
    first = rng.integers(20, pd.Series(SIZES)[chrom] - 220)
    columns = {}
    for k, at in ((1, first), (2, first + rng.integers(25, 200, n))):
        columns |= {f"chrom{k}": chrom, f"start{k}": at * WIDTH, f"end{k}": (at + 1) * WIDTH}
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False)


def agreement(ours, theirs):
    ours = np.asarray(ours)
    same = np.array_equal(np.isnan(ours), np.isnan(theirs))
    with np.errstate(invalid="ignore"):
        worst = np.nanmax(np.abs(ours / theirs - 1))
    return f"within {worst:.0e} (relative)" + ("" if same else "; the masks differ")


def scipy_loop(contacts):
    """Race ten lines of SciPy on the same bins, to the same tolerance."""
    seconds, ours = cpu_seconds(lambda: hic.balance(contacts).weights)
    upper = sparse.triu(contacts.matrix(), 2).tocsr()

    def plain():
        weights = 1.0 * ~np.isnan(ours)
        for _ in range(200):
            sums = (upper @ weights + upper.T @ weights) * weights
            used = sums[sums > 0]
            weights[sums > 0] *= used.mean() / used
            if used.var() < 1e-5:
                break
        return np.where(weights > 0, weights / np.sqrt(used.mean()), np.nan)

    theirs, weights = cpu_seconds(plain, 1, False)
    return race("Balancing, in memory", "SciPy", seconds, theirs, 6, agreement(ours, weights))


def compare(folder, n_pixels, peer):
    path, loops, answers = folder / "map.cool", folder / "loops.bedpe", np.load(folder / "peer.npz")
    held = hic.read_contacts(path)
    iterations = hic.balance(held, method="plain").n_iterations
    peer = peer | {"both": peer["expected"] + peer["divided"]}
    peer["balance"] *= iterations / (PEER_ITERATIONS + PEER_FILTER_PASSES)

    def pile(background):
        return lambda c: hic.pileup(c, loops, background=background).mean

    jobs = [
        (
            "Balancing",
            "balance",
            "weights",
            30,
            lambda c: hic.balance(c).weights,
        ),
        (
            "Expected by distance",
            "expected",
            "mean",
            8,
            lambda c: hic.expected_cis(c).table["mean"],
        ),
        ("Pile-up of 10,000 loops", "plain", "plain", 5, pile(None)),
        ("Expected, then the pile-up over it", "both", "divided", 5, pile("distance")),
        (
            "Insulation",
            "insulation",
            "score",
            5,
            lambda c: hic.insulation(c, window_bp=200_000).table["log2_insulation"],
        ),
        (
            "Compartments",
            "compartments",
            "first",
            5,
            lambda c: hic.compartments(c).table["E1"].abs(),
        ),
    ]
    seconds = cpu_seconds(lambda: hic.call_loops(hic.read_contacts(path)), 1)[0]
    rows = [race("Loops, from the file", "chromosight", seconds, peer["loops"], 2, "other methods")]
    rows.append(scipy_loop(held))
    for work, key, answer, target, call in jobs:
        seconds, result = cpu_seconds(lambda call=call: call(hic.read_contacts(path)), 2, False)
        tool = "cooler" if key == "balance" else "cooltools"
        if key == "balance":
            result = hic.balance(held, method="plain", max_iterations=PEER_ITERATIONS).weights
        agreed = agreement(result, answers[answer])
        rows.append(race(f"{work}, from the file", tool, seconds, peer[key], target, agreed))
        seconds = cpu_seconds(lambda call=call: call(held), 2, False)[0]
        rows.append(figure(f"{work}, in memory", f"{seconds:.2f} s"))
    whole, streamed = run_python(MEMORY, folder, "GENESTATS_OWN_PYTHON")
    job = "c = gs.hic.read_contacts('long.cool'); gs.hic.compartments(c)"
    long = run_job(job, folder)
    return [
        *rows,
        figure("Compartments of 25,000 bins, from the file", f"{long.gigabytes:.2f} GB", "2 GB"),
        figure(
            "Peak memory above the interpreter's", f"{whole / n_pixels:.1f} bytes a pixel", "16"
        ),
        figure("The same, streamed", f"{streamed / 1e6:.0f} MB"),
    ]


def prepare(folder):
    rng = np.random.default_rng(0)
    n_pixels = write_map(folder / "map.cool", SIZES, rng)
    store_weights(folder / "map.cool")
    write_map(folder / "small.cool", {"chr1": 300}, rng)
    store_weights(folder / "small.cool")
    write_map(folder / "long.cool", {"chr1": 25_000}, rng, depth=700)
    write_loops(folder / "loops.bedpe", rng)
    return n_pixels, run_python(PEER, folder, "GENESTATS_COOLTOOLS_PYTHON")


def report(folder, n_pixels, peer):
    notes = f"""A simulated .cool of {n_pixels / 1e6:.1f} million pixels on 20,000 bins, with
    cooler's default compression. We balance to convergence. Cooler's time is scaled, from
    {PEER_ITERATIONS} iterations and its {PEER_FILTER_PASSES} filtering passes, to the iterations
    alone, and the weights are compared at that point. Expected and pile-ups use stored weights.
    Memory is the rise in peak resident size over reading, balancing, expected and a pile-up."""
    publish("speed", "hic", compare(folder, n_pixels, peer), notes)


def main():
    one_thread()
    with tempfile.TemporaryDirectory() as name:
        report(Path(name), *prepare(Path(name)))


if __name__ == "__main__":
    main()
