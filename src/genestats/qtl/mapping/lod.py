"""The LOD scores of one chromosome, by whichever method suits each group of traits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from genestats.core.batch import spans
from genestats.core.checks import Array
from genestats.qtl.hmm.probabilities import Chromosome, Probabilities
from genestats.qtl.mapping.binary.logistic import BinaryNull, binary_lods, fit_binary_null
from genestats.qtl.mapping.inputs import Group, Inputs, Terms
from genestats.qtl.mapping.many import shared
from genestats.qtl.mapping.null import Null, Task, by_chromosome, fit_null_quickly, lod_scores

_TRAITS_AT_ONCE = 2048


class Curves(NamedTuple):
    """Some traits, by number, on one chromosome."""

    traits: Array
    heritability: Array | float
    lod: Array  # positions by traits


def scan_chromosomes(
    probs: Probabilities,
    inputs: Inputs,
    kinship: Any,
    additive: bool,
    executor: Any,
    summarise: Any = None,
    pieces: Iterable[tuple[str, Chromosome]] | None = None,
) -> Iterator[tuple[str, list[Any]]]:
    """Yield each chromosome's `Curves`, or what ``summarise(curves, model)`` makes of them."""
    fit: Any = fit_binary_null
    if not inputs.is_binary:
        fit, inputs = (
            _fit_null,
            replace(inputs, groups=shared.pooled(inputs.groups, len(probs.ids))),
        )
    running = summarise, executor, "Scanning", pieces
    return by_chromosome(_scan, fit, probs, inputs, kinship, additive, *running)


def _fit_null(group: Group, design: Array, covariance: Array | None, terms: Terms) -> Any:
    many = covariance is not None and len(group.traits) >= shared.FEWEST_TRAITS
    fit = shared.fit_shared_null if many or np.isnan(group.values).any() else fit_null_quickly
    return fit(group, design, covariance, terms)


def _scan(task: Task, sent: Any) -> list[Any]:
    groups, common, summarise = sent
    probs = task.chromosome.values(additive=task.additive)
    found = (c for null in task.nulls(groups, common) for c in _curves(probs, null, task.terms))
    return [c if summarise is None else summarise(c, task.chromosome.model) for c in found]


def _curves(probs: Array, null: Any, terms: Terms) -> Iterator[Curves]:
    if isinstance(null, BinaryNull):
        yield Curves(null.group.traits, 0.0, binary_lods(probs, null, terms))
    elif isinstance(null, Null):
        yield from _exact_curves(probs, null, terms)
    else:
        for which, lod in shared.shared_lods(probs, null, terms):
            done = ~np.isnan(lod).any(axis=0)
            yield Curves(
                null.group.traits[which[done]], null.heritability[which[done]], lod[:, done]
            )
            for trait in which[~done]:
                alone = fit_null_quickly(null.alone(trait), null.design, null.covariance, terms)
                yield from _exact_curves(probs, alone, terms)


def _exact_curves(probs: Array, null: Null, terms: Terms) -> Iterator[Curves]:
    # Without kinship there is one part, of any size. With it there are a few traits in all.
    for span in spans(len(null.parts[0].traits), _TRAITS_AT_ONCE):
        parts = [replace(p, traits=p.traits[span], residuals=p.residuals[span]) for p in null.parts]
        blocks = [lod for _, _, lod in lod_scores(probs, replace(null, parts=parts), terms)]
        for at, part in enumerate(parts):
            yield Curves(part.traits, part.heritability, np.vstack(blocks[at :: len(parts)]))
