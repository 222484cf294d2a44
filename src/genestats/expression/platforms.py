"""Platform annotation, and the mapping of probes to genes."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, counted, listing
from genestats.core.errors import FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Result
from genestats.expression import geo_text
from genestats.expression.cohort import Cohort, check_cohort
from genestats.expression.soft import Entity, read_entities
from genestats.genetics.symbols import GeneAliases, restore_date_symbols
from genestats.io import Role, Table, read_table
from genestats.io.roles import find_column
from genestats.io.text import encoding_findings, open_text

_PROBE = Role("probe", "text", ["id", "id_ref", "probe_id", "probe_set_id"], missing=True)
_SYMBOL_COLUMNS = ("gene_symbol", "symbol", "hgnc_symbol", "ilmn_gene", "gene_assignment")
_SYMBOL = Role("symbol", "text", ["gene", "gene_name", "orf", "identifier"], missing=True)
_SYMBOL_LIKE = re.compile(r"\b(?:C\d+orf\d+|[A-Z][A-Z0-9-]{1,9})\b")
_NOT_A_GENE = re.compile(r"(?:LOC|LINC)\d.*|DNA|RNA|PCR|EST|CHR")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Platform(Result):
    """The annotation of an array.

    Attributes
    ----------
    symbols
        Each probe's gene symbols as written, or NaN.
    frame
        The whole table, with the columns of probes and symbols named ``probe`` and ``symbol``.
    name
        The accession, where the file gives one.
    """

    symbols: pd.Series
    frame: pd.DataFrame
    name: str | None = None

    def to_frame(self) -> pd.DataFrame:
        """Return the whole table."""
        return self.frame.copy()


def read_platform(
    source: PathLike | pd.DataFrame | Table,
    *,
    platform: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Platform:
    """Read a GEO ``.annot`` file, the platform in a SOFT file, or a table of probes and symbols.

    `platform` picks one from a SOFT file with several. The roles for `columns` are ``probe`` and
    ``symbol``. A probe with several rows gets the symbols of them all.

    >>> read_platform(pd.DataFrame({"ID": ["1_at"], "Gene Symbol": ["DDR1"]})).symbols.to_dict()
    {'1_at': 'DDR1'}
    """
    if isinstance(source, pd.DataFrame | Table) or not _is_soft(source):
        table, name = read_table(source), platform
    else:
        table, name = _soft_table(source, platform)
    best = next(filter(None, (find_column(table.frame, name) for name in _SYMBOL_COLUMNS)), None)
    chosen = {**({"symbol": best} if best else {}), **(columns or {})}
    table = table.bind(_PROBE, _SYMBOL, columns=chosen)
    frame = table.frame.dropna(subset="probe")
    symbols = frame.set_index("probe")["symbol"].replace("---", None).astype(object)
    if not symbols.index.is_unique:
        joined = symbols.dropna().groupby(level=0).agg(" /// ".join)
        symbols = joined.reindex(symbols.index.unique())
    if symbols.isna().all():
        raise FileFormatError(
            f"{table.source} has no gene symbols: name their column with --column symbol=NAME, "
            "or columns={'symbol': 'NAME'}."
        )
    return Platform(symbols=symbols, frame=frame, name=name, findings=table.findings)


def _is_soft(path: PathLike) -> bool:
    with open_text(path) as handle:
        return bool(
            re.search(r'^"?(\^[a-z]+|![a-z]+_table_begin)', handle.read(1 << 14), re.I | re.M)
        )


def _soft_table(path: PathLike, platform: str | None) -> tuple[Table, str | None]:
    source = Path(path).name
    found: dict[str | None, Entity] = {}
    for entity in read_entities(path):
        if entity.kind == "sample" and found:
            break
        if entity.kind in ("platform", "annotation", "dataset", "") and len(entity.table) > 1:
            own = entity.name if entity.kind == "platform" else None
            found[entity.fields.get("platform", [own])[0]] = entity
    if not found:
        raise FileFormatError(f"{source} has no platform table: download the platform's own file.")
    if len(found) > 1 and platform not in found:
        raise InputError(f"{source} annotates {listing(found)}: pick one with platform=.")
    name = platform if platform in found else next(iter(found))
    if platform and name and platform != name:
        raise InputError(f"{source} annotates {name}, not {platform}: use that platform's file.")
    header, *lines = found[name].table
    names, seen = [], Counter[str]()
    for column in geo_text.split_header(header):
        seen[column] += 1
        names.append(column if seen[column] == 1 else f"{column}_{seen[column]}")
    blanks = [""] * len(names)
    rows = [(geo_text.split_cells(line) + blanks)[: len(names)] for line in lines]
    frame = pd.DataFrame([row for row in rows if row != names], columns=names, dtype=object)
    findings = Findings(encoding_findings(source, found[name].encoding))
    return Table(frame=frame.where(frame != ""), source=source, findings=findings), name


def map_probes(
    cohort: Cohort,
    platform: Platform | PathLike | pd.DataFrame,
    *,
    method: str = "mean",
    aliases: GeneAliases | None = None,
) -> Cohort:
    """Turn probes into genes. Take logs first, so that a mean is one of logs.

    A gene is measured by the probes that name it alone, and by shared probes only if it has no
    others. Symbols that a spreadsheet turned into dates are restored.

    Parameters
    ----------
    cohort
        Samples by probes.
    platform
        The annotation, or what `read_platform` takes.
    method
        "mean" averages a gene's probes, allowing for each probe's own level where values are
        missing. "brightest" takes the probe with the highest mean. "genotex" is that benchmark's
        rule: symbols are found by a pattern, a probe's value is split among them, and a gene is
        the sum of its shares.
    aliases
        From `genestats.genetics.read_hgnc`, to bring symbols up to date.

    Examples
    --------
    >>> cohort = Cohort(expression=pd.DataFrame({"p1": [2.0], "p2": [4.0], "p3": [9.0]}))
    >>> symbols = pd.DataFrame({"ID": ["p1", "p2", "p3"], "symbol": ["A1", "A1", "A1 /// B2"]})
    >>> map_probes(cohort, symbols).expression.iloc[0].to_dict()
    {'A1': 3.0, 'B2': 9.0}
    """
    check_choice(method, ("mean", "brightest", "genotex"), "method")
    probes = check_cohort(cohort).expression.columns.astype(str)
    if not isinstance(platform, Platform):
        platform = read_platform(platform, platform=cohort.platform)
    findings = _check_overlap(probes, cohort, platform)
    split = genotex_symbols if method == "genotex" else _symbols
    written = enumerate(platform.symbols.reindex(probes))
    links = pd.DataFrame(
        [(at, gene) for at, text in written if isinstance(text, str) for gene in split(text)],
        columns=["probe", "gene"],
    )
    if links.empty:
        raise InputError(f"No probe of {cohort.name} has a gene symbol in the annotation.")
    if aliases or method != "genotex":
        repaired = (aliases.resolve if aliases else restore_date_symbols)(links["gene"])
        links = links.assign(gene=repaired.symbols).drop_duplicates()
        findings += repaired.findings
    links["sharing"] = links.groupby("probe")["gene"].transform("size")
    values = cohort.expression.to_numpy()
    n_named = links["probe"].nunique()
    message = (
        f"Mapped {n_named:,} of {counted(len(probes), 'probe')} to "
        f"{counted(links['gene'].nunique(), 'gene')}, by the {method} rule."
    )
    findings.append(notice("probes_mapped", message, "converted", n_unmapped=len(probes) - n_named))
    if method == "genotex":
        genes, weights = _weights(links, 1 / links["sharing"], len(probes))
        mapped = np.nan_to_num(values) @ weights
    else:
        shared = links["sharing"] > 1
        links = links[~shared | ~links["gene"].isin(links["gene"][~shared])]
        if n := links["gene"][links["sharing"] > 1].nunique():
            message = f"For {counted(n, 'gene')}, every probe also measures another gene."
            findings.append(notice("shared_probes", message, n=n))
        genes, mapped = _combine(values, links, brightest=method == "brightest")
    expression = pd.DataFrame(mapped, cohort.expression.index, genes)
    findings = [*platform.findings, *findings]
    return replace(cohort, expression=expression, findings=cohort.findings + findings)


def genotex_symbols(text: str) -> list[str]:
    """Find symbols in an annotation as GenoTEX does, flaws included."""
    found = dict.fromkeys(_SYMBOL_LIKE.findall(text))
    return [symbol for symbol in found if not _NOT_A_GENE.fullmatch(symbol)]


def _symbols(text: str) -> list[str]:
    """Split a list of symbols, or of Affymetrix's ``accession // symbol // title`` records."""
    records = [record.split("//") for record in text.split("///")]
    lists = [fields[1] if len(fields) > 1 else fields[0] for fields in records]
    names = [name.strip() for names in lists for name in re.split("[;,|]", names)]
    return [name for name in dict.fromkeys(names) if name.strip("-")]


