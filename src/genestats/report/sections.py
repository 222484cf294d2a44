"""A page made of sections, each with some text, a table and pictures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from genestats.core.atomic import PathLike, write_text
from genestats.core.findings import Finding
from genestats.core.plain import to_plain
from genestats.core.plotting import Axes
from genestats.report.rendering import picture, render

_MOST_ROWS = 500


@dataclass(frozen=True)
class Section:
    """One part of a page."""

    title: str
    text: Sequence[str] = ()
    table: pd.DataFrame | None = None
    plots: Sequence[Callable[[Axes], Any]] = ()


def write_page(
    path: PathLike, title: str, sections: Iterable[Section], findings: Iterable[Finding]
) -> None:
    """Write one self-contained page, with the doubts at its top and all findings at its end."""
    parts = []
    for section in sections:
        table = pd.DataFrame() if section.table is None else section.table
        parts.append(
            vars(section)
            | {
                "columns": [str(name).replace("_", " ") for name in table.columns],
                "rows": to_plain(table[:_MOST_ROWS].to_numpy(object).tolist()),
                "n_more": max(len(table) - _MOST_ROWS, 0),
                "plots": [picture(draw) for draw in section.plots],
            }
        )
    write_text(path, render("sections.html", title=title, sections=parts, findings=list(findings)))
