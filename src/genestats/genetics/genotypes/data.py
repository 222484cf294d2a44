"""Allele dosages, with the allele that they count."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike, atomic_path, write_text
from genestats.core.checks import Array, as_floats, check_unique, listing, reject
from genestats.core.errors import InputError
from genestats.core.results import Container
from genestats.genetics.chromosomes import chromosome_names
from genestats.genetics.genotypes.block import compact


def as_dosages(values: Any, name: str = "dosage") -> Array:
    """Return dosages between 0 and 2, with NaN for missing."""
    array = as_floats(values, name, allow_nan=True)
    _check_range(array, values, name)
    return array


def _check_range(array: Array, labelled: Any, name: str) -> None:
    rule = "dosages lie between 0 and 2; write missing-value codes such as -9 as NaN or a blank"
    if array.size and not 0 <= np.fmin.reduce(array, None) <= np.fmax.reduce(array, None) <= 2:
        reject((array < 0) | (array > 2 + 1e-6), labelled, name, rule)


class Genotypes(Container):
    """Dosages of samples at variants.

    Attributes
    ----------
    dosage
        Samples by variants, float32: copies of the effect allele, NaN where missing.
    samples
        The sample ids, as text.
    variants
        A row per variant, with ``variant_id``, ``chrom``, ``position_bp`` (1-based),
        ``effect_allele`` (the one counted) and ``other_allele``.
    """

    dosage: Array
    samples: pd.Index
    variants: pd.DataFrame

    def __post_init__(self) -> None:
        super().__post_init__()
        dosage = np.asarray(self.dosage, dtype=np.float32)
        samples = check_unique(pd.Index(self.samples).astype(str), "Genotyped sample ids")
        variants = self.variants.reset_index(drop="variant_id" in self.variants)
        needed = ["variant_id", "chrom", "position_bp", "effect_allele", "other_allele"]
        if absent := [column for column in needed if column not in variants]:
            raise InputError(f"variants lacks the columns {listing(absent)}.")
        if dosage.shape != (len(samples), len(variants)):
            raise InputError(
                f"dosage must be samples by variants, {len(samples)} x {len(variants)}, "
                f"not {dosage.shape}."
            )
        _check_range(
            dosage, pd.DataFrame(dosage, samples, variants["variant_id"], copy=False), "dosage"
        )
        variants["chrom"] = chromosome_names(variants["chrom"])
        for name, value in (("dosage", dosage), ("samples", samples), ("variants", variants)):
            object.__setattr__(self, name, value)

    def select(
        self, *, samples: Iterable[str] | None = None, variants: Iterable[str] | None = None
    ) -> "Genotypes":
        """Return these samples and variants, by id and in the order given."""
        rows = locate(self.samples, samples, "samples")
        columns = locate(pd.Index(self.variants["variant_id"]), variants, "variants")
        return replace(
            self,
            dosage=self.dosage[rows][:, columns],
            samples=self.samples[rows],
            variants=self.variants.iloc[columns],
        )

    def write_plink(self, path: PathLike) -> None:
        """Write hard calls as a ``.bed``, ``.bim`` and ``.fam``, given the first or a prefix."""
        packed, prefix = compact(self.dosage.T), str(path).removesuffix(".bed")
        if packed.dtype != np.uint8:
            raise InputError("A .bed holds only 0, 1 and 2: round the dosages first.")
        for ids in (self.samples, self.variants["variant_id"]):
            if spaced := [name for name in ids.astype(str) if len(name.split()) != 1]:
                raise InputError(f"PLINK's ids cannot hold spaces, as {listing(spaced)} do.")
        order = ["chrom", "variant_id", "cm", "position_bp", "effect_allele", "other_allele"]
        sites = self.variants.assign(cm=0)[order].fillna(0).astype({"position_bp": int})
        write_text(f"{prefix}.bim", sites.to_csv(sep="\t", header=False, index=False))
        write_text(f"{prefix}.fam", "".join(f"{name} {name} 0 0 0 -9\n" for name in self.samples))
        calls = packed[:, : -(-len(self.samples) // 4)]
        calls[:, -1] &= 255 >> 2 * (-len(self.samples) % 4)
        with atomic_path(f"{prefix}.bed") as scratch:
            scratch.write_bytes(b"l\x1b\x01" + calls.tobytes())

    def to_frame(self) -> pd.DataFrame:
        """Return the dosages, samples by variants."""
        return pd.DataFrame(self.dosage, self.samples, self.variants["variant_id"], copy=True)


def locate(known: pd.Index, wanted: Iterable[str] | None, what: str) -> Any:
    """Return where the wanted ids are among the known ones, or a slice of all for None."""
    if wanted is None:
        return slice(None)
    ids = pd.Index(list(wanted)).astype(str)
    check_unique(known[known.isin(ids)], f"The ids of these {what}")
    positions = known.get_indexer_for(ids)
    if (positions < 0).any():
        raise InputError(
            f"No genotypes for the {what} {listing(ids[positions < 0])}; "
            f"those present look like {listing(known[:2])}. Correct the ids or leave them out."
        )
    return positions
