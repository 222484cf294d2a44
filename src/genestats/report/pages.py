"""The report of one solution, and an index of several."""

from collections.abc import Iterable

from genestats.core.arguments import public
from genestats.core.atomic import PathLike, write_text
from genestats.core.checks import counted
from genestats.report.rendering import picture, render
from genestats.report.sections import Section, write_page
from genestats.solvers import Solution
from genestats.stats import Check


@public
def write_report(solution: Solution, path: PathLike) -> None:
    """Write the answer, each decision with its evidence and plot, and any counterfactuals."""
    plots = [decision.plot and picture(decision.plot) for decision in solution.decisions]
    write_text(path, render("report.html", plots=plots, **solution.to_dict()))


@public
def write_index(
    reports: Iterable[tuple[Solution, str, bool]], path: PathLike, *, note: str = ""
) -> None:
    """Write a page of links, from each solution, its report's relative path, and if it passed.

    The `note` stands above the table, to say what the data are.
    """
    write_text(path, render("index.html", reports=list(reports), note=note))


@public
def write_checks(check: Check, path: PathLike) -> None:
    """Write the alarms of `stats.check_study` or `solvers.check_folder`, and what was checked."""
    verdict = f"The checks raised {counted(len(check.table), 'alarm')}."
    sections = [
        Section("Alarms", [verdict], check.table),
        Section("What was checked", check.checked),
    ]
    write_page(path, "General checks", sections, check.findings)
