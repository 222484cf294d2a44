"""Forward-backward and Viterbi for the chains of `designs`.

Individuals are the innermost axis, so the loops over them compile to vector instructions. A step
costs time linear in the number of states, and rescaling takes the place of logarithms.
"""

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit

_STEPS_PER_LOG = 8


@jit(reorder=True)
def smooth(
    low: int,
    high: int,
    calls: Array,
    marker_at: Array,
    emission: Array,
    states: Array,
    n_paired: int,
    start: Array,
    jump: Array,
    group: Array,
    swap: Array,
    partner: Array,
    out: Array,
    offset: int,
    loglik: Array,
) -> None:
    """Add the individuals' log-likelihoods to `loglik`, and write their posteriors to `out`.

    `out` is positions by states by individuals, or empty for the likelihood alone. It holds the
    forward pass until the backward pass multiplies into it. The chains are reversible and start
    at equilibrium, so the backward pass is the forward pass run from the other end, over `start`.
    """
    width, n_states, n_positions = high - low, len(states), len(marker_at)
    prior, inverse = np.empty((n_states, width)), np.empty((n_states, width))
    for s in range(n_states):
        for i in range(width):
            prior[s, i] = start[s, low + i]
            inverse[s, i] = 1 / prior[s, i] if prior[s, i] > 0 else 0.0
    state, before = np.empty((n_states, width)), np.empty((n_states, width))
    margin, shares = np.empty((n_paired, width)), np.empty((n_paired, width))
    for founder in range(n_paired):
        for i in range(width):
            shares[founder, i] = np.sqrt(prior[founder * (founder + 3) // 2, i])
    total, scale, chance = np.empty(width), np.empty(width), np.empty(width)
    seen, product = np.empty(width), np.ones(width)
    for backward in range(2 if len(out) else 1):
        for step in range(n_positions):
            at = n_positions - 1 - step if backward else step
            if step == 0:
                for s in range(n_states):
                    for i in range(width):
                        before[s, i] = prior[s, i]
            else:
                interval = at if backward else at - 1
                if jump.shape[1] == 1:
                    chance.fill(jump[interval, 0])
                else:
                    for i in range(width):
                        chance[i] = jump[interval, group[low + i]]
                if n_paired:
                    _step_pairs(state, scale, chance, states, shares, margin, before)
                else:
                    _step(state, scale, chance, prior, swap[interval], partner, low, before)
            if backward:
                _combine(before, inverse, out[at], offset, low, total)
            marker = marker_at[at]
            if marker < 0:
                seen.fill(-1.0)
            else:
                row = calls[marker, low:high]
                for i in range(width):
                    seen[i] = row[i]
            _observe(before, seen, emission[max(marker, 0)], state, total)
            for i in range(width):
                scale[i] = 1 / total[i] if total[i] > 0 else 0.0
            if backward:
                continue
            for s in range(n_states if len(out) else 0):
                target = out[at, offset + s, low:high]
                for i in range(width):
                    target[i] = state[s, i]
            for i in range(width):
                product[i] *= total[i]
            if step % _STEPS_PER_LOG == 0 or step == n_positions - 1:
                for i in range(width):
                    if product[i] > 0:
                        loglik[low + i] += np.log(product[i])
                    product[i] = 1.0


@jit(reorder=True)
def _step(
    state: Array,
    scale: Array,
    jump: Array,
    prior: Array,
    swap: Array,
    partner: Array,
    low: int,
    out: Array,
) -> None:
    n_states, width = state.shape
    unswapped = 1.0
    for kind in range(len(swap)):
        unswapped -= swap[kind]
    for s in range(n_states):
        for i in range(width):
            out[s, i] = (unswapped - jump[i]) * scale[i] * state[s, i] + jump[i] * prior[s, i]
        for kind in range(len(swap)):
            other, chance = partner[kind, s, low : low + width], swap[kind]
            for i in range(width):
                out[s, i] += chance * scale[i] * state[other[i], i]


@jit(reorder=True)
def _step_pairs(
    state: Array, scale: Array, jump: Array, states: Array, shares: Array, margin: Array, out: Array
) -> None:
    """Move two independent haplotypes: both stay, or one or both draw a founder by `shares`."""
    k, width = margin.shape
    margin.fill(0.0)
    for s in range(len(states)):
        for side in range(2):
            copies = margin[states[s, side]]
            for i in range(width):
                copies[i] += state[s, i]
    for founder in range(k):
        for i in range(width):
            kept = (1 - jump[i]) * scale[i] * margin[founder, i]
            margin[founder, i] = 0.5 * jump[i] * (kept + shares[founder, i] * jump[i])
    for s in range(len(states)):
        first, second = margin[states[s, 0]], margin[states[s, 1]]
        of_first, of_second = shares[states[s, 0]], shares[states[s, 1]]
        orders = 1.0 if states[s, 0] == states[s, 1] else 2.0
        for i in range(width):
            stay = (1 - jump[i]) * (1 - jump[i]) * scale[i]
            out[s, i] = stay * state[s, i] + orders * (
                first[i] * of_second[i] + second[i] * of_first[i]
            )


@jit(reorder=True)
def _observe(before: Array, seen: Array, emission: Array, state: Array, total: Array) -> None:
    total.fill(0.0)
    for s in range(len(state)):
        e0, e1, e2 = emission[0, s], emission[1, s], emission[2, s]
        e3, e4 = emission[3, s], emission[4, s]
        for i in range(len(seen)):
            call = seen[i]
            chance = e0 if call == 0 else 1.0
            chance = e1 if call == 1 else chance
            chance = e2 if call == 2 else chance
            chance = e3 if call == 3 else chance
            chance = e4 if call == 4 else chance
            value = before[s, i] * chance
            state[s, i] = value
            total[i] += value


@jit(reorder=True)
def _combine(
    before: Array, inverse: Array, out: Array, offset: int, low: int, total: Array
) -> None:
    n_states, width = before.shape
    total.fill(0.0)
    for s in range(n_states):
        forward = out[offset + s, low : low + width]
        for i in range(width):
            value = forward[i] * before[s, i] * inverse[s, i]
            forward[i] = value
            total[i] += value
    for i in range(width):
        total[i] = 1 / total[i] if total[i] > 0 else 0.0
    for s in range(n_states):
        posterior = out[offset + s, low : low + width]
        for i in range(width):
            posterior[i] *= total[i]


@jit
def best_paths(
    low: int,
    high: int,
    calls: Array,
    marker_at: Array,
    emission: Array,
    states: Array,
    n_paired: int,
    start: Array,
    jump: Array,
    group: Array,
    swap: Array,
    partner: Array,
    out: Array,
    offset: int,
) -> None:
    """Write each individual's most probable sequence of states to `out`, individuals by positions.

    A state's best predecessor is itself, a partner or the best state of all; for a pair, also
    either founder's homozygote or best carrier. So a step tries six states, not every one.
    """
    n_states, n_positions = len(states), len(marker_at)
    source = np.empty((n_positions, n_states), np.int16)
    score, new, shares = np.empty(n_states), np.empty(n_states), np.empty(n_paired)
    carrier, rivals = np.empty(n_paired, np.int64), np.empty(6, np.int64)
    for i in range(low, high):
        best = 0
        for founder in range(n_paired):
            shares[founder] = np.sqrt(start[founder * (founder + 3) // 2, i])
        for at in range(n_positions):
            leave = jump[at - 1, group[i]] if at else 0.0
            moved = 0.0
            for kind in range(swap.shape[1] if at else 0):
                moved += swap[at - 1, kind]
            for s in range(n_states):
                new[s] = 0.0 if at else start[s, i]
                a, b = states[s, 0], states[s, 1]
                rivals[0], rivals[1], n_rivals = s, best, 2
                if n_paired:
                    rivals[2], rivals[3], n_rivals = carrier[a], carrier[b], 6
                    rivals[4], rivals[5] = a * (a + 3) // 2, b * (b + 3) // 2
                for kind in range(swap.shape[1]):
                    rivals[2 + kind], n_rivals = partner[kind, s, i], 3 + kind
                for rival in range(n_rivals if at else 0):
                    t = rivals[rival]
                    if n_paired:
                        c, d, stay = states[t, 0], states[t, 1], 1 - leave
                        to_a, to_b = leave * shares[a], leave * shares[b]
                        move = (to_a + stay * (c == a)) * (to_b + stay * (d == b))
                        move += (a != b) * (to_b + stay * (c == b)) * (to_a + stay * (d == a))
                    else:
                        move = leave * start[s, i] + (1 - leave - moved) * (t == s)
                        move += swap[at - 1, rival - 2] if rival >= 2 else 0.0
                    if score[t] * move > new[s]:
                        new[s], source[at, s] = score[t] * move, t
                if marker_at[at] >= 0 and calls[marker_at[at], i] >= 0:
                    new[s] *= emission[marker_at[at], calls[marker_at[at], i], s]
            best = 0
            for s in range(n_states):
                best = s if new[s] > new[best] else best
            if new[best] == 0:  # this chain does not describe this individual
                break
            carrier.fill(-1)
            for s in range(n_states):
                score[s] = new[s] / new[best]
                for side in range(2 if n_paired else 0):
                    founder = states[s, side]
                    if carrier[founder] < 0 or new[s] > new[carrier[founder]]:
                        carrier[founder] = s
        if new[best] > 0:
            for at in range(n_positions - 1, -1, -1):
                out[i, at] = offset + best
                best = source[at, best] if at else best


@jit
def expect(low: int, high: int, posterior: Array, calls: Array, table: Array, out: Array) -> None:
    """Average ``table[marker, call, state]`` over the posterior, for each call that was made."""
    for marker in range(low, high):
        for i in range(calls.shape[1]):
            call = calls[marker, i]
            total = 0.0 if call >= 0 else 1.0
            for s in range(posterior.shape[1] if call >= 0 else 0):
                total += posterior[marker, s, i] * table[marker, call, s]
            out[marker, i] = total
