"""Simulated crosses, with the ancestry that made them."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    Seed,
    as_floats,
    as_fractions,
    as_positive,
    check_integer,
)
from genestats.core.errors import InputError
from genestats.core.results import Result
from genestats.qtl.data import Cross, among
from genestats.qtl.hmm.designs import Chain, get_design
from genestats.qtl.hmm.emissions import MISSING
from genestats.qtl.hmm.model import Model, make_models
from genestats.qtl.hmm.paths import Paths


class SimulatedCross(Result):
    """A simulated cross.

    Attributes
    ----------
    cross
        What an experiment would give.
    truth
        The states that the individuals really have.
    """

    cross: Cross
    truth: Paths

    def genetic_value(self, marker: str, effects: Any) -> pd.Series:
        """Average `effects`, one per founder, over each individual's copies of a locus."""
        founders, markers = self.truth.founders, self.cross.markers
        effects = as_floats(effects, "effects", ndim=1)
        if len(effects) != len(founders):
            raise InputError(f"effects needs {len(founders)} values, not {len(effects)}.")
        chrom = markers["chrom"][among(markers.index, marker, "marker")].iloc[0]
        first, second = self.truth._pairs[chrom][self.truth.codes[marker]].T
        value = (effects[first] + effects[np.where(second < 0, first, second)]) / 2
        return pd.Series(value, self.cross.ids, name="trait")


@public
def simulate(
    design: str = "risib8",
    *,
    n: int = 200,
    n_markers: int = 500,
    n_chromosomes: int = 5,
    length_cm: float = 100.0,
    with_x: bool = False,
    error_rate: float = 0.002,
    missing_rate: float = 0.02,
    rng: Seed = 0,
) -> SimulatedCross:
    """Draw unrelated individuals from the model of `founder_probs`, with Haldane's map function.

    Markers are evenly spaced, and named like ``m2_017``. With `with_x` the last chromosome is the
    X. Sexes, funnels and generations (8 to 12) are random. The design "general" has eight founders
    and a switch rate of 0.04 per cM.

    Returns
    -------
    SimulatedCross
        The cross, and the true founder at every marker.

    Examples
    --------
    >>> simulate("riself8", n=50, n_markers=100).cross
    Cross (riself8): 50 individuals, 8 founders, 100 markers, 5 chromosomes, 0 traits
    """
    plan, rng = get_design(design), np.random.default_rng(rng)
    n, n_chromosomes = check_integer(n, "n"), check_integer(n_chromosomes, "n_chromosomes")
    n_markers = check_integer(n_markers, "n_markers", minimum=n_chromosomes)
    error_rate, missing_rate = as_fractions([error_rate, missing_rate], "error or missing rate")
    if with_x and plan.x is None:
        raise InputError(f"The design '{design}' has no model of the X chromosome.")
    names = [str(number + 1) for number in range(n_chromosomes - with_x)] + ["X"] * with_x
    markers = _even_map(names, n_markers, float(as_positive(length_cm, "length_cm", ndim=0)))
    k = plan.n_founders or 8
    alleles = 2 * (rng.random((k, n_markers)) < rng.uniform(0.2, 0.8, n_markers))
    alleles = np.tile([[0], [2]], n_markers) if k == 2 else alleles
    ids = pd.Index([f"id{number + 1}" for number in range(n)], dtype=object, name="id")
    labels = [chr(65 + number) if k < 25 else f"F{number + 1}" for number in range(k)]
    founders = pd.Index(labels, dtype=object, name="founder")
    calls = np.zeros((n_markers, n), np.int8)
    fields: dict[str, Any] = {
        "design": design,
        "founders": pd.DataFrame(alleles.astype(np.int8), founders, markers.index),
        "markers": markers,
        "phenotypes": pd.DataFrame(index=ids),
        "covariates": pd.DataFrame(index=ids),
        "is_male": pd.Series((rng.random(n) < 0.5) & (not plan.inbred), ids, name="is_male"),
        "cross_info": pd.DataFrame(_cross_info(plan.info, n, k, rng), ids),
        "x_chrom": "X" if with_x else None,
        "switch_rate": 0.04 if design == "general" else None,
    }
    blank = Cross(genotypes=pd.DataFrame(calls.T, ids, markers.index), **fields)
    models, positions = make_models(blank, 0.01, "haldane")
    codes = [_draw_states(model, rng) for model in models.values()]
    calls = np.vstack(
        [
            _draw_calls(model, states, error_rate, missing_rate, rng)
            for model, states in zip(models.values(), codes, strict=True)
        ]
    )
    truth = Paths(
        codes=pd.DataFrame(np.vstack(codes).T, ids, markers.index),
        states={chrom: model.state_names(labels) for chrom, model in models.items()},
        positions=positions,
        founders=founders[: k - plan.has_tester],
        _pairs={chrom: model.states for chrom, model in models.items()},
    )
    genotypes = pd.DataFrame(calls.T, ids, markers.index, copy=False)
    return SimulatedCross(cross=Cross(genotypes=genotypes, **fields), truth=truth)


