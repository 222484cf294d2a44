"""Self-contained HTML pages from solutions."""

from genestats.report.mr import write_mr_report
from genestats.report.pages import write_checks, write_index, write_report

__all__ = ["write_checks", "write_index", "write_mr_report", "write_report"]
