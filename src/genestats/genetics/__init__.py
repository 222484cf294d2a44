"""What the families share: genotypes, summary statistics, LD, maps and names."""

from genestats.genetics.alleles import *  # noqa: F403
from genestats.genetics.chromosomes import chromosome_name
from genestats.genetics.dialects import *  # noqa: F403
from genestats.genetics.genotype_files import read_genotypes
from genestats.genetics.genotypes import Genotypes
from genestats.genetics.ld import *  # noqa: F403
from genestats.genetics.maps import *  # noqa: F403
from genestats.genetics.sumstats import SummaryStats
from genestats.genetics.symbols import *  # noqa: F403

__all__ = ["Genotypes", "SummaryStats", "chromosome_name", "read_genotypes"]
