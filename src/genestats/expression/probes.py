"""The mapping of probes to genes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.expression.data import Cohort, check_cohort
from genestats.expression.read.platforms import Platform, read_platform
from genestats.genetics.symbols import GeneAliases, restore_date_symbols

_NOT_A_GENE = re.compile(r"(?:LOC|LINC)\d.*|DNA|RNA|PCR|EST|CHR")
_SYMBOL_LIKE = re.compile(r"\b(?:C\d+orf\d+|[A-Z][A-Z0-9-]{1,9})\b")


@public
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

    Returns
    -------
    Cohort
        The cohort, with genes as its columns.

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
