"""The hidden Markov model of one chromosome: a design's terms, laid out for the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, as_positive, check_size
from genestats.core.errors import InputError
from genestats.core.jit import in_threads, kernel_array
from genestats.qtl.data import Cross
from genestats.qtl.hmm import kernels
from genestats.qtl.hmm.designs import Chain, Setting, Y, get_design
from genestats.qtl.hmm.map_functions import map_function_name, recombination_fraction

MIN_ERROR_RATE = 1e-10
MAX_VALUES = 2_000_000_000
_MAX_GRID = 10_000_000
_MIN_FRACTION = 1e-12  # keeps markers at one position from ruling each other's calls out
_GRID_CLEARANCE_CM = 0.01
_BLOCK = 256


@dataclass(frozen=True)
class Model:
    """One chromosome of a cross. It holds calls and options only, so it is cheap to send."""

    design: str
    on_x: bool
    calls: Array  # markers by individuals
    founders: Array  # markers by founders
    marker_at: Array  # each position's row of `calls`, or -1
    position_cm: Array
    is_male: Array
    info: Array
    switch_rate: float | None
    error_rate: float
    map_function: str
    strict: bool = False  # whether a call that the design rules out is an error

    @cached_property
    def chains(self) -> list[Chain]:
        """The design's terms."""
        design, distance = get_design(self.design), np.diff(self.position_cm)
        r = recombination_fraction(distance, map_function=self.map_function)
        setting = Setting(
            np.maximum(r, _MIN_FRACTION),
            distance,
            self.founders,
            self.is_male,
            self.info,
            self.switch_rate,
            self.error_rate,
            self.error_rate if self.strict else 1.0,
        )
        return (design.x if self.on_x and design.x else design.autosome)(setting)

    @property
    def states(self) -> Array:
        """The two founders of each state."""
        return np.vstack([chain.states for chain in self.chains])

    @property
    def shape(self) -> tuple[int, int, int]:
        """Positions, states and individuals."""
        return len(self.marker_at), len(self.states), self.calls.shape[1]

    @property
    def dosage(self) -> Array:
        """Each founder's share of each state, founders by states."""
        first, second = self.states.T
        unit = np.eye(self.states.max() + 1)
        return (unit[first] + unit[np.where(second == Y, first, second)]).T / 2

    def genotypes(self, alleles: Array) -> Array:
        """Return each state's genotype, given the founders' as variants by founders."""
        own = alleles[:, : len(self.dosage)] @ self.dosage
        if not get_design(self.design).has_tester:
            return own
        return np.where(self.states[:, 1] == Y, own, (own + alleles[:, -1:]) / 2)

    def state_names(self, founders: Sequence[str]) -> list[str]:
        """Name a state of inbred lines by its founder, and any other by its two."""
        if get_design(self.design).inbred:
            return list(founders)
        if get_design(self.design).has_tester:
            return [founders[a] + "Y" * int(b == Y) for a, b in self.states]
        names, join = [*founders, "Y"], "" if max(map(len, founders)) == 1 else "/"
        return [f"{names[a]}{join}{names[b]}" for a, b in self.states]

    def arguments(self) -> list[tuple[tuple[Any, ...], int]]:
        """Return the kernels' arguments for each chain, and the number of its first state."""
        calls, marker_at = kernel_array(self.calls, np.int8), kernel_array(self.marker_at, np.int64)
        packed, offset = [], 0
        for chain in self.chains:
            group = np.zeros(calls.shape[1]) if chain.group is None else chain.group
            terms = (
                kernel_array(chain.emission),
                kernel_array(chain.states, np.int64),
                self.founders.shape[1] if chain.paired else 0,
                kernel_array(chain.start),
                kernel_array(chain.jump),
                kernel_array(group, np.uint32),
                kernel_array(chain.jump[:, :0] if chain.swap is None else chain.swap),
                kernel_array([[[]]] if chain.partner is None else chain.partner, np.uint8),
            )
            packed.append(((calls, marker_at, *terms), offset))
            offset += len(chain.states)
        return packed


