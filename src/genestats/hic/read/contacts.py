"""One reader for cooler files, Juicer files and tables."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import as_positive, check_choice, check_integer, check_unique
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Findings, notice
from genestats.genetics.chromosomes import chromosome_names
from genestats.hic.data.columns import BIN_ROLES, CONTACT_ROLES
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.masks import Mask
from genestats.hic.data.regions import describe_bins, locate_pixels
from genestats.hic.data.replicates import assign_conditions
from genestats.hic.read.files import HDF5_MAGIC, JUICER_MAGIC, MapFile, read_cooler, read_juicer
from genestats.hic.read.tables import (
    ANNOTATIONS,
    bin_width,
    bind_contacts,
    bins_from_contacts,
    read_bins,
    read_maps,
)
from genestats.io import Table
from genestats.io.roles import binds
from genestats.io.text import open_bytes

_SUFFIXES = re.compile(r"(\.(m?cool|hic|tsv|csv|txt|bg2|matrix|xlsx|gz|bz2|xz))+$", re.IGNORECASE)


@public
@binds(*CONTACT_ROLES, *BIN_ROLES)
def read_contacts(
    source: Any,
    *,
    bins: Any = None,
    resolution: int | None = None,
    conditions: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    memory_gb: float = 4.0,
) -> Contacts:
    """Read contact maps from .cool, .mcool or .hic files, or from tables.

    Parameters
    ----------
    source
        A path, a cooler URI such as ``"x.mcool::resolutions/10000"``, or a DataFrame. For a file
        per replicate, a list of them or a dict by replicate name. A table has the columns bin1 and
        bin2, or the six of BEDPE; then either count, with replicate and condition if there are
        several, or a column of counts for each replicate. A pixel without a row is zero.
    bins
        A table of chrom, start and end, and any of bin_id, gc, mappability, sites (restriction
        sites) and weight. It places a table's bin ids, and annotates the bins of a binary file.
    resolution
        The bin size in base pairs, for a file that holds several.
    conditions
        The condition of each replicate. By default a table's column gives it, or else the name
        without its number: "wt_rep1" and "wt_rep2" are both "wt".
    columns
        ``{role: name}`` for columns of either table that cannot be inferred.
    memory_gb
        Maps take 8 bytes a pixel. Past this budget, binary files are streamed in blocks on each
        pass, with the same results.

    Returns
    -------
    Contacts
        The maps of all replicates, on one set of bins.

    Examples
    --------
    >>> bins = pd.DataFrame({"chrom": "chr1", "start": [0, 10, 20], "end": [10, 20, 30]})
    >>> table = pd.DataFrame({"bin1": [0, 1], "bin2": [1, 2], "wt_1": [9, 7], "wt_2": [8, 5]})
    >>> contacts = read_contacts(table, bins=bins)
    >>> contacts.conditions.to_dict(), contacts.matrix().toarray()[1].tolist()
    ({'wt_1': 'wt', 'wt_2': 'wt'}, [17.0, 0.0, 12.0])
    """
    sources = _named(source)
    resolution = None if resolution is None else check_integer(resolution, "resolution")
    budget = float(as_positive(memory_gb, "memory_gb", ndim=0)) * 1e9 / len(sources)
    files = {n: found for n, s in sources.items() if (found := _binary(s, resolution, budget))}
    if 0 < len(files) < len(sources):
        raise InputError("Some replicates are binary files and some are tables: use one kind.")
    of_bins = [role.name for role in BIN_ROLES if bins is not None]
    of_table = [role.name for role in CONTACT_ROLES if not files]
    chosen = {
        check_choice(k, of_bins + of_table, "A column's role"): v
        for k, v in (columns or {}).items()
    }
    annotated, findings = None, Findings()
    if bins is not None:
        annotated, findings = read_bins(bins, {k: chosen[k] for k in chosen if k in of_bins})
    if files:
        contacts = _from_files(files, annotated, conditions)
    else:
        chosen = {role: name for role, name in chosen.items() if role in of_table}
        tables = {name: bind_contacts(each, chosen) for name, each in sources.items()}
        contacts = _from_tables(tables, annotated, conditions)
    if resolution not in (None, contacts.resolution):
        held = f"{contacts.resolution:,} bp" if contacts.resolution else "varying width"
        raise InputError(f"The map has no resolution of {resolution:,} bp; its bins are of {held}.")
    if contacts.streamed:
        message = f"The maps pass the budget of {memory_gb:g} GB, so each pass reads them again."
        findings += [notice("streamed", message, memory_gb=memory_gb)]
    return replace(contacts, findings=findings + contacts.findings)


def _named(source: Any) -> dict[str, Any]:
    if isinstance(source, Mapping):
        named = {str(name): each for name, each in source.items()}
    else:
        several = list(source) if isinstance(source, list | tuple) else [source]
        names = [
            _SUFFIXES.sub("", Path(str(each).partition("::")[0]).name)
            if isinstance(each, str | Path)
            else f"sample_{k + 1}"
            for k, each in enumerate(several)
        ]
        check_unique(names, "The files' names", "pass a dict with a name for each replicate")
        named = dict(zip(names, several, strict=True))
    if not named:
        raise InputError("There is no map to read: give at least one file.")
    return named


def _binary(source: Any, resolution: int | None, budget: float) -> MapFile | None:
    """Read a cooler or Juicer file, known by its first bytes; None for anything else."""
    if not isinstance(source, str | Path):
        return None
    name, _, group = str(source).partition("::")
    path = Path(name).expanduser()
    with open_bytes(path) as handle:
        magic = handle.read(4)
    if magic == HDF5_MAGIC:
        return read_cooler(path, group or "/", resolution, budget)
    if group or (magic != JUICER_MAGIC and path.suffix in (".cool", ".mcool", ".hic")):
        raise FileFormatError(
            f"{path} is not a {'cooler' if group else path.suffix} file: write it again."
        )
    return read_juicer(path, resolution, budget) if magic == JUICER_MAGIC else None


def _places(bins: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([chromosome_names(bins["chrom"]), bins["start"], bins["end"]])


def _from_files(files: dict[str, MapFile], annotated: pd.DataFrame | None, given: Any) -> Contacts:
    (first_name, first), *others = files.items()
    bins, findings = first.bins, [finding for file in files.values() for finding in file.findings]
    for name, file in others:
        if not _places(file.bins).equals(_places(bins)):
            raise InputError(
                f"The replicates are on different bins: '{first_name}' has {_outline(bins)}, and "
                f"'{name}' has {_outline(file.bins)}. Bin them alike, on the same chromosomes in "
                "the same order."
            )
        if not file.bins["chrom"].equals(bins["chrom"]):
            message = f"'{name}' spells its chromosomes another way; used those of '{first_name}'."
            findings.append(notice("chromosome_names", message, "converted", replicate=name))
    stored = [file.stored for file in files.values()]
    if annotated is not None:
        rows = _places(annotated).unique().get_indexer(_places(bins))
        if (rows >= 0).sum() < min(len(annotated), len(bins)) / 2:
            raise InputError(
                f"The bin table has {_outline(annotated)}, but the map has {_outline(bins)}: "
                "annotate the map's own bins."
            )
        values = annotated.filter([*ANNOTATIONS, "weight"]).reindex(rows)
        bins = bins.assign(**{name: column.to_numpy() for name, column in values.items()})
        if "weight" in bins:
            weight = bins.pop("weight").to_numpy(float)
            stored = [{**each, "weight": (weight, None)} for each in stored]
    conditions, inferred = assign_conditions(list(files), given)
    return Contacts(
        bins=bins,
        conditions=conditions,
        resolution=bin_width(bins),
        mask=Mask.of(len(bins)),
        findings=Findings(findings + inferred),
        _maps=tuple(file.pixels for file in files.values()),
        _stored=tuple(stored),
    )


def _outline(bins: pd.DataFrame) -> str:
    return f"{len(bins):,} bins from {describe_bins(bins, 0, 0)} to {describe_bins(bins, -1, -1)}"


def _from_tables(tables: dict[str, Table], bins: pd.DataFrame | None, given: Any) -> Contacts:
    bins = bins_from_contacts(list(tables.values())) if bins is None else bins
    parts = [read_maps(table, bins, name) for name, table in tables.items()]
    if given is None and all(part.conditions for part in parts):
        given = {name: c for part in parts for name, c in (part.conditions or {}).items()}
    conditions, inferred = assign_conditions([name for p in parts for name in p.maps], given)
    absent = bins.pop("absent") if "absent" in bins else np.zeros(len(bins), bool)
    stored = {"weight": (bins.pop("weight").to_numpy(float), None)} if "weight" in bins else {}
    return Contacts(
        bins=bins,
        conditions=conditions,
        resolution=bin_width(bins),
        mask=Mask(bins=np.asarray(absent), _keys=np.concatenate([p.unlisted for p in parts])),
        findings=Findings(finding for part in parts for finding in part.findings) + inferred,
        _maps=tuple(pixels for part in parts for pixels in part.maps.values()),
        _stored=(stored,) * len(conditions),
    )


@public
def read_pixels(
    source: Any, contacts: Contacts, *, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read a list of pixels, and return the BEDPE columns of the bins that they fall in.

    `source` is BEDPE with or without a header, a table of bin1 and bin2, or pairs of bin ids. The
    lower anchor comes first, and a pixel outside the map keeps the place that it was given.

    Returns
    -------
    DataFrame
        A row per pixel, with the six columns of BEDPE.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> read_pixels([(17, 8)], simulate(20))
      chrom1  start1   end1 chrom2  start2    end2
    0   chr1   80000  90000   chr1  170000  180000
    """
    check_contacts(contacts)
    return locate_pixels(contacts.bins, source, columns).frame
