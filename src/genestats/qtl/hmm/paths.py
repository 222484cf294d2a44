"""The most probable sequence of founders along each chromosome."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.genetics import chromosome_name
from genestats.qtl import plots
from genestats.qtl.data import Cross, among
from genestats.qtl.hmm.model import best_paths, chromosome_rows, make_models


class Paths(Result):
    """One state for each individual and position.

    Attributes
    ----------
    codes
        Individuals by positions: the number of the state among its chromosome's `states`.
    states
        The states' names, by chromosome.
    positions
        A row per marker or grid point: chrom, position_cm and is_marker.
    founders
        The founders.
    """

    codes: pd.DataFrame
    states: dict[str, list[str]]
    positions: pd.DataFrame
    founders: pd.Index
    _pairs: dict[str, Array]

    def crossovers(self) -> pd.DataFrame:
        """Count the fewest changes of founder that give each path, individuals by chromosomes.

        An inbred line's two copies change together, and count once. Changes that no marker
        reveals are missed, so on a sparse map this is a lower bound.
        """
        counts = {}
        for chrom in self.states:
            pairs = self._haplotypes(chrom)
            before, after = pairs[:, :-1], pairs[:, 1:]
            changes = np.minimum((before != after).sum(2), (before != after[:, :, ::-1]).sum(2))
            counts[chrom] = changes.sum(axis=1)
        return pd.DataFrame(counts, self.codes.index)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per segment: id, chrom, state, and its first and last position in cM."""
        frames = []
        for chrom, rows in chromosome_rows(self.positions).items():
            codes = self.codes.to_numpy()[:, rows]
            position = self.positions["position_cm"].to_numpy()[rows]
            who, first = np.nonzero(np.diff(codes, prepend=-1))
            last = np.nonzero(np.diff(codes, append=-1))[1]
            names = np.array(self.states[chrom], object)[codes[who, first]]
            segments = {"id": self.codes.index[who], "chrom": chrom, "state": names}
            frames.append(
                pd.DataFrame(segments | {"start_cm": position[first], "end_cm": position[last]})
            )
        return pd.concat(frames, ignore_index=True)

    def plot(self, ax: Axes | None = None, *, chrom: Any = None, ids: Any = None) -> Axes:
        """Draw the founder mosaic of one chromosome; by default the first, in 30 individuals."""
        name = next(iter(self.states)) if chrom is None else chromosome_name(chrom)
        check_choice(name, self.states, "The chromosome")
        everyone = self.codes.index
        rows = slice(30) if ids is None else among(everyone, ids, "individual")
        position = self.positions.loc[self.positions["chrom"] == name, "position_cm"].to_numpy()
        haplotypes = self._haplotypes(name)[rows]
        return plots.mosaic(position, haplotypes, everyone[rows], self.founders, name, ax)

    def _haplotypes(self, chrom: str) -> Array:
        """Return individuals by positions by one founder, or by two unless lines are inbred."""
        pairs = self._pairs[chrom].astype(np.int16)
        pairs = pairs[:, :1] if (pairs[:, 0] == pairs[:, 1]).all() else pairs
        return pairs[self.codes.to_numpy()[:, chromosome_rows(self.positions)[chrom]]]

    def _describe(self) -> str:
        return f"Paths: {len(self.codes):,} individuals at {len(self.positions):,} positions"


@public
def viterbi(
    cross: Cross,
    *,
    error_rate: float = 0.002,
    map_function: str = "haldane",
    step_cm: float | None = None,
) -> Paths:
    """Find each individual's most probable sequence of states, in the model of `founder_probs`.

    Where the markers cannot tell paths apart, one of them is returned.

    Returns
    -------
    Paths
        Each individual's state at each position.

    References
    ----------
    Viterbi (1967). IEEE Transactions on Information Theory 13, 260.

    Examples
    --------
    >>> from genestats.qtl import simulate
    >>> paths = viterbi(simulate("f2", n=10, n_markers=40, n_chromosomes=2).cross)
    >>> paths.crossovers().shape
    (10, 2)
    """
    models, positions = make_models(cross, error_rate, map_function, step_cm)
    codes = np.hstack([best_paths(model) for model in models.values()])
    founders = cross.founders.index
    return Paths(
        codes=pd.DataFrame(codes, cross.ids, positions.index),
        states={chrom: model.state_names(list(founders)) for chrom, model in models.items()},
        positions=positions,
        founders=founders,
        findings=cross.findings,
        _pairs={chrom: model.states for chrom, model in models.items()},
    )
