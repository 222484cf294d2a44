"""Guide counts at the start and the end of a growth assay, in whatever layout."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import listing
from genestats.core.errors import ColumnError, InputError
from genestats.core.findings import Finding, notice
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds, name_words
from genestats.io.table import require_rows
from genestats.screens.data import TimeCourse
from genestats.screens.read.counts import GUIDE_NAMES

_TIME_NAMES = ("day", "days", "timepoint", "time_point", "time_days", "t", "condition", "stage")
_REPLICATE_NAMES = ("rep", "replicate_id", "rep_id", "bio_rep", "biological_replicate", "repl")
_COUNT_NAMES = ("counts", "reads", "read_count", "n_reads", "raw_count", "umi_count", "n", "value")

_TIME = re.compile(r"(?<![a-z])(?:days?|d|t|tp|time ?(?:point)?) ?(\d+)|(\d+) ?(?:days?|d)\b")
_ENDS = dict.fromkeys(["initial", "baseline", "start", "pre", "before", "input", "plasmid"], 0.0)
_ENDS |= dict.fromkeys(["final", "endpoint", "end", "post", "after"], np.inf)
_FILLER = re.compile(r"\b(counts?|reads?|raw|n|umis?|sample)\b|\b(replicate|rep|r)(?=\d|\b)")


def _names_guides(values: pd.Series) -> bool:
    """Say whether a column could identify guides: text, with many different values."""
    return values.dtype.kind not in "iuf" and values.nunique() >= max(8, len(values) / 24)


TIME_COURSE_ROLES = (
    Role("guide", "text", GUIDE_NAMES, content=_names_guides),
    Role("replicate", "text", _REPLICATE_NAMES, required=False),
    Role("time", "text", _TIME_NAMES, required=False),
    Role("sample", "text", ["sample_id", "sample_name", "library"], required=False),
    Role("count", "count", _COUNT_NAMES, required=False, missing=True),
)
"""The roles that `read_time_course` binds."""


@public
@binds(*TIME_COURSE_ROLES)
def read_time_course(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> TimeCourse:
    """Read guide counts at a first and a last time, in replicates.

    Time and replicate may each be a column, or part of the names of the count columns
    (``day0_rep1``, ``T10_B``, ``count_final``), or part of a ``sample`` column. Replicates are
    paired by name, and a single starting sample serves them all. The roles are ``guide``,
    ``time``, ``replicate``, ``sample`` and ``count``.

    Returns
    -------
    TimeCourse
        The counts at the start and at the end, guides by replicates.

    Examples
    --------
    >>> table = pd.DataFrame({"guide": ["a", "b"], "day0_r1": [80, 90], "day10_r1": [20, 95]})
    >>> read_time_course(table).end.to_dict()
    {'1': {'a': 20.0, 'b': 95.0}}
    """
    table = read_table(source)
    require_rows(table)
    timed = [name for name in table.frame if _split(name)[0] is not None]
    wide = len({_split(name)[0] for name in timed}) > 1 and "time" not in (columns or {})
    table = table.bind(*TIME_COURSE_ROLES[: 2 if wide else None], columns=columns)
    records = _records(table, timed if wide else _count_columns(table), wide)
    times = sorted(records["time"].unique())
    if len(times) < 2:
        raise InputError(f"{table.source} has counts at one time only; growth needs two.")
    findings = []
    if len(times) > 2:
        message = f"{table.source} has {len(times)} times; used the first and the last."
        findings.append(notice("times_unused", message, "dropped", times=times[1:-1]))
    if len(repeats := records[records.duplicated(["guide", "time", "replicate"])]):
        raise InputError(
            f"{table.source} has several counts of {listing(repeats['guide'].unique())} for one "
            "time and replicate: keep one, or name the column with --column replicate=NAME."
        )
    guides = pd.Index(sorted(set(records["guide"])), name="guide")
    start, end = (
        records[records["time"] == time]
        .pivot(index="guide", columns="replicate", values="count")
        .reindex(guides)
        for time in (times[0], times[-1])
    )
    start, unpaired = _paired(start, end.columns, table.source)
    return TimeCourse(start=start, end=end, findings=table.findings + findings + unpaired)


def _split(label: str) -> tuple[float | None, str]:
    """Return the time in a label, if any, and the rest of it, which names the replicate."""
    text, time = " ".join(name_words(label)), None
    if found := _TIME.search(text):
        time, text = float(found[1] or found[2]), f"{text[: found.start()]} {text[found.end() :]}"
    named = [word for word in text.split() if word in _ENDS]
    if time is None and named:
        time = _ENDS[named[0]]
    rest = " ".join(word for word in text.split() if word not in _ENDS)
    return time, " ".join(_FILLER.sub(" ", rest).split())


def _count_columns(table: Table) -> list[str]:
    """Return the columns of counts in a table whose rows say their time."""
    frame = table.frame
    if "time" not in frame and "sample" not in frame:
        raise ColumnError(
            f"{table.source} does not say when each count was taken; its columns are "
            f"{listing(frame.columns, 15)}. Put the day in their names, as in 'day0_rep1', or "
            "name a column with --column time=NAME."
        )
    if "count" in frame:
        return ["count"]
    whole = [
        n for n in frame if frame[n].dtype.kind in "iuf" and (frame[n].fillna(0) % 1 == 0).all()
    ]
    replicates = [name for name in whole if re.fullmatch(r"\d+|[a-z]", _split(name)[1])]
    if len(whole) != 1 and not replicates:
        raise ColumnError(f"{table.source} has no clear column of counts: use --column count=NAME.")
    return replicates or whole


def _records(table: Table, names: list[str], wide: bool) -> pd.DataFrame:
    """Return a row for each count: guide, time, replicate and count."""
    frame, blocks = table.frame, []
    for name in names:
        counts = table.bind(Role(name, "count", missing=True)).frame[name].astype(float)
        time, replicate = _split(name) if wide or len(names) > 1 else (None, "")
        block = pd.DataFrame({"guide": frame["guide"], "count": counts, "replicate": replicate})
        block["time"] = time if wide else _times(table, "time" if "time" in frame else "sample")
        if "replicate" in frame:
            block["replicate"] = frame["replicate"]
        elif not wide and len(names) == 1:
            labels = frame["sample" if "sample" in frame else "time"]
            block["replicate"] = labels.map(
                lambda text: "" if re.fullmatch(r"[\d.,eE+]+", text) else _split(text)[1]
            )
        blocks.append(block)
    return pd.concat(blocks, ignore_index=True)


def _times(table: Table, column: str) -> pd.Series:
    labels = table.frame[column]
    times = {
        label: float(label.replace(",", "."))
        if re.fullmatch(r"\d+([.,]\d+)?([eE][-+]?\d+)?", label)
        else _split(label)[0]
        for label in labels.unique()
    }
    if unknown := [label for label, time in times.items() if time is None]:
        raise InputError(
            f"{table.source}: cannot tell the time of {listing(unknown)}; write a number of days, "
            "or 'initial' and 'final'."
        )
    return labels.map(times)


def _paired(
    start: pd.DataFrame, names: pd.Index, source: str
) -> tuple[pd.DataFrame, list[Finding]]:
    if start.columns.equals(names):
        return start, []
    if start.shape[1] > 1:
        raise InputError(
            f"{source} starts with the replicates {listing(start.columns)} and ends with "
            f"{listing(names)}: give each the same name at both times."
        )
    message = f"{source} has one starting sample, which serves as the start of every replicate."
    shared = pd.DataFrame(dict.fromkeys(names, start.iloc[:, 0]), columns=names)
    return shared, [notice("shared_start", message, "inferred")]
