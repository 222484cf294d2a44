"""GEO's SOFT files: series families, single samples and curated data sets."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.expression.data import Cohort
from genestats.expression.read import geo_text
from genestats.expression.read.characteristics import Fields, sample_tables
from genestats.io.text import encoding_findings, file_encoding, open_text


@dataclass
class Entity:
    """One section of a SOFT file, with its table as lines of text, the header first."""

    kind: str
    name: str
    encoding: str
    fields: dict[str, list[str]] = field(default_factory=dict)
    table: list[str] = field(default_factory=list)


def read_entities(path: PathLike) -> Iterator[Entity]:
    """Yield the sections of a SOFT file, holding one at a time."""
    encoding = file_encoding(path)
    with open_text(path, encoding) as handle:
        entity, in_table = Entity("", "", encoding), False
        for line in handle:
            if in_table and line[:1] != "!" and line[:2] != '"!':
                if line.strip():
                    entity.table.append(line.rstrip("\n"))
                continue
            key, _, value = (part.strip() for part in line.strip().strip('"').partition("="))
            key = key.lower()
            if key.startswith("^"):
                yield entity
                entity = Entity(key[1:], value, entity.encoding)
            elif key.startswith("!") and key.endswith(("_table_begin", "_table_end")):
                in_table = key.endswith("begin")
            elif key.startswith("!"):
                entity.fields.setdefault(key.partition("_")[2], []).append(value)
        if in_table:
            raise geo_text.truncated(Path(path).name, "the end of its table")
        yield entity


@public
def read_soft(
    path: PathLike, *, platform: str | None = None, metadata_only: bool = False
) -> Cohort:
    """Read the samples of a GEO family or sample SOFT file, or a curated data set (GDS).

    Characteristics are read as in `read_series_matrix`; those of a data set are its subsets.
    `platform` picks the samples of one platform from a series that has several. `read_platform`
    reads the annotation in the same file.

    Returns
    -------
    Cohort
        Samples by probes, with the samples' characteristics.
    """
    source, name = Path(path).name, Path(path).name
    series: dict[str, list[str]] = {}
    samples: dict[str, dict[str, list[str]]] = {}
    tables, findings = [], []
    for entity in read_entities(path):
        findings += encoding_findings(source, entity.encoding)
        if entity.kind in ("series", "dataset"):
            name, series = entity.name, series | entity.fields
        elif entity.kind == "sample":
            if entity.name in samples:
                raise FileFormatError(f"{source} has the sample '{entity.name}' twice: keep one.")
            samples[entity.name] = entity.fields
        elif entity.kind == "subset":
            label = ": ".join(entity.fields.get(key, [""])[0] for key in ("type", "description"))
            for member in ",".join(entity.fields.get("sample_id", [])).split(","):
                own = {"platform_id": series.get("platform", [])}
                fields = samples.setdefault(member.strip(), own)
                fields.setdefault("characteristics_ch1", []).append(label)
        wanted = entity.kind == "dataset" or (
            entity.kind == "sample" and platform in (None, _platform(entity.fields))
        )
        if wanted and len(entity.table) > 1 and not metadata_only:
            table, notes = _values(entity, samples, source)
            tables.append(table)
            findings += notes
    if lacking := [sample for sample in series.get("sample_id", []) if sample not in samples]:
        raise geo_text.truncated(source, f"the samples {listing(lacking)}")
    if not samples:
        raise FileFormatError(
            f"{source} has no samples: give a series' family.soft file, or use read_platform."
        )
    platform = _choose_platform(
        {_platform(fields) for fields in samples.values()}, platform, source
    )
    chosen: dict[str, Fields] = {s: f for s, f in samples.items() if _platform(f) == platform}
    characteristics, others, notes = sample_tables(chosen)
    if not (tables or metadata_only):
        raise geo_text.no_table(source, [series, *chosen.values()])
    expression = pd.concat(tables) if tables else pd.DataFrame(index=characteristics.index)
    if empty := [sample for sample in chosen if sample not in expression.index]:
        message = f"{source} has no values for {counted(len(empty), 'sample')}: {listing(empty)}."
        notes.append(notice("samples_without_values", message, "dropped", samples=empty))
    return Cohort(
        expression=expression,
        characteristics=characteristics,
        sample_metadata=others,
        metadata=series,
        name=name,
        platform=platform,
        findings=Findings(findings + notes),
    )


def _platform(fields: Fields) -> str | None:
    return next(iter(fields.get("platform_id", [])), None)


def _choose_platform(found: set[str | None], asked: str | None, source: str) -> str | None:
    if asked is None and len(found) == 1:
        return next(iter(found))
    if asked is None or asked not in found:
        raise InputError(
            f"{source} has samples of {listing(sorted(map(str, found)))}: pick one with platform=."
        )
    return asked


def _values(
    entity: Entity, samples: dict[str, dict[str, list[str]]], source: str
) -> tuple[pd.DataFrame, list[Finding]]:
    header = list(enumerate(geo_text.split_header(entity.table[0])))[1:]
    if entity.kind == "dataset":
        columns = {at: name for at, name in header if name in samples}
    else:
        columns = {at: entity.name for at, name in header if name.upper() == "VALUE"}
    if not columns:
        raise FileFormatError(f"{source}: the table of {entity.name} has no column of values.")
    padding = "\t" * max(columns)  # a row may leave its last, empty cells out
    return geo_text.read_values([line + padding for line in entity.table[1:]], columns, source)
