"""A solver's view of one folder: its files, the repairs to make, and the record of decisions."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.checks import Array, check_choice, counted, listing
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.findings import Finding, Findings, notice
from genestats.core.fingerprint import file_sha256
from genestats.core.plain import to_plain
from genestats.core.plotting import Axes
from genestats.io import Role, Table, read_arrays, read_table
from genestats.io.roles import find_column, name_key, roles_of
from genestats.io.table import require_rows
from genestats.solvers.case import Case
from genestats.solvers.solution import Decision

_EXTENSIONS = re.compile(r"(\.(tsv|csv|txt|tab|dat|xlsx|npz|gz|bgz|bz2|xz))+$", re.IGNORECASE)


class Folder:
    """The data files of a study, each read once however often the solver is rerun."""

    def __init__(self, path: PathLike, columns: Mapping[str, str]) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_dir():
            raise FileFormatError(f"{path} is not a folder: give the one that holds the files.")
        if (self.path / "data_files").is_dir():
            self.path /= "data_files"
        self.checksums: dict[str, str] = {}
        self._columns = dict(columns)
        self._unused = set(columns)
        self._roles: set[str] = set()
        self._tables: dict[Path, Table] = {}
        self.files = sorted(
            file
            for file in self.path.iterdir()
            if file.is_file() and _EXTENSIONS.search(file.name) and file.name[0] not in ".~"
        )

    def matches(self, stem: str) -> list[Path]:
        """Return the files with this name, whatever their case and extension."""
        return [f for f in self.files if name_key(_EXTENSIONS.sub("", f.name)) == name_key(stem)]

    def find(self, stem: str) -> Path:
        """Return the one file with this name, and note its checksum."""
        found = self.matches(stem)
        if not found:
            present = listing([file.name for file in self.files], 12) or "no data files"
            raise FileFormatError(f"{self.path} has no file named '{stem}'; it holds {present}.")
        if len(found) > 1 and not self._are_copies(found):
            names = listing(file.name for file in found)
            raise FileFormatError(f"{self.path} has {names}, which differ: keep one of them.")
        if found[0].name not in self.checksums:
            self.checksums[found[0].name] = file_sha256(found[0])
        return found[0]

    def read(self, path: Path) -> Table:
        """Return a file's table."""
        if path not in self._tables:
            self._tables[path] = read_table(path)
        return self._tables[path]

    def chosen_columns(self, stem: str, table: Table, roles: Collection[str]) -> dict[str, str]:
        """Return the user's ``role=name`` and ``file.role=name`` choices that apply to a table."""
        self._roles.update(roles)
        chosen = {}
        for key, name in sorted(self._columns.items(), key=lambda item: "." in item[0]):
            file, _, role = key.rpartition(".")
            for_this_file = name_key(_EXTENSIONS.sub("", file)) == name_key(stem)
            if role in roles and (for_this_file if file else find_column(table.frame, name)):
                chosen[role] = name
                self._unused.discard(key)
        return chosen

    def check_choices_used(self) -> None:
        """Raise if a choice of column applied to no file."""
        for key in sorted(self._unused):
            raise ColumnError(
                f"No file has both the role '{key}' and a column '{self._columns[key]}'. "
                f"The roles are {listing(sorted(self._roles), 60)}."
            )

    def _are_copies(self, files: list[Path]) -> bool:
        if any(file.suffix.lower() == ".npz" for file in files):
            return False
        return all(self.read(file).frame.equals(self.read(files[0]).frame) for file in files[1:])


class Study:
    """One run of a solver on one folder. `solve` makes it and passes it to the solver.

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
        self._decisions: list[Decision] = []

    def has(self, stem: str) -> bool:
        """Say whether there is a file with this name, in any case and with any extension."""
        return bool(self._folder.matches(stem))

    def stems(self) -> list[str]:
        """List the names of the data files, without their extensions."""
        return sorted({_EXTENSIONS.sub("", file.name) for file in self._folder.files})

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
        self._reading += table.findings
        return table.frame

    def read(
        self, stem: str, reader: Callable[..., Any], roles: Collection[Role] | None = None
    ) -> Any:
        """Return ``reader(table, columns=...)``, for a reader that binds its roles itself.

        The library's readers know their roles. For your own, give them as `roles`.
        """
        table = self._folder.read(self.path(stem))
        names = roles_of(reader) if roles is None else [role.name for role in roles]
        result = reader(table, columns=self._folder.chosen_columns(stem, table, names))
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
