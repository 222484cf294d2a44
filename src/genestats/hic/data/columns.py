"""The columns of bin, contact, region and pixel tables, with or without a header."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.errors import FileFormatError, InputError
from genestats.genetics.chromosomes import CHROM
from genestats.hic.data.replicates import has_replicate_mark, names_two_arms
from genestats.io import Role, Table, read_table
from genestats.io.cells import has_header
from genestats.io.numbers import standard_form
from genestats.io.roles import optional_role
from genestats.io.table import renamed


def like_counts(values: pd.Series) -> bool:
    """Say whether values are whole, varied and skewed, as contact counts are."""
    whole = ((values >= 0) & (values % 1 == 0)).all()
    return bool(whole and values.nunique() > 10 and values.skew() > 1.5)


def _names_replicates(values: pd.Series) -> bool:
    labels = values.unique()
    return 2 <= len(labels) <= 64 and all(has_replicate_mark(label.strip()) for label in labels)


def _anchor_roles(n: int, letter: str, other: str) -> tuple[Role, ...]:
    ids = (
        f"bin_{letter} bin{n}_id bin_id_{n} bin_id_{letter} bin_{letter}_id bin_{other} {letter} "
        f"anchor{n} anchor_{letter} anchor_{other} {letter}_bin id{n} "
        + ("row left_bin from" if n == 1 else "col right_bin to")
    )
    xy = "xy"[n - 1]
    return (
        optional_role(f"bin{n}", "text", ids),
        optional_role(f"chrom{n}", "text", f"chr{n} chromosome{n} chrom_{letter} chrom_{other}"),
        optional_role(f"start{n}", "number", f"{xy}1 pos{n} start_{letter} start_{other}"),
        optional_role(f"end{n}", "number", f"{xy}2 stop{n} end_{letter} end_{other}"),
    )


PLACE_ROLES = (
    CHROM,
    Role("start", "count", ["chrom_start", "start_bp", "bin_start", "begin"]),
    Role("end", "count", ["chrom_end", "end_bp", "bin_end", "stop"]),
)
NAME_ROLE = optional_role("name", "text", "id loop loop_id region", missing=True)
BIN_ROLES = (
    *PLACE_ROLES,
    optional_role("bin_id", "text", "bin id index bin_index bin_idx bin_number"),
    optional_role("gc", "number", "gc_content gc_fraction gc_mean gc_percent", missing=True),
    optional_role("mappability", "number", "map mapability mappable map_score", missing=True),
    optional_role(
        "sites",
        "number",
        "re_sites n_sites restriction_sites cut_sites re_count n_re n_cuts",
        missing=True,
    ),
    optional_role("weight", "number", "", missing=True),
)
ANCHOR_ROLES = (*_anchor_roles(1, "i", "a"), *_anchor_roles(2, "j", "b"))
CONTACT_ROLES = (
    *ANCHOR_ROLES,
    optional_role("sample", "text", "sample_id sample_name library library_id lib"),
    optional_role("replicate", "text", "rep replicate_id rep_id biorep", content=_names_replicates),
    optional_role(
        "condition",
        "text",
        "group cond treatment arm status genotype state phenotype cohort is_case",
        content=lambda values: names_two_arms(values.unique()),
    ),
    optional_role(
        "count",
        "number",
        "counts n_contacts contacts contact_count raw_count observed obs reads n_reads n_pairs "
        "read_pairs n value interactions frequency",
        content=like_counts,
    ),
)


_KNOWN_NAMES = [
    n
    for r in (*BIN_ROLES, *ANCHOR_ROLES)
    for n in (r.name, *r.synonyms)
    if "chr" not in n and len(n) > 2
]


def read_columns(source: Any, *layouts: Sequence[str]) -> Table:
    """Read a table. One without a header takes the names of the widest layout that it can fill."""
    if isinstance(source, Table | pd.DataFrame):
        return read_table(source)
    if not hasattr(source, "__fspath__") and not isinstance(source, str):
        raise InputError(f"Give a path or a DataFrame, not a {type(source).__name__}.")
    if has_header(source, _KNOWN_NAMES):
        return read_table(source, counts=True)
    table = read_table(source, header=False, counts=True)
    width = table.frame.shape[1]
    names = max((names for names in layouts if len(names) <= width), key=len, default=None)
    if names is None:
        raise FileFormatError(
            f"{table.source} has no header and {width} columns; it needs {', '.join(layouts[0])}."
        )
    return renamed(table, names)


def bin_labels(cells: Any) -> pd.Index:
    """Return bin ids as text, so that 7, 7.0 and "007" are the same bin."""
    codes, distinct = pd.factorize(np.asarray(cells, object))
    return pd.Index(np.array([*map(_label, distinct), ""], object)[codes], dtype=object)


def _label(cell: Any) -> str:
    text = str(cell).strip()
    if text.isascii() and text.isdecimal():
        return text.lstrip("0") or "0"
    number = float(standard_form(text) or standard_form(text, ",") or "nan")
    return str(int(number)) if number.is_integer() else text
