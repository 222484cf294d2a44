"""The files of the admixture-pulse case."""

from functools import partial

import pandas as pd

from genestats import admixture, genetics
from genestats.core import InputError
from genestats.solvers.study import Study


def read_person(study: Study, ancestry: str) -> admixture.Tracts:
    """Return the two haplotypes of one person, with the map's lengths."""
    lengths = study.read("map_info", genetics.read_genetic_map)
    tracts = study.read("segments", partial(admixture.read_tracts, genetic_map=lengths))
    haplotypes = pd.MultiIndex.from_frame(tracts.frame[["sample", "haplotype"]]).nunique()
    if len(tracts.samples) != 1 or haplotypes != 2:
        raise InputError(
            f"segments must hold the two haplotypes of one person, but holds {haplotypes}. "
            "For more people, use genestats admixture fit."
        )
    if ancestry not in tracts.ancestries:
        labels = ", ".join(tracts.ancestries)
        raise InputError(f"segments has no ancestry '{ancestry}': set ancestry to one of {labels}.")
    return tracts
