"""Ordinary calls of `ambient`."""

import pandas as pd

from tests.api.studies import call

MARKERS = ["marker0_0", "marker0_1"]

EXAMPLES = {
    "ambient.fit": lambda s: call(
        s.droplets.cells, s.droplets.empty, clusters=s.clusters, markers=MARKERS
    ),
    "ambient.read_droplets": lambda s: call(
        s.droplets.cells,
        s.clusters.astype(str).rename("cell_type").rename_axis("barcode").reset_index(),
    ),
    "ambient.AmbientProfile": lambda s: call(counts=s.profile.counts, totals=s.profile.totals),
    "ambient.CountMatrix": lambda s: call(
        counts=s.droplets.cells.counts,
        cells=s.droplets.cells.cells.reset_index(drop=True),
        genes=s.droplets.cells.genes,
    ),
    "ambient.combine_libraries": lambda s: call({"a": s.droplets.cells, "b": s.droplets.empty}),
    "ambient.contamination_from_clusters": lambda s: call(
        s.droplets.cells, s.profile, s.clusters, min_tfidf=0.05
    ),
    "ambient.contamination_from_markers": lambda s: call(
        s.droplets.cells, s.profile, MARKERS, use=s.clusters != s.clusters.min()
    ),
    "ambient.contamination_from_mixture": lambda s: call(
        s.droplets.cells, s.clusters, profile=s.profile
    ),
    "ambient.correct_counts": lambda s: call(
        s.droplets.cells,
        s.profile,
        pd.Series(s.droplets.cells.totals % 7 / 50, s.clusters.index),
        clusters=s.clusters,
    ),
    "ambient.estimate_profile": lambda s: call(s.droplets.empty),
    "ambient.find_non_expressing": lambda s: call(
        s.droplets.cells, s.profile, MARKERS, clusters=s.clusters
    ),
    "ambient.read_counts": lambda s: call(s.time_course.reset_index(names="barcode")),
    "ambient.simulate": lambda s: call(n_cells=40, n_genes=200, n_empty=30),
}
