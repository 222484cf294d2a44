"""Coverage of loop strengths, the level of the comparison, and the detectors' error rates."""

import numpy as np

from benchmarks.harness import accuracy, figure, one_thread, publish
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


def loop_calls(runs=50):
    planted = [(15 + 14 * k, 35 + 14 * k + 9 * k % 30) for k in range(10)]
    settings = [
        ("Poisson counts", 0, {}),
        ("Poisson counts, strict tail", 0, {"tail": "strict"}),
        ("dispersion 0.1, tested as such", 0.1, {"dispersion": 0.1}),
        ("dispersion 0.1, tested as Poisson", 0.1, {}),
    ]
    rows = []
    for name, dispersion, options in settings:
        false, power = [], []
        for seed in range(runs):
            contacts = hic.simulate(
                220, loops=[(*p, 5) for p in planted], dispersion=dispersion, rng=seed
            )
            called = hic.call_loops(contacts, **options).pixels[["start1", "start2"]] // 10_000
            hits = len(set(called.itertuples(False, None)) & set(planted))
            false.append(1 - hits / len(called) if len(called) else 0)
            power.append(hits / len(planted))
        value = f"{np.mean(false):.1%} false, {np.mean(power):.0%} of loops found"
        rows.append(figure(f"Significant pixels: {name}", value, "FDR 10%"))
    return rows


def main():
    one_thread()
    methods = {"model": model, "naive: Poisson": lambda c: model(c, dispersion=0)}
    rows = [
        *coverage("Small map", methods, small_maps()),
        *artefacts(),
        *many_loops(),
        *loop_calls(),
    ]
    notes = """A run is one loop, threefold in both conditions, with a dispersion of 0.1. Small maps
    have 40 bins, two replicates a condition, and five loops of about 60 contacts a replicate; the
    detection rates are over those 200 maps, and the false alarms over 1,000 clean ones. Balanced
    maps have 1,280 bins and 100 loops; shallow ones have about 5 contacts a loop, and a loop with
    none counts as failed. Loop calls are over 50 maps with ten fivefold loops each."""
    publish("calibration", "hic", rows, notes)


if __name__ == "__main__":
    main()
