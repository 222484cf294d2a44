"""Options and file reading that the commands on summary statistics share."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import parse_pairs
from genestats.core.checks import listing
from genestats.core.errors import ColumnError, InputError

LD = Annotated[Path | None, typer.Option(help="Signed LD: a matrix, an .npz, or a genotype panel.")]
LDVariants = Annotated[
    Path | None, typer.Option(help="Table or .bim with the LD's variants and counted alleles.")
]
LDSamples = Annotated[
    int | None, typer.Option(help="The number of people that an LD matrix was computed from.")
]
Region = Annotated[
    str | None, typer.Option(metavar="CHROM:START-END", help="Read only this region of each file.")
]
Palindromic = Annotated[
    str, typer.Option(help="A/T and C/G variants: infer (by frequency), same-strand or drop.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="[TRAIT.]ROLE=NAME",
        help="The column for a role, in every trait's file or in one; 'ld' is --ld-variants.",
    ),
]


class Sources:
    """Reads a command's files, with its choices of columns and region."""

    def __init__(
        self, columns: Iterable[str] | None, region: str | None, *, repair: bool = False
    ) -> None:
        self.region, self._repair = region, repair
        self._columns = parse_pairs(columns)
        self._seen = {""}

    def read(self, path: Path | str, name: str, variants: Collection[str] | None = None) -> Any:
        """Return one trait's statistics."""
        columns = self.chosen("") | self.chosen(name)
        stats = gs.genetics.read_sumstats(
            path, region=self.region, variants=variants, columns=columns
        )
        stats = stats.one_trait(name, Path(path).name)
        if not self._repair:
            return stats
        mismatch = gs.genetics.find_pvalue_mismatch(stats, name=name)
        return gs.genetics.repair_pvalue_mismatch(stats, mismatch)

    def read_ld(
        self,
        path: Path | None,
        variants: Path | None,
        n_samples: int | None = None,
        *,
        ids: Any = None,
    ) -> Any:
        """Return the LD, or None without a path. Of a panel, only that of any `ids`."""
        from genestats.genetics.ld.read import is_panel, panel_ld

        if path is None:
            if variants is not None or n_samples is not None:
                raise InputError("--ld-variants and --ld-samples describe --ld: give that too.")
            return None
        options: dict[str, Any] = {"columns": self.chosen("ld"), "n_samples": n_samples}
        if is_panel(path) and ids is not None and not (variants or any(options.values())):
            return panel_ld(path, ids=ids)
        ld = gs.genetics.read_ld(
            path, variants, region=self.region if is_panel(path) else None, **options
        )
        return gs.genetics.repair_ld(ld) if self._repair else ld

    def check_columns_used(self) -> None:
        """Raise if a choice of column named no file."""
        if unused := [key for key in self._columns if key.rpartition(".")[0] not in self._seen]:
            names = listing(sorted(self._seen - {""}), 20)
            raise ColumnError(f"--column {listing(unused)} names none of {names}.")

    def chosen(self, name: str) -> dict[str, str]:
        """Return the columns that were chosen for one file."""
        self._seen.add(name)
        parts = ((*key.rpartition("."), column) for key, column in self._columns.items())
        return {role: column for owner, _, role, column in parts if owner == name}
