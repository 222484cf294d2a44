"""Results, findings and errors: the shapes that every family returns and raises."""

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
from genestats.core.findings import Finding, Findings, notice
from genestats.core.results import Estimate, Interval, Result

__all__ = [
    "ColumnError",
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
    "notice",
]
