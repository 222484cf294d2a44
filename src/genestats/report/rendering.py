"""Templates, pictures and numbers, for pages that have no scripts and need no network."""

import base64
import io
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from matplotlib.figure import Figure

from genestats.core.plotting import Axes

_MAX_ITEMS = 12


def render(template: str, **values: Any) -> str:
    """Fill a template, with all values escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("genestats.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = _show
    return environment.get_template(template).render(**values)


def picture(draw: Callable[[Axes], Any]) -> str:
    """Return a plot as a PNG in base 64."""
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
