"""Exact marginals of a pedigree, by peeling one person at a time and passing back again.

A factor is a table with a leading axis of draws and an axis for each person in its scope.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genestats.core.checks import Array

Scope = tuple[int, ...]


class Step(NamedTuple):
    """The person peeled, then those whom that joins; the step that takes the result, or -1."""

    scope: Scope
    parent: int
    factors: list[int]


def plan(scopes: Sequence[Scope], n: int) -> list[Step]:
    """Order the people by fewest neighbours. Without loops, no step joins more than three."""
    near: list[set[int]] = [set() for _ in range(n)]
    for scope in scopes:
        for person in scope:
            near[person].update(other for other in scope if other != person)
    queue = [(len(others), person) for person, others in enumerate(near)]
    heapq.heapify(queue)
    position: dict[int, int] = {}
    while queue:
        degree, person = heapq.heappop(queue)
        if person in position or degree != len(near[person]):
            continue
        position[person] = len(position)
        for other in near[person]:
            near[other] |= near[person]
            near[other] -= {person, other}
            heapq.heappush(queue, (len(near[other]), other))
    steps = []
    for person in position:
        rest = sorted(near[person], key=position.__getitem__)
        steps.append(Step((person, *rest), position[rest[0]] if rest else -1, []))
    for number, scope in enumerate(scopes):
        steps[min(position[person] for person in scope)].factors.append(number)
    return steps


def marginals(
    steps: Sequence[Step], scopes: Sequence[Scope], tables: Sequence[Array], n_draws: int
) -> tuple[Array, Array]:
    """Return people x draws x genotypes, and the log-likelihood of each draw."""
    states = tables[0].shape[-1]
    beliefs = [np.ones((n_draws, *[states] * len(step.scope))) for step in steps]
    sent, loglik = [], np.zeros(n_draws)

    def absorb(at: int, table: Array, scope: Scope) -> None:
        nonlocal loglik
        beliefs[at] *= _spread(table, scope, steps[at].scope)
        total = beliefs[at].sum(axis=tuple(range(1, beliefs[at].ndim)), keepdims=True)
        beliefs[at] /= np.where(total > 0, total, 1)  # rescaled each time, against underflow
        loglik = loglik + np.log(total.ravel())

    with np.errstate(divide="ignore"):
        for at, step in enumerate(steps):
            for number in step.factors:
                absorb(at, tables[number], scopes[number])
            sent.append(beliefs[at].sum(axis=1))
            if step.parent >= 0:
                absorb(step.parent, sent[at], step.scope[1:])
    result = np.empty((len(steps), n_draws, states))
    for at in reversed(range(len(steps))):
        scope, parent, _ = steps[at]
        if parent >= 0:
            above = steps[parent].scope
            others = tuple(axis + 1 for axis, person in enumerate(above) if person not in scope)
            back = beliefs[parent].sum(axis=others) / np.where(sent[at] > 0, sent[at], 1)
            beliefs[at] *= back[:, None]
        result[scope[0]] = beliefs[at].sum(axis=tuple(range(2, len(scope) + 1)))
    return result, loglik


def _spread(table: Array, scope: Scope, onto: Scope) -> Array:
    """Arrange a table's axes to broadcast against a wider scope."""
    order = sorted(range(len(scope)), key=lambda axis: onto.index(scope[axis]))
    table = table.transpose(0, *(axis + 1 for axis in order))
    return table[(slice(None), *(slice(None) if person in scope else None for person in onto))]
