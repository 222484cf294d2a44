"""Ordinary calls of `ranking`."""

import pandas as pd

from tests.api.studies import call

EXAMPLES = {
    "ranking.adjusted_ndcg": lambda s: call(s.ranked, s.genes["relevance"], k=10),
    "ranking.compare_rankers": lambda s: call(
        s.genes["score"], s.genes["other"], groups=s.genes["study"]
    ),
    "ranking.directional_fdr": lambda s: call(s.ranked, s.genes["other"], k=10),
    "ranking.fuse_lists": lambda s: call([s.ranked, s.ranked[3:]]),
    "ranking.ndcg": lambda s: call(s.ranked, s.genes["relevance"], k=10),
    "ranking.precision": lambda s: call(s.ranked, s.genes["relevance"], k=10),
    "ranking.read_predictions": lambda s: call(pd.DataFrame({"screen": "s1", "gene": s.ranked})),
    "ranking.read_relevance": lambda s: call(s.genes[["relevance"]].reset_index(names="gene")),
    "ranking.relevance_from_scores": lambda s: call(s.genes["score"], s.genes["hit"]),
    "ranking.rescale_hits": lambda s: call(s.genes["relevance"]),
    "ranking.score_lists": lambda s: call({"relevance": s.ranked}, s.genes[["relevance"]], k=10),
    "ranking.simulate": lambda s: call(n_screens=6, n_genes=100),
}

COMMANDS = {
    "ranking score": lambda s: [
        s.file("lists.tsv", pd.DataFrame({"screen": "s1", "gene": s.ranked})),
        s.file("s1.tsv", s.genes[["relevance"]].rename_axis("gene")),
    ],
}
