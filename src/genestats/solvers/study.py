"""A solver's view of one folder: its files, the repairs to make, and the record of decisions."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.checks import Array, check_choice, counted
from genestats.core.findings import Finding, Findings, notice
from genestats.core.plain import to_plain
from genestats.core.plotting import Axes
from genestats.io import Role, read_arrays
from genestats.io.roles import roles_of
from genestats.io.table import require_rows
from genestats.solvers.case import Case
from genestats.solvers.checking import blank_codes
from genestats.solvers.folder import Folder
from genestats.solvers.solution import Decision


class Study:
    """One run of a solver on one folder. `solve` makes it and passes it to the solver.

    The columns that `table` binds, and the tables that `read` reads, go through `check_study`.

    Attributes
    ----------
    alternative
        Whether to use the case's alternative estimator.
    rng
        The only source of randomness that a solver may use.
    """

    def __init__(
        self, case: Case, folder: Folder, *, skip: Collection[str], alternative: bool, seed: int
    ) -> None:
        self.alternative = alternative
        self.rng = np.random.default_rng(seed)
        self._case, self._folder, self._skip = case, folder, skip
        self._reading = Findings()
        self._tables: dict[str, pd.DataFrame] = {}
        self._decisions: list[Decision] = []

    def has(self, stem: str) -> bool:
        """Say whether there is a file with this name, in any case and with any extension."""
        return bool(self._folder.matches(stem))

    def stems(self) -> list[str]:
        """List the names of the data files, without their extensions."""
        return sorted({self._folder.stem(file) for file in self._folder.files})

    def path(self, stem: str) -> Path:
        """Return the file with this name, for a family's own reader."""
        return self._folder.find(stem)

    def arrays(self, stem: str) -> dict[str, Array]:
        """Read an ``.npz`` file."""
        return read_arrays(self.path(stem))

    def table(self, stem: str, *roles: Role) -> pd.DataFrame:
        """Read a table, and name and check the column of each role. Other columns are kept."""
        table = self._folder.read(self.path(stem))
        require_rows(table)
        chosen = self._folder.chosen_columns(stem, table, [role.name for role in roles])
        table = table.bind(*roles, columns=chosen)
        frame, repaired = table.frame, list[Finding]()
        if "missing_codes" not in self._skip:
            frame, repaired = blank_codes(frame, roles, table.source)
        self._reading += table.findings + repaired
        bound = frame.filter([role.name for role in roles])
        self._tables[stem] = self._tables.get(stem, bound).assign(**bound)
        return frame

    def read(
        self, stem: str, reader: Callable[..., Any], roles: Collection[Role] | None = None
    ) -> Any:
        """Return ``reader(table, columns=...)``, for a reader that binds its roles itself.

        The library's readers know their roles. For your own, give them as `roles`.
        """
        table = self._folder.read(self.path(stem))
        names = roles_of(reader) if roles is None else [role.name for role in roles]
        result = reader(table, columns=self._folder.chosen_columns(stem, table, names))
        self._tables.setdefault(stem, table.frame)
        self._reading += getattr(result, "findings", ())
        return result

    def expect(self, stem: str, roles: Collection[Role], **consequences: str) -> None:
        """Warn for each of these optional roles that a file lacks, and say what follows from it.

        For example, ``study.expect("reads", roles, error_rate="reads are taken as exact")``.
        """
        table = self._folder.read(self.path(stem))
        chosen = self._folder.chosen_columns(stem, table, [role.name for role in roles])
        bound = table.bind(*roles, columns=chosen).frame
        for role in (role for role in consequences if role not in bound):
            message = (
                f"{table.source} has no column for '{role}', so {consequences[role]}. If it has "
                f"one, name it with --column {role}=NAME."
            )
            self._reading += [notice("column_absent", message, doubtful=True, role=role)]

    def set_aside(self, stem: str, rows: pd.Index, columns: Collection[str] = ()) -> None:
        """Keep what the solver has dealt with, in a `table`, out of the general checks."""
        self._tables[stem] = self._tables[stem].drop(
            index=rows, columns=list(columns), errors="ignore"
        )

    def repairs(self, name: str) -> bool:
        """Say whether to make this repair. The audit reruns the solver without each in turn."""
        return check_choice(name, self._case.repairs, "The repair") not in self._skip

    def decide(
        self,
        title: str,
        summary: str,
        *sources: Any,
        evidence: Mapping[str, Any] | None = None,
        table: pd.DataFrame | None = None,
        plot: Callable[[Axes], Any] | None = None,
    ) -> None:
        """Record a decision.

        Parameters
        ----------
        title
            A few words.
        summary
            What was decided and why, in full sentences with the numbers.
        *sources
            Results or single findings. Their findings that no earlier decision has are attached.
        evidence
            Further numbers, by name.
        table
            A small table to show.
        plot
            ``plot(ax)``, called only when a report is drawn.
        """
        seen = {*self._reading, *(f for decision in self._decisions for f in decision.findings)}
        groups = [[s] if isinstance(s, Finding) else getattr(s, "findings", s) for s in sources]
        findings = Findings(f for group in groups for f in group if f not in seen)
        self._decisions.append(
            Decision(title, summary, findings, to_plain(evidence or {}), table, plot)
        )

    def _record(self) -> tuple[Decision, ...]:
        files = list(self._folder.checksums)
        summary = f"Read {counted(len(files), 'file')}: {', '.join(files)}."
        return (Decision("Reading the files", summary, self._reading), *self._decisions)
