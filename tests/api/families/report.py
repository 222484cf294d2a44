"""Ordinary calls of `report`."""

import genestats as gs
from tests.api.studies import call

EXAMPLES = {
    "report.write_checks": lambda s: call(
        gs.solvers.check_folder(s.case_folder), s.folder / "c.html"
    ),
    "report.write_mr_report": lambda s: call(
        gs.mr.ivw(s.independent.select(s.independent.variants.index[:1])), s.folder / "mr.html"
    ),
    "report.write_index": lambda s: call([(s.solution, "a.html", True)], s.folder / "index.html"),
    "report.write_report": lambda s: call(s.solution, s.folder / "report.html"),
}
