"""Results, findings and errors: the shapes that every family returns and raises."""

from genestats.core.checks import counted, listing
from genestats.core.errors import (
    ColumnError,
    EstimationError,
    FileFormatError,
    GenestatsError,
    GenestatsWarning,
    InputError,
    MissingExtraError,
    SizeLimitError,
)
from genestats.core.findings import Finding, Findings, notice, quietly
from genestats.core.intervals import Interval
from genestats.core.plotting import forest
from genestats.core.results import Detection, Estimate, Result

__all__ = [
    "ColumnError",
    "Detection",
    "Estimate",
    "EstimationError",
    "FileFormatError",
    "Finding",
    "Findings",
    "GenestatsError",
    "GenestatsWarning",
    "InputError",
    "Interval",
    "MissingExtraError",
    "Result",
    "SizeLimitError",
    "counted",
    "forest",
    "listing",
    "notice",
    "quietly",
]
