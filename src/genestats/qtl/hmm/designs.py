"""Breeding designs. Each supplies the start, transition and emission terms of the one HMM.

Along a chromosome a haplotype keeps its founder, draws a new one from its starting distribution
(a jump), or moves to its partner in the breeding funnel (a swap). The chances for recombinant
inbred lines are from Broman (2005, Genetics 169:1133) and Teuscher and Broman (2007).
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from genestats.core.checks import Array, listing
from genestats.core.errors import InputError
from genestats.qtl.hmm import emissions, outbred

Y = -1
"""The second founder of a male's X chromosome."""


@dataclass(frozen=True)
class Setting:
    """What the terms of one chromosome may depend on."""

    r: Array  # recombination fractions, by interval
    distance_cm: Array
    founders: Array  # calls, markers by founders
    is_male: Array
    info: Array  # individuals by columns of cross information
    switch_rate: float | None
    error: float
    impossible: float  # see _emissions


@dataclass(frozen=True)
class Chain:
    """One Markov chain, or two independent ones whose states are unordered pairs."""

    states: Array  # two founders for each state
    start: Array  # states by individuals; zeros for one whom this chain does not describe
    jump: Array  # intervals by groups
    emission: Array
    paired: bool = False
    group: Array | None = None  # each individual's column of `jump`
    swap: Array | None = None  # by interval
    partner: Array | None = None  # states by individuals


Terms = Callable[[Setting], list[Chain]]


@dataclass(frozen=True)
class Design:
    """A breeding design: its terms, and what it needs to know about each individual."""

    n_founders: int | None
    autosome: Terms
    x: Terms | None = None
    inbred: bool = True
    info: Literal["direction", "funnel", "generation", "frequencies"] | None = None
    flip: tuple[int, ...] = (2, 1, 0, 4, 3)  # each call, with the marker's alleles exchanged


def get_design(name: str) -> Design:
    """Return the design with this name."""
    if general := re.fullmatch(r"genril([2-9]|[1-9]\d{1,2})", str(name)):
        return Design(int(general[1]), _intermated, info="frequencies")
    if str(name) not in _DESIGNS:
        raise InputError(
            f"The design '{name}' is not supported. Use one of {listing(_DESIGNS, 20)} or "
            "'genril<founders>'; 'general' suits inbred lines from any number of founders."
        )
    return _DESIGNS[name]


def flip_calls(design: str, calls: Array) -> Array:
    """Return the calls that exchanging their markers' alleles would give."""
    return np.array([*get_design(design).flip, emissions.MISSING], np.int8)[calls]


def _lines(at: Setting, jump: Array, start: Array | None = None, **terms: Array) -> list[Chain]:
    k = at.founders.shape[1]
    states = np.arange(k).repeat(2).reshape(k, 2)
    start = np.full((k, len(at.is_male)), 1 / k) if start is None else start
    emission = emissions.homozygous(at.founders, at.error, at.error)
    jump = jump if jump.ndim == 2 else jump[:, None]
    return [Chain(states, start, jump, emission, False, **terms)]


def _pairs(at: Setting, jump: Array, member: Array, group: Array | None = None) -> Chain:
    k = at.founders.shape[1]
    states = np.array([(a, b) for b in range(k) for a in range(b + 1)])
    start = np.outer(np.where(states[:, 0] == states[:, 1], 1, 2) / k**2, member)
    return Chain(states, start, jump, emissions.diploid(at.founders, states, at.error), True, group)


