"""Breeding designs. Each supplies the start, transition and emission terms of the one HMM.

Along a chromosome a haplotype keeps its founder, draws a new one from its starting distribution
(a jump), or moves to a partner in the breeding funnel (a swap). The chances for recombinant
inbred lines are from Broman (2005, Genetics 169:1133) and Teuscher and Broman (2007).
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
    swap: Array | None = None  # intervals by partners
    partner: Array | None = None  # partners by states by individuals


Terms = Callable[[Setting], list[Chain]]


@dataclass(frozen=True)
class Design:
    """A breeding design: its terms, and what it needs to know about each individual."""

    n_founders: int | None
    autosome: Terms
    x: Terms | None = None
    inbred: bool = True
    info: Literal["direction", "funnel", "generation", "frequencies", "ail"] | None = None
    first_generation: int = 1
    has_tester: bool = False  # whether the last founder is an inbred parent of everyone
    flip: tuple[int, ...] = (2, 1, 0, 4, 3)  # each call, with the marker's alleles exchanged


def get_design(name: str) -> Design:
    """Return the design with this name."""
    if general := re.fullmatch(r"gen(ril|ail)([2-9]|[1-9]\d{1,2})", str(name)):
        inbred = general[1] == "ril"
        autosome, x = (partial(_intermated, inbred=inbred, on_x=on_x) for on_x in (False, True))
        return Design(int(general[2]), autosome, x, inbred, "frequencies")
    if str(name) not in _DESIGNS:
        raise InputError(
            f"The design '{name}' is not supported. Use one of {listing(_DESIGNS, 30)}, "
            "'genril<founders>' or 'genail<founders>'; 'general' suits inbred lines from any "
            "number of founders."
        )
    return _DESIGNS[name]


def flip_calls(design: str, calls: Array) -> Array:
    """Return the calls that exchanging their markers' alleles would give."""
    return np.array([*get_design(design).flip, emissions.MISSING], np.int8)[calls]


def _lines(at: Setting, jump: Array, start: Array | None = None, **terms: Array) -> list[Chain]:
    k = at.founders.shape[1]
    states = np.arange(k).repeat(2).reshape(k, 2)
    start = _even(at) if start is None else start
    emission = emissions.homozygous(at.founders, at.error, at.error)
    jump = jump if jump.ndim == 2 else jump[:, None]
    return [Chain(states, start, jump, emission, False, **terms)]


def _pairs(at: Setting, jump: Array, shares: Array, group: Array | None = None) -> Chain:
    """Two independent haplotypes. `shares` is founders by individuals, and 0 for non-members."""
    states = np.array([(a, b) for b in range(len(shares)) for a in range(b + 1)])
    first, second = states.T
    start = np.where(first == second, 1, 2)[:, None] * shares[first] * shares[second]
    return Chain(states, start, jump, emissions.diploid(at.founders, states, at.error), True, group)


def _even(at: Setting, k: int | None = None) -> Array:
    k = k or at.founders.shape[1]
    return np.full((k, len(at.is_male)), 1 / k)


def _by_sex(at: Setting, female: Array, male: Array, shares: Array, group: Array) -> list[Chain]:
    """The X of an outbred population, given each sex's jumps."""
    states = np.array([(founder, Y) for founder in range(len(shares))])
    emission = emissions.homozygous(at.founders, at.error, at.impossible)
    sons = Chain(states, shares * at.is_male, male, emission, group=group)
    return [_pairs(at, female, shares * ~at.is_male, group), sons]


def _generations(at: Setting) -> tuple[Array, Array]:
    return np.unique(at.info[:, 0], return_inverse=True)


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
    return [_pairs(at, 2 * at.r[:, None], _even(at))]


def _intercross_x(at: Setting) -> list[Chain]:
    states = [(0, 0), (0, 1), (1, 0), (1, 1), (0, Y), (1, Y)]
    return _one_meiosis(at, states, np.where(at.is_male, 2, at.info[:, 0]))


def _selfed(at: Setting) -> list[Chain]:
    return _lines(at, 4 * at.r / (1 + 2 * at.r))


def _selfed_by_funnel(at: Setting) -> list[Chain]:
    """Founders that met sooner in the funnel follow each other more often."""
    funnel, r = at.info - 1, at.r
    k = funnel.shape[1]
    cousin = r * (1 - r) / 2 - r / 4
    extra = [r * (0.5 - r)] if k == 8 else [r * (1 - r) ** 2 - r / 4, cousin, cousin]
    partner = np.empty((len(extra), *funnel.shape), funnel.dtype)
    for step, table in enumerate(partner, 1):
        np.put_along_axis(table, funnel, funnel[:, np.arange(k) ^ step], axis=1)
    swap = (np.array(extra) / (1 + 2 * r)).T
    return _lines(at, 4 * r / (1 + 2 * r), swap=swap, partner=partner.transpose(0, 2, 1))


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


def _intermated(at: Setting, *, inbred: bool, on_x: bool) -> list[Chain]:
    generations, group = _generations(at)
    shares = at.info[:, 1:].T / at.info[:, 1:].sum(axis=1)
    jump = -np.expm1(np.log1p(-at.r)[:, None] * generations * (2 / 3 if on_x else 1))
    if inbred:
        return _lines(at, jump, shares, group=group)
    return _by_sex(at, jump, jump, shares, group) if on_x else [_pairs(at, jump, shares, group)]


