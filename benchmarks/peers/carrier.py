"""Carrier risk has no peer, so it is timed against its limits."""

import numpy as np
import pandas as pd

from benchmarks.harness import cpu_seconds, figure, one_thread, peak_bytes, publish
from genestats import carrier

N_DRAWS = 10_000


def panel(genes, ancestries=8):
    rng, n = np.random.default_rng(0), genes * ancestries
    tested, controls = rng.integers(1000, 20_000, n), rng.integers(50, 400, n)
    return pd.DataFrame(
        {
            "gene": np.repeat([f"G{i}" for i in range(genes)], ancestries),
            "ancestry": [f"A{i}" for i in range(ancestries)] * genes,
            "carriers": rng.binomial(tested, rng.uniform(0.002, 0.04, n)),
            "tested": tested,
            "detected": rng.binomial(controls, rng.uniform(0.6, 0.97, n)),
            "controls": controls,
        }
    )


def lineage(size):
    """Each generation: a wife who marries in, a son who carries on, and a screened daughter."""
    rows = [("son0", 0, 0, 1, 2, 0)]
    for n in range(size):
        rows.append((f"wife{n}", 0, 0, 2, 1, 0))
        rows.append((f"son{n + 1}", f"son{n}", f"wife{n}", 1, 1, 0))
        rows.append((f"daughter{n + 1}", f"son{n}", f"wife{n}", 2, 1, "negative"))
    names = ["person", "father", "mother", "sex", "phenotype", "test"]
    return carrier.read_pedigree(pd.DataFrame(rows[:size], columns=names))


def main():
    one_thread()
    table, rng = panel(500), np.random.default_rng(0)

    def draw():
        for row in table.itertuples():
            rng.beta(row.carriers + 0.5, row.tested - row.carriers + 0.5, N_DRAWS)
            rng.beta(row.detected + 0.5, row.controls - row.detected + 0.5, N_DRAWS)

    def fit():
        return carrier.panel_risk(table, n_draws=N_DRAWS).to_frame()

    floor, ours = (cpu_seconds(work, repeats=2, warm_up=False)[0] for work in (draw, fit))
    times = []
    for size in (20, 200, 2000):
        people = lineage(size)

        def peel(people=people):
            return carrier.pedigree_risk(people, carrier_frequency=0.04, detection_rate=0.9)

        times.append(cpu_seconds(peel, repeats=5)[0] * 1000)
    rows = [
        figure(
            "Panel of 500 genes and 8 ancestries, 10,000 draws each, against drawing them alone",
            f"{ours / floor:.2f} times ({ours:.1f} s against {floor:.1f} s)",
            "at most 1.5 times",
        ),
        figure("Peak memory of that panel", f"{peak_bytes(fit) / 1e6:.0f} MB", "under 1 GB"),
        figure(
            "Pedigrees of 20, 200 and 2,000 people without loops",
            ", ".join(f"{time:.1f} ms" for time in times),
            "linear",
        ),
    ]
    publish("speed", "carrier", rows, "The floor is NumPy's beta generator on the same counts.")


if __name__ == "__main__":
    main()
