"""The metrics, straight from their definitions."""

import math


def metrics(genes, relevance, k):
    genes = list(dict.fromkeys(gene.strip().upper() for gene in genes))
    x = [relevance[gene] for gene in genes[:k] if gene in relevance]
    filled = [relevance[gene] for gene in genes if gene in relevance][:k]
    values, hits = list(relevance.values()), sum(value > 0 for value in x)
    n_hits = sum(value > 0 for value in values)

    def dcg(gains):
        return sum(gain / math.log2(place + 2) for place, gain in enumerate(gains[:k]))

    ideal = dcg(sorted((max(value, 0) for value in values), reverse=True))
    chance = dcg([sum(values) / len(values)] * len(values)) / ideal
    return {
        "adjusted_ndcg": max(0, (dcg(x) / ideal - chance) / (1 - chance)) if x else 0,
        "package": hits / len(x) if x else 0,
        "normalised": hits / min(n_hits, len(x)) if x else 0,
        "website": sum(value > 0 for value in filled) / len(filled) if filled else 0,
        "paper": hits / min(n_hits, k),
        "directional_fdr": sum(value < 0 for value in x) / len(x) if x else 0,
    }