def _even_map(names: list[str], n_markers: int, length_cm: float) -> pd.DataFrame:
    rows = [
        (f"m{name}_{number:03d}", name, position)
        for name, part in zip(names, np.array_split(range(n_markers), len(names)), strict=True)
        for number, position in enumerate(np.linspace(0, length_cm, len(part)))
    ]
    frame = pd.DataFrame(rows, columns=["marker_id", "chrom", "position_cm"])
    return frame.astype({"marker_id": object, "chrom": object}).set_index("marker_id")


def _cross_info(kind: str | None, n: int, k: int, rng: np.random.Generator) -> Array:
    if kind == "direction":
        return rng.integers(2, size=(n, 1))
    if kind == "ail":
        return np.c_[rng.integers(8, 13, n), rng.integers(3, size=n)]
    if kind == "funnel":
        return rng.random((n, k)).argsort(axis=1) + 1
    frequencies = np.ones((n, k * (kind == "frequencies")), np.int64)
    return np.hstack([rng.integers(8, 13, (n, int(kind is not None))), frequencies])


def _draw_states(model: Model, rng: np.random.Generator) -> Array:
    """Return positions by individuals."""
    codes, offset = np.zeros((model.shape[0], model.shape[2]), np.int16), 0
    for chain in model.chains:
        if chain.paired:
            shares = np.sqrt(chain.start[chain.states[:, 0] == chain.states[:, 1]])
            low, high = np.sort([_walk(chain, shares, rng) for _ in range(2)], axis=0)
            drawn = high * (high + 1) // 2 + low
        else:
            drawn = _walk(chain, chain.start, rng)
        member = chain.start.any(axis=0)
        codes[:, member] = offset + drawn[:, member]
        offset += len(chain.states)
    return codes


def _walk(chain: Chain, start: Array, rng: np.random.Generator) -> Array:
    n = start.shape[1]
    bounds, group = start.cumsum(axis=0), np.zeros(n, int) if chain.group is None else chain.group
    path = np.empty((len(chain.jump) + 1, n), np.int16)
    for at, chance in enumerate(rng.random(path.shape)):
        jump = chain.jump[at - 1, group] if at else 1.0
        path[at] = path[at - 1] if at else 0
        who = np.flatnonzero(chance < jump)
        path[at, who] = (rng.random(len(who)) * bounds[-1, who] > bounds[:, who]).sum(axis=0)
        if at and chain.swap is not None and chain.partner is not None:
            kind = np.searchsorted(chain.swap[at - 1].cumsum(), 1 - chance)
            who = np.flatnonzero(kind < len(chain.partner))
            path[at, who] = chain.partner[kind[who], path[at - 1, who], who]
    return path


def _draw_calls(
    model: Model, states: Array, error_rate: float, missing_rate: float, rng: np.random.Generator
) -> Array:
    """A wrong call is the individual's other possible genotype, or either of an outbred's two."""
    true = np.take_along_axis(model.genotypes(model.founders).astype(np.int8), states, axis=1)
    chance = rng.random(true.shape)
    marker, who = np.nonzero(chance < error_rate * (1 - missing_rate))
    right, state = true[marker, who], states[marker, who]
    if get_design(model.design).inbred:
        wrong = 2 - right
    elif model.chains[0].paired or get_design(model.design).has_tester:
        shifted = (right + rng.integers(1, 3, len(right))) % 3
        wrong = np.where(model.states[state, 1] < 0, 2 - right, shifted)
    else:
        wrong = 2 * model.dosage[1, state ^ 1]
    true[marker, who] = wrong
    true[chance > 1 - missing_rate] = MISSING
    return true
