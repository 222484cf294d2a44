"""What a solver declares, and what it and its simulator return."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from genestats.core.results import Estimate


@dataclass(frozen=True)
class Conclusion:
    """What a solver returns.

    Attributes
    ----------
    answer
        Numbers and strings, by the task's keys.
    estimates
        The uncertainty behind the numeric answers, under the same keys and in the same units.
    """

    answer: Mapping[str, Any]
    estimates: Mapping[str, Estimate[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Instance:
    """What a simulator returns.

    Attributes
    ----------
    files
        By file name: a DataFrame for a table, a dict of arrays for an ``.npz``.
    truth
        The right answer, worked out with knowledge of the traps and without the solver.
    grader
        The grading rule, in the format of ``eval_config.json``.
    """

    files: Mapping[str, Any]
    truth: Mapping[str, Any]
    grader: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Case:
    """A kind of study, with its solver.

    Attributes
    ----------
    name
        The short name.
    question
        What is estimated, in a sentence.
    method
        The estimator that the solver uses, in a sentence or two.
    solve
        ``solve(study, *, parameter=default, ...)``, returning a `Conclusion`.
    repairs
        What each repair does, by name. The solver asks ``study.repairs(name)`` before making it.
    alternative
        The main other sound estimator, which the solver uses when ``study.alternative`` is set.
    simulate
        ``simulate(rng, *, scale=1, traps=True)``, returning an `Instance`.
    caution
        A limit on the use of the answer, printed with it.
    handled
        Alarms of the general checks that the solver deals with, so that they do not warn: patterns
        such as ``"odd_group assay.*"``, of a finding's code, file and column.
    """

    name: str
    question: str
    method: str
    solve: Callable[..., Conclusion]
    repairs: Mapping[str, str] = field(default_factory=dict)
    alternative: str | None = None
    simulate: Callable[..., Instance] | None = None
    caution: str | None = None
    handled: tuple[str, ...] = ()

    @property
    def parameters(self) -> dict[str, Any]:
        """The solver's keyword parameters, with their defaults."""
        declared = inspect.signature(self.solve).parameters.values()
        return {item.name: item.default for item in declared if item.kind is item.KEYWORD_ONLY}


def pick(rng: np.random.Generator, *options: Any) -> Any:
    """Choose one option, keeping its type. Simulators vary names and layouts with it."""
    return options[rng.integers(len(options))]