def _one_meiosis(at: Setting, states: list[tuple[int, int]], kind: Array) -> list[Chain]:
    """Individuals of kind i have the two states at 2i and 2i + 1, and one meiosis between them."""
    copies = [2 * a if b == Y else a + b for a, b in states]
    choices = list(zip(copies[::2], copies[1::2], strict=True))
    start = 0.5 * (np.arange(len(states))[:, None] // 2 == kind)
    emission = emissions.either(len(at.founders), choices, at.error, at.impossible)
    return [Chain(np.array(states), start, 2 * at.r[:, None], emission)]


def _backcross(at: Setting) -> list[Chain]:
    return _one_meiosis(at, [(0, 0), (0, 1)], np.zeros(len(at.is_male)))


def _backcross_x(at: Setting) -> list[Chain]:
    return _one_meiosis(at, [(0, 0), (0, 1), (0, Y), (1, Y)], at.is_male)


def _intercross(at: Setting) -> list[Chain]:
    return [_pairs(at, 2 * at.r[:, None], np.ones(len(at.is_male)))]


def _intercross_x(at: Setting) -> list[Chain]:
    states = [(0, 0), (0, 1), (1, 0), (1, 1), (0, Y), (1, Y)]
    return _one_meiosis(at, states, np.where(at.is_male, 2, at.info[:, 0]))


def _selfed(at: Setting) -> list[Chain]:
    return _lines(at, 4 * at.r / (1 + 2 * at.r))


def _selfed_eight(at: Setting) -> list[Chain]:
    funnel = at.info - 1
    partner = np.empty_like(funnel)
    np.put_along_axis(partner, funnel, funnel[:, np.arange(8) ^ 1], axis=1)
    swap = at.r * (0.5 - at.r) / (1 + 2 * at.r)
    return _lines(at, 4 * at.r / (1 + 2 * at.r), swap=swap, partner=partner.T)


def _sib_mated(at: Setting) -> list[Chain]:
    return _lines(at, 8 * at.r / (1 + 6 * at.r))


def _sib_mated_x(at: Setting) -> list[Chain]:
    k = at.founders.shape[1]
    shares = np.array({2: [2, 1], 4: [1, 1, 1, 0], 8: [1, 1, 2, 0, 1, 1, 0, 0]}[k])
    funnel = np.hstack([at.info, 1 - at.info]) if k == 2 else at.info - 1
    start = np.empty(funnel.shape)
    np.put_along_axis(start, funnel, shares / shares.sum(), axis=1)
    return _lines(at, 6 * at.r / (1 + 4 * at.r), start.T)


def _magic(at: Setting) -> list[Chain]:
    return _lines(at, at.r * (5 - 3 * at.r + at.r**2) / (1 + 2 * at.r))


def _intermated(at: Setting) -> list[Chain]:
    generations, group = np.unique(at.info[:, 0], return_inverse=True)
    start = at.info[:, 1:].T / at.info[:, 1:].sum(axis=1)
    return _lines(at, -np.expm1(np.log1p(-at.r)[:, None] * generations), start, group=group)


def _general(at: Setting) -> list[Chain]:
    assert at.switch_rate is not None
    k = at.founders.shape[1]
    change = -np.expm1(-at.switch_rate * np.maximum(at.distance_cm, 1e-10))
    return _lines(at, np.minimum(change * k / (k - 1), 1))


def _diversity_outbred(at: Setting) -> list[Chain]:
    generations, group = np.unique(at.info[:, 0], return_inverse=True)
    jump = outbred.autosome_change(at.r, generations) * 8 / 7
    return [_pairs(at, jump, np.ones(len(group)), group)]


def _diversity_outbred_x(at: Setting) -> list[Chain]:
    generations, group = np.unique(at.info[:, 0], return_inverse=True)
    female, male = outbred.x_change(at.r, generations)
    states = np.array([(founder, Y) for founder in range(8)])
    emission = emissions.homozygous(at.founders, at.error, at.impossible)
    sons = Chain(states, np.tile(at.is_male / 8, (8, 1)), male * 8 / 7, emission, group=group)
    return [_pairs(at, female * 8 / 7, ~at.is_male, group), sons]


_DESIGNS = {
    "bc": Design(2, _backcross, _backcross_x, inbred=False, flip=(1, 0, 0, 4, 3)),
    "f2": Design(2, _intercross, _intercross_x, inbred=False, info="direction"),
    "dh": Design(2, lambda at: _lines(at, 2 * at.r)),
    "riself": Design(2, _selfed),
    "riself4": Design(4, _selfed),
    "riself8": Design(8, _selfed_eight, info="funnel"),
    "risib": Design(2, _sib_mated, _sib_mated_x, info="direction"),
    "risib4": Design(4, _sib_mated, _sib_mated_x, info="funnel"),
    "risib8": Design(8, _sib_mated, _sib_mated_x, info="funnel"),
    "magic19": Design(19, _magic),
    "do": Design(8, _diversity_outbred, _diversity_outbred_x, inbred=False, info="generation"),
    "general": Design(None, _general, _general),
}
