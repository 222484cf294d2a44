"""The data files of a study."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from genestats.core.atomic import PathLike
from genestats.core.checks import listing
from genestats.core.errors import ColumnError, FileFormatError
from genestats.core.fingerprint import file_sha256
from genestats.io import Table, read_table
from genestats.io.roles import find_column, name_key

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

    @staticmethod
    def stem(file: Path) -> str:
        """Return a file's name without its extensions."""
        return _EXTENSIONS.sub("", file.name)

    def matches(self, stem: str) -> list[Path]:
        """Return the files with this name, whatever their case and extension."""
        return [f for f in self.files if name_key(self.stem(f)) == name_key(stem)]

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
