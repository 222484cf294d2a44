"""Bias and coverage of the three estimates of contamination."""

from collections import defaultdict

import numpy as np

from benchmarks.harness import accuracy, one_thread, publish
from genestats import ambient

RUNS = 1000
MARKERS = ["marker0_0", "marker0_1", "marker0_2"]


def main():
    one_thread()
    results = defaultdict(list)
    for seed in range(RUNS):
        data = ambient.simulate(n_cells=200, n_genes=240, mean_umis=600, rng=seed)
        cells, profile = data.cells, ambient.estimate_profile(data.empty)
        use = ambient.find_non_expressing(cells, profile, MARKERS, clusters="cluster")
        library = np.average(data.contamination, weights=cells.totals)
        fits = {
            "markers, in clusters without them": (
                ambient.contamination_from_markers(cells, profile, MARKERS, use=use),
                library,
            ),
            "markers, in all cells (naive)": (
                ambient.contamination_from_markers(cells, profile, MARKERS),
                library,
            ),
            "cluster markers": (
                ambient.contamination_from_clusters(
                    cells, profile, "cluster", min_tfidf=0.1, ambient_quantile=0.5
                ),
                library,
            ),
            "mixture, one cell": (
                ambient.contamination_from_mixture(cells, "cluster", profile=profile),
                data.contamination.iloc[0],
            ),
        }
        for method, (fit, truth) in fits.items():
            results[method].append((fit.estimate.iloc[0], truth, *fit.conf_int().iloc[0]))
    setting = "200 cells in 4 clusters; 10% ambient"
    rows = [accuracy(setting, method, *np.array(values).T) for method, values in results.items()]
    notes = """Shares vary from cell to cell, and the library's is their mean. The cluster estimate
    rests on 12 markers here. The mixture's interval takes its profiles as known."""
    publish("calibration", "ambient", rows, notes)


if __name__ == "__main__":
    main()
