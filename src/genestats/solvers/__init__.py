"""Solvers for the ten case studies, and the pieces for writing your own."""

from genestats.solvers.case import Case, Conclusion, Instance
from genestats.solvers.checking import check_folder
from genestats.solvers.grading import Grade, grade
from genestats.solvers.registry import cases, get_case
from genestats.solvers.run import simulate, solve
from genestats.solvers.solution import Counterfactual, Decision, Solution
from genestats.solvers.study import Study

__all__ = [
    "Case",
    "Conclusion",
    "Counterfactual",
    "Decision",
    "Grade",
    "Instance",
    "Solution",
    "Study",
    "cases",
    "check_folder",
    "get_case",
    "grade",
    "simulate",
    "solve",
]
