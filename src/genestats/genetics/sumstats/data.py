"""The one table of summary statistics that scans write, and MR and colocalisation read."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_floats, check_choice, check_columns, listing
from genestats.core.errors import InputError
from genestats.core.plotting import Axes, manhattan
from genestats.core.results import Container
from genestats.genetics.chromosomes import chromosome_names
from genestats.io.write import table_writer
from genestats.stats.tails import neg_log10_from_z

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


def plot_positions(variants: pd.DataFrame) -> tuple[Array, str]:
    """Return where to draw each variant, and the axis label: by position on one chromosome."""
    one_chromosome = "chrom" not in variants or variants["chrom"].nunique() <= 1
    if one_chromosome and "position_bp" in variants and variants["position_bp"].notna().all():
        return variants["position_bp"].to_numpy(float) / 1e6, "position (Mb)"
    return np.arange(len(variants)) + 1, "variant"


class SummaryStats(Container):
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
        object.__setattr__(self, "table", _completed(self.table.reset_index(drop=True)))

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

    def one_trait(self, trait: str | None = None, name: str = "The table") -> "SummaryStats":
        """Return the rows of `trait` if the table has several traits, and otherwise all rows."""
        traits = self.traits
        if len(traits) <= 1:
            return self
        if trait not in traits:
            asked = "" if trait is None else f", but not '{trait}'"
            raise InputError(
                f"{name} holds {len(traits):,} traits ({listing(traits, 3)}){asked}: "
                "name one of them, or choose it with for_trait()."
            )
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

    def write(self, path: PathLike) -> None:
        """Write the table, with ``scale``, ``build`` and ``genestats_sumstats`` (the version)."""
        with sumstats_writer(path) as write:
            write(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw -log10 p by position."""
        check_columns(self.table, ("chrom", "position_bp"), "The summary statistics")
        return manhattan(self.table["chrom"], self.table["position_bp"], self.table["pvalue"], ax)


@contextlib.contextmanager
def sumstats_writer(path: PathLike) -> Iterator[Callable[[SummaryStats], None]]:
    """Yield a function that adds statistics to a file, which appears when the block ends."""

    def write(stats: SummaryStats) -> None:
        first = np.zeros(len(stats), np.int8)
        about: dict[str, Any] = {
            name: pd.Categorical.from_codes(first, [text or ""])
            for name, text in (("scale", stats.scale), ("build", stats.build))
        }
        about["genestats_sumstats"] = first + FORMAT_VERSION
        append(pd.DataFrame({**dict(stats.table.items()), **about}, copy=False))

    with table_writer(path) as append:
        yield write


def adopt_sumstats(table: pd.DataFrame, **fields: Any) -> SummaryStats:
    """Return `SummaryStats` around a table that nothing else holds, without copying it."""
    stats = SummaryStats(table=table.iloc[:0], **fields)
    table.index = pd.RangeIndex(len(table))
    object.__setattr__(stats, "table", _completed(table))
    return stats


def _completed(table: pd.DataFrame) -> pd.DataFrame:
    """Check a table in place, add its p-values, and return its columns in the usual order."""
    for column in ("beta", "se"):
        table[column] = as_floats(table[column], column, allow_nan=True)
    if "chrom" in table:
        table["chrom"] = chromosome_names(table["chrom"])
    if "neg_log10_pvalue" not in table:
        with np.errstate(divide="ignore", invalid="ignore"):
            height = neg_log10_from_z(table["beta"] / table["se"])
            if "pvalue" in table:
                height = (-np.log10(table["pvalue"])).where(table["pvalue"] > 0, height)
        table["neg_log10_pvalue"] = height
    if "pvalue" not in table:
        table["pvalue"] = 10.0 ** -table["neg_log10_pvalue"]
    order = [name for name in COLUMNS if name in table] + [n for n in table if n not in COLUMNS]
    return pd.DataFrame({name: table[name] for name in order}, copy=False)
