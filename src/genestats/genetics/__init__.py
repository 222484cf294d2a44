"""What the families share: genotypes, summary statistics, LD, maps and names."""

from genestats.genetics.alleles import Alignment, align_variants
from genestats.genetics.builds import liftover
from genestats.genetics.chromosomes import chromosome_name
from genestats.genetics.genotypes.data import Genotypes
from genestats.genetics.genotypes.file import GenotypeFile, open_genotypes, read_genotypes
from genestats.genetics.ld.checks import LDMismatch, find_ld_mismatch, repair_ld
from genestats.genetics.ld.clumping import clump, prune
from genestats.genetics.ld.data import LDMatrix
from genestats.genetics.ld.proxies import add_proxies
from genestats.genetics.ld.read import read_ld
from genestats.genetics.maps import GeneticMap, read_genetic_map
from genestats.genetics.plots import plot_region
from genestats.genetics.sumstats.checks import (
    PvalueMismatch,
    find_pvalue_mismatch,
    repair_pvalue_mismatch,
)
from genestats.genetics.sumstats.data import SummaryStats
from genestats.genetics.sumstats.read import read_sumstats
from genestats.genetics.symbols import (
    GeneAliases,
    GeneSymbols,
    find_date_symbols,
    read_hgnc,
    restore_date_symbols,
)

__all__ = [
    "Alignment",
    "GeneAliases",
    "GeneSymbols",
    "GeneticMap",
    "GenotypeFile",
    "Genotypes",
    "LDMatrix",
    "LDMismatch",
    "PvalueMismatch",
    "SummaryStats",
    "add_proxies",
    "align_variants",
    "chromosome_name",
    "clump",
    "find_date_symbols",
    "find_ld_mismatch",
    "find_pvalue_mismatch",
    "liftover",
    "open_genotypes",
    "plot_region",
    "prune",
    "read_genetic_map",
    "read_genotypes",
    "read_hgnc",
    "read_ld",
    "read_sumstats",
    "repair_ld",
    "repair_pvalue_mismatch",
    "restore_date_symbols",
]
