"""Reading the relevance of genes from tables, such as those of BioGRID ORCS."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import check_choice, counted, listing
from genestats.core.errors import ColumnError, FileFormatError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.genetics.symbols import restore_date_symbols
from genestats.io import read_table
from genestats.io.roles import Role, binds, find_column
from genestats.io.table import Table, require_rows
from genestats.ranking.data import Relevance
from genestats.ranking.scoring.relevance import ENDS, relevance_from_scores
from genestats.ranking.scoring.screen import clean
from genestats.ranking.scoring.screen import strongest as strongest_values

SCREEN = Role("screen", "text", ["screen_id", "dataset_name", "assay", "assay_id"], required=False)


GENE_NAMES = ("symbol", "gene_symbol", "official_symbol", "gene_name", "hgnc_symbol")


_ROLES = (
    SCREEN,
    Role("gene", "text", GENE_NAMES, missing=True),
    Role("relevance", "number", ["relevance_score"], required=False, missing=True),
)


_SCORED = (
    Role("score", "number", ["score_1"], missing=True),
    Role("hit", "flag", ["is_hit", "significant"], missing=True),
)


@public
@binds(*_ROLES, *_SCORED)
def read_relevance(
    source: PathLike | pd.DataFrame | Table,
    *,
    strongest: str | None = None,
    signed: bool = False,
    library: Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
) -> Relevance:
    """Read a table with a row for each assayed gene, such as a screen from BioGRID ORCS.

    The roles are ``gene``; ``screen``, without which the file's name is used, less "screen_"; and
    either ``relevance``, or ``score`` and ``hit``. In an ORCS table the score is ``SCORE.1``
    unless `columns` names another. A repeated gene keeps its strongest value, and symbols that a
    spreadsheet turned into dates are restored.

    Parameters
    ----------
    strongest, signed
        As in `relevance_from_scores`; giving either derives relevance from the scores, even if
        the table has its own. By default the end is inferred from where the hits lie.
    library
        The assayed genes, for a table that lists only hits. The others get relevance 0.

    Returns
    -------
    Relevance
        Each screen's relevance by gene.

    Examples
    --------
    >>> orcs = {"SCREEN_ID": 7, "OFFICIAL_SYMBOL": list("ABCD"), "SCORE.1": [0.01, 0.3, 0.9, 0.5]}
    >>> table = pd.DataFrame(orcs | {"HIT": ["YES", "NO", "NO", "NO"]})
    >>> read_relevance(table).screens["7"].tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    table, chosen = read_table(source), dict(columns or {})
    require_rows(table)
    check_choice(strongest, (None, *ENDS), "strongest")
    scored: dict[str, str] = {role: chosen.pop(role) for role in ("score", "hit") if role in chosen}
    if first := find_column(table.frame, "SCORE.1"):
        scored.setdefault("score", first)
    table = table.bind(*_ROLES, columns=chosen)
    derive = (
        "relevance" not in table.frame
        or strongest
        or signed
        or {"score", "hit"} & set(columns or ())
    )
    if derive:
        if "relevance" in chosen:
            raise InputError("A chosen relevance column excludes strongest, signed, score and hit.")
        try:
            table = table.bind(*_SCORED, columns=scored)
        except ColumnError as error:
            raise ColumnError(
                f"{error} Relevance needs its own column, or a score and a hit."
            ) from None
    frame, findings = table.frame, list(table.findings)
    if nameless := int(frame["gene"].isna().sum()):
        message = f"{table.source}: dropped {counted(nameless, 'row')} without a gene."
        findings.append(notice("rows_without_gene", message, "dropped", n=nameless))
    frame = frame.dropna(subset="gene")
    if frame.empty:
        raise FileFormatError(f"{table.source} names no gene.")
    stem = re.sub(r"^screen[-_ ]?(?=[^.])|\..*", "", table.source, flags=re.IGNORECASE)
    assayed, screens = [] if library is None else clean(library, "library"), {}
    for name, rows in frame.groupby("screen") if "screen" in frame else [(stem, frame)]:
        symbols = restore_date_symbols(rows["gene"])
        rows = rows.set_axis(pd.Index(symbols.symbols, name="gene"))
        rest = pd.Index(assayed, dtype=object).difference(rows.index.str.upper())
        where = f"{table.source}, screen '{name}'"
        values, notes = (
            _derived(rows, len(rest), strongest, signed, where)
            if derive
            else (rows["relevance"], [])
        )
        values, repeats = _one_per_gene(values, where)
        values = values.reindex(values.index.append(rest), fill_value=0.0) if len(rest) else values
        if not (values == 0).any() and values.notna().any():
            message = (
                f"{where} lists only hits, so every other gene counts as not assayed and lists "
                "cannot miss. Give the library, or the screen's full table."
            )
            findings.append(notice("hits_only", message, doubtful=True))
        screens[str(name)] = values.rename_axis("gene")
        findings += [*symbols.findings, *notes, *repeats]
    return Relevance(screens=screens, findings=Findings(findings))


def _derived(
    rows: pd.DataFrame, n_unlisted: int, strongest: str | None, signed: bool, where: str
) -> tuple[pd.Series, list[Finding]]:
    scores, hit, findings = rows["score"], rows["hit"].fillna(0).to_numpy() == 1, []
    if scores.isna().all():
        raise InputError(f"{where} has no scores: name another column for the role 'score'.")
    if strongest is None:
        strongest = _strong_end(scores, hit, signed, where)
        message = f"{where}: took the strongest scores to be {strongest}, from where the hits lie."
        message = message.replace("be either", "be those of either sign")
        findings.append(notice("strongest_inferred", message, "inferred", strongest=strongest))
    values = relevance_from_scores(scores, hit, strongest=strongest, signed=signed)
    # Unlisted genes of the library are weaker than every listed one.
    n = scores.count()
    return np.sign(values) * (values.abs() * n + n_unlisted) / (n + n_unlisted), findings


def _strong_end(scores: pd.Series, hit: Any, signed: bool, where: str) -> str:
    both_signs = scores[hit].min() < 0 < scores[hit].max()
    if signed or (hit.all() and not both_signs):
        raise InputError(f"{where}: say whether high or low scores are strongest, with strongest.")
    if hit.all():
        return "either"
    ends = {"high": scores, "low": -scores} | ({"either": scores.abs()} if both_signs else {})
    return max(ends, key=lambda end: np.nan_to_num(ends[end].rank()[hit].mean()))


def _one_per_gene(values: pd.Series, where: str) -> tuple[pd.Series, list[Finding]]:
    keys = values.index.str.upper()
    if keys.is_unique:
        return values, []
    names, first = values.index[keys.duplicated()].unique(), values.index[~keys.duplicated()]
    message = (
        f"{where} repeats {counted(len(names), 'gene')}, kept at their strongest: {listing(names)}."
    )
    kept = strongest_values(values.to_numpy(), pd.factorize(keys)[0])
    return pd.Series(kept, first, name="relevance"), [notice("repeated_genes", message, "dropped")]
