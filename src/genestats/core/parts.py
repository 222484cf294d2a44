"""The checkpoint folder of a long scan: a manifest, and a Parquet part for each chunk."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from genestats.core.atomic import PathLike, atomic_path, write_text
from genestats.core.errors import FileFormatError, InputError
from genestats.core.extras import require
from genestats.core.fingerprint import fingerprint

FORMAT = "genestats-scan"
VERSION = 1
_MANIFEST = "_manifest.json"  # Parquet readers skip names that start with an underscore
_CHUNK_KEY = b"genestats.chunk"


class PartStore:
    """Parts are named by chunk number and written atomically, so none is lost or counted twice."""

    def __init__(self, folder: PathLike, scan: str, shared: Any) -> None:
        self._arrow = require("pyarrow", "A checkpoint")
        self._parquet = require("pyarrow.parquet", "A checkpoint")
        self._folder = Path(folder)
        self._awaited: deque[tuple[int, str]] = deque()
        self._n_chunks = 0
        manifest = {"format": FORMAT, "version": VERSION, "scan": scan}
        self._open({**manifest, "inputs": fingerprint(shared)})

    def missing(self, chunks: Iterable[Any]) -> Iterator[Any]:
        """Yield the chunks that have no part yet, checking the others against their parts."""
        for number, chunk in enumerate(chunks):
            self._n_chunks = number + 1
            checksum = fingerprint(chunk)
            stored = self._stored_checksum(number)
            if stored is None:
                self._awaited.append((number, checksum))
                yield chunk
            elif stored != checksum:
                raise self._changed(f"chunk {number} differs")
        if any(path.name >= self._part(self._n_chunks).name for path in self._parts()):
            raise self._changed("there are now fewer chunks")

    def append(self, frame: pd.DataFrame) -> None:
        """Store the result of the oldest chunk that `missing` has yielded."""
        number, checksum = self._awaited.popleft()
        table = self._arrow.Table.from_pandas(frame, preserve_index=True)
        metadata = {**table.schema.metadata, _CHUNK_KEY: checksum.encode()}
        with atomic_path(self._part(number)) as scratch:
            self._parquet.write_table(table.replace_schema_metadata(metadata), scratch)

    def frames(self) -> list[pd.DataFrame]:
        """Read every part, in order."""
        return [pd.read_parquet(self._part(number)) for number in range(self._n_chunks)]

    def _open(self, manifest: dict[str, Any]) -> None:
        path = self._folder / _MANIFEST
        if not path.exists():
            if self._parts():
                raise self._changed(f"it has parts but no {_MANIFEST}")
            write_text(path, json.dumps(manifest, indent=2))
            return
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            readable = stored["format"] == FORMAT and stored["version"] <= VERSION
        except (ValueError, KeyError, TypeError):
            readable = False
        if not readable:
            raise FileFormatError(
                f"{path} is damaged, or from a newer genestats: upgrade, or choose another folder."
            )
        if stored.get("inputs") != manifest["inputs"]:
            raise self._changed("the data or options differ")

    def _stored_checksum(self, number: int) -> str | None:
        try:
            return self._parquet.read_schema(self._part(number)).metadata[_CHUNK_KEY].decode()
        except (OSError, ValueError, KeyError, TypeError):  # absent or damaged: compute it again
            return None

    def _part(self, number: int) -> Path:
        return self._folder / f"part-{number:08d}.parquet"

    def _parts(self) -> list[Path]:
        return list(self._folder.glob("part-*.parquet"))

    def _changed(self, how: str) -> InputError:
        return InputError(
            f"Cannot resume from {self._folder}: it was written for other inputs ({how}). "
            "Restore them, or choose a new checkpoint folder."
        )
