"""Generations, dates and population sizes, and the mistakes that people make with them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_floats, as_positive, check_choice, reject
from genestats.core.errors import InputError
from genestats.io import Role, Table, read_table
from genestats.io.roles import binds

MAX_SPAN = 100_000
CONVERT = "convert dates with to_generations()"

SCHEDULE_ROLES = (
    Role(
        "gen_start", "number", ["start", "from", "first", "begin", "start_gen", "generation_start"]
    ),
    Role("gen_end", "number", ["end", "to", "last", "stop", "end_gen", "generation_end"]),
    Role("population_size", "number", ["N", "Ne", "N_e", "size", "pop_size", "effective_size"]),
)


@public
def to_generations(years: Any, *, years_per_generation: float, direction: str) -> Array:
    """Turn dates into whole generations, counted forward from the oldest.

    Parameters
    ----------
    years
        The date of each sample.
    years_per_generation
        The generation time.
    direction
        "forward" for calendar years, or "backward" for ages: years BP or BCE.

    Returns
    -------
    array
        The generation of each date.

    Examples
    --------
    >>> to_generations([4500, 3000, 0], years_per_generation=25, direction="backward").tolist()
    [0, 60, 180]
    """
    sign = 1 if check_choice(direction, ("forward", "backward"), "direction") == "forward" else -1
    length = as_positive(years_per_generation, "years_per_generation", ndim=0)
    times = sign * as_floats(years, "years", ndim=1)
    elapsed = np.rint((times - times.min(initial=np.inf)) / length)
    reject(
        elapsed > MAX_SPAN, years, "years", f"it is over {MAX_SPAN:,} generations from the first"
    )
    return elapsed.astype(np.int64)


def as_generations(generations: Any, *, ordered: bool) -> Array:
    """Return whole generations. If they are `ordered`, a list that only falls is refused."""
    values = as_floats(generations, "generations", ndim=1)
    if not len(values):
        raise InputError("generations is empty: give the generation of each sample.")
    if ordered and values[-1] < values[0] and (np.diff(values) <= 0).all():
        raise InputError(
            f"Time runs the wrong way: generations fall from {values[0]:g} to {values[-1]:g}. "
            "They count forward, so for times before the present give max(times) - times; "
            "if the newest sample is merely listed first, reverse the rows."
        )
    whole = np.rint(values)
    rule = f"generations are whole numbers; round them, or {CONVERT}"
    reject((np.abs(values - whole) > 1e-8) | (np.abs(values) > 1e15), values, "generations", rule)
    return whole.astype(np.int64)


def check_span(generations: Array, start_generation: Any) -> int:
    """Return the first generation of the model, refusing times that look like years."""
    first, last = int(generations[0]), int(generations[-1])
    if start_generation is None:
        start = first
        if (first <= -1000 and last <= -100) or 1800 <= first <= last <= 2100:
            raise InputError(
                f"generations run from {first} to {last}, which look like calendar years: "
                f"{CONVERT}. If they are generations, confirm it with start_generation={first}."
            )
    else:
        start = int(as_generations([start_generation], ordered=False)[0])
    if start > first:
        raise InputError(
            f"start_generation is {start}, after the first sample, at {first}: "
            "start earlier, or leave out the older samples."
        )
    if last - start > MAX_SPAN:
        raise InputError(
            f"The series spans {last - start:,} generations, past the limit of {MAX_SPAN:,}. "
            f"If these are years, {CONVERT}."
        )
    return start


@public
@binds(*SCHEDULE_ROLES)
def read_size_schedule(
    source: PathLike | pd.DataFrame | Table, *, columns: Mapping[str, str] | None = None
) -> Table:
    """Read epochs of population size, for ``population_size=``.

    The roles are ``gen_start`` and ``gen_end``, both included, and ``population_size`` in
    individuals. The step into a generation has that generation's size. Epochs may not overlap.

    Returns
    -------
    Table
        A row for each epoch, in order.
    """
    table = read_table(source).bind(*SCHEDULE_ROLES, columns=columns)
    if table.frame.empty:
        raise InputError(f"The size schedule in {table.source} has no rows.")
    frame = table.frame[[role.name for role in SCHEDULE_ROLES]].sort_values("gen_start")
    starts, ends = (as_generations(frame[name], ordered=False) for name in frame.columns[:2])
    if (bad := np.flatnonzero(ends < starts)).size:
        raise InputError(
            f"Time runs the wrong way in the size schedule: an epoch starts at {starts[bad[0]]} "
            f"and ends at {ends[bad[0]]}. Generations count forward."
        )
    if (bad := np.flatnonzero(starts[1:] <= ends[:-1])).size:
        raise InputError(
            f"The size schedule gives generation {starts[bad[0] + 1]} two sizes. "
            "Epochs include both ends, so start each one after the last ends."
        )
    frame = frame.assign(gen_start=starts, gen_end=ends).reset_index(drop=True)
    return Table(frame=frame, source=table.source, findings=table.findings)


def sizes_by_generation(population_size: Any, start: int, last: int) -> Array:
    """Return the individuals in each generation from `start` to `last`.

    A schedule may begin one generation after `start`, which then has its first size.
    """
    generations = np.arange(start, last + 1)
    if isinstance(population_size, Mapping):
        keys = as_floats(list(population_size), "The generations of population_size", ndim=1)
        sizes = as_floats(list(population_size.values()), "population_size", ndim=1)
        begins = np.sort(keys)
        ends = np.r_[begins, np.max(begins, initial=last) + 1][1:] - 1
        epochs = {"gen_start": begins, "gen_end": ends, "N": sizes[keys.argsort()]}
        population_size = pd.DataFrame(epochs)
    if isinstance(population_size, pd.DataFrame | Table):
        starts, ends, sizes = read_size_schedule(population_size).frame.to_numpy().T
        epoch = np.searchsorted(starts, generations, side="right") - 1
        covered = (epoch >= 0) & (generations <= ends[epoch])
        if not covered[0] and len(covered) > 1 and covered[1]:
            covered[0], epoch[0] = True, epoch[1]
        if not covered.all():
            raise _holes(generations, covered, starts[0], ends[-1])
        sizes = sizes[epoch]
    else:
        sizes = as_floats(population_size, "population_size")
        if sizes.shape not in ((), generations.shape):
            raise InputError(
                f"population_size has {sizes.size:,} values, but generations {start} to {last} "
                f"need {len(generations):,}. Give those, one number, or a schedule of epochs."
            )
    reject(sizes < 1, sizes, "population_size", "a population holds at least one individual")
    return np.broadcast_to(sizes, generations.shape)


def _holes(generations: Array, covered: Array, first: float, last: float) -> InputError:
    if not covered.any():
        return InputError(
            f"The size schedule runs from {first:g} to {last:g}, but the samples from "
            f"{generations[0]} to {generations[-1]}. If either is in years, {CONVERT}."
        )
    begin = int(np.argmin(covered))
    end = begin + int(np.argmax(np.r_[covered[begin:], True])) - 1
    return InputError(
        f"The size schedule has a hole: no size for generations {generations[begin]} to "
        f"{generations[end]}. Add an epoch, or extend one; epochs include both ends."
    )
