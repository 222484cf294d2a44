"""Ordinary calls of `mixtures`."""

import numpy as np
import pandas as pd

from benchmarks.calibration.mixtures import simulate_clones
from tests.api.studies import call
from tests.mixtures.test_inputs import COUNTS, KNOWN, STUDY

CALLS = pd.DataFrame({"chrom": "1", "pos": np.arange(2, 30, 3), "ref": "C", "alt": "A"})
SITES = pd.DataFrame({"ref": np.arange(30, 60), "alt": 45, "gene": list("abc") * 10})


def _genome(s):
    return s.file("genome.fa", ">1\n" + "ACA" * 20)


EXAMPLES = {
    "mixtures.allelic_expression": lambda s: call(SITES),
    "mixtures.catalogue": lambda s: call(CALLS, _genome(s)),
    "mixtures.cluster_clones": lambda s: call(
        simulate_clones(np.random.default_rng(0), 30), restarts=1
    ),
    "mixtures.count_trinucleotides": lambda s: call(
        _genome(s), pd.DataFrame({"chrom": ["1"], "start": 3, "end": 30})
    ),
    "mixtures.deconvolve": lambda s: call(STUDY.mixed, STUDY.reference),
    "mixtures.find_kataegis": lambda s: call(CALLS),
    "mixtures.fit_signatures": lambda s: call(COUNTS, KNOWN),
    "mixtures.read_substitutions": lambda s: call(CALLS),
    "mixtures.simulate": lambda s: call(3, n_genes=20),
}
