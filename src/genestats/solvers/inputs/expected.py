"""Columns that a family can do without, but that a case depends on."""

from collections.abc import Mapping, Sequence

from genestats.core import Findings, Result, notice
from genestats.io import Role, Table
from genestats.solvers.study import Study


def expect(study: Study, stem: str, roles: Sequence[Role], **consequences: str) -> None:
    """Warn for each of these optional roles that the file lacks, and say what follows from it."""

    def check(table: Table, columns: Mapping[str, str]) -> Result:
        bound = table.bind(*roles, columns=columns).frame
        findings = [
            notice(
                "column_absent",
                f"{table.source} has no column for '{role}', so {consequence}. If it has one, "
                f"name it with --column {role}=NAME.",
                doubtful=True,
                role=role,
            )
            for role, consequence in consequences.items()
            if role not in bound
        ]
        return Result(findings=Findings(findings))

    study.read(stem, check, roles)
