"""Ordinary calls of `report`."""

from tests.api.studies import call

EXAMPLES = {
    "report.write_index": lambda s: call([(s.solution, "a.html", True)], s.folder / "index.html"),
    "report.write_report": lambda s: call(s.solution, s.folder / "report.html"),
}
