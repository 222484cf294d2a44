"""Coverage of loop strengths, the level of the comparison, and the detectors' error rates."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from benchmarks.harness import accuracy, figure, one_thread, publish, reference_dir
from genestats import hic

RUNS = 1000
GROUPS = {"wt": 2, "ko": 2}
N_BINS, FOLD = 40, 3.0
LOOPS = [(6, 20), (9, 24), (12, 26), (21, 33), (25, 37)]
MODEL = hic.BackgroundModel(by_condition=["log_distance", "gc"], shared=["sites"])


def small_map(seed, **options):
    defaults = {"replicates": GROUPS, "loops": [(*p, FOLD) for p in LOOPS], "dispersion": 0.1}
    return hic.simulate(N_BINS, rng=seed, **defaults | options)


def summary(result):
    """Return by pixel the estimate and bounds for "ko", then the difference's, and its p-value."""
    own, delta = np.c_[result.estimate, result.conf_int()][1::2], result.compare("ko")
    return np.c_[own, delta.estimate, delta.conf_int(), delta.pvalue]


def coverage(setting, methods, maps):
    values = [[summary(call(contacts)) for call in methods.values()] for contacts in maps]
    rows = []
    for name, own in zip(methods, np.swapaxes(values, 0, 1), strict=True):
        own = np.vstack(own).T
        rows.append(accuracy(f"{setting}: loop strength", name, own[0], np.log2(FOLD), *own[1:3]))
        rows.append(accuracy(f"{setting}: no difference", name, own[3], 0, *own[4:]))
    return rows