def make_models(
    cross: Cross,
    error_rate: float,
    map_function: str,
    step_cm: float | None = None,
    *,
    lazy: bool = True,
) -> tuple[dict[str, Model], pd.DataFrame]:
    """Return each chromosome's model, and the table of all their positions.

    The probabilities of all chromosomes must fit in memory, or if `lazy` those of each.
    """
    if not isinstance(cross, Cross):
        raise InputError(
            f"cross must be a Cross, from read_cross or make_cross, not a {type(cross).__name__}."
        )
    error_rate = float(as_positive(error_rate, "error_rate", ndim=0))
    if not MIN_ERROR_RATE <= error_rate <= 0.5:
        raise InputError(f"error_rate must lie from {MIN_ERROR_RATE} to 0.5, not {error_rate}.")
    map_function = map_function_name(map_function)
    if cross.switch_rate is not None and map_function != "haldane":
        raise InputError("The design 'general' has its own switch_rate, and takes no map_function.")
    if step_cm is not None:
        _check_grid(cross, float(as_positive(step_cm, "step_cm", ndim=0)), lazy)
    positions = _with_megabases(_positions(cross.markers, step_cm), cross.markers)
    calls, founders = cross.genotypes.to_numpy().T, cross.founders.to_numpy().T
    is_male, info = cross.is_male.to_numpy(), cross.cross_info.to_numpy()
    is_marker, place = positions["is_marker"].to_numpy(), positions["position_cm"].to_numpy()
    markers, models = chromosome_rows(cross.markers), {}
    for chrom, rows in chromosome_rows(positions).items():
        models[chrom] = Model(
            cross.design,
            chrom == cross.x_chrom,
            calls[markers[chrom]],
            founders[markers[chrom]],
            np.where(is_marker[rows], is_marker[rows].cumsum() - 1, -1),
            place[rows],
            is_male,
            info,
            cross.switch_rate,
            error_rate,
            map_function,
        )
    return models, positions


def chromosome_rows(positions: pd.DataFrame) -> dict[str, slice]:
    """Return the rows of each chromosome in a sorted table."""
    codes, names = pd.factorize(positions["chrom"])
    edges = np.searchsorted(codes, np.arange(len(names) + 1))
    return {name: slice(*edges[at : at + 2].tolist()) for at, name in enumerate(names)}


def posteriors(models: Sequence[Model]) -> list[Array]:
    """Return each model's state probabilities, positions by states by individuals."""
    alternative = "pass lazy=True to hold one chromosome at a time, or thin the positions"
    size = sum(int(np.prod(model.shape)) for model in models)
    check_size(size, MAX_VALUES, "probabilities", alternative)
    outputs = [np.empty(model.shape) for model in models]
    _smooth(models, outputs)
    return outputs


def loglik(models: Sequence[Model]) -> Array:
    """Return each individual's log-likelihood over these chromosomes."""
    return _smooth(models, [np.empty((0, 0, 0))] * len(models))


def best_paths(model: Model) -> Array:
    """Return the most probable states, individuals by positions."""
    out = np.zeros((model.shape[2], model.shape[0]), np.int16)
    for arguments, offset in model.arguments():
        in_threads(kernels.best_paths, len(out), *arguments, out, offset)
    return out


def expect(posterior: Array, calls: Array, table: Array) -> Array:
    """Average ``table[marker, call, state]`` over the posterior; 1 where a call is missing."""
    out, calls = np.empty(calls.shape), kernel_array(calls, np.int8)
    in_threads(kernels.expect, len(out), posterior, calls, kernel_array(table), out)
    return out


