"""Founder and genotype probabilities along the genome."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice
from genestats.core.errors import InputError
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.genetics import chromosome_name
from genestats.qtl import plots
from genestats.qtl.data import Cross, among
from genestats.qtl.hmm.designs import get_design
from genestats.qtl.hmm.model import Model, chromosome_rows, make_models, posteriors


@dataclass(frozen=True)
class Chromosome:
    """One chromosome's probabilities, stored or computed on demand."""

    model: Model
    stored: Array | None = None

    def values(self, *, additive: bool = False) -> Array:
        """Return positions by states (or founders, if `additive`) by individuals."""
        values = posteriors([replace(self.model)])[0] if self.stored is None else self.stored
        if additive and not get_design(self.model.design).inbred:
            return self.model.dosage @ values
        return values


class Probabilities(Result):
    """The posterior probability of each hidden state, for each individual and position.

    A state is a founder in inbred lines, and otherwise an unordered pair of founders.
    ``probs[chrom]`` is a read-only array of individuals by states by positions.

    Attributes
    ----------
    ids, founders
        The individuals and the founders.
    positions
        A row per marker or grid point: chrom, position_cm, is_marker and any position_mb.
    design, error_rate, map_function
        The model.
    """

    ids: pd.Index
    founders: pd.Index
    positions: pd.DataFrame
    design: str
    error_rate: float
    map_function: str
    _chromosomes: dict[str, Chromosome]

    @property
    def chromosomes(self) -> list[str]:
        """The chromosomes, in order."""
        return list(self._chromosomes)

    @property
    def x_chrom(self) -> str | None:
        """The X chromosome's name, or None."""
        return next((name for name, c in self._chromosomes.items() if c.model.on_x), None)

    @property
    def nbytes(self) -> int:
        """The memory that the stored probabilities take."""
        return sum(c.stored.nbytes for c in self._chromosomes.values() if c.stored is not None)

    def __getitem__(self, chrom: Any) -> Array:
        return _read_only(self._chromosomes[self._name(chrom)].values())

    def select(self, *chromosomes: Any) -> "Probabilities":
        """Return these chromosomes only, without copying them."""
        names = {self._name(chrom) for chrom in chromosomes}
        if not names:
            raise InputError("Name at least one chromosome.")
        return replace(
            self,
            positions=self.positions[self.positions["chrom"].isin(names)],
            _chromosomes={name: part for name, part in self._chromosomes.items() if name in names},
        )

    def states(self, chrom: Any) -> list[str]:
        """Name a chromosome's states. Y stands for a male's missing second X."""
        return self._chromosomes[self._name(chrom)].model.state_names(list(self.founders))

    def founder_shares(self, chrom: Any) -> Array:
        """Return each founder's expected share, as individuals by founders by positions."""
        return _read_only(self._chromosomes[self._name(chrom)].values(additive=True))

    def at(self, marker: str, *, shares: bool = False) -> pd.DataFrame:
        """Return individuals by states at one position, or with `shares` by founders."""
        chrom, row = self._locate(marker)
        values = self.founder_shares(chrom) if shares else self[chrom]
        columns = self.founders if shares else self.states(chrom)
        return pd.DataFrame(values[:, :, row].copy(), self.ids, columns)

    def to_frame(self, chrom: Any = None) -> pd.DataFrame:
        """Return a row per individual and position, and a column per state."""
        frames = []
        for name in self.chromosomes if chrom is None else [self._name(chrom)]:
            markers = self.positions.index[self.positions["chrom"] == name]
            rows = pd.MultiIndex.from_product([self.ids, markers])
            values = self[name].transpose(0, 2, 1).reshape(len(rows), -1)
            frames.append(pd.DataFrame(values, rows, self.states(name)))
        return pd.concat(frames)

    def plot(self, ax: Axes | None = None, *, individual: Any = None, chrom: Any = None) -> Axes:
        """Draw one individual's founder shares along one chromosome; by default the first."""
        name = self._name(self.chromosomes[0] if chrom is None else chrom)
        row = 0 if individual is None else among(self.ids, individual, "individual").argmax()
        shares = pd.DataFrame(self.founder_shares(name)[row].T, columns=self.founders)
        position = self._chromosomes[name].model.position_cm
        return plots.shares(position, shares, name, self.ids[row], ax)

    def _name(self, chrom: Any) -> str:
        return check_choice(chromosome_name(chrom), self._chromosomes, "The chromosome")

    def _locate(self, marker: str) -> tuple[str, int]:
        row = int(among(self.positions.index, str(marker), "marker or grid point").argmax())
        chrom = self.positions["chrom"].iloc[row]
        return chrom, row - chromosome_rows(self.positions)[chrom].start

    def _describe(self) -> str:
        return (
            f"Probabilities ({self.design}; error rate {self.error_rate:.3g}; {self.map_function}"
            f"): {len(self.ids):,} individuals at {len(self.positions):,} positions"
        )


@public
def founder_probs(
    cross: Cross,
    *,
    error_rate: float = 0.002,
    map_function: str = "haldane",
    step_cm: float | None = None,
    lazy: bool = False,
) -> Probabilities:
    """Infer which founders each individual carries along the genome.

    The hidden Markov model is that of Broman et al. (2019, Genetics 211:495). It assumes that the
    map is right, that the founder changes as a Markov chain whose rates follow from the breeding
    design, and that calls are wrong independently.

    Parameters
    ----------
    cross
        From `read_cross` or `make_cross`.
    error_rate
        The chance that a call is wrong; see `estimate_error_rate`.
    map_function
        "haldane", "kosambi", "carter-falconer" or "morgan".
    step_cm
        Adds pseudomarkers at this spacing from each chromosome's first marker.
    lazy
        Store nothing, and compute each chromosome whenever it is needed. `kinship`, `scan` and
        `permute` then hold one chromosome at a time.

    Returns
    -------
    Probabilities
        The probability of each state, by individual and position.

    References
    ----------
    Broman et al. (2019). Genetics 211, 495.

    Examples
    --------
    >>> from genestats.qtl import simulate
    >>> probs = founder_probs(simulate("do", n=10, n_markers=40, n_chromosomes=2).cross)
    >>> probs["1"].shape, probs.founder_shares("1").shape
    ((10, 36, 20), (10, 8, 20))
    """
    models, positions = make_models(cross, error_rate, map_function, step_cm, lazy=lazy)
    first = next(iter(models.values()))
    stored: list[Any] = [None] * len(models) if lazy else posteriors(list(models.values()))
    return Probabilities(
        ids=cross.ids,
        founders=cross.founders.index[: -1 if get_design(cross.design).has_tester else None],
        positions=positions,
        design=cross.design,
        error_rate=first.error_rate,
        map_function=first.map_function,
        findings=cross.findings,
        _chromosomes={
            chrom: Chromosome(replace(model), values)
            for (chrom, model), values in zip(models.items(), stored, strict=True)
        },
    )


def check_probabilities(probs: Any) -> None:
    """Raise unless this came from `founder_probs`."""
    if not isinstance(probs, Probabilities):
        raise InputError(f"probs must come from founder_probs, not be a {type(probs).__name__}.")


def _read_only(values: Array) -> Array:
    view = np.transpose(values)
    view.flags.writeable = False
    return view
