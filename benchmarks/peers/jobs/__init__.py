"""Each family's whole job, from files to files, against the fastest peer that we could install.

A job is a function that writes its inputs in the current folder and returns a `Job`.
"""

import os
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Job(NamedTuple):
    family: str
    work: str
    ours: str  # shell commands
    peer: str
    theirs: str  # shell commands
    compare: Callable[[], str]


def r(code, rscript=None):
    """Return the shell command that runs R, with data.table to read and write."""
    rscript = rscript or os.environ.get("GENESTATS_RSCRIPT", "Rscript")
    return f"{rscript} - <<'END'\nlibrary(data.table)\n{code}\nEND\n"


def python(code, environment=""):
    """Return the shell command that runs Python: ours, or the one that a variable names."""
    return f"{os.environ.get(environment, sys.executable)} - <<'END'\n{code}\nEND\n"


def column(path, name, index=None):
    return pd.read_table(path, index_col=index, low_memory=False)[name]


def within(what, ours, theirs):
    """Say how far apart two answers are at most. Series must have some labels in common."""
    gaps = np.abs(np.asarray(ours - theirs, float))
    assert np.isfinite(gaps).any()
    return f"{what} within {np.nanmax(gaps):.1g}"
