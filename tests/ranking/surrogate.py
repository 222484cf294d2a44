"""The surrogate ranking task, built from the reference data. Its scores are not AssayBench's."""

import pandas as pd

from genestats import ranking


def load(folder):
    """Return the screens with hits and any outside lists, their hits, and the library."""
    screens, top = (
        pd.read_csv(folder / f"{name}.tsv.gz", sep="\t", dtype={"screen": str}, index_col="screen")
        for name in ("screens", "top100")
    )
    top = top[top["n_leading"] > 0]
    hits = {name: row.genes.split(",")[: row.n_leading] for name, row in top.iterrows()}
    assayed = ranking.read_relevance(folder / "screen_1953.tsv.gz").screens["1953"].index
    library = assayed.union(pd.Index(sorted({gene for genes in hits.values() for gene in genes})))
    outside = ranking.read_predictions(folder / "predictions.jsonl.gz").to_frame()
    return screens.loc[top.index], outside, hits, library


def relevance(hits, library, screens):
    return {name: pd.Series(library.isin(hits[name]) * 1.0, library) for name in screens}


def baseline():
    """The reference's phenotype frequency: no shrinkage, and every screen counts alike."""
    return ranking.FrequencyRanker(shrinkage=0, study=None)
