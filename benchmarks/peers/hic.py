"""Balancing, expected and pile-ups beside cooler and cooltools, on 13 million simulated pixels.

The peers run in the environment that GENESTATS_COOLTOOLS_PYTHON names.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import cpu_seconds, figure, one_thread, publish, race, run_python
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
np.savez("peer.npz", weights=weights, mean=expected["balanced.avg"], plain=plain, divided=divided)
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
    """Write a cooler: power-law decay, uniform trans contacts, biased bins and 2% dead ones."""
    import cooler

    bins = cooler.binnify(pd.Series(sizes) * WIDTH, WIDTH)
    n, stops = len(bins), np.cumsum([*sizes.values()]).repeat([*sizes.values()])
    bias = np.where(rng.random(n) < 0.02, 0.01, rng.lognormal(0, 0.25, n))

    def pixels():
        for low in range(0, n, 250):
            i, j = np.ogrid[low : min(low + 250, n), low:n]
            mean = np.where(j < stops[i], depth / (np.abs(j - i) + 1.0), 2 * trans_per_bin / n)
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


def compare(folder, n_pixels, peer):
    path, loops, answers = folder / "map.cool", folder / "loops.bedpe", np.load(folder / "peer.npz")
    held = hic.read_contacts(path)
    iterations = hic.balance(held).n_iterations
    peer = peer | {"both": peer["expected"] + peer["divided"]}
    peer["balance"] *= iterations / (PEER_ITERATIONS + PEER_FILTER_PASSES)

    def pile(background):
        return lambda c: hic.pileup(c, loops, background=background).mean

    jobs = [
        (
            f"Balancing ({iterations} iterations)",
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
    ]
    rows = []
    for work, key, answer, target, call in jobs:
        seconds, result = cpu_seconds(lambda call=call: call(hic.read_contacts(path)), 2, False)
        tool = "cooler" if key == "balance" else "cooltools"
        if key == "balance":
            result = hic.balance(held, max_iterations=PEER_ITERATIONS).weights
        agreed = agreement(result, answers[answer])
        rows.append(race(f"{work}, from the file", tool, seconds, peer[key], target, agreed))
        seconds = cpu_seconds(lambda call=call: call(held), 2, False)[0]
        rows.append(figure(f"{work}, in memory", f"{seconds:.2f} s"))
    whole, streamed = run_python(MEMORY, folder, "GENESTATS_OWN_PYTHON")
    return [
        *rows,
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
