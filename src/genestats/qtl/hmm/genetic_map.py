"""The distances between markers, by maximum likelihood in the model of `founder_probs`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, listing
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.qtl import plots
from genestats.qtl.data import Cross
from genestats.qtl.hmm.designs import Chain
from genestats.qtl.hmm.map_functions import map_distance, recombination_fraction
from genestats.qtl.hmm.model import Model, loglik, make_models

_SHORTEST_CM, _LONGEST_CM = 1e-6, 300.0
_STRETCH_CM = 30.0


class MapEstimate(Result):
    """A genetic map estimated from the cross.

    Attributes
    ----------
    markers
        By marker: chrom, position_cm, and the previous_cm. A chromosome starts where it did.
    chromosomes
        length_cm, previous_cm, the lod of the new map over the previous one, and converged.
    cross
        The cross on the new map.
    """

    markers: pd.DataFrame
    chromosomes: pd.DataFrame
    cross: Cross

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how far each marker has moved, along the previous map."""
        before = self.markers.assign(position_cm=self.markers["previous_cm"])
        moved = self.markers["position_cm"] - self.markers["previous_cm"]
        return plots.curves(before, moved.to_frame(), ax, "new less previous position (cM)")


@public
def estimate_map(
    cross: Cross, *, error_rate: float = 0.002, map_function: str = "haldane"
) -> MapEstimate:
    """Estimate the distance between neighbouring markers, keeping their order.

    An error rate that is too low stretches the map: see `estimate_error_rate`.

    Returns
    -------
    MapEstimate
        The new map beside the previous one, and the cross on it.

    References
    ----------
    Lander and Green (1987). PNAS 84, 2363.
    """
    models, _ = make_models(cross, error_rate, map_function)
    places, rows = [], {}
    for chrom, model in models.items():
        gaps, converged = _maximise(replace(model, map_function="haldane"))
        gaps = map_distance(recombination_fraction(gaps), map_function=map_function)
        places.append(model.position_cm[0] + np.r_[0, np.cumsum(gaps)])
        gain = loglik([replace(model, position_cm=places[-1])]).sum() - loglik([model]).sum()
        rows[chrom] = np.ptp(places[-1]), np.ptp(model.position_cm), gain / np.log(10), converged
    chromosomes = pd.DataFrame(
        rows.values(),
        pd.Index(rows, name="chrom"),
        ["length_cm", "previous_cm", "lod", "converged"],
    )
    moved = cross.markers.assign(position_cm=np.concatenate(places))
    markers, findings = moved.assign(previous_cm=cross.markers["position_cm"]), cross.findings
    growth = (markers["position_cm"] - markers["previous_cm"]).groupby(markers["chrom"]).diff()
    if len(after := growth.index[growth > _STRETCH_CM]):
        message = (
            f"The gap before {listing(after)} grew by over {_STRETCH_CM:g} cM. A marker beside it "
            "may be misplaced or flipped: see find_flipped_markers."
        )
        findings += [notice("stretched_map", message, doubtful=True, markers=after)]
    if len(failed := chromosomes.index[~chromosomes["converged"]]):
        message = f"The map of chromosome {listing(failed)} did not converge."
        findings += [notice("map_not_converged", message, doubtful=True, chromosomes=failed)]
    return MapEstimate(
        markers=markers,
        chromosomes=chromosomes,
        cross=replace(cross, markers=moved),
        findings=findings,
    )


def _maximise(model: Model) -> tuple[Array, bool]:
    """Search the roots of the gaps, on which scale all are about equally well known."""
    from scipy.optimize import minimize

    def spaced(gaps: Array) -> Model:
        return replace(model, position_cm=np.r_[0, np.cumsum(gaps)])

    def cost(roots: Array) -> tuple[float, Array]:
        gaps = roots**2
        step = np.maximum(1e-5 * gaps, _SHORTEST_CM / 2)
        here, below, above = (spaced(gaps + side * step) for side in (0, -1, 1))
        chains = zip(here.chains, below.chains, above.chains, strict=True)
        change = sum(_changes(model.calls, *chain) for chain in chains)
        return -loglik([here]).sum(), -change * roots / step

    if len(model.position_cm) < 2:
        return np.empty(0), True
    start = np.sqrt(np.diff(model.position_cm).clip(0.1, 50))
    bounds = [np.sqrt([_SHORTEST_CM, _LONGEST_CM])] * len(start)
    fit = minimize(cost, start, jac=True, bounds=bounds, options={"ftol": 1e-13, "gtol": 1e-4})
    free = (fit.x > 1.01 * bounds[0][0]) & (fit.x < bounds[0][1])
    return fit.x**2, bool(fit.success or np.abs(fit.jac[free]).max(initial=0) < 1e-2)


def _changes(calls: Array, chain: Chain, below: Chain, above: Chain) -> Array:
    """Return how much the log-likelihood rises as each gap alone goes from `below` to `above`."""
    who = np.flatnonzero(chain.start.any(axis=0))
    start, calls = chain.start[:, who], calls[:, who]
    chances = np.pad(chain.emission, ((0, 0), (0, 1), (0, 0)), constant_values=1)  # -1 is missing
    inverse, (first, second) = (
        np.divide(1, start, where=start > 0, out=np.zeros(start.shape)),
        chain.states.T,
    )
    group = np.zeros(len(who), int) if chain.group is None else chain.group[who]
    if chain.paired:
        shares = np.sqrt(start[first == second])
        copies = (np.eye(len(shares))[first] + np.eye(len(shares))[second]).T

    def move(state: Array, by: Chain, gap: int) -> Array:
        jump = by.jump[gap, group]
        if chain.paired:
            one = jump * ((1 - jump) * (copies @ state) + jump * shares) / 2
            drawn = one[first] * shares[second] + one[second] * shares[first]
            return (1 - jump) ** 2 * state + np.where(first == second, 1, 2)[:, None] * drawn
        moved = state + jump * (start - state)
        if by.swap is not None and by.partner is not None:
            for chance, partner in zip(by.swap[gap], by.partner[:, :, who], strict=True):
                moved += chance * (np.take_along_axis(state, partner, axis=0) - state)
        return moved

    def observe(state: Array, marker: int) -> Array:
        state = state * chances[marker, calls[marker]].T
        return state / state.sum(axis=0)

    behind = [observe(start, len(calls) - 1)]  # the chain is reversible: see `kernels.smooth`
    for marker in range(len(calls) - 2, 0, -1):
        behind.append(observe(move(behind[-1], chain, marker), marker))
    state, changes = observe(start, 0), np.empty(len(calls) - 1)
    for gap, rest in enumerate(reversed(behind)):
        rest, moved = rest * inverse, move(state, chain, gap)
        change = move(state, above, gap) - move(state, below, gap)
        changes[gap] = ((change * rest).sum(axis=0) / (moved * rest).sum(axis=0)).sum()
        state = observe(moved, gap + 1)
    return changes
