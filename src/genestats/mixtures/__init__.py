"""What a sample is a mixture of: cell types, mutational signatures, clones and alleles."""

from genestats.mixtures.alleles import AllelicExpression, allelic_expression
from genestats.mixtures.deconvolution import Deconvolution, deconvolve
from genestats.mixtures.read import read_substitutions
from genestats.mixtures.signatures.catalogues import (
    Catalogue,
    Kataegis,
    catalogue,
    count_trinucleotides,
    find_kataegis,
)
from genestats.mixtures.signatures.exposures import Exposures, fit_signatures
from genestats.mixtures.simulation import SimulatedMixtures, simulate
from genestats.mixtures.subclones import Clones, cluster_clones

__all__ = [
    "AllelicExpression",
    "Catalogue",
    "Clones",
    "Deconvolution",
    "Exposures",
    "Kataegis",
    "SimulatedMixtures",
    "allelic_expression",
    "catalogue",
    "cluster_clones",
    "count_trinucleotides",
    "deconvolve",
    "find_kataegis",
    "fit_signatures",
    "read_substitutions",
    "simulate",
]
