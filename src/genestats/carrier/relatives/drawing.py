"""A pedigree in the standard symbols (Bennett et al. 2022, J Genet Couns 31, 1238)."""

from collections import defaultdict

import numpy as np
import pandas as pd

from genestats.carrier.rates import one_in
from genestats.carrier.relatives.inheritance import Model
from genestats.core.checks import Array
from genestats.core.plotting import BLACK, BLUE, Axes, axes, literal

_SYMBOLS = {"male": "s", "female": "o", None: "D"}

Couples = dict[tuple[int, ...], list[int]]


def draw_pedigree(
    model: Model, risk: pd.Series, table: pd.DataFrame | None, ax: Axes | None
) -> Axes:
    """Draw a generation to a row. The affected are filled, and certain carriers have a dot."""
    ax, couples = axes(ax), defaultdict[tuple[int, ...], list[int]](list)
    for scope in model.scopes:
        if len(scope) > 1:
            couples[scope[1:]].append(scope[0])
    depth = _generations(couples, len(risk))
    x = _places(couples, depth)
    line = {"color": BLACK, "linewidth": 0.8, "zorder": 1}
    for number, (parents, children) in enumerate(couples.items()):
        middle, top = x[list(parents)].mean(), depth[list(parents)].mean()
        bar = depth[children].min() - 0.3 - 0.06 * (number % 2)
        ax.plot(x[list(parents)], depth[list(parents)], **line)
        ax.plot([middle, middle], [top, bar], **line)
        ax.plot([min(middle, *x[children]), max(middle, *x[children])], [bar, bar], **line)
        ax.vlines(x[children], bar, depth[children], **line)
    width = (np.ptp(x) + 1) * (1 if table is None else 1.9)
    size = float(np.clip(min(150 / width, 70 / (depth.max() + 1)), 4, 18))
    for at, person in enumerate(model.people.itertuples()):
        place, fill = (x[at], depth[at]), BLACK if person.phenotype == "affected" else "white"
        ax.plot(*place, _SYMBOLS[person.sex], ms=size, mec=BLACK, mfc=fill)
        chance = risk.iloc[at]
        if chance > 0.9995 and fill == "white":
            ax.plot(*place, "o", ms=size / 4, color=BLACK)
        label = literal(person.Index)
        if fill == "white" and chance > 0:
            label += f"\n{chance:.0%}" if chance >= 0.1 else f"\n{one_in(chance)}"
        text = {"ha": "center", "va": "top", "fontsize": min(size * 0.6, 9), "color": BLUE}
        ax.annotate(label, place, (0, -0.7 * size), textcoords="offset points", **text)
    ax.set(xlim=(x.min() - 0.5, x.min() - 0.5 + width), ylim=(depth.max() + 0.6, -0.3))
    ax.set_title("Chance of being a carrier; for research", fontsize="medium", loc="left")
    ax.set_axis_off()
    if table is not None:
        _draw_table(table, ax)
    return ax


def _draw_table(table: pd.DataFrame, ax: Axes) -> None:
    rows = [[literal(table.index.name), *table.columns]]
    for name, values in table.iterrows():
        rows.append([literal(name).removeprefix("conditional: "), *(f"{v:.3g}" for v in values)])
    height, widths = min(0.08 * len(rows), 0.95), [1.5] + [1] * table.shape[1]
    box = [0.55, 0.5 - height / 2, 0.45, height]
    drawn = ax.table(rows, colWidths=widths, bbox=box, edges="horizontal")
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(7)


def _generations(couples: Couples, n: int) -> Array:
    """Put children below their parents, and founders beside their partners."""
    depth = np.zeros(n)
    for _ in range(4):  # partners of different generations would push each other down for ever
        for parents in couples:
            depth[list(parents)] = depth[list(parents)].max()
        for child, parents in sorted((c, pair) for pair, all_ in couples.items() for c in all_):
            depth[child] = max(depth[child], depth[list(parents)].max() + 1)
    for parents, children in reversed(couples.items()):
        if not any(parent in others for others in couples.values() for parent in parents):
            depth[list(parents)] = max(depth[children].min() - 1, depth[list(parents)].max())
    return np.unique(depth, return_inverse=True)[1]


def _places(couples: Couples, depth: Array) -> Array:
    """Order each row by a walk down the family, then draw parents and children together."""
    from scipy.optimize import isotonic_regression

    order: dict[int, None] = {}
    waiting = sorted(range(len(depth)), key=lambda person: -depth[person])
    while waiting:
        if (person := waiting.pop()) in order:
            continue
        own = [pair for pair in couples if person in pair]
        partners = [other for pair in own for other in pair if other != person]
        before = partners[:1] if len(partners) > 1 else []
        order |= dict.fromkeys([*before, person, *partners])
        own = [pair for pair in couples if set(pair) & {person, *partners}]
        waiting += [child for pair in own for child in couples[pair]][::-1]
    rows = [[p for p in order if depth[p] == level] for level in range(depth.max() + 1)]
    x = np.zeros(len(depth))
    for _ in range(60):
        pull, weight = 0.01 * x, np.full(len(x), 0.01)
        for parents, children in couples.items():
            gap = x[children].mean() - x[list(parents)].mean()
            for group, move in ((list(parents), gap / 2), (children, -gap / 2)):
                pull[group] += x[group] + move
                weight[group] += 1
        for row in rows:  # the nearest places that keep the order, a unit apart
            steps = np.arange(len(row))
            x[row] = isotonic_regression(pull[row] / weight[row] - steps).x + steps
    return x
