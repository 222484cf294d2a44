"""The one table of summary statistics that scans write, and MR and colocalisation read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.atomic import PathLike
from genestats.core.checks import as_floats, check_choice, check_columns, listing
from genestats.core.errors import InputError
from genestats.core.plotting import Axes, manhattan
from genestats.core.results import Result
from genestats.genetics.chromosomes import chromosome_names
from genestats.io import write_table

COLUMNS = (
    "trait",
    "variant_id",
    "chrom",
    "position_bp",
    "effect_allele",
    "other_allele",
    "effect_allele_frequency",
    "beta",
    "se",
    "pvalue",
    "neg_log10_pvalue",
    "n",
)
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SummaryStats(Result):
    """Per-variant effects on one or more traits.

    Attributes
    ----------
    table
        A row per trait and variant. It needs ``variant_id``, ``beta`` and ``se``, and may have
        ``trait``, ``chrom``, ``position_bp`` (1-based), ``effect_allele``, ``other_allele``,
        ``effect_allele_frequency`` and ``n``. ``pvalue`` and ``neg_log10_pvalue`` are filled in
        if absent. Other columns are kept, after these.
    scale
        What `beta` is, such as "log odds" or "log rate"; empty if unknown.
    build
        The genome build, if known.

    Examples
    --------
    >>> frame = pd.DataFrame({"variant_id": ["rs1"], "beta": [5.0], "se": [0.1]})
    >>> SummaryStats(table=frame).table["neg_log10_pvalue"].round(1).item()
    544.7
    """

    table: pd.DataFrame
    scale: str = ""
    build: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_columns(self.table, ("variant_id", "beta", "se"), "The summary statistics")
        table = self.table.reset_index(drop=True)
        for column in ("beta", "se"):
            table[column] = as_floats(table[column], column, allow_nan=True)
        if "chrom" in table:
            table["chrom"] = chromosome_names(table["chrom"])
        if "neg_log10_pvalue" not in table:
            with np.errstate(divide="ignore", invalid="ignore"):
                log_p = np.log(2) + special.log_ndtr(-np.abs(table["beta"] / table["se"]))
                if "pvalue" in table:
                    log_p = np.log(table["pvalue"]).where(table["pvalue"] > 0, log_p)
            table["neg_log10_pvalue"] = -log_p / np.log(10)
        if "pvalue" not in table:
            table["pvalue"] = 10.0 ** -table["neg_log10_pvalue"]
        first = [column for column in COLUMNS if column in table]
        object.__setattr__(self, "table", table[first + [c for c in table if c not in first]])

    def __len__(self) -> int:
        return len(self.table)

    @property
    def traits(self) -> list[str]:
        """The traits in the table; empty without a ``trait`` column."""
        return list(self.table["trait"].unique()) if "trait" in self.table else []

    def for_trait(self, trait: str) -> "SummaryStats":
        """Return the rows of one trait, such as one gene of an eQTL scan."""
        check_choice(trait, self.traits, "trait")
        return replace(self, table=self.table[self.table["trait"] == trait])

    def by_variant(self, name: str = "The summary statistics") -> pd.DataFrame:
        """Return the table indexed by variant, or name the variants that repeat."""
        ids = self.table["variant_id"]
        if not ids.is_unique:
            remedy = (
                f"choose one of its {len(self.traits)} traits with for_trait()"
                if len(self.traits) > 1
                else "keep one row of each, or split the table by gene"
            )
            repeated = listing(ids[ids.duplicated()].unique())
            raise InputError(f"{name} repeat the variants {repeated}: {remedy}.")
        return self.table.set_index("variant_id")

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the table."""
        return self.table.copy()

    def write(self, path: PathLike) -> None:
        """Write the table, with ``scale``, ``build`` and ``genestats_sumstats`` (the version)."""
        about = {"scale": self.scale, "build": self.build, "genestats_sumstats": FORMAT_VERSION}
        write_table(self.table.assign(**about), path)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw -log10 p by position."""
        check_columns(self.table, ("chrom", "position_bp"), "The summary statistics")
        return manhattan(self.table["chrom"], self.table["position_bp"], self.table["pvalue"], ax)
