"""Pedigree probabilities by listing every way that alleles can be drawn and passed on."""

from collections import defaultdict

import numpy as np


def enumerate_doses(people, x_linked, q, detection, mutation, penetrance):
    """Return people x (non-carrier, carrier, affected genotype), and the likelihood."""
    pool = {"n": 1 - q, "seen": q * detection, "unseen": q * (1 - detection)}
    fresh = {"n": 1 - mutation, "seen": mutation * detection, "unseen": mutation * (1 - detection)}

    def gametes(genotype):
        if genotype is None:
            return list(pool.items())
        return [
            (new, chance / len(genotype))
            for allele in genotype
            for new, chance in (fresh if allele == "n" else {allele: 1}).items()
        ]

    def fits(row, genotype):
        ill = penetrance * ("n" not in genotype)
        test = {None: 1, "positive": "seen" in genotype, "negative": "seen" not in genotype}
        return {None: 1, "affected": ill, "unaffected": 1 - ill}[row.phenotype] * test[row.test]

    worlds = {(): 1.0}
    for row in people.itertuples():
        grown = defaultdict(float)
        for world, weight in worlds.items():
            known = dict(zip(people.index.tolist(), world, strict=False))
            from_father = gametes(known.get(row.father))
            if x_linked and row.sex == "male":
                from_father = [(None, 1)]
            for a, p in gametes(known.get(row.mother)):
                for b, r in from_father:
                    genotype = tuple(sorted(filter(None, (a, b))))
                    if chance := weight * p * r * fits(row, genotype):
                        grown[(*world, genotype)] += chance
        worlds = grown
    doses = np.zeros((len(people), 3))
    for world, weight in worlds.items():
        for at, genotype in enumerate(world):
            doses[at, 2 - genotype.count("n") * 2 // len(genotype)] += weight
    return doses / sum(worlds.values()), sum(worlds.values())