def _random_mating(at: Setting) -> tuple[Array, Array]:
    """Return the jumps after random mating among all the founders' F1s, and their groups."""
    (generations, group), k, r = _generations(at), at.founders.shape[1], at.r[:, None]
    first = k * r / (k - 1)
    return first - (1 - first) * np.expm1(np.log1p(-r) * (generations - 2)), group


def _doubled_six(at: Setting) -> list[Chain]:
    jump, group = _random_mating(at)
    return _lines(at, jump, group=group)


def _advanced(at: Setting) -> list[Chain]:
    jump, group = _random_mating(at)
    return [_pairs(at, jump, _even(at), group)]


def _advanced_three_x(at: Setting) -> list[Chain]:
    generations, group = _generations(at)
    female, male = outbred.x_linkage(at.r, 1 - 0.75 * at.r, 1 - 1.5 * at.r, generations - 2)
    return _by_sex(at, 1 - female, 1 - male, _even(at), group)


def _advanced_x(at: Setting) -> list[Chain]:
    kinds, group = np.unique(at.info, axis=0, return_inverse=True)
    r, group = at.r, group.ravel()
    jumps, of_a = np.empty((2, len(r), len(kinds))), np.full((2, len(kinds)), 0.5)
    for kind, (generation, direction) in enumerate(kinds):
        if direction == 2:
            steps = np.array([generation - 2])
            male = outbred.x_linkage(r, 1 - r, 1 - 2 * r, steps)[1]
            # Broman's (2012) form for females, which R/qtl2 uses, has other starting values.
            female = outbred.x_linkage(r, 1 - 2 * r, 1 - 1.5 * r - r**2 / 2, steps)[0]
            jumps[:, :, kind] = 1 - female[:, 0], 1 - male[:, 0]
        else:
            frequency, jumps[:, :, kind] = outbred.one_way_x(r, generation)
            of_a[:, kind] = 1 - frequency if direction else frequency
    own = of_a[at.is_male.astype(int), group]
    return _by_sex(at, jumps[0], jumps[1], np.stack([own, 1 - own]), group)


def _general(at: Setting) -> list[Chain]:
    assert at.switch_rate is not None
    k = at.founders.shape[1]
    change = -np.expm1(-at.switch_rate * np.maximum(at.distance_cm, 1e-10))
    return _lines(at, np.minimum(change * k / (k - 1), 1))


def _outbred(at: Setting, *, origin: outbred.Origin, on_x: bool, tester: bool) -> list[Chain]:
    """Eight-way outbred mice, or with `tester` their offspring by an inbred ninth founder."""
    (generations, group), shares = _generations(at), _even(at, 8)
    if on_x:
        jumps = [change * 8 / 7 for change in outbred.x_change(at.r, generations, origin)]
    else:
        jumps = [outbred.autosome_change(at.r, generations, origin) * 8 / 7]
    if not tester:
        if on_x:
            return _by_sex(at, jumps[0], jumps[1], shares, group)
        return [_pairs(at, jumps[0], shares, group)]
    chains, own = [], np.arange(8)
    for male, jump in enumerate(jumps):
        alleles = np.c_[own, own if male else np.full(8, 8)]
        states = np.c_[own, np.full(8, Y) if male else own]
        start = shares * (at.is_male == male) if on_x else shares
        emission = emissions.diploid(at.founders, alleles, at.error)
        chains.append(Chain(states, start, jump, emission, group=group))
    return chains


def _eight_way(origin: outbred.Origin, *, tester: bool = False) -> Design:
    autosome, x = (partial(_outbred, origin=origin, on_x=on, tester=tester) for on in (False, True))
    return Design(8 + tester, autosome, x, inbred=False, info="generation", has_tester=tester)


_DESIGNS = {
    "bc": Design(2, _backcross, _backcross_x, inbred=False, flip=(1, 0, 0, 4, 3)),
    "f2": Design(2, _intercross, _intercross_x, inbred=False, info="direction"),
    "dh": Design(2, lambda at: _lines(at, 2 * at.r)),
    "haploid": Design(2, lambda at: _lines(at, 2 * at.r)),
    "dh6": Design(6, _doubled_six, info="generation", first_generation=2),
    "riself": Design(2, _selfed),
    "riself4": Design(4, _selfed),
    "riself8": Design(8, _selfed_by_funnel, info="funnel"),
    "riself16": Design(16, _selfed_by_funnel, info="funnel"),
    "risib": Design(2, _sib_mated, _sib_mated_x, info="direction"),
    "risib4": Design(4, _sib_mated, _sib_mated_x, info="funnel"),
    "risib8": Design(8, _sib_mated, _sib_mated_x, info="funnel"),
    "magic19": Design(19, _magic),
    "ail": Design(2, _advanced, _advanced_x, inbred=False, info="ail", first_generation=2),
    "ail3": Design(3, _advanced, _advanced_three_x, False, "generation", first_generation=2),
    "do": _eight_way(outbred.DIVERSITY_OUTBRED),
    "dof1": _eight_way(outbred.DIVERSITY_OUTBRED, tester=True),
    "hs": _eight_way(outbred.HETEROGENEOUS_STOCK),
    "hsf1": _eight_way(outbred.HETEROGENEOUS_STOCK, tester=True),
    "general": Design(None, _general, _general),
}
