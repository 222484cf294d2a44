"""Coverage of credible sets and the errors of colocalisation, on real LD."""

import sys

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.calibration.mr import real_ld
from genestats import finemap

N = 30_000


def main(runs=1000):
    harness.one_thread()
    ld, _ = real_ld()
    root, p = np.linalg.cholesky(ld), len(ld)
    tally = {name: [] for name in ("covered", "lead", "null")}
    calls = {(kind, method): [] for kind in ("shared", "distinct") for method in ("one", "several")}
    for seed in range(runs):
        rng = np.random.default_rng(seed)

        def draw(causal, rng=rng):
            sizes = rng.uniform(6, 10, len(causal)) * rng.choice([-1, 1], len(causal))
            return ld[:, causal] @ sizes + root @ rng.standard_normal(p)

        causal, kind = rng.choice(p, 4, replace=False), ("shared", "distinct")[seed % 2]
        z = [draw(causal[:2]), draw(causal[1:3] if kind == "shared" else causal[2:])]
        fits = [finemap.susie(values, ld, n=N) for values in z]
        tally["covered"] += [
            bool(set(s) & set(causal[:2])) for s in fits[0].credible_sets["variants"]
        ]
        tally["lead"].append(np.abs(z[0]).argmax() in causal[:2])
        tally["null"].append(len(finemap.susie(draw(causal[:0]), ld, n=N).credible_sets) > 0)
        tables = [
            pd.DataFrame({"variant_id": range(p), "beta": x / N**0.5, "se": N**-0.5}) for x in z
        ]
        calls[kind, "one"].append(finemap.colocalise(*tables).shared > 0.8)
        found = all(len(fit.credible_sets) for fit in fits)
        calls[kind, "several"].append(found and finemap.colocalise(*fits).shared > 0.8)
    rates = [
        ("95% credible sets that hold a causal variant", tally["covered"], "93-97%"),
        ("Top variants that are causal (naive)", tally["lead"], ""),
        ("Null regions with a credible set", tally["null"], "at most 5%"),
        ("Shared signal found, from SuSiE fits", calls["shared", "several"], ""),
        ("Shared signal found, assuming one signal (naive)", calls["shared", "one"], ""),
        ("Distinct signals called shared, from SuSiE fits", calls["distinct", "several"], ""),
        (
            "Distinct signals called shared, assuming one signal (naive)",
            calls["distinct", "one"],
            "",
        ),
    ]
    rows = [harness.figure(w, f"{np.mean(x):.1%} of {len(x):,}", target) for w, x, target in rates]
    notes = """Real LD of 120 variants, known exactly. Each trait has two causal variants with
    z-scores of 6 to 10; in half of the runs one is shared. A signal is called shared when that has
    a probability over 0.8."""
    harness.publish("calibration", "finemap", rows, notes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
