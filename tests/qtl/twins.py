"""Slow, obvious versions of the kernels: dense matrices, one individual at a time."""

from itertools import product

import numpy as np


def transition(chain, interval, who):
    """Return one individual's dense transition matrix."""
    jump = chain.jump[interval, 0 if chain.group is None else chain.group[who]]
    if not chain.paired:
        unit = np.eye(len(chain.states))
        matrix = (1 - jump) * unit + jump * chain.start[:, who]
        if chain.swap is not None:
            for chance, partner in zip(chain.swap[interval], chain.partner, strict=True):
                matrix += chance * (unit[partner[:, who]] - unit)
        return matrix
    k = chain.states.max() + 1
    single = (1 - jump) * np.eye(k) + jump * np.sqrt(chain.start[np.equal(*chain.states.T), who])
    ordered = list(product(range(k), repeat=2))
    merge = np.array([[sorted(pair) == list(s) for s in chain.states.tolist()] for pair in ordered])
    return np.kron(single, single)[chain.states @ [k, 1]] @ merge


def terms(model, who):
    """Return the first state's number, and the start, transitions and emissions."""
    offset = 0
    for chain in model.chains:
        if chain.start[:, who].any():
            break
        offset += len(chain.states)
    emissions = np.ones((len(model.marker_at), len(chain.states)))
    for at, marker in enumerate(model.marker_at):
        if marker >= 0 and model.calls[marker, who] >= 0:
            emissions[at] = chain.emission[marker, model.calls[marker, who]]
    moves = [transition(chain, interval, who) for interval in range(len(emissions) - 1)]
    return offset, chain.start[:, who], moves, emissions


def forward_backward(model, who):
    """Return the posterior, positions by states, and the log-likelihood."""
    offset, start, moves, emissions = terms(model, who)
    forward, backward = [start * emissions[0]], [np.ones(len(start))]
    for move, emission in zip(moves, emissions[1:], strict=True):
        forward.append(forward[-1] @ move * emission)
    for move, emission in zip(moves[::-1], emissions[:0:-1], strict=True):
        backward.insert(0, move @ (emission * backward[0]))
    posterior = np.zeros(model.shape[:2])
    posterior[:, offset : offset + len(start)] = np.multiply(forward, backward) / forward[-1].sum()
    return posterior, np.log(forward[-1].sum())


def path_chances(model, who, path):
    """Return the chance of this path with the calls, and that of the best path."""
    offset, start, moves, emissions = terms(model, who)
    path, best = path - offset, start * emissions[0]
    chance = best[path[0]]
    for at, move in enumerate(moves):
        best = (best[:, None] * move).max(axis=0) * emissions[at + 1]
        chance *= move[path[at], path[at + 1]] * emissions[at + 1, path[at + 1]]
    return chance, best.max()


def lod(y, design, states, covariance):
    """Return one position's LOD by generalised least squares."""
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))

    def rss(matrix):
        beta = np.linalg.lstsq(whitener @ matrix, whitener @ y, rcond=1e-12)[0]
        return np.sum((whitener @ (y - matrix @ beta)) ** 2)

    return len(y) / 2 * np.log10(rss(design) / rss(np.column_stack([design, states])))
