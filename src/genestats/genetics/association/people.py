"""Tables of people, lined up with the samples of a genotype file."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align, is_unlabelled, positions, text_labels
from genestats.core.checks import counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.io import read_table

_ID_NAMES = ("iid", "id", "sample", "sample_id", "id_2", "eid", "person", "person_id")
_FAMILY_NAMES = ("fid", "id_1")


def by_sample(source: Any, samples: pd.Index, name: str) -> tuple[pd.DataFrame, Findings]:
    """Return a table, a column or a file with a row for each sample; NaN where it has none."""
    frame = _read(source, samples) if isinstance(source, str | PathLike) else source
    if isinstance(frame, pd.DataFrame) and is_unlabelled(frame.index):
        frame = _indexed(frame, samples, required=frame is not source)
    if not isinstance(frame, pd.DataFrame | pd.Series):
        if np.ndim(frame := align(frame, samples, name)) not in (1, 2):
            raise InputError(f"{name} needs a row for each sample, or the path of such a table.")
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(name if frame.name is None else frame.name)
    frame = frame.drop(columns=[c for c in frame if _key(c) in _FAMILY_NAMES])
    if is_unlabelled(frame.index):
        return align(frame, samples, name), Findings()
    aligned, findings = align(frame, samples, name, partial=True), Findings()
    if len(absent := samples[positions(samples, frame.index) < 0]):
        unused = len(frame) - len(samples) + len(absent)
        message = (
            f"{name} lacks {counted(len(absent), 'genotyped sample')} ({listing(absent, 3)}), and "
            f"has {unused:,} without genotypes."
        )
        doubtful = min(len(absent), unused) > 0.05 * len(samples)
        findings += [
            notice("samples_unmatched", message, "dropped", doubtful=doubtful, n=len(absent))
        ]
    return aligned, findings


def _read(path: Any, samples: pd.Index) -> pd.DataFrame:
    table = read_table(path)
    if table.frame.columns[:2].isin(samples).any():  # PLINK 1 writes no header
        table = read_table(path, header=False)
        names = dict(zip(table.frame.columns[:2], ("FID", "IID"), strict=False))
        if len(table.frame.columns) == 2:
            names = {table.frame.columns[0]: "IID"}
        return table.frame.assign(**{c: table.text(c) for c in names}).rename(columns=names)
    ids = [c for c in table.frame if _key(c) in _ID_NAMES + _FAMILY_NAMES]
    return table.frame.assign(**{c: table.text(c) for c in ids}).reset_index(drop=True)


def _indexed(frame: pd.DataFrame, samples: pd.Index, required: bool) -> pd.DataFrame:
    """Index a table by its column of ids: one named so, or else the one that holds the samples."""
    named = [c for key in _ID_NAMES for c in frame if _key(c) == key]
    family = [c for c in frame if _key(c) in _FAMILY_NAMES]
    others = [c for c in frame if frame[c].dtype.kind == "O" and c not in named]
    choices = [(c, text_labels(frame[c])) for c in named + others]
    if named and family:
        choices.append((named[0], text_labels(frame[family[0]]) + "_" + choices[0][1]))
    column, ids = max(choices, key=lambda c: c[1].isin(samples).sum(), default=(None, samples[:0]))
    if named or ids.isin(samples).any():
        return frame.drop(columns=column).set_axis(ids)
    if required:
        raise InputError(
            f"No column of {listing(frame.columns)} holds the genotyped samples' ids, such as "
            f"{listing(samples[:2])}. Name it IID."
        )
    return frame


def _key(column: Any) -> str:
    return str(column).lstrip("#").lower().replace(" ", "_")