def _smooth(models: Sequence[Model], outputs: Sequence[Array]) -> Array:
    """Share blocks of individuals, on all chromosomes, among the threads."""
    n = models[0].calls.shape[1]
    logliks = np.zeros((len(models), n))
    tasks = [(at, low) for at in range(len(models)) for low in range(0, n, _BLOCK)]

    def work(start: int, stop: int) -> None:
        current = -1
        for at, low in tasks[start:stop]:
            if at != current:
                current, chains = at, models[at].arguments()
            for arguments, offset in chains:
                high = min(low + _BLOCK, n)
                kernels.smooth(low, high, *arguments, outputs[at], offset, logliks[at])

    in_threads(work, len(tasks))
    return logliks.sum(axis=0)


def _check_grid(cross: Cross, step_cm: float, lazy: bool) -> None:
    """Refuse a grid whose probabilities cannot fit, before naming its points."""
    spans = cross.markers.groupby("chrom", observed=True)["position_cm"].agg(np.ptp)
    points, k = (spans / step_cm).clip(upper=1e12), len(cross.founders)
    check_size(int(points.max()), _MAX_GRID, "grid points on a chromosome", "use a larger step_cm")
    states = k if get_design(cross.design).inbred or cross.design == "bc" else k * (k + 1) // 2
    size = int(points.max() if lazy else points.sum()) * states * len(cross.ids)
    remedy = "use a larger step_cm" + ", or pass lazy=True" * (not lazy)
    check_size(size, MAX_VALUES, "probabilities", remedy)


def _positions(markers: pd.DataFrame, step_cm: float | None) -> pd.DataFrame:
    """Add a grid that starts at each chromosome's first marker and keeps clear of the others."""
    positions = markers[["chrom", "position_cm"]].assign(is_marker=True)
    if step_cm is None:
        return positions
    step, parts = float(as_positive(step_cm, "step_cm", ndim=0)), []
    for chrom, rows in chromosome_rows(markers).items():
        typed = positions["position_cm"].to_numpy()[rows]
        steps = int(min((typed[-1] - typed[0]) / step + 1e-10, 1e18))
        grid = typed[0] + step * np.arange(1, steps + 1)
        after = np.searchsorted(typed, grid).clip(max=len(typed) - 1)
        gap = np.minimum(grid - typed[after - 1], np.abs(typed[after] - grid))
        grid = grid[gap > _GRID_CLEARANCE_CM]
        added = {"chrom": chrom, "position_cm": grid, "is_marker": False}
        points = pd.DataFrame(added, _grid_names(chrom, grid, step))
        both = pd.concat([positions.iloc[rows], points]) if len(grid) else positions.iloc[rows]
        parts.append(both.sort_values("position_cm", kind="stable"))
    positions = pd.concat(parts).rename_axis(markers.index.name)
    if not positions.index.is_unique:
        clash = positions.index[positions.index.duplicated()][0]
        raise InputError(f"The marker '{clash}' has the name of a grid point: rename it.")
    return positions


def _with_megabases(positions: pd.DataFrame, markers: pd.DataFrame) -> pd.DataFrame:
    """Add the physical map, if any. Positions that lack a place on it are interpolated."""
    if "position_bp" not in markers:
        return positions
    megabases = markers["position_bp"].reindex(positions.index).to_numpy(float) / 1e6
    for rows in chromosome_rows(positions).values():
        cm, mb = positions["position_cm"].to_numpy()[rows], megabases[rows]
        if (known := ~np.isnan(mb)).any():
            mb[~known] = np.interp(cm[~known], cm[known], mb[known])
    return positions.assign(position_mb=megabases)


def _grid_names(chrom: str, grid: Array, step: float) -> list[str]:
    """Name points as R/qtl2 does, such as c2.loc57, with enough decimals to tell them apart."""
    decimals = max(int(np.ceil(-np.log10(step))), 0)
    decimals += len(np.unique(grid.round(decimals))) < len(grid)
    return [f"c{chrom}.loc{point:.12g}" for point in grid.round(decimals)]
