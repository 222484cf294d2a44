"""The files of the two-locus selection case."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from genestats import selection
from genestats.core import InputError, listing
from genestats.io import Role, Table, name_key, name_words, roles_of
from genestats.solvers.study import Study


def _bases(values: pd.Series) -> bool:
    return bool(values.str.fullmatch("[ACGTacgt]+").all())


def _names(label: object, locus: str) -> bool:
    """Say whether a label such as "A", "locus_A" or "LocusA" names the locus."""
    bare = re.sub("^(locus|snp|variant|site)", "", name_key(label))
    return name_key(locus) in (*name_words(label), bare)


_LOCUS = ["locus_id", "locus_name", "variant", "variant_id", "snp", "marker", "site", "name", "id"]
_ALLELES = (
    Role("other_allele", "text", ["ref", "ref_allele", "reference", "ref_base"], content=_bases),
    Role(
        "effect_allele", "text", ["alt", "alt_allele", "alternate", "alternative"], content=_bases
    ),
    Role("outgroup_allele", "text", ["outgroup", "ancestral", "chimp"], missing=True),
)


def read_loci(study: Study, loci: Sequence[str]) -> dict[str, selection.TimeSeries]:
    """Return the ALT counts of each locus, with its alleles."""
    if isinstance(loci, str) or len(set(loci)) < 2:
        raise InputError(f"loci must name at least two, as in ('A', 'B'), not {loci!r}.")

    def has_loci(values: pd.Series) -> bool:
        return all(sum(_names(label, locus) for label in values) == 1 for locus in loci)

    info = study.table("variant_info", Role("locus", "text", _LOCUS, content=has_loci), *_ALLELES)
    found = {}
    for locus in loci:
        site = info[[_names(label, locus) for label in info["locus"]]]
        site = site[[role.name for role in _ALLELES]].drop_duplicates()
        if len(site) != 1:
            raise InputError(
                f"variant_info needs one row for locus {locus}, and has {listing(info['locus'])}."
            )
        own = f"locus_{locus}_timeseries"
        stem = "timeseries" if study.has("timeseries") and not study.has(own) else own
        data = study.read(stem, selection.read_counts)
        if not np.any(data.error_rate):
            roles = [roles_of(selection.read_counts)["error_rate"]]
            study.expect(stem, roles, error_rate="the reads are taken as free of errors")
        if data.n_loci > 1 or stem != own:
            data = data.select(next((v for v in data.variants.index if _names(v, locus)), locus))
        found[locus] = replace(data, variants=site.assign(variant_id=f"locus {locus}"))
    return found


def read_schedule(study: Study) -> Table:
    """Return the epochs of population size."""
    return study.read("Ne_schedule", selection.read_size_schedule)
