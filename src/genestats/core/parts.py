"""The checkpoint folder of a long scan: a manifest, and a Parquet part for each chunk."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from genestats.core.atomic import PathLike, atomic_path, write_text
from genestats.core.errors import FileFormatError, InputError
from genestats.core.fingerprint import fingerprint

FORMAT = "genestats-scan"
VERSION = 1
_MANIFEST = "_manifest.json"  # Parquet readers skip names that start with an underscore
_CHUNK_KEY = b"genestats.chunk"
# A part's metadata hold the SHA-256 of the whole file, as it is with zeros in that digest's place.
_DIGEST_KEY = b"genestats.sha256"
_NO_DIGEST = b"0" * 64


class PartStore:
    """Parts are named by chunk number and written atomically, so none is lost or counted twice."""

    def __init__(self, folder: PathLike, scan: str, shared: Any, revision: int = 1) -> None:
        self.folder = Path(folder)
        self._awaited: deque[tuple[int, str]] = deque()
        self._n_chunks = 0
        manifest = {"format": FORMAT, "version": VERSION, "scan": scan, "revision": revision}
        self._open({**manifest, "inputs": fingerprint(shared)})

    def missing(self, chunks: Iterable[Any], content: Callable[[Any], Any]) -> Iterator[Any]:
        """Yield the chunks that have no part yet, checking the others' `content` against theirs."""
        for number, chunk in enumerate(chunks):
            self._n_chunks = number + 1
            checksum = fingerprint(content(chunk))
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
        table = pa.Table.from_pandas(frame, preserve_index=True)
        metadata = {**table.schema.metadata, _CHUNK_KEY: checksum.encode()}
        with atomic_path(self._part(number)) as scratch:
            scratch.write_bytes(_sealed(table.replace_schema_metadata(metadata)))

    def frames(self) -> Iterator[pd.DataFrame]:
        """Read every part, in order."""
        return (pd.read_parquet(self._part(number)) for number in range(self._n_chunks))

    def _open(self, manifest: dict[str, Any]) -> None:
        path = self.folder / _MANIFEST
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
        if (
            stored.get("scan") == manifest["scan"]
            and stored.get("revision", 1) < manifest["revision"]
        ):
            self.folder /= f"_revision-{manifest['revision']}"
            self._open(manifest)
        elif stored.get("inputs") != manifest["inputs"]:
            raise self._changed("the data or options differ")

    def _stored_checksum(self, number: int) -> str | None:
        """Return the checksum of a part's inputs, or None if it is absent or damaged."""
        try:
            data = self._part(number).read_bytes()
            file = parquet.ParquetFile(pa.BufferReader(data))
            if digest := file.metadata.metadata.get(_DIGEST_KEY):
                if _digest(data.replace(digest, _NO_DIGEST)) != digest:
                    return None
            else:  # version 0.1.0 stored no digest, so its parts can only be tried
                file.read().to_pandas()
            return file.schema_arrow.metadata[_CHUNK_KEY].decode()
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def _part(self, number: int) -> Path:
        return self.folder / f"part-{number:08d}.parquet"

    def _parts(self) -> list[Path]:
        return list(self.folder.glob("part-*.parquet"))

    def _changed(self, how: str) -> InputError:
        return InputError(
            f"Cannot resume from {self.folder}: it was written for other inputs ({how}). "
            "Restore them, or choose a new checkpoint folder."
        )


def _sealed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with parquet.ParquetWriter(sink, table.schema) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_DIGEST_KEY: _NO_DIGEST})
    data = sink.getvalue().to_pybytes()
    at = data.index(_NO_DIGEST, data.rindex(_DIGEST_KEY))
    return data[:at] + _digest(data) + data[at + len(_NO_DIGEST) :]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
