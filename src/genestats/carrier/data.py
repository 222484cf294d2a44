"""Assay evidence and pedigrees."""

import pandas as pd

from genestats.core.results import Result


class Evidence(Result):
    """What an assay measured.

    Attributes
    ----------
    observations
        A row per sample and target, with the columns that `read_evidence` found.
    targets
        By target_id: its carrier_class, and its kind: "sequence", "deletion" or "haplotype".
    """

    observations: pd.DataFrame
    targets: pd.DataFrame


class Pedigree(Result):
    """People and their parents.

    Attributes
    ----------
    people
        By person, parents first: father, mother, sex ("male", "female"), phenotype ("affected",
        "unaffected"), test and perhaps age. None is unknown; a founder has neither parent.
    """

    people: pd.DataFrame