def small_maps(**options):
    return (small_map(seed, **options) for seed in range(RUNS // len(LOOPS)))


def model(contacts, **options):
    return hic.enrichment(contacts, LOOPS, background=MODEL, **options)


def artefacts():
    """The stripe crosses the loops' diagonals, in "ko" only."""
    block, masks = (2, 3, 8, 30), []

    def masked(contacts):
        masks.append(hic.find_artefacts(contacts, ignore=LOOPS))
        return model(contacts.masked(masks[-1]))

    methods = {"model, artefacts masked": masked, "naive: no mask": model}
    maps = small_maps(blocks=[(*block, {"ko": 3})], low_mappability=[18, 19])
    rows = coverage("Stripe and bad bins", methods, maps)
    i, j = np.triu_indices(N_BINS, 1)
    truth = hic.Mask.of(N_BINS, bins=[18, 19], blocks=[block])
    stripe = truth.covers(i, j) & ~truth.bins[i] & ~truth.bins[j]
    caught = np.mean([mask.covers(i, j)[stripe].mean() >= 0.9 for mask in masks])
    exact = np.mean([np.array_equal(mask.bins, truth.bins) for mask in masks])
    clean = [hic.find_artefacts(small_map(seed, loops=[], bias_sd=0.1)) for seed in range(RUNS)]
    return [
        *rows,
        figure("A threefold stripe in one condition: 90% of it masked", f"{caught:.1%}"),
        figure("Two bins of low mappability: exactly those masked", f"{exact:.1%}"),
        figure(
            "Clean maps with a stripe reported",
            f"{np.mean([len(m.blocks) > 0 for m in clean]):.1%}",
            "1%",
        ),
        figure(
            "Clean maps with a bin reported", f"{np.mean([m.bins.any() for m in clean]):.1%}", "1%"
        ),
    ]


def many_loops():
    """Ten maps of a hundred loops each, far enough apart not to enter each other's footprints."""
    pixels = [(10 + 12 * k, 10 + 12 * k + 10 + 7 * k % 40) for k in range(100)]
    loops, rows = [(*pixel, FOLD) for pixel in pixels], []
    settings = {
        "Balanced, 2 and 2 replicates": {"replicates": GROUPS},
        "Balanced, no replicates": {"replicates": {"wt": 1, "ko": 1}},
        "Balanced, shallow": {"replicates": GROUPS, "depth": 40},
    }
    methods = {
        "smoothed": lambda c: hic.enrichment(c, pixels),
        "donut": lambda c: hic.enrichment(c, pixels, background="donut"),
        "naive: Poisson": lambda c: hic.enrichment(c, pixels, dispersion=0),
    }
    common = {"loops": loops, "dispersion": 0.1, "bias_sd": 0.2, "max_distance": 100}
    for setting, options in settings.items():
        seeds = range(RUNS // len(pixels))
        rows += coverage(
            setting, methods, (hic.simulate(1280, rng=s, **common | options) for s in seeds)
        )
    return rows


def loop_calls():
    rng, rows = np.random.default_rng(7), []
    for depth, fold, dispersion in (300, 5, 0), (100, 5, 0), (300, 5, 0.02), (300, 5, 0.05):
        planted = np.array([(i, i + rng.integers(12, 120)) for i in range(20, 11_400, 19)])
        loops = [(*pixel, fold) for pixel in planted]
        options = {"depth": depth, "dispersion": dispersion, "max_distance": 230, "rng": rng}
        contacts, counts = hic.simulate(11_600, loops=loops, bias_sd=0.2, **options), []
        for tail in "inclusive", "strict":
            called = hic.call_loops(contacts, tail=tail).loops[["start1", "start2"]].to_numpy()
            near = np.abs(called[:, None] // 10_000 - planted).max(axis=2) <= 2
            counts.append(f"{near.any(axis=0).sum()} and {(~near.any(axis=1)).sum()}")
        what = (
            f"Loops found of {len(planted)}, and false ones: depth {depth}, dispersion {dispersion}"
        )
        rows.append(figure(what, counts[0], f"cooltools' rule: {counts[1]}"))
    return rows


def real_replicates():
    """Compare every split of a real condition's replicates, and then the two HCT116 groups."""
    folder = reference_dir() / "hic" / "domains"
    groups = [f"hct116_r{k}" for k in (1, 2, 3)], [f"hct116_r{k}" for k in (4, 5, 6)]
    nulls = [(["gm12878_primary"], ["gm12878_replicate"])]
    for own in groups:
        for a, b in combinations(own, 2):
            nulls += [([a], [b]), ([a, b], set(own) - {a, b})]
    tests = {"insulation": [], "compartment scores": []}
    for a, b in [*nulls, groups]:
        names = dict.fromkeys(a, "a") | dict.fromkeys(b, "b")
        paths = {name: folder / f"{name}_chr22_100kb.cool" for name in names}
        contacts = hic.read_contacts(paths, conditions=names)
        results = hic.insulation(contacts, window_bp=500_000), hic.compartments(contacts)
        for own, result in zip(tests.values(), results, strict=True):
            own.append(result.compare("a", "b"))
    for name, own in tests.items():
        *null, real = ((test.qvalue < 0.05).sum() for test in own)
        share = np.mean([(test.pvalue.dropna() < 0.05).mean() for test in own[:-1]])
        value = f"{share:.1%} of p under 0.05; any q under 0.05 in {np.count_nonzero(null)}"
        yield figure(
            f"Real {name}: {len(nulls)} splits of one condition", value, "5%; 5% of splits"
        )
        yield figure(f"Real {name}: bins that differ between the HCT116 groups", str(real))


def replicate_intervals():
    """The truth is the mean of many further replicates."""
    blocks = [(a, a + 19, b, b + 19, 2) for a in range(0, 200, 20) for b in range(a, 200, 40)]
    tables = {"insulation": [], "compartments": [], "saddle": []}
    contacts = hic.simulate(200, replicates={f"c{k}": 3 for k in range(60)}, blocks=blocks)
    scores = hic.compartments(contacts)
    results = hic.insulation(contacts, window_bp=100_000), scores, hic.saddle(contacts, scores)
    truths = [r.by_condition()["estimate"].to_numpy().reshape(60, -1).mean(axis=0) for r in results]
    for name in contacts.conditions.unique():
        for own, result, truth in zip(tables.values(), results, truths, strict=True):
            table = replace(result, _contacts=contacts.select(name)).by_condition()
            own.append(table[["estimate", "lower", "upper"]].sub(truth, axis=0).dropna())
    for name, own in tables.items():
        estimate, lower, upper = np.vstack(own).T
        yield accuracy(
            "Three replicates of a chequered map",
            f"{name}: by_condition",
            estimate,
            0,
            lower,
            upper,
        )


def main():
    one_thread()
    methods = {"model": model, "naive: Poisson": lambda c: model(c, dispersion=0)}
    rows = [
        *coverage("Small map", methods, small_maps()),
        *artefacts(),
        *many_loops(),
        *loop_calls(),
        *real_replicates(),
        *replicate_intervals(),
    ]
    notes = """A run is one loop, threefold in both conditions, with a dispersion of 0.1. Small maps
    have 40 bins, two replicates a condition, and five loops of about 60 contacts a replicate; the
    detection rates are over those 200 maps, and the false alarms over 1,000 clean ones. Balanced
    maps have 1,280 bins and 100 loops; shallow ones have about 5 contacts a loop, and a loop with
    none counts as failed. Called loops are fivefold single pixels."""
    publish("calibration", "hic", rows, notes)


if __name__ == "__main__":
    main()