def _check_overlap(probes: pd.Index, cohort: Cohort, platform: Platform) -> list[Finding]:
    n = int(probes.isin(platform.symbols.index).sum())
    wrong = cohort.platform and platform.name and cohort.platform != platform.name
    if wrong or not n:
        raise InputError(
            f"The annotation ({platform.name or listing(platform.symbols.index, 2)}) is not that "
            f"of {cohort.name} ({cohort.platform or listing(probes, 2)}): use its own platform's."
        )
    if n >= len(probes) / 2:
        return []
    message = f"The annotation lists only {n:,} of the {len(probes):,} probes: check its platform."
    return [notice("few_probes_annotated", message, doubtful=True, n=n)]


def _weights(links: pd.DataFrame, weight: pd.Series, n: int) -> tuple[pd.Index, sparse.csr_array]:
    column, genes = pd.factorize(links["gene"], sort=True)
    matrix = sparse.csr_array((weight, (links["probe"], column)), shape=(n, len(genes)))
    return pd.Index(genes, name="gene"), matrix


def _combine(
    values: np.ndarray, links: pd.DataFrame, *, brightest: bool
) -> tuple[pd.Index, np.ndarray]:
    """Average each gene's probes about their own means, so that a missing one shifts nothing."""
    seen = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        level = np.nansum(values, axis=0) / seen.sum(axis=0)
        if brightest:
            ranked = links.assign(level=level[links["probe"]])
            ranked = ranked.sort_values("level", ascending=False, kind="stable")
            links = ranked.drop_duplicates("gene")
        genes, member = _weights(links, pd.Series(np.ones(len(links))), values.shape[1])
        gene_level = (np.nan_to_num(level) @ member) / (seen.any(axis=0) @ member)
        return genes, gene_level + (np.nan_to_num(values - level) @ member) / (seen @ member)
