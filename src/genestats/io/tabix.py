"""The lines of one region of a bgzipped file, through its .tbi or .csi index."""

import contextlib
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from genestats.core.errors import FileFormatError, MissingExtraError
from genestats.core.extras import require
from genestats.core.findings import Finding, notice

_CLOCK_SLACK_S = 60  # files that are copied together differ by this much, in either order
_LINES = 50_000


def find_index(path: Path, findings: list[Finding]) -> Path | None:
    """Return a file's index, unless it cannot be trusted or used; `findings` then says why."""
    index = next(filter(Path.is_file, (Path(f"{path}.{kind}") for kind in ("csi", "tbi"))), None)
    if index is None:
        return None
    try:
        require("pysam", "An index")
    except MissingExtraError as error:
        return ignore_index(path, str(error), findings)
    if index.stat().st_mtime < path.stat().st_mtime - _CLOCK_SLACK_S:
        return ignore_index(path, f"{index.name} is older than it: index it again.", findings)
    return index


def ignore_index(path: Path, reason: str, findings: list[Finding]) -> Any:
    """Report that the whole file is read in spite of an index."""
    findings.append(notice("index_unused", f"Read all of {path.name} to find the region. {reason}"))


class IndexedText:
    """A bgzipped text file, opened with its index."""

    def __init__(self, path: Path, index: Path) -> None:
        self._path = path
        with self._errors():
            # An absolute path is never taken for a URL.
            self._file = require("pysam", "An index").TabixFile(
                str(path.resolve()), index=str(index.resolve()), encoding="utf-8"
            )
        self.chromosomes: list[str] = list(self._file.contigs)

    def blocks(self, chrom: str, start: float, end: float) -> Iterator[str]:
        """Yield the lines that overlap a 1-based range, with a base to spare at each end."""
        stop = int(end) + 1 if math.isfinite(end) and end < 2**31 - 2 else None
        with self._errors():
            lines = self._file.fetch(chrom, min(max(int(start) - 2, 0), 2**31 - 3), stop)
            while block := list(islice(lines, 100)):
                size = len(block[0]) + 1
                block += islice(lines, min(_LINES, (1 << 23) // size))
                yield "\n".join(block).replace("\r", "") + "\n"

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            raise FileFormatError(
                f"{self._path} is damaged, or its index is not its own ({error}): index it again."
            ) from None
