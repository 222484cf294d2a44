"""The tracts program is on no registry, so fits are timed against reading their file."""

import json

import pandas as pd

from benchmarks.harness import cpu_seconds, figure, one_thread, publish, reference_dir
from genestats import admixture


def main():
    one_thread()
    folder = reference_dir() / "admixture"
    path, known = folder / "asw_tracts.csv.gz", json.loads((folder / "expected.json").read_text())
    shortest, peer = 100 * known["asw"]["bin_edges_morgans"][2], known["asw"]["tracts_one_pulse"]
    reading, tracts = cpu_seconds(lambda: admixture.read_tracts(path), repeats=10)
    parsing = cpu_seconds(lambda: pd.read_csv(path), repeats=10)[0]
    once, fit = cpu_seconds(lambda: admixture.fit(tracts, min_length_cm=shortest, n_bootstrap=0))
    rows = [
        figure(
            "One pulse for 20 African Americans, without tracts under 11 cM",
            f"{once * 1000:.0f} ms; t = {fit.estimate['t']:.2f}",
            f"tracts 2.0.2 gives t = {peer['t']:.2f}",
        )
    ]
    for cm, which in ((0, "all tracts"), (shortest, "long tracts")):
        seconds = cpu_seconds(lambda cm=cm: admixture.fit(tracts, min_length_cm=cm), repeats=5)[0]
        value = f"{seconds * 1000:.0f} ms: {seconds / reading:.1f} readings"
        value += f", or {seconds / parsing:.1f} by pandas alone"
        rows.append(figure(f"1,000 bootstrap fits of {which}", value, "under 100 readings"))
    costs = []
    for people in (100, 1000, 10_000):
        many = admixture.simulate(people, t=7, fractions={"AFR": 0.8, "EUR": 0.2})
        seconds = cpu_seconds(lambda many=many: admixture.fit(many))[0]
        costs.append(f"{seconds:.3f} s for {len(many.frame):,} tracts")
    what = "One pulse with 1,000 bootstrap fits, for 100, 1,000 and 10,000 people"
    rows.append(figure(what, "; ".join(costs), "linear"))
    notes = "A separate run of tracts took 9.8 CPU seconds for its one-pulse fit of the same file."
    publish("speed", "admixture", rows, notes)


if __name__ == "__main__":
    main()
