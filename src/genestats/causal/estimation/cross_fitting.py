"""Predictions from models that did not see the row (Chernozhukov and others 2018)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from genestats.causal.estimation.equations import Predictions, Problem
from genestats.causal.estimation.inputs import PREDICTIONS, Matrices
from genestats.core.checks import Array, check_choice
from genestats.core.errors import EstimationError, InputError


def cross_fit(
    problem: Problem,
    learner: Any,
    matrices: Matrices,
    formulas: Mapping[str, str | None],
    folds: Array,
    rng: np.random.Generator,
) -> Predictions:
    """Predict each fold from the others. A model without a learner stays a regression.

    A learner sees its model's terms as they are written.
    """
    learners = learner if isinstance(learner, Mapping) else dict.fromkeys(PREDICTIONS, learner)
    for name in learners:
        check_choice(name, PREDICTIONS, "A key of learner")
    predictions = dict(problem.known)
    for name, model in problem.models.items():
        predictions |= {key: np.empty((len(folds), 1)) for key in model.at}
        if name in learners:
            matrix = matrices.design(formulas[name])
            at = {k: matrices.design(formulas[name], arm) for k, arm in PREDICTIONS[name].items()}
        for fold in range(folds.max() + 1):
            held = folds == fold
            train = ~held & ((problem.assessed == 1) | (name != "outcome"))
            if not train.any():
                raise EstimationError("One fold holds every assessed row: use fewer folds.")
            response = model.response[train]
            if np.ptp(response) == 0:
                values = dict.fromkeys(model.at, response[0])
            elif name in learners:
                binary = model.family == "binomial"
                predict = _learn(learners[name], matrix.to_numpy()[train], response, binary, rng)
                values = {key: predict(x.to_numpy()[held]) for key, x in at.items()}
            else:
                values = {key: x[held, 0] for key, x in model.predict(1.0 * train[:, None]).items()}
            for key, value in values.items():
                predictions[key][held, 0] = value
    return predictions


def _learn(
    learner: Any, matrix: Array, response: Array, binary: bool, rng: np.random.Generator
) -> Any:
    """Fit a copy of the learner, and return its function from rows to predicted means."""
    from sklearn.base import clone, is_classifier

    if not (hasattr(learner, "fit") and hasattr(learner, "get_params")) or type(learner) is type:
        raise InputError(f"learner must be a scikit-learn estimator, not {learner!r}.")
    learner = clone(learner)
    unseeded = [k for k, v in learner.get_params().items() if "random_state" in k and v is None]
    learner.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))
    classifier = is_classifier(learner)
    if classifier and not (binary and hasattr(learner, "predict_proba")):
        raise InputError(
            "A classifier needs predict_proba and a response of 0 and 1. For a continuous outcome, "
            "pass learner={'treatment': a_classifier, 'outcome': a_regressor}."
        )
    try:
        learner.fit(matrix, response)
    except ValueError as error:
        raise InputError(f"The learner could not be fitted: {error}") from None
    if classifier:
        return lambda rows: learner.predict_proba(rows)[:, 1]
    return lambda rows: np.clip(learner.predict(rows), *((0, 1) if binary else (-np.inf, np.inf)))
