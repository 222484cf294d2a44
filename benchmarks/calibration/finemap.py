"""Coverage of credible sets and the errors of colocalisation, on real LD."""

import sys
import tempfile
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.calibration.mr import real_ld
from genestats import finemap, genetics
from genestats.stats.linear import standardise

N = 30_000


def with_panel(runs):
    """The truth is the LD of 378 Europeans, and the panel 300 of them drawn with replacement."""
    with tempfile.TemporaryDirectory() as folder:
        people = genetics.read_genotypes(harness.unpacked("gwas/eur22", folder) / "eur22").dosage
    people = people[:, np.abs(people.mean(axis=0) - 1) < 0.9].astype(float)
    for size in (20, 30):
        tally = defaultdict(list)
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            region = people[:, (start := rng.integers(people.shape[1] - 300)) : start + 300]
            unit, panel = (
                standardise(region).T / np.sqrt(378),
                np.corrcoef(rng.choice(region, 300).T),
            )
            r = unit @ unit[first := rng.integers(300)]
            second = rng.choice(np.flatnonzero(r**2 < 0.2))
            noise, other = rng.normal(size=(2, 378)) @ unit.T, unit @ unit[second]
            one, two = size * r + noise[0], size * r + 7 * other + noise[0]
            shrink = np.sqrt(1 + (two**2).max() / 300)
            for method, options in (
                ("default", {"panel_size": 300}),
                ("LD taken as exact", {"exact_ld": True}),
            ):
                fit = partial(finemap.susie, ld=panel, n=10**6, **options)
                alone, both, apart = fit(one), fit(two), fit(size * other + noise[1])
                tally["loci with a false set", method].append(
                    any(first not in s for s in alone.credible_sets["variants"])
                )
                tally["second signals of z = 7 found", method].append(
                    any(second in s for s in both.credible_sets["variants"])
                )
                tally["distinct variants called shared", method].append(
                    finemap.colocalise(alone, apart).shared > 0.8
                )
            sets = finemap.susie(two / shrink, panel, n=10**6, exact_ld=True).credible_sets[
                "variants"
            ]
            tally["second signals of z = 7 found", "z divided by sqrt(1 + max z²/m)"].append(
                any(second in s for s in sets)
            )
        for (what, method), x in sorted(tally.items()):
            label = f"Panel of 300, z = {size}: {what}, {method}"
            yield harness.figure(label, f"{np.mean(x):.1%} of {len(x):,}")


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
    rows += with_panel(runs // 5)
    notes = """The first rows have real LD of 120 variants, known exactly. Each trait
    has two causal variants with z-scores of 6 to 10; in half of the runs one is shared. A signal
    is called shared when that has a probability over 0.8. The other rows have regions of 300
    variants of chromosome 22, with the LD
    of 378 Europeans as the truth and 300 of them, drawn with replacement, as the panel."""
    harness.publish("calibration", "finemap", rows, notes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
