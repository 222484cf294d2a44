"""The report of one solution, and an index of several. Neither has scripts or needs a network."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jinja2
from matplotlib.figure import Figure

from genestats.core.arguments import public
from genestats.core.atomic import PathLike, write_text
from genestats.core.plotting import Axes
from genestats.solvers import Solution

_MAX_ITEMS = 12


@public
def write_report(solution: Solution, path: PathLike) -> None:
    """Write the answer, each decision with its evidence and plot, and any counterfactuals."""
    plots = [decision.plot and _picture(decision.plot) for decision in solution.decisions]
    write_text(path, _render("report.html", plots=plots, **solution.to_dict()))


@public
def write_index(
    reports: Iterable[tuple[Solution, str, bool]], path: PathLike, *, note: str = ""
) -> None:
    """Write a page of links, from each solution, its report's relative path, and if it passed.

    The `note` stands above the table, to say what the data are.
    """
    write_text(path, _render("index.html", reports=list(reports), note=note))


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("genestats.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = _show
    return environment.get_template(template).render(**values)


def _picture(draw: Callable[[Axes], Any]) -> str:
    figure = Figure(figsize=(6.8, 3.6), layout="constrained")
    draw(figure.subplots())
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()


def _show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, Mapping):
        value = [f"{key}: {_show(item)}" for key, item in value.items()]
    if isinstance(value, list):
        more = f" and {len(value) - _MAX_ITEMS:,} more" if len(value) > _MAX_ITEMS else ""
        return (", ".join(map(_show, value[:_MAX_ITEMS])) or "none") + more
    return "\u2013" if value is None else str(value)
