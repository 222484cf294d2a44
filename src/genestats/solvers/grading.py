"""GeneBench-Pro's grading rule, as an ``eval_config.json`` states it."""

import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.errors import FileFormatError
from genestats.core.results import Result
from genestats.io.text import read_text
from genestats.solvers.solution import Solution

_GROUPS = {"numeric_keys": "number", "integer_keys": "integer", "exact_match_keys": "text"}


class Grade(Result):
    """The verdict on an answer.

    Attributes
    ----------
    passed
        Whether every required field passed, and the answer has the required shape.
    fields
        By key: answer, truth, required and passed.
    problems
        Why it failed.
    """

    passed: bool
    fields: pd.DataFrame
    problems: tuple[str, ...]


def read_config(path: PathLike) -> dict[str, Any]:
    """Read an ``eval_config.json``."""
    text = read_text(path)
    try:
        config = json.loads(text)
    except ValueError as error:
        raise FileFormatError(f"{path} is not valid JSON ({error}).") from None
    if not isinstance(config, dict) or not {"id", "ground_truth", "grader"} <= config.keys():
        raise FileFormatError(f"{path} must have the keys id, ground_truth and grader.")
    return config


@public
def grade(submission: Solution | Mapping[str, Any], config: PathLike | Mapping[str, Any]) -> Grade:
    """Grade a solution, or an ``{"answer": ..., "reasoning": ...}``, by a config or its file.

    Returns
    -------
    Grade
        Whether the answer passes, with each field's verdict.

    Examples
    --------
    >>> rule = {"type": "numeric_tolerance", "config": {"key": "s", "absolute_tolerance": 0.02}}
    >>> grade({"answer": {"s": 0.11}}, {"ground_truth": {"s": 0.1}, "grader": rule}).passed
    True
    """
    if isinstance(submission, Solution):
        submission = {"answer": submission.answer, "reasoning": submission.reasoning}
    config = config if isinstance(config, Mapping) else read_config(config)
    answer = submission.get("answer")
    answer = answer if isinstance(answer, Mapping) else {}
    rows, problems = {}, []
    try:
        options = config["grader"]["config"]
        for key, (kind, rule) in _rules(config["grader"]["type"], options).items():
            value, truth = answer.get(key), config["ground_truth"][key]
            passed, required = _passes(kind, value, truth, rule), rule.get("required", True)
            rows[key] = {"answer": value, "truth": truth, "required": required, "passed": passed}
            if required and not passed:
                problems.append(f"{key} is {value!r}, against {truth!r}")
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise FileFormatError(f"The grading rule is incomplete or unknown ({error!r}).") from None
    if not rows:
        raise FileFormatError("The grading rule has no field to grade.")
    strict = options.get("strict_answer_schema")
    if (strict or options.get("forbid_extra_keys")) and (extra := set(answer) - set(rows)):
        problems.append(f"the answer has extra keys {sorted(extra)}")
    if strict and not (
        set(submission) == {"answer", "reasoning"}
        and isinstance(submission["reasoning"], str)
        and set(answer) >= set(rows)
    ):
        problems.append("the submission must hold exactly the graded answer and a text reasoning")
    fields = pd.DataFrame.from_dict(rows, orient="index")
    return Grade(passed=not problems, fields=fields, problems=tuple(problems))


def _rules(grader: str, options: Mapping[str, Any]) -> dict[str, tuple[str, Mapping[str, Any]]]:
    if grader == "numeric_tolerance":
        return {options["key"]: ("number", options)}
    groups = {"multi_numeric_tolerance": {"keys": "number"}, "composite": _GROUPS}[grader]
    rules: dict[str, tuple[str, Mapping[str, Any]]] = {}
    for group, kind in groups.items():
        keys = options.get(group, {})
        rules |= {key: (kind, keys[key] if isinstance(keys, Mapping) else {}) for key in keys}
    return rules


def _passes(kind: str, value: Any, truth: Any, rule: Mapping[str, Any]) -> bool:
    if kind == "text":
        given, wanted = str(value).strip(), str(truth).strip()
        same = given == wanted if rule.get("case_sensitive") else given.lower() == wanted.lower()
        return value is not None and same
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        return False
    if not rule.get("min_value", -math.inf) <= value <= rule.get("max_value", math.inf):
        return False
    if kind == "integer":
        return value == truth
    absolute, relative = (rule.get(f"{name}_tolerance") or 0 for name in ("absolute", "relative"))
    return abs(value - truth) <= max(absolute, relative * abs(truth))
